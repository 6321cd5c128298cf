"""The models to fit and the widths to start from, given the settings and the events' errors."""

import math
from dataclasses import dataclass

import numpy as np

from skysift.arrays import Floats
from skysift.background.background import Background
from skysift.events.observables import (
    compute_median_error_deg,
    fill_angular_errors,
)
from skysift.methods.em import EM, MAX_WIDTH_DEG, MIN_WIDTH_DEG
from skysift.methods.em.energy import compute_hardness
from skysift.methods.em.mixture import Model
from skysift.option_names import format_option

EXTENDED_DEG = 0.3

_DEFAULT_FLOOR_DEG = 0.03
_WIDTH_RATIO = 2.5
_PRIOR_HARDNESS, _HARDNESS_WEIGHT = 3.0, 2.0
_POINT_VARIANCE_WEIGHT, _POINT_ROUNDNESS_WEIGHT, _FREE_ROUNDNESS_WEIGHT = 10.0, 20.0, 8.0
# With a known resolution, this prior gives most of the false-alarm rate to point sources.
_FREE_LOG_ODDS = -2.0


@dataclass(frozen=True)
class Plan:
    #: The model of free width, which fits extended sources and wings.
    free: Model
    #: The model and the width in radians of each initialisation.
    starts: tuple[tuple[Model, float], ...]
    #: The median angular error, if known. `precision` is (median / each event's error) squared.
    resolution_rad: float | None
    precision: Floats
    hardness: Floats
    #: k ln N, for the k parameters of one source.
    bic_penalty: float
    notes: list[str]


def make_plan(settings: EM, background: Background, fit_position: bool) -> Plan:
    events = background.events
    errors = _get_errors_rad(settings, background)
    resolution = None if errors is None else float(np.median(errors))
    min_width, max_width = _choose_width_range_rad(settings, background, resolution, fit_position)
    hardness = np.zeros(len(events))
    if not settings.no_energy and background.keeps_energy_trends:
        hardness = compute_hardness(events)
    with_energy = bool(hardness.any())
    free = Model(
        min_variance=min_width**2,
        max_variance=max_width**2,
        prior_variance=min_width**2,
        variance_weight=0.0,
        roundness_weight=_FREE_ROUNDNESS_WEIGHT,
        prior_hardness=_PRIOR_HARDNESS,
        hardness_weight=_HARDNESS_WEIGHT,
        log_odds=0.0,
        fit_position=fit_position,
        uses_errors=False,
        error_spread=1.0,
    )
    min_deg = math.degrees(min_width)
    notes = [
        f"Widths were fitted between {min_deg:.2g} and {math.degrees(max_width):.2g} deg "
        f"({format_option('min_width')}, {format_option('max_width')}), "
        f"{'with' if with_energy else 'without'} energies."
    ]
    if events.energy is not None and not (settings.no_energy or background.keeps_energy_trends):
        notes.append("An exposure or a map has no model of energy against direction.")
    bic_penalty = (4 + 2 * fit_position + with_energy) * math.log(len(events))
    if errors is None or resolution is None:
        notes.append(
            f"No angular errors were used, so a source counts as extended from {EXTENDED_DEG} deg. "
            f"{format_option('resolution')} sets one, which improves point-source sensitivity."
        )
        starts = _make_starts(free, min(2 * min_width, max_width), max_width)
        return Plan(free, starts, None, np.ones(len(events)), hardness, bic_penalty, notes)

    if floored_count := np.count_nonzero(errors < min_width):
        notes.append(f"{floored_count:,} angular errors were raised to {min_deg:.2g} deg.")
    nominal = max(resolution, background.resolution_rad, math.radians(_DEFAULT_FLOOR_DEG))
    resolution = min(max(resolution, min_width), max_width)
    precision = (resolution / np.maximum(errors, min_width)) ** 2
    point = free._replace(
        min_variance=max(min_width, resolution / 2) ** 2,
        prior_variance=resolution**2,
        variance_weight=_POINT_VARIANCE_WEIGHT,
        roundness_weight=_POINT_ROUNDNESS_WEIGHT,
        uses_errors=True,
        error_spread=min(max(float(np.mean(precision**-0.5)), 1.0), 2.0),
    )
    free = free._replace(min_variance=resolution**2, log_odds=_FREE_LOG_ODDS)
    first_width = min(_WIDTH_RATIO * resolution, max_width)
    starts = ((point, resolution), *_make_starts(free, first_width, max_width))
    return Plan(free, starts, nominal, precision, hardness, bic_penalty, notes)


def _get_errors_rad(settings: EM, background: Background) -> Floats | None:
    """Each event's angular error. Those that have none get the median."""
    if settings.resolution is not None:
        return np.full(len(background.events), math.radians(settings.resolution))
    if settings.no_errors or (median_deg := compute_median_error_deg(background.events)) is None:
        return None
    return np.radians(fill_angular_errors(background.events, median_deg))


def _choose_width_range_rad(
    settings: EM, background: Background, resolution: float | None, fit_position: bool
) -> tuple[float, float]:
    # The cost of a fit is the number of events in its window, so sparse data allows wider fits.
    spacing = math.sqrt(4 * math.pi / len(background.events))
    max_width = max(math.radians(1), 0.6 * spacing, 2 * (resolution or 0))
    max_width = min(max_width * (4 if fit_position else 1), math.radians(MAX_WIDTH_DEG))
    if settings.max_width is not None:
        max_width = math.radians(settings.max_width)
    min_width = min(resolution / 4 if resolution else math.radians(_DEFAULT_FLOOR_DEG), max_width)
    if settings.min_width is not None:
        min_width = math.radians(settings.min_width)
    min_width = max(min_width, background.resolution_rad, math.radians(MIN_WIDTH_DEG))
    return min_width, max(max_width, min_width)


def _make_starts(model: Model, first: float, max_rad: float) -> tuple[tuple[Model, float], ...]:
    """Return geometrically spaced initial widths that cover `first` to `max_rad`."""
    last = max(first, max_rad / math.sqrt(_WIDTH_RATIO))
    count = 1 + math.ceil(math.log(last / first, _WIDTH_RATIO) - 0.3)
    return tuple((model, first * (last / first) ** (k / max(count - 1, 1))) for k in range(count))
