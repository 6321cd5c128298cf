import numpy as np
import pytest

from skysift.background.choose import make_background
from skysift.events.read import read_events
from skysift.methods.cone import Cone
from skysift.methods.grid import Grid
from skysift.methods.tophat import TopHat
from tests.methods.counting.cases import (
    KINDS,
    compute_binomial_score,
    compute_separations_deg,
    get_background,
)

POINTS = [(0.0, -50.0), (123.0, -90.0), (359.9, 0.0), (200.0, -85.0)]


@pytest.mark.parametrize("kind", KINDS)
def test_caps_match_brute_force(kind):
    background, radii, energies = get_background(kind), np.array([1.0, 5.0, 20.0]), [1, 4, 8]
    bound = TopHat(at=POINTS, radius=radii, energy_threshold=energies).bind(background)
    ra, dec = np.radians(POINTS).T
    inside = compute_separations_deg(ra, dec, background.draw(5, [0]))[:, None] <= radii[:, None]
    best = np.zeros(len(POINTS))
    for energy in energies:
        passing = background.events.energy >= energy
        expected = background.density(passing).count_in_caps(
            ra[:, None], dec[:, None], np.radians(radii)
        )
        scores = compute_binomial_score(inside[..., passing].sum(axis=2), expected, passing.sum())
        best = np.maximum(best, scores.max(axis=1))
    assert bound.score(background.draw(5, [0], bound.needs))[0] == pytest.approx(best)


def test_a_bin_is_a_square_with_the_area_of_its_radius():
    background = get_background("exposure")
    bound = Grid(at=POINTS, radius=6).bind(background)
    candidates = {
        candidate.channel: candidate
        for candidate in bound.examine(background.observed()).candidates
    }
    events, half = background.events, 6 * np.sqrt(np.pi) / 2
    across = np.abs((events.ra_deg + 180) % 360 - 180) * np.cos(np.radians(50))
    assert candidates["0,-50"].n_observed == np.sum(
        (across < half) & (abs(events.dec_deg + 50) < half)
    )
    assert candidates["123,-90"].n_observed == np.sum(events.dec_deg < half - 90)
    in_cap = background.density().count_in_caps(0, np.radians(-50), np.radians(6))
    assert candidates["0,-50"].n_expected == pytest.approx(in_cap, rel=0.01)


@pytest.mark.parametrize("method", [Grid, Cone, TopHat])
def test_position_out_of_view_scores_zero(method):
    background = get_background("ra")
    bound = method(at="10,89", radius=1).bind(background)
    findings = bound.examine(background.observed(bound.needs))
    assert findings.candidates[0].score == findings.candidates[0].n_observed == 0
    assert "outside the observed sky: 1 of 1" in findings.notes[0]
    assert not bound.score(background.draw(1, [0, 1], bound.needs)).any()


def test_catalogue_sources_are_channels(tmp_path):
    path = tmp_path / "sources.csv"
    path.write_text("name,ra,dec\nQuiet,100,10\nLoud,0,-50\n")
    background = get_background("ra")
    bound = Cone(catalog=path).bind(background)
    assert list(bound.channels) == ["Quiet", "Loud"]
    assert bound.examine(background.observed(bound.needs)).candidates[0].channel == "Loud"


def test_augers_published_count_around_centaurus_a(data):
    events = read_events(next((data / "auger").glob("*.dat")))
    background = make_background(events, exposure="latitude=-35.2,max_zenith=80")
    bound = TopHat(at="201.37,-43.02", radius=27, energy_threshold=38).bind(background)
    (best_candidate,) = bound.examine(background.observed(bound.needs)).candidates
    assert best_candidate.n_observed == 215
    assert best_candidate.n_expected == pytest.approx(152.0, abs=1)
