from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeRegressor

from skysift.selection import learners


@pytest.fixture
def sample():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1500, 4)).astype(np.float32) * np.float32([1, 1e-12, 1e9, 1])
    target = rows[:, 0] + rows[:, 1] * 1e12 + rng.normal(size=1500) > 0
    rows[rng.random(rows.shape) < 0.05] = np.nan
    rows[:3, 3], rows[3:6, 3] = np.inf, -np.inf
    return rows, target, *learners._bin_features(rows)


def test_tree_arrays_match_scikit_learn(sample):
    rows, _, binned, edges = sample
    model = DecisionTreeRegressor(min_samples_leaf=2, random_state=0).fit(binned, binned[:, :2])
    tree = model.tree_
    children = tree.children_left, tree.children_right
    trees = learners._build_tree(tree.feature, tree.threshold, children, tree.value[:, :, 0], edges)
    assert trees.predict(rows, workers=2) == pytest.approx(model.predict(binned), rel=1e-6)
    assert trees.is_valid(4, 2)
    assert not trees.is_valid(1, 2)
    assert not replace(trees, children=trees.children * np.uint32(0)).is_valid(4, 2)


def test_boosting_arrays_match_scikit_learn(sample):
    rows, target, binned, edges = sample
    with learners.threadpool_limits(1):
        model = HistGradientBoostingClassifier(max_iter=10).fit(binned, target)
        expected = model.predict_proba(binned)[:, 1]
    assert learners._convert_boosting(model, edges).predict(rows)[:, 0] == pytest.approx(
        expected, 1e-5
    )


@pytest.mark.parametrize("learn", [learners.train_forest, learners.train_boosting])
def test_out_of_fold_predictions_are_uncorrelated_with_random_labels(sample, learn):
    rows, rng = sample[0], np.random.default_rng(1)
    target = rng.random(len(rows)) < 0.5
    trees, out_of_fold = learn(rows, target, np.ones(len(rows)), rng, 1, trees=15)
    assert abs(np.corrcoef(out_of_fold[:, 0], target)[0, 1]) < 0.1
    assert np.corrcoef(trees.predict(rows)[:, 0], target)[0, 1] > 0.5
