"""The significance of the observed test statistics, from those of the trials.

Scores are ranked in three ways:

- *Pooled*: the data is treated as one more trial, so its rank is exactly uniform whatever the tail
  fits do. This gives the search's `p_post`.
- *Reference*: the same procedure on the trials only. A source displaces the top trial of every
  channel in which it is seen, so the pooled ranks would overstate a second, weaker candidate.
- *Null*: the tails are fitted to all the trials. This gives `p_pre` and the extrapolated p.
"""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.stats.calibration import MethodCombination
from skysift.stats.survival import (
    Curve,
    SurvivalFunction,
    compute_gap_neg_log_p,
    convert_neg_log_p_to_p,
    sort_with_order,
)
from skysift.stats.tail import COUNTED_TRIALS

CURVES_PER_METHOD = 4


@dataclass(frozen=True)
class CandidatePValues:
    """The p-values of one channel's candidates. ``neg_log_p`` breaks ties in ``p_post``."""

    p_pre: Floats
    p_post: Floats
    neg_log_p: Floats


@dataclass(frozen=True)
class Significance:
    """The result of `assess`."""

    trials: int
    #: The number of trials at least as extreme as the data.
    exceeding: int
    #: The extrapolated post-trial p and its 68% interval; None where the tail is degenerate.
    tail: tuple[float, float, float] | None
    #: Each method's counted post-trial p, without the correction for the other methods.
    method_p_post: Sequence[float]
    #: The p-values of ``candidate_scores``, by channel.
    candidates: Mapping[int, CandidatePValues]
    #: The data's largest -ln p, and its null distribution.
    statistic: float
    curve: Curve
    #: For each method, the null distributions of its most significant channels, in that order.
    channel_curves: Sequence[Mapping[int, Curve]]

    @property
    def p_post(self) -> float:
        """The counted post-trial p-value."""
        return (self.exceeding + 1) / (self.trials + 1)


class _CandidateRanks(NamedTuple):
    """The -ln p of one channel's candidates in each of the three rankings, and their `p_pre`."""

    pooled: Floats
    reference: Floats
    null: Floats
    p_pre: Floats


def _rank_candidate_scores(
    scores: Floats, pooled: SurvivalFunction, reference: SurvivalFunction, null: SurvivalFunction
) -> _CandidateRanks:
    neg_log_p = as_maximum = null.compute_neg_log_p(scores)
    if null.tail is None:
        as_maximum = np.maximum(neg_log_p, compute_gap_neg_log_p(scores, null.sorted_scores[-1]))
    # The fit must not claim a lower p than the fraction of trials at or above the score.
    min_p = null.count_exceeding(scores) / len(pooled.sorted_scores)
    return _CandidateRanks(
        pooled=pooled.compute_neg_log_p(scores, in_sample=True),
        # A candidate above every trial would itself be the maximum that the fit excludes.
        reference=np.minimum(reference.compute_neg_log_p(scores), as_maximum),
        null=neg_log_p,
        p_pre=np.maximum(null.estimate_p_values(scores), min_p),
    )


@dataclass
class _MethodAccumulator:
    """Running maxima over one method's channels, which are added one at a time."""

    has_candidates: bool
    #: Each dataset's largest -ln p in each ranking. The data comes last in ``pooled``.
    pooled: Floats = field(default_factory=lambda: np.zeros(1))
    reference: Floats = field(default_factory=lambda: np.zeros(1))
    null: Floats = field(default_factory=lambda: np.zeros(1))
    candidates: dict[int, _CandidateRanks] = field(default_factory=dict)
    #: The data's most significant channels: a heap of (-ln p, -channel, error if fitted, curve).
    top_channels: list[tuple[float, int, float | None, Curve]] = field(default_factory=list)

    def add_channel(
        self, channel: int, scores: Floats, observed: float, candidate_scores: Floats | None
    ) -> None:
        order, sorted_scores = sort_with_order(scores)
        null = SurvivalFunction(sorted_scores)
        index = int(sorted_scores.searchsorted(observed))
        pooled = SurvivalFunction(np.insert(sorted_scores, index, observed), exclude_maximum=True)
        self.null = _update_maximum(self.null, order, null)
        self.pooled = _update_maximum(self.pooled, np.insert(order, index, len(scores)), pooled)
        if self.has_candidates:
            reference = SurvivalFunction(sorted_scores, exclude_maximum=True)
            self.reference = _update_maximum(self.reference, order, reference)
            if candidate_scores is not None:
                ranks = _rank_candidate_scores(candidate_scores, pooled, reference, null)
                self.candidates[channel] = ranks
        neg_log_p = float(null.compute_neg_log_p(observed)[0])
        if len(self.top_channels) < CURVES_PER_METHOD or neg_log_p > self.top_channels[0][0]:
            is_unfitted = null.tail is None and null.count_exceeding(observed) < COUNTED_TRIALS
            error = None if is_unfitted else null.estimate_extrapolation_error(observed)
            heapq.heappush(self.top_channels, (neg_log_p, -channel, error, null.tabulate(observed)))
            if len(self.top_channels) > CURVES_PER_METHOD:
                heapq.heappop(self.top_channels)


def _update_maximum(running_max: Floats, order: Ints, survival: SurvivalFunction) -> Floats:
    neg_log_p = survival.compute_sample_neg_log_p(order)
    return np.maximum(running_max, neg_log_p, out=neg_log_p)


