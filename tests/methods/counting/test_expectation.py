import numpy as np
import pytest

from skysift.methods.counting.expectation import RingCaps, Rings
from skysift.methods.counting.sizes import optimize_radius_rad
from tests.methods.counting.cases import get_background


@pytest.mark.parametrize("kind", ["exposure", "time", "mask"])
def test_caps_on_rings_match_the_density(kind):
    density = get_background(kind).density()
    dec, radii = np.radians([-89.5, -60.0, 0.0, 20.0]), np.radians([2.0, 10.0, 30.0, 120.0])
    caps = RingCaps(Rings(dec, np.full(4, 0.1), np.arange(5) * 12), radii, density.total)
    expected = np.repeat(caps.compute_ring_means(density), 12, axis=0)
    if (modulation := caps.compute_modulation(density)) is not None:
        expected *= modulation
    ra = np.tile(0.1 + np.arange(12) * np.pi / 6, 4)
    reference = density.count_in_caps(ra[:, None], np.repeat(dec, 12)[:, None], radii)
    assert np.allclose(expected, reference, rtol=0.01, atol=0.02)


@pytest.mark.parametrize("kind", ["time", "mask"])
def test_vectorised_modulation_matches_the_pointwise_path(kind):
    density = get_background(kind).density()
    dec, radii = np.radians([-89.9, -29.0]), np.radians([0.3, 5.0, 120.0])
    dense, sparse = (
        RingCaps(
            Rings(dec, np.full(2, 0.002), np.arange(3) * points), radii, 600
        ).compute_modulation(density)
        for points in (density.counts().shape[1], 12)
    )
    assert np.allclose(dense[:: len(dense) // 24], sparse)


def test_the_best_radius_shrinks_to_the_gaussian_limit():
    width = np.radians([0.5])
    radii = optimize_radius_rad(10.0 ** np.arange(1, 11), width, 1) / width
    assert np.all(np.diff(radii) < 0)
    assert radii[0] > 2.2
    assert radii[-1] == pytest.approx(1.585, abs=0.02)
