import json
from dataclasses import replace

import astropy.units as u
import numpy as np
import pytest
from astropy.io import fits
from scipy.optimize import minimize_scalar
from scipy.stats import ks_2samp

from skysift import Dataset, Events, Transient, UserError, merge, read_events, search
from skysift.background.choose import make_background
from skysift.events.bursts import read_bursts
from skysift.sky.geometry import compute_separation_rad
from skysift.sky.healpix import compute_pixel_centres
from skysift.trials.scorer import Scorer
from tests.calibration import compute_p_values, find_failed_levels
from tests.timed_data import Observatory, add_signal, smear_directions, write_catalog

OBSERVATORY = Observatory()
INTERVALS = OBSERVATORY.draw_intervals(np.random.default_rng(0))
EVENTS = OBSERVATORY.draw_events(np.random.default_rng(1), 5000, INTERVALS)
BURSTS = OBSERVATORY.draw_bursts(np.random.default_rng(2), 30, INTERVALS)
OPTIONS = {"trials": 199, "seed": 1, "workers": 1, "progress": False}
SECOND = 1 / 86400


@pytest.fixture
def catalog(tmp_path):
    return write_catalog(tmp_path / "bursts.txt", BURSTS)


def make_scorer(events, livetime=INTERVALS, **settings):
    return Scorer(make_background(events, livetime=livetime), [Transient(**settings)])


def inject_into_bursts(indices, seed=0):
    rng = np.random.default_rng(seed)
    true = smear_directions(rng, BURSTS["ra"], BURSTS["dec"], BURSTS["pos_error"])
    mjd = BURSTS["mjd"][indices] + rng.uniform(5, 90, len(indices)) * SECOND
    return add_signal(rng, EVENTS, true[0][indices], true[1][indices], mjd)


def make_isotropic_events(rng, count):
    dec_deg = np.degrees(np.arcsin(rng.uniform(-1, 1, count)))
    mjd = rng.uniform(55000, 55100, count)
    return Events(rng.uniform(0, 360, count), dec_deg, mjd, error_deg=rng.uniform(1, 3, count))


def test_fit_matches_the_analytic_likelihood_of_an_isotropic_background():
    rng = np.random.default_rng(3)
    events = make_isotropic_events(rng, 100_000)
    events = add_signal(
        rng, events, np.full(6, 50.0), np.full(6, 10.0), rng.uniform(55050, 55052, 6)
    )
    scorer = make_scorer(
        events, [(55000, 55100)], at=(50, 10), trigger_time=55050, time_window=(0, 2) * u.day
    )
    inside = events.take((events.mjd > 55050) & (events.mjd < 55052))
    distance = compute_separation_rad(inside.ra_rad, inside.dec_rad, *np.radians([50, 10]))
    variance = np.radians(inside.error_deg) ** 2
    ratios = np.exp(-(distance**2) / (2 * variance)) / (2 * np.pi * variance) / (2000 / 4 / np.pi)
    fit = minimize_scalar(lambda n: 2 * n - 2 * np.log1p(n * ratios).sum(), bounds=(0, 50))
    best = scorer.examine()[0].candidates[0]
    assert best.score == scorer.score_observed()[0] == pytest.approx(-fit.fun, abs=0.7)
    assert best.details["n_signal"] == pytest.approx(fit.x, rel=0.05)


@pytest.mark.parametrize("stack", [False, True])
@pytest.mark.parametrize("decimals", [3, 12])
def test_window_draws_are_distributed_as_full_trials(catalog, stack, decimals):
    events = read_events(EVENTS.take(np.arange(2000)), EVENTS.take(np.arange(2000, 5000)))
    events = replace(events, mjd=events.mjd.round(decimals))
    scorer = make_scorer(events, catalog=catalog, stack=stack, time_window=["0:3e4", "-1e6:1e6"])
    direct = scorer.score_trials(1, range(400))
    full = scorer.score(scorer.background.draw(1, range(400)))
    assert np.array_equal(direct[[7]], scorer.score_trials(1, [7]))
    for first, second in zip(direct.T, full.T, strict=True):
        assert np.mean(first > 0) > 0.15
        assert ks_2samp(first, second).pvalue > 1e-3


def test_p_values_are_calibrated_for_night_only_uptime(catalog):
    observatory, rows = Observatory(is_night_only=True), []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        intervals = observatory.draw_intervals(rng)
        write_catalog(catalog, observatory.draw_bursts(rng, 30, intervals))
        events = observatory.draw_events(rng, 2000, intervals)
        scorer = make_scorer(events, None, catalog=catalog, stack=True, time_window="-3e3:3e3")
        scores = scorer.score_trials(seed, range(99)).T
        rows += compute_p_values(scorer.score_observed(), scores, scorer.groups)
    assert not find_failed_levels(np.array(rows), 99)


