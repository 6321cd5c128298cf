"""The fast search against the literal equations, on a coarse grid."""

import numpy as np
import pytest

from skysift import MultiscaleSteps, simulate
from skysift.methods.multiscale import fourier
from skysift.methods.multiscale.clusters import find_clusters
from skysift.sky.grid import RowGrid
from tests.methods.multiscale import datasets
from tests.methods.multiscale.reference import Reference

SPACING = 2


@pytest.fixture(scope="module")
def reference():
    return Reference(SPACING)


def assert_u_matches_reference(reference, events):
    exact = reference.compute_maps(events.ra_rad, events.dec_rad)["U"]
    correlation, ratio = datasets.compare_maps(datasets.compute_fast_u(events, SPACING), exact)
    assert correlation >= 0.99
    assert ratio == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("name", datasets.SIMULATED)
def test_u_matches_reference_on_simulated_data(reference, name):
    assert_u_matches_reference(reference, datasets.SIMULATED[name]())


@pytest.mark.parametrize("name", datasets.REAL)
def test_u_matches_reference_on_the_papers_samples(reference, data, name):
    assert_u_matches_reference(reference, datasets.read_paper_sample(data / datasets.REAL[name]))


def test_grid_matches_reference(reference):
    assert len(RowGrid.with_spacing(0.5)) == 165_016
    grid = RowGrid.with_spacing(SPACING)
    assert np.allclose([grid.ra_rad, grid.dec_rad], [reference.ra, reference.dec])
    assert (grid.neighbours == reference.neighbours).all()
    assert (grid.nearest(grid.ra_rad - 1e-3, grid.dec_rad * 0.999) == np.arange(len(grid))).all()


def test_intermediate_maps_match_reference(reference):
    events = datasets.drop_times(simulate("antares", 3000, ["point:ra=0,dec=-70,n=40"], seed=5))
    steps, exact = (
        MultiscaleSteps(events, SPACING),
        reference.compute_maps(events.ra_rad, events.dec_rad),
    )
    assert (exact["N"] == steps.N).all()
    fast = {"Q": steps.Q, "R": steps.R, "S": steps.S, "U": steps.U}
    for name, min_correlation in ("Q", 0.999), ("R", 0.999), ("S", 0.97), ("U", 0.99):
        correlation, ratio = datasets.compare_maps(fast[name].ravel(), exact[name].ravel())
        assert correlation > min_correlation
        assert ratio == pytest.approx(1, abs=0.04)
    assert datasets.compare_maps(steps.T(5), exact["T"][:, 5])[0] > 0.97
    assert np.allclose(steps.V(0.75), reference.segment(steps.U, 0.75))


def test_clusters_and_scores_match_reference(reference):
    u = datasets.compute_fast_u(datasets.SIMULATED["source across RA = 0"](), SPACING)
    betas = 0.4, 0.75, 1.11
    for beta, actual in zip(betas, find_clusters(u, reference.neighbours, betas), strict=True):
        v = reference.segment(u, beta)
        clusters = reference.find_clusters(v)
        expected = {
            "size": [len(c) for c in clusters],
            "sum": [v[c].sum() for c in clusters],
            "peak": [u[c].max() for c in clusters],
            "top": [np.sort(v[c])[-round(len(c) ** 0.5) :].mean() for c in clusters],
        }
        for metric, scores in expected.items():
            assert np.sort(actual.compute_scores(metric)) == pytest.approx(sorted(scores))
        inside = reference.ra < 0.1
        kept = [len(c) for c in clusters if inside[c].mean() >= 0.51]
        assert sorted(actual.select_inside(inside).compute_scores("size")) == sorted(kept)


@pytest.mark.parametrize("length", [1, 2, 3, 4, 5, 6, 7, 30, 64, 77, 675, 720])
@pytest.mark.parametrize("sign", [-1, 1])
def test_fft_matches_direct_dft(length, sign):
    row = np.random.default_rng(length).normal(size=(length, 2, 32)).astype(np.float32)
    phases = np.exp(sign * 2j * np.pi * np.outer(range(length), range(length)) / length)
    expected = phases @ (row[:, 0] + 1j * row[:, 1])
    indices = fourier.transform(row, sign)
    assert np.allclose(row[indices, 0] + 1j * row[indices, 1], expected, atol=1e-4)
