"""Count events in caps of every radius around every pixel, one HEALPix ring at a time.

An event lies in the caps of one arc of a ring, so it is recorded in a difference array: +1 where
the arc begins and -1 where it ends. Prefix sums along the ring are then the counts. Events are
added by decreasing energy, and the sums are taken at each threshold.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import int32, uint32

from skysift.arrays import Bools, Floats, Ints
from skysift.jit import fast_kernel, inlined, kernel
from skysift.methods.counting.expectation import Rings
from skysift.sky.cells import compute_sin_cos
from skysift.stats.counts import (
    can_exceed_deviance,
    compute_binomial_neg_log_p,
    compute_deviance_threshold,
)

# arccos(x) / sqrt(1 - x) on [0, 1] to 2e-8, highest power first (Abramowitz and Stegun, 4.4.46).
_ARCCOS = 1e-10 * np.array(
    [-12624911, 66700901, -170881256, 308918810, -501743046, 889789874, -2145988016, 15707963050]
)
# Where the background varies along a ring, pixels are pruned in blocks of this size.
_BLOCK = 16
# Radii are padded to a multiple of this, so that loops over them are whole vectors.
_LANES = 8


class Plan(NamedTuple):
    rings: Rings
    #: Whether each pixel is a centre of the scan.
    scanned: Bools
    scanned_rings: Ints
    #: sin^2(radius / 2) for each radius.
    haversines: Floats
    totals: Ints
    #: The expected count is the product of these: (rings, thresholds, radii) and (pixels, radii).
    #: The second has one row if it is the same for every pixel.
    ring_means: Floats
    modulation: Floats


@kernel
def scan(ra: Floats, dec: Floats, plan: Plan, per_pixel: bool) -> tuple[Floats, Ints]:
    """Return the maximum -ln p of an excess, as (trials, 1) or, if `per_pixel`, (1, pixels).

    Also return the threshold index, radius index and count of each maximum, for the last trial.
    """
    rings, radii = plan.rings, len(plan.haversines)
    best = np.zeros((len(ra), len(plan.scanned) if per_pixel else 1))
    argmax = np.zeros((3, best.shape[1]), np.int64)
    lanes = -(-radii // _LANES) * _LANES
    for trial in range(len(ra)):
        half_angles = _compute_half_angles(dec[trial])
        for ring in plan.scanned_rings:
            first, pixels = rings.start[ring], rings.start[ring + 1] - rings.start[ring]
            block = pixels if len(plan.modulation) == 1 else _BLOCK
            min_modulation = _get_min_modulation(plan, first, pixels, block)
            peaks = np.empty((len(min_modulation), lanes), int32)
            deltas, counts = np.zeros((pixels, lanes), int32), np.empty((pixels, lanes), int32)
            added_count = 0
            for threshold in range(len(plan.totals) - 1, -1, -1):
                total = plan.totals[threshold]
                _add_arcs(deltas, ra[trial], half_angles, added_count, total, plan, ring)
                added_count = total
                _sum_along_ring(deltas, block, counts, peaks)
                window = ring, threshold, block
                _update_best(plan, window, counts, peaks, min_modulation, best[trial], argmax)
    return best, argmax


@kernel
def _compute_half_angles(dec: Floats) -> Floats:
    """The sine and cosine of half of each declination."""
    values = np.empty((2, len(dec)))
    for i in range(len(dec)):
        values[0, i], values[1, i] = compute_sin_cos(dec[i] / 2)
    return values


@kernel
def _get_min_modulation(plan: Plan, first: int, pixels: int, block: int) -> Floats:
    if len(plan.modulation) == 1:
        return plan.modulation
    minima = np.full((-(-pixels // block), len(plan.haversines)), np.inf, np.float32)
    for pixel in range(pixels):
        row = pixel // block
        for radius in range(minima.shape[1] if plan.scanned[first + pixel] else 0):
            minima[row, radius] = min(minima[row, radius], plan.modulation[first + pixel, radius])
    return minima


@fast_kernel
def _add_arcs(
    deltas: Ints, ra: Floats, half_angles: Floats, first: int, stop: int, plan: Plan, ring: int
) -> None:
    """Add the arcs of events `first` to `stop` to the difference array."""
    radii, lanes = len(plan.haversines), deltas.shape[1]
    ring_dec, first_ra = plan.rings.dec_rad[ring], plan.rings.first_ra_rad[ring]
    pixels, max_haversine = int32(len(deltas)), plan.haversines[-1]
    per_rad, cos_ring = pixels / math.tau, math.cos(ring_dec)
    ring_sine, ring_cosine = math.sin(ring_dec / 2), math.cos(ring_dec / 2)
    # The margin makes an arc of half-width pi cover the whole ring.
    half_per_rad = per_rad * (1 + 1e-12)
    haversines, half, wraps = np.zeros(lanes), np.empty(lanes), np.zeros(lanes, int32)
    up, down = np.empty(lanes, int32), np.empty(lanes, int32)
    for radius in range(radii):
        haversines[radius] = plan.haversines[radius]
    for i in range(first, stop):
        sine, cosine = half_angles[0, i], half_angles[1, i]
        # The haversine of the declination difference between the event and the ring.
        hav_dec = (sine * ring_cosine - cosine * ring_sine) ** 2
        if hav_dec > max_haversine:
            continue
        scale = 2 / max(cos_ring * (cosine - sine) * (cosine + sine), 1e-30)
        for radius in range(lanes):
            half[radius] = _invert_versine((haversines[radius] - hav_dec) * scale) * half_per_rad
        # The event's ring coordinate plus 1, plus a full turn so that truncation rounds down.
        centre = (ra[i] - first_ra) * per_rad + pixels + 1
        for radius in range(lanes):
            begin = int32(centre - half[radius])
            length = min(int32(int32(centre + half[radius]) - begin), pixels)
            begin = _wrap_index(_wrap_index(begin, pixels), pixels)
            end = int32(begin + length)
            up[radius], down[radius] = begin, _wrap_index(end, pixels)
            wraps[radius] += end >= pixels
        for radius in range(radii - 1, -1, -1):
            if haversines[radius] < hav_dec:
                break
            deltas[uint32(up[radius]), uint32(radius)] += 1
            deltas[uint32(down[radius]), uint32(radius)] -= 1
    for radius in range(radii):
        deltas[0, radius] += wraps[radius]


@inlined
def _wrap_index(index: int32, pixels: int32) -> int32:
    return int32(index - pixels) if index >= pixels else index


@inlined
def _invert_versine(versine: float) -> float:
    """The angle whose 1 - cos is given, which is clipped to [0, 2]."""
    folded = max(min(versine, 2 - versine), 0.0)
    series = 0.0
    for k in range(len(_ARCCOS)):
        series = series * (1 - folded) + _ARCCOS[k]
    acute = math.sqrt(folded) * series
    return acute if versine <= 1 else math.pi - acute


@kernel
def _sum_along_ring(deltas: Ints, block: int, counts: Ints, peaks: Ints) -> None:
    """Fill in each pixel's counts, and the highest in each block of pixels."""
    pixels, lanes = deltas.shape
    running = np.zeros(lanes, int32)
    for row in range(len(peaks)):
        for radius in range(lanes):
            peaks[row, radius] = 0
        for pixel in range(uint32(row * block), uint32(min((row + 1) * block, pixels))):
            for radius in range(lanes):
                count = int32(running[radius] + deltas[pixel, radius])
                running[radius] = counts[pixel, radius] = count
                peaks[row, radius] = max(peaks[row, radius], count)


