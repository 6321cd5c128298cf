from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2, chisquare, ks_2samp

from skysift import read_events
from skysift.background.choose import make_background
from skysift.background.streams import Stream
from skysift.events.maps.write import write_map
from skysift.sky.geometry import compute_earth_rotation_rad, compute_separation_rad
from skysift.sky.healpix import compute_pixel_centres
from skysift.sky.shapes import Disc
from tests.background.galactic_rounding import round_in_galactic
from tests.calibration import (
    EXPOSURE,
    compute_satellite_exposure,
    simulate_ground_events,
    simulate_satellite_events,
)

KINDS = ["time", "ra", "exposure", "map"]
CUTS = [(), ("abs(b)>15",), ("ra<120", "dec>-50")]


@pytest.fixture(params=[(kind, cuts) for kind in KINDS for cuts in CUTS], ids=str)
def background(request, tmp_path):
    kind, cuts = request.param
    rng, path = np.random.default_rng(1), tmp_path / "map.fits"
    if kind == "map":
        write_map(path, {"EXPOSURE": compute_satellite_exposure(*compute_pixel_centres(16))}, {})
        samples, options = (
            [simulate_satellite_events(rng, n, 0.1) for n in (2000, 1000)],
            {"background_map": path},
        )
    else:
        samples = [
            simulate_ground_events(rng, n, 0.7 * (kind == "time"), 0.1) for n in (2000, 1000)
        ]
        options = {"exposure": EXPOSURE} if kind == "exposure" else {"scramble": kind}
    return make_background(read_events(*samples, cuts=cuts), **options)


def test_a_part_of_a_sky_is_that_part_of_the_whole(background):
    full = background.draw(5, [3, 10**15, 4])
    event_indices = background.select_events_in_bands(-0.6, -0.5)[::-1]
    subset = background.draw(5, [4, 3], event_indices)
    assert (subset.ra_rad == full.ra_rad[[2, 0]][:, event_indices]).all()
    assert (subset.dec_rad == full.dec_rad[[2, 0]][:, event_indices]).all()
    in_band = np.flatnonzero((np.abs(full.dec_rad + 0.55) <= 0.05).any(axis=0))
    assert set(in_band) <= set(event_indices)
    for other in background.draw(6, [3]), background.draw(5, [3], stream=Stream.BLIND):
        assert np.mean(other.ra_rad[0] == full.ra_rad[0]) < 0.05


def test_every_event_stays_allowed_and_rounded(background):
    batch = background.draw(1, range(3))
    for sky in batch, background.redraw(batch, 0.3, 1, range(3)):
        assert sky.ra_rad.shape == (3, len(background.events))
        assert np.allclose(np.degrees(sky.ra_rad), np.degrees(sky.ra_rad).round(1), atol=1e-8)
        assert ((sky.ra_rad >= 0) & (sky.ra_rad < 2 * np.pi)).all()
        if allowed := background.events.allowed:
            assert allowed.contains(sky.ra_rad, sky.dec_rad).all()


def test_the_density_is_the_mean_of_the_skies_and_fits_the_data(background):
    density, batch, data = (
        background.density(),
        background.draw(1, range(20)),
        background.observed(),
    )
    assert density.counts().sum() == pytest.approx(len(background.events), rel=1e-3)
    assert (density.at(batch.ra_rad, batch.dec_rad) > 0).all()
    ra, dec = compute_pixel_centres(1)
    expected = density.count_in_caps(ra, dec, 0.45)
    drawn, seen = (
        (
            compute_separation_rad(ra[:, None], dec[:, None], s.ra_rad.ravel(), s.dec_rad.ravel())
            < 0.45
        ).sum(1)
        / len(s)
        for s in (batch, data)
    )
    assert (np.abs(drawn - expected) < 0.03 * expected + 2 * np.sqrt(expected) + 1).all()
    assert chi2.sf(((seen - expected) ** 2 / (expected + 1)).sum(), len(ra)) > 1e-3


def test_redrawing_moves_a_part_and_keeps_the_distribution(background):
    batch = first = background.draw(1, range(2))
    moved = np.mean(background.redraw(first, 0.2, 1, [0, 1]).ra_rad != first.ra_rad)
    assert 0.03 < moved < 0.24
    for step in range(10):
        batch = background.redraw(batch, 0.5, 1, [2 * step, 2 * step + 1])
    assert ks_2samp(batch.ra_rad.ravel(), first.ra_rad.ravel()).pvalue > 1e-3


