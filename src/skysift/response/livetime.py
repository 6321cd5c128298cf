"""Good time intervals and live times."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skysift.arrays import Bools, Floats
from skysift.errors import ConfigurationError, FileFormatError
from skysift.events.columns import Column, find_aliased_columns, get_column, get_origin
from skysift.events.field import Field
from skysift.events.tables import read_table
from skysift.events.time_scales import find_reference_mjd
from skysift.events.times import read_time_field
from skysift.option_names import format_option
from skysift.response.columns import FilePath, require_column

if TYPE_CHECKING:
    from astropy.table import Table

SECONDS_PER_DAY = 86400.0

_STEPS_DAYS = sorted(
    [1, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1 / 24, 1 / 1440, 1 / SECONDS_PER_DAY], reverse=True
)
_TIMES_EXAMINED = 2000
_NAME_PATTERNS = (
    "MJD_{}",
    "{}_MJD",
    "{}",
    "t{}",
    "good_t{}",
    "{}_time",
    "time_{}",
    "run_{}",
    "{}_UTC",
)
START_NAMES = [pattern.format(word) for word in ("start", "begin") for pattern in _NAME_PATTERNS]
_STOP_NAMES = [pattern.format(word) for word in ("stop", "end") for pattern in _NAME_PATTERNS]


@dataclass(frozen=True, eq=False)
class GoodTimeIntervals:
    """A sample's live time and, where they are known, the intervals that it consists of."""

    livetime_s: float
    #: MJD start and stop, of shape (intervals, 2), sorted and not overlapping.
    intervals_mjd: Floats | None = None
    #: The columns that the times were read from.
    provenance: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_intervals(cls, start_mjd: Floats, stop_mjd: Floats) -> Self:
        """The union of intervals: time that several of them cover is counted once."""
        order = np.argsort(start_mjd)
        stop_mjd = np.maximum.accumulate(stop_mjd[order])
        start_mjd = np.maximum(start_mjd[order], np.append(-np.inf, stop_mjd[:-1]))
        intervals_mjd = np.column_stack([start_mjd, stop_mjd])[stop_mjd > start_mjd]
        intervals_mjd.flags.writeable = False
        return cls(float(np.sum(stop_mjd - start_mjd)) * SECONDS_PER_DAY, intervals_mjd)

    @property
    def edges_mjd(self) -> Floats:
        """Start, stop, start and so on. This and the methods below need `intervals_mjd`."""
        assert self.intervals_mjd is not None
        return self.intervals_mjd.ravel()

    def contains(self, mjd: Floats, tolerance_days: float = 0.0) -> Bools:
        margin = max(tolerance_days, 1e-9)
        return self.to_livetime(mjd + margin) > self.to_livetime(mjd - margin)

    def to_livetime(self, mjd: ArrayLike) -> Floats:
        """The live days before each time."""
        return np.interp(np.asarray(mjd, float), self.edges_mjd, self._edges_days)

    def to_mjd(self, livetime_days: ArrayLike) -> Floats:
        """The inverse of `to_livetime`."""
        return np.interp(np.asarray(livetime_days, float), self._edges_days, self.edges_mjd)

    @cached_property
    def _edges_days(self) -> Floats:
        totals = np.cumsum(self.edges_mjd[1::2] - self.edges_mjd[::2])
        return np.append(0, totals).repeat(2)[1:-1]

    def compute_fraction_between(self, start_mjd: float, stop_mjd: float) -> float:
        """The fraction of the live time that is known to lie between two times."""
        if self.intervals_mjd is None:
            return 0.0
        days = np.diff(self.intervals_mjd.clip(start_mjd, stop_mjd)).sum()
        return float(days * SECONDS_PER_DAY / self.livetime_s)

    def to_dict(self) -> dict[str, Any]:
        intervals = self.intervals_mjd
        checksum = None if intervals is None else hashlib.sha256(intervals.tobytes()).hexdigest()
        return {"livetime_s": self.livetime_s, "sha256": checksum}


