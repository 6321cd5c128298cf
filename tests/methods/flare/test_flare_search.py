from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import skysift
from skysift import BoxFlare, Flare, PointSource, SourceModel
from skysift.background.choose import make_background
from skysift.simulation.data_injection import DataInjector
from skysift.trials.scorer import Scorer
from tests.calibration import find_failed_levels, simulate_p_values
from tests.methods.flare.flare_data import (
    POSITION,
    compute_acceptance,
    find_transit_mjd,
    is_live,
    simulate_flare_events,
)

START_MJD = find_transit_mjd(55200)


def simulate_events(flares, count=2000, seed=1, **options):
    return simulate_flare_events(np.random.default_rng(seed), count, flares, **options)


def examine(events, **settings):
    return Scorer(make_background(events), [Flare(**settings)]).examine()[0]


@pytest.mark.parametrize("at", [POSITION, None], ids=["fixed", "all-sky"])
@pytest.mark.parametrize("duration", [1e-3, 10])
def test_flare_is_recovered(at, duration):
    result = skysift.search(
        simulate_events([(10, START_MJD, duration)]), "flare", at=at, trials=19, seed=1
    )
    assert result.p_post == 0.05
    for profile in "box", "gaussian":
        best = next(c for c in result.candidates if c.details["time_profile"] == profile)
        assert (best.ra_deg, best.dec_deg) == pytest.approx(POSITION, abs=2.5)
        assert best.details["n_signal"] == pytest.approx(10, abs=1.5)
        window = best.details["mjd_start"], best.details["mjd_stop"]
        assert window == pytest.approx((START_MJD, START_MJD + duration), abs=duration / 2)
        assert best.n_observed >= 4 > 10 * best.n_expected


def test_all_sky_seeds_find_what_the_true_position_gives():
    for seed, duration in enumerate(np.geomspace(1e-4, 400, 10)):
        count = 4 + seed**2 // 4
        events = simulate_events([(count, find_transit_mjd(55000), duration)], seed=seed)
        scores = Scorer(make_background(events), [Flare(), Flare(at=POSITION)]).score_observed()
        assert np.all(scores[:2] >= scores[2:] - 0.3), duration


def test_steady_source_is_reported_as_long():
    for seed in range(4):
        findings = examine(simulate_events([(25, 55000, 400)], seed=seed), at=POSITION)
        assert [c.details["duration_days"] > 130 for c in findings.candidates] == [True, True]
        assert "steady source" in findings.notes[-1]


@pytest.mark.parametrize("separation_days", [20, 150])
@pytest.mark.parametrize("profile", ["box", "gaussian"])
def test_further_flares_are_reported(profile, separation_days):
    starts = [find_transit_mjd(55140 + offset) for offset in (0, separation_days)]
    events = simulate_events([(9, starts[0], 1), (8, starts[1], 1)])
    findings = examine(events, at=POSITION, time_profile=profile)
    short = [c.details for c in findings.candidates if c.details["duration_days"] < 2]
    assert sorted(details["mjd_start"] for details in short) == pytest.approx(starts, abs=1)
    assert not findings.notes


def test_light_curve_weights_the_events(tmp_path):
    events = simulate_events([(8, 55200, 10)])
    scores = []
    for first_mjd, last_mjd in (55200, 55210), (54000, 56000), (55300, 55310):
        (path := tmp_path / "curve.csv").write_text(
            f"mjd_start,mjd_stop,flux\n{first_mjd},{last_mjd},2"
        )
        details = examine(events, at=POSITION, time_profile=path).candidates[0].details
        scores.append(details["ts"])
    assert scores[1] == pytest.approx(details["ts_steady"])
    assert scores[0] > scores[1] + 20 > scores[2] + 20


def test_seasons_with_different_rates_share_one_flare():
    events = simulate_events([(10, 55190, 20)], count=3000)
    is_early = events.mjd < 55200
    is_kept = is_early | (np.arange(len(events)) % 3 == 0) | (events.row >= 3000)
    seasons = skysift.read_events(events.take(is_early), events.take(is_kept & ~is_early))
    details = examine(seasons, at=POSITION).candidates[0].details
    assert 55185 < details["mjd_start"] < 55200 < details["mjd_stop"] < 55215


def test_dates_without_a_time_of_day_set_the_shortest_flare():
    events = simulate_events([(8, START_MJD, 0.01)])
    findings = examine(replace(events, mjd=np.floor(events.mjd)), at=POSITION, time_profile="box")
    assert findings.candidates[0].details["duration_days"] == 1
    assert "rounded to 1 days" in findings.notes[-1]


