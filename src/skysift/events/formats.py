"""Identify a file's format from its content."""

import re
from pathlib import Path

from skysift.errors import FileFormatError
from skysift.events.archives import ZIP_MAGIC, open_bytes

_BINARY_FORMATS = {
    b"SIMPLE  =": "FITS",
    b"\x93NUMPY": "NumPy",
    ZIP_MAGIC: "NumPy",
    b"\x89HDF": "HDF5",
    b"PAR1": "Parquet",
    b"root\x00": "ROOT",
}
_UNSUPPORTED_BINARY_FORMATS = {
    rb"%PDF-": "a PDF",
    rb"\xd0\xcf\x11\xe0": "a spreadsheet",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"ARROW1": "a Feather file",
    rb"SQLite format": "an SQLite database",
    rb"(?s).{257}ustar": "a tar archive",
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd": "a 7z, RAR or Zstandard archive",
}
#: Text formats that describe their columns.
_TEXT_FORMATS = {
    r"\A\s*# %ECSV": "ECSV",
    r"<(\w+:)?VOTABLE": "VOTable",
    r"(?i)Byte-by-byte Description": "CDS",
    r"\A(\\.*\n)*+\|.*\|[ \t]*\n\|\s*(double|float|real|int|long|char)": "IPAC",
}
_UNSUPPORTED_TEXT_FORMATS = {
    r'\s*(\{\s*["}]|\[\s*[\[{"]|\[\s*-?\d[\d.]*\s*,)': "JSON",
    r"(?i)\s*<(!doctype html|html|table)": "HTML",
    r"\s*<\?xml": "XML other than a VOTable",
    r"version https://git-lfs": "a Git LFS pointer",
}
_SAMPLE_BYTES = 20_000


def detect_format(path: Path, part: str | None) -> str:
    """One of the names above, or "text"."""
    with open_bytes(path, part) as (file, _):
        start = file.read(_SAMPLE_BYTES)
    for magic, name in _BINARY_FORMATS.items():
        if start.startswith(magic):
            return name
    _check_supported(path, start, _UNSUPPORTED_BINARY_FORMATS)
    # The marks of text formats are ASCII, which every supported encoding contains.
    text = start.decode("ascii", "ignore").replace("\0", "").replace("\r\n", "\n")
    if len(start) < _SAMPLE_BYTES and not text.strip():
        raise FileFormatError(f"{path} is empty")
    for pattern, name in _TEXT_FORMATS.items():
        if re.search(pattern, text):
            return name
    _check_supported(path, text, _UNSUPPORTED_TEXT_FORMATS)
    return "text"


def _check_supported[T: (str, bytes)](path: Path, start: T, formats: dict[T, str]) -> None:
    for pattern, name in formats.items():
        if re.match(pattern, start):
            raise FileFormatError(
                f"{path} is {name}, which is not read: save the table as CSV, FITS or Parquet"
            )
