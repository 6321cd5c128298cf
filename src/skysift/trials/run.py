"""Run trials in batches whose size adapts to the duration of a trial."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from skysift.background.streams import Stream
from skysift.trials.pool_base import Pool
from skysift.trials.pools import open_pool
from skysift.trials.progress import Progress

if TYPE_CHECKING:
    from skysift.arrays import Floats, Ints
    from skysift.trials.scorer import Scorer

MAX_BATCH_SCORES = 2**21
#: How many times smaller the last batches are, so that all workers finish together.
FINAL_BATCH_DIVISOR = 8


def run_trials(
    scorer: Scorer,
    seed: int,
    numbers: Sequence[int] | Ints,
    workers: int | None = None,
    progress: bool = False,
    *,
    scheduler: Any = None,
    stream: Stream = Stream.TRIALS,
) -> Floats:
    """The test statistics of the trials with these numbers, as (trials, channels)."""
    scores = np.empty((len(numbers), len(scorer.channels)))
    with (
        open_pool(scorer, workers, scheduler) as pool,
        Progress("Trials", len(numbers), shown=progress) as bar,
    ):
        for batch_slice, batch in iter_completed_batches(pool, seed, numbers, stream):
            scores[batch_slice] = batch
            bar.advance(len(batch))
    return scores


def iter_completed_batches(
    pool: Pool, seed: int, numbers: Sequence[int] | Ints, stream: Stream = Stream.TRIALS
) -> Iterator[tuple[slice, Floats]]:
    """Slices of `numbers` with their test statistics, from a pool that shares a `Scorer`."""
    pending_slices: dict[int, slice] = {}
    size = 1

    def iter_batches() -> Iterator[Sequence[int] | Ints]:
        start = index = 0
        while start < len(numbers):
            max_size = max(
                (len(numbers) - start) // pool.get_max_pending(), size // FINAL_BATCH_DIVISOR, 1
            )
            batch_slice = pending_slices[index] = slice(start, start + min(size, max_size))
            start, index = batch_slice.stop, index + 1
            yield numbers[batch_slice]

    for index, (scores, seconds) in pool.iter_completed(
        partial(_time_trials, seed, stream), iter_batches()
    ):
        target_size = int(len(scores) * pool.task_seconds / max(seconds, 1e-6))
        # A short batch is mostly overhead, so its duration can only increase the size.
        size = target_size if seconds > pool.task_seconds else max(size, target_size)
        size = max(1, min(size, MAX_BATCH_SCORES // scores.shape[1]))
        yield pending_slices.pop(index), scores


def _time_trials(
    seed: int, stream: Stream, scorer: Scorer, numbers: Sequence[int] | Ints
) -> tuple[Floats, float]:
    start = time.perf_counter()
    return scorer.score_trials(seed, numbers, stream), time.perf_counter() - start