def test_p_values_are_calibrated():
    simulate = partial(simulate_flare_events, count=400, nights_only=True, error_deg=(4, 8))
    p = simulate_p_values([Flare(at=POSITION)], simulate, 100)[:, 0]
    assert not find_failed_levels(p, 99)
    assert p.mean() < 0.6


def test_shards_of_a_joint_run_merge_to_the_unsharded_result(tmp_path):
    options = {"methods": ["flare", "likelihood"], "at": POSITION, "trials": 40, "seed": 1}
    events = simulate_events([(2, START_MJD, 30)], count=500)
    for shard in "1/2", "2/2":
        skysift.search(events, **options, shard=shard, out=tmp_path)
    merged, expected = skysift.merge([tmp_path]), skysift.search(events, **options)
    assert merged.p_post == expected.p_post
    assert [c.p_pre for c in merged.candidates] == [c.p_pre for c in expected.candidates]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"time_profile": "gauss"}, "takes box, gaussian"),
        ({"time_profile": "curve.csv"}, "belongs to a source"),
        ({"time_profile": "absent.csv", "at": POSITION}, "absent.csv"),
        ({"min_duration": 2, "max_duration": 1}, "is below"),
        ({"spectral_index": 2}, "needs `response`"),
    ],
)
def test_invalid_settings_are_refused(settings, message):
    with pytest.raises(skysift.UserError, match=message):
        examine(simulate_events([], count=200), **settings)


def test_flare_injected_into_data_follows_the_live_time_and_the_acceptance():
    background = make_background(simulate_events([], count=5000))
    injector, rng = DataInjector(background.dataset, background), np.random.default_rng(1)
    source = SourceModel(PointSource(*POSITION), temporal=BoxFlare(60, 55115))
    mjd = injector.draw(source, 2000, rng)["mjd"]
    assert 55085 <= mjd.min() < mjd.max() <= 55145
    assert is_live(mjd, False).mean() > 0.98
    assert np.mean(compute_acceptance(mjd, *np.radians(POSITION)) > 0) > 0.93
    mjd = injector.draw(replace(source, temporal=BoxFlare(1e-3)), 20, rng)["mjd"]
    assert np.ptp(mjd) <= 1e-3
    with pytest.raises(skysift.UserError, match="no flux in the live time"):
        injector.draw(replace(source, temporal=BoxFlare(5, 55115)), 1, rng)


def test_discovery_potential_rises_with_duration(tmp_path):
    study = skysift.sensitivity(
        simulate_events([]),
        Flare(at=POSITION, time_profile="box"),
        duration=[300, 1e-3],
        sigma=2.5,
        trials=500,
        check_trials=0,
        precision=0.3,
        seed=1,
    )
    short, long = (study.find(goal="2.5 sigma", duration_days=days) for days in (1e-3, 300))
    assert 1.5 < short.events < 3 < long.events
    assert study.figures()["events_needed"].axes[0].get_xlabel() == "Duration (days)"
    assert list(study.table()["duration_days"]) == [1e-3, 1e-3, 300, 300]


def test_flare_at_a_random_time_lies_in_the_live_time():
    background = make_background(simulate_events([], count=5000, nights_only=True))
    injector, rng = DataInjector(background.dataset, background), np.random.default_rng(1)
    source = SourceModel(PointSource(*POSITION), temporal=BoxFlare(1e-3))
    mjd = np.array([injector.draw(source, 1, rng)["mjd"][0] for _ in range(100)])
    assert is_live(mjd, True).mean() > 0.9
    assert np.ptp(mjd) > 200


@pytest.mark.parametrize("site", ["mid-latitude", "polar cut-out"])
def test_short_flare_does_not_stay_in_the_trials(site):
    events = simulate_events([(10, START_MJD, 1e-3)], count=10_000)
    if site == "polar cut-out":
        source = "point:ra=40,dec=-50,n=10,duration=0.001"
        events = skysift.simulate("icecube", 30_000, source, seed=1)
        events = skysift.read_events(events, cuts=["disc:ra=40,dec=-50,radius=5"])
    scorer = Scorer(make_background(events), [Flare(at=POSITION, time_profile="box")])
    assert scorer.score_observed()[0] > 150 > 3 * scorer.score_trials(1, np.arange(200)).max()
