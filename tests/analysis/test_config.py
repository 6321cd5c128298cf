from pathlib import Path

import pytest

from skysift.analysis.search import search


def get_outcome(summary):
    provenance = summary["provenance"]
    return provenance["run"], provenance["settings"], summary["p_post"], summary["candidates"]


def test_saved_config_repeats_a_run_from_another_directory(
    events_path, command, read_index, monkeypatch, tmp_path
):
    Path("list.csv").write_text("name,ra_deg,dec_deg\none,40,-30\n")
    arguments = (
        "--method cone --at 10,-45 --catalog list.csv --radius 2:6:2 --column ra=1 --trials 1e2"
    )
    assert (
        command("search", events_path, *arguments.split(), "--cut", "dec<60", "--out", "first")[0]
        == 0
    )
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    config = "--config", tmp_path / "first/analysis.toml"
    assert command("search", *config)[0] == 0
    assert get_outcome(read_index("elsewhere/skysift-result")) == get_outcome(read_index("first"))
    assert command("search", *config, "--trials", 20, "--seed", 0, "--out", "other")[0] == 0
    assert (read_index("elsewhere/other")["trials"], read_index("elsewhere/other")["seed"]) == (
        20,
        0,
    )


def test_python_search_saves_a_config(events_path, command, read_index):
    search(events_path, "grid", radius=(3, 6), blind=True, scramble="ra", trials=30, out="first")
    assert command("search", "--config", "first/analysis.toml", "--out", "second")[0] == 0
    assert get_outcome(read_index("first")) == get_outcome(read_index("second"))


def test_paths_are_relative_to_the_config_file(events_path, command, read_index):
    Path("plans").mkdir()
    Path("plans/a.toml").write_text(
        'Events = "../sky.csv"\nmethod = "cone"\nat = [[40, -30]]\nradius = [2, 3]\n'
        'column = {ra = 1, dec = 2}\ntrials = 20\nblind = true\nout = "run"\n',
        encoding="utf-8-sig",
    )
    assert command("search", "--config", "plans/a.toml", "--no-blind")[0] == 0
    assert read_index("plans/run")["exceeding"] == 0 and not read_index("plans/run")["blind"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("trails = 5", "trails"),
        ("trials = 'many'", "many"),
        ("blind = 3", "`bool`"),
        ("=", "TOML"),
    ],
)
def test_invalid_config_error_names_file_and_cause(events_path, command, text, cause):
    Path("a.toml").write_text(text)
    status, _, errors = command("search", events_path, "--config", "a.toml")
    assert status == 2 and "a.toml" in errors and cause in errors
