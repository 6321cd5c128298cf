from dataclasses import replace

import astropy.units as u
import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import skysift
from skysift import Dataset, Events, PointSource, PowerLaw, SourceModel, UnbinnedLikelihood
from skysift.analysis.fit.config import FitConfig
from skysift.analysis.fit.fit_source import measure_source
from skysift.analysis.fit.objective import FitPoint, profile_background
from skysift.analysis.fit.profiles import scan_profile
from skysift.errors import ConfigurationError
from tests.methods.likelihood.toy_response import (
    SOURCE,
    compute_area_cm2,
    simulate_events,
    write_tables,
)

POINT = SourceModel(PointSource(*SOURCE))
DAYS = 100


@pytest.fixture(scope="module")
def response(tmp_path_factory):
    tables = write_tables(tmp_path_factory.mktemp("response"))
    return Dataset(simulate_events(0, 2, 0), **tables).responses[0]


def make_dataset(response, seed, index, count, **options):
    events = simulate_events(seed, index, count, **options)
    return Dataset(events, response=response, good_time_intervals=DAYS)


@pytest.fixture(scope="module")
def dataset(response):
    return make_dataset(response, 1, 2.5, 200)


@pytest.fixture(scope="module")
def fit(dataset):
    return skysift.fit_source([dataset], POINT)


def compute_true_flux(count, index, energy_gev):
    """From the toy's formula, averaged over the table's bin of sin(dec)."""
    energy = np.geomspace(1e2, 1e9, 2001)
    rates = compute_area_cm2(np.log10(energy), 0.55) * (energy / energy_gev) ** -index
    return count / (np.trapezoid(rates, energy) * DAYS * 86400)


@pytest.mark.parametrize(("event_count", "n_signal"), [(30, 0), (30, 5), (30, 80), (5000, 5)])
def test_background_scale_matches_numerical_maximum(event_count, n_signal):
    signal = n_signal * np.random.default_rng(1).lognormal(-3, 2, 30)
    padded = np.pad(signal, (0, event_count - 30))
    result = minimize_scalar(
        lambda b: n_signal + (b - 1) * event_count - np.log(b + padded).sum(),
        bounds=(1e-9, 2),
        options={"xatol": 1e-10},
    )
    ts, _ = profile_background(signal, float(n_signal), float(event_count))
    assert ts == pytest.approx(-2 * result.fun, abs=1e-4)


def test_best_fit_and_index_interval_match_unbinned_likelihood(dataset, fit):
    likelihood, index = UnbinnedLikelihood(dataset), fit.parameters["spectral_index"]
    reference = likelihood.fit(POINT)
    assert fit.valid and fit.interval_method == "wilks"
    assert fit.ts == pytest.approx(reference.ts, abs=0.01)
    assert fit.parameters["n_signal"].value == pytest.approx(reference.n_signal, rel=1e-3)
    bounds = [index.lower_68, index.upper_68, index.lower_90, index.upper_90]
    delta_ts = fit.ts - likelihood.scan_profile(POINT, "index", bounds)
    assert delta_ts == pytest.approx([1, 1, 2.706, 2.706], abs=0.03)


def test_flux_and_index_recover_the_simulated_source(fit):
    assert fit.parameters["spectral_index"].value == pytest.approx(2.5, abs=0.1)
    expected = compute_true_flux(200, 2.5, fit.pivot_energy_gev)
    assert fit.parameters["flux"].value == pytest.approx(expected, rel=0.1, abs=0)


def test_pivot_decorrelates_and_covariance_matches_intervals(dataset, fit):
    def compute_correlation(result):
        matrix = np.array(result.covariance.matrix)
        return matrix[1, 2] / np.sqrt(matrix[1, 1] * matrix[2, 2])

    assert abs(compute_correlation(fit)) < 0.02
    errors = [(p.upper_68 - p.lower_68) / 2 for p in map(fit.parameters.get, fit.covariance.names)]
    assert np.sqrt(np.diag(fit.covariance.matrix)) / errors == pytest.approx(1, abs=0.03)
    other = skysift.fit_source(dataset, POINT, pivot_energy=1 * u.PeV)
    assert compute_correlation(other) < -0.9
    scale = (1e6 / fit.pivot_energy_gev) ** fit.parameters["spectral_index"].value
    ratio = other.parameters["flux"].value / fit.parameters["flux"].value
    assert scale * ratio == pytest.approx(1)


