import shutil
from pathlib import Path

import numpy as np

from skysift.trials.store import read_trials

RUN = "--seed", 1, "--trials", 103


def test_shards_give_the_result_of_one_run(events_path, run_search_command, command, read_index):
    run_search_command("whole", *RUN)
    for number, directory in enumerate(["a", "b", "b"], 1):
        assert run_search_command(directory, *RUN, "--shard", f"{number}/3")[0] == 0
    assert not Path("a/result.json").exists()
    shutil.copytree("a", "again")
    Path(events_path).rename("away.csv")
    assert command("merge", "a", "b", "again", "--out", "joined")[0] == 0
    assert read_index("joined") == read_index("whole")
    assert np.array_equal(read_trials("joined")[1], read_trials("whole")[1])
    assert Path("joined/analysis.toml").read_text() == Path("whole/analysis.toml").read_text()
    assert command("merge", "a", "b", "--out", "joined")[0] == 2
    Path("away.csv").rename(events_path)
    assert "103 of 150" in run_search_command("joined", "--trials", 150)[1]


def test_missing_shards_are_reported_and_can_be_merged_later(
    run_search_command, command, read_index
):
    for number in (1, 4, 5):
        run_search_command("all", *RUN, "--shard", f"{number}/5")
    [last] = Path("all/trials").glob("shard-5-*")
    last.write_bytes(last.read_bytes()[:-1])
    assert command("merge", "all", "--out", "all")[0] == 0
    assert read_index("all")["trials"] == 60
    assert "Missing shards: 2-3 of 5. Unfinished shards: 5 of 5." in read_index("all")["notes"][0]
    for number in (2, 3, 5):
        run_search_command("all", *RUN, "--shard", f"{number}/5")
    assert command("merge", "all", "--out", "all")[0] == 0
    assert read_index("all")["trials"] == 103 and not read_index("all")["notes"]


def test_mismatched_runs_are_refused(run_search_command, command):
    run_search_command("a", *RUN, "--shard", "1/2")
    for cause, arguments in {"seed": ["--seed", 2], "events": ["--cut", "dec<80"]}.items():
        run_search_command(cause, *RUN, "--shard", "2/2", *arguments)
        status, _, errors = command("merge", "a", cause, "--out", "joined")
        assert status == 2 and f"differ in their {cause}" in errors
    assert not Path("joined").exists()
    assert "--seed" in run_search_command("c", "--shard", "1/2")[1]
