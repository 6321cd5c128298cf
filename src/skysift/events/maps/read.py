"""Read a sky map from a HEALPix table, a MOC, a WCS image or a NumPy array."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ducc0.healpix import Healpix_Base

from skysift.arrays import Floats
from skysift.errors import FileFormatError
from skysift.events.fits_cards import get_header_cards
from skysift.events.maps.healpix_table import read_healpix_table
from skysift.events.maps.request import MapRequest, replace_missing
from skysift.events.maps.wcs_image import is_sky_image, read_wcs_image
from skysift.events.tables import split_part
from skysift.files import compute_sha256, translate_read_errors
from skysift.limits import MAX_NSIDE, check_limit
from skysift.sky.healpix import HealpixMap, infer_nside, reorder_to_ring
from skysift.sky.multi_order import MultiOrderMap

type StoredMap = HealpixMap | MultiOrderMap

_ORDERINGS = ("RING", "NESTED")
_ROUGHNESS_SAMPLE_PIXELS = 50_000


def read_map(source: str | os.PathLike[str], frame: str | None = None) -> HealpixMap:
    """Read a map as a density, to within a factor. Absent, UNSEEN and NaN pixels become zero.

    ``FILE:NAME`` selects an extension, a column or a plane. The default is the first, which in an
    exposure cube is the lowest energy: the one nearest to most events. ``frame`` applies where
    the file names none.
    """
    path, part = split_part(source)
    sky_map = read_stored_map(path, part or "", frame, needs_density=True)
    return sky_map.flatten() if isinstance(sky_map, MultiOrderMap) else sky_map


def read_stored_map(path: Path, part: str, frame: str | None, needs_density: bool) -> StoredMap:
    """Read a map at its own resolution. ``part`` holds qualifiers, separated by slashes."""
    request = MapRequest(path, [name for name in part.split("/") if name], frame, needs_density)
    with translate_read_errors(path, "a sky map (FITS or .npy)"):
        sky_map = _read_array(request) if _is_numpy_file(path) else _read_fits(request)
    details = ", ".join([*request.choices, sky_map.frame, f"sha256 {compute_sha256(path)}"])
    return replace(sky_map, description=f"{path.name} ({details})")


def is_map_file(path: Path) -> bool:
    """Whether a file holds a map, as opposed to a table."""
    from astropy.io import fits

    try:
        with translate_read_errors(path, "a sky map"):
            if _is_numpy_file(path):
                array = np.load(path, mmap_mode="r")
                return array.ndim == 1 and array.dtype.names is None
            with fits.open(path) as hdus:
                return any(map(_is_map, hdus))
    except FileFormatError:
        return False


def _is_numpy_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(6) == b"\x93NUMPY"


def _is_map(hdu: Any) -> bool:
    return is_sky_image(hdu) if hdu.is_image else "ORDERING" in hdu.header


def _read_fits(request: MapRequest) -> StoredMap:
    from astropy.io import fits

    with fits.open(request.path, memmap=False) as hdus:
        # Tables come first, since an image beside a HEALPix table is a preview.
        maps = sorted(filter(_is_map, hdus), key=lambda hdu: hdu.is_image)
        if not maps:
            raise FileFormatError(
                f"{request.path} is no sky map: it has neither a table with an ORDERING card "
                "nor an image with a celestial WCS"
            )
        names = [hdu.name or f"HDU{hdus.index(hdu)}" for hdu in maps]
        columns: list[list[str]] = [[] if hdu.is_image else hdu.columns.names for hdu in maps]
        index = request.pop_qualifier(names)
        if index is None:
            requested = {qualifier.lower() for qualifier in request.qualifiers}
            has_column = [bool(requested & {name.lower() for name in group}) for group in columns]
            index = int(np.argmax(has_column))
        if len(maps) > 1:
            request.choices.append(f"extension {names[index]}")
        hdu = maps[index]
        header = {**get_header_cards(hdus[0].header), **get_header_cards(hdu.header)}
        sky_map = (read_wcs_image if hdu.is_image else read_healpix_table)(request, hdu, header)
        request.check_consumed([*names, *columns[index]])
        return sky_map


def _read_array(request: MapRequest) -> HealpixMap:
    path, array = request.path, np.load(request.path, mmap_mode="r")
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise FileFormatError(
            f"{path} holds an array of shape {array.shape} and type {array.dtype}: "
            "a map is one number for each HEALPix pixel"
        )
    check_limit(f"as the nside of {path}", infer_nside(array.size, str(path)), MAX_NSIDE)
    frame, index = request.resolve_frame(), request.pop_qualifier(_ORDERINGS)
    request.check_consumed(["one array, in RING or NESTED order"])
    values = replace_missing(array)
    if index is None and 2 * _compute_roughness(values, "NEST") < _compute_roughness(
        values, "RING"
    ):
        raise FileFormatError(
            f"{path} states no pixel order, and is much smoother in NESTED order than in the "
            f"default, RING: write {path}:nested or {path}:ring"
        )
    request.choices.append(_ORDERINGS[index or 0])
    return HealpixMap(reorder_to_ring(values) if index else values, frame)


def _compute_roughness(values: Floats, scheme: str) -> float:
    """The mean absolute difference between adjacent pixels, if they are ordered by ``scheme``."""
    # An odd stride does not resonate with the NESTED hierarchy.
    pixels = np.arange(0, values.size, values.size // _ROUGHNESS_SAMPLE_PIXELS | 1)
    neighbours = Healpix_Base(infer_nside(values.size), scheme).neighbors(pixels)
    return float(np.abs(values[neighbours] - values[pixels, None])[neighbours >= 0].mean())