@kernel
def _update_best(
    plan: Plan,
    window: tuple[int, int, int],
    counts: Ints,
    peaks: Ints,
    minima: Floats,
    best: Floats,
    argmax: Ints,
) -> None:
    """Update `best` and `argmax` wherever a count of this ring and threshold exceeds it."""
    ring, threshold, block = window
    first, stop = plan.rings.start[ring], plan.rings.start[ring + 1]
    total, per_pixel = float(plan.totals[threshold]), len(best) > 1
    varies = len(plan.modulation) > 1
    bounds = np.empty(stop - first if per_pixel else 1)
    min_bound = np.inf
    for k in range(len(bounds)):
        bounds[k] = compute_deviance_threshold(best[(first + k) * per_pixel])
        min_bound = min(min_bound, bounds[k])
    for row in range(len(peaks)):
        for radius in range(len(plan.haversines)):
            mean = plan.ring_means[ring, threshold, radius]
            min_expected = mean * minima[row, radius]
            if not can_exceed_deviance(peaks[row, radius], min_expected, total, min_bound):
                continue
            for k in range(row * block, min((row + 1) * block, stop - first)):
                pixel, count = first + k, counts[k, radius]
                expected = mean * plan.modulation[pixel * varies, radius]
                bound = bounds[k * per_pixel]
                if plan.scanned[pixel] and can_exceed_deviance(count, expected, total, bound):
                    neg_log_p = compute_binomial_neg_log_p(float(count), expected, total)
                    i = pixel * per_pixel
                    if neg_log_p > best[i]:
                        best[i] = neg_log_p
                        argmax[0, i], argmax[1, i], argmax[2, i] = threshold, radius, count
                        bounds[k * per_pixel] = compute_deviance_threshold(neg_log_p)
