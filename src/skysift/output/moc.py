"""A set of HEALPix pixels as a Multi-Order Coverage map (IVOA MOC 2.0), for Aladin and TOPCAT."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from ducc0.healpix import Healpix_Base

from skysift.arrays import Bools, Ints
from skysift.sky.healpix import infer_nside


def write_moc(path: Path, mask: Bools, cards: Mapping[str, Any]) -> None:
    """`mask` says which pixels of a RING map, in equatorial coordinates, are covered."""
    nside = infer_nside(len(mask))
    order = nside.bit_length() - 1
    nested_pixels = Healpix_Base(nside, "RING").ring2nest(np.flatnonzero(mask))
    column = fits.Column("UNIQ", "1J", array=_merge_cells(nested_pixels, order))
    table = fits.BinTableHDU.from_columns([column])
    table.header.update(cards)
    table.header.update(
        MOCVERS="2.0", MOCDIM="SPACE", ORDERING="NUNIQ", COORDSYS="C", MOCORD_S=order
    )
    # The last two are for readers of MOC 1.
    table.header.update(MOCTOOL="skysift", PIXTYPE="HEALPIX", MOCORDER=order)
    table.writeto(path)


def _merge_cells(pixels: Ints, max_order: int) -> Ints:
    """NUNIQ numbers, rising, with every four siblings replaced by their parent."""
    cells = []
    for order in range(max_order, 0, -1):
        parents, child_counts = np.unique(pixels >> 2, return_counts=True)
        complete_parents = parents[child_counts == 4]
        cells.append(4 ** (order + 1) + pixels[~np.isin(pixels >> 2, complete_parents)])
        pixels = complete_parents
    return np.sort(np.concatenate([*cells, 4 + pixels]))
