"""Read a text file: a plain table, or one in a format that Astropy parses."""

import gc
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from skysift.events.columns import ColumnFilter
from skysift.events.text.blocks import Block, iter_blocks
from skysift.events.text.parser import TextParser
from skysift.limits import MAX_EVENTS, check_limit

if TYPE_CHECKING:
    from astropy.table import Table

MAX_TEXT_CHARACTERS = 2_000_000_000
#: The fraction of a limit after which the rest of a file is measured before it is parsed.
_MEASURE_AT_FRACTION = 0.1


def read_text(
    path: Path,
    part: str | None,
    file_format: str,
    select_columns: ColumnFilter,
    select_text: ColumnFilter,
    weight_name: str | None = None,
) -> Table:
    from astropy.table import Table

    check_limit(f"bytes of text in {path}", path.stat().st_size, MAX_TEXT_CHARACTERS)
    with closing(_iter_limited_blocks(path, part)) as blocks:
        if file_format == "text":
            head = next(blocks)
            parser = TextParser(head, str(path), select_columns, select_text)
            return parser.parse(chain([head], blocks), weight_name)
        if file_format == "ECSV":
            return _read_ecsv(blocks)
        text = "".join(block.text for block in blocks)
    if file_format == "CDS":
        # Some publishers comment out the description, so that any program can load the rows.
        text = re.sub(r"(?m)^#+ ?", "", text) if re.search(r"(?im)^#+ *Byte-by", text) else text
    return Table.read(text.splitlines(), format=f"ascii.{file_format.lower()}", guess=False)


def _iter_limited_blocks(path: Path, part: str | None) -> Generator[Block]:
    """Measuring a file is much faster than parsing it, so one above the limits fails early."""
    character_count, is_measured = 0, False
    for block in iter_blocks(path, part):
        character_count += len(block.text)
        fraction = max(block.stop_line_number / MAX_EVENTS, character_count / MAX_TEXT_CHARACTERS)
        if fraction > _MEASURE_AT_FRACTION and not is_measured:
            _check_size(path, part)
            is_measured = True
        yield block


def _check_size(path: Path, part: str | None) -> None:
    character_count = 0
    for block in iter_blocks(path, part):
        character_count += len(block.text)
        check_limit(f"bytes of text in {path}", character_count, MAX_TEXT_CHARACTERS)
        check_limit(f"lines in {path}", block.stop_line_number - 1, MAX_EVENTS)


def _read_ecsv(blocks: Iterator[Block]) -> Table:
    """Block by block, since Astropy holds every cell as a Python string."""
    from astropy.table import Table, vstack

    lines = next(blocks).text.splitlines()
    while not (name_indices := [i for i, s in enumerate(lines) if s.strip() and s[0] != "#"]):
        lines += next(blocks).text.splitlines()
    header = lines[: name_indices[0] + 1]
    line_lists = chain([lines], (header + block.text.splitlines() for block in blocks))
    tables: list[Table] = []
    for lines in line_lists:
        tables.append(Table.read(lines, format="ascii.ecsv"))
        gc.collect(1)  # The strings are held by a reference cycle in Astropy's reader.
    for table in tables[1:]:
        table.meta.clear()  # Stacking would repeat the items of each list.
    return vstack(tables, metadata_conflicts="silent")
