from itertools import product

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from scipy.spatial import KDTree

from skysift import Events, read_events
from skysift.background.choose import make_background
from skysift.background.rounding import Lattice
from skysift.sky.geometry import to_equatorial, to_galactic, to_unit_vectors
from tests.calibration import simulate_ground_events

ANGLES = np.random.default_rng(0).uniform(0, 360, 500)


@pytest.mark.parametrize(
    ("values", "step"),
    [
        (ANGLES, 0),
        (ANGLES.round(1), 0.1),
        (ANGLES.round(2).astype(np.float32).astype(float), 0.01),
        (np.floor(ANGLES) + 0.5, 1),
        (np.round(ANGLES * 60) / 60, 1 / 60),
        (np.degrees(np.radians(ANGLES).round(2)), np.degrees(0.01)),
        (np.degrees(np.radians(ANGLES - 180).round(2)) % 360, np.degrees(0.01)),
        (np.degrees(np.radians(ANGLES.round(2)).round(5)), 0.01),
    ],
)
def test_the_step_is_found_and_snapping_leaves_the_data_in_place(values, step):
    lattice = Lattice.of(values)
    assert lattice.step_deg == pytest.approx(step)
    moved = np.degrees(lattice.round(np.radians(values), True)) - values
    assert np.abs((moved + 180) % 360 - 180).max() < 4e-4


@pytest.mark.parametrize(
    ("values", "step"),
    [
        (np.where(np.arange(500) < 100, ANGLES.round(), ANGLES), 1),
        (np.where(np.arange(500) < 250, ANGLES.round(1), ANGLES.round(3)), 0.1),
        (np.concatenate([ANGLES.round()] * 4 + [ANGLES[:100]]), 1),
        (np.array([float(f"{angle:.4g}") for angle in ANGLES]), 0.1),
        (np.where(np.arange(500) < 200, 90, ANGLES.round(1)), 0.1),
        (np.where(np.arange(500) < 200, 90, ANGLES), 0),
    ],
)
def test_mixed_precision_counts_as_the_coarsest_but_a_repeated_value_does_not(values, step):
    assert Lattice.of(values).step_deg == step


def test_one_precision_is_not_taken_for_several():
    rng = np.random.default_rng(2)
    for count, decimals in product((30, 300, 3000), (0, 1, 2)):
        values = rng.normal(0, 20, count).round(decimals)
        assert Lattice.of(values).step_deg == pytest.approx(0.1**decimals)


def test_rounding_carries_no_event_past_a_cut():
    dec = np.random.default_rng(1).uniform(10.1, 60, 500).round(1)
    dec[0] = np.float32(10.1)
    events = read_events(Events(ANGLES.round(1), dec), cuts=["dec>10.1", "abs(ra-200)>5"])
    assert events.row[0] == 0
    background = make_background(events)
    for batch in background.observed(), background.draw(1, [0]):
        assert events.allowed.contains(batch.ra_rad, batch.dec_rad).all()


@pytest.mark.parametrize("galactic", [False, True])
def test_the_density_is_positive_wherever_coarsely_rounded_events_can_be(galactic):
    rng = np.random.default_rng(3)
    angles = rng.uniform(0, 2 * np.pi, 20_000), np.arcsin(rng.uniform(-1, 0, 20_000))
    angles = np.radians(np.round(np.degrees(to_galactic(*angles) if galactic else angles) / 5) * 5)
    background = make_background(
        Events(*np.degrees(to_equatorial(*angles) if galactic else angles))
    )
    batch = background.draw(1, range(3))
    assert background.density().at(batch.ra_rad, batch.dec_rad).min() > 0


def test_scrambles_of_antares_have_as_many_close_pairs_as_the_data(data):
    background = make_background(read_events(data / "antares" / "ANTARES0717.dat"))

    def count_pairs(batch):
        vectors = to_unit_vectors(batch.ra_rad, batch.dec_rad)
        return [len(KDTree(sky).query_pairs(np.radians(0.1) + 1e-9)) for sky in vectors]

    assert count_pairs(background.observed()) == [46]
    # Continuous scrambles have 29.
    assert 38 < np.mean(count_pairs(background.draw(1, range(20)))) < 54


def test_directions_rounded_in_galactic_coordinates_are_scrambled_onto_their_lattice():
    lon, lat = ANGLES.round(), np.random.default_rng(1).uniform(-80, 80, 500).round()
    background = make_background(Events(*np.degrees(to_equatorial(*np.radians([lon, lat])))))
    batch = background.draw(1, [0])
    drawn = np.degrees(to_galactic(batch.ra_rad, batch.dec_rad))
    assert np.abs(drawn - drawn.round()).max() < 1e-6
    assert not background.keeps_declination


def test_trials_are_rounded_in_b1950_like_the_data():
    events = simulate_ground_events(np.random.default_rng(1), 300, step_deg=0.1)
    icrs = SkyCoord(events.ra_deg, events.dec_deg, unit="deg", frame="fk4").icrs
    trial = make_background(Events(icrs.ra.deg, icrs.dec.deg)).draw(1, [0])
    fk4 = SkyCoord(trial.ra_rad[0], trial.dec_rad[0], unit="rad").fk4
    assert np.allclose(fk4.dec.deg, fk4.dec.deg.round(1), atol=2e-4)
    assert np.median(np.abs(fk4.ra.deg - fk4.ra.deg.round(1))) < 2e-4
