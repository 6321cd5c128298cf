"""Rows with exactly equal directions, beyond what rounding and a true source explain.

Rounding ties independent events by chance, at a rate that the pairs in nearby grid cells measure.
A source ties them too, but its point spread also fills the nearby cells. So the evidence is the
ties that have no such neighbours.
"""

import math
from dataclasses import dataclass

import numpy as np

from skysift.arrays import Bools, Floats, Ints
from skysift.events.grid_step import find_grid_step_deg
from skysift.events.repeats.poisson import compute_tail_probability
from skysift.events.table import Events

_MAX_P_VALUE = 2e-3
#: A true source is assumed to be at least this wide, unless the angular errors are smaller.
_MIN_SOURCE_SIGMA_DEG = 0.1
#: A lower bound on the probability that two events of one source agree in time or energy.
_MIN_ATTRIBUTE_TIE_PROBABILITY = 0.01
#: Widths of the blocks in which neighbours are counted, in grid steps.
_BLOCK_WIDTHS = (3, 9, 27, 81)
_CHANCE_MARGIN = 1.5
#: A tie is isolated if its block has under this many other rows for each tied row.
_MAX_NEIGHBOUR_RATIO = 0.1
#: Isolation is judged in the widest block that holds fewer background events than this.
_MAX_BLOCK_OCCUPANCY = 0.1
#: From this size, one tie is tested by itself as well as in the total.
_MIN_SPIKE_SIZE = 5
_EXACT_WIDTH_DEG = 1e-7
_HASH_MULTIPLIER = np.int64(0x2545F4914F6CDD1D)


@dataclass(frozen=True)
class Ties:
    #: What the rows have in common, such as "direction and time".
    fields: str
    #: Indices of the repeating events, ascending, and of the first event that each one repeats.
    repeat_indices: Ints
    original_indices: Ints
    chance_count: float


def find_excess_ties(events: Events) -> Ties | None:
    """Rows that agree in direction, time and energy or, failing that, in direction alone."""
    direction_keys = _hash_blocks(events.ra_deg, events.dec_deg, _EXACT_WIDTH_DEG)
    if not _count_equal_pairs(direction_keys):
        return None
    step_deg = _get_step_deg(events)
    source_ratio = compute_source_tie_probability(events)
    for fields, attribute_keys, probability in _list_attributes(events):
        groups = _TieGroups(events, direction_keys, attribute_keys, step_deg)
        if ties := groups.find_excess(fields, source_ratio * probability):
            return ties
    return None


def _get_step_deg(events: Events) -> float:
    """The coarsest step among the samples present."""
    return max(
        events.samples[index].step_deg or find_grid_step_deg(events.ra_deg, events.dec_deg)
        for index in np.flatnonzero(np.bincount(events.sample))
    )


def compute_source_tie_probability(events: Events) -> float:
    """The fraction of the narrowest plausible source that falls in one grid cell."""
    sigma_deg = _MIN_SOURCE_SIGMA_DEG
    if events.error_deg is not None and (errors := events.error_deg[events.error_deg > 0]).size:
        sigma_deg = min(sigma_deg, float(np.median(errors)))
    return math.erf(_get_step_deg(events) / (math.sqrt(8) * sigma_deg)) ** 2


