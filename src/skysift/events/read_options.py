"""The options for reading one table, and the columns that they select."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from skysift.errors import ConfigurationError
from skysift.events.column_aliases import identify_field
from skysift.events.columns import Column, find_column, get_column, match_name
from skysift.events.directions import FRAMES
from skysift.events.instruments import find_instrument
from skysift.events.times import find_time, is_time_candidate
from skysift.sky.expression import Condition
from skysift.sky.sites import Azimuth, Site

if TYPE_CHECKING:
    from astropy.table import Table

OPTIONAL_FIELDS = ("mjd", "energy", "error")
# Journal tables split each coordinate over several columns, which start with these.
_MRT_FIRST_COLUMNS = {"ra": "RAh", "dec": "DEd"}
_MRT_COLUMNS = {"RAh", "RAm", "RAs", "DE-", "DEd", "DEm", "DEs"}


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    angles: str | None = None
    #: The cuts that are not on position, and the coordinate of each name in those that are.
    conditions: Sequence[Condition] = ()
    coordinates: Mapping[str, str] = field(default_factory=dict)
    local: tuple[Site, Azimuth] | None = None
    skip_bad_rows: bool = False
    #: The unit to convert energies to, where the table's own is known.
    energy_unit: str | None = None

    def select_columns(self, names: Sequence[str]) -> list[str]:
        """The columns that must be loaded."""
        requested = [
            *self.columns.values(),
            *(choice.split(":")[0] for choice in self.columns.values()),
        ]
        requested += [name for condition in self.conditions for name in condition.names]
        required = _MRT_COLUMNS | {match_name(names, choice) for choice in requested}
        required.update(name for name in names if is_time_candidate(name))
        unused = () if self.local or self.conditions else FRAMES["local"]
        return [
            name
            for name in names
            if name in required or identify_field(name) not in (None, *unused)
        ]

    def find_field_column(self, table: Table, name: str) -> Column | None:
        """The column that the user chose for a field, or else the one with an alias of it."""
        choice = self.columns.get(name)
        if choice is None:
            return self._find_aliased_column(table, name)
        if choice.lower() == "none":
            return None
        column = get_column(table, choice)
        if choice[0].isdigit() and (named_field := identify_field(column.name)) not in (None, name):
            option = column.origin.format_option("columns", {name: column.name})
            raise ConfigurationError(
                f"{column} is number {choice}, but its name says {named_field}, not {name}: "
                f"if that is intended, give {option}"
            )
        return column

    def _find_aliased_column(self, table: Table, name: str) -> Column | None:
        if _MRT_FIRST_COLUMNS.get(name) in table.colnames:
            return get_column(table, _MRT_FIRST_COLUMNS[name])
        if name == "instrument":
            return find_instrument(table)
        column = find_time(table) if name == "mjd" else find_column(table, name)
        taken = {match_name(table.colnames, c.partition(":")[0]) for c in self.columns.values()}
        unusable = (
            column is None or column.name in taken or (name in OPTIONAL_FIELDS and column.is_empty)
        )
        return None if unusable else column
