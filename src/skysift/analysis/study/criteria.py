"""The criteria of sensitivity, discovery potential and upper limits, and their null hypothesis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skysift.arrays import Bools, Floats
from skysift.results.study import SENSITIVITY, UPPER_LIMIT
from skysift.stats.calibration import Calibration
from skysift.stats.sigma import convert_sigma_to_p

CONFIDENCE_LEVEL = 0.9
#: Trials are resampled in this many blocks. Fresh trials have one injected dataset per block.
BLOCK_COUNT = 16
_HALF_SAMPLE_COUNT = 12
_MAX_SCORE = 1e30


class NullDistribution(Calibration):
    """A calibration that keeps its background trials, of shape (trials, channels)."""

    def __init__(self, scores: Floats, groups: Sequence[slice]) -> None:
        super().__init__(scores, groups)
        self.scores = scores

    @cached_property
    def median_statistic(self) -> float:
        return float(np.quantile(self.compute_statistic(self.scores), 0.5, method="lower"))

    @cached_property
    def half_samples(self) -> Sequence[Self]:
        """Random halves of the trials, whose scatter is about that of independent full runs."""
        rng, blocks = np.random.default_rng(0), np.array_split(self.scores, BLOCK_COUNT)
        orders = (rng.permutation(BLOCK_COUNT) for _ in range(_HALF_SAMPLE_COUNT))
        halves = ([blocks[index] for index in order[: BLOCK_COUNT // 2]] for order in orders)
        return [type(self)(np.concatenate(half), self.groups) for half in halves]


@dataclass(frozen=True, eq=False)
class Criterion:
    """Discovery at ``sigma``, an upper limit from ``observed_scores``, or else sensitivity."""

    sigma: float | None = None
    observed_scores: Floats | None = None

    @property
    def name(self) -> str:
        if self.sigma is not None:
            return f"{self.sigma:g} sigma"
        return SENSITIVITY if self.observed_scores is None else UPPER_LIMIT

    @property
    def required_power(self) -> float:
        return CONFIDENCE_LEVEL if self.sigma is None else 0.5

    def exceeds_threshold(self, null: NullDistribution, scores: Floats) -> Bools:
        if self.sigma is not None:
            return null.p_post(scores) <= convert_sigma_to_p(self.sigma)
        threshold = null.median_statistic
        if self.observed_scores is not None:
            threshold = max(threshold, null.compute_statistic(self.observed_scores)[0])
        return null.compute_statistic(scores) > threshold

    def is_reachable(self, null: NullDistribution) -> bool:
        """False where the threshold lies beyond the trials, and they have no fitted tail."""
        return bool(self.exceeds_threshold(null, np.full(null.scores.shape[1], _MAX_SCORE))[0])