def test_a_stack_recovers_coincidences_in_several_bursts(catalog):
    events = inject_into_bursts([3, 8, 15, 22])
    result = search(
        events, "transient", catalog=catalog, stack=True, time_window="0:100", **OPTIONS
    )
    details = result.candidates[0].details
    assert result.exceeding == 0
    assert details["n_signal"] == pytest.approx(4, abs=0.1)
    assert details["n_signal_upper_limit"] == pytest.approx(7.99, abs=0.1)
    assert {c["name"] for c in details["coincidences"]} == {f"source {k}" for k in (4, 9, 16, 23)}


def test_the_command_finds_one_burst_and_plots_it(catalog, command, tmp_path):
    events = inject_into_bursts([8, 8, 8])
    columns = {"ra": events.ra_deg, "dec": events.dec_deg, "mjd": events.mjd}
    path = write_catalog(tmp_path / "events.txt", columns | {"error": events.error_deg})
    runs = write_catalog(
        tmp_path / "runs.txt", dict(zip(["MJD_start", "MJD_stop"], INTERVALS.T, strict=True))
    )
    status, _, _ = command(
        *("search", path, "--method", "transient", "--catalog", catalog, "--livetime", runs),
        *("--time-window=-10:100", "--time-window=-1000:1000", "--trials", 199, "--workers", 1),
        *("--seed", 1, "--out", tmp_path / "out"),
    )
    result = json.loads((tmp_path / "out/result.json").read_text())
    best = result["candidates"][0]
    assert (status, best["details"]["name"], best["channel"]) == (0, "source 9", "-10:100 s")
    assert best["p_post"] == 0.005
    assert best["details"]["mjd_stop"] == pytest.approx(BURSTS["mjd"][8] + 100 * SECOND, abs=1e-9)
    assert "Events against time" in (tmp_path / "out/report.html").read_text()


def test_joint_runs_resume_and_shards_agree(catalog, tmp_path):
    settings = OPTIONS | {"catalog": catalog, "stack": True, "time_window": "-1e5:1e5"}
    for methods in ["transient"], ["transient", "likelihood"]:
        directory = tmp_path / str(len(methods))
        expected = search(EVENTS, methods, **settings)
        for shard in 1, 2:
            search(EVENTS, methods, shard=f"{shard}/2", out=directory / str(shard), **settings)
        merged = merge([directory / "1", directory / "2"])
        assert np.array_equal(merged.null.values, expected.null.values)
        assert merged.p_post == expected.p_post


def test_unobserved_bursts_are_listed_and_have_no_candidate(tmp_path):
    mjd = np.array([INTERVALS[5, 0] + 0.1, INTERVALS[5, 0] + 0.1, 55115, 54000])
    ra_deg, dec_deg = OBSERVATORY.to_equatorial(np.array([0.3, 1.7, 0.3, 0.3]), 1.5, mjd)
    columns = {"ra": ra_deg, "dec": dec_deg, "mjd": mjd}
    for livetime in None, INTERVALS:
        settings = {"catalog": write_catalog(tmp_path / "c.txt", columns), "time_window": "0:10"}
        findings = make_scorer(EVENTS, livetime, **settings).examine()[0]
        assert [c.details["name"] for c in findings.candidates] == ["source 1"]
        assert findings.candidates[0].details["n_signal_upper_limit"] == pytest.approx(2.303, 1e-3)
        assert "1 not observed, at zero acceptance: source 2" in findings.notes
        assert "1 not observed, outside the live time: source 3" in findings.notes
    with pytest.raises(UserError, match="1 not observed, outside the live time"):
        make_scorer(EVENTS, at=(0, 40), trigger_time=55115, time_window="0:10").examine()


@pytest.mark.parametrize(
    ("count", "delay_s", "extra_columns", "settings", "is_matched"),
    [
        (20, 0.7, {}, {}, True),
        (1, 0.0, {}, {}, True),
        (1, 0.7, {"EVENTID": [7]}, {}, True),
        (1, 5, {}, {"self_match": 6}, True),
        (1, 0.7, {}, {}, False),
        (20, 0.7, {}, {"self_match": 0}, False),
    ],
)
def test_an_alert_is_not_matched_to_itself(
    tmp_path, count, delay_s, extra_columns, settings, is_matched
):
    alerts = EVENTS.take(np.arange(count))
    columns = {
        "ra": alerts.ra_deg,
        "dec": alerts.dec_deg - 0.3,
        "mjd": alerts.mjd + delay_s * SECOND,
    }
    path = write_catalog(tmp_path / "alerts.txt", columns | extra_columns)
    scorer = make_scorer(EVENTS, catalog=path, time_window="-500:500", **settings)
    fits = [candidate.details for candidate in scorer.examine()[0].candidates]
    alert_rows = [c["row"] for fit in fits for c in fit["coincidences"] if c["row"] < count]
    assert len(alert_rows) == (0 if is_matched else count)


