"""Spherical harmonic transforms of points and of maps in rows, in ducc0's order."""

import ducc0
import numpy as np

from skysift.arrays import Floats, Ints
from skysift.sky.geometry import TURN


def get_coefficient_index(ell: Ints, m: Ints, lmax: int) -> Ints:
    return m * (2 * lmax + 1 - m) // 2 + ell


def analyse_points(ra_rad: Floats, dec_rad: Floats, weights: Floats | None, lmax: int) -> Floats:
    """The coefficients of weighted delta functions, to a relative accuracy of 1e-6."""
    locations = np.stack([np.clip(np.pi / 2 - dec_rad, 0, np.pi), ra_rad], axis=1)
    values = np.ones(len(locations)) if weights is None else np.asarray(weights, float)
    return ducc0.sht.adjoint_synthesis_general(
        map=values[None], spin=0, lmax=lmax, loc=locations, epsilon=1e-6
    )[0]


def analyse_cells(counts: Floats, lmax: int) -> Floats:
    """The coefficients of counts in cells of equal steps in declination (from -90) and RA."""
    rows, columns = counts.shape
    dec_rad = (np.arange(rows) + 0.5) * np.pi / rows - np.pi / 2
    layout = _build_layout(dec_rad, np.full(rows, columns), TURN / columns / 2)
    return ducc0.sht.adjoint_synthesis(map=counts.reshape(1, -1), spin=0, lmax=lmax, **layout)[0]


def synthesize_rows(coefficients: Floats, lmax: int, dec_rad: Floats, lengths: Ints) -> Floats:
    """The values along rows of evenly spaced points that start at RA = 0."""
    layout = _build_layout(dec_rad, lengths, 0.0)
    return ducc0.sht.synthesis(alm=coefficients[None], spin=0, lmax=lmax, **layout)[0]


def synthesize_healpix(coefficients: Floats, lmax: int, nside: int) -> Floats:
    layout = ducc0.healpix.Healpix_Base(nside, "RING").sht_info()
    return ducc0.sht.synthesis(alm=coefficients[None], spin=0, lmax=lmax, **layout)[0]


def _build_layout(dec_rad: Floats, lengths: Ints, first_ra_rad: float) -> dict[str, Floats]:
    return {
        "theta": np.clip(np.pi / 2 - dec_rad, 0, np.pi),
        "nphi": lengths.astype(np.uint64),
        "phi0": np.full(len(lengths), first_ra_rad),
        "ringstart": (np.cumsum(lengths) - lengths).astype(np.uint64),
    }
