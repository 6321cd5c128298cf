"""Find a table's columns by their aliases, and read their values with their units."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from skysift.arrays import Bools, Floats
from skysift.errors import DataError, FileFormatError
from skysift.events.column_aliases import (
    ALIASES,
    DEGREES_PER,
    GEV_PER,
    identify_ucd,
    parse_label,
    parse_unit,
)
from skysift.option_names import format_option

if TYPE_CHECKING:
    from astropy.table import Table

#: Selects some of a table's column names.
type ColumnFilter = Callable[[Sequence[str]], list[str]]

#: Values that mark a missing one, if they lie far below a column's other values.
_SENTINELS = (-999, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999)


@dataclass(frozen=True)
class Origin:
    """Where a table was read from. It is kept in the table's ``meta["origin"]``."""

    name: str = "the table"
    sha256: str | None = None
    #: The names of all the file's columns, which may be more than were read.
    names: tuple[str, ...] = ()
    has_header: bool = True
    #: For text: (row, line) wherever a row is not on the line after the previous row's.
    lines: tuple[tuple[int, int], ...] = ()
    #: For text: the numbers of the comment lines that would be complete rows.
    commented_lines: tuple[int, ...] = ()
    #: The prefix of the keywords that control how the table is read, as in ``catalog_columns``.
    #: None if there are no such keywords.
    option_prefix: str | None = None

    def format_option(self, keyword: str, value: Any = None) -> str:
        return format_option(f"{self.option_prefix or ''}{keyword}", value)

    def format_alternative(self, keyword: str, value: Any) -> str:
        """The end of a message that advises editing the file, if an option has the same effect."""
        has_options = self.option_prefix is not None
        return f", or give {self.format_option(keyword, value)}" if has_options else ""

    def locate_row(self, row: int) -> str:
        if not self.lines:
            return f"{self.name}, row {row + 1}"
        first_row, line = self.lines[bisect_right(self.lines, (row, np.inf)) - 1]
        return f"{self.name}, line {line + row - first_row}"

    def describe_commented_rows(self) -> str | None:
        if not self.commented_lines:
            return None
        return (
            f"a complete row behind a comment mark was not read, on line "
            f"{format_names(list(map(str, self.commented_lines)), 10)} "
            f"({len(self.commented_lines):,} in all): put a name that starts with # in quotes"
        )


def get_origin(table: Table) -> Origin:
    origin = table.meta.get("origin")
    origin = origin if isinstance(origin, Origin) else Origin()
    return replace(origin, names=tuple(dict.fromkeys([*origin.names, *table.colnames])))


@dataclass(frozen=True)
class Column:
    """One column of a table, with what its name, its metadata or the user says of its unit."""

    table: Table
    name: str
    unit: str | None
    log: bool

    @property
    def origin(self) -> Origin:
        return get_origin(self.table)

    @property
    def cells(self) -> np.ndarray:
        cells = np.asarray(self.table[self.name])
        if cells.ndim == 2 and cells.shape[1] == 1:
            return cells[:, 0]
        if cells.ndim != 1:
            raise DataError(f"{self}: expected one value per row, found shape {cells.shape[1:]}")
        return cells

    @property
    def cards(self) -> dict[str, Any]:
        """The table's header cards, overridden by the column's own metadata."""
        return {**self.table.meta, **(self.table[self.name].info.meta or {})}

    @property
    def is_main(self) -> bool:
        """Whether its UCD marks it as the table's main column of its kind."""
        return "main" in _get_ucd(self.table, self.name).lower()

    @property
    def is_empty(self) -> bool:
        if self.table[self.name].dtype.kind == "f" and self.table[self.name].shape[1:] != (2,):
            return bool(np.isnan(self.to_floats()).all())
        return bool(np.all(getattr(self.table[self.name], "mask", False)))

    def __str__(self) -> str:
        return f"{self.origin.name}, column {self.name}"

    def to_floats(self) -> Floats:
        """The values without unit conversion, with NaN for missing and non-numeric ones."""
        values = self.to_raw_floats()
        minimum = np.fmin.reduce(values, initial=0)
        if minimum not in _SENTINELS or np.any((values > minimum) & (values < minimum / 2)):
            return values
        return np.where(values == minimum, np.nan, values)

    def to_raw_floats(self) -> Floats:
        """Like `to_floats`, but a sentinel such as -999 keeps its value."""
        cells = self.cells
        try:
            values = cells.astype(float, copy=False)
        except ValueError, TypeError:
            values = np.array([_parse_float(cell) for cell in cells.tolist()])
        missing = np.ravel(getattr(self.table[self.name], "mask", False))
        return np.where(missing, np.nan, values) if missing.any() else values

    def to_texts(self) -> list[str]:
        """The cells as text, with an empty string for a missing value."""
        cells = np.ma.array(
            self.cells, mask=np.ravel(getattr(self.table[self.name], "mask", False))
        )
        decoded = (cell.decode() if isinstance(cell, bytes) else cell for cell in cells.tolist())
        return ["" if cell is None or cell != cell else str(cell).strip() for cell in decoded]

    def to_finite_floats(self) -> Floats:
        """The values without unit conversion. Raises DataError unless all are finite."""
        values = self.to_floats()
        self.require(np.isfinite(values), "a number")
        return values

    def to_degrees(self, default_unit: str | None = "deg") -> Floats:
        """Finite angles in degrees. ``default_unit`` applies where the column states none."""
        return self.to_finite_floats() * self.get_degrees_per_unit(default_unit)

    def to_gev(self, default_unit: str = "GeV") -> Floats:
        """Finite energies in GeV, linear even where the column holds logarithms."""
        if (unit := self.unit or default_unit) not in GEV_PER:
            raise DataError(f"{self}: {unit} is not a unit of energy")
        return (10 ** self.to_finite_floats() if self.log else self.to_finite_floats()) * GEV_PER[
            unit
        ]

    def get_degrees_per_unit(self, default_unit: str | None) -> float:
        unit = self.unit or default_unit
        if unit is None or unit not in DEGREES_PER or self.log:
            cause = f"{'log ' * self.log}{unit} is not one of {', '.join(DEGREES_PER)}"
            raise FileFormatError(
                f"{self}: {cause if unit else 'no unit is stated'}: state the unit in the header, "
                "as in NAME[deg] or NAME[rad]"
                + self.origin.format_alternative("columns", {"FIELD": f"{self.name}:UNIT"})
            )
        return DEGREES_PER[unit]

    def require(self, valid: Bools, expected: str, advice: str = "") -> None:
        """Raise DataError for the first invalid cell, naming its file, line and column."""
        if valid.all():
            return
        row = int(np.argmin(valid))
        cell = str(self.table[self.name][row]).strip()[:40]
        actual = "an empty or NaN value" if cell in ("", "--", "nan") else repr(cell)
        if _parse_float(cell) in _SENTINELS:
            actual += " (a mark of a missing value)"
        if "," in cell:
            actual += " (is the comma a decimal mark? write a point)"
        others = np.count_nonzero(~valid) - 1
        raise DataError(
            f"{self.origin.locate_row(row)}, column {self.name}: {actual} is not {expected}"
            + (f", nor are {others:,} more" if others else "")
            + advice
        )


