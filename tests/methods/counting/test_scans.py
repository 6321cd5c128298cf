"""Each all-sky counting search against a brute-force reference."""

import numpy as np
import pytest

from skysift.methods.cone import Cone
from skysift.methods.counting.expectation import to_row_coordinate
from skysift.methods.grid import Grid
from skysift.methods.grid.layout import build_layout, find_slots
from skysift.methods.tophat import TopHat
from skysift.methods.twopoint import TwoPoint
from skysift.methods.twopoint.pairs import count_pairs, plan_pairs
from skysift.sky.healpix import compute_pixel_centres
from skysift.sky.raster import ROWS
from tests.methods.counting.cases import (
    KINDS,
    compute_binomial_score,
    compute_separations_deg,
    get_background,
)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("radius", [2, 25])
def test_cones_match_brute_force(kind, radius):
    background = get_background(kind)
    batch, total = background.draw(2, [0]), len(background.events)
    neighbours = (compute_separations_deg(batch.ra_rad[0], batch.dec_rad[0], batch) <= radius).sum(
        axis=1
    ) - 1
    expected = background.density().count_in_caps(
        batch.ra_rad[0], batch.dec_rad[0], np.radians(radius)
    )
    scores = compute_binomial_score(neighbours, expected * (1 - 1 / total), total - 1)
    candidate = Cone(radius=radius).bind(background).examine(batch).candidates[0]
    assert candidate.score == pytest.approx(scores.max(), rel=0.03)
    assert candidate.n_observed == neighbours[scores.argmax()] + 1


def iter_bins(layout, batch):
    """The count and the expectation of every bin, band by band."""
    height = np.minimum(to_row_coordinate(batch.dec_rad.ravel()), ROWS - 1e-9)
    for band, slots in enumerate(layout.slots):
        ra = batch.ra_rad.ravel()[(layout.south[band] <= height) & (height < layout.north[band])]
        slot = np.empty(len(ra), np.int64)
        find_slots(layout, band, ra, 0, len(ra), slot)
        in_slots = np.bincount(slot, minlength=slots)
        yield sum(np.roll(in_slots, k) for k in range(layout.shifts)), layout.bin_expected[band]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("radius", "shifts"), [(2, 4), (15, 1), (60, 3)])
def test_bins_match_brute_force(kind, radius, shifts):
    background = get_background(kind)
    layout, batch = (
        build_layout(background.density(), np.radians(radius), shifts),
        background.observed(),
    )
    total = len(background.events)
    best = max(
        compute_binomial_score(n.max(), expected, total) for n, expected in iter_bins(layout, batch)
    )
    bound = Grid(radius=radius, shifts=shifts).bind(background)
    assert bound.score(batch)[0, 0] == pytest.approx(best)


@pytest.mark.parametrize("kind", ["exposure", "mask"])
def test_bins_have_equal_expected_counts(kind):
    background = get_background(kind, 20_000)
    layout = build_layout(background.density(), np.radians(20), 4)
    assert np.median(np.abs(layout.bin_expected / np.median(layout.bin_expected) - 1)) < 0.03
    batch = background.draw(3, range(6))
    for counts, expected in list(iter_bins(layout, batch))[3:-3]:
        # Scrambling keeps each band's own total, which only roughly is the expected one.
        assert counts / counts.mean() == pytest.approx(1, abs=5 / np.sqrt(6 * expected))


@pytest.mark.parametrize("kind", KINDS)
def test_top_hats_match_brute_force(kind):
    background, radii, energies = get_background(kind), np.array([3.0, 10, 30, 100]), [2, 5, 9]
    bound = TopHat(radius=radii, energy_threshold=energies, nside=8).bind(background)
    maps = bound.examine(background.draw(4, [0], bound.needs)).maps
    ra, dec = compute_pixel_centres(8)
    inside = compute_separations_deg(ra, dec, background.draw(4, [0]))[:, None] <= radii[:, None]
    plan, best = bound._plan, np.zeros(len(ra))
    for threshold, energy in enumerate(energies):
        passing = background.events.energy >= energy
        means = np.repeat(plan.ring_means[:, threshold], np.diff(plan.rings.start), axis=0)
        counts, expected = inside[..., passing].sum(axis=2), means * plan.modulation
        scores = compute_binomial_score(
            counts, np.clip(expected, 1e-9, passing.sum()), passing.sum()
        )
        best = np.maximum(best, np.where(counts > expected, scores, 0).max(axis=1))
        reference = background.density(passing).count_in_caps(ra, dec, np.radians(30))
        assert expected[dec < 0, 2] == pytest.approx(reference[dec < 0], rel=0.15)
    assert maps["score"] == pytest.approx(best * plan.scanned)


@pytest.mark.parametrize("count", [3, 50, 1000])
@pytest.mark.parametrize(
    "angles", [[0.001], [0.1, 1, 30], np.arange(1, 181), np.arange(1, 300) / 10, [90, 180]]
)
def test_pairs_match_brute_force(count, angles):
    rng = np.random.default_rng(count)
    batch = get_background("ra", 1000, 200).observed(rng.permutation(1000)[:count])
    separations = np.sort(
        compute_separations_deg(batch.ra_rad[0], batch.dec_rad[0], batch)[np.triu_indices(count, 1)]
    )
    for events_per_sr in count / 10, 0, 1e5:
        plan = plan_pairs(np.radians(angles), count, events_per_sr)
        pairs = count_pairs(batch.ra_rad, batch.dec_rad, plan)[0]
        assert pairs.tolist() == separations.searchsorted(angles, side="right").tolist()


def test_two_point_tail_probability_is_conservative():
    background = get_background("ra", 100, 0)
    scores = TwoPoint(radius="5,20,45").bind(background).score(background.draw(1, range(20_000)))
    assert np.all((scores > 3).mean(axis=0) < 1.5e-3)


def test_the_two_point_curve_shows_a_cluster():
    background = get_background("mask")
    bound = TwoPoint(radius="1:20:1").bind(background)
    curve = bound.examine(background.observed()).curve
    assert curve["angle_deg"].tolist() == list(range(1, 21))
    assert curve["pairs"][1] > curve["expected"][1] + 4 * curve["scatter"][1]
    typical = np.median(bound.score(background.draw(1, range(400))), axis=0)
    assert typical == pytest.approx(np.log10(2), abs=0.15)
