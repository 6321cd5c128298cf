import numpy as np
import pytest

from skysift import Events, read_events, simulate
from skysift.background.choose import make_background
from skysift.errors import UserError
from skysift.likelihood.maximize import fit_signal_count
from skysift.likelihood.neighbours import interpolate_table
from skysift.methods.likelihood import Likelihood
from tests.calibration import (
    EXPOSURE,
    assert_calibrated,
    simulate_ground_events,
    simulate_mixed_events,
)
from tests.methods.likelihood import reference

SOURCES = (0.3, 20.0), (200.0, 72.0), (100.0, -30.0)


@pytest.fixture(scope="module")
def background():
    sources = [f"point:ra={ra},dec={dec},n=8" for ra, dec in SOURCES]
    return make_background(simulate("icecube", 5000, sources, seed=1))


def find_candidates(background, **settings):
    bound = Likelihood(**settings).bind(background)
    batch = background.observed(bound.needs)
    candidates = bound.examine(batch).candidates
    assert [item.channel for item in candidates] == list(bound.channels)
    assert [item.score for item in candidates] == bound.score(batch)[0].tolist()
    return candidates


@pytest.mark.parametrize("seed", range(12))
def test_signal_count_fit_matches_reference(seed):
    rng = np.random.default_rng(seed)
    total = int(rng.choice([5, 50, 3000]))
    ratios = rng.lognormal(0, rng.uniform(0.1, 4), total)
    ratios *= rng.uniform(0.8, 5) / ratios.sum()
    assert fit_signal_count(ratios, float(total)) == pytest.approx(
        reference.maximize(ratios), rel=2e-3, abs=1e-3
    )


@pytest.mark.parametrize(("width", "floor"), [(0, 0.2), (0.8, 0.2), (0, 1.5)])
def test_compact_sources_match_reference(background, width, floor):
    candidates = find_candidates(
        background, at=SOURCES, source_width=width, error_floor=floor, no_energy=True
    )
    for item, source in zip(candidates, SOURCES, strict=True):
        expected = reference.maximize(
            reference.compute_compact_ratios(background, *source, width, floor)
        )
        assert (item.score, item.details["n_signal"]) == pytest.approx(expected, rel=1e-3)
        events = background.events
        distance_rad = reference.compute_separation_rad(
            events.ra_rad, events.dec_rad, *np.radians(source)
        )
        assert item.n_observed == np.sum(np.degrees(distance_rad) <= item.radius_deg)


@pytest.mark.parametrize("width", [3, 21])
def test_wide_sources_are_normalised_over_the_exposed_and_allowed_sky(width):
    events = simulate_ground_events(np.random.default_rng(2), 3000)
    events = read_events(
        ra_deg=events.ra_deg, dec_deg=events.dec_deg, error_deg=np.ones(3000), cuts="abs(b) > 10"
    )
    background = make_background(events, exposure=EXPOSURE)
    positions = (266.4, -29.0), (40.0, 25.0), (359.0, -88.0), (150.0, -42.0)
    bound = Likelihood(at=positions, source_width=width).bind(background)
    for position, item in zip(
        positions, bound.examine(background.observed()).candidates, strict=True
    ):
        norm = reference.compute_expected_sum(background.density(), *position, np.hypot(width, 1))
        ts, _ = reference.maximize(reference.evaluate_kernels(events, *position, width) / norm)
        assert item.score == pytest.approx(ts, abs=0.03)
        assert interpolate_table(
            bound.grid.hypotheses[0].signal.norm, *np.radians(position)
        ) == pytest.approx(norm, rel=0.01, abs=0.2)


def test_wide_scores_have_one_scale_at_every_declination():
    background = make_background(simulate("antares", 2000, seed=3), scramble="ra")
    bound = Likelihood(at=[(0, 20), (0, -20), (0, -55)], source_width=21, no_energy=True).bind(
        background
    )
    scores = bound.score(background.draw(1, np.arange(1500), bound.needs))
    assert scores.mean(axis=0) == pytest.approx(0.5, abs=0.08)


def test_stack_divides_signal_by_weight_and_acceptance(background, tmp_path):
    sources, weights = (*SOURCES, (0.8, 20.3)), np.array([1, 3, 0.5, 2])
    rows = [f"s{i},{ra},{dec},{weights[i]}" for i, (ra, dec) in enumerate(sources)]
    (catalog := tmp_path / "sources.csv").write_text("\n".join(["name,ra_deg,dec_deg,flux", *rows]))
    single_candidates = find_candidates(background, catalog=catalog, no_energy=True)
    assert [item.channel for item in single_candidates] == ["s0", "s1", "s2", "s3"]
    (stack,) = find_candidates(
        background, catalog=catalog, stack=True, stack_weight="flux", no_energy=True
    )
    fractions = weights * [item.n_expected for item in single_candidates]
    ratios = (
        fractions
        @ [reference.compute_compact_ratios(background, *item) for item in sources]
        / fractions.sum()
    )
    assert (stack.score, stack.details["n_signal"]) == pytest.approx(
        reference.maximize(ratios), rel=1e-3
    )
    assert stack.n_observed == sum(item.n_observed for item in single_candidates)


def test_a_threshold_is_the_same_as_a_cut(background):
    # A time shuffle's density also depends on the times of the events below the threshold.
    background = make_background(background.events, scramble="ra")
    (above,) = find_candidates(background, at=SOURCES[0], energy_threshold=2000)
    cut = background.with_events(background.events.take(background.events.energy >= 2000))
    assert above.score == pytest.approx(
        find_candidates(cut, at=SOURCES[0], no_energy=True)[0].score, abs=0.2
    )
    assert above.score > 10


def test_excess_density_at_a_pole_gives_no_signal():
    rng = np.random.default_rng(4)
    dec_deg = np.append(
        np.degrees(np.arcsin(rng.uniform(-1, 1, 50_000))), rng.uniform(-90, -89, 60)
    )
    background = make_background(Events(rng.uniform(0, 360, len(dec_deg)), dec_deg))
    assert max(item.score for item in find_candidates(background, at=(0, -90))) < 1


def test_points_outside_the_field_of_view_score_zero():
    background = make_background(simulate("antares", 500, seed=1))
    assert {item.score for item in find_candidates(background, at=(10, 89))} == {0}
    bound = Likelihood(at=[(10, 89), (10, 0)]).bind(background)
    assert bound.examine(background.observed(bound.needs)).notes == [
        "Outside the observed sky: 10,89."
    ]
    with pytest.raises(UserError, match="observed sky"):
        Likelihood(at=(10, 89), stack=True).bind(background)


def test_p_values_are_calibrated():
    method = Likelihood(at=[(40, -30), (200, -70)], source_width=[0, 10])
    assert_calibrated([method], lambda rng: simulate_mixed_events(rng, 150), dataset_count=25)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stack": True}, "`catalog` or `at`"),
        ({"at": (1, 2), "stack": True, "stack_weight": "flux"}, "without `at`"),
        ({"energy_threshold": 3, "no_energy": True}, "contradicts"),
        ({"nside": 100}, "power of two"),
    ],
)
def test_inconsistent_settings_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        Likelihood(**settings)
