"""The default background on imperfect data: calibrated, or refused with a remedy that works."""

import re
from dataclasses import replace

import numpy as np
import pytest

from skysift import Events, UserError, read_events, search
from skysift.background.choose import make_background
from skysift.background.time_blocks import TimeBlocks
from tests.background.imperfect_data import (
    compute_separation_deg,
    remove_disc,
    remove_strip,
    round_to_dates,
    simulate_array,
    simulate_satellite,
)

EXPOSURE = "latitude=-35.2,max_zenith=60"
FERMI_EVENTS = "fermi_2fhl/fermi_2fhl_events.fits.gz"
FERMI_EXPOSURE = "fermi_2fhl/fermi_2fhl_exposure_cube_hpx.fits.gz"


def compute_harmonic_z_score(events, **options):
    """How far the data's first harmonics of RA, plain and times sin(dec), are from the trials'."""
    background = make_background(events, **options)

    def compute_harmonics(batch):
        weights = np.sin(batch.dec_rad) - np.sin(batch.dec_rad).mean()
        return np.array([np.sum(w * np.exp(1j * batch.ra_rad), axis=1) for w in (1, weights)])

    data, trials = map(compute_harmonics, (background.observed(), background.draw(1, range(50))))
    return np.max(np.abs(data[:, 0] - trials.mean(axis=1)) / trials.std(axis=1))


