from dataclasses import replace

import numpy as np
import pytest

from skysift import Events, read_events, simulate
from skysift.background.choose import make_background
from skysift.methods.likelihood import Likelihood
from skysift.methods.likelihood.energy_cuts import select_top_fractions
from skysift.methods.likelihood.hypotheses import WIDTHS_DEG
from skysift.sky.geometry import compute_separation_rad
from skysift.sky.healpix import compute_pixel_centres
from tests.calibration import EXPOSURE, assert_calibrated, simulate_ground_events
from tests.methods.likelihood import reference


def examine_data(background, **settings):
    bound = Likelihood(**{"nside": 16, **settings}).bind(background)
    findings = bound.examine(background.observed())
    best = [
        max(c.score for c in findings.candidates if c.channel == name) for name in bound.channels
    ]
    assert best == bound.score(background.observed())[0].tolist()
    return findings


def get_best_candidate(findings):
    return max(findings.candidates, key=lambda item: item.score)


def compute_offset_deg(candidate, ra_deg, dec_deg):
    angles = np.radians([candidate.ra_deg, candidate.dec_deg, ra_deg, dec_deg])
    return np.degrees(compute_separation_rad(*angles))


@pytest.mark.parametrize(("ra", "dec"), [(0.0, -20.0), (130.0, -89.9)])
def test_point_source_fit_and_contours_match_reference(ra, dec):
    events = simulate("km3", 3000, [f"point:ra={ra},dec={dec},n=12"], seed=4)
    events = replace(events, error_deg=np.full(len(events), 0.4))
    # Scrambling would leave a source at the pole where it is.
    background = make_background(events, exposure="latitude=-30,max_zenith=90")
    best = get_best_candidate(examine_data(background, no_energy=True, source_width=0))
    assert compute_offset_deg(best, ra, dec) < 2 * best.details["position_95_deg"] < 1

    def compute_ts(ra_deg, dec_deg):
        return reference.maximize(reference.compute_compact_ratios(background, ra_deg, dec_deg))[0]

    assert best.score == pytest.approx(compute_ts(best.ra_deg, best.dec_deg), rel=1e-4)
    for level, drop in (68, 2.279), (95, 5.991):
        drops = [best.score - compute_ts(*item) for item in best.details[f"contour_{level}_deg"]]
        assert drops == pytest.approx([drop] * len(drops), rel=0.05)


@pytest.mark.parametrize(("sigma", "count"), [(2, 50), (10, 250)])
def test_wide_source_width_and_n_signal_are_recovered(sigma, count):
    source = f"gauss:ra=300,dec=-45,sigma={sigma},n={count}"
    findings = examine_data(
        make_background(simulate("antares", 5000, [source], seed=5)), no_energy=True
    )
    best = get_best_candidate(findings)
    assert 0.65 <= best.details["width_deg"] / sigma <= 1.55
    assert compute_offset_deg(best, 300, -45) < sigma / 2
    assert best.details["n_signal"] == pytest.approx(count, rel=0.35)


def test_best_score_bounds_map_and_map_matches_reference():
    background = make_background(simulate("icecube", 3000, seed=6))
    for width in 0, 0.8, 3:
        findings = examine_data(background, no_energy=True, source_width=width, nside=64)
        assert findings.maps["TS"].max() <= get_best_candidate(findings).score + 0.01
    scores = examine_data(background, no_energy=True, source_width=0.8, nside=128).maps["TS"]
    for pixel in np.argsort(-scores)[:3000:300]:
        ratios = reference.compute_compact_ratios(
            background, *np.degrees(compute_pixel_centres(128))[:, pixel], 0.8
        )
        assert scores[pixel] == pytest.approx(reference.maximize(ratios)[0], abs=0.01)


def test_approximate_wide_map_matches_best_score():
    background = make_background(
        simulate("antares", 5000, ["gauss:ra=9,dec=0,sigma=15,n=200"], seed=7)
    )
    findings = examine_data(background, no_energy=True, source_width=15, nside=32)
    assert findings.maps["TS"].max() == pytest.approx(get_best_candidate(findings).score, rel=0.1)


