import pickle

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy_healpix import HEALPix
from scipy import stats

from skysift.errors import UserError
from skysift.sky.healpix import HealpixMap, compute_pixel_centres, get_pixel_index

RNG = np.random.default_rng(1)
RA, DEC = RNG.uniform(0, 2 * np.pi, (4, 500)), np.arcsin(RNG.uniform(-1, 1, (4, 500)))
VALUES = np.arange(1.0, 193)


def test_pixels_agree_with_astropy_healpix():
    reference = HEALPix(16, "ring")
    assert (
        get_pixel_index(16, RA, DEC) == reference.lonlat_to_healpix(RA * u.rad, DEC * u.rad)
    ).all()
    ra, dec = reference.healpix_to_lonlat(np.arange(reference.npix))
    np.testing.assert_allclose(compute_pixel_centres(16), [ra.rad, dec.rad], atol=1e-12)
    assert get_pixel_index(1, 0.1, np.pi / 2) == 0


def test_a_galactic_map_is_looked_up_by_equatorial_directions():
    galactic = SkyCoord(RA * u.rad, DEC * u.rad).galactic
    expected = VALUES[get_pixel_index(4, galactic.l.rad, galactic.b.rad)]
    assert (HealpixMap(VALUES, "galactic").at(RA, DEC) == expected).all()


@pytest.mark.parametrize("frame", ["equatorial", "galactic"])
def test_draws_follow_the_map(frame):
    sky = pickle.loads(pickle.dumps(HealpixMap(np.where(VALUES % 5 == 0, 0, VALUES), frame)))
    actual = sky.at(*sky.draw(*np.random.default_rng(2).random((2, 10, 5000))))
    assert actual.shape == (10, 5000)
    values, counts = np.unique(actual, return_counts=True)
    assert (values == sky.values[sky.values > 0]).all()
    assert stats.chisquare(counts, values / values.sum() * actual.size).pvalue > 0.01


def test_draws_pick_the_pixel_that_the_cumulative_distribution_names():
    values, (first, second) = RNG.random(12 * 32**2), RNG.random((2, 20_000))
    expected = np.searchsorted(np.cumsum(values) / values.sum(), first)
    assert (get_pixel_index(32, *HealpixMap(values).draw(first, second)) == expected).all()


def test_draws_are_uniform_inside_pixels():
    ra, dec = HealpixMap(np.ones(12)).draw(*np.random.default_rng(3).random((2, 30_000)))
    assert stats.chisquare(np.bincount(get_pixel_index(8, ra, dec))).pvalue > 0.01


def test_a_negative_map_is_no_density():
    with pytest.raises(UserError, match="no density"):
        HealpixMap(VALUES - 5).draw(np.zeros(1), np.zeros(1))