def test_contour_extends_to_the_two_parameter_level(dataset, fit):
    (line,) = fit.contours["spectrum"].lines["68"]
    indices = np.array(line)[:, 0]
    ts = UnbinnedLikelihood(dataset).scan_profile(POINT, "index", [indices.min(), indices.max()])
    assert fit.ts - ts == pytest.approx(2.296, abs=0.05)


def test_band_and_flux_points_contain_the_simulated_spectrum(fit):
    low, high = fit.energy_range_gev
    assert 100 < low < fit.pivot_energy_gev < high < 1e6
    points = [point for point in fit.flux_points if not point.is_upper_limit]
    assert len(points) >= 2
    for point in [*fit.band, *points]:
        error = point.flux_upper_68 - point.flux
        assert abs(point.flux - compute_true_flux(200, 2.5, point.energy_gev)) < 3 * error
    widths = [point.flux_upper_68 / point.flux_lower_68 for point in fit.band]
    assert 0 < np.argmin(widths) < len(widths) - 1


def test_ranked_events_are_the_signal(dataset, fit):
    probabilities = [event.signal_probability for event in fit.ranked_events]
    assert probabilities == sorted(probabilities, reverse=True) and probabilities[-1] > 0.99
    assert all(event.ra_deg in dataset.events.ra_deg[:200] for event in fit.ranked_events)


def simulate_counting_experiment(count):
    """Signal events at the source, and a background that is negligible under the point spread."""
    rng = np.random.default_rng(0)
    ra = np.append(SOURCE[0] + 0.003 * np.arange(count), rng.uniform(0, 360, 1000))
    dec = np.append(np.full(count, SOURCE[1]), np.degrees(np.arcsin(rng.uniform(-1, 1, 1000))))
    return Events(ra, dec, error_deg=np.full(len(ra), 0.01))


@pytest.mark.parametrize(
    ("count", "expected"), [(0, (0, 2.44)), (2, (0.53, 5.91)), (6, (2.21, 11.47))]
)
def test_intervals_without_background_match_feldman_and_cousins_table(count, expected):
    events = simulate_counting_experiment(count)
    fit = skysift.fit_source(events, POINT, error_floor=0.01, trials=4000)
    n_signal = fit.parameters["n_signal"]
    assert (n_signal.lower_90, n_signal.upper_90) == pytest.approx(expected, rel=0.1, abs=0.1)
    assert fit.valid and fit.is_upper_limit == (count == 0)


def test_interval_is_poisson_when_the_source_dominates_the_dataset():
    events = simulate_events(3, 2, 400, background_count=600)
    n_signal = skysift.fit_source(replace(events, energy=None), POINT).parameters["n_signal"]
    assert (n_signal.upper_68 - n_signal.lower_68) / 2 == pytest.approx(20, rel=0.05)


def test_position_and_extension_are_recovered_across_ra_zero():
    events = simulate_events(2, 2, 150, 0.6, source=(0.02, 30))
    fit = skysift.fit_source(
        events, "point:ra=359.7,dec=30.3", fit_position=True, fit_extension=True
    )
    assert fit.valid
    for name, expected in {"ra": 360.02, "dec": 30, "extension": 0.6}.items():
        parameter = fit.parameters[name]
        assert abs(parameter.value - expected) < 3 * (parameter.upper_68 - parameter.value) < 0.3
    dec = fit.parameters["dec"]
    assert dec.upper_68 - dec.value == pytest.approx(np.hypot(0.5, 0.6) / 150**0.5, rel=0.2)
    (line,) = fit.contours["position"].lines["68"]
    assert np.ptp(line, axis=0)[1] / (dec.upper_68 - dec.lower_68) == pytest.approx(1.515, abs=0.05)


