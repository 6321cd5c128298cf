"""Which candidate leads an object, and the p-values of candidates beside a bright source."""

import numpy as np
import pytest

import skysift
from skysift.analysis.contamination import demote_induced_excesses
from skysift.analysis.ranking import sort_candidates
from skysift.methods.base import Candidate
from validation.defaults.candidates import (
    TARGET,
    compute_separation_deg,
    search_beside_bright_source,
    search_dataset,
)


@pytest.mark.parametrize("width_deg", [0, 3])
def test_headline_is_the_best_fitting_hypothesis(width_deg):
    methods, rng = ["cone", "multiscale", "likelihood", "twopoint"], np.random.default_rng(1)
    result = search_dataset(rng, (TARGET, 300, width_deg), trials=50, methods=methods, spacing=3)
    best = result.candidates[0]
    assert (best.method, best.details["width_deg"]) == ("likelihood", width_deg)
    assert compute_separation_deg(best, TARGET) < 0.1 + width_deg / 5
    assert best.p_post == result.p_post == 1 / 51
    assert f"(likelihood, {best.channel})" in " ".join(repr(result).split())


def test_second_source_is_significant_beside_a_bright_one():
    result = search_beside_bright_source(np.random.default_rng(2), (TARGET, 8, 0))
    second = next(c for c in result.candidates if compute_separation_deg(c, TARGET) < 1)
    assert (second.channel, second.group, second.p_post) == ("point", 2, 0.01)


def test_dominant_source_is_a_point_and_the_only_significant_object():
    """With a time shuffle, it also causes an excess of TS 70 at the opposite right ascension."""
    events = skysift.simulate("km3", 3000, ["point:ra=40,dec=-45,n=10000"], seed=1)
    options = {"source_width": (0, 1.3, 21), "no_energy": True, "nside": 4, "workers": 1}
    result = skysift.search(events, "likelihood", trials=20, seed=1, progress=False, **options)
    best = result.candidates[0]
    assert best.channel == "point"
    assert compute_separation_deg(best, (40, -45)) < 0.01
    assert {c.group for c in result.candidates if c.p_post < 0.05} == {1}


def test_only_excesses_within_the_possible_bias_are_demoted():
    def make_candidate(group, observed, expected):
        return Candidate("m", "c", 1.0, 0, 0, observed, expected, p_post=0.01, group=group)

    source, same_object = make_candidate(1, 520, 20), make_candidate(1, 600, 300)
    diffuse, compact = make_candidate(2, 99, 50), make_candidate(3, 12, 0.2)
    candidates = [source, same_object, diffuse, compact]
    *retained, demoted = demote_induced_excesses(candidates, 1000, 99)
    assert retained == [source, same_object, compact]
    assert (demoted.group, demoted.p_pre, demoted.p_post) == (2, 1, 1)
    assert demote_induced_excesses(candidates, 10_000, 99) == candidates


def test_counted_p_comes_before_the_fit_and_the_fit_before_the_tail():
    def make_candidate(p_post, **details):
        return Candidate("m", "c", 1.0, 0, 0, 30, 3, details=details, p_pre=1e-9, p_post=p_post)

    expected_order = [
        make_candidate(0.01, ts=300),
        make_candidate(0.01, bic=200),
        make_candidate(0.01, li_ma_sigma=12),
        make_candidate(0.01),
        Candidate("pairs", "c", 1.0, None, None, 9e4, 100, p_pre=1e-9, p_post=0.01),
        make_candidate(0.02, ts=400),
    ]
    assert sort_candidates(expected_order[::-1], range(6, 0, -1), 1000) == expected_order


def test_p_pre_from_few_trials_is_shown_as_a_counted_bound():
    result = search_dataset(np.random.default_rng(3), (TARGET, 50, 0), trials=19)
    assert result.candidates[0].p_pre == 0.05
    assert not result.table()["p_pre_is_extrapolated"].any()
    assert "<=0.05  <=0.05" in repr(result)
    assert "extrapolated" not in repr(result).lower()
