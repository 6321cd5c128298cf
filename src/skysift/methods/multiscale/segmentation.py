"""From Q to S: the low-pass filter and the first segmentation, in 16-bit units."""

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import fast_kernel
from skysift.methods.multiscale.threshold import BINS, compute_thresholds

# The bulk of a histogram needs only some of the points. Its third largest value needs them all.
_POINTS_IN_HISTOGRAM = 32_000
_SHIFT = 4


def apply_low_pass(q: Ints, neighbours: Ints, r: Ints) -> Ints:
    """Fill R, and return each scale's threshold."""
    scales = q.shape[1]
    largest = np.zeros((3, scales), np.uint16)
    fine = np.zeros((1 << (16 - _SHIFT), scales), np.int32)
    _filter(q, neighbours, max(1, len(q) // _POINTS_IN_HISTOGRAM), r, largest, fine)
    histograms, medians = np.zeros((scales, BINS)), np.zeros(scales)
    third = largest[2].astype(float)
    _rebin(fine.T, third, histograms, medians)
    thresholds = np.ceil(compute_thresholds(histograms, medians, third))
    return np.minimum(thresholds, 65535).astype(np.uint16)


@fast_kernel
def _filter(q: Ints, neighbours: Ints, stride: int, r: Ints, largest: Ints, fine: Ints) -> None:
    points, scales = q.shape
    around = np.empty(scales + 2, np.float32)
    top, second, third = largest[0], largest[1], largest[2]
    for p in range(points):
        n, centre, out = neighbours[p], q[p], r[p]
        a, b, c, d = q[n[0]], q[n[1]], q[n[2]], q[n[3]]
        e, f, g, h = q[n[4]], q[n[5]], q[n[6]], q[n[7]]
        for s in range(scales):
            around[s + 1] = np.int32(
                12 * centre[s] + a[s] + b[s] + c[s] + d[s] + e[s] + f[s] + g[s] + h[s]
            )
        # Mirrored ends turn (1, 4, 1) / 6 into (2, 1) / 3.
        around[0], around[scales + 1] = around[2], around[scales - 1]
        for s in range(scales):
            total = around[s] + np.float32(4) * around[s + 1] + around[s + 2]
            out[s] = np.int32(total * np.float32(1 / 120) + np.float32(0.5))
        for s in range(scales):
            value, max1, max2 = out[s], top[s], second[s]
            top[s], second[s] = max(max1, value), max(max2, min(max1, value))
            third[s] = max(third[s], min(max2, value))
        if p % stride == 0:
            for s in range(scales):
                fine[np.uint16(out[s] >> _SHIFT), s] += 1


@fast_kernel
def _rebin(fine: Ints, third_largest: Floats, histograms: Floats, medians: Floats) -> None:
    size, half = 1 << _SHIFT, fine[0].sum() // 2
    for s in range(len(fine)):
        first, below = 0, fine[s, 0]
        while below <= half:
            first += 1
            below += fine[s, first]
        medians[s] = first * size
        span = max(third_largest[s] - medians[s], 1.0)
        for i in range(first, int(third_largest[s]) // size + 1):
            index = (i - first + 0.5) * size / span * BINS
            histograms[s, min(int(index), BINS - 1)] += fine[s, i]


@fast_kernel
def segment_rows(north: Ints, south: Ints, thresholds: Ints, packed: Floats) -> None:
    """S of two rows (equation 2), as (point, 2, scale)."""
    for j in range(len(north)):
        for side in range(2):
            r, out = south[j] if side else north[j], packed[j, side]
            for s in range(len(r)):
                out[s] = np.float32(r[s]) * np.float32(r[s] >= thresholds[s])