def test_free_position_without_a_source_is_invalid():
    fit = skysift.fit_source(simulate_events(4, 2, 0), POINT, fit_position=True)
    assert not fit.valid and "NOT VALID" in str(fit)


def test_source_that_scrambling_cannot_move_is_invalid():
    fit = skysift.fit_source(simulate_events(1, 2, 30, source=(80, 89.9)), "point:ra=80,dec=89.9")
    assert fit.parameters["n_signal"].value < 15
    assert any("background estimate" in problem for problem in fit.problems)


def test_estimated_bias_matches_the_events_missed_from_a_wide_source():
    model = SourceModel(skysift.GaussianSource(80, 60, 6))
    datasets = (Dataset(simulate_events(seed, 2, 200, 6, (80, 60))) for seed in range(4))
    measurements = [measure_source(FitConfig(), dataset, model) for dataset in datasets]
    missed_fraction = 1 - np.mean([m.best.n_signal for m in measurements]) / 200
    assert missed_fraction > 0.05
    assert np.mean([m.relative_bias for m in measurements]) == pytest.approx(
        missed_fraction, rel=0.5
    )


def test_cutoff_is_recovered(response):
    dataset = make_dataset(response, 5, 2, 600, cutoff_gev=1e5)
    model = replace(POINT, spectral=skysift.CutoffPowerLaw())
    cutoff = skysift.fit_source(dataset, model, fix="spectral_index").parameters["cutoff"]
    assert 5e4 < cutoff.lower_90 < cutoff.value < cutoff.upper_90 < 2e5


def test_flux_at_a_mask_edge_includes_the_lost_events(response):
    events = skysift.read_events(simulate_events(6, 2.5, 600), masks=["ra<80"])
    dataset = Dataset(events, response=response, good_time_intervals=DAYS)
    measurement = measure_source(FitConfig(), dataset, POINT)
    flux = measurement.compute_flux(measurement.best.n_signal, measurement.model, 5e3)
    assert flux == pytest.approx(compute_true_flux(600, 2.5, 5e3), rel=0.12, abs=0)


def test_joint_fit_of_two_datasets_has_one_flux(response):
    datasets = [make_dataset(response, seed, 2.5, 100) for seed in (7, 8)]
    fit = skysift.fit_source(datasets, replace(POINT, spectral=PowerLaw(2.5)), fix="index")
    assert fit.pivot_energy_gev == 1000 and fit.parameters["spectral_index"].fixed
    expected = compute_true_flux(100, 2.5, 1000)
    assert fit.parameters["flux"].value == pytest.approx(expected, rel=0.06, abs=0)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("disc:ra=80,dec=30,radius=1", {}, "PointSource or GaussianSource"),
        (POINT, {"fix": "cutoff"}, "are spectral_index"),
        (POINT, {"pivot_energy": 1}, "within the response"),
        (POINT, {"trial": 5}, "no option 'trial'"),
        (POINT, {"livetime": 5}, "cannot change a Dataset"),
    ],
)
def test_invalid_options_are_refused(dataset, model, options, message):
    with pytest.raises(ConfigurationError, match=message):
        skysift.fit_source(dataset, model, **options)


def test_source_inside_a_mask_is_refused():
    with pytest.raises(ConfigurationError, match="out of view"):
        skysift.fit_source(simulate_events(1, 2, 0), POINT, masks=["disc:ra=80,dec=30,radius=10"])


def test_scan_resolves_a_profile_that_is_flat_over_decades():
    def maximize_at(value, start):
        return FitPoint(2 - min((np.log10(max(value, 1e-30)) / 3) ** 2, 2), 1, ())

    profile = scan_profile(maximize_at, maximize_at(1, None), 1, 1, is_geometric=True)
    assert profile.find_interval(0.6827) == pytest.approx((1e-3, 1e3), rel=0.3)
