"""Time scales, and the FITS keywords that give a count of time its reference and unit."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from skysift.arrays import Floats
from skysift.events.column_aliases import parse_unit

if TYPE_CHECKING:
    from astropy.table import Table

DAY_S = 86400.0
JD_AT_MJD_ZERO = 2400000.5
# TDB differs from TT by under 2 ms, and UT1 from UTC by under 1 s.
_SECONDS_AHEAD_OF_TAI = {
    **dict.fromkeys(["TT", "TDT", "ET", "TDB"], 32.184),
    **{"TAI": 0.0, "IAT": 0.0, "GPS": -19.0},
}
_UTC_NAMES = ("UTC", "UT", "UT1", "GMT", "UNKNOWN", "")
TIME_SCALES = (*_SECONDS_AHEAD_OF_TAI, "TCB", "TCG", "UTC", "UT1", "GMT", "LOCAL")


def get_scale(cards: Mapping[str, Any]) -> str:
    """TIMESYS, without any realisation such as the (TAI) in TT(TAI)."""
    return str(cards.get("TIMESYS", "UTC")).partition("(")[0].strip().upper()


def convert_to_utc(mjd: Floats, scale: str) -> Floats:
    """Raises ValueError for an unknown scale.

    Leap seconds come from ERFA's table: Astropy's Time is slower, and may query the network.
    """
    if scale in _UTC_NAMES:
        return mjd
    if scale in ("TCB", "TCG"):
        from astropy.time import Time

        times = Time(np.nan_to_num(mjd), format="mjd", scale=scale.lower())
        days = (times.tdb if scale == "TCB" else times.tt).mjd
        return convert_to_utc(np.where(np.isfinite(mjd), days, np.nan), "TT")
    if scale not in _SECONDS_AHEAD_OF_TAI:
        raise ValueError(f"the time scale {scale} cannot be converted to UTC")
    import erfa

    leaps = erfa.leap_seconds.get()
    starts = erfa.cal2jd(leaps["year"], leaps["month"], 1)[1] + leaps["tai_utc"] / DAY_S
    tai = mjd - _SECONDS_AHEAD_OF_TAI[scale] / DAY_S
    tai -= leaps["tai_utc"][np.searchsorted(starts[1:], tai, side="right")] / DAY_S
    return tai


def find_reference_mjd(cards: Mapping[str, Any]) -> float | None:
    """The time at which a count is zero, in the scale of TIMESYS. MJDREF takes precedence over
    JDREF, and that over DATEREF."""
    if (reference := _get_split_card(cards, "MJDREF")) is None:
        if (julian_date := _get_split_card(cards, "JDREF")) is not None:
            reference = julian_date - JD_AT_MJD_ZERO
        elif "DATEREF" in cards:
            from astropy.time import Time

            # TAI has no leap seconds, so the date is converted as it stands.
            reference = Time(str(cards["DATEREF"]).strip(), format="fits", scale="tai").mjd
        else:
            return None
    offset = (_get_split_card(cards, "TIMEZERO") or 0.0) + float(cards.get("TIMEOFFS", 0))
    return reference + offset * compute_days_per_unit(cards.get("TIMEUNIT", "s"))


def compute_days_per_unit(unit: str) -> float:
    from astropy import units

    return float(units.Unit(parse_unit(str(unit))[0] or "s").to("d"))


def _get_split_card(cards: Mapping[str, Any], key: str) -> float | None:
    """A value that may be given as integer and fractional parts, as MJDREFI and MJDREFF."""
    integer_key, fraction_key = key[:7] + "I", key[:7] + "F"
    if integer_key in cards:
        return float(cards[integer_key]) + float(cards.get(fraction_key, 0))
    return float(cards[key]) if key in cards else None


def unpack_times(table: Table) -> None:
    """Replace each Astropy Time column by its MJDs, with the scale in the column's ``meta``."""
    for name, values in list(table.columns.items()):
        if hasattr(values, "jd1"):
            from astropy.table import Column as TableColumn

            mjd = np.where(values.mask, np.nan, np.asarray(values.mjd))
            table[name] = TableColumn(mjd, unit="mjd", meta={"TIMESYS": values.scale})
