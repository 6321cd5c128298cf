"""No command or function replaces or removes one of its inputs."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

import skysift
from skysift.events.maps.write import write_map
from skysift.events.tables import read_table
from skysift.plotting import search_report
from skysift.selection.classifier import train_classifier
from skysift.trials.store import read_trials

FIXTURES = Path(__file__).parent / "fixtures" / "format1"
SEARCH = "--method cone --radius 5 --trials 20 --seed 1 --workers 1 --overwrite"
OPTIONS = {"radius": 5, "trials": 20, "seed": 1, "workers": 1, "progress": False}
STUDY = "--method cone --resolution 1 --sigma 1 --trials 100 --check-trials 0 --precision 0.4"
TRAIN = "classify train --label kind --features near --trees 10 --workers 1 --overwrite"


@pytest.fixture(autouse=True)
def write_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(search_report, "write_search_report", lambda result, directory: None)
    rng = np.random.default_rng(0)
    dec_deg = np.degrees(np.arcsin(rng.uniform(-1, 1, 200)))
    Table({"ra_deg": rng.uniform(0, 360, 200), "dec_deg": dec_deg}).write("sky.fits")
    Path("sources.csv").write_text("name,ra_deg,dec_deg\none,40,-30\n")
    write_map("mask.fits", {"VALUE": (np.arange(192) < 4) * 1.0}, {})
    write_map("exposure.fits", {"VALUE": np.ones(192)}, {})
    labels = np.arange(200) % 2
    Table({"near": rng.normal(labels), "far": rng.normal(labels), "kind": labels}).write("mc.csv")
    shutil.copy(FIXTURES / "classifier.model", ".")
    Path("out").mkdir()


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(command, arguments):
    files_before = read_all_files()
    status, _, errors = command(*arguments.split())
    assert status == 2 and "is an input" in errors, errors
    assert read_all_files() == files_before


@pytest.mark.parametrize(
    ("source", "path", "arguments"),
    [
        ("sky.fits", "cone.fits", f"search {{}} {SEARCH} --out out"),
        ("sky.fits", "searched_events.fits", f"search {{}}:1 {SEARCH} --out out"),
        ("sources.csv", "candidates.ecsv", f"search sky.fits --catalog {{}} {SEARCH} --out out"),
        ("mask.fits", "clusters.fits", f"search sky.fits --mask {{}} {SEARCH} --out out"),
        ("exposure.fits", "cone.fits", f"search sky.fits --background-map {{}} {SEARCH} --out out"),
        ("sky.fits", "sensitivity.ecsv", f"sensitivity {{}} {STUDY} --out out --overwrite"),
        (
            "sources.csv",
            "sensitivity.ecsv",
            f"sensitivity sky.fits --catalog {{}} {STUDY} --out out --overwrite",
        ),
        (
            "sources.csv",
            "sources.csv",
            "simulate --detector km3 --events 9 --inject catalog:file={},n=9 "
            "--out ./out/sources.csv --overwrite",
        ),
        (
            "exposure.fits",
            "map.fits",
            "simulate --detector km3 --events 9 --inject map:file={},n=9 "
            "--out out/map.fits --overwrite",
        ),
        ("mc.csv", "mc.csv", f"{TRAIN} {{}} --out out/mc.csv"),
        ("mc.csv", "mc.csv", "classify apply classifier.model {} --out out/mc.csv --overwrite"),
        ("classifier.model", "m.csv", "classify apply {} mc.csv --out out/m.csv --overwrite"),
    ],
)
def test_command_preserves_every_input_type(command, source, path, arguments):
    shutil.copy(source, f"out/{path}")
    assert_refused(command, arguments.format(f"out/{path}"))


@pytest.mark.parametrize(
    "path_variant",
    ["out/../out/cone.fits", "~/out/cone.fits", "symlink", "hardlink", "alias/cone.fits"],
)
def test_input_is_recognised_through_equivalent_paths(command, path_variant):
    path = Path(shutil.copy("sky.fits", "out/cone.fits"))
    Path("symlink").symlink_to(path)
    Path("hardlink").hardlink_to(path)
    Path("alias").symlink_to("out")
    assert_refused(command, f"search {path_variant} {SEARCH} --out out")


def test_copy_of_an_output_is_not_protected(command):
    shutil.copy("sky.fits", "out/cone.fits")
    assert command(*f"search sky.fits {SEARCH} --out out".split())[0] == 0


def test_input_is_not_removed_with_an_old_result(command):
    assert command(*f"search sky.fits {SEARCH} --out out".split())[0] == 0
    other_search = SEARCH.replace("cone", "grid")
    shutil.copy("sky.fits", "out/cone.fits")
    for path in "out/cone.fits", "out/trials/observed/searched_events.fits":
        assert_refused(command, f"search {path} {other_search} --out out")


def test_merge_keeps_the_inputs_of_its_shards(command):
    shutil.copy("sky.fits", "out/cone.fits")
    assert command(*f"search out/cone.fits {SEARCH} --shard 1/1 --out shard".split())[0] == 0
    assert_refused(command, "merge shard --out out --overwrite")


def test_config_file_is_kept_and_its_run_is_extended(command):
    text = '# Notes\nevents = "sky.fits"\nmethod = "cone"\nradius = 5\nworkers = 1\nout = "."\n'
    Path("analysis.toml").write_text(text)
    assert command("search", "--config", "analysis.toml", "--trials", 20, "--overwrite")[0] == 0
    assert Path("analysis.toml").read_text() == text
    assert command("search", "--config", "trials/analysis.toml", "--out", "out")[0] == 0
    saved_text = Path("out/analysis.toml").read_text()
    assert (
        command("search", "--config", "out/analysis.toml", "--trials", 30, "--out", "out")[0] == 0
    )
    assert Path("out/analysis.toml").read_text() == saved_text
    assert len(read_trials("out")[0]) == 30


def test_inputs_of_earlier_calls_are_kept():
    shutil.copy("mask.fits", "out/cone.fits")
    shutil.copy("sky.fits", "out/sensitivity.ecsv")
    files_before = read_all_files()
    events = skysift.read_events("out/sensitivity.ecsv", masks="out/cone.fits")
    result = skysift.search(events, "cone", **OPTIONS)
    study_options = {"at": (40, -30), "sigma": 1, "check_trials": 0, "precision": 0.4}
    study_options |= OPTIONS | {"trials": 100, "resolution": 1}
    study = skysift.sensitivity(events, "cone", **study_options)
    model = train_classifier(read_table("mc.csv"), "kind", trees=10, workers=1)
    for write_output in (
        lambda: skysift.search(events, "cone", out="out", overwrite=True, **OPTIONS),
        lambda: result.save("out", overwrite=True),
        lambda: study.save("out", overwrite=True),
        lambda: model.save("mc.csv", overwrite=True),
    ):
        with pytest.raises(skysift.UserError, match="is an input"):
            write_output()
    assert read_all_files() == files_before
    # A call that does not depend on those files may replace them.
    skysift.search("sky.fits", "cone", **OPTIONS).save("out", overwrite=True)
    skysift.load_result("out").save("out", overwrite=True)
