"""The interface that thread pools and Dask clusters share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

from skysift.trials.progress import Progress

#: Called with the pool's shared object and one item. For Dask, all three must be picklable.
Task = Callable[[Any, Any], Any]


class Pool(ABC):
    """Workers that all hold one shared object."""

    #: How long a task should take, for the cost of scheduling it not to matter.
    task_seconds: float
    #: The same for a task that transfers complete datasets in both directions.
    heavy_task_seconds: float

    @abstractmethod
    def count_cores(self) -> int:
        """How many tasks can run at once."""

    @abstractmethod
    def get_max_pending(self) -> int:
        """How many tasks to keep submitted."""

    @abstractmethod
    def submit(self, task: Task, item: Any) -> Future[Any]: ...

    def iter_completed(self, task: Task, items: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        """Each item's index and result, in order of completion. `items` is consumed lazily."""
        finished: SimpleQueue[Future[Any]] = SimpleQueue()
        running: dict[Future[Any], int] = {}

        def collect_result() -> tuple[int, Any]:
            future = finished.get()
            return running.pop(future), future.result()

        for index, item in enumerate(items):
            future = self.submit(task, item)
            running[future] = index
            future.add_done_callback(finished.put)
            while len(running) >= self.get_max_pending():
                yield collect_result()
        while running:
            yield collect_result()

    def map(self, task: Task, items: Sequence[Any], label: str | None = None) -> list[Any]:
        """The results in the items' order. With a label, progress is shown."""
        results = [None] * len(items)
        with Progress(label or "", len(items), shown=bool(label)) as progress:
            for index, result in self.iter_completed(task, items):
                results[index] = result
                progress.advance()
        return results
