"""Poisson tail probabilities, without the import time of SciPy."""

import math


def compute_tail_probability(count: int, mean: float, source_ratio: float = 0.0) -> float:
    """P(X + Y >= count), for Poisson X and geometric Y with P(Y >= k) = source_ratio ** k.

    Returns 1 for a count that does not exceed the mean.
    """
    if count <= mean:
        return 1.0
    log_mean = math.log(max(mean, 1e-300))
    width = 20 + int(10 * math.sqrt(mean))
    return sum(
        math.exp(x * log_mean - mean - math.lgamma(x + 1)) * source_ratio ** max(count - x, 0)
        for x in range(max(0, int(mean) - width), int(mean) + width)
    )
