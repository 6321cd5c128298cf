"""Write HEALPix maps as a FITS table."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from skysift.arrays import Floats
from skysift.files import write_atomically
from skysift.sky.healpix import infer_nside


def write_map(
    path: str | Path, columns: Mapping[str, Floats], header: Mapping[str, str | float]
) -> None:
    """Write equatorial RING maps as one table, replacing any file there.

    FITS headers are ASCII, so other characters are written as backslash escapes.
    """
    from astropy.io import fits

    dtype = np.dtype([(name, np.asarray(values).dtype) for name, values in columns.items()])
    hdu = fits.BinTableHDU(np.rec.fromarrays(list(columns.values()), dtype=dtype))
    pixel_count = len(hdu.data)
    hdu.header.update(
        PIXTYPE="HEALPIX", ORDERING="RING", COORDSYS="C", NSIDE=infer_nside(pixel_count)
    )
    hdu.header.update(FIRSTPIX=0, LASTPIX=pixel_count - 1, INDXSCHM="IMPLICIT", OBJECT="FULLSKY")
    for key, value in header.items():
        if isinstance(value, str):
            value = "".join(c if " " <= c <= "~" else ascii(c)[1:-1] for c in value)
        elif isinstance(value, float) and not math.isfinite(value):
            value = str(value)
        hdu.header[key if len(key) <= 8 else f"HIERARCH {key}"] = value
    with write_atomically(Path(path)) as temporary:
        hdu.writeto(temporary)
