"""Where tasks run: on this machine's cores, or on a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from skysift.trials.pool_base import Pool, Task
from skysift.trials.threads import limit_blas_threads, resolve_worker_count


@dataclass(frozen=True)
class Resources:
    """Where work is done, and whether it shows progress. Results never depend on these."""

    workers: int | None = None
    scheduler: Any = None
    progress: bool = False


class ThreadPool(Pool):
    """Kernels release the GIL, so threads use every core and share one plan in memory."""

    task_seconds = 0.2
    heavy_task_seconds = 1.0

    def __init__(self, shared: Any, workers: int) -> None:
        self.shared, self.workers = shared, workers
        self.executor = ThreadPoolExecutor(workers, "skysift")
        self._is_warmed_up = False

    def count_cores(self) -> int:
        return self.workers

    def get_max_pending(self) -> int:
        # One task is queued, so that no thread idles while a result is stored.
        return self.workers + (self.workers > 1)

    def submit(self, task: Task, item: Any) -> Future[Any]:
        if self.workers > 1 and self._is_warmed_up:
            return self.executor.submit(task, self.shared, item)
        # The first task makes the lazy imports, so it runs alone: see `trials.threads`.
        self._is_warmed_up = True
        done: Future[Any] = Future()
        done.set_result(task(self.shared, item))
        return done


@contextmanager
def open_pool(shared: Any, workers: int | None = None, scheduler: Any = None) -> Iterator[Pool]:
    """Local threads, or the cluster of `scheduler`: a Dask address or client."""
    with limit_blas_threads():
        if scheduler is not None:
            from skysift.trials.cluster import open_cluster

            with open_cluster(shared, scheduler) as cluster:
                yield cluster
            return
        pool = ThreadPool(shared, resolve_worker_count(workers))
        try:
            yield pool
        finally:
            pool.executor.shutdown(wait=False, cancel_futures=True)
