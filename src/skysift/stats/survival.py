"""The survival function of a test statistic. It works in -ln p, which cannot underflow."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from skysift.arrays import Floats, Ints
from skysift.stats.sigma import MIN_P
from skysift.stats.tail import ExponentialTail, fit_tail

#: Increasing scores, the fraction of trials at or above each, and the fitted tail (or NaN).
Curve = tuple[Floats, Floats, Floats]

CURVE_POINTS = 200
MIN_PACKED_SORT_SIZE = 2**20
#: Fewer trials may all lie on one step of a discrete statistic, which hides its tail.
MIN_EXTRAPOLATION_TRIALS = 50


def convert_neg_log_p_to_p(neg_log_p: ArrayLike) -> Floats:
    return np.clip(np.exp(-np.asarray(neg_log_p)), MIN_P, 1)


def compute_gap_neg_log_p(values: Floats, next_highest: Floats | float) -> Floats:
    """A surrogate for -ln p where no tail can be fitted: the decrease of a chi-squared tail.

    It only orders scores that counting would tie, and is never reported.
    """
    return (values - next_highest) / 2


class SurvivalFunction:
    """The null distribution of a score: empirical in the bulk, with a fitted tail.

    With `test_count`, the score is itself the largest -ln p of that many tests. Its p then lies
    between the smallest p and `test_count` times that (Bonferroni), and the tail is clipped so.

    `exclude_maximum` fits the tail without the highest score. An outlier otherwise flattens the
    tail, which caps its own -ln p and lowers that of every other score. Such a distribution is for
    ranking only: without a tail, it rates the highest score by its gap to the next.
    """

    def __init__(
        self, sorted_scores: Floats, test_count: int | None = None, exclude_maximum: bool = False
    ) -> None:
        self.sorted_scores = sorted_scores
        self.test_count = test_count
        self.tail = fit_tail(sorted_scores[:-1] if exclude_maximum else sorted_scores)
        if self.tail and exclude_maximum:
            self.tail = replace(self.tail, count=self.tail.count + 1)
        self._uses_gap = exclude_maximum and self.tail is None and len(sorted_scores) > 1
        if self.tail and test_count:
            self.tail = replace(self.tail, rate=min(self.tail.rate, 1.0), lag=0.0, averaged=False)

    @property
    def can_extrapolate(self) -> bool:
        """Whether the tail may give a reported p-value. Any tail may order scores."""
        return self.tail is not None and len(self.sorted_scores) >= MIN_EXTRAPOLATION_TRIALS

    def count_exceeding(self, values: ArrayLike) -> Ints:
        """The number of trials at or above each value."""
        return len(self.sorted_scores) - self.sorted_scores.searchsorted(values)

    def compute_neg_log_p(self, values: ArrayLike, in_sample: bool = False) -> Floats:
        """-ln p of each value. Unless it is `in_sample`, a value counts as one more trial."""
        values = np.atleast_1d(np.asarray(values, float))
        counts = np.maximum(self.count_exceeding(values) + (not in_sample), 1)
        neg_log_p = np.log((len(self.sorted_scores) + 1) / counts)
        if self.tail:
            in_tail = values > self.tail.anchor
            neg_log_p[in_tail] = self._evaluate_tail(self.tail, values[in_tail])
        return self._apply_gap(neg_log_p, values)

    def estimate_p_values(self, values: ArrayLike) -> Floats:
        """The p-value to report for each value: counted, and fitted beyond if `can_extrapolate`."""
        if self.can_extrapolate:
            return convert_neg_log_p_to_p(self.compute_neg_log_p(values))
        return (self.count_exceeding(np.atleast_1d(values)) + 1) / (len(self.sorted_scores) + 1)

    def compute_sample_neg_log_p(self, order: Ints) -> Floats:
        """-ln p of the trials themselves, in their order before sorting by ``order``."""
        size = len(self.sorted_scores)
        neg_log_p = np.arange(size, 0, -1, dtype=float)
        np.log(np.divide(size + 1, neg_log_p, out=neg_log_p), out=neg_log_p)
        is_tied = self.sorted_scores[1:] == self.sorted_scores[:-1]
        if is_tied.any():
            neg_log_p[1:][is_tied] = 0
            np.maximum.accumulate(neg_log_p, out=neg_log_p)
        if self.tail:
            in_tail = slice(self.sorted_scores.searchsorted(self.tail.anchor, "right"), None)
            neg_log_p[in_tail] = self._evaluate_tail(self.tail, self.sorted_scores[in_tail])
        unsorted = np.empty(size)
        unsorted[order] = self._apply_gap(neg_log_p, self.sorted_scores)
        return unsorted

    def estimate_extrapolation_error(self, value: float) -> float:
        """The standard error of a value's -ln p that comes from the tail's slope."""
        error = self.tail.estimate_log_decrease_error(value) if self.tail else 0.0
        return min(error, np.log(self.test_count) / 2) if self.test_count else error

    def tabulate(self, observed: float) -> Curve:
        """The function at a few hundred scores, extended to `observed` if no trial reaches it."""
        size = len(self.sorted_scores)
        ranks = np.r_[np.geomspace(1, size, CURVE_POINTS), np.linspace(1, size, CURVE_POINTS // 2)]
        values = self.sorted_scores[size - ranks.round().astype(int)]
        if self.can_extrapolate and observed > self.sorted_scores[-1]:
            values = np.r_[
                values, np.linspace(self.sorted_scores[-1], observed, CURVE_POINTS // 10)
            ]
        values = np.unique(values)
        fitted = np.full(len(values), np.nan)
        if self.tail and self.can_extrapolate:
            in_tail = values >= self.tail.anchor
            fitted[in_tail] = convert_neg_log_p_to_p(
                self.compute_neg_log_p(values[in_tail], in_sample=True)
            )
        return values, self.count_exceeding(values) / size, fitted

    def _apply_gap(self, neg_log_p: Floats, values: Floats) -> Floats:
        if not self._uses_gap:
            return neg_log_p
        return np.maximum(neg_log_p, compute_gap_neg_log_p(values, self.sorted_scores[-2]))

    def _evaluate_tail(self, tail: ExponentialTail, values: Floats) -> Floats:
        anchor_neg_log_p = np.log((len(self.sorted_scores) + 1) / tail.count)
        fitted = anchor_neg_log_p + tail.compute_log_decrease(values)
        if not self.test_count:
            return fitted
        return np.maximum(
            np.clip(fitted, values - np.log(self.test_count), values), anchor_neg_log_p
        )


def rank_scores(
    scores: Floats, test_count: int | None = None, exclude_maximum: bool = False
) -> tuple[SurvivalFunction, Floats]:
    """The survival function of the trials' scores, and each trial's -ln p in it."""
    order, sorted_scores = sort_with_order(scores)
    survival = SurvivalFunction(sorted_scores, test_count, exclude_maximum)
    return survival, survival.compute_sample_neg_log_p(order)


def sort_with_order(scores: Floats) -> tuple[Ints, Floats]:
    """The order that sorts some scores, and the sorted scores.

    On millions of them `argsort` is memory-bound. Sorting each score's leading bits together
    with its index is not, and leaves only near ties, which a merge sort resolves in one pass.
    """
    scores = np.asarray(scores, float)
    if len(scores) < MIN_PACKED_SORT_SIZE:
        order = np.argsort(scores)
        return order, scores[order]
    index_bits = (1 << len(scores).bit_length()) - 1
    packed = scores.view(np.int64) & ~index_bits
    # As integers, the bit patterns of negative floats are in reverse order.
    np.bitwise_xor(packed, np.iinfo(np.int64).max & ~index_bits, out=packed, where=packed < 0)
    packed |= np.arange(len(scores))
    packed.sort()
    order = np.bitwise_and(packed, index_bits, out=packed)
    almost_sorted = scores[order]
    refinement = np.argsort(almost_sorted, kind="stable")
    return order[refinement], almost_sorted[refinement]
