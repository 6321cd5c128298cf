"""Run work on threads, with numerical libraries limited to one each.

No module may be first imported while a pool runs. Libraries import lazily and inspect sys.modules,
so another thread would see it partially initialised. Every pool starts with a serial warm-up.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import islice
from typing import Any

from skysift.errors import ConfigurationError
from skysift.limits import check_limit
from skysift.option_names import format_option

MAX_WORKERS = 4096


def resolve_worker_count(workers: int | None) -> int:
    """`workers`, or by default the number of cores that this process may use."""
    if workers is None:
        return os.process_cpu_count() or 1
    if workers < 1:
        raise ConfigurationError(f"{format_option('workers')} must be at least 1, not {workers}")
    check_limit("workers", workers, MAX_WORKERS)
    return workers


def map_in_threads[Item, Value](
    function: Callable[[Item], Value],
    items: Iterable[Item],
    workers: int,
    *,
    warm_up: Callable[[], object] | None = None,
    max_pending: int | None = None,
) -> Generator[Value]:
    """`function` of each item, in order, with at most `max_pending` items submitted at a time.

    The first item runs on the calling thread, before the pool starts. Where the items are few
    and slow, pass `warm_up`, a cheap call of the same code, to run in its place.
    """
    items = iter(items)
    if workers == 1:
        yield from map(function, items)
        return
    if warm_up:
        warm_up()
    else:
        yield from map(function, islice(items, 1))
    pending: deque[Future[Value]] = deque()
    executor = ThreadPoolExecutor(workers, "skysift")
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) >= (max_pending or 2 * workers):
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        executor.shutdown(cancel_futures=True)


def limit_blas_threads() -> AbstractContextManager[Any]:
    """Limit BLAS to one thread from now on. As a context, it lifts the limit at its end.

    The rounding of its sums, and so the statistics, would otherwise depend on the thread count.
    """
    return _get_blas_controller().limit(limits=1)


@cache
def _get_blas_controller() -> Any:
    # Only loaded libraries can be limited, and compiled kernels call SciPy's own copy of BLAS.
    import scipy.linalg.cython_blas  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
