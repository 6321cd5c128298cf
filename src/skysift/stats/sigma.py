"""Conversions between p-values and Gaussian standard deviations."""

import math
from statistics import NormalDist

#: The smallest p-value that is reported. It is near the underflow limit of float64.
MIN_P = 1e-300


def convert_p_to_sigma(p: float) -> float:
    """The one-sided significance: 5 for 2.87e-7. It is 0 for any p of a half or more."""
    return convert_p_to_two_sided_sigma(2 * p)


def convert_p_to_two_sided_sigma(p: float) -> float:
    """The two-sided significance: 5 for 5.73e-7, and 0 for 1."""
    return 0.0 if p >= 1 else -NormalDist().inv_cdf(max(p, MIN_P) / 2)


def convert_sigma_to_p(sigma: float) -> float:
    """The one-sided p-value of a significance."""
    return math.erfc(sigma / math.sqrt(2)) / 2
