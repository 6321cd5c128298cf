"""Events that are listed twice with different reconstructions, as in two merged releases.

A true doublet or flare lies at one position. Twins are isolated pairs, close in time and direction,
at many positions. Two controls give the number expected by chance: the same time bin at a larger
separation, which follows the pointing, and the next time bin, which follows steady sources.
"""

from dataclasses import dataclass

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.events.repeats.poisson import compute_tail_probability
from skysift.events.repeats.ties import has_coarse_times
from skysift.events.table import Events
from skysift.sky.geometry import compute_separation_rad

_RADII_DEG = (0.3, 1.5)
#: The outer radius of the control annulus, as a multiple of the radius.
_ANNULUS_RATIO = 3
#: A long bin for releases that give dates only, and a short one for lists with many events a day.
_LONG_BIN_DAYS, _MAX_SHORT_BIN_DAYS = 1.0, 0.01
#: Added to the expected number of positions, so that up to four true doublets pass.
_TRUE_DOUBLET_ALLOWANCE = 0.5
_MAX_P_VALUE = 2e-4
#: An event with more neighbours than this belongs to a flare. Three releases give two, and the
#: components of a burst, which share a short bin, give more.
_MAX_NEIGHBOURS_IN_DAY, _MAX_NEIGHBOURS_IN_SHORT_BIN = 2, 5
#: Bounds on the work. Beyond them, the earliest events stand for the list.
_MAX_CANDIDATES_PER_EVENT, _MAX_CANDIDATE_PAIRS, _MAX_EVENTS = 64, 300_000, 500_000
#: Separates time bins in the sort key: more than the range of declinations plus any radius.
_BIN_SPACING_DEG = 256


@dataclass(frozen=True)
class Twins:
    #: Event indices, of shape (2, pair count).
    pairs: Ints
    radius_deg: float
    bin_days: float
    chance_count: float

    def has_distinct_times(self, mjd: Floats) -> bool:
        """Whether most pairs have two precise times that disagree, unlike one event's."""
        earlier, later = np.sort(mjd[self.pairs], axis=0)
        is_precise = not (has_coarse_times(earlier) or has_coarse_times(later))
        return is_precise and bool(np.median(later - earlier) > _MAX_SHORT_BIN_DAYS)


def find_twins(events: Events) -> Twins | None:
    if events.mjd is None:
        return None
    sorted_mjd = np.sort(events.mjd[np.isfinite(events.mjd)])[:_MAX_EVENTS]
    if len(sorted_mjd) < 2:
        return None
    indices = np.flatnonzero(events.mjd <= sorted_mjd[-1])
    short_bin_days = np.clip(4 * np.median(np.diff(sorted_mjd)), 1e-9, _MAX_SHORT_BIN_DAYS)
    twins = _find_twins_in_bins(events, indices, _LONG_BIN_DAYS, _MAX_NEIGHBOURS_IN_DAY)
    return twins or _find_twins_in_bins(
        events, indices, float(short_bin_days), _MAX_NEIGHBOURS_IN_SHORT_BIN
    )


