"""Read a region of the sky from the text or file that describes it."""

import os
import re
from dataclasses import replace

import numpy as np

from skysift.errors import ConfigurationError, DataError, FileFormatError
from skysift.events.cuts import build_region
from skysift.events.maps.read import StoredMap, read_stored_map
from skysift.events.tables import split_part
from skysift.sky.expression import parse_condition
from skysift.sky.healpix import HealpixMap, check_density
from skysift.sky.region import Region
from skysift.sky.shapes import Disc, MapRegion
from skysift.specs import parse_number, parse_pairs

_FORMS = "a sky map, disc:ra=,dec=,radius= or a condition such as 'abs(b)<10'"
_LEVEL = re.compile(r"[-+]?[\d.]+(?:e[-+]?\d+)?%?", re.IGNORECASE)
_DISC = re.compile(r"\s*(?:disc|disk|circle)\s*:(.*)", re.IGNORECASE)


def is_condition(source: object) -> bool:
    """Whether a cut or mask is a condition, as opposed to a disc, a map or a `Region`."""
    if not isinstance(source, str) or _DISC.fullmatch(source):
        return False
    return not split_part(source)[0].is_file()


def read_region(
    source: str | os.PathLike[str] | Region | HealpixMap, map_frame: str | None = None
) -> Region:
    """A region from ``disc:ra=,dec=,radius=``, a condition such as ``abs(b)<10``, or a map.

    A map's non-zero pixels are inside. ``FILE:3`` takes only the pixels whose value is 3, and
    ``FILE:90%`` the smallest region with 90% of the map's integral. ``FILE:NAME``,
    ``FILE:NAME=3`` and ``FILE:NAME=90%`` select an extension or column.
    """
    if isinstance(source, Region):
        return source
    if isinstance(source, HealpixMap):
        return MapRegion(source)
    if not isinstance(source, str | os.PathLike):
        raise ConfigurationError(f"a region is {_FORMS}, not a {type(source).__name__}")
    text = os.fspath(source)
    if shape := _DISC.fullmatch(text):
        keys = ("ra", "dec", "radius")
        pairs = parse_pairs(shape[1], "disc", keys)
        return Disc(*(parse_number(pairs[key], f"disc {key}") for key in keys))
    if re.search("[<>=]", text) and is_condition(text):
        return build_region(parse_condition(text), {})
    path, part = split_part(text)
    if not path.exists():
        raise FileFormatError(f"{text!r} is no file: a region is {_FORMS}")
    selector, separator, level = (part or "").rpartition("=")
    if not (separator or _LEVEL.fullmatch(level)):
        selector, level = level, ""
    is_credible_level = level.endswith("%")
    sky_map = read_stored_map(path, selector, map_frame, needs_density=is_credible_level)
    if is_credible_level:
        return MapRegion(_select_credible_region(sky_map, level))
    value = parse_number(level, f"the pixel value after {path}:") if level else None
    region = MapRegion(sky_map, value)
    is_inside = region.selects(sky_map.values)
    if not is_inside.any():
        raise DataError(f"there are no {region.describe()}")
    if is_inside.all() and np.ptp(sky_map.values) > 0 and _is_probability(sky_map):
        raise DataError(
            f"{path} gives every pixel a non-zero probability: state a credible level, as in "
            f"{text}{'=' if part else ':'}90%"
        )
    return region


def _is_probability(sky_map: StoredMap) -> bool:
    """Whether the map sums or integrates to one."""
    totals = sky_map.values.sum(), sky_map.values @ sky_map.areas_sr
    return bool(np.isclose(totals, 1, atol=1e-3).any())


def _select_credible_region(sky_map: StoredMap, level: str) -> StoredMap:
    """A map that is 1 in the densest cells that hold the fraction ``level``, with any ties."""
    fraction = parse_number(level.removesuffix("%"), "a credible level") / 100
    if not 0 < fraction <= 1:
        raise ConfigurationError(f"a credible level is above 0% and at most 100%, not {level}")
    values = sky_map.values
    check_density(values, sky_map.description)
    order = np.argsort(values)[::-1]
    cumulative = np.cumsum((values * sky_map.areas_sr)[order])
    threshold = values[order[cumulative.searchsorted(fraction * cumulative[-1])]]
    description = f"the {level} credible region of {sky_map.description}"
    return replace(sky_map, values=(values >= threshold).astype(float), description=description)
