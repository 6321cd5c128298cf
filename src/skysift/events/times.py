"""Event times as Modified Julian Dates in UTC, however a table gives them."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np

from skysift.arrays import Floats
from skysift.errors import FileFormatError, UserError
from skysift.events.column_aliases import ALIASES, parse_label
from skysift.events.columns import (
    Column,
    find_aliased_columns,
    find_tagged_columns,
    get_column,
    select_unique_column,
)
from skysift.events.field import Field
from skysift.events.time_scales import (
    DAY_S,
    JD_AT_MJD_ZERO,
    compute_days_per_unit,
    convert_to_utc,
    find_reference_mjd,
    get_scale,
)
from skysift.option_names import format_option
from skysift.specs import parse_number

if TYPE_CHECKING:
    from astropy.table import Table

UNIX_EPOCH_MJD = 40587.0
_GPS_EPOCH_MJD = 44244.0
_SECONDS_PER = {"ms": 1e-3, "ns": 1e-9}
# Ranges that tell a count's kind where its name does not. MJDs start in 1995, above the serial
# numbers that spreadsheets give to dates.
_TYPICAL_RANGES = {"mjd": (50_000, 80_000), "jd": (2_436_000, 2_480_000), "unix": (9e8, 3e9)}
_YEAR_NAMES = ("year", "yr")
_MONTH_NAMES = ("month", "mon")
_DAY_NAMES = ("doy", "dayofyear", "jd", "jday", "julianday", "day")
# These mark the limits of a run, not the time of an event.
_INTERVAL_PATTERN = re.compile("start|stop|beg|end|min|max|ref|run|first|last")
_DATE_FORMATS = [
    *(mark.join(order) for mark in "/.-" for order in (["%Y", "%m", "%d"], ["%d", "%m", "%Y"])),
    *("%m/%d/%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%Y", "%d-%b-%y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%Y-%b-%d"),
]
_TIME_FORMATS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]


def find_time(table: Table) -> Column | None:
    for group in ALIASES["mjd"]:
        candidates = [
            column for column in find_aliased_columns(table, group) if not _is_day_of_year(column)
        ]
        if candidates:
            return select_unique_column(candidates, "mjd")
    tagged = (c for c in find_tagged_columns(table, "mjd") if _has_known_epoch(c))
    return next(tagged, None) or _find_qualified_mjd(table) or _find_calendar_date(table)


def is_time_candidate(name: str) -> bool:
    """Whether `find_time` may read a column that has none of the field's aliases."""
    key = parse_label(name).key
    return "mjd" in key or key in (*_YEAR_NAMES, *_MONTH_NAMES, *_DAY_NAMES)


def _has_known_epoch(column: Column) -> bool:
    """False for a column such as the year of a position, which has the UCD of a time too."""
    try:
        return bool(read_time_field(column).valid.all())
    except UserError:
        return False


def _find_qualified_mjd(table: Table) -> Column | None:
    """The first complete column of MJDs with a name such as mjd_400 or epoch_mjd."""
    low, high = _TYPICAL_RANGES["mjd"]
    for name in table.colnames:
        key = parse_label(name).key
        if "mjd" in key and not _INTERVAL_PATTERN.search(key) and table[name].ndim == 1:
            column = get_column(table, name)
            if np.all((column.to_floats() > low) & (column.to_floats() < high)):
                return column
    return None


def _find_calendar_date(table: Table) -> Column | None:
    """Dates from complete columns of year and day of the year, or of year, month and day."""
    year, month, day = (
        next(iter(find_aliased_columns(table, names)), None)
        for names in (_YEAR_NAMES, _MONTH_NAMES, _DAY_NAMES)
    )
    if not (year and day):
        return None
    month = month if parse_label(day.name).key == "day" else None
    years, months, days = year.to_floats(), month.to_floats() if month else 1, day.to_floats()
    valid = (years > 1900) & (years < 2200) & (years % 1 == 0) & np.isin(months, range(1, 13))
    if not np.all(valid & (days >= 1) & (days < (32 if month else 367))):
        return None
    month_starts = (12 * (years - 1970) + months - 1).astype(np.int64).astype("datetime64[M]")
    name = " + ".join(column.name for column in (year, month, day) if column)
    table[name] = UNIX_EPOCH_MJD + month_starts.astype("datetime64[D]").astype(float) + days - 1
    return Column(table, name, "mjd", False)


