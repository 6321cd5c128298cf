"""Join the shards of a search."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from skysift.analysis.catalog.population import assess_run
from skysift.analysis.config import LIMIT_FIELDS
from skysift.analysis.config_file import write_config
from skysift.analysis.directory import (
    check_output_directory,
    has_observed_result,
    save_observed_result,
)
from skysift.arrays import Bools
from skysift.errors import FileFormatError, RunMismatchError
from skysift.input_guard import protect_inputs, record_input
from skysift.output.search_files import load_result, record_result_inputs
from skysift.results.search import Result
from skysift.trials.shards import Shard, format_shards
from skysift.trials.store import (
    OBSERVED_DIRECTORY,
    TrialStore,
    describe_damaged_run,
    describe_run_mismatch,
    has_run_files,
)


@protect_inputs
def merge(
    folders: Sequence[str | PathLike[str]] | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
) -> Result:
    """Combine the shards of a search into one result, counting each trial once.

    Parameters
    ----------
    folders : path or list of paths
        The output directories of the shards.
    out : path, optional
        Where to save the result and the trials. It may be one of `folders`.
    overwrite : bool
        Replace another result in `out`.

    Returns
    -------
    Result
        Its notes name any missing or unfinished shards.

    Examples
    --------
    >>> import skysift
    >>> events = skysift.simulate("km3", 200, seed=1)
    >>> for shard in "1/2", "2/2":
    ...     _ = skysift.search(events, "cone", radius=5, trials=20, seed=1, shard=shard, out="run")
    >>> skysift.merge("run").trials
    20
    """
    paths = [folders] if isinstance(folders, str | PathLike) else folders
    sources, notes = _open_stores([Path(path) for path in paths])
    run, output_directory = sources[0].run, None if out is None else Path(out)
    if output_directory and not overwrite and (stored := TrialStore.find(output_directory)):
        if conflict := stored.run.find_conflict(run):
            raise RunMismatchError(describe_run_mismatch(output_directory, conflict))
        sources.append(stored)
    trial_count = max(source.count_requested_trials() for source in sources)
    missing = np.ones(trial_count, bool)
    for source in sources:
        for _ in source.iter_rows(missing):
            pass
    if not (trials := trial_count - int(missing.sum())):
        raise FileFormatError("no trials have finished in these directories: run the shards again")
    observed = _load_observed(sources, trial_count)
    record_result_inputs(observed)
    if output_directory:
        check_output_directory(output_directory, list(run.channels), trials, 0, overwrite, run.key)

    with ExitStack() as stack:
        store = TrialStore(output_directory or Path(stack.enter_context(TemporaryDirectory())), run)
        stack.enter_context(
            store.claim_directory(False, overwrite, lambda: save_observed_result(store, observed))
        )
        _copy_trials(sources, store, trial_count)
        result = assess_run(observed, run, lambda: store.iter_columns(trial_count))
        result = replace(result, notes=[*notes, *_describe_missing_trials(sources, missing)])
        if output_directory:
            write_config(result.provenance["settings"], output_directory)
            result.save(output_directory, overwrite=True)
        return result


def _open_stores(paths: Sequence[Path]) -> tuple[list[TrialStore], list[str]]:
    """The stores, all of one run, and a note on the directories without stored trials."""
    for path in paths:
        if not path.is_dir():
            raise FileFormatError(f"{path} is not a directory: name the shards' output directories")
    stores_by_path = {path: TrialStore.find(path) for path in paths}
    stores = [store for store in stores_by_path.values() if store]
    damaged_paths = [
        path for path, store in stores_by_path.items() if not store and has_run_files(path)
    ]
    if not stores and damaged_paths:
        raise FileFormatError(describe_damaged_run(damaged_paths[0]))
    if not stores:
        raise FileFormatError(
            "these directories hold no trials: name the shards' output directories"
        )
    first = stores[0]
    for store in stores:
        if conflict := first.run.find_conflict(store.run):
            raise RunMismatchError(
                f"{first.out} and {store.out} are different runs, as they differ in their "
                f"{conflict}: only shards of one search, with one seed, can be merged"
            )
    for path in damaged_paths:
        # Rows that pass the check of the other shards' run belong to that run.
        if (store := TrialStore(path, first.run)).has_valid_rows():
            stores_by_path[path] = store
            stores.append(store)
        elif any(scores_path.stat().st_size for scores_path in store.list_score_files()):
            raise FileFormatError(describe_damaged_run(path))
    for store in stores:
        for scores_path in store.list_score_files():
            record_input(scores_path)
    empty = ", ".join(str(path) for path, store in stores_by_path.items() if not store)
    return stores, [f"No trials were found in {empty}."] * bool(empty)


def _load_observed(sources: Sequence[TrialStore], trial_count: int) -> Result:
    for source in sources:
        if has_observed_result(source):
            observed = load_result(source.directory / OBSERVED_DIRECTORY)
            settings = {**observed.provenance["settings"], "trials": trial_count}
            if "upper_limits" in settings and not any(
                "resolution" in method["settings"] for method in observed.provenance["methods"]
            ):
                settings.pop("resolution", None)
            for keyword in "deep_tail", "upper_limits", *LIMIT_FIELDS:
                settings.pop(keyword, None)
            return replace(observed, provenance={**observed.provenance, "settings": settings})
    raise FileFormatError(
        f"{sources[0].directory / OBSERVED_DIRECTORY} is missing: run that shard again"
    )


def _copy_trials(sources: Sequence[TrialStore], store: TrialStore, trial_count: int) -> None:
    missing_mask = store.find_missing(trial_count)
    others = [source for source in sources if not source.directory.samefile(store.directory)]
    if others and missing_mask.any():
        with store.open_writer(Shard(), trial_count) as append:
            for source in others:
                for rows in source.iter_rows(missing_mask):
                    append(rows)


def _describe_missing_trials(sources: Sequence[TrialStore], missing: Bools) -> list[str]:
    if not missing.any():
        return []
    started = {shard for source in sources for shard, _ in source.list_score_files().values()}
    shard_count = max(shard.count for shard in started)
    incomplete = [
        Shard(int(remainder) + 1, shard_count)
        for remainder in np.unique(np.flatnonzero(missing) % shard_count)
    ]
    parts = [f"{missing.sum():,} of the {len(missing):,} requested trials are missing."]
    if absent := [shard for shard in incomplete if missing[shard.number - 1 :: shard_count].all()]:
        parts.append(f"Missing shards: {format_shards(absent)}.")
    if shard_count > 1 and (unfinished := set(incomplete) - set(absent)):
        parts.append(f"Unfinished shards: {format_shards(unfinished)}.")
    return [" ".join(parts)]
