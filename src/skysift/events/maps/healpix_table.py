"""HEALPix FITS tables: full-sky, explicit and multi-order maps, and MOCs."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ducc0.healpix import Healpix_Base

from skysift.arrays import Floats, Ints
from skysift.errors import FileFormatError
from skysift.events.maps.request import MapRequest, replace_missing
from skysift.limits import MAX_NSIDE, check_limit
from skysift.sky.healpix import HealpixMap, infer_nside, reorder_to_ring
from skysift.sky.multi_order import MAX_ORDER, PIXEL_COUNT, MultiOrderMap, convert_to_ranges

_INDEX_NAMES = ("UNIQ", "PIXEL", "PIX", "IPIX", "HPX_INDEX", "HPXPIX", "HEALPIX_INDEX")
_MAX_PIXEL_COUNT = 12 * MAX_NSIDE**2
# A RANGE column counts pixels of the highest order that its integers, of these bytes, can hold.
_RANGE_ORDERS = {2: 5, 4: 13, 8: MAX_ORDER}


def read_healpix_table(
    request: MapRequest, hdu: Any, header: Mapping[str, Any]
) -> HealpixMap | MultiOrderMap:
    path, names = request.path, hdu.columns.names
    ordering, scheme = _get_card(header, "ORDERING"), _get_card(header, "INDXSCHM")
    for key, supported in (
        ("MOCDIM", ("SPACE", "")),
        ("ORDERING", ("RING", "NESTED", "NEST", "NUNIQ", "RANGE")),
        ("INDXSCHM", ("IMPLICIT", "EXPLICIT", "")),
    ):
        if _get_card(header, key) not in supported:
            raise FileFormatError(
                f"{path} has {key} = {header[key]}: expected {' or '.join(filter(None, supported))}"
            )
    check_limit(f"rows in {path}", header["NAXIS2"], _MAX_PIXEL_COUNT)
    if ordering == "RANGE" or (ordering == "NUNIQ" and len(names) == 1):
        return _read_moc(request, hdu.data.field(0).ravel(), header)

    is_partial = not scheme and _get_card(header, "OBJECT") == "PARTIAL"
    is_explicit = (scheme == "EXPLICIT" or ordering == "NUNIQ" or is_partial) and len(names) > 1
    index_name = next(
        (name for name in names if name.upper() in _INDEX_NAMES), names[0] if is_explicit else None
    )
    if index_name is None:
        check_limit(f"as the nside of {path}", header.get("NSIDE", 0), MAX_NSIDE)
    value_names = [name for name in names if name != index_name]
    # A table of pixel indices alone lists the pixels of a region.
    name = value_names[request.select("column", value_names)] if value_names else None
    frame = request.resolve_frame(_get_card(header, "COORDSYS"))
    is_per_pixel = request.infer_per_pixel(f"{name} {name and hdu.columns[name].unit}")
    values = replace_missing(hdu.data[name] if name else np.ones(hdu.data[index_name].size)).ravel()

    if index_name is None:
        if infer_nside(values.size, str(path)) != header.get("NSIDE", infer_nside(values.size)):
            raise FileFormatError(
                f"{path} has {values.size:,} values in {name}, too many or too few for NSIDE = "
                f"{header['NSIDE']}: save one map, with one value for each pixel"
            )
        return HealpixMap(
            values if ordering == "RING" else reorder_to_ring(values), frame, path.name, header
        )
    indices = _to_indices(path, hdu.data[index_name].ravel())
    if indices.size != values.size:
        raise FileFormatError(f"{path} has {indices.size:,} pixels, but {values.size:,} in {name}")
    if ordering != "NUNIQ":
        return _build_explicit_map(path, indices, values, frame, header)
    sky_map = _build_cells(path, *_decode_uniq(path, indices), values, frame, header)
    if request.needs_density:
        density = request.convert_to_density(sky_map.values, sky_map.areas_sr, is_per_pixel)
        return replace(sky_map, values=density)
    return sky_map


def _get_card(header: Mapping[str, Any], key: str) -> str:
    return str(header.get(key, "")).strip().upper()


def _to_indices(path: Path, cells: np.ndarray) -> Ints:
    if cells.dtype.kind not in "iu":
        raise FileFormatError(f"{path} lists its pixels, but their indices are not integers")
    if not cells.size:
        raise FileFormatError(f"{path} lists no pixels")
    return cells.astype(np.int64)


def _read_moc(request: MapRequest, cells: np.ndarray, header: Mapping[str, Any]) -> MultiOrderMap:
    path, indices = request.path, _to_indices(request.path, cells)
    if _get_card(header, "ORDERING") == "RANGE":
        starts, stops = indices.reshape(-1, 2).T << 2 * (MAX_ORDER - _RANGE_ORDERS[cells.itemsize])
    else:
        starts, stops = _decode_uniq(path, indices)
    request.choices.append("MOC")
    # The MOC standard prescribes ICRS.
    frame = request.resolve_frame(_get_card(header, "COORDSYS") or "C")
    return _build_cells(path, starts, stops, np.ones(len(starts)), frame, header)


def _decode_uniq(path: Path, uniq: Ints) -> tuple[Ints, Ints]:
    """The ranges of cells that are numbered 4 * 4**order + pixel."""
    first_uniq = 4 << 2 * np.arange(MAX_ORDER + 1)
    orders = first_uniq.searchsorted(uniq, "right") - 1
    if orders.min() < 0:
        raise FileFormatError(f"{path} has the UNIQ index {uniq.min()}: the lowest valid one is 4")
    return convert_to_ranges(orders, uniq - first_uniq[orders])


def _build_cells(
    path: Path, starts: Ints, stops: Ints, values: Floats, frame: str, header: Mapping[str, Any]
) -> MultiOrderMap:
    order = np.argsort(starts)
    starts, stops = starts[order], stops[order]
    is_valid = (starts >= np.append(0, stops[:-1])) & (starts < stops) & (stops <= PIXEL_COUNT)
    if not is_valid.all():
        raise FileFormatError(f"{path} lists cells that overlap, or that are not on the sphere")
    return MultiOrderMap(starts, stops, values[order], frame, path.name, header)


def _build_explicit_map(
    path: Path, pixels: Ints, values: Floats, frame: str, header: Mapping[str, Any]
) -> HealpixMap | MultiOrderMap:
    nside = int(header.get("NSIDE", 0))
    if nside.bit_count() != 1 or not 0 < nside <= 2**MAX_ORDER:
        raise FileFormatError(f"{path} lists its pixels, so it needs NSIDE, a power of two")
    if np.any((pixels < 0) | (pixels >= 12 * nside**2)) or np.any(np.diff(np.sort(pixels)) == 0):
        raise FileFormatError(f"{path} lists a pixel twice, or one that nside {nside} lacks")
    base, is_ring = Healpix_Base(nside, "RING"), _get_card(header, "ORDERING") == "RING"
    if nside > MAX_NSIDE:
        ranges = convert_to_ranges(
            nside.bit_length() - 1, base.ring2nest(pixels) if is_ring else pixels
        )
        return _build_cells(path, *ranges, values, frame, header)
    full_sky = np.zeros(12 * nside**2)
    full_sky[pixels if is_ring else base.nest2ring(pixels)] = values
    return HealpixMap(full_sky, frame, path.name, header)
