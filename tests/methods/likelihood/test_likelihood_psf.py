"""King and tabulated point spreads in searches, fits and injection."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest

import skysift
from skysift import Dataset, GaussianSource, PointSource, PowerLaw, SourceModel, UnbinnedLikelihood
from skysift.background.choose import make_background
from skysift.cli.main import main
from skysift.dataset import combine_datasets
from skysift.likelihood.neighbours import index_events
from skysift.likelihood.point_spread import PointSpread
from skysift.likelihood.position import SCORE, fit_position_groups
from skysift.methods.likelihood import Likelihood
from skysift.simulation.data_injection import DataInjector
from skysift.simulation.detectors import get_detector
from skysift.simulation.injection import DetectorInjector
from skysift.sky.geometry import compute_separation_rad
from tests.methods.likelihood import reference
from tests.methods.likelihood.toy_response import SOURCE
from tests.response.tailed_response import make_response, simulate_events

MODEL = SourceModel(PointSource(*SOURCE), PowerLaw(2.5))


def make_dataset(events, **options):
    return Dataset(events, response=make_response(), good_time_intervals=100, **options)


def find_best_candidate(dataset, **settings):
    background = make_background(dataset)
    bound = Likelihood(nside=4, **settings).bind(background)
    return max(bound.examine(background.observed(bound.needs)).candidates, key=lambda c: c.score)


def compute_offsets_deg(ra_deg, dec_deg):
    return np.degrees(compute_separation_rad(*np.radians([ra_deg, dec_deg]), *np.radians(SOURCE)))


def test_king_likelihood_matches_the_analytic_profile():
    events = simulate_events(1, 2.5, 60)
    background = make_background(Dataset(events, psf="king:gamma=2.5,scale=0.9"))
    variances = np.radians(0.9 * np.maximum(events.error_deg, 0.2)) ** 2
    distances = np.radians(compute_offsets_deg(events.ra_deg, events.dec_deg))
    king = (1 - 1 / 2.5) / (2 * np.pi * variances) * (1 + distances**2 / (5 * variances)) ** -2.5
    expected = reference.maximize(king / background.density().at(events.ra_rad, events.dec_rad))
    details = find_best_candidate(background.dataset, at=SOURCE, no_energy=True).details
    assert (details["ts"], details["n_signal"]) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("width_deg", "tolerance"), [(0, 0.002), (0.8, 0.002), (2, 0.04)])
@pytest.mark.parametrize("psf", ["response", "king"])
def test_kernels_match_unbinned_likelihood(psf, width_deg, tolerance):
    dataset = make_dataset(simulate_events(2, 2.5, 80, width_deg=width_deg), psf=psf)
    model = replace(MODEL, spatial=GaussianSource(*SOURCE, width_deg))
    expected = UnbinnedLikelihood(dataset).fit(model, free=[])
    for stack in False, True:
        settings = {"source_width": width_deg, "spectral_index": 2.5, "stack": stack}
        details = find_best_candidate(dataset, at=SOURCE, **settings).details
        assert details["ts"] == pytest.approx(expected.ts, rel=tolerance)
        assert details["n_signal"] == pytest.approx(expected.n_signal, rel=tolerance)


@pytest.mark.parametrize("index", [1.7, 3.2])
def test_tabulated_psf_removes_the_bias_of_the_gaussian(index):
    events = simulate_events(3, index, 300, background_count=30_000)
    fit = UnbinnedLikelihood(make_dataset(events)).fit(MODEL)
    assert fit.n_signal == pytest.approx(300, rel=0.08)
    assert fit.model.spectral.index == pytest.approx(index, abs=0.15)
    for stack in False, True:
        details = find_best_candidate(make_dataset(events), at=SOURCE, stack=stack).details
        assert details["n_signal"] == pytest.approx(fit.n_signal, rel=0.02)
    gaussian = UnbinnedLikelihood(make_dataset(events, psf="gaussian")).fit(MODEL)
    assert gaussian.ts < fit.ts
    assert index < 2 or gaussian.n_signal < 240


def test_flux_at_an_edge_includes_the_tails():
    events = simulate_events(4, 3.0, 1000)
    cut = skysift.read_events(events, cuts=["dec<31"])
    name = "flux_at_1_tev_per_gev_cm2_s"
    whole, truncated = (
        find_best_candidate(make_dataset(sample), at=SOURCE, spectral_index=3).details
        for sample in (events, cut)
    )
    assert truncated["n_signal"] < 0.85 * whole["n_signal"]
    assert truncated[name] == pytest.approx(whole[name], rel=0.05)
    fit = UnbinnedLikelihood(make_dataset(cut)).fit(replace(MODEL, spectral=PowerLaw(3)), free=[])
    assert fit.n_signal == pytest.approx(truncated["n_signal"], rel=0.01)


@pytest.mark.parametrize("at", [[(0.1, 5)], [(359.9, -60), (120, 84), (200, -90)]])
def test_preselection_keeps_every_event_that_contributes(at):
    background = make_background(make_dataset(simulate_events(5, 2, 0)))
    bound = Likelihood(at=at).bind(background)
    hypothesis = bound.grid.hypotheses[0]
    static, positions = hypothesis.selection.make_static_data(), np.radians(at).T[..., None].copy()
    batch = background.draw(1, range(20))
    expected = [
        fit_position_groups(index_events(static, ra, dec), hypothesis.signal, *positions, 0.0)
        for ra, dec in zip(batch.ra_rad, batch.dec_rad, strict=True)
    ]
    scores = bound.score(background.draw(1, range(20), bound.needs))
    assert np.count_nonzero(scores) >= 5
    assert scores == pytest.approx(np.array(expected)[:, :, 0, SCORE], abs=1e-6)


def test_all_sky_search_finds_the_maximum_of_a_weak_source():
    dataset = make_dataset(simulate_events(6, 2.8, 25))
    best = find_best_candidate(dataset, source_width=0)
    assert compute_offsets_deg(best.ra_deg, best.dec_deg) < 1
    steps = np.linspace(-1, 1, 11)
    grid = [(SOURCE[0] + east, SOURCE[1] + north) for east in steps for north in steps]
    assert best.score >= find_best_candidate(dataset, at=grid).score - 0.05
    assert best.details["position_68_deg"] < 1


@pytest.mark.parametrize("exposure", [None, "latitude=0,max_zenith=90"])
def test_response_gives_the_point_spread_of_events_without_errors(exposure):
    events = replace(simulate_events(7, 3.0, 300), error_deg=None)
    dataset = make_dataset(events, exposure=exposure)
    best = find_best_candidate(dataset, at=SOURCE, spectral_index=3, no_energy=True)
    assert best.details["width_deg"] == 0
    assert best.details["n_signal"] == pytest.approx(300, rel=0.07)


def test_injection_follows_a_king_profile():
    dataset = Dataset(simulate_events(8, 2, 0), psf="king:gamma=3,scale=0.5")
    injectors = [
        DataInjector(dataset, make_background(dataset)),
        DetectorInjector(get_detector("km3"), dataset.psfs[0]),
    ]
    for injector in injectors:
        source = SourceModel(PointSource(SOURCE[0], -SOURCE[1]))
        columns = injector.draw(source, 3000, np.random.default_rng(1))
        radii = compute_offsets_deg(columns["ra_deg"], -columns["dec_deg"]) / columns["error_deg"]
        assert kstest((1 + (radii / 0.5) ** 2 / 6) ** -2, "uniform").pvalue > 0.01


def test_injection_draws_from_the_response_whatever_the_likelihood_assumes():
    offsets = []
    for psf in "response", "gaussian":
        dataset = make_dataset(simulate_events(9, 2, 0), psf=psf)
        injector = DataInjector(dataset, make_background(dataset))
        offsets.append(injector.draw(MODEL, 50, np.random.default_rng(1))["dec_deg"])
    assert np.array_equal(*offsets)


def test_injection_with_an_energy_response_alone_uses_the_events_errors():
    smearing = replace(make_response().smearing, offset_deg=None, error_deg=None)
    dataset = Dataset(
        simulate_events(10, 2, 0), response=replace(make_response(), smearing=smearing)
    )
    columns = DataInjector(dataset, make_background(dataset)).draw(
        MODEL, 2000, np.random.default_rng(1)
    )
    radii = compute_offsets_deg(columns["ra_deg"], columns["dec_deg"]) / columns["error_deg"]
    assert kstest(radii, "rayleigh").pvalue > 0.01
    assert np.median(columns["energy"]) > 2 * np.median(dataset.events.energy)


def test_command_records_the_psf_and_never_mixes_trials(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["simulate", "--detector", "km3", "--events", "500", "--out", "sky.fits"]) == 0
    command = [
        "search",
        "sky.fits",
        "--at",
        "40,-30",
        "--trials",
        "20",
        "--seed",
        "1",
        "--workers",
        "1",
        "--out",
        "run",
    ]
    assert main([*command, "--method", "likelihood", "--psf", "king:gamma=3"]) == 0
    assert "king:gamma=3" in (tmp_path / "run/analysis.toml").read_text()
    assert main([*command, "--method", "likelihood", "--trials", "40"]) == 2
    assert " psf" in capsys.readouterr().err
    assert main([*command, "--method", "cone", "--psf", "king"]) == 2
    assert "--psf needs --method likelihood" in capsys.readouterr().err


@pytest.mark.parametrize(
    "psfs", [("gaussian", "king:scale=2"), ("response", "gaussian", "response")]
)
def test_each_sample_keeps_its_own_point_spread(psfs):
    datasets = [make_dataset(simulate_events(k, 2, 0), psf=psf) for k, psf in enumerate(psfs)]
    distances_rad, indices = np.radians(np.linspace(0, 1, 50)), np.arange(50)
    combined = PointSpread(make_background(combine_datasets(datasets)), 0.2, False)
    for k, dataset in enumerate(datasets):
        expected = PointSpread(make_background(dataset), 0.2, False).evaluate(
            distances_rad, indices
        )
        densities = combined.evaluate(distances_rad, indices + k * len(datasets[0].events))
        assert densities == pytest.approx(expected)
