"""The support of each sample: the measured directions at which it can hold events.

Cuts and masks state part of it. A file may also have been cut in declination before it was saved.
"""

from dataclasses import dataclass

import numpy as np

from skysift.arrays import Bools, Floats
from skysift.background.background import Background
from skysift.background.density import compute_unmasked_fraction
from skysift.response.exposure import Model
from skysift.sky.raster import ROW_AREAS_SR, ROW_EDGES_RAD
from skysift.sky.region import Region

# The event density beside a gap is estimated from this many spacings.
_SPACING_COUNT = 20
# The probability of a spurious gap in a uniform sample: at either end, and anywhere between.
_FALSE_GAP_PROBABILITY = 1e-4


@dataclass(frozen=True, eq=False)
class Support:
    allowed: Region | None
    model: Model | None
    #: The ascending bounds (low, high, low, ...) of the declination bands that hold no events.
    gap_bounds_rad: Floats

    @property
    def is_whole_sky(self) -> bool:
        return self.allowed is None and self.model is None and not len(self.gap_bounds_rad)

    def contains(self, ra_rad: Floats, dec_rad: Floats) -> Bools:
        inside = self.gap_bounds_rad.searchsorted(dec_rad) % 2 == 0
        if self.allowed is not None:
            inside &= self.allowed.contains(ra_rad, dec_rad)
        if self.model is not None:
            inside &= self.model.at(ra_rad, dec_rad) > 0
        return inside


def estimate_supports(background: Background) -> list[Support]:
    """One support for each sample. An exposure or a map replaces the estimate from the events."""
    events, model = background.events, background.schemes[0].model
    open_fraction = background.density().open
    if open_fraction is None:
        open_fraction = compute_unmasked_fraction(events.allowed)
    supports = []
    for sample_index in range(len(events.samples)):
        dec_rad = events.dec_rad[events.sample == sample_index]
        gap_bounds_rad = (
            find_declination_gaps(dec_rad, background.resolution_rad, open_fraction.mean(axis=1))
            if model is None or not len(dec_rad)
            else np.empty(0)
        )
        supports.append(Support(events.allowed, model, gap_bounds_rad))
    return supports


def find_declination_gaps(dec_rad: Floats, step_rad: float, open_fraction: Floats) -> Floats:
    """The ascending bounds of the bands that are empty beyond chance, infinite at a pole.

    ``step_rad`` is the rounding step, and ``open_fraction`` the allowed fraction of each density
    row. Gaps are measured in allowed solid angle, so one that a stated cut explains is not found.
    """
    if not len(dec_rad):
        return np.array([-np.inf, np.inf])
    if (spacing_count := min(_SPACING_COUNT, len(dec_rad) - 1)) == 0:
        return np.empty(0)
    cumulative_sr = np.append(0, np.cumsum(ROW_AREAS_SR * open_fraction))

    def compute_area_below(limit_rad: Floats) -> Floats:
        return np.interp(limit_rad, ROW_EDGES_RAD, cumulative_sr)

    # Interval i lies between bounds i and i + 1.
    bounds_rad = np.concatenate([[-np.inf], np.sort(dec_rad), [np.inf]])
    low_rad, high_rad = bounds_rad[:-1], bounds_rad[1:]
    empty_sr = compute_area_below(high_rad - step_rad) - compute_area_below(low_rad + step_rad)

    def compute_spacings(sorted_values: Floats) -> Floats:
        """The mean spacing below and above each interval, or 0 where there are too few events."""
        means = (sorted_values[spacing_count:] - sorted_values[:-spacing_count]) / spacing_count
        padding = spacing_count + 1
        return np.array([np.pad(means, (padding, 0)), np.pad(means, (0, padding))])

    spacing_sr = compute_spacings(compute_area_below(bounds_rad[1:-1])).max(axis=0)
    test_counts = np.pad(np.full(len(dec_rad) - 1, len(dec_rad)), 1, constant_values=2)
    # An exponential spacing exceeds t times the mean of k others with probability (1 + t / k)^-k.
    thresholds = spacing_count * ((test_counts / _FALSE_GAP_PROBABILITY) ** (1 / spacing_count) - 1)
    is_gap = empty_sr > thresholds * spacing_sr
    # Between the ends, a gap needs a density estimate on both sides.
    is_gap[1 : spacing_count + 1] = is_gap[-spacing_count - 1 : -1] = False

    # The true edge lies on average one spacing beyond the outermost event.
    margins_rad = np.maximum(compute_spacings(bounds_rad[1:-1]), step_rad / 2) + 1e-9
    gaps_rad = np.column_stack([low_rad + margins_rad[0], high_rad - margins_rad[1]])[is_gap]
    return gaps_rad[gaps_rad[:, 0] < gaps_rad[:, 1]].ravel()
