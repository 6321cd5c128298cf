"""Several methods, bound to one background and applied to the same datasets."""

import threading
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from skysift.background.streams import Stream
from skysift.trials.threads import limit_blas_threads

if TYPE_CHECKING:
    from skysift.arrays import Floats, Ints
    from skysift.background.background import Background
    from skysift.background.batch import EventBatch
    from skysift.methods.base import BoundMethod, Findings, Method

#: Directions drawn at once: enough to hide Python's overhead, and few enough to stay in cache.
BATCH_DIRECTIONS = 2**17


class Scorer:
    """Computes test statistics, as float64 with the methods' channels side by side. Thread-safe.

    It is pickled unbound, and binds when first used.
    """

    def __init__(self, background: Background, methods: Sequence[Method]) -> None:
        for method in methods:
            background = background.require_randomized(method.requires, method.name)
        self.background = background
        self.methods = tuple(methods)
        self._bound: tuple[BoundMethod, ...] = ()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, (self.background, self.methods)

    @property
    def bound(self) -> tuple[BoundMethod, ...]:
        with self._lock:
            if not self._bound:
                with limit_blas_threads():
                    self._bound = tuple(method.bind(self.background) for method in self.methods)
        return self._bound

    @property
    def groups(self) -> list[slice]:
        """Each method's slice of the channels."""
        edges = accumulate((len(bound.channels) for bound in self.bound), initial=0)
        return [slice(start, stop) for start, stop in pairwise(edges)]

    @property
    def channels(self) -> list[str]:
        """The channels' names. Two methods may use the same one."""
        return [channel for bound in self.bound for channel in bound.channels]

    def score_observed(self) -> Floats:
        """The test statistics of the data."""
        with limit_blas_threads():
            return self.score(self.background.observed())[0]

    def examine(self) -> list[Findings]:
        """Each method's findings in the data."""
        with limit_blas_threads():
            return [bound.examine(self.background.observed(bound.needs)) for bound in self.bound]

    def score(self, batch: EventBatch) -> Floats:
        """The test statistics of datasets with every event, as (datasets, channels)."""
        return self._score(batch, [bound.needs for bound in self.bound])

    def score_trials(
        self, seed: int, numbers: Sequence[int] | Ints, stream: Stream = Stream.TRIALS
    ) -> Floats:
        """The test statistics of the trials with these numbers, as (trials, channels)."""
        if len(self.bound) == 1:
            scores = self.bound[0].score_trials(seed, np.asarray(numbers, np.int64), stream)
            if scores is not None:
                return scores
        drawn_indices, method_indices = self._plan_draws()
        event_count = len(self.background.events if drawn_indices is None else drawn_indices)
        step = max(1, BATCH_DIRECTIONS // max(event_count, 1))
        scores = np.empty((len(numbers), self.groups[-1].stop))
        for start in range(0, len(numbers), step):
            batch_numbers = np.asarray(numbers[start : start + step], np.int64)
            batch = self.background.draw(seed, batch_numbers, drawn_indices, stream)
            scores[start : start + step] = self._score(batch, method_indices)
        return scores

    def _plan_draws(self) -> tuple[Ints | None, list[Ints | None]]:
        """Indices of the events to draw, and of each method's among those. None means all."""
        needs = [bound.needs for bound in self.bound]
        if len(needs) == 1:
            return needs[0], [None]
        subsets = [subset for subset in needs if subset is not None]
        if len(subsets) < len(needs):
            return None, needs
        drawn_indices = np.unique(np.concatenate(subsets))
        return drawn_indices, [drawn_indices.searchsorted(subset) for subset in subsets]

    def _score(self, batch: EventBatch, method_indices: Sequence[Ints | None]) -> Floats:
        parts = []
        for method, bound, indices in zip(self.methods, self.bound, method_indices, strict=True):
            parts.append(bound.score(batch if indices is None else batch.take(indices, 1)))
            if not np.isfinite(parts[-1]).all():
                raise FloatingPointError(
                    f"the method {method.name} returned a non-finite test statistic"
                )
        return np.concatenate(parts, axis=1, dtype=float)
