import numpy as np
import pytest

from skysift import Events, read_events
from skysift.background.choose import make_background
from skysift.errors import UserError
from skysift.methods.likelihood import Likelihood
from skysift.models import PowerLaw
from skysift.response.read import read_response
from skysift.response.smearing import MEASURED_EDGES
from tests.methods.likelihood import reference
from tests.methods.likelihood import toy_response as toy
from tests.methods.likelihood.toy_response import SOURCE, draw_measured_gev, simulate_events

FLUX = "flux_at_1_tev_per_gev_cm2_s"


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return toy.write_tables(tmp_path_factory.mktemp("response"))


def integrate_events_per_flux(index, days):
    energy = np.logspace(2, 9, 2001)
    area = toy.compute_area_cm2(np.log10(energy), 0.55)
    return np.trapezoid(area * (energy / 1000) ** -index, energy) * days * 86400


def examine_data(events, response=None, effective_area=None, livetime=None, psf=None, **settings):
    background = make_background(
        events, response=response, effective_area=effective_area, livetime=livetime, psf=psf
    )
    bound = Likelihood(nside=8, **settings).bind(background)
    return bound.examine(background.observed(bound.needs))


def find_best_candidate(events, **settings):
    return max(examine_data(events, **settings).candidates, key=lambda item: item.score)


@pytest.mark.parametrize("index", [2.0, 3.0])
def test_index_and_flux_are_recovered(tables, index):
    fitted = find_best_candidate(
        simulate_events(1, index, 150), at=(80, 30.01), livetime=100, **tables
    ).details
    assert fitted["spectral_index"] == pytest.approx(index, abs=0.2)
    assert fitted["n_signal"] == pytest.approx(150, rel=0.05)
    assert fitted[FLUX] * integrate_events_per_flux(fitted["spectral_index"], 100) == pytest.approx(
        150, rel=0.06
    )


def test_index_search_matches_exhaustive_scan(tables):
    background = make_background(simulate_events(2, 2.3, 10), psf="gaussian", **tables)
    bound = Likelihood(at=SOURCE).bind(background)
    spectra, events = bound.grid.spectra, background.events
    weights = spectra.weights[spectra.ratio.get_categories(np.arange(len(events)), events.dec_rad)]
    ratios = reference.compute_compact_ratios(background, *SOURCE)
    expected = max(reference.maximize(ratios * item)[0] for item in weights.T)
    assert bound.score(background.observed(bound.needs))[0, 0] == pytest.approx(expected, rel=1e-4)
    assert find_best_candidate(
        events, at=SOURCE, stack=True, psf="gaussian", **tables
    ).score == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("width", "count"), [(0, 7), (4.5, 50)])
def test_energies_raise_all_sky_ts_of_a_hard_source(tables, width, count):
    events = simulate_events(3, 1.8, count, width)
    result = find_best_candidate(events, source_width=width, **tables)
    assert (result.ra_deg, result.dec_deg) == pytest.approx(SOURCE, abs=0.6 + width / 2)
    assert (
        result.score > 1.3 * find_best_candidate(events, source_width=width, no_energy=True).score
    )


def test_flux_is_divided_among_samples_by_live_time(tables):
    both = read_events(
        simulate_events(4, 2, 30, background_count=4000),
        simulate_events(5, 2, 90, background_count=12000),
    )
    correct, swapped = (
        find_best_candidate(both, at=(80, 30.01), livetime=days, spectral_index=2, **tables)
        for days in ([100, 300], [300, 100])
    )
    assert correct.details[FLUX] * integrate_events_per_flux(2, 400) == pytest.approx(120, rel=0.06)
    assert correct.score > swapped.score + 50
    with pytest.raises(UserError, match="`livetime` once for each"):
        find_best_candidate(both, at=SOURCE, **tables)


def test_simulated_events_give_the_same_response_as_tables(tables, tmp_path):
    tabulated = read_response(tables["response"], tables["effective_area"])
    simulated = read_response(str(toy.write_simulation(tmp_path / "mc.npy")), None)
    dec, indices = np.radians([-40.0, 25.0]), np.array([2.0, 3.0])
    centres = (MEASURED_EDGES[1:] + MEASURED_EDGES[:-1]) / 2
    rng = np.random.default_rng(6)
    truth = [np.log10(draw_measured_gev(rng, index, 20_000)).mean() for index in indices]
    for response in tabulated, simulated:
        assert centres @ response.compute_energy_pmf(dec, [*map(PowerLaw, indices)])[
            1
        ] == pytest.approx(truth, abs=0.04)
        rate = response.area.compute_events_per_flux(np.arcsin(0.55), PowerLaw(2), 86400)
        assert rate == pytest.approx(integrate_events_per_flux(2, 1), rel=0.12)
        energy, error_deg, offset_rad = response.draw(np.full(3000, dec[1]), PowerLaw(2), rng)
        assert np.log10(energy).mean() == pytest.approx(truth[0], abs=0.06)
        assert np.median(np.degrees(offset_rad) / error_deg) == pytest.approx(1.18, rel=0.1)


def test_no_flux_without_live_time_or_after_energy_cut(tables):
    events = simulate_events(7, 2, 30)
    for result, reason in (
        (examine_data(events, at=SOURCE, **tables), "`livetime`"),
        (
            examine_data(read_events(events, cuts="energy > 900"), at=SOURCE, livetime=9, **tables),
            "cuts",
        ),
    ):
        assert FLUX not in result.candidates[0].details
        assert reason in result.notes[-1]


def test_under_an_exposure_a_response_cannot_use_energies(tables):
    background = make_background(
        simulate_events(8, 2, 30), exposure="latitude=0,max_zenith=90", livetime=9, **tables
    )
    with pytest.raises(UserError, match="no_energy=True"):
        Likelihood(at=SOURCE).bind(background)
    bound = Likelihood(at=(80, 30.01), no_energy=True).bind(background)
    (result,) = bound.examine(background.observed()).candidates
    assert result.details[FLUX] * integrate_events_per_flux(2, 9) == pytest.approx(30, rel=0.15)


def test_incomplete_response_inputs_are_refused(tables):
    with pytest.raises(UserError, match="give its `effective_area`"):
        read_response(tables["response"], None)
    with pytest.raises(UserError, match="neither a smearing table nor simulated events"):
        read_response(tables["effective_area"], None)
    with pytest.raises(UserError, match="needs every event's energy"):
        examine_data(Events(np.arange(0.0, 360), np.zeros(360)), at=SOURCE, **tables)
