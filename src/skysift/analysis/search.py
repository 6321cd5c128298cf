"""The search, from events to a result."""

import os
import secrets
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from skysift.analysis.catalog.limits import LimitCalculator
from skysift.analysis.catalog.population import POPULATION, assess_run
from skysift.analysis.catalog.sources import MAX_SOURCE_TRIALS, assign_channels, read_common_targets
from skysift.analysis.config import SearchConfig, build_config
from skysift.analysis.config_file import export_options, write_config
from skysift.analysis.directory import (
    check_output_directory,
    read_observed_seed,
    save_observed_result,
)
from skysift.analysis.identity import build_identity
from skysift.analysis.observe import examine_data
from skysift.analysis.sampling import add_deep_tail, run_missing_trials
from skysift.background.choose import make_search_background
from skysift.background.streams import Stream
from skysift.errors import ConfigurationError, RunMismatchError, UserError
from skysift.input_guard import protect_inputs
from skysift.limits import check_limit
from skysift.methods.base import Method
from skysift.methods.registry import list_labels
from skysift.methods.targets import Targets
from skysift.option_names import format_option
from skysift.output.search_files import record_result_inputs
from skysift.results.search import Result
from skysift.trials.pools import Resources
from skysift.trials.scorer import Scorer
from skysift.trials.store import TrialStore, describe_run_mismatch
from skysift.trials.threads import limit_blas_threads

type FilePath = str | os.PathLike[str]


