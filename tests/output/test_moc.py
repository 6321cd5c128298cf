import numpy as np
import pytest
from astropy.io import fits
from astropy_healpix import HEALPix, uniq_to_level_ipix

from skysift.output.moc import write_moc


@pytest.mark.parametrize("fraction", [0.0, 0.1, 0.9, 1.0])
def test_cells_cover_the_pixels_once_and_are_fully_merged(tmp_path, fraction):
    mask = np.random.default_rng(3).random(12 * 16**2) < fraction
    write_moc(tmp_path / "moc.fits", mask, {})
    uniq, header = fits.getdata(tmp_path / "moc.fits", header=True)
    assert (header["ORDERING"], header["MOCORD_S"]) == ("NUNIQ", 4)
    coverage_count = np.zeros(len(mask), int)
    cells = set(zip(*uniq_to_level_ipix(uniq["UNIQ"].astype(np.int64)), strict=True))
    for order, pixel in cells:
        size = 4 ** (4 - order)
        coverage_count[HEALPix(16).nested_to_ring(pixel * size + np.arange(size))] += 1
        assert order == 0 or any((order, pixel ^ sibling) not in cells for sibling in (1, 2, 3))
    np.testing.assert_equal(coverage_count, mask)
