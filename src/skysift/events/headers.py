"""What a table's header cards say about its exposure."""

import re
from typing import TYPE_CHECKING

from skysift.errors import DataError
from skysift.events.columns import get_origin
from skysift.option_names import format_option

if TYPE_CHECKING:
    from astropy.table import Table

_SATELLITES = re.compile(r"GLAST|FERMI|AGILE|C?GRO|EGRET|INTEGRAL|SWIFT|DAMPE|CALET|COSI|AMS")
_POINTED = re.compile(r"H\.?E\.?S\.?S|MAGIC|VERITAS|CTA|LST|FACT|XMM|CHANDRA|NUSTAR|EROSITA")
# These survive when a Fermi-LAT file is saved in a format without header cards.
_FERMI_COLUMNS = ("EARTH_AZIMUTH_ANGLE", "CONVERSION_TYPE")
#: In a result's table of events: what the search knew of them, and the table does not hold.
LACKS_CARD = "LACKS"


def detect_uneven_exposure(table: Table) -> str | None:
    """The evidence, if any, that the exposure is not uniform in RA, worded to follow "it is"."""
    header = table.meta
    telescope = str(header.get("TELESCOP", "")).strip()
    if _SATELLITES.match(telescope.upper()):
        return f"from a satellite (TELESCOP = {telescope})"
    if _POINTED.match(telescope.upper()):
        return f"from a pointed telescope (TELESCOP = {telescope})"
    if "RA_PNT" in header and str(header.get("OBS_MODE", "")).strip().upper() != "DRIFT":
        return f"from a pointed observation (RA_PNT = {header['RA_PNT']})"
    for name in get_origin(table).names:
        if name.upper().startswith(_FERMI_COLUMNS):
            return f"from a satellite (it has Fermi-LAT's column {name})"
    return None


def check_not_searched_events(table: Table) -> None:
    if lacking := table.meta.get(LACKS_CARD):
        raise DataError(
            f"{get_origin(table).name} is part of a result, and a search of it would lose its "
            f"{lacking}: read the event files again, or give analysis.toml as "
            + format_option("config")
        )
