import erfa
import numpy as np
from astropy.coordinates import SkyCoord

from skysift.sky import geometry

rng = np.random.default_rng(0)
RA = np.append(rng.uniform(0, 2 * np.pi, 200), [0, 1, 2])
DEC = np.append(np.arcsin(rng.uniform(-1, 1, 200)), [0, np.pi / 2, -np.pi / 2])
COORDINATES = SkyCoord(RA, DEC, unit="rad")


def test_galactic_coordinates_are_astropys():
    galactic = COORDINATES.galactic
    lon, lat = geometry.to_galactic(RA, DEC)
    assert geometry.compute_separation_rad(lon, lat, galactic.l.rad, galactic.b.rad).max() < 1e-9
    assert geometry.compute_separation_rad(*geometry.to_equatorial(lon, lat), RA, DEC).max() < 1e-12


def test_separations_are_astropys():
    expected = COORDINATES.separation(COORDINATES[::-1]).rad
    assert np.allclose(geometry.compute_separation_rad(RA, DEC, RA[::-1], DEC[::-1]), expected)


def test_an_offset_goes_as_far_as_it_is_long_and_the_way_it_points():
    east, north = np.random.default_rng(1).uniform(-1, 1, (2, len(RA)))
    moved = SkyCoord(*geometry.apply_offset(RA, DEC, east, north), unit="rad")
    assert np.allclose(COORDINATES.separation(moved).rad, np.hypot(east, north))
    bearing = COORDINATES.position_angle(moved).rad
    assert np.allclose(np.sin(bearing), east / np.hypot(east, north))


def test_the_earth_rotation_angle_is_erfas():
    mjd = np.linspace(40000, 70000, 101) + 0.123
    assert np.allclose(geometry.compute_earth_rotation_rad(mjd), erfa.era00(2400000.5, mjd))
