import numpy as np
import pytest
from scipy.special import log_ndtr
from scipy.stats import poisson

from skysift.stats.calibration import Calibration
from skysift.stats.significance import assess
from skysift.stats.survival import (
    SurvivalFunction,
    convert_neg_log_p_to_p,
    rank_scores,
    sort_with_order,
)
from tests.calibration import ALPHAS, find_failed_levels

DISTRIBUTIONS = {
    "exponential": lambda rng, n: rng.exponential(3, n),
    "gaussian": lambda rng, n: rng.normal(-5, 1, n),
    "heavy": lambda rng, n: rng.lognormal(size=n),
    "counts": lambda rng, n: rng.poisson(2, n).astype(float),
    "rare counts": lambda rng, n: rng.poisson(0.02, n).astype(float),
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.02),
    "capped": lambda rng, n: np.minimum(rng.exponential(size=n), 2),
    "constant": lambda rng, n: np.zeros(n),
}


def draw_mixed_scores(seed, row_count):
    rng = np.random.default_rng(seed)
    return np.column_stack([draw(rng, row_count) for draw in DISTRIBUTIONS.values()])


@pytest.mark.parametrize("kind", DISTRIBUTIONS)
@pytest.mark.parametrize("trials", [1, 2, 7, 30, 1000])
def test_p_is_monotone_and_counted_below_the_tail_anchor(kind, trials):
    scores = DISTRIBUTIONS[kind](np.random.default_rng(trials), trials)
    survival, sample_neg_log_p = rank_scores(scores)
    values = np.sort(np.r_[scores, np.linspace(scores.min() - 1, scores.max() + 50, 300)])
    p = convert_neg_log_p_to_p(survival.compute_neg_log_p(values))
    counts = (scores >= values[:, None]).sum(axis=1)
    assert np.all(np.diff(p) <= 0) and p[0] == 1 and p[-1] > 0
    assert p[counts >= 10] == pytest.approx((counts[counts >= 10] + 1) / (trials + 1))
    assert np.array_equal(sample_neg_log_p, survival.compute_neg_log_p(scores, in_sample=True))


@pytest.mark.parametrize(
    ("draw", "value", "true_p"),
    [
        (DISTRIBUTIONS["exponential"], 36, np.exp(-12)),
        (lambda rng, n: rng.geometric(0.5, n).astype(float), 18, 0.5**17),
        (DISTRIBUTIONS["mostly zero"], 7, 0.02 * np.exp(-7)),
    ],
)
def test_tail_extrapolates_an_exponential_conservatively(draw, value, true_p):
    rng = np.random.default_rng(1)
    p = [
        convert_neg_log_p_to_p(SurvivalFunction(np.sort(draw(rng, 2000))).compute_neg_log_p(value))
        for _ in range(100)
    ]
    assert 1 < np.median(p) / true_p < 5


@pytest.mark.parametrize("mean", [0.03, 0.2, 0.5, 1.0])
def test_nearly_tied_scores_do_not_make_the_tail_steep(mean):
    rng = np.random.default_rng(2)
    count = poisson.isf(1e-6, mean) + 1
    trials = (rng.poisson(mean, 1000) * rng.uniform(1, 1.001, 1000) for _ in range(50))
    p = [
        convert_neg_log_p_to_p(SurvivalFunction(np.sort(scores)).compute_neg_log_p(count))
        for scores in trials
    ]
    assert np.quantile(p, 0.1) > poisson.sf(count - 1, mean)


def test_a_thinly_sampled_step_does_not_make_the_tail_steep():
    """The steps hold 820, 177 and 3 trials, where the last should have had 12."""
    steps = np.repeat([2.35, 3.45, 4.65], [820, 177, 3])
    scores = np.sort(steps + np.random.default_rng(1).normal(0, 0.02, 1000))
    assert convert_neg_log_p_to_p(SurvivalFunction(scores).compute_neg_log_p(7.3)) > 2.5e-5


def test_point_mass_is_excluded_despite_a_tie_above_it():
    above = [0.2, 0.6, 0.9, 2.7, 3.0, 3.1, 3.4, 4.2, 9.3, 9.4]
    tied, untied = (SurvivalFunction(np.r_[np.zeros(989), lowest, above]) for lowest in (0.2, 0.19))
    assert tied.compute_neg_log_p(30) == pytest.approx(untied.compute_neg_log_p(30), rel=0.05)


