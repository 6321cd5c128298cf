"""Run tasks on a Dask cluster."""

import sys
import threading
import time
import uuid
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager
from typing import Any

from skysift.errors import ClusterError, ConfigurationError, MissingDependencyError, import_extra
from skysift.option_names import format_option
from skysift.trials.pool_base import Pool, Task
from skysift.trials.threads import limit_blas_threads
from skysift.version import __version__

CONNECT_SECONDS = 10
RECOUNT_SECONDS = 2.0
#: In a worker: the latest shared object, which Dask may drop and fetch again unprepared.
_prepared: dict[str, Any] = {}
_warmed_up_keys: set[str] = set()
_warm_up_lock = threading.Lock()


class ClusterPool(Pool):
    """The shared object is sent once, and workers, late ones too, get it from each other."""

    heavy_task_seconds = 60.0

    def __init__(self, shared: Any, client: Any) -> None:
        self.client, self.key = client, f"skysift-{uuid.uuid4().hex}"
        # A task's result, unlike scattered data, survives the loss of every worker.
        self.shared = client.submit(_Payload(self.key, shared).open, key=self.key)
        self.executor = client.get_executor(pure=False)
        self._thread_count, self._counted_at = 0, -RECOUNT_SECONDS
        if not client.nthreads():
            print("The Dask scheduler has no workers yet: waiting for one.", file=sys.stderr)

    def count_cores(self) -> int:
        if time.monotonic() - self._counted_at > RECOUNT_SECONDS:
            self._thread_count = sum(self.client.nthreads().values())
            self._counted_at = time.monotonic()
            # However many workers there are, the scheduler gets at most 50 tasks a second.
            self.task_seconds = max(1.0, self._thread_count / 50)
        return max(self._thread_count, 1)

    def get_max_pending(self) -> int:
        # Queued tasks hide the network latency, and tell an adaptive cluster to grow.
        return 2 * self.count_cores()

    def submit(self, task: Task, item: Any) -> Future[Any]:
        return self.executor.submit(_Payload(self.key, (task, item)).run, self.shared)


class _Payload:
    """Keeps Dask from looking inside an argument for tasks and collections of its own."""

    def __init__(self, key: str, content: Any) -> None:
        self.key, self.content, self.version = key, content, __version__

    def open(self) -> Any:
        return self.content

    def run(self, shared: Any) -> Any:
        if self.version != __version__:
            raise MissingDependencyError(
                f"a Dask worker has skysift {__version__}: install {self.version}"
            )
        task, item = self.content
        with _warm_up_lock:
            limit_blas_threads()
            shared = _prepared.setdefault(self.key, shared)
            for key in _prepared.keys() - {self.key}:
                del _prepared[key]
            if self.key not in _warmed_up_keys:
                # The first task makes the lazy imports, so it runs alone: see `trials.threads`.
                _warmed_up_keys.add(self.key)
                return task(shared, item)
        return task(shared, item)


@contextmanager
def open_cluster(shared: Any, scheduler: Any) -> Iterator[ClusterPool]:
    """`scheduler` is an address, or a client, which is left open."""
    distributed = import_extra("distributed", "dask")
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph")
        if isinstance(scheduler, str):
            scheduler = stack.enter_context(_connect(distributed, scheduler))
        try:
            pool = ClusterPool(shared, scheduler)
            stack.callback(pool.executor.shutdown, wait=False)
            yield pool
        except (CancelledError, distributed.KilledWorker) as error:
            raise ClusterError(
                f"the Dask cluster failed ({type(error).__name__}): see its logs; "
                f"a search with {format_option('out')} resumes from its stored trials"
            ) from error


def _connect(distributed: Any, address: str) -> Any:
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConfigurationError(
            f"{format_option('scheduler')}: no Dask scheduler answers at {address} ({error})"
        ) from error