def find_time_step(mjd: Floats) -> float:
    """The coarsest usual step, in days, to which the times are rounded, or 0."""
    values = np.unique(mjd[:: 1 + len(mjd) // _TIMES_EXAMINED])
    for step in _STEPS_DAYS if len(values) > 2 else ():
        offsets = (values - values[0]) / step
        if np.all(np.abs(offsets - np.rint(offsets)) < 1e-3):
            return step
    return 0.0


def read_gti_extension(path: FilePath) -> GoodTimeIntervals | None:
    """The intervals that a FITS file of events holds, or None."""
    if {".fits", ".fit", ".fts", ".evt"}.intersection(Path(os.fspath(path).lower()).suffixes):
        with suppress(FileFormatError, ConfigurationError):
            return read_good_time_intervals(f"{os.fspath(path)}:GTI")
    return None


def read_good_time_intervals(source: Any, keyword: str = "livetime") -> GoodTimeIntervals:
    """From a number of days, a table of good runs, or an array of (start, stop) in MJD."""
    if isinstance(source, GoodTimeIntervals):
        return source
    provenance: dict[str, str] = {}
    try:
        values = np.asarray(source, float)
    except TypeError, ValueError:
        is_path = isinstance(source, str | os.PathLike)
        values, provenance = _read_runs(source) if is_path else (np.empty(0), {})
    if values.ndim == 0:
        intervals = GoodTimeIntervals(float(values) * SECONDS_PER_DAY)
    elif values.shape[1:] == (2,) and np.all(values[:, 0] <= values[:, 1]):
        intervals = replace(GoodTimeIntervals.from_intervals(*values.T), provenance=provenance)
    else:
        raise ConfigurationError(
            f"{format_option(keyword)} takes a number of days, a file of good runs, or rows of "
            "(start, stop) in MJD with start <= stop"
        )
    if not 0 < (days := intervals.livetime_s / SECONDS_PER_DAY) < np.inf:
        raise ConfigurationError(
            f"{format_option(keyword)} gives a live time of {days:g} days: it must be positive"
        )
    return intervals


def _read_runs(path: FilePath) -> tuple[Floats, dict[str, str]]:
    table = read_table(path)
    if "XTENSION" in table.meta and not find_aliased_columns(table, START_NAMES):
        # An events file keeps its intervals in an extension.
        with suppress(FileFormatError):
            table = read_table(f"{os.fspath(path)}:GTI")
    return read_interval_columns(table)


def read_interval_columns(table: Table) -> tuple[Floats, dict[str, str]]:
    """Rows of (start, stop) in MJD, and the columns that they were read from."""
    if not get_origin(table).has_header and len(table.colnames) == 2:
        columns = [get_column(table, name) for name in table.colnames]
    else:
        columns = [_find_time_column(table, names) for names in (START_NAMES, _STOP_NAMES)]
    start, stop = map(read_time_column, columns)
    columns[1].require(stop.values >= start.values, "a time after the run's start")
    provenance = {"start": start.description, "stop": stop.description}
    return np.column_stack([start.values, stop.values]), provenance


def _find_time_column(table: Table, aliases: list[str]) -> Column:
    """A column of MJDs, in preference to the same times in another form."""
    mjd_aliases = aliases[:2] if find_aliased_columns(table, aliases[:2]) else aliases
    return require_column(table, *mjd_aliases)


def read_time_column(column: Column) -> Field:
    if "mjd" not in column.name.lower() and find_reference_mjd(column.cards) is not None:
        # As the column's own, the header's epoch applies whatever the column's name.
        column.table[column.name].info.meta = column.cards
        column = replace(column, unit=column.unit or str(column.cards.get("TIMEUNIT", "s")).strip())
    try:
        times = read_time_field(column, exact=True)
    except FileFormatError as error:
        raise FileFormatError(
            f"{column}: cannot interpret these times: give ISO dates, or name the columns "
            "MJD_start and MJD_stop if they hold MJDs"
        ) from error
    column.require(times.valid, "a time")
    return times