def test_point_mass_far_below_the_tail_does_not_prevent_the_fit():
    scores = np.sort(np.r_[np.zeros(800), 50 + np.random.default_rng(1).exponential(size=200)])
    assert SurvivalFunction(scores).tail is not None


@pytest.mark.parametrize("groups", [None, [slice(0, 1), slice(1, 5), slice(5, 8)]])
@pytest.mark.parametrize("row_count", [5, 60])
def test_p_post_is_exact(groups, row_count):
    """With each dataset in turn as the data, p is its rank, with ties counted conservatively."""
    scores = draw_mixed_scores(2, row_count)
    leave_one_out = [assess(scores[i], np.delete(scores, i, 0).T, groups) for i in range(row_count)]
    for p in np.array([[result.p_post, *result.method_p_post] for result in leave_one_out]).T:
        assert p == pytest.approx((p <= p[:, None]).mean(axis=1))


def test_methods_have_equal_weight_regardless_of_channel_count():
    scores = np.random.default_rng(3).exponential(size=(2000, 201))
    observed = np.r_[np.log(200), np.zeros(200)]
    assert assess(observed, scores.T).p_post > 0.4
    assert 0.005 < assess(observed, scores.T, [slice(0, 1), slice(1, 201)]).p_post < 0.02


def test_strong_signal_gives_minimum_p_and_ordered_candidates():
    scores = draw_mixed_scores(4, 500)
    observed = np.r_[90, scores[0, 1:]]
    significance = assess(
        observed, scores.T, [slice(0, 3), slice(3, 8)], {0: np.array([90, 12, 0.0])}
    )
    p, low, high = significance.tail
    candidates = significance.candidates[0]
    assert significance.exceeding == 0 and low < p < high and p < 1e-7
    assert candidates.p_pre[0] <= p <= 6 * candidates.p_pre[0] * (1 + 1e-9)
    assert (
        candidates.p_post[0]
        == significance.p_post
        < candidates.p_post[1]
        < candidates.p_post[2]
        == 1
    )
    assert next(iter(significance.channel_curves[0])) == 0


def test_degenerate_tail_gives_no_extrapolation():
    significance = assess(np.array([5.0]), np.zeros((1, 99)), candidate_scores={0: np.array([5.0])})
    assert significance.tail is None
    assert significance.p_post == 0.01 == pytest.approx(significance.candidates[0].p_pre[0])
    assert assess(np.zeros(1), np.zeros((1, 99))).p_post == 1


def test_p_is_invariant_to_trial_order():
    scores = draw_mixed_scores(5, 300)
    first, second = (assess(scores[0] + 1, rows.T) for rows in (scores, scores[::-1]))
    assert (first.p_post, first.tail) == (second.p_post, second.tail)


@pytest.mark.parametrize("groups", [None, [slice(0, 3), slice(3, 8)]])
def test_calibration_gives_nominal_false_alarm_rates(groups):
    calibration = Calibration(draw_mixed_scores(6, 20_000), groups)
    independent_scores = draw_mixed_scores(7, 20_000)
    p = calibration.p_post(independent_scores)
    assert (p <= 0.5).mean() < 0.52  # Tied scores leave no p near one half.
    for alpha in (0.01, 0.05):
        assert (p <= alpha).mean() == pytest.approx(alpha, abs=4.5 * np.sqrt(alpha / 20_000))
    assert find_failed_levels(calibration.p_post(1.5 * independent_scores), 20_000) == ALPHAS
    assert (
        calibration.compute_statistic(independent_scores[3])
        == calibration.compute_statistic(independent_scores)[3]
    )


def test_packed_sort_matches_numpy(monkeypatch):
    monkeypatch.setattr("skysift.stats.survival.MIN_PACKED_SORT_SIZE", 0)
    near_ties = 1 + 1e-15 * np.random.default_rng(8).normal(size=500)
    scores = np.r_[draw_mixed_scores(8, 500).ravel(), near_ties, -near_ties, -0.0]
    order, sorted_scores = sort_with_order(scores)
    assert np.array_equal(sorted_scores, np.sort(scores)) and np.array_equal(
        scores[order], sorted_scores
    )
    assert np.array_equal(np.sort(order), range(len(scores)))


def test_extrapolated_p_is_not_below_the_counted_fraction():
    for seed in range(10):
        scores = np.random.default_rng(seed).exponential(size=(51, 60))
        significance = assess(scores[0], scores[1:].T)
        assert significance.tail[0] >= significance.exceeding / 51 * (1 - 1e-12)
        assert assess(scores[0], scores[1:21].T).tail is None


