import json

import numpy as np
import pytest

import skysift
from skysift.background.choose import make_background
from skysift.methods.multiscale import Multiscale
from skysift.methods.multiscale.origin import build_origin_cards, check_independent_events
from skysift.methods.multiscale.pipeline import Pipeline
from skysift.sky.geometry import compute_separation_rad
from tests.calibration import (
    EXPOSURE,
    assert_calibrated,
    simulate_ground_events,
    simulate_mixed_events,
)
from tests.methods.multiscale.datasets import read_paper_sample

BOX = "box:ra=40,dec=-45,width=20,height=20,n=200"


def compute_offset_deg(candidate, ra_deg, dec_deg):
    angles = np.radians([candidate.ra_deg, candidate.dec_deg, ra_deg, dec_deg])
    return np.degrees(compute_separation_rad(*angles))


def test_box_is_detected_with_its_excess():
    events = skysift.simulate("antares", 8000, [BOX], seed=1)
    result = skysift.search(
        events, "multiscale", spacing=3, metric="sum", trials=39, seed=1, progress=False
    )
    best = result.candidates[0]
    assert result.p_post == 1 / 40
    assert compute_offset_deg(best, 40, -45) < 6
    assert best.details["area_deg2"] == pytest.approx(9 * best.details["points"], rel=0.02)
    assert 130 < best.details["excess"] < 400
    name, number = best.outline
    fraction = np.mean(result.method("multiscale").findings.maps[name] == number)
    assert fraction * 41253 == pytest.approx(best.details["area_deg2"], rel=0.02)


def test_scores_do_not_depend_on_the_batch_and_match_the_candidates():
    background = make_background(simulate_ground_events(np.random.default_rng(0), 2000, uneven=0.5))
    bound = Multiscale(spacing=5, metric="size,top,sum,peak").bind(background)
    batch = background.draw(1, [2], bound.needs)
    scores = bound.score(background.draw(1, range(3), bound.needs))[2]
    assert (scores == bound.score(batch)[0]).all()
    candidates = bound.examine(batch).candidates
    assert list(scores) == [
        max(c.score for c in candidates if c.channel == ch) for ch in bound.channels
    ]


@pytest.mark.parametrize(
    ("uneven", "cuts", "options"),
    [(0.8, [], {}), (0.8, ["abs(b)>15"], {}), (0, ["ra<200"], {"exposure": EXPOSURE})],
)
def test_uneven_backgrounds_leave_no_pattern_in_u(uneven, cuts, options):
    events = skysift.read_events(
        simulate_ground_events(np.random.default_rng(1), 30_000, uneven), cuts=cuts
    )
    background = make_background(events, **options)
    pipeline, batch = Pipeline(background, 3), background.draw(1, range(12))
    pairs = zip(batch.ra_rad, batch.dec_rad, strict=True)
    u = np.array([pipeline.synthesize(pipeline.compute_u_coefficients(*pair)) for pair in pairs])
    # A wrong expectation would put each trial's peak at the same position.
    assert u.mean(axis=0).max() < 0.55 * u.max(axis=1).mean()


def test_a_saved_cluster_is_followed_up_in_other_events_only(command, tmp_path):
    for seed in 1, 2:
        arguments = "--detector", "antares", "--events", 8000, "--inject", BOX, "--seed", seed
        assert command("simulate", *arguments, "--out", tmp_path / f"{seed}.csv")[0] == 0

    def search(seed, out, *extra):
        arguments = (
            "--method",
            "multiscale",
            "--spacing",
            3,
            "--trials",
            19,
            "--out",
            tmp_path / out,
        )
        return command("search", tmp_path / f"{seed}.csv", *arguments, "--seed", 1, *extra)

    assert search(1, "first")[0] == 0
    region = tmp_path / "first" / "clusters.fits:1"
    status, _, error = search(1, "again", "--region", region, "--cut", "dec<-20")
    assert status == 2
    assert "found in these events" in error
    assert search(2, "other", "--region", region)[0] == 0
    result = json.loads((tmp_path / "other" / "result.json").read_text())
    assert result["p_post"] == 0.05
    assert {candidate["channel"] for candidate in result["candidates"]} <= {
        "top beta=0.75",
        "top beta=1.11",
    }


def test_another_release_of_the_same_events_is_not_independent(data):
    cards = build_origin_cards(
        read_paper_sample(data / "icecube_ic40" / "IceCube40_publicData.txt")
    )
    check_independent_events(
        cards, skysift.read_events(data / "antares" / "ANTARES0717.dat"), "region"
    )
    with pytest.raises(skysift.UserError, match="found in these events"):
        check_independent_events(
            cards, skysift.read_events(data / "icecube_10yr" / "IC40_exp.csv"), "r"
        )


def test_p_is_calibrated_and_a_wrong_background_is_not():
    methods = [Multiscale(spacing=15, metric="size,peak")]
    assert_calibrated(methods, lambda rng: simulate_mixed_events(rng, 300), dataset_count=30)


@pytest.mark.parametrize(
    "settings", [{"spacing": 0.7}, {"spacing": 0.01}, {"metric": "x"}, {"beta": -1}]
)
def test_invalid_settings_name_their_keyword(settings):
    with pytest.raises(skysift.UserError, match=next(iter(settings))):
        Multiscale(**settings)
