"""Decode a text file in blocks of whole lines."""

from collections.abc import Generator
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path

import charset_normalizer

from skysift.errors import FileFormatError, LimitError
from skysift.events.archives import open_bytes

BLOCK_CHARACTERS = 500_000
MAX_LINE_CHARACTERS = 1_000_000
MAX_LINES_PER_CELL = 20
#: In order of preference.
_ENCODINGS = ["utf_16", "utf_8", "cp1252"]
_ENCODING_SAMPLE_BYTES = 4_000_000
_REPLACEMENTS = {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\ufeff": ""}


@dataclass(frozen=True)
class Block:
    text: str
    first_line_number: int
    #: The number of the line after the last newline.
    stop_line_number: int
    is_last: bool


def detect_encoding(content: bytes) -> str:
    # The library's threshold and ranking are made for prose: its best match for a short UTF-8
    # table with a symbol in it is often Windows-1252.
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    if not matches:
        raise ValueError("it is not UTF-8, UTF-16 or Windows-1252")
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


def iter_blocks(path: Path, part: str | None, size: int | None = None) -> Generator[Block]:
    """At least one block, each of about ``size`` characters. None splits a quoted cell."""
    size = size or BLOCK_CHARACTERS
    with open_bytes(path, part) as (file, _):
        sample = file.read(_ENCODING_SAMPLE_BYTES) + file.readline(MAX_LINE_CHARACTERS)
        # A sample that ends inside a character is invalid, and in UTF-16 a newline has two bytes.
        encoding = detect_encoding(sample.removesuffix(b"\n") if len(sample) % 2 else sample)
        del sample
        file.seek(0)
        stream, line_number, is_last = TextIOWrapper(file, encoding), 1, False
        while not is_last:
            try:
                # The first block, which is parsed before any other, is never a large one.
                block_size = size if line_number > 1 else min(size, BLOCK_CHARACTERS)
                text, is_last = _read_block(stream, block_size, path)
            except UnicodeDecodeError as error:
                raise FileFormatError(
                    f"{path} starts as {encoding}, but has byte {error.object[error.start]:#x} "
                    f"after line {line_number}: save it as UTF-8"
                ) from None
            if "\0" in text:
                line_number += text.partition("\0")[0].count("\n")
                raise FileFormatError(
                    f"{path} is neither text nor a known binary table format: line {line_number} "
                    "has a NUL character"
                )
            for old, new in _REPLACEMENTS.items():
                text = text.replace(old, new)
            yield (block := Block(text, line_number, line_number + text.count("\n"), is_last))
            line_number = block.stop_line_number


def _read_block(stream: TextIOWrapper, size: int, path: Path) -> tuple[str, bool]:
    text = stream.read(size) + (line := stream.readline(MAX_LINE_CHARACTERS))
    if len(line) == MAX_LINE_CHARACTERS:
        raise LimitError(f"{path} has a line above the limit of {len(line):,} characters")
    for _ in range(MAX_LINES_PER_CELL if '"' in text and text.count('"') % 2 else 0):
        text += (line := stream.readline(MAX_LINE_CHARACTERS))
        if line.count('"') % 2:
            break
    return text, not line.endswith("\n")
