"""Resample a FITS image with a celestial WCS onto HEALPix cells."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from ducc0.healpix import Healpix_Base

from skysift.arrays import Floats, Ints
from skysift.errors import FileFormatError
from skysift.events.maps.request import MapRequest, replace_missing
from skysift.limits import check_limit
from skysift.sky.geometry import to_unit_vectors
from skysift.sky.multi_order import MAX_ORDER, MultiOrderMap, convert_to_ranges

MAX_IMAGE_PIXELS = 50_000_000
_MAX_SAMPLE_COUNT = 12 * 1024**2
_SAMPLES_PER_PIXEL_SIDE = 8
_BLOCK_SIZE = 2**18
_FRAMES = {"RA": "icrs", "GLON": "galactic"}


def is_sky_image(hdu: Any) -> bool:
    axis_types = {str(hdu.header.get(f"CTYPE{axis}", ""))[:4] for axis in (1, 2)}
    is_celestial = any(name == "RA--" or name.endswith("LON") for name in axis_types)
    return is_celestial and hdu.header.get("NAXIS", 0) >= 2


def read_wcs_image(request: MapRequest, hdu: Any, header: Mapping[str, Any]) -> MultiOrderMap:
    """Each cell takes the value of the image pixel that holds its centre."""
    from astropy.wcs import WCS

    path, wcs = request.path, WCS(hdu.header, naxis=2)
    if wcs.wcs.lngtyp not in _FRAMES:
        raise FileFormatError(
            f"{path} has the axis {wcs.wcs.lngtyp}: reproject it to equatorial or Galactic"
        )
    frame = request.resolve_frame(_FRAMES[wcs.wcs.lngtyp])
    check_limit(f"pixels in an image of {path}", math.prod(hdu.shape[-2:]), MAX_IMAGE_PIXELS)
    plane_names = [str(number + 1) for number in range(math.prod(hdu.shape[:-2]))]
    plane = np.unravel_index(request.select("plane", plane_names), (1, *hdu.shape[:-2]))[1:]
    image = replace_missing(hdu.section[(*map(int, plane), slice(None), slice(None))])
    if _get_period(wcs):
        wcs.wcs.bounds_check(False, False)
    is_per_pixel = request.infer_per_pixel(f"{hdu.name} {header.get('BUNIT', '')}")
    if request.needs_density and is_per_pixel is not False:
        image = request.convert_to_density(image, _compute_areas_sr(wcs, image.shape), is_per_pixel)

    order, ranges = _find_covering_pixels(wcs, image.shape)
    request.choices.append(f"image sampled at nside {2**order}")
    blocks = [
        _sample_runs(wcs, image, order, np.arange(start, min(start + _BLOCK_SIZE, stop)))
        for first, stop in ranges
        for start in range(first, stop, _BLOCK_SIZE)
    ]
    starts, stops, values = map(np.concatenate, zip(*blocks, strict=True))
    return MultiOrderMap(starts, stops, values, frame, path.name, header)


def _get_period(wcs: Any) -> float | None:
    """The columns in 360 degrees of a cylindrical projection, which may start at any longitude."""
    is_cylindrical = wcs.wcs.ctype[0].endswith(("CAR", "CEA", "MER")) and wcs.wcs.lng == 0
    scales = wcs.pixel_scale_matrix
    return 360 / abs(scales[0, 0]) if is_cylindrical and scales[1, 0] == 0 else None


def _to_vectors(wcs: Any, x: Floats, y: Floats) -> Floats:
    """Unit vectors in the image's frame, which are NaN outside the projection."""
    world = np.radians(wcs.pixel_to_world_values(x, y))
    latitude = world[wcs.wcs.lat]
    latitude[np.abs(latitude) > np.pi / 2] = np.nan
    return to_unit_vectors(world[wcs.wcs.lng], latitude)


def _compute_areas_sr(wcs: Any, shape: tuple[int, ...]) -> Floats:
    """Each pixel's solid angle, from the projection's Jacobian in its lower and upper half."""
    areas_sr, step = np.zeros(math.prod(shape)), 0.01
    for start in range(0, areas_sr.size, _BLOCK_SIZE):
        block = areas_sr[start : start + _BLOCK_SIZE]
        rows, x = np.divmod(np.arange(start, start + block.size), float(shape[1]))
        for y in rows - 0.25, rows + 0.25:
            origin = _to_vectors(wcs, x, y)
            sides = _to_vectors(wcs, x + step, y) - origin, _to_vectors(wcs, x, y + step) - origin
            block += np.nan_to_num(np.linalg.norm(np.cross(*sides), axis=-1)) / (2 * step**2)
    return areas_sr.reshape(shape)


def _find_covering_pixels(wcs: Any, shape: tuple[int, ...]) -> tuple[int, Ints]:
    """An order that resolves the image, and ranges of NESTED pixels in a disc around it."""
    from astropy.wcs.utils import proj_plane_pixel_scales

    scales_rad = np.radians(proj_plane_pixel_scales(wcs))
    # Pixel centres, since the edge of a row at a pole lies beyond it.
    x, y = np.meshgrid(*(np.linspace(0, size - 1, 33) for size in shape[::-1]))
    is_on_sphere = np.isfinite(_to_vectors(wcs, x, y)).all(axis=-1)
    points = wcs.pixel_to_world(
        np.where(is_on_sphere, x, np.nan), np.where(is_on_sphere, y, np.nan)
    )
    points = points.transform_to(_FRAMES[wcs.wcs.lngtyp])
    centre = points[16, 16]
    radius_rad = 1.01 * centre.separation(points).rad.max() + 2 * scales_rad.max()
    if not radius_rad < np.pi / 2:
        radius_rad = np.pi
    sample_area_sr = max(
        (scales_rad.min() / _SAMPLES_PER_PIXEL_SIDE) ** 2,
        4 * np.pi * np.sin(radius_rad / 2) ** 2 / _MAX_SAMPLE_COUNT,
    )
    order = int(np.clip(math.log(np.pi / 3 / sample_area_sr, 4) + 1e-9, 0, MAX_ORDER))
    if radius_rad == np.pi:
        return order, np.array([[0, 12 * 4**order]])
    # Coarse pixels keep the ranges few. The margin includes those that the disc only touches.
    coarse_order = int(np.clip(math.log2(4 / radius_rad), 0, order))
    base = Healpix_Base(2**coarse_order, "NEST")
    pointing = np.array([np.pi / 2 - centre.spherical.lat.rad, centre.spherical.lon.rad])
    ranges = base.query_disc(pointing, radius_rad + base.max_pixrad())
    return order, ranges << 2 * (order - coarse_order)


def _sample_runs(wcs: Any, image: Floats, order: int, pixels: Ints) -> tuple[Ints, Ints, Floats]:
    """The image at consecutive NESTED pixels, as cells of equal value."""
    from astropy.coordinates import SkyCoord

    colatitude, longitude = Healpix_Base(2**order, "NEST").pix2ang(pixels).T
    points = SkyCoord(longitude, np.pi / 2 - colatitude, unit="rad", frame=_FRAMES[wcs.wcs.lngtyp])
    x, y = np.add(wcs.world_to_pixel(points), 0.5)
    if period := _get_period(wcs):
        x %= period
    is_inside = (x >= 0) & (x < image.shape[1]) & (y >= 0) & (y < image.shape[0])
    values = np.zeros(len(pixels))
    values[is_inside] = image[y[is_inside].astype(int), x[is_inside].astype(int)]
    first = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    edges = convert_to_ranges(order, np.append(pixels[first], pixels[-1] + 1))[0]
    return edges[:-1], edges[1:], values[first]
