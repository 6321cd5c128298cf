"""The exponential tail that extrapolates a null distribution beyond its trials.

Each choice in the fit is the conservative one: see docs/p-values.md.
"""

from dataclasses import dataclass, replace

import numpy as np

from skysift.arrays import Floats

#: Counting stops, and the tail is anchored, where this many trials lie at or above.
COUNTED_TRIALS = 10
MIN_FITTED_TRIALS = 5
MAX_FITTED_TRIALS = 2000
#: A gap this many times wider than the tail's slope predicts separates two discrete steps.
MIN_STEP_GAP_RATIO = 25


@dataclass(frozen=True)
class ExponentialTail:
    """Beyond `anchor`, where `count` trials remain, their number falls as exp(-rate x)."""

    anchor: float
    count: int
    rate: float
    #: The relative variance of the rate.
    variance: float
    #: The e-foldings by which the trials beyond the anchor lie further out than the rate implies.
    lag: float = 0.0
    #: Whether p is averaged over the rate's uncertainty, which bends the tail upwards.
    averaged: bool = True

    def compute_log_decrease(self, values: Floats) -> Floats:
        """The decrease of ln p from the anchor to each value."""
        decrease = self.rate * np.maximum(values - self.anchor, 0)
        decrease = np.maximum(decrease - self.lag, decrease / (1 + self.lag))
        return np.log1p(decrease * self.variance) / self.variance if self.averaged else decrease

    def estimate_log_decrease_error(self, value: float) -> float:
        return float(self.compute_log_decrease(np.asarray(value))) * self.variance**0.5


def fit_tail(sorted_scores: Floats) -> ExponentialTail | None:
    """Fit the highest scores. Return None if too few of them are distinct."""
    tail, step_gap = _fit_distinct_scores(sorted_scores)
    if tail is None or not step_gap:
        return tail
    # Scores from small counts come in steps of near ties, within which the slope is too steep.
    starts = np.r_[0, 1 + np.flatnonzero(np.diff(sorted_scores) >= step_gap / 4)]
    step_tail, _ = _fit_distinct_scores(
        np.repeat(sorted_scores[starts], np.diff(starts, append=len(sorted_scores)))
    )
    if step_tail is None:
        return None
    offset = np.log(step_tail.count / tail.count) - step_tail.rate * (
        tail.anchor - step_tail.anchor
    )
    lag = max(step_tail.lag + float(offset), 0.0)
    return replace(step_tail, anchor=tail.anchor, count=tail.count, lag=lag)


def _fit_distinct_scores(sorted_scores: Floats) -> tuple[ExponentialTail | None, float]:
    """The tail through the distinct scores, and the widest gap between steps (or 0)."""
    size = len(sorted_scores)
    window = min(size // 2, MAX_FITTED_TRIALS)
    levels = np.unique(sorted_scores[-window - 1 :])
    counts = size - sorted_scores.searchsorted(levels)
    # A point mass below a continuous tail (usually at 0) would bias the slope steep.
    first = int(len(levels) > 2 and counts[0] - counts[1] > 1 and 2 * counts[2] >= counts[1])
    if len(levels) < first + 2 or counts[first + 1] < MIN_FITTED_TRIALS:
        return None, 0.0
    upper_counts, log_ratios, gaps = counts[1:], np.log(counts[:-1] / counts[1:]), np.diff(levels)

    def fit_slope(weights: Floats) -> float:
        return float((weights * log_ratios).sum() / (weights * gaps).sum())

    # Each decade of p has equal weight, so that the steps of a discrete statistic average out.
    decade_weights = np.minimum(upper_counts / COUNTED_TRIALS, 1) * (
        1 - upper_counts / (window + 1)
    )
    rate = fit_slope(decade_weights)
    decade_weights[:first] = 0
    # The maximum-likelihood estimate from the highest scores follows a tail that flattens.
    top_weights = upper_counts * (upper_counts <= max(3 * size**0.5, upper_counts[-1]))
    rate = min(rate, fit_slope(decade_weights), fit_slope(top_weights))
    variance = (decade_weights**2 * (1 / upper_counts - 1 / counts[:-1])).sum() / (
        decade_weights * log_ratios
    ).sum() ** 2
    # With few trials the fit lies in the bulk, where the slope may not yet be the tail's.
    variance *= 1 + 10 * variance
    anchor = max(int(np.count_nonzero(counts >= COUNTED_TRIALS)) - 1, first)
    beyond_anchor_weights = upper_counts * (upper_counts < counts[anchor])
    lag = (
        max(rate / fit_slope(beyond_anchor_weights) - 1, 0.0)
        if beyond_anchor_weights.any()
        else 0.0
    )
    step_gap = (gaps * (gaps * upper_counts * rate > MIN_STEP_GAP_RATIO))[first:].max()
    return ExponentialTail(
        float(levels[anchor]), int(counts[anchor]), rate, float(variance), lag
    ), step_gap
