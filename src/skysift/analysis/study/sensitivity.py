"""The entry point of a study: sensitivity, discovery potential and upper limits."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skysift.analysis.config import build_config
from skysift.analysis.identity import build_identity
from skysift.analysis.study.config import MIN_TRIALS, StudyConfig
from skysift.analysis.study.positions import (
    SourcePosition,
    choose_positions,
    split_into_decades,
    split_into_durations,
)
from skysift.analysis.study.scan import StudyPlan, scan_positions
from skysift.background.choose import make_background
from skysift.dataset import Dataset, FilePath
from skysift.errors import ConfigurationError, DataError
from skysift.events.table import Events
from skysift.input_guard import protect_inputs
from skysift.methods.base import Method
from skysift.methods.catalog_settings import CATALOG_SETTINGS
from skysift.methods.registry import MethodSpec, build_methods
from skysift.models import SourceModel, Steady
from skysift.option_names import format_option
from skysift.results.study import Study
from skysift.simulation.data_injection import DataInjector
from skysift.simulation.detectors import Detector, get_detector
from skysift.simulation.experiment import ExperimentGenerator
from skysift.simulation.flux import check_effective_area
from skysift.simulation.injection import DetectorInjector, Injector, OutOfViewError
from skysift.trials.pools import open_pool
from skysift.version import __version__

ALL_SKY_TRIALS, FIXED_TRIALS = 1000, 10_000


@protect_inputs
def sensitivity(
    events: Events | Dataset | Sequence[Dataset] | int,
    methods: MethodSpec | Sequence[MethodSpec] | None = None,
    *,
    detector: str | Detector | None = None,
    inject: str | SourceModel | None = None,
    dec: float | Sequence[float] | str | None = None,
    fixed: bool = False,
    sigma: float | Sequence[float] | str = (3, 5),
    upper_limits: bool = False,
    differential: bool = False,
    duration: float | Sequence[float] | str | None = None,
    spectral_index: float | None = None,
    resolution: float | None = None,
    trials: int | None = None,
    check_trials: int | None = None,
    precision: float = 0.05,
    acceptance_error: float = 0.0,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
    response: FilePath | Sequence[FilePath] | None = None,
    effective_area: FilePath | Sequence[FilePath] | None = None,
    psf: str | Sequence[str] | None = None,
    livetime: float | FilePath | Sequence[float | FilePath] | None = None,
    scramble: str | None = None,
    exposure: str | None = None,
    background_map: FilePath | None = None,
    map_frame: str | None = None,
    **method_settings: Any,
) -> Study:
    """Compute the sensitivity and discovery potential of each method, and of all jointly.

    Parameters
    ----------
    events : Events, Dataset, list of Dataset, or int
        The data to scramble or, with `detector`, the number of events to simulate.
    methods : str, Method, or a list of them, optional
        As in `search`. Methods with ``at`` or ``catalog`` are studied at each of those points.
    detector : str or Detector, optional
        The toy detector to simulate, as in `simulate`.
    inject : str or SourceModel, optional
        The source, by default a point. A string may omit its position; a model keeps its own
        unless `dec` is given.
    dec : float, list, Quantity or "FIRST:LAST:STEP", optional
        Move the source to each of these declinations, in degrees.
    fixed : bool
        Search only at the source's centre, with no trials factor for the position.
    sigma : float or list
        The one-sided post-trial significances of the discovery potentials.
    upper_limits : bool
        Unblind each fixed point, and compute its 90% Neyman upper limit.
    differential : bool
        Inject each decade of true energy separately. It needs a response and a live time.
    duration : float, list or Quantity, optional
        Inject a flare of each of these durations, in days: by default a box, at a random time.
    spectral_index : float, optional
        The default ``index=`` of an `inject` string. With `response`, it also fixes the fitted one.
    resolution : float or Quantity, optional
        The Gaussian angular error per axis, in degrees, of events that have none.
    trials : int, optional
        Background trials: by default 1,000 for the whole sky, or 10,000 at each fixed point.
    check_trials : int, optional
        Trials with the source in the dataset, 0 for none. By default a quarter of `trials`.
    precision : float
        The relative Monte Carlo error to reach with the injected pseudo-experiments.
    acceptance_error : float
        The relative systematic error on the acceptance, up to 0.5. It is folded into every value.
    seed, workers, scheduler, progress
        As in `search`.
    response, effective_area, psf, livetime, scramble, exposure, background_map, map_frame
        As in `search`, for `events` that are not a `Dataset`.
    **method_settings
        Settings of the methods, such as ``at``, ``catalog`` or ``radius``.

    Returns
    -------
    Study
        Mean numbers of detected signal events, and fluxes given an effective area and live time.

    Examples
    --------
    >>> from skysift import Cone, PointSource, SourceModel
    >>> study = sensitivity(
    ...     2000, Cone(radius=1), detector="km3", inject=SourceModel(PointSource(40, -30)),
    ...     fixed=True, sigma=2, trials=500, precision=0.2, seed=1, progress=False,
    ... )
    >>> 1 < study.find(goal="2 sigma").events < 4
    True
    """
    options = locals()  # The parameters are the configuration's fields.
    del options["events"]
    options |= options.pop("method_settings")
    config = build_config(StudyConfig, options)
    return run_study(config, config.load_dataset(events))


def run_study(config: StudyConfig, dataset: Dataset) -> Study:
    events, specs, settings = dataset.events, config.methods, config.method_settings
    seed, resolution, spectral_index = config.seed, config.resolution, config.spectral_index
    planned = build_methods(specs, settings)
    input_notes = dict.fromkeys(note for method in planned for note in method.list_input_notes())
    positions, fixed = choose_positions(
        events,
        planned,
        config.inject,
        config.dec or None,
        config.fixed,
        spectral_index,
        min(config.duration, default=None),
    )
    if config.duration:
        positions = split_into_durations(positions, config.duration)
    if config.upper_limits and not fixed:
        raise ConfigurationError(
            f"{format_option('upper_limits', True)} needs fixed points: give "
            f"{format_option('at')}, {format_option('catalog')} or {format_option('fixed', True)}"
        )
    if fixed:
        planned = _restrict_to_position(specs, settings, planned, positions[0])
    # Without a smearing, the effective area only converts events to flux, unless a method asks.
    uses_responses = dataset.has_smearing or any(getattr(m, "spectral_index", 0) for m in planned)
    defaults = {"resolution": resolution, "spectral_index": uses_responses and spectral_index}
    planned = tuple(_apply_defaults(method, defaults).resolve(events) for method in planned)
    check_effective_area(dataset, planned)
    trials = config.trials or (FIXED_TRIALS if fixed else ALL_SKY_TRIALS)
    if (check_trials := config.check_trials) is None:
        check_trials = max(trials // 4, MIN_TRIALS)
    plan = StudyPlan(
        planned,
        fixed,
        config.sigma,
        config.upper_limits,
        trials,
        check_trials,
        config.precision,
        config.acceptance_error,
    )

    if config.detector is None and any("time" in method.requires for method in planned):
        dataset = dataset.select_live_events()
    background = make_background(dataset if uses_responses else dataset.without_responses())
    injector: Injector = (
        DataInjector(dataset, background, resolution)
        if config.detector is None
        else DetectorInjector(get_detector(config.detector), dataset.psfs[0])
    )
    positions, notes = _select_visible_positions(positions, injector)
    source_text = str(positions[0].source)
    if config.differential:
        decades = split_into_decades(positions, dataset)
        # A smearing raises DataError in a decade for which it has no rows.
        errors = OutOfViewError, DataError
        positions, decade_notes = _select_visible_positions(decades, injector, errors)
        notes += decade_notes
    if dataset.responses and not isinstance(positions[0].source.temporal, Steady):
        notes.append("A flux is that of a steady source which gives as many events as the flare.")
    if error := config.acceptance_error:
        notes.append(f"All values include an acceptance error of {100 * error:g}%.")
    generator = ExperimentGenerator(background, injector, seed)
    with open_pool(generator, config.workers, config.scheduler) as pool:
        crossings = scan_positions(pool, generator, dataset, plan, positions, config.progress)
    options = config.get_values(
        "response",
        "effective_area",
        "psf",
        "livetime",
        "spectral_index",
        "resolution",
        "acceptance_error",
        "differential",
        "duration",
    )
    return Study(
        crossings,
        source=source_text,
        fixed=fixed,
        events=len(events),
        trials=trials,
        seed=seed,
        description=[*background.describe(), *injector.describe()],
        model=background.model,
        notes=[*input_notes, *notes],
        provenance={
            "version": __version__,
            "settings": {
                **build_identity(background, planned, blind=False),
                **dataset.to_dict(),
                "cuts": list(events.cuts),
                "sigma": list(config.sigma),
                "check_trials": check_trials,
                "precision": config.precision,
                **json.loads(json.dumps(options)),
            },
            "inputs": [{"name": sample.name, "sha256": sample.sha256} for sample in events.samples],
        },
    )


def _restrict_to_position(
    specs: Any, settings: Mapping[str, Any], methods: Sequence[Method], position: SourcePosition
) -> tuple[Method, ...]:
    if not specs:  # Only some of the default methods search at a fixed point.
        methods = build_methods(specs, {**settings, "at": position.centre_deg})
    for method in methods:
        if "at" not in method.get_options():
            raise ConfigurationError(
                f"{format_option('methods', method.name)} cannot search at a fixed point: "
                "study it separately"
            )
    changes: dict[str, Any] = {
        "at": position.centre_deg,
        **dict.fromkeys(["catalog", *CATALOG_SETTINGS]),
    }
    return tuple(
        replace(method, **{name: changes[name] for name in changes if name in method.get_options()})
        for method in methods
    )


def _apply_defaults(method: Method, defaults: Mapping[str, Any]) -> Method:
    """The method with those of ``defaults`` that it takes and has not set."""
    names = method.get_options().keys() - method.get_changed_settings().keys()
    return replace(method, **{name: defaults[name] for name in names if defaults.get(name)})


def _select_visible_positions(
    positions: Sequence[SourcePosition],
    injector: Injector,
    errors: tuple[type[Exception], ...] = (OutOfViewError,),
) -> tuple[list[SourcePosition], list[str]]:
    """The positions in the field of view, and a note that names the others."""
    visible, omitted_names = [], []
    for position in positions:
        try:
            injector.draw(position.source, 10, np.random.default_rng(0))
            visible.append(position)
        except errors:
            omitted_names.append(position.name)
            if len(omitted_names) == len(positions):
                raise
    note = f"Out of view, and omitted: {'; '.join(omitted_names)}."
    return visible, [note] if omitted_names else []
