"""Directions on the unit sphere. Angles are in radians, and arrays broadcast."""

import numpy as np
from numpy.typing import ArrayLike

from skysift.arrays import Floats

TURN = 2 * np.pi
SQUARE_DEGREES_PER_STERADIAN = float(np.degrees(1.0) ** 2)

# Rows: the Galactic x, y and z axes in ICRS coordinates.
EQUATORIAL_TO_GALACTIC = np.array(
    [
        [-0.05487565771259163, -0.8734370519556159, -0.48383507361671546],
        [0.4941094371927268, -0.4448297212232952, 0.7469821839866676],
        [-0.8676661375596576, -0.19807633727300053, 0.4559838136873016],
    ]
)
# The same for FK4 at B1950, without its E-terms of aberration (0.0001 deg at most).
EQUATORIAL_TO_B1950 = np.array(
    [
        [0.9999256809515, 0.01118137175388, 0.004858960740739],
        [-0.01118137220385, 0.9999374861373, -0.00002707332853597],
        [-0.004858959705285, -0.00002725853209430, 0.9999881948141],
    ]
)


def to_unit_vectors(ra_rad: ArrayLike, dec_rad: ArrayLike) -> Floats:
    """Cartesian directions, with x, y and z along a new last axis."""
    cos_dec = np.cos(dec_rad)
    parts = cos_dec * np.cos(ra_rad), cos_dec * np.sin(ra_rad), np.sin(dec_rad)
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def to_angles(vectors: Floats) -> tuple[Floats, Floats]:
    """Longitude in [0, 2 pi) and latitude of vectors of any length."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    # A tiny negative angle wraps to exactly 2 pi the first time.
    return np.arctan2(y, x) % TURN % TURN, np.arctan2(z, np.hypot(x, y))


def compute_separation_rad(
    ra1: ArrayLike, dec1: ArrayLike, ra2: ArrayLike, dec2: ArrayLike
) -> Floats:
    """The angle between directions, accurate from zero to antipodal."""
    first, second = to_unit_vectors(ra1, dec1), to_unit_vectors(ra2, dec2)
    chord, sum_ = np.linalg.norm(first - second, axis=-1), np.linalg.norm(first + second, axis=-1)
    return 2 * np.arctan2(chord, sum_)


def compute_tangent_axes(ra_rad: ArrayLike, dec_rad: ArrayLike) -> tuple[Floats, Floats]:
    """Unit vectors towards east and north. At a pole they follow the given RA."""
    ra, dec = np.broadcast_arrays(ra_rad, dec_rad)
    return to_unit_vectors(ra + np.pi / 2, 0.0), to_unit_vectors(ra, dec + np.pi / 2)


def apply_offset(
    ra_rad: ArrayLike, dec_rad: ArrayLike, east_rad: ArrayLike, north_rad: ArrayLike
) -> tuple[Floats, Floats]:
    """Move along the great circle that starts in the given direction, by the offset's length."""
    east_axis, north_axis = compute_tangent_axes(ra_rad, dec_rad)
    east, north = np.asarray(east_rad)[..., None], np.asarray(north_rad)[..., None]
    distance = np.hypot(east, north)
    sideways = (east * east_axis + north * north_axis) * np.sinc(distance / np.pi)
    return to_angles(to_unit_vectors(ra_rad, dec_rad) * np.cos(distance) + sideways)


def rotate_directions(ra: ArrayLike, dec: ArrayLike, rotation: Floats) -> tuple[Floats, Floats]:
    return to_angles(to_unit_vectors(ra, dec) @ rotation.T)


def to_galactic(ra_rad: ArrayLike, dec_rad: ArrayLike) -> tuple[Floats, Floats]:
    return rotate_directions(ra_rad, dec_rad, EQUATORIAL_TO_GALACTIC)


def to_equatorial(l_rad: ArrayLike, b_rad: ArrayLike) -> tuple[Floats, Floats]:
    return rotate_directions(l_rad, b_rad, EQUATORIAL_TO_GALACTIC.T)


def compute_cap_area_sr(radius_rad: ArrayLike) -> Floats:
    return 4 * np.pi * np.sin(np.asarray(radius_rad) / 2) ** 2


def compute_earth_rotation_rad(mjd: ArrayLike) -> Floats:
    """The Earth rotation angle (IAU 2000), taking the time as UT1."""
    days = np.asarray(mjd, dtype=float) - 51544.5
    return TURN * ((days % 1 + 0.7790572732640 + 0.00273781191135448 * days) % 1)
