"""Infer a text table's separator, header, units and first row from its first lines."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from skysift.events.text.cells import (
    Span,
    count_numbers,
    is_row,
    split_cells,
    split_fixed_width,
    strip_comment_mark,
)
from skysift.events.text.fixed_width import infer_spans, parse_rule
from skysift.events.text.header import (
    SEPARATORS,
    count_fields,
    find_name_spans,
    is_header,
    parse_column_list,
    parse_names,
    parse_units,
)

SAMPLE_ROWS = 200
_MAX_HEADER_CANDIDATES = 1000
_MAX_FIXED_WIDTH = 5000

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+Z?)?")
_QUOTED_ROW = re.compile(r'^"((?:[^"\n]|"")*+)"[ \t,;]*$', re.MULTILINE)
#: For a pattern that most rows have: a substitution that makes the table regular.
_REWRITES: dict[re.Pattern[str], Callable[[str], str]] = {
    _QUOTED_ROW: partial(_QUOTED_ROW.sub, lambda match: match[1].replace('""', '"')),
    # A LaTeX table.
    re.compile(r"^[^&]*&.*\\\\"): partial(re.compile(r"\\\\.*|\$").sub, ""),
    # A matrix with a bin in front of each row, as in "2.0 , 2.5 : 0.1 0.9".
    re.compile(r"\d +: +[-+.\d]"): partial(re.compile(r"(?<= )[,:](?= )").sub, " "),
}
_join_date_and_time = partial(re.compile(r"(?<=\d{4}-\d\d-\d\d) (?=\d\d:\d\d)").sub, "T")


@dataclass(frozen=True)
class Layout:
    #: None means any run of blanks.
    separator: str | None
    width: int
    #: Index of the line after the header and units, or of the first row if there is no header.
    start: int
    header_line: str | None = None
    names: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    #: The columns of an aligned table, and whether its cells contain blanks.
    spans: tuple[Span, ...] = ()
    has_blanks_in_cells: bool = False
    #: Substitutions to apply to the text first. They keep the number of lines.
    rewrites: tuple[Callable[[str], str], ...] = ()

    def split_row(self, line: str) -> list[str]:
        """The cells of a row. In an aligned table, blank cells at the end are omitted."""
        cells = split_cells(line, self.separator)
        if self.spans and (self.has_blanks_in_cells or len(cells) != self.width):
            aligned = split_fixed_width(line, self.spans)
            # Surplus cells at the end, as when two rows share a line, must remain an error.
            if self.has_blanks_in_cells or " " not in aligned[-1]:
                cells = aligned
            while cells and not cells[-1]:
                cells.pop()
        return cells


def find_layout(text: str) -> Layout | None:
    """None if no line holds a number."""
    lines = text.split("\n")
    if len(sample := _sample_rows(lines)) == SAMPLE_ROWS:
        text = "\n".join(lines[: max(sample) + 1])
    rewrites = []
    for pattern, rewrite in _REWRITES.items():
        rows = _sample_rows(text.split("\n")).values()
        if 2 * sum(bool(pattern.search(row)) for row in rows) >= max(len(rows), 1):
            text = rewrite(text)
            rewrites.append(rewrite)
    layout = _find_delimited_layout(text.split("\n"))
    if layout and layout.separator is None and not layout.names:
        # The header may have one name for a date and a time that a blank separates.
        joined_text = _join_date_and_time(text)
        if (other := _find_delimited_layout(joined_text.split("\n"))) and other.names:
            layout, text, rewrites = other, joined_text, [*rewrites, _join_date_and_time]
    if layout and layout.separator is None:
        layout = _find_aligned_layout(text.split("\n"), layout) or layout
    return layout and replace(layout, rewrites=tuple(rewrites))


def _sample_rows(lines: Sequence[str]) -> dict[int, str]:
    return dict(islice(((i, line) for i, line in enumerate(lines) if is_row(line)), SAMPLE_ROWS))


def _find_mode(values: Iterable[int]) -> int:
    """Ties go to the later value, since titles precede rows."""
    return Counter(reversed(list(values))).most_common(1)[0][0]


def _find_delimited_layout(lines: list[str]) -> Layout | None:
    """The layout of the first separator that gives a header, else of the first that gives rows."""
    sample = _sample_rows(lines)
    numeric_rows = {separator: _split_numeric_rows(sample, separator) for separator in SEPARATORS}
    tables = {s: _select_regular_rows(rows) for s, rows in numeric_rows.items() if rows}
    if not tables:
        return None
    if len(tables) > 1 and len(next(iter(tables.get(None, {}).values()), [])) == 1:
        del tables[None]  # "30,40" is two values, not one with a decimal comma.
    max_count = max(map(len, tables.values()))
    separators = [separator for separator, rows in tables.items() if 2 * len(rows) >= max_count]
    # In "1,5 2,5" the blanks separate: they alone leave nothing but numbers.
    separators.sort(key=lambda separator: 2 * _count_numeric_rows(tables[separator]) <= max_count)
    layouts = [_build_layout(lines, numeric_rows[s], s) for s in separators]
    # Tabs that only align columns leave gaps among the names, which blanks do not.
    return min(layouts, key=lambda layout: (not layout.names, "" in layout.names[1:-1]))


def _split_numeric_rows(sample: dict[int, str], separator: str | None) -> dict[int, list[str]]:
    """The cells of each line that holds a number, or only dates, by line index."""
    rows = {index: split_cells(line, separator) for index, line in sample.items()}
    min_width = 1 if separator is None else 2
    return {
        index: cells
        for index, cells in rows.items()
        if len(cells) >= min_width
        and (count_numbers(cells) or all(map(_ISO_DATE.fullmatch, cells)))
    }


def _select_regular_rows(rows: dict[int, list[str]]) -> dict[int, list[str]]:
    width = _find_mode(map(len, rows.values()))
    return {index: cells for index, cells in rows.items() if len(cells) == width}


def _count_numeric_rows(rows: dict[int, list[str]]) -> int:
    return sum(1 < count_numbers(cells) == sum(map(bool, cells)) for cells in rows.values())


def _build_layout(
    lines: list[str], numeric_rows: dict[int, list[str]], separator: str | None
) -> Layout:
    rows = _select_regular_rows(numeric_rows)
    number_counts = {index: count_numbers(cells) for index, cells in rows.items()}
    modal_count = _find_mode(number_counts.values())
    first = next(index for index, count in number_counts.items() if count >= modal_count)
    width = len(rows[first])
    min_width = max(i + 1 for cells in rows.values() for i, cell in enumerate(cells) if cell)
    # Most rows may omit an optional last column.
    max_width = width + any(
        len(c) == width + 1 and count_numbers(c) >= modal_count for c in numeric_rows.values()
    )
    headers = [
        (count_fields(names), is_row(lines[index]), index, names)
        for index in range(first)[-_MAX_HEADER_CANDIDATES:]
        if (names := parse_names(lines[index], separator, range(min_width, max_width + 1)))
    ]
    if headers:
        *_, index, names = max(headers)
        layout = Layout(separator, max(width, len(names)), index + 1, lines[index], names)
        return _add_units(layout, lines, find_name_spans(lines[index]))
    # A line above the first complete row is a title, unless it looks like a damaged row.
    above = {i: split_cells(lines[i], separator) for i in range(first) if is_row(lines[i])}
    damaged = (i for i, cells in above.items() if 2 * count_numbers(cells) >= sum(map(bool, cells)))
    start = next(damaged, first)
    return Layout(separator, width, start, names=parse_column_list(lines[:start], width))


def _add_units(layout: Layout, lines: list[str], spans: Sequence[Span]) -> Layout:
    """Look for units in the lines from the header to the first row."""
    for index in range(layout.start, len(lines))[:_MAX_HEADER_CANDIDATES]:
        if units := parse_units(lines[index], layout.separator, len(layout.names), spans):
            return replace(layout, start=index + 1, units=units)
        if is_row(lines[index]):
            break
    return layout


def _find_aligned_layout(lines: list[str], delimited: Layout) -> Layout | None:
    """A layout by character position, if it explains the header or rows better than blanks do."""
    rows = _sample_rows(lines)
    if max(map(len, rows.values())) > _MAX_FIXED_WIDTH:
        return None
    numeric_rows = _split_numeric_rows(rows, None)
    is_regular = all(
        len(c) == delimited.width for i, c in numeric_rows.items() if i >= delimited.start
    )
    if delimited.names and is_regular and _count_numeric_rows(numeric_rows) == len(numeric_rows):
        return None
    layouts = []
    for index in [i for i in range(delimited.start) if lines[i].strip()][-30:]:
        header = strip_comment_mark(lines[index])[:_MAX_FIXED_WIDTH]
        body = [rows[i] for i in numeric_rows if i > index]
        rules = [parse_rule(strip_comment_mark(line)) for line in lines[index + 1 : index + 3]]
        spans = next(filter(None, rules), None) or infer_spans(header, body)
        names = tuple(split_fixed_width(header, spans)) if len(spans) > 1 else ()
        if not (names and all(names) and is_header(names) and is_row(header)):
            continue
        has_blanks = any(" " in cell for row in body for cell in split_fixed_width(row, spans))
        # Blanks that split the header and every row alike are trusted over the alignment, except
        # in "Source name" above "NGC 1068".
        is_certain = any(rules) or any(name.lower().endswith(" name") for name in names)
        if delimited.names and is_regular and not is_certain and names != delimited.names:
            continue
        layout = Layout(
            None, len(spans), index + 1, lines[index], names, (), tuple(spans), has_blanks
        )
        if count_fields(names) >= count_fields(delimited.names):
            layouts.append(_add_units(layout, lines, spans))
    return max(reversed(layouts), key=lambda layout: count_fields(layout.names), default=None)
