import numpy as np
import pytest

from skysift.errors import UserError
from skysift.events.tables import read_table
from skysift.events.write import write_table
from skysift.selection.directions import compute_separation_deg
from skysift.selection.selectfit import train_selectfit
from skysift.selection.selectfit_report import QualityCut

TRUTH = ["zenith", "azimuth"]
FITS = {"a": ["a_zen", "a_azi"], "b": ["b_zen", "b_azi"]}
ANGLES = [*TRUTH, *FITS["a"], *FITS["b"]]


@pytest.fixture(scope="module")
def model(make_fitted_table):
    return train_selectfit(make_fitted_table(4000), TRUTH, FITS, trees=30)


def test_selects_the_narrower_fit_and_never_a_failed_fit(model, make_fitted_table):
    table = make_fitted_table(seed=1)
    table["a_azi"][:300] = np.nan
    predictions = model.apply(table)
    a_failed, b_failed = np.isnan(table["a_azi"]), table["b_zen"] < 0
    assert set(predictions["fit"][a_failed & b_failed]) == {"none"}
    assert np.isnan(predictions["error"][a_failed & b_failed]).all()
    assert set(predictions["fit"][a_failed & ~b_failed]) == {"b"}
    assert set(predictions["fit"][b_failed & ~a_failed]) == {"a"}
    is_correct = (predictions["fit"] == "a") == (table["a_width"] < table["b_width"])
    assert is_correct[~a_failed & ~b_failed].mean() > 0.88


def test_errors_have_stated_coverage_on_independent_events(model, make_fitted_table):
    table = make_fitted_table(20_000, seed=2)
    predictions = model.apply(table)
    error = compute_separation_deg(
        [predictions[n] for n in TRUTH], [np.array(table[n]) for n in TRUTH]
    )
    for part in np.array_split(np.argsort(predictions["error"]), 4):
        assert np.mean(error[part] < 1.177 * predictions["error"][part]) == pytest.approx(
            0.5, abs=0.06
        )
    for edge in (0.2, 0.4, 0.8, 1.6, 3.2, 6.4):
        assert 0.66 < np.mean(error[predictions["error_class"] == edge] < edge) < 0.93
    narrowest = np.minimum(table["a_width"], np.where(table["b_zen"] < 0, np.inf, table["b_width"]))
    actual, ideal = (
        QualityCut(error, predictions["error"]),
        QualityCut(error, np.asarray(narrowest)),
    )
    for efficiency in (0.1, 0.5):
        assert actual.compute_median_deg(
            efficiency, 1 + 0 * error
        ) < 1.15 * ideal.compute_median_deg(efficiency, 1 + 0 * error)
    assert model.report["gains"][4]["value"] > 1.3


def test_a_true_error_is_not_a_feature(make_fitted_table):
    table = make_fitted_table(300)
    pairs = ([np.array(table[name]) for name in pair] for pair in (TRUTH, FITS["a"]))
    table["psi"], table["cosine"] = (
        compute_separation_deg(*pairs),
        np.cos(np.radians(table["zenith"])),
    )
    assert train_selectfit(table, TRUTH, FITS, trees=10).features == ["a_width", "b_width"]


def test_radians_are_inferred_and_a_unit_mismatch_is_rejected(model, make_fitted_table):
    table = make_fitted_table(300)
    in_degrees = train_selectfit(table, TRUTH, FITS, trees=10).apply(table)
    for name in ANGLES:
        table[name] = np.radians(table[name])
    in_radians = train_selectfit(table, TRUTH, FITS, trees=10).apply(table)
    assert in_radians["zenith"] == pytest.approx(in_degrees["zenith"])
    with pytest.raises(UserError, match="look like radians"):
        model.apply(table)
    with pytest.raises(UserError, match="look like radians"):
        train_selectfit(table, TRUTH, FITS, angles="deg")


def test_efficiency_at_a_median_matches_exhaustive_search():
    rng = np.random.default_rng(0)
    cut_variable = rng.random(201)
    error = cut_variable * rng.exponential(size=201)
    ordered = error[np.argsort(cut_variable)]
    for median in (0.05, 0.1, 0.2, 5):
        kept = max(n for n in range(1, 202) if np.sort(ordered[:n])[(n - 1) // 2] <= median)
        assert (
            QualityCut(error, cut_variable).compute_efficiency(median, np.ones(201)) == kept / 201
        )


def test_apply_command_renames_conflicting_columns(command, make_fitted_table, tmp_path):
    source, model, out = tmp_path / "t.csv", tmp_path / "m", tmp_path / "o.csv"
    table = make_fitted_table(200)
    write_table(table, source)
    fits = "--fit", "a=a_zen,a_azi", "--fit", "b=b_zen,b_azi"
    train = "selectfit", "train", source, "--truth", "zenith,azimuth", *fits, "--trees", 10
    status, text, _ = command(*train, "--out", model)
    assert status == 0 and "rough" in text
    assert command("selectfit", "apply", model, source, "--out", out)[0] == 0
    written = read_table(out)
    assert written.colnames[-5:] == ["fit", "zenith", "azimuth", "error", "error_class"]
    assert np.array_equal(written["input_zenith"], table["zenith"])
