"""Paths in option values, which may be FILE, FILE:TABLE, a list, or text that is not a path."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from skysift.files import compute_sha256


def resolve_paths(value: Any, base_directory: Path = Path()) -> Any:
    """The value with the path of each existing file made absolute, from `base_directory`."""
    return _map_paths(value, base_directory, lambda path: str(path.absolute()))


def replace_with_checksums(value: Any) -> Any:
    """The value with the path of each existing file replaced by its checksum."""
    return _map_paths(value, Path(), lambda path: f"sha256:{compute_sha256(path)}")


def _map_paths(value: Any, base_directory: Path, transform: Callable[[Path], str]) -> Any:
    if isinstance(value, list | tuple):
        return [_map_paths(item, base_directory, transform) for item in value]
    text = str(value)
    for name in (text, text.rpartition(":")[0]):
        # An expression may exceed the maximum length of a file name, and ~NAME may name no user.
        with suppress(OSError, RuntimeError):
            if (path := base_directory / Path(name).expanduser()).is_file():
                return transform(path) + text[len(name) :]
    return value