def draw_correlated_scores(rng, dataset_count, channel_count):
    """Gumbel scores with a different scale in each channel, and correlated."""
    shared = rng.normal(size=(dataset_count, 1))
    normal = 0.6 * shared + 0.8 * rng.normal(size=(dataset_count, channel_count))
    return -np.log(-log_ndtr(normal)) * (1 + np.arange(channel_count))


TWO_METHODS = [slice(0, 4), slice(4, 6)]


@pytest.mark.parametrize("trials", [19, 100, 1000])
def test_outlier_in_one_channel_gets_the_smallest_p(trials):
    for seed in range(10):
        scores = draw_correlated_scores(np.random.default_rng(seed), trials + 1, 6)
        scores[0, 0] = 400
        assert assess(scores[0], scores[1:].T, TWO_METHODS).exceeding == 0


@pytest.mark.parametrize("groups", [None, TWO_METHODS])
@pytest.mark.parametrize("trials", [100, 1000])
def test_brighter_source_does_not_change_a_candidates_p(groups, trials):
    scores = draw_correlated_scores(np.random.default_rng(9), trials, 6).T
    candidates = {0: np.array([60.0, 6.0, 3.0])}
    bright, brightest = (
        assess(np.array([score, score, 0, 0, 0, 0]), scores, groups, candidates)
        .candidates[0]
        .p_post
        for score in (200, 1e5)
    )
    assert bright[0] == 1 / (trials + 1) < bright[2]
    assert np.array_equal(bright, brightest)


@pytest.mark.parametrize("groups", [None, TWO_METHODS])
def test_fluctuations_beside_a_bright_source_are_calibrated(groups):
    """The source is the maximum of every channel, so no trial is the pooled maximum of any."""
    p = []
    for seed in range(150):
        scores = draw_correlated_scores(np.random.default_rng(seed), 100, 6)
        fluctuations = dict(enumerate(scores[0, :, None]))
        candidates = assess(scores[0] + 1e4, scores[1:].T, groups, fluctuations).candidates
        p.append(min(channel.p_post[0] for channel in candidates.values()))
    assert not find_failed_levels(np.array(p), 99)
    assert np.mean(np.array(p) <= 0.5) > 0.35


@pytest.mark.parametrize("kind", DISTRIBUTIONS)
@pytest.mark.parametrize("trials", [1, 12, 30, 49])
def test_nothing_is_extrapolated_from_fewer_than_50_trials(kind, trials):
    scores = DISTRIBUTIONS[kind](np.random.default_rng(trials), trials)
    values = np.r_[scores, scores.max() + 0.1, 1e3]
    significance = assess(values[-1:], scores[None], candidate_scores={0: values})
    counted = (1 + (scores >= values[:, None]).sum(axis=1)) / (trials + 1)
    assert significance.candidates[0].p_pre == pytest.approx(counted)
    assert significance.tail is None
    assert np.isnan(significance.curve[2]).all()
    assert np.isnan(significance.channel_curves[0][0][2]).all()
    assert Calibration(scores[:, None]).p_post(values[-1:]) >= 1 / (trials + 1)


@pytest.mark.parametrize("kind", ["exponential", "gaussian", "heavy"])
def test_fitted_p_pre_is_not_below_the_fraction_of_trials_above(kind):
    for seed in range(10):
        scores = np.sort(DISTRIBUTIONS[kind](np.random.default_rng(seed), 50))[::-1]
        p_pre = (
            assess(np.array([1e3]), scores[None], candidate_scores={0: np.r_[1e3, scores]})
            .candidates[0]
            .p_pre
        )
        assert p_pre[0] < 1e-3
        assert np.all(p_pre >= np.arange(51) / 51 * (1 - 1e-12))


@pytest.mark.parametrize("groups", [None, [slice(0, 50), slice(50, 60)]])
def test_strong_candidates_are_significant_in_channels_without_a_tail(groups):
    """As in a catalogue search with few events, where nearly every trial scores 0."""
    scores = 3.0 * (np.random.default_rng(1).random((60, 99)) < 0.015)
    observed = np.r_[300, 40, np.zeros(58)]
    significance = assess(observed, scores, groups, dict(enumerate(observed[:2, None])))
    assert significance.p_post == significance.candidates[1].p_post[0] == 0.01
    assert significance.candidates[1].p_pre[0] == 0.01
    assert significance.tail is None
