"""Detector sites, and the conversion from zenith and azimuth to equatorial coordinates."""

from dataclasses import dataclass

import numpy as np

from skysift.arrays import Floats
from skysift.errors import ConfigurationError
from skysift.option_names import format_option
from skysift.sky.geometry import compute_earth_rotation_rad, to_angles, to_unit_vectors
from skysift.specs import parse_number, parse_pairs


@dataclass(frozen=True)
class Site:
    """Geodetic latitude, and longitude east of Greenwich."""

    latitude_deg: float
    longitude_deg: float


@dataclass(frozen=True)
class Azimuth:
    """A convention: the compass bearing of azimuth 0, and +1 if azimuth runs clockwise or -1."""

    zero_bearing_deg: float
    sense: int


SITES = {
    "antares": Site(42.798917, 6.165700),
    "arca": Site(36.292, 15.976),
    "orca": Site(42.803, 6.022),
    "auger": Site(-35.2, -69.3),
    "hawc": Site(18.9947, -97.3085),
    "icecube": Site(-89.9944, -62.6081),
}
AZIMUTHS = {
    "north-east": Azimuth(0, 1),
    "north-west": Azimuth(0, -1),
    "east-north": Azimuth(90, -1),
    "south-west": Azimuth(180, 1),
    "south-east": Azimuth(180, -1),
    # From grid east towards grid north, which is along the Greenwich meridian.
    "icecube": Azimuth(90 - SITES["icecube"].longitude_deg, -1),
    # From the east axis of the UTM grid, which is rotated by the meridian convergence.
    "antares-utm": Azimuth(90 - 1.926, -1),
}


def parse_site(site: str | Site) -> Site:
    """A site's name, or ``latitude=42.8,longitude=6.17``."""
    if isinstance(site, Site):
        return site
    site, option = str(site), format_option("site")
    if site.lower() in SITES:
        return SITES[site.lower()]
    if "=" not in site:
        raise ConfigurationError(f"{option} is one of {', '.join(SITES)}, or latitude=,longitude=")
    keys = ("latitude", "longitude")
    pairs = parse_pairs(site, option, keys)
    latitude, longitude = (parse_number(pairs[key], f"{option} {key}") for key in keys)
    if abs(latitude) > 90:
        raise ConfigurationError(f"{option}: latitude must lie in -90..90")
    return Site(latitude, longitude)


def parse_azimuth(azimuth: str | Azimuth | None) -> Azimuth:
    """A convention's name, and maybe ``,offset=DEG``, which is added to every azimuth."""
    if isinstance(azimuth, Azimuth):
        return azimuth
    option = format_option("azimuth")
    name, _, rest = (azimuth or "").lower().partition(",")
    if name not in AZIMUTHS:
        raise ConfigurationError(
            f"say how azimuth is measured: {option} is one of {', '.join(AZIMUTHS)} "
            "(north-east is from north through east)"
        )
    offset = parse_pairs(rest, option, optional=["offset"]).get("offset", 0)
    named = AZIMUTHS[name]
    turn_deg = named.sense * parse_number(offset, f"{option} offset")
    return Azimuth(named.zero_bearing_deg + turn_deg, named.sense)


def convert_local_to_equatorial(
    zenith_rad: Floats, azimuth_rad: Floats, mjd: Floats, site: Site, convention: Azimuth
) -> tuple[Floats, Floats]:
    """ICRS RA and declination of the directions that events came from, at times in UTC.

    Precession and nutation are applied. Aberration (0.006 degrees at most), UT1 - UTC (0.004)
    and refraction are not.
    """
    import erfa

    bearing = np.radians(convention.zero_bearing_deg) + convention.sense * azimuth_rad
    hour_angle, dec = erfa.ae2hd(bearing, np.pi / 2 - zenith_rad, np.radians(site.latitude_deg))
    ra = compute_earth_rotation_rad(mjd) + np.radians(site.longitude_deg) - hour_angle
    # The pole moves by less than 0.1 arcsec in a day.
    days, day = np.unique(np.round(mjd), return_inverse=True)
    to_intermediate = erfa.c2i00b(erfa.DJM0, days)
    return to_angles(np.einsum("...i,...ij->...j", to_unit_vectors(ra, dec), to_intermediate[day]))
