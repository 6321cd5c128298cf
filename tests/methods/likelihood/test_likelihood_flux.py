import numpy as np
import pytest
from scipy.stats import norm

from skysift import read_events
from skysift.likelihood.containment import KernelQuadrature
from validation.defaults.fluxes import (
    EVENTS_PER_FLUX,
    FLUX_KEY,
    SOURCE_RA_DEG,
    find_candidates,
    read_above,
    simulate_columns,
    write_effective_area,
)

AT = SOURCE_RA_DEG, 20


@pytest.fixture
def area_options(tmp_path):
    return write_effective_area(tmp_path)


def get_emitted_count(candidate):
    return candidate.details[FLUX_KEY] * EVENTS_PER_FLUX


@pytest.mark.parametrize("seed", range(5))
def test_quadrature_matches_the_normal_distribution_at_a_straight_edge(seed):
    rng = np.random.default_rng(seed)
    widths_rad = np.radians(rng.uniform(0.2, 1.5, 10))
    centre_rad, position_rad = rng.normal(0, np.radians(0.3), 2)
    quadrature = KernelQuadrature(
        1.0, centre_rad, np.ones((len(widths_rad), 1)), widths_rad[:, None] ** 2
    )
    fractions = quadrature.compute_averages(quadrature.nodes[1] > 0, 1.0, position_rad)
    assert fractions == pytest.approx(norm.cdf(position_rad / widths_rad), abs=0.01)


@pytest.mark.parametrize(
    "options",
    [{"at": AT}, {"at": AT, "stack": True}, {"at": AT, "energy_threshold": [0, 5000]}, {}],
)
def test_channels_that_cut_on_energy_give_no_flux(area_options, options):
    rng = np.random.default_rng(1)
    events = read_events(**simulate_columns(rng, 400, 20), energy=rng.lognormal(8, 1, 6400))
    uncut, *remaining = find_candidates(events, source_width=0, **options, **area_options)
    assert get_emitted_count(uncut) == pytest.approx(400, rel=0.03)
    cut = [candidate for candidate in remaining if candidate.channel != uncut.channel]
    assert cut[0].details["n_signal"] > 20
    assert not any(FLUX_KEY in candidate.details for candidate in cut)


@pytest.mark.parametrize("is_stated", [True, False])
@pytest.mark.parametrize("min_dec_deg", [19.5, 19.98, 20.2])
@pytest.mark.parametrize(("width_deg", "stack"), [(0, False), (0, True), (0.8, False), (3, False)])
def test_flux_at_an_edge_in_declination(area_options, is_stated, min_dec_deg, width_deg, stack):
    columns = simulate_columns(np.random.default_rng(2), 1500, 20, width_deg, 60_000)
    events = read_above(columns, min_dec_deg, is_stated)
    (candidate,) = find_candidates(
        events, at=AT, source_width=width_deg, stack=stack, **area_options
    )
    assert get_emitted_count(candidate) == pytest.approx(1500, rel=0.1)
    detected_count = np.sum(columns["dec_deg"][:1500] > min_dec_deg)
    assert candidate.details["n_signal"] == pytest.approx(detected_count, rel=0.08)


def test_flux_at_an_edge_uses_the_angular_errors_of_the_source(area_options):
    columns = simulate_columns(np.random.default_rng(3), 600, 20, 0, 200_000, source_error_deg=0.25)
    events = read_events(**columns, cuts="dec > 19.75")
    (candidate,) = find_candidates(events, at=AT, **area_options)
    assert get_emitted_count(candidate) == pytest.approx(600, rel=0.06)


def test_all_sky_position_and_flux_are_not_pulled_by_a_mask(area_options):
    columns = simulate_columns(np.random.default_rng(4), 1500, 20)
    events = read_events(**columns, masks=f"disc:ra={SOURCE_RA_DEG},dec=17,radius=3")
    best = find_candidates(events, source_width=0, **area_options)[0]
    assert (best.ra_deg, best.dec_deg) == pytest.approx(AT, abs=0.08)
    assert get_emitted_count(best) == pytest.approx(1500, rel=0.15)
    contour_dec_deg = np.array(best.details["contour_95_deg"])[:, 1]
    assert contour_dec_deg.min() < 20 < contour_dec_deg.max() < 20.2


def test_a_sample_that_ends_before_the_source_adds_no_acceptance(area_options):
    rng = np.random.default_rng(5)
    uncut = read_events(**simulate_columns(rng, 200, 20))
    northern = read_above(simulate_columns(rng, 200, 20), 40, is_stated=False)
    options = area_options | {"livetime": [1, 1], "at": AT}
    (candidate,) = find_candidates(read_events(uncut, northern), **options)
    assert get_emitted_count(candidate) == pytest.approx(200, rel=0.05)