@pytest.mark.parametrize("seed", range(3))
def test_an_acceptance_that_changes_within_a_file_is_followed(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    events = simulate_array(rng, 10_000, night_only=True, max_zenith_deg=(40, 60))
    assert compute_harmonic_z_score(events) < 3
    monkeypatch.setattr("skysift.background.time_blocks._MIN_HOURS_PER_BLOCK", 10**6)
    monkeypatch.setattr("skysift.background.choose.check_against_draws", lambda background: None)
    assert compute_harmonic_z_score(events) > 4


@pytest.mark.parametrize("seed", range(3))
def test_dates_keep_the_uptime_of_an_array_that_runs_at_night(seed, monkeypatch):
    events = round_to_dates(simulate_array(np.random.default_rng(seed), 3000, night_only=True))
    assert compute_harmonic_z_score(events) < 3
    monkeypatch.setattr("skysift.background.choose.check_against_draws", lambda background: None)
    assert compute_harmonic_z_score(events, scramble="ra") > 10


def test_a_burst_does_not_fill_a_block_of_times():
    rng = np.random.default_rng(0)
    mjd = np.append(rng.uniform(0, 400, 1000), 200 + rng.uniform(0, 1e-3, 5000))
    blocks = TimeBlocks.from_times(mjd)
    assert len(blocks) > 5
    assert np.bincount(blocks.block_indices[:1000]).min() >= 99


@pytest.mark.parametrize("options", [{}, {"scramble": "ra"}, {"exposure": EXPOSURE}], ids=str)
@pytest.mark.parametrize(
    ("remove", "mask_start"),
    [
        (remove_strip, "abs(b)<5"),
        (remove_disc, "disc:ra="),
        (lambda events: remove_strip(events, 4, (30, 10)), "abs(sin(dec)"),
        (lambda events: events.take(np.abs(events.ra_deg - 105) > 5), "99."),
        (lambda events: events.take(np.abs(events.ra_deg - 180) < 175), "ra>354."),
    ],
)
def test_a_removed_region_is_refused_and_its_mask_is_accepted(remove, mask_start, options):
    events = remove(simulate_array(np.random.default_rng(1), 3000))
    with pytest.raises(UserError, match="has no event in a region") as refusal:
        make_background(events, **options)
    mask = re.search(r"masks=\['(.*)'\]", str(refusal.value))[1]
    assert mask.startswith(mask_start)
    background = make_background(read_events(events, masks=[mask]), **options)
    assert len(background.events) > 0.97 * len(events)


def test_a_region_removed_from_one_of_several_files_is_found():
    rng = np.random.default_rng(2)
    events = read_events(simulate_array(rng, 2000), remove_strip(simulate_array(rng, 1000)))
    with pytest.raises(UserError, match=re.escape("abs(b)<5")):
        make_background(events)


@pytest.mark.parametrize("exposure", ["latitude=-35.2,max_zenith=80", "latitude=-25,max_zenith=71"])
def test_an_exposure_that_does_not_fit_is_refused(exposure):
    events = simulate_array(np.random.default_rng(3), 1500)
    with pytest.raises(UserError, match="does not fit the data"):
        make_background(events, exposure=exposure)


@pytest.mark.parametrize("source_count", [0, 2000])
def test_a_satellite_is_recognised_by_its_events(source_count):
    events = simulate_satellite(np.random.default_rng(4), 3000, source_count)
    with pytest.raises(UserError, match=r"satellite.*background_map"):
        make_background(events)


@pytest.mark.parametrize("options", [{}, {"exposure": EXPOSURE}], ids=str)
@pytest.mark.parametrize(
    "source", [(60, -40, 0.3), (60, -40, 10), (60, -70, 20), (0, -90, 10), (60, -88, 2), (9, 18, 2)]
)
@pytest.mark.parametrize("source_count", [500, 5000])
def test_a_strong_source_is_not_refused(source_count, source, options):
    events = simulate_array(np.random.default_rng(5), 500, source_count, source)
    assert len(make_background(events, **options).events) == len(events)


def test_a_strong_flare_is_not_refused():
    rng = np.random.default_rng(6)
    flare = simulate_array(rng, 1, 300, source=(60, -40, 5), days=1)
    steady = simulate_array(rng, 3000)
    columns = ("ra_deg", "dec_deg", "mjd")
    events = Events(*(np.append(getattr(flare, c), getattr(steady, c)) for c in columns))
    assert len(make_background(events).events) == 3301


def test_valid_datasets_are_not_refused():
    for seed, count in enumerate([12, 40, 150, 600] * 15):
        events = simulate_array(np.random.default_rng(seed), count, night_only=seed % 3 == 0)
        events = replace(events, ra_deg=events.ra_deg.round(seed % 5))
        assert len(make_background(events).events) == count


@pytest.mark.parametrize("masks", [[], ["abs(b)<10"]])
def test_fermi_needs_its_exposure_map_even_without_its_header(data, masks):
    events = read_events(data / FERMI_EVENTS, masks=masks)
    options = {"background_map": data / FERMI_EXPOSURE, "map_frame": "galactic"}
    assert make_background(events, **options).model
    with pytest.raises(UserError, match="consecutive events"):
        make_background(read_events(Events(events.ra_deg, events.dec_deg, events.mjd), masks=masks))


def test_auger_fits_its_exposure(data):
    for path in (data / "auger").iterdir():
        assert make_background(read_events(path), exposure="latitude=-35.2,max_zenith=80").model


def test_a_small_cut_out_is_drawn_uniformly_and_a_wide_one_is_shuffled():
    events = simulate_array(np.random.default_rng(7), 20_000)
    for radius_deg, scramble in (3, "ra"), (30, "time"):
        cut_out = events.take(compute_separation_deg(events, 60, -40) < radius_deg)
        cut_out = read_events(cut_out, cuts=[f"disc:ra=60,dec=-40,radius={radius_deg}"])
        assert make_background(cut_out).to_dict()["scramble"] == [scramble]


def test_the_flare_of_txs_0506_is_significant_in_its_cut_out(data):
    cuts = ["disc:ra=77.358,dec=5.693,radius=3", "56937.81<mjd<57096.21"]
    events = read_events(data / "icecube_txs" / "events_IC86b.txt", cuts=cuts)
    result = search(events, at=(77.358, 5.693), trials=3000, seed=1, workers=1, progress=False)
    assert result.p_post < 0.005