def _is_day_of_year(column: Column) -> bool:
    is_scalar = column.table[column.name].ndim == 1
    return (
        is_scalar
        and parse_label(column.name).key == "jd"
        and bool(np.all(column.to_floats() <= 367))
    )


def read_time_field(column: Column, exact: bool = False) -> Field:
    """``exact`` rejects a count of seconds whose epoch is only likely."""
    try:
        mjd, kind = _read_times(column, exact)
    except UserError:
        raise
    except ValueError as error:
        cause = str(error).splitlines()[0][:100]
        raise FileFormatError(
            f"{column}: cannot interpret its time metadata ({cause}): correct the header, or "
            f"give {_format_time_option('none')}"
        ) from None
    valid = (mjd >= 0) & (mjd < 200_000)
    return Field(column, mjd, valid, f"a time ({kind})", f"{column.name} ({kind})")


def _format_time_option(choice: str) -> str:
    return format_option("columns", {"mjd": choice})


def _read_times(column: Column, exact: bool) -> tuple[Floats, str]:
    values = np.asarray(column.table[column.name])
    # FITS may split each time into two addends, as Astropy does when it writes a Time.
    if values.shape[1:] == (2,) and (reference_mjd := find_reference_mjd(column.cards)) is not None:
        return _from_reference(column, values.sum(axis=1), reference_mjd)
    if column.cells.dtype.kind == "M":
        days = (column.cells - np.datetime64("1858-11-17")) / np.timedelta64(1, "D")
        return days, "date and time"
    if np.isnan(column.to_floats()).mean() > 0.5 and column.cells.dtype.kind in "OUS":
        return _apply_scale(column, _from_text(column), "date and time")
    return _from_count(column, exact)


