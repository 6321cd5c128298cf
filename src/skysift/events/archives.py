"""Open a file that may be compressed, or be a member of a zip archive."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from skysift.errors import FileFormatError
from skysift.events.columns import format_names, match_name

ZIP_MAGIC = b"PK\x03\x04"
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_NON_TABLE_MEMBER = re.compile(r"(?i)(^|/)(__MACOSX|\.|readme|licen[cs]e)|(/|\.pdf|\.png|\.md)$")


@contextmanager
def open_bytes(path: Path, part: str | None = None) -> Iterator[tuple[IO[bytes], str | None]]:
    """The uncompressed content, and ``part`` unless it was used to select a zip member."""
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("rb"))
        if file.peek(8).startswith(ZIP_MAGIC):
            archive = stack.enter_context(zipfile.ZipFile(path))
            members = [name for name in archive.namelist() if not _NON_TABLE_MEMBER.search(name)]
            if {"[Content_Types].xml", "mimetype"}.intersection(members):
                raise FileFormatError(f"{path} is a spreadsheet, which is not read: save it as CSV")
            # An archive of arrays is one table, which NumPy opens.
            if not all(name.endswith(".npy") for name in members):
                file, part = (
                    stack.enter_context(archive.open(select_table(path, members, part))),
                    None,
                )
        for magic, module in _DECOMPRESSORS.items():
            if file.peek(8).startswith(magic):
                file = stack.enter_context(module.open(file))
        yield file, part


def select_table(path: Path, names: Collection[str], part: str | None) -> str:
    """The table that ``FILE:PART`` names, else the only one, else the one called "events"."""
    if not names:
        raise FileFormatError(f"{path} holds no table")
    if part is None and len(names) == 1:
        return next(iter(names))
    if match := match_name(names, part or "events"):
        return match
    cause = f"has no table {part}" if part else "holds several tables"
    raise FileFormatError(f"{path} {cause}: write {path}:NAME, with one of {format_names(names)}")
