"""The trials-factor correction: from test statistics in many channels to one post-trial p-value."""

from collections.abc import Sequence

import numpy as np

from skysift.arrays import Floats
from skysift.stats.survival import SurvivalFunction, rank_scores


class MethodCombination:
    """The null distributions that correct for each method's channels, and then for the methods.

    ``max_neg_log_p`` has, for each method, every trial's largest -ln p over its channels.
    ``exclude_maximum`` applies to the tail fit of each method: see `SurvivalFunction`.
    """

    def __init__(
        self,
        max_neg_log_p: Sequence[Floats],
        groups: Sequence[slice],
        exclude_maximum: bool = False,
    ) -> None:
        channel_counts = [group.stop - group.start for group in groups]
        if len(groups) == 1:
            self.joint = SurvivalFunction(np.sort(max_neg_log_p[0]), channel_counts[0])
            self.methods = [self.joint]
            return
        self.methods = []
        statistic = np.zeros(len(max_neg_log_p[0]))
        for values, channel_count in zip(max_neg_log_p, channel_counts, strict=True):
            survival, neg_log_p = rank_scores(values, channel_count, exclude_maximum)
            self.methods.append(survival)
            np.maximum(statistic, neg_log_p, out=statistic)
        self.joint = SurvivalFunction(np.sort(statistic), len(groups))

    def compute_statistic(
        self, method_index: int, neg_log_p: Floats, in_sample: bool = False
    ) -> Floats:
        """Convert a method's pre-trial -ln p to the scale on which all methods are compared."""
        if len(self.methods) == 1:
            return neg_log_p
        return self.methods[method_index].compute_neg_log_p(neg_log_p, in_sample)


class Calibration:
    """The null distributions of a fixed set of trials, for computing many post-trial p-values.

    Parameters
    ----------
    null_scores : array of shape (trials, channels)
        The test statistics of background-only pseudo-experiments.
    groups : sequence of slice, optional
        Each method's slice of the channels. By default all channels belong to one method.

    Examples
    --------
    >>> calibration = Calibration(np.arange(99.0)[:, None])
    >>> calibration.p_post(np.array([[49.5], [79.5]])).round(2).tolist()
    [0.51, 0.21]
    """

    def __init__(self, null_scores: Floats, groups: Sequence[slice] | None = None) -> None:
        trial_count, channel_count = null_scores.shape
        self.groups = [
            slice(*group.indices(channel_count)[:2]) for group in groups or [slice(None)]
        ]
        self.channels: dict[int, SurvivalFunction] = {}
        max_neg_log_p = np.zeros((len(self.groups), trial_count))
        for method_max, group in zip(max_neg_log_p, self.groups, strict=True):
            for channel in range(channel_count)[group]:
                self.channels[channel], neg_log_p = rank_scores(null_scores[:, channel])
                np.maximum(method_max, neg_log_p, out=method_max)
        self.combination = MethodCombination(list(max_neg_log_p), self.groups)

    def compute_statistic(self, scores: Floats) -> Floats:
        """The combined test statistic of each row of ``scores``: its largest -ln p."""
        scores = np.atleast_2d(scores)
        statistic = np.zeros(len(scores))
        for method_index, group in enumerate(self.groups):
            method_max = np.zeros(len(scores))
            for channel in range(group.start, group.stop):
                neg_log_p = self.channels[channel].compute_neg_log_p(scores[:, channel])
                np.maximum(method_max, neg_log_p, out=method_max)
            method_statistic = self.combination.compute_statistic(method_index, method_max)
            np.maximum(statistic, method_statistic, out=statistic)
        return statistic

    def p_post(self, scores: Floats) -> Floats:
        """Compute the post-trial p-value of each dataset.

        Parameters
        ----------
        scores : array of shape (channels,) or (datasets, channels)
            The test statistics.

        Returns
        -------
        array of shape (datasets,)
            Counted within the range of the trials, and from the fitted tail beyond it.

        Examples
        --------
        >>> Calibration(np.arange(19.0)[:, None]).p_post(np.array([30.0])).tolist()
        [0.05]
        """
        return self.combination.joint.estimate_p_values(self.compute_statistic(scores))
