"""Aliases of column names and units."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache

DEGREES_PER = {
    "deg": 1.0,
    "rad": 180 / math.pi,
    "arcmin": 1 / 60,
    "arcsec": 1 / 3600,
    "mas": 1 / 3_600_000,
    "hourangle": 15.0,
    "h": 15.0,
}
GEV_PER = {"eV": 1e-9, "keV": 1e-6, "MeV": 1e-3, "GeV": 1.0, "TeV": 1e3, "PeV": 1e6, "EeV": 1e9}

#: Each unit, by its aliases in lower case.
UNITS = {
    **{unit.lower(): unit for unit in (*DEGREES_PER, *GEV_PER)},
    **dict.fromkeys(["degs", "degree", "degrees", "\N{DEGREE SIGN}"], "deg"),
    **dict.fromkeys(["rads", "radian", "radians"], "rad"),
    **dict.fromkeys(["hr", "hrs", "hour", "hours", "hms", "h:m:s", "hh:mm:ss"], "h"),
    **dict.fromkeys(["dms", "d:m:s", "dd:mm:ss"], "deg"),
    **dict.fromkeys(["d", "day", "days"], "d"),
    **dict.fromkeys(["s", "sec", "second", "seconds"], "s"),
    "ms": "ms",
    "ns": "ns",
}

#: Each field's aliases, as `parse_label` normalises them, in groups of decreasing priority.
ALIASES = {
    field: tuple(frozenset(group.split()) for group in groups)
    for field, groups in {
        "ra": [
            "ra rightascension rightasc rasc recora rareco",
            "raj rajd",
            "ra1950 rab1950",
            "alpha",
        ],
        "dec": [
            "dec decl de declination recodec decreco",
            "decj decjd",
            "dec1950 de1950 decb1950 deb1950",
            "delta",
        ],
        "l": ["glon gallon gallong galacticlongitude lii gall lgal", "l gl"],
        "b": ["glat gallat galacticlatitude bii galb bgal", "b gb"],
        "zenith": ["zenith zen zenithangle zd", "theta th"],
        "azimuth": ["azimuth azi az azimuthangle", "phi ph"],
        "mjd": [
            "mjd timemjd mjdtime eventmjd mjdutc mjdobs modifiedjuliandate modifiedjulianday",
            "unix unixtime timeunix utc utctime timeutc gps gpstime timegps met timestamp",
            "time datetime arrivaltime eventtime isot dateobs jd juliandate",
            "t date",
        ],
        "energy": [
            "energy",
            "e ereco recoe recoenergy energyreco erec energyproxy eproxy",
            "nhit nhits nchan nch",
        ],
        "error": [
            "error",
            "angerr angerror angularerror angunc angularuncertainty unc uncertainty err",
            "resol angres angularresolution",
            "beta sigma",
        ],
        "instrument": [
            "instrument instrume instrumentname telescope telescop telescopename "
            "observatory experiment facility detector detectorname array"
        ],
    }.items()
}

#: Fields by the primary word of an IVOA Unified Content Descriptor.
_UCD_FIELDS = {
    "pos.eq.ra": "ra",
    "pos.eq.dec": "dec",
    "pos.galactic.lon": "l",
    "pos.galactic.lat": "b",
    "pos.az.zd": "zenith",
    "pos.az.azi": "azimuth",
    "time.epoch": "mjd",
    "phys.energy": "energy",
    "meta.id": "name",
}

_FRAME_SUFFIX = re.compile(r"j?2000(\.0)?|icrs|fk5", re.IGNORECASE)
_BRACKETED = re.compile(
    r"\[([^\]]*)\]|(?<!log|g10|sin|cos)(?<!lg|ln)\(([^()]*)\)\W*$", re.IGNORECASE
)
_LOG = re.compile(r"(?:log_?10|log|lg(?!al)|dex)(?=.)")
_UNIT_SUFFIX = re.compile(r"(.+?)(deg|rad|arcmin|[kmgtp]ev)")


@dataclass(frozen=True)
class Label:
    """A parsed column name: ``log10(E/GeV)`` has key "e" and unit "GeV", and is a log."""

    key: str
    unit: str | None = None
    log: bool = False


def parse_unit(text: str) -> tuple[str | None, bool]:
    """The unit under its canonical name, and whether the values are its decimal logarithm."""
    text = text.strip(" ,[]\"'")
    if log := _LOG.match(text.lower() + " "):
        text = text[log.end() :].rpartition("/")[2]
    text = text.strip("() ")
    return UNITS.get(text.lower().replace(" ", ""), text if text.strip("-") else None), bool(log)


@lru_cache(4096)
def parse_label(name: str) -> Label:
    text = _FRAME_SUFFIX.sub("", name).replace("()", "").replace("[]", "")
    # Astropy saves a SkyCoord as the columns NAME.ra and NAME.dec.
    text = re.sub(r"^\w+\.(?=(ra|dec|l|b)$)", "", text)
    # DE is a declination, but dE is a difference in energy.
    text = re.sub(r"^dE(?![a-zA-Z])", "delta E", text)
    unit, log = None, False
    if bracketed := _BRACKETED.search(text):
        unit, log = parse_unit(bracketed[1] or bracketed[2] or "")
        text = text.replace(bracketed[0], " ")
    tokens = re.findall(r"[^\W_]+|\N{DEGREE SIGN}", text.lower())
    stated = [token for token in tokens[1:] if token in UNITS]
    if stated and unit is None and "".join(tokens) not in ("ras", "des", "decs"):
        unit = UNITS[stated[-1]]
        tokens.remove(stated[-1])
    key = "".join(tokens).translate({0x3B1: "alpha", 0x3B4: "delta"})
    if prefix := _LOG.match(key):
        key, log = key[prefix.end() :], True
    if unit is None and (suffix := _UNIT_SUFFIX.fullmatch(key)):
        key, unit = suffix[1], UNITS[suffix[2]]
    return Label(key, unit, log)


def identify_ucd(ucd: str | None) -> str | None:
    """The field that a UCD describes, in the current syntax or as in POS_EQ_RA_MAIN."""
    word = (ucd or "").lower().partition(";")[0].strip().replace("_", ".")
    return _UCD_FIELDS.get("meta.id" if word == "id.main" else word.removesuffix(".main"))


def identify_field(name: str) -> str | None:
    """The field that a column of this name would hold."""
    key = parse_label(name).key
    return next((f for f, groups in ALIASES.items() if any(key in g for g in groups)), None)
