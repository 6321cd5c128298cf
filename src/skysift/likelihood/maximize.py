"""The likelihood at one position, maximised over the number of signal events and the spectrum.

With N events and r_i the signal's density at event i over the background's events per steradian,

    TS = 2 max_n sum_i log(1 + n (r_i - 1 / N)),  0 <= n < N.

With a = n / (1 - n / N) the sum is sum_i log(1 + a r_i) - N log(1 + a / N), to which distant
events add nothing.
"""

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import fast_kernel, kernel

# Where every event is signal, `a` diverges. This bounds it at n = 0.99 N.
_MAX_ODDS = 100.0
_TOLERANCE = 1e-3
# Factors per logarithm: their product stays far below overflow.
_BLOCK_SIZE = 16
_COLUMN_STRIDES = (5, 3, 2, 1)


@fast_kernel
def fit_signal_count(ratio: Floats, event_count: float) -> tuple[float, float]:
    """TS and the number of signal events."""
    a = 0.0
    for _ in range(60):
        first = second = 0.0
        for i in range(len(ratio)):
            damped = ratio[i] / (1 + a * ratio[i])
            first += damped
            second += damped * damped
        if a == 0 and first <= 1:
            return 0.0, 0.0
        # Newton's method on 1 / first = 1 + a / N. That is concave and nearly linear in `a`,
        # so a few steps converge to the root from below.
        slope = second / (first * first) - 1 / event_count
        step = (1 + a / event_count - 1 / first) / max(slope, 1e-300)
        a = min(a + step, _MAX_ODDS * event_count)
        if step <= _TOLERANCE * a or a == _MAX_ODDS * event_count:
            break
    log_ratio = -event_count * np.log1p(a / event_count)
    block_count = len(ratio) // _BLOCK_SIZE
    for block in range(block_count):
        product, factors = 1.0, ratio[block * _BLOCK_SIZE :]
        for i in range(_BLOCK_SIZE):
            product *= 1 + a * factors[i]
        log_ratio += np.log(product)
    product = 1.0
    for i in range(block_count * _BLOCK_SIZE, len(ratio)):
        product *= 1 + a * ratio[i]
    return max(2 * (log_ratio + np.log(product)), 0.0), a / (1 + a / event_count)


@kernel
def fit_spectrum(
    ratio: Floats, category: Ints, weights: Floats, fixed_column: int, event_count: float
) -> tuple[float, float, int]:
    """TS, the number of signal events and the best column of `weights`.

    ``weights[category[i]]`` multiplies event i's ratio, with a column for each spectral model.
    Unless `fixed_column` is negative, only that column is evaluated; otherwise the
    columns are searched from coarse to fine.
    """
    if weights.size == 1:
        ts, count = fit_signal_count(ratio, event_count)
        return ts, count, 0
    columns, stride = weights.shape[1], 2 * _COLUMN_STRIDES[0]
    weighted = np.empty(len(ratio))
    best_ts, best_count, best_column = -1.0, 0.0, 0
    first, last = (0, columns - 1) if fixed_column < 0 else (fixed_column, fixed_column)
    for level in range(len(_COLUMN_STRIDES) + 1):
        for column in range(first, last + 1, stride):
            if 0 <= column < columns:
                for i in range(len(ratio)):
                    weighted[i] = ratio[i] * weights[category[i], column]
                ts, count = fit_signal_count(weighted, event_count)
                if ts > best_ts:
                    best_ts, best_count, best_column = ts, count, column
        if fixed_column >= 0 or best_ts == 0 or level == len(_COLUMN_STRIDES):
            break
        offset = _COLUMN_STRIDES[level]
        first, last, stride = best_column - offset, best_column + offset, 2 * offset
    return best_ts, best_count, best_column
