"""The directory that stores a run's trials as they finish. docs/trials.md gives its format."""

import hashlib
import json
import re
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from skysift.arrays import Bools, Floats, Ints
from skysift.errors import FileFormatError, RunMismatchError, UserError
from skysift.file_format import FileFormat, read_json_or_empty
from skysift.input_guard import check_not_inputs
from skysift.limits import MAX_TRIALS
from skysift.option_names import format_option
from skysift.trials.locks import lock_run, lock_set_up
from skysift.trials.records import RecordFormat, Rows
from skysift.trials.shards import Shard

RUN_FORMAT = FileFormat("trial store")
TRIALS_DIRECTORY = "trials"
RUN_FILE = "run.json"
OBSERVED_DIRECTORY = "observed"
#: Relative and absolute. It allows for rounding on different processors.
OBSERVED_TOLERANCE = 1e-3
_SCORES_NAME = re.compile(r"shard-(\d+)-of-(\d+)-trials-(\d+)-\w+\.scores")


@dataclass(frozen=True)
class Run:
    """Everything that determines the test statistics of every trial."""

    #: JSON values: the events' checksum, the background, and the methods with their settings.
    identity: Mapping[str, Any]
    seed: int
    #: The channels' names, by method, and the data's test statistic in each.
    channels: Mapping[str, list[str]]
    observed: list[float]

    @cached_property
    def key(self) -> str:
        text = json.dumps([self.identity, self.seed, self.channels], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    @property
    def groups(self) -> list[slice]:
        stops = np.cumsum([len(names) for names in self.channels.values()]).tolist()
        return [slice(*edges) for edges in zip([0, *stops], stops, strict=False)]

    def describe_difference(self, identity: Mapping[str, Any], seed: int | None) -> str | None:
        """The parts of the identity in which another run differs, or None."""
        keys = {**identity, **self.identity}
        names = [
            key.replace("_", " ") for key in keys if self.identity.get(key) != identity.get(key)
        ]
        stored_versions, versions = _get_versions(self.identity), _get_versions(identity)
        if any(stored_versions.get(name, number) != number for name, number in versions.items()):
            return "skysift release (the statistics have changed)"
        names += ["seed"] * (seed not in (None, self.seed))
        return " and ".join(names) or None

    def find_conflict(self, other: Run) -> str | None:
        """The difference that forbids mixing the trials of the two runs, if there is one."""
        if self.key != other.key:
            return self.describe_difference(other.identity, other.seed) or "channels"
        # A safeguard against anything that changes the statistics but is not in the identity.
        matches = np.isclose(self.observed, other.observed, OBSERVED_TOLERANCE, OBSERVED_TOLERANCE)
        if matches.all():
            return None
        index = int(matches.argmin())
        channels = [f"{method} {name}" for method, names in self.channels.items() for name in names]
        return (
            f"test statistic for the data ({self.observed[index]:.6g} against "
            f"{other.observed[index]:.6g} in channel {channels[index]})"
        )


def _get_versions(identity: Mapping[str, Any]) -> dict[str, int | None]:
    versions = {method["name"]: method["version"] for method in identity.get("methods", ())}
    return versions | {"background": identity.get("background", {}).get("version")}


class TrialStore:
    """The trials of one run, in the `trials` subdirectory of its output directory."""

    def __init__(self, out: Path, run: Run) -> None:
        self.out, self.run = out, run
        self.directory = out / TRIALS_DIRECTORY
        self.records = RecordFormat(len(run.observed), int(run.key[:16], 16))

    @classmethod
    def find(cls, out: Path) -> Self | None:
        """The store in `out`, or None if its run.json is missing or damaged."""
        path = out / TRIALS_DIRECTORY / RUN_FILE
        with suppress(LookupError, TypeError):
            stored = RUN_FORMAT.migrate(read_json_or_empty(path), path)
            names = "identity", "seed", "channels", "observed"
            return cls(out, Run(*(stored[name] for name in names)))
        return None

    @classmethod
    def open(cls, out: Path) -> Self:
        if store := cls.find(out):
            return store
        if has_run_files(out):
            raise FileFormatError(describe_damaged_run(out))
        raise FileFormatError(f"{out} holds no trials: name the output directory of a search")

    @contextmanager
    def claim_directory(
        self, shared: bool, replace: bool, set_up: Callable[[], None]
    ) -> Iterator[None]:
        """Lock the directory, exclusively or `shared` with other shards, and call `set_up`.

        Another run's trials are removed if `replace` allows it.
        """
        self.directory.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            with lock_set_up(self.directory):
                self._record_run(replace)
                stack.enter_context(lock_run(self.directory, shared))
                set_up()
            yield

    def has_valid_rows(self) -> bool:
        """Whether any stored row is of this run. Each row's check includes the run's key."""
        return any(
            len(rows) for rows in self.iter_rows(np.ones(self.count_requested_trials(), bool))
        )

    @contextmanager
    def open_writer(self, shard: Shard, trials: int) -> Iterator[Callable[[Rows], None]]:
        """A function that appends rows to a new file, named by the shard and trial count."""
        name = (
            f"shard-{shard.number}-of-{shard.count}-trials-{trials}-{secrets.token_hex(6)}.scores"
        )
        with (self.directory / name).open("xb") as file:

            def append(rows: Rows) -> None:
                file.write(rows.view(np.uint8).data)
                file.flush()

            yield append

    def list_score_files(self) -> dict[Path, tuple[Shard, int]]:
        """Each file of scores, with the shard and the total of trials that it was started for."""
        matches = (_SCORES_NAME.fullmatch(path.name) for path in sorted(self.directory.iterdir()))
        return {
            self.directory / match[0]: (Shard(int(match[1]), int(match[2])), int(match[3]))
            for match in matches
            if match
        }

    def count_requested_trials(self) -> int:
        """The largest trial count that any job was started with."""
        return min(
            max((trials for _, trials in self.list_score_files().values()), default=0), MAX_TRIALS
        )

    def iter_rows(self, requested_mask: Bools, shard: Shard | None = None) -> Iterator[Rows]:
        """Blocks of the trials in `requested_mask`, whose entries are cleared as they are read."""
        # Other shards of the same partition hold none of this shard's trials.
        paths = [
            path
            for path, (writer, _) in self.list_score_files().items()
            if shard is None or writer == shard or writer.count != shard.count
        ]
        return self.records.read(paths, requested_mask)

    def find_missing(self, trials: int, shard: Shard | None = None) -> Bools:
        """A mask of the first `trials` trials, of one shard if given, that are not stored."""
        requested_mask = _make_trial_mask(trials, shard)
        for _ in self.iter_rows(requested_mask, shard):
            pass
        return requested_mask

    def iter_columns(self, trials: int, shard: Shard | None = None) -> Iterator[Floats]:
        """The stored scores of those trials, one channel at a time."""
        requested_mask = _make_trial_mask(trials, shard)
        return self.records.iter_columns(
            self.iter_rows(requested_mask, shard), int(requested_mask.sum()), self.directory
        )

    def _record_run(self, replace: bool) -> None:
        """Make run.json describe this run. Only trials of another run are ever removed."""
        run_path = self.directory / RUN_FILE
        try:
            stored = self.find(self.out)
        except UserError:
            if not replace:
                raise
            stored = None
        if stored:
            if not (conflict := stored.run.find_conflict(self.run)):
                return
            if not replace:
                raise RunMismatchError(describe_run_mismatch(self.out, conflict))
        has_content = any(
            p.exists() and p.stat().st_size for p in [run_path, *self.list_score_files()]
        )
        if stored or (has_content and not self.has_valid_rows()):
            if not replace:
                raise RunMismatchError(
                    f"{describe_damaged_run(self.out)}; "
                    f"{format_option('overwrite', True)} discards them"
                )
            with lock_run(self.directory, shared=False):
                self._remove_trials()
        RUN_FORMAT.write_json(run_path, {"key": self.run.key, **vars(self.run)})

    def _remove_trials(self) -> None:
        paths = [*self.list_score_files(), *self.directory.glob("deep-tail-*.json")]
        check_not_inputs(*paths, *(self.directory / OBSERVED_DIRECTORY).rglob("*"))
        for path in paths:
            path.unlink()
        shutil.rmtree(self.directory / OBSERVED_DIRECTORY, ignore_errors=True)


def has_run_files(out: Path) -> bool:
    """Whether a run was started in `out`, even if its run.json is now missing or damaged."""
    directory = out / TRIALS_DIRECTORY
    return (directory / RUN_FILE).is_file() or any(directory.glob("shard-*.scores"))


def describe_damaged_run(out: Path) -> str:
    return (
        f"{out / TRIALS_DIRECTORY / RUN_FILE} is missing or damaged: repeat the search that wrote "
        "it, with the same events, settings and seed, to restore it and keep its trials"
    )


def describe_run_mismatch(out: Path, difference: str) -> str:
    return (
        f"{out} holds the trials of a run that differs in its {difference}: "
        f"choose another {format_option('out')}, or pass {format_option('overwrite', True)}"
    )


def _make_trial_mask(trials: int, shard: Shard | None) -> Bools:
    shard = shard or Shard()
    requested_mask = np.zeros(trials, bool)
    requested_mask[shard.number - 1 :: shard.count] = True
    return requested_mask


def read_trials(out: str | PathLike[str]) -> tuple[Ints, Floats]:
    """Read the stored trials of a search.

    Parameters
    ----------
    out : path
        The output directory of a search, a shard or a merge.

    Returns
    -------
    numbers : array of int
        The trial numbers, in ascending order.
    scores : array of shape (trials, channels)
        Their test statistics.

    Examples
    --------
    >>> import skysift
    >>> events = skysift.simulate("km3", 200, seed=1)
    >>> shard = skysift.search(events, "cone", radius=5, trials=6, seed=1, shard="2/2", out="part")
    >>> numbers, scores = read_trials("part")
    >>> numbers.tolist(), scores.shape
    ([1, 3, 5], (3, 1))
    """
    store = TrialStore.open(Path(out))
    rows = np.concatenate(
        [
            np.empty(0, store.records.dtype),
            *store.iter_rows(np.ones(store.count_requested_trials(), bool)),
        ]
    )
    rows = rows.take(np.argsort(rows["number"]))
    return rows["number"], rows["scores"]
