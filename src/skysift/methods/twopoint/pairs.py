"""Exact counts of event pairs within each of several angles.

Pairs are processed tile against tile. If no angle falls within two tiles' range of separations,
their pairs are counted in bulk. If a few do, squared chords are compared with each, and otherwise
histogrammed. Chords are float32, and are recomputed in float64 where rounding could matter.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, int32, uint32

from skysift.arrays import Floats, Ints
from skysift.jit import fast_kernel, inlined, kernel
from skysift.methods.counting.sizes import to_squared_chord
from skysift.methods.twopoint.tiles import TILE_EVENTS, Tiles, build_tiles
from skysift.sky.cells import allocate_runs, find_runs, index_sky

# Three times the bound on a float32 chord's rounding error.
_CHORD_ERROR = 1e-6
_MAX_COMPARISONS = 7
_MIN_BINS, _MAX_BINS = 256, 32_768
# Pairs beyond the last angle are spread over these bins, to avoid a store dependency chain.
_OVERFLOW_BINS = 16
# The initial value of a bin that may contain an angle, which keeps its count negative.
_AMBIGUOUS = -(2**62)
_UNROLLED = 8
_NO_PAIR = 100.0


class Plan(NamedTuple):
    #: The number of leading events that are counted, and the side of a tile.
    total: int
    side_rad: float
    angles_rad: Floats
    #: The squared chord of each angle, and then infinity.
    limits: Floats
    #: In float32, a pair is certainly inside up to `inside`, and outside beyond `outside`.
    inside: Floats
    outside: Floats
    bin_scale: float
    #: For each histogram bin: the first angle that may contain its pairs, and its initial value.
    bin_angle: Ints
    initial_histogram: Ints


def plan_pairs(angles_rad: Floats, total: int, events_per_sr: float) -> Plan:
    """Plan for increasing `angles_rad`. `events_per_sr` affects only the speed."""
    limits = to_squared_chord(angles_rad)
    chords = np.sqrt(limits)
    inside = np.where(chords > _CHORD_ERROR, (chords - _CHORD_ERROR) ** 2, -1).astype(float32)
    outside = ((chords + _CHORD_ERROR) ** 2).astype(float32)
    # More pairs amortise the cost of clearing a finer histogram.
    bin_count = int(np.clip(total**2 * limits[-1] / 64, _MIN_BINS, _MAX_BINS))
    scale = float(bin_count / (chords[-1] + 2 * _CHORD_ERROR) ** 2)
    edges = np.sqrt(np.arange(bin_count + _OVERFLOW_BINS + 1) / scale)
    first = chords.searchsorted(edges[:-1] - _CHORD_ERROR)
    initial = np.where(first == chords.searchsorted(edges[1:] + _CHORD_ERROR), 0, _AMBIGUOUS)
    side_rad = math.sqrt(TILE_EVENTS / max(events_per_sr, 1.0))
    limits = np.append(limits, np.inf)
    return Plan(total, side_rad, angles_rad, limits, inside, outside, scale, first, initial)


@kernel
def count_pairs(ra: Floats, dec: Floats, plan: Plan) -> Ints:
    """The pairs within each angle, as (trials, angles)."""
    pairs = np.zeros((len(ra), len(plan.angles_rad)), np.int64)
    for trial in range(len(ra)):
        tiles = build_tiles(ra[trial, : plan.total], dec[trial, : plan.total], plan.side_rad)
        shells, cumulative = _count_shells(tiles, plan), 0
        for angle in range(pairs.shape[1]):
            cumulative += shells[angle]
            pairs[trial, angle] = cumulative
    return pairs


@kernel
def _count_shells(tiles: Tiles, plan: Plan) -> Ints:
    """For each angle, the pairs within it and not within the one before."""
    double, single, size, radius = tiles.double, tiles.single, tiles.size, tiles.radius_rad
    angles, limits, inside, outside = plan.angles_rad, plan.limits, plan.inside, plan.outside
    shells, histogram = np.zeros(len(limits), np.int64), plan.initial_histogram.copy()
    chords, bins = np.empty(TILE_EVENTS**2, float32), np.empty(TILE_EVENTS**2, uint32)
    ambiguous, bin_angle = np.empty(TILE_EVENTS**2, uint32), plan.bin_angle
    cells = index_sky(tiles.ra_rad, tiles.dec_rad, angles[-1] / 2)
    runs, order, x, y, z = allocate_runs(cells), cells.order, cells.x, cells.y, cells.z
    for i, tile in enumerate(order):
        # The tile with the larger radius handles each pair of tiles, so `max_rad` is sufficient.
        max_rad = angles[-1] + 2 * radius[tile]
        for run in range(find_runs(cells, tiles.ra_rad[tile], tiles.dec_rad[tile], max_rad, runs)):
            for j in range(runs[run, 0], runs[run, 1]):
                other = order[j]
                if radius[other] > radius[tile] or (radius[other] == radius[tile] and other > tile):
                    continue
                separation = math.acos(max(min(x[i] * x[j] + y[i] * y[j] + z[i] * z[j], 1.0), -1.0))
                first = np.searchsorted(angles, separation - radius[tile] - radius[other])
                stop = np.searchsorted(angles, separation + radius[tile] + radius[other])
                pairs = size[tile] * size[other] if i != j else size[tile] * (size[tile] - 1) // 2
                if first == stop:
                    shells[first] += pairs
                    continue
                length = _compute_chords(single, tile, other, size[tile], chords)
                if stop - first <= _MAX_COMPARISONS:
                    for angle in range(first, stop):
                        count, upper = _bound_count(chords, length, inside[angle], outside[angle])
                        if count < upper:
                            count = _count_exactly(double, tile, other, size[tile], limits[angle])
                        shells[angle] += count
                        shells[angle + 1] -= count
                    shells[stop] += pairs
                    continue
                stop = _fill_histogram(chords, length, plan.bin_scale, bins, histogram, ambiguous)
                for k in ambiguous[:stop]:
                    chord = _get_chord2(double, tile, k // TILE_EVENTS, other, k % TILE_EVENTS)
                    angle = bin_angle[bins[k]]
                    while chord > limits[angle]:
                        angle += 1
                    shells[angle] += 1
    for k in range(len(histogram)):
        shells[bin_angle[k]] += max(histogram[k], 0)
    return shells


@inlined
def _get_chord2(vectors: Floats, tile: int, a: int, other: int, b: int) -> float:
    dx = vectors[other, 0, b] - vectors[tile, 0, a]
    dy = vectors[other, 1, b] - vectors[tile, 1, a]
    dz = vectors[other, 2, b] - vectors[tile, 2, a]
    return dx * dx + dy * dy + dz * dz


@fast_kernel
def _compute_chords(single: Floats, tile: int, other: int, rows: int, chords: Floats) -> int:
    """Write the squared chords between two tiles to `chords`, and return the length used."""
    width = single.shape[2]
    for a in range(rows):
        x, y, z = single[tile, 0, a], single[tile, 1, a], single[tile, 2, a]
        for b in range(width):
            dx, dy, dz = single[other, 0, b] - x, single[other, 1, b] - y, single[other, 2, b] - z
            chords[np.uint64(a * width + b)] = dx * dx + dy * dy + dz * dz
    for a in range(rows if tile == other else 0):
        for b in range(a + 1):
            chords[a * width + b] = _NO_PAIR
    return rows * width


@kernel
def _bound_count(chords: Floats, length: int, inside: float, outside: float) -> tuple[int32, int32]:
    """Return lower and upper bounds on the number of pairs within an angle."""
    lower = upper = int32(0)
    for k in range(length):
        lower = int32(lower + (chords[k] <= inside))
        upper = int32(upper + (chords[k] <= outside))
    return lower, upper


@kernel
def _count_exactly(double: Floats, tile: int, other: int, rows: int, limit: float) -> int:
    count = 0
    for a in range(rows):
        for b in range(a + 1 if tile == other else 0, double.shape[2]):
            count += _get_chord2(double, tile, a, other, b) <= limit
    return count


@fast_kernel
def _fill_histogram(
    chords: Floats, length: int, scale: float, bins: Ints, histogram: Ints, ambiguous: Ints
) -> int:
    """Histogram the chords. List those in `ambiguous` bins, and return their number."""
    first_overflow, ambiguous_count = int32(len(histogram) - _OVERFLOW_BINS), 0
    for k in range(length):
        overflow = float32(int32(first_overflow + (k & (_OVERFLOW_BINS - 1))))
        bins[k] = int32(min(chords[k] * float32(scale), overflow))
    for group in range(length // _UNROLLED):
        for member in range(_UNROLLED):
            k = group * _UNROLLED + member
            histogram[bins[k]] = value = histogram[bins[k]] + 1
            if value < 0:
                ambiguous[ambiguous_count] = k
                ambiguous_count += 1
    return ambiguous_count