def test_a_map_is_a_prior_that_favours_a_multiplet(tmp_path):
    mjd = BURSTS["mjd"][0]
    centre = np.array(OBSERVATORY.to_equatorial(0.0, 0.0, mjd))
    distances = compute_separation_rad(*compute_pixel_centres(64), *np.radians(centre))
    probabilities = np.exp(-0.5 * (distances / np.radians(12)) ** 2)
    hdu = fits.BinTableHDU.from_columns([fits.Column("PROB", "D", array=probabilities)])
    hdu.header.update({"ORDERING": "RING", "COORDSYS": "C", "MJD-OBS": mjd})
    hdu.writeto(tmp_path / "map.fits")
    path = write_catalog(
        tmp_path / "c.txt", {"ra": centre[:1], "dec": centre[1:], "mjd": [mjd], "pos_error": [12]}
    )

    def fit_events(dec_offsets, **source):
        times = mjd + np.array([10, 20, 30]) * SECOND
        rng = np.random.default_rng(5)
        events = add_signal(rng, EVENTS, np.full(3, centre[0]), centre[1] + dec_offsets, times)
        return make_scorer(events, time_window="0:100", **source).examine()[0].candidates[0]

    multiplet = fit_events(np.full(3, 10.0), sky_map=tmp_path / "map.fits")
    scattered = fit_events(np.array([-12.0, 0, 12]), sky_map=tmp_path / "map.fits")
    assert multiplet.score > scattered.score + 10
    assert multiplet.dec_deg == pytest.approx(centre[1] + 10, abs=3)
    assert multiplet.score == pytest.approx(fit_events(np.full(3, 10.0), catalog=path).score, abs=2)


def test_fluence_limit_follows_from_the_effective_area(tmp_path):
    """With 1 m2 from 1 to 10 TeV, E^2 dN/dE = 1 GeV/cm2 gives 9 events."""
    path = tmp_path / "area.txt"
    path.write_text(
        "log10(E_nu/GeV)_min log10(E_nu/GeV)_max Dec_nu_min[deg] Dec_nu_max[deg] A_Eff[cm^2]\n"
        "3 4 -90 90 1e4\n"
    )
    events = make_isotropic_events(np.random.default_rng(6), 2000)
    intervals = [(55000, 55050), (55050 + 50 * SECOND, 55100)]
    dataset = Dataset(events, effective_area=path, good_time_intervals=intervals)
    for mjd, live_fraction in (55020, 1), (55050, 0.5):
        method = Transient(at=(10, 20), trigger_time=mjd, time_window=(0, 100))
        details = Scorer(make_background(dataset), [method]).examine()[0].candidates[0].details
        expected = 2.303 / 9 / live_fraction
        assert details["fluence_upper_limit_gev_per_cm2"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"at": (0, 0), "trigger_time": 55001}, "needs `time_window`"),
        ({"time_window": "5:1"}, "START:STOP"),
        ({"time_window": 5}, "START:STOP"),
        ({"time_window": "0:1"}, "exactly one of"),
        ({"time_window": "0:1", "at": (0, 0)}, "needs `trigger_time`"),
        ({"time_window": "0:1", "at": (0, 0), "trigger_time": "2010-13-01"}, "ISO date"),
        ({"time_window": "0:1", "at": (0, 0), "trigger_time": 55001}, "rounded to 86.4 s"),
    ],
)
def test_invalid_settings_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        make_scorer(replace(EVENTS, mjd=EVENTS.mjd.round(3)), **settings).examine()


def test_published_catalogues_give_times_and_errors(data):
    bursts = read_bursts(data / "transients/GRBweb_Summary_table.txt.gz")
    assert (len(bursts.mjd), bursts.mjd[0], bursts.error_deg[1]) == (8512, 60543.77502315, 5.183381)
    assert bursts.error_deg.min() >= 0
    alerts = read_bursts(data / "transients/IceCube_Gold_Bronze_Tracks.csv")
    assert (len(alerts.mjd), alerts.has_event_ids, bursts.has_event_ids) == (363, True, False)
    assert alerts.error_deg[0] == pytest.approx(1.757, abs=1e-3)