def assess(
    observed: Floats,
    columns: Iterable[Floats],
    groups: Sequence[slice] | None = None,
    candidate_scores: Mapping[int, Floats] | None = None,
) -> Significance:
    """Compute the post-trial significance of the observed test statistics.

    Parameters
    ----------
    observed : array of shape (channels,)
        The data's largest test statistic in each channel.
    columns : iterable of arrays of shape (trials,)
        The trials' test statistics, one channel at a time (such as ``scores.T``), so that memory
        does not grow with the number of channels.
    groups : sequence of slice, optional
        Each method's slice of the channels, in order. By default there is one method.
    candidate_scores : mapping, optional
        By channel index, the test statistics of candidates that need their own p-values.

    Returns
    -------
    Significance
        With the counted ``p_post``, and ``tail``: the extrapolated p and its 68% interval.

    Examples
    --------
    >>> assess(np.array([94.5]), [np.arange(99.0)]).p_post
    0.05
    """
    groups = groups or [slice(0, len(observed))]
    candidate_scores = candidate_scores or {}
    methods = [_MethodAccumulator(has_candidates=bool(candidate_scores)) for _ in groups]
    channel_methods = [m for m, group in zip(methods, groups, strict=True) for _ in observed[group]]
    for channel, (method, scores) in enumerate(zip(channel_methods, columns, strict=True)):
        method.add_channel(channel, scores, float(observed[channel]), candidate_scores.get(channel))

    pooled = MethodCombination([method.pooled for method in methods], groups, exclude_maximum=True)
    null = MethodCombination([method.null for method in methods], groups)
    dataset_count = len(methods[0].pooled)
    pooled_statistic = max(
        pooled.compute_statistic(index, method.pooled[-1:], in_sample=True)[0]
        for index, method in enumerate(methods)
    )
    exceeding = int(pooled.joint.count_exceeding(pooled_statistic)) - 1
    statistic, tail = _estimate_tail_p_value(null, methods, exceeding / dataset_count)
    candidates = {}
    if candidate_scores:
        candidates = _assess_candidates(methods, groups, pooled, null, pooled_statistic)
    return Significance(
        trials=dataset_count - 1,
        exceeding=exceeding,
        tail=tail,
        method_p_post=[
            int(survival.count_exceeding(method.pooled[-1])) / dataset_count
            for survival, method in zip(pooled.methods, methods, strict=True)
        ],
        candidates=candidates,
        statistic=statistic,
        curve=null.joint.tabulate(statistic),
        channel_curves=[
            {-channel: curve for _, channel, _, curve in sorted(method.top_channels, reverse=True)}
            for method in methods
        ],
    )


def _assess_candidates(
    methods: Sequence[_MethodAccumulator],
    groups: Sequence[slice],
    pooled: MethodCombination,
    null: MethodCombination,
    observed_statistic: float,
) -> dict[int, CandidatePValues]:
    """The best candidate has the search's `p_post`; any other, the larger of two counted values."""
    reference = MethodCombination([m.reference for m in methods], groups, exclude_maximum=True)
    p_values = {}
    for index, method in enumerate(methods):
        for channel, ranks in method.candidates.items():
            statistic = pooled.compute_statistic(index, ranks.pooled, in_sample=True)
            rank = pooled.joint.count_exceeding(statistic).clip(1)
            reference_statistic = reference.compute_statistic(index, ranks.reference)
            reference_rank = 1 + reference.joint.count_exceeding(reference_statistic)
            rank = np.where(statistic < observed_statistic, np.maximum(rank, reference_rank), rank)
            p_values[channel] = CandidatePValues(
                ranks.p_pre, rank / len(method.pooled), null.compute_statistic(index, ranks.null)
            )
    return p_values


def _estimate_tail_p_value(
    null: MethodCombination, methods: Sequence[_MethodAccumulator], min_p: float
) -> tuple[float, tuple[float, float, float] | None]:
    """The data's statistic in the null ranking, and its p-value with a 68% interval."""
    best_channels = [max(method.top_channels) for method in methods]
    statistics = [
        null.compute_statistic(index, np.array([channel[0]]))[0]
        for index, channel in enumerate(best_channels)
    ]
    method_index = int(np.argmax(statistics))
    statistic = float(statistics[method_index])
    pre_trial_neg_log_p, _, channel_error, _ = best_channels[method_index]
    joint = null.joint
    if joint.tail is None or channel_error is None or not joint.can_extrapolate:
        return statistic, None
    neg_log_p = joint.compute_neg_log_p(statistic)[0]
    if min_p:
        # The fits include the trials but not the data, which biases p low if trials are few.
        neg_log_p = min(neg_log_p, -np.log(min_p))
    count = max(int(joint.count_exceeding(statistic)) + 1, joint.tail.count)
    errors = [channel_error, joint.estimate_extrapolation_error(statistic)]
    if len(methods) > 1:
        errors.append(null.methods[method_index].estimate_extrapolation_error(pre_trial_neg_log_p))
    error = np.sqrt(1 / count - 1 / (len(joint.sorted_scores) + 1) + np.square(errors).sum())
    p, low, high = convert_neg_log_p_to_p(neg_log_p + np.array([0, error, -error])).tolist()
    return statistic, (p, low, high)