def _find_twins_in_bins(
    events: Events, indices: Ints, bin_days: float, max_neighbours: int
) -> Twins | None:
    assert events.mjd is not None
    # Empty bins are skipped, so that the next bin is a control however the times are rounded.
    time_bins = np.unique_inverse(np.floor(events.mjd[indices] / bin_days)).inverse_indices
    keys = time_bins * _BIN_SPACING_DEG + events.dec_deg[indices]
    order = np.argsort(keys)
    keys, indices = keys[order], indices[order]

    max_radius_deg = max(_RADII_DEG)
    starts = np.arange(1, len(keys) + 1)
    stops = keys.searchsorted(keys + _ANNULUS_RATIO * max_radius_deg, "right")
    crowded = stops - starts > _MAX_CANDIDATES_PER_EVENT
    # Pairs in a crowded range are not listed, so its events must not pass for isolated.
    in_crowd = np.zeros(len(events), bool)
    in_crowd[indices] = np.maximum.accumulate(np.where(crowded, stops, 0)) >= starts
    stops[crowded] = starts[crowded]
    event_count = np.cumsum(stops - starts).searchsorted(_MAX_CANDIDATE_PAIRS, "right")
    pairs, separations_deg = _list_pairs(events, indices, starts[:event_count], stops[:event_count])

    next_keys = keys[:event_count] + _BIN_SPACING_DEG
    starts = keys.searchsorted(next_keys - max_radius_deg)
    stops = keys.searchsorted(next_keys + max_radius_deg, "right")
    stops = np.minimum(stops, starts + _MAX_CANDIDATES_PER_EVENT)
    next_pairs, next_separations_deg = _list_pairs(events, indices, starts, stops)

    twins = None
    for radius_deg in _RADII_DEG:
        nearby = separations_deg < _ANNULUS_RATIO * radius_deg
        neighbour_counts = np.bincount(pairs[:, nearby].ravel(), minlength=len(events))
        in_flare = in_crowd | (neighbour_counts > max_neighbours)
        isolated = nearby & ~in_flare[pairs].any(axis=0)
        twin_pairs = pairs[:, isolated & (separations_deg < radius_deg)]
        annulus_count = np.count_nonzero(isolated) - twin_pairs.shape[1]
        chance_count = max(
            2 * annulus_count / (_ANNULUS_RATIO**2 - 1),
            _count_positions(events, next_pairs[0, next_separations_deg < radius_deg], radius_deg),
        )
        # One event stands for each group, which may straddle the edge of a cell.
        position_count = _count_positions(events, np.setdiff1d(*twin_pairs), radius_deg)
        mean = chance_count + _TRUE_DOUBLET_ALLOWANCE
        # The larger radius is preferred if it finds more pairs than chance would add.
        min_pair_count = twins.pairs.shape[1] + chance_count if twins else 0
        significant = compute_tail_probability(position_count, mean) < _MAX_P_VALUE
        if significant and twin_pairs.shape[1] > min_pair_count:
            twins = Twins(np.sort(twin_pairs, axis=0), radius_deg, bin_days, chance_count)
    return twins


def _list_pairs(events: Events, indices: Ints, starts: Ints, stops: Ints) -> tuple[Ints, Floats]:
    """Pairs of ``indices[i]`` with ``indices[starts[i]:stops[i]]``, and their separations in
    degrees. Pairs that are farther apart in RA than the largest annulus are left out."""
    counts = stops - starts
    first = np.repeat(indices[: len(counts)], counts)
    second = indices[np.arange(len(first)) + np.repeat(stops - np.cumsum(counts), counts)]
    ra_offsets_deg = 180 - np.abs(np.abs(events.ra_deg[first] - events.ra_deg[second]) - 180)
    # 1 - |dec| / 90 is a lower bound on cos(dec); the factor 2 allows for pairs around a pole.
    min_offsets_deg = ra_offsets_deg * (1 - np.abs(events.dec_deg[first]) / 90)
    possible = min_offsets_deg <= 2 * _ANNULUS_RATIO * max(_RADII_DEG)
    pairs = np.array([first[possible], second[possible]])
    ra_rad, dec_rad = np.radians(events.ra_deg[pairs]), np.radians(events.dec_deg[pairs])
    return pairs, np.degrees(compute_separation_rad(ra_rad[0], dec_rad[0], ra_rad[1], dec_rad[1]))


def _count_positions(events: Events, indices: Ints, radius_deg: float) -> int:
    """The number of sky cells, each four radii wide, that hold any of the events."""
    width_deg, dec_deg = 4 * radius_deg, events.dec_deg[indices]
    rows = np.rint(dec_deg / width_deg)
    columns = np.floor(events.ra_deg[indices] * np.cos(np.radians(rows * width_deg)) / width_deg)
    return len(np.unique(rows + 1j * columns))
