"""The contract of every counting method, under every background."""

from dataclasses import replace

import numpy as np
import pytest

from skysift.background.choose import make_background
from skysift.errors import UserError
from skysift.methods.cone import Cone
from skysift.methods.counting.sizes import get_psf_widths_rad, optimize_radius_rad
from skysift.methods.grid import Grid
from skysift.methods.tophat import TopHat
from skysift.methods.twopoint import TwoPoint
from skysift.sky.geometry import compute_separation_rad
from tests.methods.counting.cases import KINDS, SOURCE_DEG, get_background, make_rounded_events

METHODS = [
    Grid(),
    Cone(),
    Cone(radius=(1, 3), energy_threshold=(1, 5, 99)),
    TopHat(radius="1:9:2", nside=32, energy_threshold=(1, 5, 99)),
    TwoPoint(radius=(1, 2, 10), energy_threshold=(1, 5, 99)),
    Grid(at=[SOURCE_DEG, (90, 0)], energy_threshold=(1, 5, 99)),
    Cone(at=SOURCE_DEG),
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_source_is_detected_and_examine_matches_score(kind, method):
    background = get_background(kind)
    bound = method.bind(background)
    data, trials = background.observed(bound.needs), background.draw(1, range(8), bound.needs)
    scores, findings = bound.score(data)[0], bound.examine(data)
    for channel, score in zip(bound.channels, scores, strict=True):
        candidate_scores = [
            candidate.score for candidate in findings.candidates if candidate.channel == channel
        ]
        assert max(candidate_scores, default=0) == score
    nulls = bound.score(trials)
    assert np.array_equal(nulls[5:6], bound.score(trials.take([5], 0)))
    assert 0 <= nulls.min() <= nulls.max() < scores.max()
    best = findings.candidates[0]
    if best.ra_deg is not None:
        offset = compute_separation_rad(*np.radians([best.ra_deg, best.dec_deg, *SOURCE_DEG]))
        assert np.degrees(offset) < max(best.radius_deg, 1.5)
    if findings.maps:
        assert findings.maps["score"].max() == best.score


@pytest.mark.parametrize("method", [Grid, Cone, TopHat, TwoPoint])
@pytest.mark.parametrize("radius", [0.001, 180])
@pytest.mark.parametrize("count", [3, 50])
def test_extreme_sizes_give_finite_scores(method, radius, count):
    background = make_background(
        make_rounded_events(count, 2), exposure="latitude=-35,max_zenith=80"
    )
    bound = method(radius=radius, **({"nside": 8} if method is TopHat else {})).bind(background)
    scores = bound.score(background.observed())
    candidate_scores = [
        candidate.score for candidate in bound.examine(background.observed()).candidates
    ]
    assert max(candidate_scores, default=0) == scores.max() < 30


def test_top_hat_centres_follow_the_smallest_radius():
    background = get_background("ra")
    fine, coarse = (
        TopHat(radius=0.5, nside=nside).bind(background).examine(background.observed())
        for nside in (None, 16)
    )
    assert (len(fine.maps["score"]), list(fine.notes)) == (12 * 128**2, [])
    assert "can miss a source" in coarse.notes[0]


def test_the_default_size_follows_the_angular_errors():
    def examine(error_deg):
        background = make_background(replace(make_rounded_events(600, 1), error_deg=error_deg))
        return Cone().bind(background).examine(background.observed())

    sharp, blurred = (examine(np.full(600, e)).candidates[0].radius_deg for e in (0.2, 2.0))
    assert 0.4 < sharp < 0.7
    assert 3.2 < blurred < 6
    assert "assumed angular error" in examine(None).notes[0]


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (Cone(energy_threshold=50), "no event reaches"),
        (TopHat(nside=1024), "above the limit"),
        (Grid(radius="0.1:30:0.1"), "above the limit"),
        (Grid(radius=0.001, shifts=16, energy_threshold="1:9:0.5"), "bands.*above the limit"),
    ],
)
def test_invalid_settings_raise_with_the_cause(method, cause):
    with pytest.raises(UserError, match=cause):
        method.bind(get_background("ra"))


@pytest.mark.parametrize("nside", [48, 2.5])
def test_nside_is_a_power_of_two(nside):
    with pytest.raises(UserError, match="power of two"):
        TopHat(nside=nside)


def test_thresholds_need_energies():
    background = make_background(replace(make_rounded_events(100, 1), energy=None))
    with pytest.raises(UserError, match=r"columns=\{'energy'"):
        TopHat(energy_threshold=3).bind(background)


@pytest.mark.parametrize(
    "method", [Cone(), Cone(at=SOURCE_DEG), Grid()], ids=["cone", "at", "grid"]
)
def test_the_default_radius_has_a_floor(method):
    events = replace(make_rounded_events(300, 1), error_deg=np.full(300, 1e-7))
    offsets = np.random.default_rng(0).uniform(0, 0.1, (2, 300))
    events = replace(events, ra_deg=events.ra_deg + offsets[0], dec_deg=events.dec_deg + offsets[1])
    background = make_background(events, scramble="ra")
    # Checked first, because an unfloored grid would exhaust the memory rather than fail.
    widths = get_psf_widths_rad(background, np.arange(300))
    assert np.degrees(optimize_radius_rad(np.ones(1), widths, 300)) == pytest.approx(0.001)
    bound = method.bind(background)
    findings = bound.examine(background.observed(bound.needs))
    assert "0.001 deg" in findings.notes[0]
    assert "raised to the floor" in findings.notes[0]
    assert np.isfinite(findings.candidates[0].score)
