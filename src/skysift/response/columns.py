"""The columns of response tables, and the options that follow their file names."""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.errors import FileFormatError
from skysift.events.column_aliases import parse_label
from skysift.events.columns import (
    Column,
    find_column,
    format_names,
    get_column,
    get_origin,
    select_unique_column,
)
from skysift.events.tables import split_part
from skysift.specs import parse_pairs

if TYPE_CHECKING:
    from astropy.table import Table

type FilePath = str | os.PathLike[str]
type Bounds = tuple[Column, Column]

TRUE_ENERGY = ("E_nu", "E_true", "true_E", "true_energy", "energy_true", "nu_energy", "energy_nu")
DECLINATION = ("Dec_nu", "Dec", "declination", "true_dec", "dec_true")

_BOUND_MARKERS = {
    "min": re.compile(r"(?<!arc)min|lower|low|lo(?!g)", re.IGNORECASE),
    "max": re.compile(r"max|upper|high|hi", re.IGNORECASE),
}


def split_options(source: FilePath, keywords: Collection[str]) -> tuple[FilePath, dict[str, str]]:
    """Separate ``FILE:NAME,key=value`` into ``FILE:NAME`` and the options."""
    path, part = split_part(source)
    items = (part or "").split(",")
    if not (pairs := [item for item in items if "=" in item]):
        return source, {}
    options = parse_pairs(",".join(pairs), f"the options after {path}:", optional=keywords)
    return ":".join([str(path), *(item for item in items if item not in pairs)]), options


def append_option(source: FilePath, pair: str) -> str:
    return f"{source}{',' if split_part(source)[1] else ':'}{pair}"


def require_column(table: Table, *aliases: str, consequence: str = "") -> Column:
    if (column := find_column(table, aliases[0], aliases)) is None:
        raise _make_missing_error(table, aliases[0] + consequence)
    return column


def find_bounds(table: Table, *aliases: str) -> Bounds | None:
    """A quantity's lower and upper bin edges: ``E_min``, ``logEmin``, ``log10(E/GeV)_lo``, ..."""
    low, high = (_find_bound(table, aliases, end) for end in _BOUND_MARKERS)
    if low and high:
        return low, high
    if low or high:
        raise _make_missing_error(table, f"{aliases[0]}_{'max' if low else 'min'}")
    return None


def require_bounds(table: Table, *aliases: str) -> Bounds:
    if (bounds := find_bounds(table, *aliases)) is None:
        raise _make_missing_error(table, f"{aliases[0]}_min or log10({aliases[0]})_min")
    return bounds


def find_bins(bounds: Bounds, low: Floats, high: Floats) -> tuple[Floats, Ints]:
    """The edges of contiguous bins, and each row's bin, from the values of ``bounds``."""
    lower_edges, bins = np.unique(low, return_inverse=True)
    edges = np.append(lower_edges, high.max())
    is_contiguous = np.abs(high - edges[bins + 1]) < 0.01 * np.diff(edges)[bins]
    bounds[1].require(is_contiguous, "the start of the next bin")
    return edges, bins


def describe_columns(*columns: Column, default_unit: str) -> str:
    unit = columns[0].unit or f"{default_unit}, by default"
    return f"{' and '.join(column.name for column in columns)} ({'log10 ' * columns[0].log}{unit})"


def _find_bound(table: Table, aliases: Collection[str], end: str) -> Column | None:
    keys, candidates = {parse_label(alias).key for alias in aliases}, []
    for name in table.colnames:
        quantity, marker_count = _BOUND_MARKERS[end].subn("", name, count=1)
        if marker_count and (label := parse_label(quantity.strip("_ "))).key in keys:
            column = get_column(table, name)
            candidates.append(
                replace(column, unit=column.unit or label.unit, log=column.log or label.log)
            )
    return select_unique_column(candidates, f"{next(iter(aliases))}_{end}") if candidates else None


def _make_missing_error(table: Table, column_name: str) -> FileFormatError:
    return FileFormatError(
        f"{get_origin(table).name} has no column {column_name}; "
        f"it has {format_names(table.colnames)}"
    )
