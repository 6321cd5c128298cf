"""Recognise the lines that name a text table's columns and state their units."""

import re
from collections.abc import Sequence

from skysift.events.column_aliases import UNITS, identify_field
from skysift.events.text.cells import (
    EMPTY,
    Span,
    count_numbers,
    split_cells,
    split_fixed_width,
    strip_comment_mark,
)

#: None means any run of blanks.
SEPARATORS = ("\t", ";", "|", ",", "&", None)

_PROSE = {"and", "are", "by", "for", "from", "in", "is", "of", "the", "with"}
# A unit in brackets belongs to the name before it, even across a blank.
_BRACKETS = r"\[[^\]]{0,80}\]|\([^)]{0,80}\)"
_NAME = re.compile(rf'"[^"]*"|(?:{_BRACKETS}|\S)+(?: (?:{_BRACKETS}))*')
_LISTED = re.compile(rf"\s*(?:col(?:umn)?\.?\s*)?\(?(\d{{1,4}})[-).:=\s]+({_NAME.pattern})", re.I)


def count_fields(names: Sequence[str]) -> int:
    return len({identify_field(name) for name in names} - {None})


def parse_names(line: str, separator: str | None, counts: range) -> tuple[str, ...]:
    """The column names, if the line can be a header with a number of names in ``counts``."""
    text = re.sub(r"^\s*(columns?|fields|format)\s*:", "", strip_comment_mark(line), flags=re.I)
    if EMPTY.match(text):
        return ()
    candidates = [[name.strip() for name in text.split(" / ")]] if " / " in text else []
    candidates.append(names := split_cells(text, separator, _NAME))
    candidates += [list(filter(None, split_cells(text, other, _NAME))) for other in SEPARATORS]
    candidates.append(re.split(r"\s{2,}", text.strip()))
    if separator is None and text.startswith('"'):
        candidates.append(["", *names])  # R does not name its column of row names.
    for names in candidates:
        while len(names) > counts[-1] and not names[-1]:
            names.pop()
        is_title = sum(map(bool, names)) == 1 < counts[0]
        if len(names) in counts and not is_title and is_header(names):
            return tuple(names)
    return ()


def is_header(cells: Sequence[str]) -> bool:
    """False for prose, numbers and units."""
    names = [cell.lower() for cell in cells if cell]
    is_prose = _PROSE.intersection(names) or any(name[-1] in ",:=" for name in names)
    is_numeric = count_numbers(names) and sum(bool(identify_field(name)) for name in names) < 2
    return not (is_prose or is_numeric or _is_unit_row(names))


def parse_column_list(lines: Sequence[str], width: int) -> tuple[str, ...]:
    """Names from comments with one line for each column, as in ``# Column 1: RA [deg]``."""
    matches = [match for line in lines if (match := _LISTED.match(strip_comment_mark(line)))]
    is_complete = [int(match[1]) for match in matches] == list(range(1, width + 1))
    return tuple(match[2].rstrip(",:") for match in matches) if is_complete else ()


def find_name_spans(header: str) -> list[Span]:
    return [name.span() for name in _NAME.finditer(strip_comment_mark(header).expandtabs())]


def parse_units(
    line: str, separator: str | None, width: int, spans: Sequence[Span]
) -> tuple[str, ...]:
    """One unit for each column, if the line is a row of units."""
    text = strip_comment_mark(line)
    tokens = split_cells(text, None)
    for cells in (split_cells(text, separator), tokens):
        if len(cells) == width and _is_unit_row(cells):
            return tuple(cells)
    if not _is_unit_row(tokens):
        return ()
    # Columns without a unit are blank, so units are matched to names by position.
    cells = split_fixed_width(text, spans) if len(spans) == width else [""] * width
    return tuple(cell.partition(",")[0] for cell in cells)


def _is_unit_row(cells: Sequence[str]) -> bool:
    """Whether at least half are units. Single letters do not count: they name columns too."""
    cells = [cell.lower() for cell in cells if cell.strip("-")]
    unit_count = sum((c in UNITS and len(c) > 1) or c[0] + c[-1] in ("[]", "()") for c in cells)
    return unit_count > 0 and 2 * unit_count >= len(cells) and not count_numbers(cells)
