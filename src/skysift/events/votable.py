"""A VOTable, with each column's COOSYS and TIMESYS, which Astropy's table reader discards."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from skysift.events.archives import select_table
from skysift.events.columns import ColumnFilter

if TYPE_CHECKING:
    from astropy.table import Table

_NAMED_ORIGINS = {"MJD-origin": {"MJDREF": 0.0}, "JD-origin": {"JDREF": 0.0}}


def read_votable(content: Any, path: Path, part: str | None, select_columns: ColumnFilter) -> Table:
    """COOSYS and TIMESYS are stored in ``meta`` as the equivalent FITS cards."""
    from astropy.io import votable

    document = votable.parse(content)
    elements = {e.name or e.ID or f"table{n}": e for n, e in enumerate(document.iter_tables(), 1)}
    element = elements[select_table(path, elements, part)]
    table = element.to_table(use_names_over_ids=True)
    coordinate_systems = {system.ID: system for system in document.iter_coosys()}
    time_systems = {system.ID: system for system in document.iter_timesys()}
    fields = element.fields
    # Older files state one COOSYS for the whole table, and no field refers to it.
    if len(coordinate_systems) == 1 and all(f.ref not in coordinate_systems for f in fields):
        (system,) = coordinate_systems.values()
        if "gal" not in str(system.system).lower():
            table.meta |= _convert_coosys(system)
    for field, column in zip(fields, table.itercols(), strict=True):
        if field.ref in coordinate_systems:
            column.meta |= _convert_coosys(coordinate_systems[field.ref])
        elif field.ref in time_systems:
            system = time_systems[field.ref]
            column.meta["TIMESYS"] = system.timescale or "UTC"
            if system.timeorigin is not None:
                column.meta |= _NAMED_ORIGINS.get(system.timeorigin, {"JDREF": system.timeorigin})
    return table


def _convert_coosys(system: Any) -> dict[str, str]:
    cards = {"RADESYS": (system.system or "").removeprefix("eq_")}
    return cards | ({"EQUINOX": system.equinox} if system.equinox else {})
