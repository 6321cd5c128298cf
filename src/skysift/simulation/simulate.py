"""Simulated datasets: a detector's atmospheric background, with injected sources."""

from collections.abc import Sequence

import numpy as np

from skysift.arrays import Ints
from skysift.errors import ConfigurationError
from skysift.events.table import Events, Sample
from skysift.input_guard import protect_inputs
from skysift.limits import MAX_EVENTS, check_limit
from skysift.models import BoxSource, PowerLaw, SourceModel
from skysift.models.parameters import parse_integer
from skysift.models.registry import parse_source
from skysift.option_names import format_option
from skysift.simulation.detectors import Detector, get_detector
from skysift.simulation.injection import DetectorInjector, concatenate_columns

#: A specification with ``n=``, or a model with its number of events.
type Injection = str | tuple[SourceModel, int]

_ATMOSPHERE = SourceModel(BoxSource(ra=0, dec=0, width=360, height=180), PowerLaw(3.7))


@protect_inputs
def simulate(
    detector: str | Detector,
    events: int,
    inject: Injection | Sequence[Injection] = (),
    seed: int | None = None,
) -> Events:
    """Simulate a detector's background, with an exact number of events from each source.

    Parameters
    ----------
    detector : {"antares", "km3", "icecube"} or Detector
        The toy detector.
    events : int
        The number of background events.
    inject : str, (SourceModel, int), or a list of them
        Each source with its number of events: ``"point:ra=40,dec=-70,n=18"``, or a pair.
    seed : int, optional
        The background depends only on `detector`, `events` and `seed`.

    Returns
    -------
    Events
        In order of time, with energies in GeV and angular errors.

    Examples
    --------
    >>> from skysift import PointSource, SourceModel
    >>> source = SourceModel(PointSource(40, -70))
    >>> len(simulate("antares", 1000, [(source, 18), "gauss:ra=0,dec=0,sigma=2,n=5"], seed=1))
    1023
    """
    return simulate_labelled(detector, events, inject, seed)[0]


def simulate_labelled(
    detector: str | Detector,
    events: int,
    inject: Injection | Sequence[Injection] = (),
    seed: int | None = None,
) -> tuple[Events, Ints]:
    """As `simulate`, with each event's label: 0 for background, and sources numbered from 1."""
    detector = get_detector(detector)
    is_pair = isinstance(inject, tuple) and inject and isinstance(inject[0], SourceModel)
    items = inject if isinstance(inject, list | tuple) and not is_pair else [inject]
    background_count = parse_integer(events, format_option("events"), 0, np.inf)
    sources, counts = zip(
        (_ATMOSPHERE, background_count), *map(_parse_injection, items), strict=True
    )
    if not sum(counts):
        raise ConfigurationError(f"{format_option('events')} must be positive, not {events}")
    if seed is not None and seed < 0:
        raise ConfigurationError(f"{format_option('seed')} must not be negative, not {seed}")
    check_limit("events", sum(counts), MAX_EVENTS)
    generators = np.random.default_rng(seed).spawn(len(counts))
    parts = map(DetectorInjector(detector).draw, sources, counts, generators, strict=True)
    columns = concatenate_columns(list(parts))
    order = np.argsort(columns["mjd"], kind="stable")
    sample = Sample(f"simulated {detector.name}", energy_unit="GeV")
    table = Events(samples=(sample,), **{name: values[order] for name, values in columns.items()})  # type: ignore[arg-type]
    return table, np.repeat(np.arange(len(counts)), counts)[order]


def _parse_injection(item: object) -> tuple[SourceModel, int]:
    match parse_source(item) if isinstance(item, str) else item:
        case SourceModel() as source, count if count is not None:
            return source, parse_integer(count, f"{source}: n", 0, MAX_EVENTS)
    remedy = "give n=" if isinstance(item, str) else "give a (SourceModel, count) pair"
    raise ConfigurationError(f"{format_option('inject')}: {item} has no event count: {remedy}")
