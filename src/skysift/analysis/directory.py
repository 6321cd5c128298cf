"""What a search adds to the directory policy: a stored run may be resumed or extended."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from skysift.analysis.config_file import CONFIG_FILE
from skysift.errors import OutputConflictError, check_overwrite
from skysift.file_format import read_json_or_empty
from skysift.files import create_staging_directory, sync_file
from skysift.input_guard import check_not_inputs
from skysift.option_names import format_option
from skysift.output.directory import SEARCH_LAYOUT, SOURCES_FILE, SOURCES_LATEX_FILE, list_files
from skysift.output.search_files import write_result_data
from skysift.results.search import Result
from skysift.trials.store import OBSERVED_DIRECTORY, TRIALS_DIRECTORY, TrialStore, has_run_files

_OBSERVED_PATH = Path(TRIALS_DIRECTORY, OBSERVED_DIRECTORY)


def check_output_directory(
    directory: Path,
    method_labels: list[str],
    trials: int,
    repeats: int,
    overwrite: bool,
    run_key: str | None = None,
    upper_limits: bool = False,
) -> None:
    """Refuse to replace an input, or any file except a result that the stored run extends.

    `run_key`, once it is known, substitutes for the key of a damaged run.json.
    """
    # Listed first: a sibling shard may start at any moment, and writes these after run.json.
    run_paths = [p for name in (CONFIG_FILE, _OBSERVED_PATH) if (p := directory / name).exists()]
    may_replace = overwrite or has_run_files(directory)
    extra_names = [f"{label}.fits" for label in method_labels]
    extra_names += [SOURCES_FILE, SOURCES_LATEX_FILE] * upper_limits
    SEARCH_LAYOUT.check(directory, may_replace, extra_names)
    for path in run_paths:
        check_overwrite(path, may_replace)
    index_path = directory / SEARCH_LAYOUT.index_file
    if overwrite or not index_path.exists():
        return
    key, stored_trials, stored_repeats, has_limits = _read_run_size(index_path)
    store = TrialStore.find(directory)
    if key is None or key != (store.run.key if store else run_key or key):
        check_overwrite(index_path, overwrite)
    remedy = f"choose another {format_option('out')}, or pass {format_option('overwrite', True)}"
    adds_estimate = repeats > stored_repeats or upper_limits > has_limits
    if trials < stored_trials or (trials == stored_trials and not adds_estimate):
        raise OutputConflictError(
            f"{index_path} exists, with {stored_trials:,} trials: ask for more to extend it, "
            + remedy
        )
    if repeats < stored_repeats:
        raise OutputConflictError(
            f"{index_path} has a deep-tail estimate, which would be lost: "
            f"search with {format_option('deep_tail', stored_repeats)}, {remedy}"
        )
    if has_limits and not upper_limits:
        raise OutputConflictError(
            f"{index_path} has upper limits, which would be lost: "
            f"search with {format_option('upper_limits', True)}, {remedy}"
        )


def _read_run_size(index_path: Path) -> tuple[Any, int, int, bool]:
    """A saved result's run key, trial count and deep-tail repeat count, and if it has limits."""
    index = read_json_or_empty(index_path)
    with suppress(ValueError, LookupError, TypeError):
        provenance = index["provenance"]
        repeats = provenance["settings"].get("deep_tail", 0)
        return provenance["run"], int(index["trials"]), int(repeats), bool(index.get("sources"))
    return None, 0, 0, False


def read_observed_seed(directory: Path) -> int | None:
    """The seed of the stored run, from the copy that survives a damaged run.json."""
    return _read_observed_index(directory).get("seed")


def save_observed_result(store: TrialStore, observed: Result) -> None:
    """Store the data's result beside the trials, so that merging needs no other file."""
    target = store.out / _OBSERVED_PATH
    # Tested first: a directory that another shard renames into place is complete.
    if target.exists():
        if has_observed_result(store):
            return
        check_not_inputs(*target.rglob("*"))
        shutil.rmtree(target)
    with create_staging_directory(target.parent) as staging_directory:
        staged = staging_directory / OBSERVED_DIRECTORY
        staged.mkdir()
        write_result_data(observed, staged)
        for name in list_files(staged):
            sync_file(staged / name)
        try:
            staged.rename(target)
        except OSError:
            # Where locks are local to a node, another shard may have renamed its copy first.
            if not has_observed_result(store):
                raise


def has_observed_result(store: TrialStore) -> bool:
    """Whether the store has the data's result for its own run."""
    return _read_observed_index(store.out).get("provenance", {}).get("run") == store.run.key


def _read_observed_index(directory: Path) -> dict[str, Any]:
    return read_json_or_empty(directory / _OBSERVED_PATH / SEARCH_LAYOUT.index_file)
