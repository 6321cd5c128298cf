"""Locks on a trial directory: exclusive for a search or a merge, shared between shards.

filelock's read-write locks need either SQLite's own file locks, or a lease that blocks a restart
until it expires. So each shard holds a lock file of its own, and an exclusive lock tests them all.
"""

import errno
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, SoftFileLock, Timeout

from skysift.errors import OutputConflictError
from skysift.option_names import format_option

SET_UP_TIMEOUT_SECONDS = 600
_RUN_LOCK = "run.lock"
#: How flock fails on a file system that does not support it.
_UNSUPPORTED_ERRNOS = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP}


@contextmanager
def lock_set_up(directory: Path) -> Iterator[None]:
    """Serialise changes to the directory's metadata, and calls of `lock_run`."""
    with _acquire_lock(directory / "set-up.lock", SET_UP_TIMEOUT_SECONDS):
        yield


@contextmanager
def lock_run(directory: Path, shared: bool) -> Iterator[None]:
    """Hold the directory, or raise `OutputConflictError`. Enter it while holding `lock_set_up`."""
    with ExitStack() as stack:
        if shared:
            with _acquire_lock(directory / _RUN_LOCK):
                path = directory / f"shard-{secrets.token_hex(8)}.lock"
                stack.callback(_remove_lock_file, path)
                stack.enter_context(_acquire_lock(path))
        else:
            stack.enter_context(_acquire_lock(directory / _RUN_LOCK))
            for path in directory.glob("shard-*.lock"):
                with _acquire_lock(path):
                    pass
                _remove_lock_file(path)
        yield


@contextmanager
def _acquire_lock(path: Path, timeout_seconds: float = 0) -> Iterator[None]:
    # filelock's own fallback covers only ENOSYS, and takes an empty lock file for a held marker.
    marker_path = path.with_suffix(".owner")
    try:
        try:
            lock = FileLock(path, fallback_to_soft=False).acquire(timeout_seconds)
        except OSError as error:
            if error.errno not in _UNSUPPORTED_ERRNOS:
                raise
            lock = SoftFileLock(marker_path).acquire(timeout_seconds)
    except Timeout:
        message = (
            f"another run is using {path.parent.parent}: wait for it, "
            f"or choose another {format_option('out')}"
        )
        if marker_path.exists():
            message += f"; if that run was killed on another host, delete {marker_path}"
        raise OutputConflictError(message) from None
    with lock:
        yield


def _remove_lock_file(path: Path) -> None:
    with suppress(OSError):  # Windows cannot remove a file that another process is testing.
        path.unlink()
