"""Prevent an operation from replacing or removing a file that it reads.

Readers call `record_input` (`files.translate_read_errors` does), and writers call
`check_not_inputs`. An operation is a call of a function decorated with `protect_inputs`.
"""

import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any

from skysift.errors import OutputConflictError

_current_inputs: ContextVar[set[Path]] = ContextVar("current_inputs")
#: The inputs of each live object that an operation returned, by id: not all of them are hashable.
_inputs_by_object_id: dict[int, set[Path]] = {}


def protect_inputs[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Protect the files that `function` reads, and those that its arguments were computed from.

    So in ``search(read_events(path)).save(directory)``, `path` is an input of all three calls.
    """

    @wraps(function)
    def run_operation(*args: P.args, **kwargs: P.kwargs) -> R:
        caller_inputs = _current_inputs.get(set())
        inputs = caller_inputs | _get_inherited_inputs([*args, *kwargs.values()])
        token = _current_inputs.set(inputs)
        try:
            value = function(*args, **kwargs)
        finally:
            _current_inputs.reset(token)
            caller_inputs |= inputs
        with suppress(TypeError):  # None and numbers take no weak reference, and are never saved.
            weakref.finalize(value, _inputs_by_object_id.pop, id(value), None)
            _inputs_by_object_id[id(value)] = inputs
        return value

    return run_operation


def record_input(path: Path) -> None:
    """Add `path` to the inputs of the current operation, if there is one."""
    _current_inputs.get(set()).add(path.absolute())


def find_input(paths: Iterable[Path]) -> Path | None:
    """The first of `paths` that is the same file as an input, through any path or link."""
    if not (existing := [path for path in paths if path.exists()]):
        return None
    input_ids = {_get_file_id(path) for path in _current_inputs.get(set()) if path.exists()}
    return next((path for path in existing if _get_file_id(path) in input_ids), None)


def check_not_inputs(*paths: Path) -> None:
    """Refuse to replace or remove any of `paths` that is an input."""
    if path := find_input(paths):
        raise OutputConflictError(
            f"{path} is an input, and the output would replace or remove it: "
            "choose another output path, or move the input"
        )


def _get_inherited_inputs(arguments: list[Any]) -> set[Path]:
    items = (x for arg in arguments for x in (arg if isinstance(arg, list | tuple) else [arg]))
    return {path for item in items for path in _inputs_by_object_id.get(id(item), ())}


def _get_file_id(path: Path) -> tuple[int, int] | Path:
    status = path.stat()
    # An inode number of 0 means that the file system has none.
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