def test_a_time_shuffle_keeps_local_directions_and_each_samples_times():
    rng = np.random.default_rng(2)
    late = simulate_ground_events(rng, 300)
    events = read_events(simulate_ground_events(rng, 200), replace(late, mjd=late.mjd + 1000))
    blind = make_background(events).draw_events(1, 0, Stream.BLIND)
    turn = compute_earth_rotation_rad(blind.mjd) - compute_earth_rotation_rad(events.mjd)
    assert np.allclose(np.exp(1j * (blind.ra_rad - events.ra_rad - turn)), 1)
    assert np.allclose(blind.dec_deg, events.dec_deg)
    assert np.mean(blind.mjd == events.mjd) < 0.05
    assert sorted(blind.mjd[:200]) == sorted(events.mjd[:200])


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("galactic", [False, True])
def test_a_shuffle_that_changes_nothing_is_the_data_to_the_last_bit(count, galactic):
    for seed in range(5):
        events = simulate_ground_events(np.random.default_rng(seed), count)
        if galactic:
            events = round_in_galactic(events, 0.1)
        background = make_background(events, scramble="time")
        batch, data = background.draw(1, range(50)), background.observed()
        unchanged = (batch.time_index == np.arange(count)).all(axis=1)
        assert unchanged.any()
        assert (batch.ra_rad[unchanged] == data.ra_rad).all()
        assert (batch.dec_rad[unchanged] == data.dec_rad).all()


def test_the_density_of_a_shuffle_is_the_same_for_any_shuffle_of_the_data():
    background = make_background(simulate_ground_events(np.random.default_rng(3), 500, uneven=0.8))
    again = background.with_events(background.draw_events(1, 0, Stream.INJECTION))
    assert np.allclose(again.density().level, background.density().level)


def test_other_events_are_rounded_and_masked_alike():
    rng = np.random.default_rng(4)
    background = make_background(
        read_events(simulate_ground_events(rng, 500, step_deg=0.5), cuts=["abs(b)>20"])
    )
    events = background.with_events(simulate_ground_events(rng, 500)).events
    assert 250 < len(events) < 400
    assert events.allowed.contains(events.ra_rad, events.dec_rad).all()
    assert (events.ra_deg % 0.5 == 0).all()


def test_the_density_resolves_the_pile_up_at_the_south_pole(data):
    events = read_events(data / "icecube_3yr" / "IC86-2011-events.txt.gz")
    assert np.sum(events.dec_deg < -89) == 98
    assert 75 < make_background(events).density().count_in_caps(0, -np.pi / 2, np.radians(1)) < 120


def test_the_density_follows_the_uneven_uptime_of_auger(data):
    background = make_background(read_events(*(data / "auger").glob("*.dat")))
    drawn = np.histogram(background.draw(1, range(400)).ra_rad, 12, (0, 2 * np.pi))[0] / 400
    expected = background.density().counts().sum(axis=0).reshape(12, -1).sum(axis=1)
    assert np.ptp(drawn) > 0.04 * drawn.mean()
    assert np.allclose(drawn, expected, rtol=0.012)


@pytest.mark.parametrize(("ra_deg", "dec_deg"), [(1, -20), (200, -75), (90, -88)])
def test_draws_in_a_disc_match_rejection_from_all_ra(ra_deg, dec_deg):
    disc = Disc(ra_deg, dec_deg, 8)
    events = simulate_ground_events(np.random.default_rng(5), 5000, step_deg=0.5, timed=False)
    events = events.within(disc)
    drawn = make_background(events).draw(1, range(2000)).ra_rad
    lattice_rad = np.radians(np.arange(720) / 2)
    for ra_rad, dec_rad in zip(drawn.T, events.dec_rad, strict=True):
        allowed = np.flatnonzero(disc.contains(lattice_rad, dec_rad))
        counts = np.bincount(np.rint(2 * np.degrees(ra_rad)).astype(int), minlength=720)
        assert counts[allowed].sum() == len(ra_rad)
        assert len(allowed) == 1 or chisquare(counts[allowed]).pvalue > 1e-5
