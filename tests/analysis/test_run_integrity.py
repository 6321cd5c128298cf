"""Trials of different runs are never mixed, and valid trials are never discarded."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from skysift.analysis import directory
from skysift.analysis.merge import merge
from skysift.analysis.search import search
from skysift.errors import UserError
from skysift.events.read import read_events
from skysift.output.search_files import load_result
from skysift.trials.scorer import Scorer
from skysift.trials.store import TrialStore, read_trials

OPTIONS = {"methods": "cone", "at": (40, -30), "radius": 20, "workers": 1, "progress": False}


def record_trial_numbers(monkeypatch):
    numbers, score_trials = [], Scorer.score_trials
    monkeypatch.setattr(Scorer, "score_trials", lambda *a: numbers.extend(a[2]) or score_trials(*a))
    return numbers


def test_energy_unit_is_part_of_the_identity(events_path):
    events = read_events(events_path)
    table = {"ra_deg": events.ra_deg, "dec_deg": events.dec_deg, "E": np.arange(300) + 1.0}
    in_gev, in_tev = (read_events(table, columns={"energy": f"E:{u}"}) for u in ("GeV", "TeV"))
    assert in_gev.checksum == in_tev.checksum
    search(in_gev, trials=20, out="out", **OPTIONS)
    with pytest.raises(UserError, match="energy unit"):
        search(in_tev, trials=40, out="out", **OPTIONS)


def test_rounding_frame_is_part_of_the_identity(events_path):
    events = read_events(events_path)
    search(events, trials=20, out="out", **OPTIONS)
    galactic = replace(events, samples=(replace(events.samples[0], frame="galactic"),))
    with pytest.raises(UserError, match="frame"):
        search(galactic, trials=40, out="out", **OPTIONS)


def test_file_named_with_a_tilde_is_identified_by_content(events_path, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("list.csv").write_text("name,ra_deg,dec_deg\none,10,-30\n")
    search(events_path, catalog="~/list.csv", trials=20, out="out", **OPTIONS)
    Path("list.csv").write_text("name,ra_deg,dec_deg\none,200,-30\n")
    with pytest.raises(UserError, match="differs in its methods"):
        search(events_path, catalog="~/list.csv", trials=40, out="out", **OPTIONS)


@pytest.mark.parametrize(("factor", "is_refused"), [(1.01, True), (1 + 1e-6, False)])
def test_observed_statistics_are_compared(events_path, monkeypatch, factor, is_refused):
    options = {"trials": 20, "seed": 1, **OPTIONS}
    search(events_path, shard="1/2", out="first", **options)
    score = Scorer._score
    monkeypatch.setattr(Scorer, "_score", lambda *arguments: factor * score(*arguments))
    search(events_path, shard="2/2", out="second", **options)
    operations = (
        lambda: merge(["first", "second"]),
        lambda: merge("second", "first"),
        lambda: search(events_path, out="first", **options | {"trials": 30}),
    )
    for run_operation in operations:
        if is_refused:
            with pytest.raises(UserError, match="test statistic for the data"):
                run_operation()
        else:
            assert run_operation().trials >= 20
    numbers = record_trial_numbers(monkeypatch)
    search(events_path, out="first", overwrite=True, **options)
    assert len(numbers) == (20 if is_refused else 0)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("content", [b"", bytes(100), b'{"format": 1, "ke', None])
def test_damaged_run_file_is_restored(events_path, monkeypatch, content, overwrite):
    search(events_path, trials=20, out="out", **OPTIONS)
    path = Path("out/trials/run.json")
    expected = path.read_bytes()
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(UserError, match="overwrite"):
        search(events_path, trials=30, out="out", seed=json.loads(expected)["seed"] + 1, **OPTIONS)
    numbers = record_trial_numbers(monkeypatch)
    search(events_path, trials=30, out="out", overwrite=overwrite, **OPTIONS)
    assert numbers == list(range(20, 30)) and path.read_bytes() == expected


def test_merge_uses_a_shard_whose_run_file_is_empty(events_path):
    for name, shard, seed in ("first", "1/2", 1), ("second", "2/2", 1), ("foreign", "2/2", 2):
        search(events_path, trials=20, seed=seed, shard=shard, out=name, **OPTIONS)
    for name in "second", "foreign":
        Path(name, "trials/run.json").write_bytes(b"")
    for sources in ["first", "foreign"], ["second"]:
        with pytest.raises(UserError, match="missing or damaged"):
            merge(sources, sources[-1], overwrite=True)
    assert merge(["first", "second"], "second", overwrite=True).trials == 20
    assert len(read_trials("second")[0]) == 20


def test_run_file_is_synced_before_it_is_renamed(events_path, monkeypatch):
    path, synced_inodes = Path("out/trials/run.json"), []

    def record_sync(descriptor):
        if not path.exists():
            synced_inodes.append(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", record_sync)
    search(events_path, trials=20, out="out", **OPTIONS)
    assert path.stat().st_ino in synced_inodes


def test_shards_may_store_the_observed_result_at_the_same_time(events_path, monkeypatch):
    result = search(events_path, trials=20, out="out", **OPTIONS)
    trial_store = TrialStore.open(Path("out"))
    Path("out/trials/observed").rename("sibling")
    rename = Path.rename

    def rename_after_sibling(path, target):
        rename(Path("sibling"), target)
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", rename_after_sibling)
    directory.save_observed_result(trial_store, result)
    assert load_result("out/trials/observed").trials == 0
