"""Q, -log10 of the Poisson tail probability of each ring's count (equation 1), from tables."""

from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import gammainc

from skysift.arrays import Floats, Ints
from skysift.jit import fast_kernel, inlined

#: Q, R and S are held as 16-bit multiples of this.
UNIT = 1 / 5900
LOW_MEAN = 3.0
MIN_MEAN = 2.0**-20
_MAX_Q = 11.0

# The table for high means is indexed by 1 / sqrt(mean), and by the excess in standard deviations.
_SIGMA_BINS, _SIGMA_SCALE = 32, 55.0
_EXCESS_BINS, _MIN_EXCESS, _EXCESS_SCALE = 768, -5.0, 32.0
_HIGH_MEAN_SIZE = _SIGMA_BINS * _EXCESS_BINS
# For low means: by the leading bits of 1 / sqrt(mean), a cheap logarithm, and by the count.
_DROPPED_BITS, _MAX_COUNT = 16, 31
_FIRST_CODE, _LAST_CODE = (
    int(np.float32(mean**-0.5).view(np.int32)) >> _DROPPED_BITS for mean in (LOW_MEAN, MIN_MEAN)
)
# Some of the variance above the band limit would pass the low-pass filter. This is how much it
# would widen R, for each fraction of variance lost, as fitted to exact counts of background.
_WIDENING = 0.23


def _compute_q(count: Floats, mean: Floats) -> Floats:
    tail = np.where(count > 0, gammainc(np.maximum(count, 1e-9), mean), 1.0)
    return -np.log10(np.maximum(tail, 10**-_MAX_Q))


@cache
def build_tables(kept_variance: float) -> tuple[Ints, Ints]:
    """Q for band-limited counts, and for exact ones: high means first, then low.

    A band-limited count gets the mean of Q over the fluctuations that it has lost.
    """
    sigma = _SIGMA_SCALE / (np.arange(_SIGMA_BINS)[:, None] + 0.5)
    excess = _MIN_EXCESS + (np.arange(_EXCESS_BINS) + 0.5) / _EXCESS_SCALE
    high_mean = _compute_q(sigma**2 + excess * sigma, sigma**2)
    gain = 1 + _WIDENING * (1 - kept_variance)
    blur = np.sqrt(1 / gain**2 - kept_variance) * _EXCESS_SCALE
    widened = _compute_q(sigma**2 + gain * excess * sigma, sigma**2)
    blurred = gaussian_filter1d(widened, blur, mode="nearest")
    middles = (np.arange(_FIRST_CODE, _LAST_CODE + 1) + 0.5) * 2**_DROPPED_BITS
    means = middles.astype(np.int32).view(np.float32).astype(float) ** -2
    low = _compute_q(np.arange(_MAX_COUNT + 1), means[:, None])
    return _to_units(blurred.ravel()), _to_units(np.append(high_mean, low))


def _to_units(values: Floats) -> Ints:
    return np.rint(values / UNIT).astype(np.uint16)


@inlined
def _get_entry(count: float, inv_sigma: float) -> int:
    excess = count * inv_sigma - np.float32(1) / inv_sigma
    index = (excess - np.float32(_MIN_EXCESS)) * np.float32(_EXCESS_SCALE)
    column = np.int32(min(max(index, np.float32(0)), np.float32(_EXCESS_BINS - 1)))
    row = min(np.int32(inv_sigma * np.float32(_SIGMA_SCALE)), np.int32(_SIGMA_BINS - 1))
    return np.uint32(row * np.int32(_EXCESS_BINS) + column)  # type: ignore[return-value]


@fast_kernel
def lookup_band_limited(
    counts: Floats, indices: Ints, inv_sigma: Floats, table: Ints, q: Ints
) -> None:
    length, scales = q.shape
    entries = np.empty(scales, np.uint32)
    for j in range(length):
        n, out = counts[indices[j]], q[j]
        sigmas = inv_sigma[j * len(inv_sigma) // length]
        for s in range(scales):
            entries[s] = _get_entry(n[s], sigmas[s])
        for s in range(scales):
            out[s] = table[entries[s]]


@fast_kernel
def lookup_exact(counts: Ints, runs: Ints, inv_sigma: Floats, table: Ints, q: Ints) -> None:
    length, bits = len(q), inv_sigma.view(np.int32)
    entries = np.empty(q.shape[1], np.uint32)
    for run in range(len(runs)):
        first, last = runs[run, 0], runs[run, 1]
        for j in range(length):
            n, out, sample = counts[j, first:last], q[j, first:last], j * len(inv_sigma) // length
            sigmas, codes = inv_sigma[sample, first:last], bits[sample, first:last]
            for s in range(len(n)):
                row = np.int32((codes[s] >> _DROPPED_BITS) - _FIRST_CODE)
                low = np.uint32(_HIGH_MEAN_SIZE + row * (_MAX_COUNT + 1) + min(n[s], _MAX_COUNT))
                entries[s] = low if row >= 0 else _get_entry(np.float32(n[s]), sigmas[s])
            for s in range(len(n)):
                out[s] = table[entries[s]]