def _parse_float(cell: Any) -> float:
    try:
        return float(cell.removesuffix("\N{DEGREE SIGN}") if isinstance(cell, str) else cell)
    except ValueError, TypeError:
        return np.nan


def get_column(table: Table, choice: str | int) -> Column:
    """The column that a user names: a name in any case or a number from 1, and maybe ``:UNIT``."""
    origin = get_origin(table)
    name, unit = match_name(origin.names, str(choice)), ""
    if name is None:
        requested, _, unit = str(choice).partition(":")
        name = match_name(origin.names, requested)
    if name is None or name not in table.colnames:
        raise FileFormatError(
            f"{origin.name} has no column {choice}; it has {format_names(origin.names)}"
        )
    label = parse_label(name)
    metadata_unit, metadata_log = parse_unit(str(getattr(table[name], "unit", None) or ""))
    column = Column(table, name, metadata_unit or label.unit, metadata_log or label.log)
    if unit:
        stated_unit, stated_log = parse_unit(unit)
        return replace(column, unit=stated_unit, log=stated_log or column.log)
    return column


def match_name(names: Collection[str], requested: str) -> str | None:
    """Match ``requested`` exactly, as a position from 1, or uniquely up to case and unit."""
    if requested in names:
        return requested
    if requested.isdecimal():
        return dict(enumerate(names, 1)).get(int(requested))
    for normalize in (str.lower, lambda name: name.partition("[")[0].strip().lower()):
        matches = [name for name in names if normalize(name) == requested.strip().lower()]
        if len(matches) == 1:
            return matches[0]
    return None


def find_aliased_columns(table: Table, aliases: Iterable[str]) -> list[Column]:
    """The columns with any of these names, whatever their case, punctuation, unit or logarithm."""
    keys = {parse_label(alias).key for alias in aliases}
    return [get_column(table, name) for name in table.colnames if parse_label(name).key in keys]


def find_tagged_columns(table: Table, field: str) -> list[Column]:
    """The columns whose UCD describes a field."""
    return [
        get_column(table, n) for n in table.colnames if identify_ucd(_get_ucd(table, n)) == field
    ]


def _get_ucd(table: Table, name: str) -> str:
    return str((table[name].info.meta or {}).get("ucd") or "")


def find_column(table: Table, field: str, aliases: Iterable[str] | None = None) -> Column | None:
    """The one column that holds a field, or None. Several candidates are an error.

    The fields of events (``ra``, ``energy``, ...) have built-in aliases.
    """
    tagged = [] if aliases is not None else find_tagged_columns(table, field)
    main = [column for column in tagged if column.is_main]
    aliased = (find_aliased_columns(table, g) for g in ([aliases] if aliases else ALIASES[field]))
    # A UCD that is not marked as the main one may describe another quantity of the same kind.
    for candidates in (main, *aliased, tagged[: len(tagged) == 1]):
        if candidates:
            return select_unique_column(candidates, field)
    return None


def select_unique_column(candidates: list[Column], field: str) -> Column:
    first, *others = candidates
    if all(np.array_equal(first.cells, other.cells) for other in others):
        return first
    # The error that Selectfit adds supersedes the one that the file had.
    added = [column for column in candidates if column.name in ("error", "error[deg]")]
    if field == "error" and added:
        return added[-1]
    raise FileFormatError(
        f"{first.origin.name}: {' and '.join(column.name for column in candidates)} could each be "
        f"{field}: rename one{first.origin.format_alternative('columns', {field: 'NAME'})}"
    )


def format_names(names: Collection[str], max_count: int = 30) -> str:
    return ", ".join(list(names)[:max_count]) + (", ..." if len(names) > max_count else "")
