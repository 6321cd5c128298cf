from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit
from sklearn.neural_network import MLPClassifier

from skysift.selection import network
from skysift.selection.classifier import Classifier, train_classifier


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(800, 30)).astype(np.float32) * np.float32([1, 1e-12, 1e9] * 10)
    rows[rng.random(rows.shape) < 0.05] = np.nan
    rows[:3, 3], rows[3:6, 3], rows[:, 4], rows[:, 5] = np.inf, -np.inf, 7, np.nan
    return rows


def test_layer_arrays_match_scikit_learn(rows):
    quantiles = np.array([network._compute_quantiles(column) for column in rows.T])
    inputs = network._normalize_features(rows, quantiles)
    model = MLPClassifier((8, 8), random_state=0)
    model.partial_fit(inputs, rows[:, 0] > 0, classes=[False, True])
    layers = [np.vstack(pair)[None] for pair in zip(model.coefs_, model.intercepts_, strict=True)]
    networks = network.Networks(quantiles, *layers)
    expected = logit(model.predict_proba(inputs)[:, 1])
    assert network._LOGIT_TEMPERATURE * logit(networks.predict(rows)[:, 0]) == pytest.approx(
        expected, abs=1e-3
    )
    assert networks.is_valid(30, 1) and not networks.is_valid(29, 1)
    assert not replace(networks, last=networks.last * np.nan).is_valid(30, 1)


def test_out_of_fold_predictions_are_uncorrelated_with_random_labels(rows):
    rng = np.random.default_rng(1)
    target = rng.random(len(rows)) < 0.5
    trained, out_of_fold = network.train_networks(rows, target, np.ones(len(rows)), rng, 1)
    assert abs(np.corrcoef(out_of_fold[:, 0], target)[0, 1]) < 0.12
    assert np.corrcoef(trained.predict(rows)[:, 0], target)[0, 1] > 0.4


def test_saved_scores_are_independent_of_worker_count(make_labelled_table, tmp_path):
    table = make_labelled_table(300)
    one, two = (
        train_classifier(table, "kind", learner="network", trees=10, workers=n) for n in (1, 2)
    )
    two.save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model")
    assert np.array_equal(one.apply(table)["score"], loaded.apply(table)["score"])
