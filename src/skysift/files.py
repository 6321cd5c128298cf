"""Checksums, read errors that name the file, and atomic writes."""

import hashlib
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from skysift.errors import FileFormatError, UserError
from skysift.input_guard import check_not_inputs, record_input


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def translate_read_errors(
    path: Path, kind: str, is_input: bool = True, problem: str = "cannot be read as"
) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into "`path` `problem` `kind`: cause".

    `is_input` is False for skysift's own output files, which the reading operation may replace.
    """
    if is_input:
        record_input(path)
    if not path.exists() or path.is_dir():
        cause = "a directory, not a file" if path.exists() else "no such file"
        raise FileFormatError(f"{path}: {cause}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", "File may have been truncated")
            yield
    except UserError, MemoryError:
        raise
    except PermissionError as error:
        raise FileFormatError(f"{path} cannot be read: {error.strerror}") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise FileFormatError(f"{path} {problem} {kind}: {cause}") from error


@contextmanager
def create_staging_directory(parent: Path) -> Iterator[Path]:
    """A temporary directory inside `parent`, so that renaming a file out of it is atomic."""
    parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".saving-", dir=parent) as name:
        yield Path(name)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block succeeds."""
    check_not_inputs(path)
    # Unlike a temporary file, a directory keeps the name's suffixes and the default permissions.
    with create_staging_directory(path.parent) as staging_directory:
        temporary_path = staging_directory / path.name
        yield temporary_path
        sync_file(temporary_path)
        temporary_path.replace(path)


def sync_file(path: Path) -> None:
    """Flush a file to disk. Without this, a crash soon after a rename can leave it empty."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
