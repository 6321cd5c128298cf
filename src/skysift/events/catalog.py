"""Read a catalogue of candidate sources."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.errors import ConfigurationError, DataError
from skysift.events.column_aliases import identify_field, parse_label
from skysift.events.columns import Column, find_tagged_columns, get_column, get_origin, match_name
from skysift.events.read_options import OPTIONAL_FIELDS, ReadOptions
from skysift.events.sample import read_sample
from skysift.events.tables import read_table
from skysift.option_names import format_option

if TYPE_CHECKING:
    from astropy.table import Table

_FIELDS = ("name", "ra", "dec", "l", "b", "mjd", "error")
#: Patterns for the normalised heading of the name column, in order of preference.
_NAME_PATTERNS = (
    "name",
    "(source|src|object|obj|target)(name)?|mainid",
    "(?!file).*name.*|designation|identifier",
    "(source|src|object|obj|target)?id",
)


@dataclass(frozen=True, eq=False)
class Catalog:
    names: tuple[str, ...]
    ra_deg: Floats
    dec_deg: Floats
    #: The whole table, and each source's row in it.
    table: Table
    rows: Ints
    weights: Floats | None = None
    #: Sentences on the rows that were not read.
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.names)


def read_catalog(
    source: Any,
    weight_column: str | int | None = None,
    *,
    catalog_columns: Mapping[str, str | int | None] | None = None,
    catalog_angles: str | None = None,
    catalog_skip_bad_rows: bool = False,
) -> Catalog:
    """Sources from any table with equatorial or Galactic columns. Unnamed ones are numbered.

    The keywords are those of `search`, and mean what `read_events`' do without the prefix.
    """
    choices = {
        identify_field(f) or f.strip().lower(): str(c).strip()
        for f, c in (catalog_columns or {}).items()
    }
    if unknown_fields := choices.keys() - _FIELDS:
        raise ConfigurationError(
            f"{format_option('catalog_columns')} takes {', '.join(_FIELDS)}, "
            f"not {', '.join(sorted(unknown_fields))}"
        )
    name_choice = choices.pop("name", None)

    def select_text(names: Sequence[str]) -> list[str]:
        requested = name_choice and match_name(names, name_choice)
        return [name for name in names if name == requested or _rank_heading(name) is not None]

    table = read_table(source, select_text=select_text)
    origin = table.meta["origin"] = replace(get_origin(table), option_prefix="catalog_")
    choices |= dict.fromkeys(OPTIONAL_FIELDS, "none")
    options = ReadOptions(choices, catalog_angles, skip_bad_rows=catalog_skip_bad_rows)
    positions = read_sample(table, options)
    if not len(positions):
        raise DataError(f"{origin.name} has no row with a valid position")
    names = _read_names(table, name_choice)
    weights = None
    if weight_column is not None:
        weights = _read_weights(get_column(table, weight_column), positions.row)
    notes = [origin.describe_commented_rows()]
    if skipped_count := len(table) - len(positions):
        notes.append(
            f"{skipped_count:,} of {len(table):,} rows have no valid position and were skipped"
        )
    return Catalog(
        tuple(names[row] or f"source {row + 1}" for row in positions.row.tolist()),
        positions.ra_deg,
        positions.dec_deg,
        table,
        positions.row,
        weights,
        tuple(f"{origin.name}: {note}." for note in notes if note),
    )


def _rank_heading(heading: str) -> int | None:
    key = parse_label(heading).key if not identify_field(heading) else ""
    return next((i for i, pattern in enumerate(_NAME_PATTERNS) if re.fullmatch(pattern, key)), None)


def _read_names(table: Table, choice: str | None) -> list[str]:
    """Each row's name, or an empty string."""
    if choice is not None:
        return (
            [""] * len(table) if choice.lower() == "none" else get_column(table, choice).to_texts()
        )
    tagged = find_tagged_columns(table, "name")
    ranks = {name: rank for name in table.colnames if (rank := _rank_heading(name)) is not None}
    columns = [column for column in tagged if column.is_main]
    columns += [
        *(get_column(table, name) for name in sorted(ranks, key=ranks.__getitem__)),
        *tagged,
    ]
    candidates = [column.to_texts() for column in columns if table[column.name].ndim == 1]
    # A first column of distinct labels is a name under any heading, such as PSR or 4FGL.
    first = get_column(table, table.colnames[0])
    if table[first.name].ndim == 1 and not identify_field(first.name):
        labels = first.to_texts()
        if len(set(labels)) == len(labels) and np.isnan(first.to_raw_floats()).all():
            candidates.append(labels)
    return min(filter(any, candidates), key=_is_running_number, default=[""] * len(table))


def _is_running_number(texts: list[str]) -> bool:
    return all(re.fullmatch(r"0|[1-9]\d{0,5}", text) for text in texts)


def _read_weights(column: Column, rows: np.ndarray) -> Floats:
    weights = column.to_floats()
    is_skipped = np.isin(np.arange(len(weights)), rows, invert=True)
    column.require((weights >= 0) & (weights < np.inf) | is_skipped, "a weight of zero or more")
    if not weights[rows].any():
        raise DataError(f"{column}: every weight is zero")
    return weights[rows]
