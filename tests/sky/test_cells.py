import numpy as np
import pytest

from skysift.sky.cells import allocate_runs, find_runs, index_sky, to_vectors
from skysift.sky.geometry import compute_separation_rad, to_unit_vectors


def make_edge_case_directions(rng, count):
    """Directions on whole degrees, crowded at the poles and at RA = 0."""
    ra, dec = rng.uniform(0, 360, count), rng.uniform(-95, 95, count).clip(-90, 90)
    ra[::3] = rng.normal(0, 2, len(ra[::3])) % 360
    return np.radians(ra.round()), np.radians(dec.round())


def test_vectors_match_numpy():
    ra, dec = np.random.default_rng(1).uniform(-7, 14, (2, 5000))
    assert np.allclose(
        np.transpose(to_vectors(ra, dec)), to_unit_vectors(ra, dec), rtol=0, atol=2e-15
    )


@pytest.mark.parametrize("count", [0, 1, 50, 3000])
@pytest.mark.parametrize("band_deg", [0, 1, 20, 400])
def test_runs_hold_every_near_event_once(count, band_deg):
    rng = np.random.default_rng(count)
    ra, dec = make_edge_case_directions(rng, count)
    cells = index_sky(ra, dec, np.radians(band_deg))
    assert np.allclose(cells.z, np.sin(dec[cells.order]))
    runs = allocate_runs(cells)
    radii = np.radians(rng.choice([0, 1, 3, 30, 89, 120, 180], 60))
    for centre_ra, centre_dec, radius in zip(
        *make_edge_case_directions(rng, 60), radii, strict=True
    ):
        matches = find_runs(
            cells, centre_ra - 2 * np.pi * rng.integers(2), centre_dec, radius, runs
        )
        indices = np.array([i for first, stop in runs[:matches] for i in range(first, stop)], int)
        near = np.flatnonzero(
            compute_separation_rad(ra, dec, centre_ra, centre_dec) <= radius + 1e-12
        )
        assert np.all(np.diff(indices) > 0)
        assert np.isin(near, cells.order[indices]).all()


def test_runs_hold_few_far_events():
    rng = np.random.default_rng(2)
    ra, dec = rng.uniform(0, 2 * np.pi, 20_000), np.arcsin(rng.uniform(-1, 1, 20_000))
    cells = index_sky(ra, dec, 0.05)
    runs = allocate_runs(cells)
    matches = find_runs(cells, 0.0, 0.5, 0.05, runs)
    assert np.diff(runs[:matches]).sum() < 4 * 20_000 * np.sin(0.025) ** 2
