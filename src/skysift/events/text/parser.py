"""Parse the blocks of a text table, with the layout and column types of its first rows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np

from skysift.errors import FileFormatError
from skysift.events.column_aliases import parse_unit
from skysift.events.columns import ColumnFilter, Origin
from skysift.events.text.blocks import MAX_LINES_PER_CELL, Block
from skysift.events.text.cells import COMMENT, count_numbers, is_row, strip_comment_mark
from skysift.events.text.layout import SAMPLE_ROWS, Layout, find_layout
from skysift.events.text.numbers import (
    ColumnBuilder,
    convert_cells,
    detect_decimal_marks,
    parse_plain,
    to_text_array,
)
from skysift.limits import check_limit

if TYPE_CHECKING:
    from astropy.table import Table

MAX_COLUMNS = 10_000
_ZERO = re.compile(r"0(\.0*)?([eE][-+]?0+)?")
_SUMMARY = re.compile(r'[\s,;"]*(grand )?(totals?|sum|mean|average)\b', re.IGNORECASE)
_DIGIT_START = re.compile(r"[ -]*+[0-9]")
_NON_DIGIT_START = re.compile(r"\n[ -]*+[^0-9]")
_OPEN_QUOTE = re.compile(r'(?:^|[,;\t])"(?:[^"]|"")*+$')


@dataclass
class _Rows:
    """The rows of one block."""

    lines: list[str] = field(default_factory=list)
    #: The row index and line number at which each run of consecutive lines starts.
    runs: list[tuple[int, int]] = field(default_factory=list)
    #: The comment lines, by line number.
    comments: dict[int, str] = field(default_factory=dict)

    def drop_lines(self, suffixes: tuple[str, ...]) -> None:
        """Remove the rows that end in one of ``suffixes``. The others keep their line numbers."""
        kept = np.array([i for i, s in enumerate(self.lines) if not s.endswith(suffixes)], int)
        first_rows, first_lines = np.array(self.runs, int).reshape(-1, 2).T
        numbers = kept + (first_lines - first_rows)[first_rows.searchsorted(kept, "right") - 1]
        starts = np.flatnonzero(np.diff(numbers, prepend=-1) != 1)
        self.runs = list(zip(starts.tolist(), numbers[starts].tolist(), strict=True))
        self.lines = [self.lines[i] for i in kept.tolist()]


class TextParser:
    """``select_columns`` chooses the columns to load, and ``select_text`` those that stay text."""

    def __init__(
        self,
        head: Block,
        name: str,
        select_columns: ColumnFilter = list,
        select_text: ColumnFilter = lambda names: [],
    ) -> None:
        if (layout := find_layout(_join_quoted_lines(head.text))) is None:
            raise FileFormatError(f"{name} has no rows of numbers")
        check_limit(f"columns in {name}", layout.width, MAX_COLUMNS)
        self.name, self.layout, self.names = name, layout, _make_unique_names(layout)
        # With no column, the table would lose its length.
        selected, text_names = set(select_columns(self.names)), set(select_text(self.names))
        self._selected = [i for i, name in enumerate(self.names) if name in selected] or [0]

        rows = [layout.split_row(line) for line in self._find_rows(head).lines[:SAMPLE_ROWS]]
        sample = self._transpose(rows)
        zeros = {cell for cell in sample[-1] if _ZERO.fullmatch(cell)}
        self._zero_suffixes = tuple((layout.separator or " ") + cell for cell in zeros)
        self._number_counts = [count_numbers(cells) for cells in sample]
        self._is_text = [
            name in text_names or _is_text_column(cells)
            for name, cells in zip(self.names, sample, strict=True)
        ]
        self._marks = detect_decimal_marks(
            cell
            for cells, is_text in zip(sample, self._is_text, strict=True)
            if not is_text
            for cell in cells
        )
        self._min_width = self._find_min_width(sample)
        # NumPy parses decimal commas once they are replaced, which must not alter any text.
        self._replaces_commas = (
            self._marks == {","} and layout.separator != "," and not any(self._is_text)
        )
        self._dtypes = [self._infer_dtype(index, cells) for index, cells in enumerate(sample)]

    def parse(self, blocks: Iterable[Block], weight_name: str | None = None) -> Table:
        """If the last column is ``weight_name``, rows in which it is zero may be omitted."""
        from astropy.table import Table

        zero_suffixes = self._zero_suffixes if self.names[-1] == weight_name else ()
        builders = {index: ColumnBuilder() for index in self._selected}
        runs, commented_rows, row_count, last_row = [], [], 0, ""
        for block in blocks:
            rows = self._find_rows(block)
            if zero_suffixes:
                rows.drop_lines(zero_suffixes)
            runs += [(row_count + row, line_number) for row, line_number in rows.runs]
            commented_rows += [n for n, line in rows.comments.items() if self._is_complete(line)]
            if rows.lines:
                row_count, last_row = row_count + len(rows.lines), rows.lines[-1]
                for index, values in self._parse_rows(rows).items():
                    builders[index].append(values)
            if block.is_last and _SUMMARY.match(last_row):
                location = Origin(self.name, lines=tuple(runs)).locate_row(row_count - 1)
                raise FileFormatError(f"{location} sums up the rows above it: start it with #")
        origin = Origin(
            self.name, None, self.names, bool(self.layout.names), tuple(runs), tuple(commented_rows)
        )
        columns = {self.names[index]: builder.build() for index, builder in builders.items()}
        table = Table(columns, meta={"origin": origin}, copy=False)
        for name, text in zip(self.names, self.layout.units, strict=False):
            if name in columns:
                unit, log = parse_unit(text)
                table[name].unit = f"dex({unit or ''})" if log else unit
        return table

    def _find_rows(self, block: Block) -> _Rows:
        text, layout, rows = _join_quoted_lines(block.text), self.layout, _Rows()
        for rewrite in layout.rewrites:
            text = rewrite(text)
        lines = text.split("\n")
        start = max(layout.start + 1 - block.first_line_number, 0)
        # Nearly every row starts with a digit, which one search of the block can confirm.
        has_other_lines = _NON_DIGIT_START.search(text) or not _DIGIT_START.match(text)
        first = start if has_other_lines else max(start, len(lines) - 1)
        skipped = [
            index
            for index, line in enumerate(lines[first:], first)
            if not _DIGIT_START.match(line) and (line == layout.header_line or not is_row(line))
        ]
        for before, stop in zip([start - 1, *skipped], [*skipped, len(lines)], strict=True):
            if stop > before + 1:
                rows.runs.append((len(rows.lines), block.first_line_number + before + 1))
                rows.lines += lines[before + 1 : stop]
        rows.comments = {
            block.first_line_number + i: lines[i] for i in skipped if COMMENT.match(lines[i])
        }
        return rows

    def _transpose(self, rows: Sequence[list[str]]) -> list[np.ndarray]:
        width = self.layout.width
        padded = [(cells + [""] * width)[:width] for cells in rows]
        return list(np.array(padded, object).reshape(-1, width).T)

    def _find_min_width(self, sample: list[np.ndarray]) -> int:
        """The number of cells that a row must have, so that a truncated row is an error.

        A last column is optional if it is text, or if its position is certain and other rows
        omit it too.
        """
        layout = self.layout
        width = len(layout.names) or layout.width
        min_blank_count = 1 if layout.spans else 2 if layout.separator else np.inf
        while width > 1 and np.count_nonzero(sample[width - 1][:-1] == "") >= min_blank_count:
            width -= 1
        is_flag = width == layout.width > 1 and not self._number_counts[-1]
        return width - is_flag

    def _infer_dtype(self, index: int, cells: np.ndarray) -> Any:
        if index not in self._selected:
            return "U1"  # Unlike usecols, this still checks the number of cells.
        values = convert_cells(cells, self._marks) if self._replaces_commas else parse_plain(cells)
        is_numeric = values is not None and values.dtype.kind in "if" and not self._is_text[index]
        return values.dtype if values is not None and is_numeric else object

    def _is_complete(self, comment: str) -> bool:
        """Whether a comment has a number in every numeric column, and so may be a row."""
        cells = self.layout.split_row(strip_comment_mark(comment))
        max_count = max(self._number_counts)
        numeric = [
            cell
            for cell, count, is_text in zip(cells, self._number_counts, self._is_text, strict=False)
            if count == max_count and not is_text
        ]
        has_width = self._min_width <= len(cells) <= self.layout.width
        return has_width and count_numbers(numeric) == len(numeric) > 0

    def _parse_rows(self, rows: _Rows) -> dict[int, np.ndarray]:
        """Try the fastest parser first, so that an irregular cell slows only its own block."""
        columns = None
        if self._marks != {","}:
            columns = self._load(rows.lines, self._dtypes)
        elif self._replaces_commas and "." not in (text := "\n".join(rows.lines)):
            columns = self._load(text.replace(",", ".").split("\n"), self._dtypes)
        columns = columns or self._load(rows.lines, [object] * self.layout.width)
        columns = columns or self._transpose(self._split_rows(rows))
        return {index: self._convert(columns[index], index) for index in self._selected}

    def _convert(self, cells: np.ndarray, index: int) -> np.ndarray:
        if self._is_text[index]:
            return to_text_array(cells)
        return convert_cells(cells, self._marks) if cells.dtype == object else cells

    def _load(self, lines: list[str], dtypes: list[Any]) -> list[np.ndarray] | None:
        if self.layout.has_blanks_in_cells:
            return None
        dtype = np.dtype([("", column_dtype) for column_dtype in dtypes])
        try:
            records = np.loadtxt(lines, dtype, None, self.layout.separator, quotechar='"', ndmin=1)
        except ValueError:
            return None
        return [records[name] for name in dtype.names or ()] if len(records) == len(lines) else None

    def _split_rows(self, rows: _Rows) -> list[list[str]]:
        cell_lists = list(map(self.layout.split_row, rows.lines))
        for row, cells in enumerate(cell_lists):
            if len(cells) < self._min_width or any(cells[self.layout.width :]):
                raise FileFormatError(
                    f"{Origin(self.name, lines=tuple(rows.runs)).locate_row(row)}: expected "
                    f"{self.layout.width} fields, found {len(cells)} in "
                    f"{rows.lines[row].strip()[:60]!r}: correct the line, or start it with #"
                )
        return cell_lists


def _is_text_column(cells: np.ndarray) -> bool:
    """Whether no cell starts like a number, and some cell is not a mark of a missing value."""
    is_numeric = convert_cells(cells, {"."}).dtype.kind in "if"
    return not (is_numeric or any(cell.lstrip("+-.")[:1].isdigit() for cell in cells))


def _join_quoted_lines(text: str) -> str:
    """Put each quoted cell with line breaks on one line. Empty lines keep the line numbers."""
    if '"' not in text:
        return text
    lines = text.split("\n")
    for start, line in enumerate(lines):
        if line.count('"') % 2 and _OPEN_QUOTE.search(line) and is_row(line):
            following = lines[start + 1 : start + MAX_LINES_PER_CELL]
            count = next((n for n, later in enumerate(following, 1) if later.count('"') % 2), 0)
            if count and _OPEN_QUOTE.search(following[count - 1]) is None:
                joined = " ".join([line, *following[:count]])
                lines[start : start + count + 1] = [joined, *[""] * count]
    return "\n".join(lines)


def _make_unique_names(layout: Layout) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for number, name in zip_longest(range(1, layout.width + 1), layout.names):
        name = name or f"col{number}"
        # A trailing underscore keeps the alias, so that a duplicate is reported as ambiguous.
        while name in names:
            name += "_"
        names[name] = None
    return tuple(names)
