import numpy as np
import pytest
import skops.io
from scipy.stats import norm

from skysift.errors import ConfigurationError, UserError
from skysift.events.tables import read_table
from skysift.events.write import write_table
from skysift.selection.classifier import Classifier, train_classifier
from skysift.selection.columns import parse_labels, read_weights
from skysift.selection.selectfit import Selectfit


@pytest.fixture(scope="module")
def model(make_labelled_table):
    return train_classifier(make_labelled_table(4000), "kind", trees=40, workers=1)


def test_efficiency_matches_working_point_and_rejection_is_near_optimal(model, make_labelled_table):
    table = make_labelled_table(20_000, seed=1)
    selected, signal = model.apply(table)["selected"], table["kind"] == 1
    assert selected[signal].mean() == pytest.approx(0.817, abs=0.03)
    optimal_rejection = norm.cdf(5**0.5 - norm.ppf(selected[signal].mean()))
    assert optimal_rejection - 0.04 < 1 - selected[~signal].mean() < optimal_rejection + 0.01
    rejection = model.report["rejection"]
    assert rejection["value"] == pytest.approx(
        1 - selected[~signal].mean(), abs=3 * rejection["error"]
    )
    assert [row["feature"] for row in model.report["importance"]] == ["near", "far", "noise"]


@pytest.mark.parametrize("learner", ["forest", "boosting", "network"])
def test_rejection_matches_working_point(make_labelled_table, learner):
    model = train_classifier(
        make_labelled_table(), "kind", rejection=0.95, learner=learner, trees=25
    )
    table = make_labelled_table(10_000, seed=1)
    assert model.apply(table)["selected"][table["kind"] == 0].mean() == pytest.approx(
        0.05, abs=0.025
    )


def test_workers_do_not_change_the_model(make_labelled_table):
    table = make_labelled_table(300)
    one, two = (train_classifier(table, "kind", trees=10, workers=n).apply(table) for n in (1, 2))
    assert np.array_equal(one["score"], two["score"])


def test_truth_weight_and_leaking_columns_are_excluded(make_labelled_table):
    table, rng = make_labelled_table(400), np.random.default_rng(0)
    table.sort("kind")
    for name in ("true_zenith", "MCEnergy", "trueE", "OneWeight", "w2", "EventID", "mjd", "ra"):
        table[name] = rng.random(400)
    table["counter"], table["note"] = np.arange(400), "text"
    table["particle"] = np.where(table["kind"], 13, rng.choice([-14, 14], 400))
    table["slant"] = table["kind"] + rng.random(400)
    table["weighted_time"] = rng.random(400)
    model = train_classifier(table, "kind", trees=10)
    assert model.features == ["near", "far", "noise", "weighted_time"]
    assert train_classifier(
        table, "kind", features=["*i*"], ignore=["w*", "*e"], trees=10
    ).features == [
        "true_zenith",
        "OneWeight",
    ]


def test_working_point_uses_spectral_weights(make_labelled_table):
    table = make_labelled_table(3000)
    table["true_energy"] = 10 ** (-table["near"] / 4)
    options = {"efficiency": 0.6, "reweight": (2, 1), "trees": 25}
    model = train_classifier(table, "kind", **options)
    new = make_labelled_table(10_000, seed=1)
    new = new[new["kind"] == 1]
    selected = model.apply(new)["selected"]
    assert np.average(selected, weights=10 ** (-new["near"] / 4)) == pytest.approx(0.6, abs=0.06)
    assert selected.mean() > 0.7
    signal = np.asarray(table["kind"]) == 1
    assert (read_weights(table, None, "true_energy", (2, 1), signal)[0][~signal] == 1).all()


@pytest.mark.parametrize(
    ("labels", "signal"),
    [(["G", "h"], None), ([True, False], None), ([1.0, -1.0], None), (["a", "b"], "A")],
)
def test_signal_label_is_parsed(labels, signal):
    assert parse_labels(read_table({"y": labels}), "y", signal).tolist() == [True, False]


@pytest.mark.parametrize("labels", [["a", "b"], [1, 2], [0, 1, 2], [1, 1], [1, np.nan]])
def test_ambiguous_labels_are_rejected(labels):
    with pytest.raises(UserError):
        parse_labels(read_table({"y": labels}), "y", None)


def test_model_round_trips_and_invalid_files_are_rejected(model, make_labelled_table, tmp_path):
    path, table = tmp_path / "model", make_labelled_table(50)
    model.save(path)
    loaded = Classifier.load(path)
    assert np.array_equal(loaded.apply(table)["score"], model.apply(table)["score"])
    assert loaded.report == model.report
    with pytest.raises(UserError, match="exists"):
        model.save(path)
    with pytest.raises(UserError, match="for skysift classify"):
        Selectfit.load(path)

    content, valid_bytes = skops.io.load(path), path.read_bytes()
    skops.io.dump(content | {"format": 2}, path)
    with pytest.raises(UserError, match="upgrade"):
        Classifier.load(path)
    content["trees"]["first"]["children"][0] = 10**9
    flipped = valid_bytes[:5000] + bytes([valid_bytes[5000] ^ 255]) + valid_bytes[5001:]
    for invalid_bytes in (
        b"",
        valid_bytes[:-100],
        flipped,
        *map(skops.io.dumps, (content, [1], {"f": np.sin})),
    ):
        path.write_bytes(invalid_bytes)
        with pytest.raises(UserError, match="damaged or is not a skysift model"):
            Classifier.load(path)


def test_train_and_apply_commands(command, make_labelled_table, tmp_path):
    table, source, model, out = (
        make_labelled_table(300),
        tmp_path / "t.csv",
        tmp_path / "m",
        tmp_path / "o.csv",
    )
    table["true_energy"] = np.geomspace(10, 1000, 300)
    write_table(table, source)
    train = "classify", "train", source, "--label", "kind", "--out", model, "--trees", 10
    status, text, _ = command(*train, "--report", tmp_path / "report", "--cut", "noise<9")
    assert status == 0 and "signal kept" in text
    assert (tmp_path / "report" / "importance.png").exists()
    assert command(*train)[0] == 2
    assert command("classify", "apply", model, source, "--out", out)[0] == 0
    assert read_table(out).colnames == [*table.colnames, "score", "selected"]

    table.rename_column("noise", "noise2")
    write_table(table, source, overwrite=True)
    status, _, error = command("classify", "apply", model, source, "--out", tmp_path / "new.csv")
    assert status == 2 and "was noise renamed to noise2" in error
    assert not (tmp_path / "new.csv").exists()


def test_error_names_the_keyword_in_python_and_the_flag_in_the_command(
    command, make_labelled_table, tmp_path
):
    table, source = make_labelled_table(50), tmp_path / "t.csv"
    with pytest.raises(ConfigurationError, match=r"^`ignore`: no column z"):
        train_classifier(table, "kind", ignore=["z"])
    write_table(table, source)
    options = "--label", "kind", "--ignore", "z", "--out", tmp_path / "m"
    assert "--ignore: no column z" in command("classify", "train", source, *options)[2]
