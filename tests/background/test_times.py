from dataclasses import dataclass, replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from skysift import UserError, read_events, search
from skysift.background.choose import make_background
from skysift.errors import BackgroundError
from skysift.events.table import Events
from skysift.methods.base import BoundMethod, Candidate, Findings, Method
from skysift.sky.geometry import compute_earth_rotation_rad
from tests.calibration import EXPOSURE, simulate_ground_events

EVENTS = read_events(*(simulate_ground_events(np.random.default_rng(seed), 300) for seed in (1, 2)))


@dataclass(frozen=True)
class EarlySouth(Method):
    """Counts the events that are both early and southern."""

    name = "early-south"
    requires = frozenset({"time"})

    def bind(self, background):
        return BoundEarlySouth()


class BoundEarlySouth(BoundMethod):
    channels = ("count",)

    def score(self, batch):
        return np.sum((batch.mjd < 55100) & (batch.dec_rad < -0.8), axis=1, keepdims=True) * 1.0

    def examine(self, batch):
        return Findings([Candidate("early-south", "count", self.score(batch)[0, 0])])


def make_timed_background(events, **options):
    return make_background(events, **options).require_randomized({"time"}, "test")


def replace_times(mjd, seed=0):
    """Isotropic events at these times."""
    rng = np.random.default_rng(seed)
    dec_deg = np.degrees(np.arcsin(rng.uniform(-1, 1, len(mjd))))
    return Events(rng.uniform(0, 360, len(mjd)), dec_deg, mjd)


def draw_nights(rng, count, day_count):
    return 55000 + rng.integers(day_count, size=count) + rng.uniform(0.1, 0.4, count)


@pytest.mark.parametrize("options", [{}, {"scramble": "ra"}, {"cuts": "abs(b)>20"}], ids=str)
@pytest.mark.parametrize("is_clustered", [False, True])
def test_times_depend_only_on_trial_and_event(options, is_clustered):
    rng = np.random.default_rng(1)
    mjd = rng.uniform(55000, 55300, 300).repeat(2) + rng.uniform(
        0, 1e-3 if is_clustered else 5, 600
    )
    options = dict(options)
    events = read_events(replace_times(mjd), cuts=options.pop("cuts", ()))
    background = make_timed_background(events, **options)
    batch = background.draw(1, range(3))
    assert make_background(events, **options).draw(1, [0]).mjd is None
    assert np.array_equal(background.observed().mjd[0], events.mjd)
    assert np.array_equal(background.draw(1, [2], [300, 7]).mjd, batch.mjd[2:, [300, 7]])
    redrawn = background.redraw(batch, 0.3, 1, range(3))
    assert 0.1 < np.mean(redrawn.mjd != batch.mjd) < 0.4
    assert events.allowed is None or events.allowed.contains(batch.ra_rad, batch.dec_rad).all()
    for mjd in *batch.mjd, *redrawn.mjd:
        assert np.array_equal(np.sort(mjd), np.sort(events.mjd)) == is_clustered


@pytest.mark.parametrize("livetime", [None, [(55000, 55100), (55200, 55300)]])
def test_trials_have_the_gaps_but_not_the_burst(livetime):
    rng = np.random.default_rng(2)
    steady = 55000 + 200 * rng.integers(2, size=300) + rng.uniform(0, 100, 300)
    events = replace_times(np.append(steady, 55050 + rng.uniform(0, 1e-3, 10)))
    mjd = make_timed_background(events, livetime=livetime).draw(1, range(100)).mjd
    assert np.count_nonzero(np.abs(mjd - 55050) < 0.01) < 15
    assert not np.any(np.abs(mjd - 55150) < 46)


@pytest.mark.parametrize("count", [300, 3000, 30_000])
def test_inferred_livetime_excludes_daytime(count):
    events = replace_times(draw_nights(np.random.default_rng(3), count, 300))
    background = make_timed_background(events)
    assert background.time_densities[0].livetime_days == pytest.approx(90, rel=0.06)
    assert np.mean(np.abs(background.draw(1, range(9)).mjd % 1 - 0.25) > 0.15) < 0.04


def test_trials_follow_a_seasonal_rate_and_the_rounding():
    rng = np.random.default_rng(4)
    mjd = rng.uniform(0, 365, 20_000)
    mjd = (55000 + mjd[rng.uniform(0, 1.2, 20_000) < 1 + 0.2 * np.sin(mjd / 58.1)]).round(3)
    background = make_timed_background(replace_times(mjd), scramble="ra")
    drawn = background.draw(1, range(9)).mjd
    assert background.draw(1, [0]).time_index is None
    assert np.mean(drawn < 55182) == pytest.approx(np.mean(mjd < 55182), abs=0.005)
    assert np.allclose(drawn, drawn.round(3), rtol=0, atol=1e-8)


