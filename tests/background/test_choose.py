from dataclasses import replace

import numpy as np
import pytest

from skysift import Events, UserError, read_events, simulate
from skysift.background.choose import make_background
from skysift.events.maps.write import write_map
from tests.calibration import EXPOSURE, simulate_ground_events

EVENTS = simulate_ground_events(np.random.default_rng(0), 400)


@pytest.mark.parametrize(
    ("mjd", "scramble"),
    [
        (EVENTS.mjd, "time"),
        (EVENTS.mjd.round(3), "time"),
        (None, "ra"),
        (EVENTS.mjd.round(), "time"),
        (np.round(EVENTS.mjd * 24) / 24, "time"),
    ],
)
def test_times_are_shuffled_at_any_precision(mjd, scramble):
    assert make_background(replace(EVENTS, mjd=mjd)).to_dict()["scramble"] == [scramble]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scramble": "time"}, "has no times"),
        ({"scramble": "dec"}, "time or ra"),
        ({"scramble": "ra", "exposure": EXPOSURE}, "only one of"),
        ({"exposure": "latitude=-35"}, "max_zenith="),
        ({"exposure": "latitude=-35,max_zenith=100"}, "max_zenith <= 90"),
        ({"exposure": "latitude=35.2,max_zenith=70"}, "is zero"),
    ],
)
def test_a_background_that_cannot_be_right_is_refused(options, cause):
    with pytest.raises(UserError, match=cause):
        make_background(replace(EVENTS, mjd=None), **options)


def test_uneven_uptime_is_kept_by_times_rounded_to_hours():
    events = simulate_ground_events(np.random.default_rng(1), 5000, uneven=0.8)
    background = make_background(replace(events, mjd=np.round(events.mjd * 24) / 24))
    data, trial = (
        np.exp(1j * sky.ra_rad).mean() for sky in (background.observed(), background.draw(1, [0]))
    )
    assert abs(data - trial) < 0.04 < abs(data) / 4


@pytest.mark.parametrize(
    ("mjd", "duration"),
    [
        (55000 + np.linspace(0, 1 / 1440, 400), "1 minutes|60 seconds"),
        (55000 + np.linspace(0, 2 / 24, 400), "2 hours"),
        (55000 + np.arange(400) % 5, "4 days"),
        (np.full(400, 55000), "0 seconds"),
    ],
)
def test_a_run_too_short_to_shuffle_is_refused(mjd, duration):
    events = replace(EVENTS, mjd=mjd)
    with pytest.raises(UserError, match=f"run of ({duration}).*scramble='ra'"):
        make_background(events)
    assert make_background(events, scramble="ra").to_dict()["scramble"] == ["ra"]


def test_inspect_explains_a_short_run(cases, command):
    _, output, _ = command("inspect", cases / "short_run.csv", "--scramble", "time")
    assert "a run of 1.5 hours" in output
    assert "--background-map" in output


def test_a_short_list_is_scrambled_in_ra():
    assert make_background(EVENTS.take(np.arange(3))).to_dict()["scramble"] == ["ra"]


def test_a_map_with_negative_values_is_refused(tmp_path):
    write_map(tmp_path / "map.fits", {"COUNTS": np.linspace(-1, 1, 48)}, {})
    with pytest.raises(UserError, match="negative"):
        make_background(EVENTS, background_map=tmp_path / "map.fits")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("icecube_txs/events_IC86b.txt", "cut-out"),
        ("fermi_2fhl/fermi_2fhl_events.fits.gz", "satell"),
    ],
)
def test_real_files_that_cannot_be_scrambled_are_refused(data, name, cause):
    with pytest.raises(UserError, match=f"{cause}.*background_map"):
        make_background(read_events(data / name))


def test_a_cut_out_is_refused_unless_its_edge_is_stated():
    events = EVENTS.take(EVENTS.ra_deg < 100)
    with pytest.raises(UserError, match="cut-out"):
        make_background(events)
    drawn = make_background(read_events(events, cuts=["ra<100"])).draw(1, range(3))
    assert np.degrees(drawn.ra_rad).max() < 100


def test_short_lists_and_strong_sources_are_not_refused():
    rng = np.random.default_rng(1)
    datasets = [
        simulate_ground_events(rng, count) for count in (1, 2, 5, 8, 10, 20, 50) for _ in range(10)
    ]
    datasets += [
        simulate("antares", 500, [f"point:ra=9,dec=-30,n={n}"], seed=1) for n in (500, 9000)
    ]
    for events in datasets:
        assert make_background(events).draw(1, [0]).ra_rad.shape == (1, len(events))


def test_no_events_is_an_error():
    with pytest.raises(UserError, match="no events"):
        make_background(Events(np.empty(0), np.empty(0)))