def _list_attributes(events: Events) -> list[tuple[str, Ints, float]]:
    """Each test's fields, the hash of those besides direction, and how often a source ties it."""
    columns = {"time": events.mjd, "energy": events.energy}
    present = {name: values for name, values in columns.items() if values is not None}
    keys = np.zeros(len(events), np.int64)
    attributes = [("direction", keys, 1.0)]
    if not present:
        return attributes
    probability = 1.0
    for name, values in present.items():
        bits = values.view(np.int64)
        keys = (keys ^ bits ^ (bits >> 32)) * _HASH_MULTIPLIER
        # All the events of a flare may share a coarse time.
        if name != "time" or not has_coarse_times(values):
            sampled = bits[:: 1 + len(bits) // 2000]
            probability *= 2 * _count_equal_pairs(sampled) / len(sampled) ** 2
    fields = " and ".join([*present, "direction"]).replace(" and ", ", ", len(present) - 1)
    return [(fields, keys, max(probability, _MIN_ATTRIBUTE_TIE_PROBABILITY)), *attributes]


def has_coarse_times(mjd: Floats) -> bool:
    """Whether the times are whole minutes, or have at most three decimals of a day."""
    return any(np.mean(np.abs(t - np.rint(t)) < 1e-3) > 0.5 for t in (mjd * 1440, mjd * 1000))


class _TieGroups:
    """The groups of two or more events that agree in direction and in `attribute_keys`."""

    def __init__(self, events: Events, direction_keys: Ints, attribute_keys: Ints, step_deg: float):
        self.events, self.attribute_keys, self.step_deg = events, attribute_keys, step_deg
        keys = direction_keys + attribute_keys
        order = np.argsort(keys)
        starts = np.flatnonzero(np.r_[True, np.diff(keys[order]) != 0])
        sizes = np.diff(starts, append=len(keys))
        self.first_indices = np.minimum.reduceat(order, starts)[sizes > 1]
        self.member_indices = order[np.repeat(sizes > 1, sizes)]
        self.sizes = sizes[sizes > 1]
        self.distinct_count = len(sizes)

    def find_excess(self, fields: str, source_ratio: float) -> Ties | None:
        if not len(self.sizes):
            return None
        chance_count = self._estimate_chance_pairs()
        # Among values that meet by chance, under a third occur exactly twice.
        max_doublets = max(
            self.distinct_count / 2, self.distinct_count / 3 + 3 * self.distinct_count**0.5
        )
        if np.count_nonzero(self.sizes == 2) > max_doublets:
            selected = np.ones(len(self.sizes), bool)
        else:
            selected = self._select_spikes(chance_count, source_ratio)
            selected |= self._select_excess(chance_count, source_ratio)
        if not selected.any():
            return None
        if fields != "direction":
            # Copies that lie near other events are not evidence, but are copies all the same.
            selected[:] = True
        originals = np.repeat(self.first_indices, self.sizes)
        repeats = np.flatnonzero(
            np.repeat(selected, self.sizes) & (self.member_indices != originals)
        )
        repeats = repeats[np.argsort(self.member_indices[repeats])]
        return Ties(fields, self.member_indices[repeats], originals[repeats], chance_count)

    def _select_spikes(self, chance_count: float, source_ratio: float) -> Bools:
        """The groups that are too large for chance, however many chance pairs there are."""
        growth_probability = max(source_ratio, _MAX_NEIGHBOUR_RATIO)
        p_values = (source_ratio + chance_count) * growth_probability ** (self.sizes - 2.0)
        large = (self.sizes >= _MIN_SPIKE_SIZE) & (p_values < _MAX_P_VALUE)
        return large & self._select_isolated(_BLOCK_WIDTHS[0]) if large.any() else large

    def _select_excess(self, chance_count: float, source_ratio: float) -> Bools:
        """The isolated groups, if together they hold too many repeats."""
        mean = _CHANCE_MARGIN * chance_count
        if np.sum(self.sizes - 1) > mean:
            cell_occupancy = 2 * chance_count / len(self.events)
            sparse = [w for w in _BLOCK_WIDTHS[:-1] if cell_occupancy * w**2 < _MAX_BLOCK_OCCUPANCY]
            isolated = self._select_isolated(max(sparse, default=_BLOCK_WIDTHS[0]))
            repeat_count = int(np.sum(self.sizes[isolated] - 1))
            if compute_tail_probability(repeat_count, mean, source_ratio) < _MAX_P_VALUE:
                return isolated
        return np.zeros(len(self.sizes), bool)

    def _estimate_chance_pairs(self) -> float:
        """Untied pairs per grid cell. Narrow blocks follow clustering; wide ones are precise."""
        tied_pairs = int(np.sum(self.sizes * (self.sizes - 1))) // 2
        return max(
            (_count_equal_pairs(self._hash_blocks(width)) - tied_pairs) / (width**2 - 1)
            for width in _BLOCK_WIDTHS
        )

    def _select_isolated(self, width: int) -> Bools:
        isolated = np.ones(len(self.sizes), bool)
        # The second tiling covers the neighbours that an edge of the first separates.
        for offset in (0, width // 2):
            keys = self._hash_blocks(width, offset)
            sorted_keys, group_keys = np.sort(keys), keys[self.first_indices]
            counts = sorted_keys.searchsorted(group_keys, "right")
            counts -= sorted_keys.searchsorted(group_keys)
            isolated &= counts - self.sizes < _MAX_NEIGHBOUR_RATIO * self.sizes
        return isolated

    def _hash_blocks(self, width: int, offset: int = 0) -> Ints:
        events, phase = self.events, (offset + 0.37) / width
        keys = _hash_blocks(events.ra_deg, events.dec_deg, width * self.step_deg, phase)
        return keys + self.attribute_keys


def _hash_blocks(ra_deg: Floats, dec_deg: Floats, width_deg: float, phase: float = 0.37) -> Ints:
    """A key for each square block. The default phase keeps rounded values off the edges."""
    columns = (ra_deg / width_deg + phase).astype(np.int64)
    return columns * 2**31 + ((dec_deg + 90) / width_deg + phase).astype(np.int64)


def _count_equal_pairs(keys: Ints) -> int:
    sorted_keys = np.sort(keys)
    repeated_keys = sorted_keys[1:][sorted_keys[1:] == sorted_keys[:-1]]
    repeat_counts = np.unique_counts(repeated_keys).counts
    return int(np.sum(repeat_counts * (repeat_counts + 1))) // 2
