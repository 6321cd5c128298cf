"""Files that commit d6781cb wrote (see fixtures/format1/write_fixtures.py) keep opening."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

import skysift
from skysift.output.directory import convert_to_json_value
from skysift.output.search_index import build_index
from skysift.selection.classifier import Classifier
from skysift.selection.selectfit import Selectfit
from skysift.trials.store import read_trials

FIXTURES = Path(__file__).parent / "fixtures" / "format1"


@pytest.fixture(autouse=True)
def copy_fixtures(tmp_path, monkeypatch):
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def read_json(path):
    return json.loads(Path(path).read_text())


def assert_contains(actual, expected):
    """Every stored value is present and equal. Later formats may add keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_contains(*pair)
    else:
        assert actual == expected


def search_fixture_events(output_directory, **options):
    events = skysift.load_result("result").events
    settings = {"at": [(40, -45), (200, -20)], "radius": [1, 3], "scramble": "ra", "seed": 1}
    methods = ["cone", "likelihood"]
    return skysift.search(events, methods, out=output_directory, workers=1, **settings, **options)


@pytest.mark.parametrize("name", ["result", "all_sky"])
def test_result_loads_every_stored_value(name):
    stored, result = read_json(f"{name}/result.json"), skysift.load_result(name)
    for key in "format", "program", "files", "answer":  # These are not fields of a result.
        del stored[key]
    for key in "sigma_post", "sigma_post_two_sided":
        stored[key] = pytest.approx(stored[key])
    for method in stored["methods"]:
        method["sigma_post"] = pytest.approx(method["sigma_post"])
    assert_contains(convert_to_json_value(build_index(result)), stored)
    events_path = f"{name}/searched_events.fits"
    for column, values in result.events.columns().items():
        assert np.array_equal(values, fits.getdata(events_path, "EVENTS")[column])
    assert np.array_equal(result.expectation, fits.getdata(events_path, "EXPECTED"))


def test_maps_load_unchanged():
    stored = fits.getdata("all_sky/likelihood.fits")
    maps = skysift.load_result("all_sky").method("likelihood").findings.maps
    assert len(maps) == len(stored.names) > 0
    for values, column in zip(maps.values(), stored.names, strict=True):
        assert np.array_equal(values, stored[column], equal_nan=True)


def test_report_keeps_the_stored_values(command):
    stored = read_json("all_sky/result.json")
    assert command("report", "all_sky")[0] == 0
    assert read_json("all_sky/result.json") | {"files": None} == stored | {"files": None}
    assert Path("all_sky/report.html").is_file()


def test_shards_merge_to_the_stored_trial_statistics():
    merged = skysift.merge(["shard1", "shard2"], "merged")
    [path] = Path("result/trials").glob("*.scores")
    rows = np.fromfile(path, [("number", "<i8"), ("scores", "<f8", 8), ("check", "<u8")])
    rows.sort(order="number")
    for directory in "result", "merged":
        numbers, scores = read_trials(directory)
        assert np.array_equal(numbers, range(100)) and np.array_equal(scores, rows["scores"])
    assert_contains(read_json("merged/trials/run.json"), read_json("result/trials/run.json"))
    stored = skysift.load_result("result")
    assert (merged.trials, merged.exceeding) == (stored.trials, stored.exceeding)
    merged_scores, stored_scores = (
        {(c.method, c.channel): c.score for c in result.candidates} for result in (merged, stored)
    )
    assert merged_scores == stored_scores


def test_stored_trials_are_never_mixed_with_new_trials():
    _, stored_scores = read_trials("result")
    with pytest.raises(skysift.UserError, match="differs in its"):
        search_fixture_events("result", trials=200)
    assert np.array_equal(read_trials("result")[1], stored_scores)
    search_fixture_events("new_shard", trials=100, shard="2/2")
    for directories in ["shard1", "new_shard"], ["new_shard", "shard1"]:
        with pytest.raises(skysift.UserError, match="different runs"):
            skysift.merge(directories)
    shutil.copy(next(Path("shard1/trials").glob("*.scores")), "new_shard/trials")
    assert np.array_equal(read_trials("new_shard")[0], range(1, 100, 2))


def test_study_loads_every_stored_value():
    stored, study = read_json("study/sensitivity.json"), skysift.Study.load("study")
    loaded = asdict(study)
    for values, crossing in zip(loaded["crossings"], study.crossings, strict=True):
        values.update(flux=crossing.flux, flux_error=crossing.flux_error)
    del stored["program"], stored["format"]
    assert_contains(loaded, stored)


@pytest.mark.parametrize(("model_class", "column_count"), [(Classifier, 2), (Selectfit, 5)])
def test_model_gives_the_stored_predictions(model_class, column_count):
    table = Table.read("predictions.ecsv")
    predictions = model_class.load(f"{model_class.__name__.lower()}.model").apply(table)
    assert len(predictions) == column_count
    for name, values in predictions.items():
        assert list(values) == pytest.approx(list(table[f"expected_{name}"]), rel=1e-6)
