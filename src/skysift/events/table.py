"""The immutable table of events."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from skysift.arrays import Bools, Floats, Ints
from skysift.errors import DataError
from skysift.sky.region import Intersection, Region

COLUMNS = ("ra_deg", "dec_deg", "mjd", "energy", "error_deg", "sample", "row")


@dataclass(frozen=True)
class Sample:
    """Where one sample's events came from. Scrambling stays inside a sample."""

    name: str = "events"
    sha256: str | None = None
    #: The frame the directions were given in, and so the one they were rounded in.
    frame: Literal["equatorial", "galactic", "local"] = "equatorial"
    #: For each field that was read, its column and unit, for display.
    columns: Mapping[str, str] = field(default_factory=dict)
    energy_unit: str | None = None
    #: Set where the file's header shows that the exposure cannot be uniform in RA: the evidence,
    #: worded to follow "it is", as in "from a satellite (TELESCOP = GLAST)".
    uneven_exposure: str | None = None
    #: The step to which the table rounds its coordinates, in its own frame. None if not known.
    step_deg: float | None = None


@dataclass(frozen=True, eq=False)
class Events:
    """Arrival directions (ICRS), with times, energies and angular errors where they are known.

    `read_events` builds it from files, tables and arrays. A column that only some samples have is
    NaN in the others.

    Parameters
    ----------
    ra_deg, dec_deg : array
        ICRS coordinates in degrees.
    mjd : array, optional
        Arrival times, as MJD in UTC.
    energy : array, optional
        Linear energies or energy proxies, in each sample's ``energy_unit``.
    error_deg : array, optional
        Angular errors, as a Gaussian width per axis.
    sample, row : array, optional
        Each event's index into ``samples``, and its row (from 0) in that sample before any cut.
    samples : tuple of Sample
        The provenance of each sample.
    allowed : Region, optional
        The part of the sky that cuts and masks have left.
    cuts : tuple of str
        The conditions that were applied.

    Examples
    --------
    >>> events = Events(ra_deg=[83.6, 166.1], dec_deg=[22.0, 38.2])
    >>> len(events), events.has("mjd")
    (2, False)
    """

    ra_deg: Floats
    dec_deg: Floats
    mjd: Floats | None = None
    energy: Floats | None = None
    error_deg: Floats | None = None
    sample: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    row: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    samples: tuple[Sample, ...] = (Sample(),)
    allowed: Region | None = None
    cuts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        count = np.size(self.ra_deg)
        if not len(self.sample):
            object.__setattr__(self, "sample", np.zeros(count, np.int32))
        if not len(self.row):
            object.__setattr__(self, "row", np.arange(count, dtype=np.int32))
        for name, values in self.columns().items():
            dtype = np.int32 if name in ("sample", "row") else np.float64
            column = np.ascontiguousarray(values, dtype).view()
            if column.shape != (count,):
                raise DataError(f"{name} has shape {column.shape}, but there are {count} events")
            column.flags.writeable = False
            object.__setattr__(self, name, column)
        if not (np.all(np.abs(self.dec_deg) <= 90) and np.all(np.abs(self.ra_deg - 180) <= 180)):
            raise DataError("ra_deg must lie in 0..360 and dec_deg in -90..90")

    def __len__(self) -> int:
        return len(self.ra_deg)

    def __repr__(self) -> str:
        return f"<Events: {len(self):,} from {', '.join(s.name for s in self.samples)}>"

    @property
    def ra_rad(self) -> Floats:
        return np.radians(self.ra_deg)

    @property
    def dec_rad(self) -> Floats:
        return np.radians(self.dec_deg)

    def columns(self) -> dict[str, Floats]:
        return {name: values for name in COLUMNS if (values := getattr(self, name)) is not None}

    def has(self, column: str) -> bool:
        """Whether every event has a value in the column."""
        values = getattr(self, column)
        return values is not None and bool(np.isfinite(values).all())

    def take(self, selection: Ints | Bools) -> Self:
        """Some of the events. To select by direction use `within`, which confines trials."""
        return replace(self, **{name: v[selection] for name, v in self.columns().items()})  # type: ignore[arg-type]

    def within(self, region: Region) -> Self:
        """The events inside a region, which then also confines the trials."""
        allowed = region if self.allowed is None else Intersection((self.allowed, region))
        return replace(self.take(region.contains(self.ra_rad, self.dec_rad)), allowed=allowed)

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of the values and the allowed region, whatever files they came from."""
        digest = hashlib.sha256(self.allowed.describe().encode() if self.allowed else b"")
        for name, values in self.columns().items():
            if name != "row":
                digest.update(name.encode())
                digest.update(values.data)
        return digest.hexdigest()