def _from_count(column: Column, exact: bool) -> tuple[Floats, str]:
    counts = column.to_floats()
    unit, key = (column.unit or "").lower(), parse_label(column.name).key
    if unit.startswith("met") and unit[3:]:
        epoch = parse_number(unit[3:], "the MJD after met")
        return epoch + counts / DAY_S, f"seconds since MJD {epoch:.10g}"
    kind: str | None = unit if unit in ("mjd", "jd", "unix", "gps") else None
    # A column's own reference is explicit. The header's applies to mission times only.
    column_reference_mjd = find_reference_mjd(column.table[column.name].info.meta or {})
    if kind is None and column_reference_mjd is not None:
        return _from_reference(
            replace(column, unit=column.unit or "d"), counts, column_reference_mjd
        )
    kind = kind or next((kind for kind in ("mjd", "unix", "gps") if kind in key), None)
    is_mission_time = key in ("time", "met", "t") or (unit == "s" and key.endswith("time"))
    applies = kind is None and is_mission_time and "utc" not in key
    if applies and (reference_mjd := find_reference_mjd(column.cards)) is not None:
        return _from_reference(column, counts, reference_mjd)
    if unit in ("ms", "ns"):
        counts = counts * _SECONDS_PER[unit]
    note = ""
    if kind is None:
        finite = counts[np.isfinite(counts)]
        median = np.median(finite[:: len(finite) // 1000 + 1]) if len(finite) else 60_000
        kind = next((kind for kind, (a, b) in _TYPICAL_RANGES.items() if a < median < b), None)
        if "utc" in key or key == "timestamp":
            kind = kind or ("unix" if 1e8 < median < 4e9 else None)
        elif key == "met" or (exact and kind == "unix"):
            kind = None
        elif kind == "mjd" and (unit == "s" or np.mean(np.abs(finite - median) > 12_000) > 0.1):
            kind = None  # Seconds of the day reach the same values.
        note = ", by its range"
    match kind:
        case "mjd":
            return _apply_scale(column, counts, "MJD" + note)
        case "jd":
            return _apply_scale(column, counts - JD_AT_MJD_ZERO, "Julian date" + note)
        case "unix":
            return UNIX_EPOCH_MJD + counts / DAY_S, "Unix seconds" + note
        case "gps":
            return convert_to_utc(_GPS_EPOCH_MJD + counts / DAY_S, "GPS"), "GPS seconds"
    raise FileFormatError(
        f"{column}: cannot tell what these times count: give "
        f"{_format_time_option(f'{column.name}:KIND')} with mjd, jd, unix, gps or met51910 "
        f"(seconds since that MJD), or {_format_time_option('none')}"
    )


def _from_reference(column: Column, counts: Floats, reference_mjd: float) -> tuple[Floats, str]:
    unit = column.unit or str(column.cards.get("TIMEUNIT", "s")).strip()
    mjd = reference_mjd + counts * compute_days_per_unit(unit)
    return _apply_scale(column, mjd, f"{unit} since MJD {reference_mjd:.12g}")


def _apply_scale(column: Column, mjd: Floats, kind: str) -> tuple[Floats, str]:
    """Convert from the scale that the metadata states, unless the column's name says UTC."""
    scale = "UTC" if "utc" in column.name.lower() else get_scale(column.cards)
    return convert_to_utc(mjd, scale), kind if scale == "UTC" else f"{kind}, {scale}"


def _from_text(column: Column) -> Floats:
    texts = np.char.strip(column.cells.astype(str)).tolist()
    if any(re.fullmatch(r"\d\d?:\d\d[\d:.]*( [AP]M)?", text) for text in texts[:10]):
        dates = find_aliased_columns(column.table, ["date"])
        if not dates:
            raise FileFormatError(
                f"{column} has times of day but no dates: give {_format_time_option('none')}"
            )
        texts = [f"{date} {text}" for date, text in zip(dates[0].cells, texts, strict=True)]
    texts = [text.removesuffix("UTC").strip() for text in texts]
    if column.unit and "%" in column.unit:
        return _parse_all(texts, _make_parser(column.unit, _TIME_FORMATS))
    iso = _parse_all(texts, datetime.fromisoformat)
    if np.isnan(iso).mean() < 0.5:
        return iso
    mjd_by_format = {
        date: _parse_all(texts, _make_parser(date, _TIME_FORMATS))
        for date in _DATE_FORMATS
        if np.isfinite(_parse_all(texts[:3], _make_parser(date, _TIME_FORMATS))).any()
    }
    min_failure_count = min((np.isnan(mjd).sum() for mjd in mjd_by_format.values()), default=0)
    best = {
        date: mjd for date, mjd in mjd_by_format.items() if np.isnan(mjd).sum() == min_failure_count
    }
    parsed_mjd = next(iter(best.values()), iso)
    if not all(np.array_equal(parsed_mjd, mjd, equal_nan=True) for mjd in best.values()):
        raise FileFormatError(
            f"{column}: dates such as {texts[0]!r} could be {' or '.join(best)}: give "
            + " or ".join(_format_time_option(f"{column.name}:{date}") for date in best)
        )
    return parsed_mjd


def _make_parser(date: str, time_formats: list[str]) -> Callable[[str], datetime]:
    patterns = [date + time_format for time_format in time_formats]

    def parse(text: str) -> datetime:
        for pattern in patterns:
            try:
                timestamp = datetime.strptime(text, pattern)
            except ValueError, re.error:
                continue
            # The next row most likely has the same form.
            patterns.insert(0, patterns.pop(patterns.index(pattern)))
            return timestamp
        raise ValueError(text)

    return parse


def _parse_all(texts: list[str], parse: Callable[[str], datetime]) -> Floats:
    seconds = np.full(len(texts), np.nan)
    for row, text in enumerate(texts):
        try:
            timestamp = parse(text)
        except ValueError:
            continue
        seconds[row] = (
            timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
        ).timestamp()
    return UNIX_EPOCH_MJD + seconds / DAY_S
