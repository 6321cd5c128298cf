"""Convert columns of text cells to numbers, with either decimal mark and digit grouping."""

import re
from collections.abc import Iterable

import numpy as np

from skysift.events.text.layout import SAMPLE_ROWS

_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-", "--", "---"}
_MAX_FIXED_LENGTH = 100
#: For each decimal mark: a number, with or without groups of thousands.
_STYLES = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:[ed][-+]?\d+)?",
        re.I,
    )
    for mark, group in (".,", ",.")
}


def parse_plain(cells: np.ndarray) -> np.ndarray | None:
    """Integers or floats, if every cell is one in Python's notation."""
    for dtype in (np.int64, np.float64):
        try:
            return cells.astype(dtype)
        except ValueError, OverflowError:
            continue
    return None


def detect_decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that the cells prove: 1,5 proves a comma, but 1,500 proves nothing."""
    fits = ([mark for mark, style in _STYLES.items() if style.fullmatch(cell)] for cell in cells)
    return {marks[0] for marks in fits if len(marks) == 1}


def convert_cells(cells: np.ndarray, file_marks: set[str]) -> np.ndarray:
    """A column as numbers if possible. Otherwise as text, so that an error can quote the cell."""
    if file_marks != {","}:
        plain = parse_plain(np.where(cells == "", "nan", cells))
        if plain is not None:
            return plain
    normalized = texts = [cell.strip() for cell in cells]
    marks = detect_decimal_marks(texts[:SAMPLE_ROWS]) or file_marks
    if len(marks) == 1:
        (mark,) = marks
        is_number = _STYLES[mark].fullmatch
        translation = str.maketrans(mark + "dD", ".ee", ".,' ".replace(mark, ""))
        if any(is_number(text) and text[-1:].isdigit() for text in texts[:SAMPLE_ROWS]):
            normalized = [t.translate(translation) if is_number(t) else t for t in texts]
    filled = ["nan" if text.lower() in _MISSING else text for text in normalized]
    if (numbers := parse_plain(np.array(filled, object))) is not None:
        return numbers
    is_numeric = [parse_plain(np.array([t], object)) is not None for t in normalized[:SAMPLE_ROWS]]
    return to_text_array(normalized if np.mean(is_numeric) >= 0.5 else texts)


def to_text_array(cells: Iterable[str]) -> np.ndarray:
    texts = [cell.strip() for cell in cells]
    # One long cell would make every cell of a fixed-width array as long.
    return np.array(texts, str if max(map(len, texts), default=0) <= _MAX_FIXED_LENGTH else object)


class ColumnBuilder:
    """Joins the blocks of a column. Numbers of one type grow in place, without a second copy."""

    def __init__(self) -> None:
        self._parts: list[np.ndarray] = []
        self._buffer, self._dtype = bytearray(), np.dtype(float)

    def append(self, values: np.ndarray) -> None:
        if values.dtype != self._dtype:
            self._flush()
        if values.dtype.kind in "if":
            self._dtype = values.dtype
            self._buffer += values.tobytes()
        else:
            self._parts.append(values)

    def build(self) -> np.ndarray:
        """The column, as text if any block is text."""
        self._flush()
        parts, self._parts = self._parts or [np.empty(0)], []
        if any(part.dtype.kind not in "if" for part in parts):
            parts = [
                np.where(np.isnan(p), "", p.astype(str)) if p.dtype.kind in "if" else p
                for p in parts
            ]
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def _flush(self) -> None:
        if self._buffer:
            self._parts.append(np.frombuffer(self._buffer, self._dtype))
            self._buffer = bytearray()