@protect_inputs
def search(
    events: Any,
    methods: str | Method | Sequence[str | Method] | None = None,
    *,
    trials: int = 1000,
    seed: int | None = None,
    blind: bool = False,
    deep_tail: bool | int = False,
    population: bool = False,
    upper_limits: bool = False,
    inject: str | None = None,
    acceptance_error: float = 0.0,
    precision: float | None = None,
    scramble: str | None = None,
    exposure: str | None = None,
    background_map: FilePath | None = None,
    map_frame: str | None = None,
    response: FilePath | Sequence[FilePath] | None = None,
    effective_area: FilePath | Sequence[FilePath] | None = None,
    psf: str | Sequence[str] | None = None,
    livetime: float | FilePath | Sequence[float | FilePath] | None = None,
    out: FilePath | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
    shard: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> Result:
    """Search events for excesses, and compute their post-trial significance.

    Parameters
    ----------
    events : Dataset, list of Dataset, or anything that `read_events` takes
        The data. Several datasets or files are searched jointly.
    methods : str, Method, or a list of them, optional
        The methods, which share one trials factor. By default multiscale and likelihood. Several
        instances of one method are labelled ``cone_1``, ``cone_2`` and so on.
    trials : int
        The number of background-only pseudo-experiments.
    seed : int, optional
        By default that of the run being resumed, or a new one, which is recorded.
    blind : bool
        Search one scramble of the events instead of the data.
    deep_tail : bool or int
        Estimate a very small p-value by multilevel splitting, with 10 or this many repeats.
    population : bool
        Add the binomial test over the p-values of the sources in ``catalog`` or ``at``.
    upper_limits : bool
        Compute a 90% upper limit for each of those sources, in `Result.sources`.
    inject : str, optional
        The shape and spectrum that limits assume, such as ``"point:index=3"``. By default a point
        source, of index ``spectral_index`` or 2.
    acceptance_error : float
        The relative systematic error on the acceptance, up to 0.5. It is folded into the limits.
    precision : float, optional
        The relative Monte Carlo error of each limit, by default 0.05.
    scramble, exposure, background_map, map_frame, response, effective_area, psf : optional
        As for `Dataset`. They cannot be combined with one.
    livetime : float, Quantity or path, or one for each sample, optional
        The live time in days, or a table of good runs.
    out : path, optional
        The output directory. Trials are stored as they finish, so the same call resumes or
        extends the run. By default nothing is written.
    overwrite : bool
        Replace another result in `out`.
    workers : int, optional
        The number of threads. By default one for each core.
    scheduler : str or distributed.Client, optional
        A Dask cluster to run the trials on.
    shard : str, optional
        ``"I/N"``: run only that part of the trials, for `merge`. No result is saved.
    progress : bool
        Show the progress of a long run on standard error.
    **settings
        Settings of the methods, such as ``radius`` or ``at``. Each goes to every method that takes
        it and has not set it itself. Keywords of `read_events`, such as ``masks``, apply to the
        events. Any other name is an error.

    Returns
    -------
    Result

    Examples
    --------
    >>> import skysift
    >>> events = skysift.simulate("km3", 500, ["point:ra=40,dec=-45,n=10"], seed=1)
    >>> methods = [skysift.Cone(radius=1), skysift.Cone(radius=3)]
    >>> result = skysift.search(events, methods, at=(40, -45), trials=99, seed=1)
    >>> result.p_post, [method.name for method in result.methods]
    (0.01, ['cone_1', 'cone_2'])
    """
    options = locals()  # The parameters are the configuration's fields.
    sources = events if isinstance(events, list | tuple) else [events]
    if not all(isinstance(source, str | os.PathLike) for source in sources):
        del options["events"]
    options |= options.pop("settings")
    return run_search(build_config(SearchConfig, options), events)


def run_search(config: SearchConfig, data: Any = None) -> Result:
    """Search the files of `config`, or else `data`."""
    methods = config.build_methods()
    keywords = list(config.get_values("response", "effective_area", "psf"))
    if keywords and not (config.upper_limits or any(method.uses_response for method in methods)):
        raise ConfigurationError(
            f"{format_option(keywords[0])} needs {format_option('methods', ['likelihood'])}"
        )
    trials, repeats, overwrite = config.trials, config.repeat_count, config.overwrite
    labels, shard = list_labels(methods), config.parse_shard()
    resources = Resources(config.workers, config.scheduler, config.progress)
    directory = None if config.out is None else Path(config.out)

    def check_directory(run_key: str | None = None) -> None:
        if directory:
            check_output_directory(
                directory, labels, trials, repeats, overwrite, run_key, config.upper_limits
            )

    check_directory()
    targets = _read_sources(config, methods)

    with limit_blas_threads(), ExitStack() as stack:
        requires_time = any("time" in method.requires for method in methods)
        background = make_search_background(config.load_dataset(data), requires_time)
        methods = tuple(method.resolve(background.events) for method in methods)
        identity = build_identity(background, methods, config.blind)
        if targets and config.population:
            identity[POPULATION] = list(targets.names)
        seed = _choose_seed(directory, identity, config.seed, overwrite)
        options = export_options(config, methods, seed)
        if not config.events and background.events.cuts:
            options["cut"] = background.events.cuts
        if config.blind:
            for method in methods:  # A search in time is blind only if times are scrambled too.
                background = background.require_randomized(method.requires, method.name)
            background = background.with_events(background.draw_events(seed, 0, Stream.BLIND))
        scorer = Scorer(background, methods)
        run, observed = examine_data(scorer, identity, seed, options)
        limits = None
        if targets:
            assign_channels(run, targets.names)  # It refuses an unsuitable method.
            limits = LimitCalculator(config, scorer, targets, seed) if config.upper_limits else None
        if directory:  # Checked again, now that every input has been read.
            record_result_inputs(observed)
            check_directory(run.key)
        store = TrialStore(directory or Path(stack.enter_context(TemporaryDirectory())), run)

        def save_metadata() -> None:
            if directory:
                write_config(observed.provenance["settings"], directory)
                save_observed_result(store, observed)

        stack.enter_context(store.claim_directory(shard is not None, overwrite, save_metadata))
        run_missing_trials(store, scorer, trials, shard, resources)
        result = assess_run(observed, run, lambda: store.iter_columns(trials, shard))
        if shard:
            return replace(result, notes=[f"Only shard {shard}: skysift merge joins the shards."])
        if repeats:
            result = add_deep_tail(result, store, scorer, repeats, resources)
        if limits:
            result = limits.add_limits(result, store, resources)
        if directory:
            result.save(directory, overwrite=True)
        return result


def _read_sources(config: SearchConfig, methods: Sequence[Method]) -> Targets | None:
    """The sources of the population test and of upper limits, if either is requested."""
    if not (keywords := list(config.get_values("population", "upper_limits"))):
        return None
    targets = read_common_targets(methods, format_option(keywords[0], True))
    check_limit("sources times trials", len(targets.names) * config.trials, MAX_SOURCE_TRIALS)
    if config.population and len(targets.names) < 2:
        raise ConfigurationError(f"{format_option('population', True)} needs at least 2 sources")
    return targets


def _choose_seed(
    directory: Path | None, identity: Mapping[str, Any], seed: int | None, overwrite: bool
) -> int:
    """`seed`, or else that of the run being resumed, or else a new one."""
    try:
        store = TrialStore.find(directory) if directory else None
    except UserError:
        if not overwrite:
            raise
        store = None
    if store:
        if not (difference := store.run.describe_difference(identity, seed)):
            return store.run.seed
        if not overwrite:
            raise RunMismatchError(describe_run_mismatch(store.out, difference))
    elif directory and seed is None:
        seed = read_observed_seed(directory)
    return secrets.randbits(32) if seed is None else seed
