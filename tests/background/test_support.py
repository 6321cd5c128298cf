import numpy as np
import pytest

from skysift import Dataset, Events, read_events
from skysift.background.background import Background, Scheme
from skysift.background.choose import make_background
from skysift.background.rounding import Rounding
from skysift.background.support import estimate_supports, find_declination_gaps
from skysift.sky.raster import ROWS
from tests.calibration import EXPOSURE, simulate_ground_events


def draw_declinations_deg(rng, count):
    return np.degrees(np.arcsin(rng.uniform(-1, 1, count)))


def find_gaps_deg(dec_deg, step_deg=0.0):
    gaps_rad = find_declination_gaps(np.radians(dec_deg), np.radians(step_deg), np.ones(ROWS))
    return np.degrees(gaps_rad)


@pytest.mark.parametrize("count", [1, 2, 10, 50, 3000])
@pytest.mark.parametrize("step_deg", [0, 0.1, 1])
def test_isotropic_sample_has_no_gap(count, step_deg):
    rng = np.random.default_rng(count)
    gap_count = 0
    for _ in range(100):
        dec_deg = draw_declinations_deg(rng, count)
        dec_deg = np.rint(dec_deg / step_deg) * step_deg if step_deg else dec_deg
        gap_count += len(find_gaps_deg(dec_deg, step_deg)) > 0
    assert gap_count <= 1


def test_strong_source_creates_no_gap():
    rng = np.random.default_rng(1)
    dec_deg = np.append(draw_declinations_deg(rng, 1000), rng.normal(30, 0.1, 10_000))
    assert len(find_gaps_deg(dec_deg)) == 0


def test_edges_are_estimated_without_bias():
    rng = np.random.default_rng(2)
    samples = (draw_declinations_deg(rng, 2000) for _ in range(300))
    gaps = np.array([find_gaps_deg(dec[(dec > -30) & (np.abs(dec) > 5)]) for dec in samples])
    assert np.all(gaps[:, 0] == -np.inf)
    # The spacing of events is 0.06 deg.
    assert gaps[:, 1:].mean(axis=0) == pytest.approx([-30, -5, 5], abs=0.015)


def test_edge_of_rounded_sample_includes_half_a_step():
    dec_deg = draw_declinations_deg(np.random.default_rng(3), 100_000).round(1)
    assert find_gaps_deg(dec_deg[dec_deg > 0], 0.1) == pytest.approx([-np.inf, 0.05], abs=1e-6)


@pytest.mark.parametrize("cut", ["dec > 19.98", "abs(dec) > 10", "b > 60"])
def test_stated_cut_is_the_exact_support(cut):
    rng = np.random.default_rng(4)
    columns = {"ra_deg": rng.uniform(0, 360, 3000), "dec_deg": draw_declinations_deg(rng, 3000)}
    events = read_events(**columns, cuts=cut)
    (support,) = estimate_supports(make_background(events))
    probes = np.radians([rng.uniform(0, 360, 100_000), draw_declinations_deg(rng, 100_000)])
    np.testing.assert_array_equal(support.contains(*probes), events.allowed.contains(*probes))


def test_each_sample_has_its_own_support():
    rng = np.random.default_rng(5)
    ra_deg, dec_deg = rng.uniform(0, 360, 1000), draw_declinations_deg(rng, 1000)
    events = read_events(Events(ra_deg, np.abs(dec_deg)), Events(ra_deg[::-1], dec_deg))
    north, full_sky = estimate_supports(Background(Dataset(events), [Scheme(Rounding(), "")] * 2))
    assert north.contains(np.zeros(2), np.radians([-1.0, 1.0])).tolist() == [False, True]
    assert full_sky.is_whole_sky


def test_exposure_defines_the_support():
    background = make_background(
        simulate_ground_events(np.random.default_rng(6), 50), exposure=EXPOSURE
    )
    (support,) = estimate_supports(background)
    dec_rad = np.radians(np.arange(-89.0, 90))
    expected = support.model.at(dec_rad * 0, dec_rad) > 0
    assert 0 < expected.sum() < len(expected)
    np.testing.assert_array_equal(support.contains(dec_rad * 0, dec_rad), expected)