def test_density_at_a_direction_is_normalised_and_follows_the_horizon():
    events = simulate_ground_events(np.random.default_rng(5), 5000)
    density = make_timed_background(events).time_densities[0]
    mjd = density.to_mjd(np.linspace(0, density.livetime_days, 20_000))
    values = density.evaluate(mjd, 1.0, 0.0) * density.livetime_days
    assert values.mean() == pytest.approx(1, abs=0.03)
    assert np.mean(values < 0.1) > 0.3
    assert density.compute_acceptance(events.mjd, events.ra_rad, events.dec_rad).min() > 0.1


@pytest.mark.parametrize("options", [{"scramble": "ra"}, {"exposure": EXPOSURE}], ids=str)
def test_times_independent_of_directions_are_refused_at_mid_latitude(options):
    with pytest.raises(BackgroundError, match="are not uniform"):
        make_timed_background(EVENTS, **options)


def test_shuffled_times_keep_the_hour_angle():
    batch = make_background(EVENTS).require_randomized({"time"}, "test").draw(1, [0])
    rotation = compute_earth_rotation_rad(batch.mjd) - compute_earth_rotation_rad(EVENTS.mjd)
    assert np.allclose(np.exp(1j * (batch.ra_rad - EVENTS.ra_rad - rotation)), 1)


def test_a_method_gets_the_times_that_it_requires():
    options = {"trials": 99, "seed": 1, "workers": 1, "scramble": "ra"}
    events = replace_times(np.random.default_rng(9).uniform(55000, 55500, 600))
    correlated = replace(events, mjd=55250 + 250 * np.sin(events.dec_rad))
    assert search(correlated, [EarlySouth()], **options).p_post == 0.01
    assert search(events, [EarlySouth()], **options).p_post > 0.05


def test_a_requirement_that_the_background_cannot_meet_is_refused():
    with pytest.raises(BackgroundError, match="early-south needs trials that randomise time"):
        search(replace(EVENTS, mjd=None), [EarlySouth()])
    with pytest.raises(BackgroundError, match=r"randomise dec.*exposure"):
        make_background(EVENTS).require_randomized({"dec"}, "test")


def test_injected_events_keep_their_times():
    background = make_background(EVENTS).require_randomized({"time"}, "test")
    is_injected = np.arange(len(EVENTS)) < 10
    drawn = background.draw(1, [0])
    mjd = drawn.replace_events(is_injected, background.observed()).mjd[0]
    assert np.array_equal(mjd, np.append(EVENTS.mjd[:10], drawn.mjd[0, 10:]))


def test_good_time_intervals_select_the_events_of_a_steady_search():
    events = replace_times(np.random.default_rng(6).uniform(55000, 55300, 300))
    options = {"at": (0, 0), "radius": 20, "trials": 9, "workers": 1}
    result = search(events, "cone", livetime=[(55000, 55100), (55200, 55300)], **options)
    assert np.array_equal(result.events.mjd, events.mjd[np.abs(events.mjd - 55150) > 50])
    assert f"{300 - len(result.events)} events outside" in " ".join(result.background)
    with pytest.raises(UserError, match="no event of"):
        search(events, "cone", livetime=[(56000, 56100)], **options)


def test_a_search_in_time_reads_the_gti_extension_and_blinds_the_times(tmp_path):
    events = replace_times(np.random.default_rng(7).uniform(55000, 55300, 300))
    columns = {"RA": events.ra_deg, "DEC": events.dec_deg, "MJD": events.mjd}
    gti = fits.BinTableHDU(Table({"START": [0.0], "STOP": [200 * 86400.0]}), name="GTI")
    gti.header.update({"MJDREF": 55000, "TIMESYS": "UTC"})
    hdus = [fits.PrimaryHDU(), fits.BinTableHDU(Table(columns), name="EVENTS"), gti]
    fits.HDUList(hdus).writeto(tmp_path / "events.fits")
    result = search(tmp_path / "events.fits", [EarlySouth()], trials=9, workers=1, blind=True)
    assert "200 days of live time (as given)" in " ".join(result.background)
    assert len(result.events) == np.count_nonzero(events.mjd < 55200)
    assert not np.isin(result.events.mjd, events.mjd).any()