def test_every_bright_source_is_reported():
    sources = [f"point:ra={ra},dec={30 - ra / 4},n=20" for ra in range(0, 360, 12)]
    findings = examine_data(
        make_background(simulate("antares", 3000, sources, seed=8)), no_energy=True, source_width=0
    )
    assert sum(item.score > 40 for item in findings.candidates) == len(sources)


def test_scores_do_not_depend_on_the_batch():
    background = make_background(simulate("icecube", 2500, seed=9))
    bound = Likelihood().bind(background)
    batch_scores = bound.score(background.draw(1, [0, 1]))
    assert batch_scores.shape == (2, 24)
    assert np.array_equal(batch_scores[1], bound.score(background.draw(1, [1]))[0])


@pytest.mark.parametrize("count", [1, 2, 50])
def test_tiny_samples_without_errors_give_finite_maps(count):
    rng = np.random.default_rng(count)
    events = Events(rng.uniform(0, 360, count), rng.uniform(-60, 60, count))
    findings = examine_data(make_background(events, exposure="latitude=0,max_zenith=80"))
    assert len({item.channel for item in findings.candidates}) == len(WIDTHS_DEG)
    assert all(np.isfinite(item).all() for item in findings.maps.values())
    assert "no angular error" in findings.notes[0]


def test_one_tiny_error_does_not_make_a_hot_spot():
    events = simulate("antares", 3000, seed=10)
    errors = np.where(np.arange(3000) == 7, 0.0002, events.error_deg)
    findings = examine_data(
        make_background(replace(events, error_deg=errors)), no_energy=True, source_width=0
    )
    assert compute_offset_deg(get_best_candidate(findings), events.ra_deg[7], events.dec_deg[7]) > 1
    assert findings.notes == [
        "The angular error was raised to 0.2 deg (`error_floor`) for 1 of 3,000 events."
    ]


def test_samples_are_fitted_together():
    source = ["point:ra=50,dec=-5,n=7"]
    parts = [simulate(name, 3000, source, seed=11 + i) for i, name in enumerate(["km3", "icecube"])]
    best = get_best_candidate(
        examine_data(make_background(read_events(*parts)), no_energy=True, source_width=0)
    )
    assert compute_offset_deg(best, 50, -5) < 0.5
    assert best.details["n_signal"] == pytest.approx(14, abs=3)


def test_energy_cuts_follow_declination_and_ignore_the_order_of_rows():
    events = simulate("icecube", 6000, seed=12)
    events = replace(events, dec_deg=events.dec_deg.round(), energy=np.log(events.energy).round(1))
    top, _ = select_top_fractions(events).values()
    assert np.mean(events.dec_deg[top] > 0) == pytest.approx(np.mean(events.dec_deg > 0), abs=0.05)
    assert len(top) == pytest.approx(600, rel=0.15)
    order = np.argsort(events.ra_deg)
    reordered_top, _ = select_top_fractions(events.take(order)).values()
    assert sorted(order[reordered_top]) == list(top)


def test_energy_trend_under_exposure_gives_no_excess():
    events = simulate_ground_events(np.random.default_rng(13), 2000)
    events = replace(events, energy=events.energy * np.exp(events.dec_deg / 10))
    findings = examine_data(make_background(events, exposure=EXPOSURE), source_width=21)
    assert get_best_candidate(findings).score < 20
    assert "Energies were not used" in findings.notes[-1]


def test_p_values_are_calibrated():
    method = Likelihood(source_width=[0, 10], error_floor=3)
    assert_calibrated(
        [method], lambda rng: simulate_ground_events(rng, 100, step_deg=1.0), dataset_count=25
    )


def test_command_reports_fixed_point_channel(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "--inject point:ra=40,dec=-70,n=12"
    command(*f"simulate --detector antares --events 1000 {source} --seed 1 --out e.csv".split())
    search = "search e.csv --method likelihood --at 40,-70 --trials 99 --seed 1 --workers 1"
    status, output, _ = command(*search.split())
    assert status == 0
    assert "40,-70: point" in output
