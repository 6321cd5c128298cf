"""Upper-tail probabilities of counts, as -ln P(X >= n), which cannot underflow.

All but `compute_li_ma_sigma` take scalars, and can be called from kernels.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from skysift.arrays import Floats
from skysift.jit import inlined, kernel

_SERIES_TOLERANCE = 1e-17
# A positive count where nothing is expected gets a large but finite -ln p.
_MIN_EXPECTED = 1e-12
# From this count on the Poisson series is slow, and the saddle-point formula is good to 1e-8.
_MIN_SADDLE_POINT_COUNT = 10_000


@kernel
def compute_binomial_neg_log_p(count: float, expected: float, total: float) -> float:
    """For `total` events, of which `expected` fall in the window on average."""
    if count <= 0 or expected >= total:
        return 0.0
    expected = max(expected, _MIN_EXPECTED)
    odds = expected / (total - expected)
    # Sum away from the mean, so that the terms decrease: the upper tail, or else the lower.
    is_upper = count > expected
    k = float(count) if is_upper else count - 1.0
    log_first = math.lgamma(total + 1.0) - math.lgamma(k + 1) - math.lgamma(total - k + 1)
    log_first += k * math.log(expected / total) + (total - k) * math.log1p(-expected / total)
    term = series = 1.0
    while term > _SERIES_TOLERANCE * series:
        term *= (total - k) / (k + 1) * odds if is_upper else k / ((total - k + 1) * odds)
        series += term
        k += 1 if is_upper else -1
    return _convert_tail_to_neg_log_p(log_first + math.log(series), is_upper)


@kernel
def compute_poisson_neg_log_p(count: float, expected: float) -> float:
    if count <= 0:
        return 0.0
    expected = max(expected, _MIN_EXPECTED)
    if count >= _MIN_SADDLE_POINT_COUNT:
        return _compute_saddle_point_neg_log_p(count, expected)
    is_upper = count > expected
    k = float(count) if is_upper else count - 1.0
    log_first = k * math.log(expected) - expected - math.lgamma(k + 1)
    term = series = 1.0
    while term > _SERIES_TOLERANCE * series:
        term *= expected / (k + 1) if is_upper else k / expected
        series += term
        k += 1 if is_upper else -1
    return _convert_tail_to_neg_log_p(log_first + math.log(series), is_upper)


@inlined
def _convert_tail_to_neg_log_p(log_tail: float, is_upper: bool) -> float:
    return max(-log_tail, 0.0) if is_upper else -math.log1p(-math.exp(log_tail))


@inlined
def _compute_saddle_point_neg_log_p(count: float, expected: float) -> float:
    """Barndorff-Nielsen's r* for the gamma distribution, whose lower tail is Poisson's upper."""
    deficit = (expected - count) / count
    sigma = -deficit * math.sqrt(count)
    if abs(deficit) < 1e-4:
        sigma = sigma * (1 - deficit / 3 + deficit**2 * 7 / 36) - 1 / (3 * math.sqrt(count))
    else:
        root = math.copysign(math.sqrt(2 * count * (deficit - math.log(expected / count))), sigma)
        sigma = root + math.log(sigma / root) / root
    if sigma > 30:
        return sigma**2 / 2 + math.log(sigma * math.sqrt(math.tau)) + 1 / sigma**2
    smaller_tail = math.erfc(abs(sigma) / math.sqrt(2)) / 2
    return -math.log(smaller_tail) if sigma > 0 else -math.log1p(-smaller_tail)


@inlined
def compute_deviance_threshold(neg_log_p: float) -> float:
    """The `deviance` argument of `can_exceed_deviance` for a binomial -ln p."""
    return neg_log_p - math.log(math.sqrt(math.tau) * (1 + math.sqrt(2 * neg_log_p)))


@inlined
def can_exceed_deviance(count: float, expected: float, total: float, deviance: float) -> bool:
    """False only for no excess, or one provably less significant than the `deviance` threshold.

    It evaluates no logarithm, so it is cheap in every window. A binomial tail is at least the
    Gaussian one at sqrt(2 D), where D is the log-likelihood ratio (Zubkov and Serov, 2013), and
    ln x <= (x - 1) / sqrt(x) bounds D.
    """
    excess = count - expected
    if not excess > 0:
        return False
    return excess * (math.sqrt(count / expected) - 1 + excess / (total - expected)) >= deviance


def compute_li_ma_sigma(count: ArrayLike, expected: ArrayLike, total: ArrayLike) -> Floats:
    """Equation 17 of Li and Ma (1983), with the rest of the events as the off region.

    It is negative for a deficit.
    """
    count, expected, total = np.broadcast_arrays(count, expected, total)
    regions = (count, expected), (total - count, total - expected)
    deviance = sum(
        observed * np.log(np.maximum(observed, _MIN_EXPECTED) / np.maximum(mean, _MIN_EXPECTED))
        for observed, mean in regions
    )
    return np.sign(count - expected) * np.sqrt(2 * np.maximum(deviance, 0))
