from pathlib import Path

import numpy as np
import pytest

from skysift.analysis.search import search
from skysift.errors import UserError
from skysift.events.read import read_events
from skysift.output.search_files import load_result
from skysift.trials.scorer import Scorer
from skysift.trials.store import read_trials


def test_finds_the_source_with_both_methods_as_one_object(events_path):
    result = search(events_path, ["grid", "cone"], radius=[3, 6], trials=500, seed=1)
    best = result.candidates[0]
    assert result.p_post == best.p_post < 0.05 and best.p_pre <= best.p_post
    assert abs(best.ra_deg - 40) < 4 and abs(best.dec_deg + 30) < 4
    assert {candidate.method for candidate in result.candidates if candidate.group == 1} == {
        "grid",
        "cone",
    }
    assert np.all(np.diff([candidate.p_post for candidate in result.candidates]) >= 0)
    alone = search(events_path, "cone", radius=[3, 6], trials=500, seed=1)
    assert result.method("cone").p_post == alone.p_post
    assert list(Path().iterdir()) == [Path(events_path.name)]


def test_every_fixed_point_is_listed(events_path):
    points = [(ra, -30) for ra in range(0, 360, 10)]
    result = search(events_path, "cone", at=points, radius=3, trials=200, seed=1)
    assert len(result.candidates) == 36 and result.candidates[0].ra_deg == pytest.approx(40)


def test_a_blind_search_keeps_no_true_direction(events_path, run_search_command, read_index):
    assert run_search_command("out", "--blind", "--trials", 50, "--seed", 1)[0] == 0
    true_ra_deg = read_events(events_path).ra_deg
    for directory in ("out", "out/trials/observed"):
        assert not np.isclose(load_result(directory).events.ra_deg, true_ra_deg, atol=1e-6).any()
    assert read_index("out")["blind"] and read_index("out")["p_post"] > 0.05
    assert "blinding" in run_search_command("out", "--trials", 60)[1]


def test_result_is_extended_but_not_replaced_without_overwrite(
    run_search_command, read_index, monkeypatch
):
    assert run_search_command("out", "--trials", 100)[0] == 0
    first = read_index("out")
    for arguments in (["100"], ["50"], ["200", "--seed", 5], ["200", "--cut", "dec<50"]):
        status, errors = run_search_command("out", "--trials", *arguments)
        assert status == 2 and "--overwrite" in errors and read_index("out") == first
    trial_numbers, trials = [], Scorer.score_trials
    monkeypatch.setattr(Scorer, "score_trials", lambda *a: trial_numbers.extend(a[2]) or trials(*a))
    assert run_search_command("out", "--trials", 250)[0] == 0
    assert sorted(trial_numbers) == list(range(100, 250))
    run_search_command("fresh", "--trials", 250, "--seed", first["seed"], "--workers", 1)
    assert read_index("out") == read_index("fresh")


def test_other_settings_or_files_never_reuse_trials(events_path):
    catalog, options = Path("list.csv"), {"radius": 20, "seed": 1, "overwrite": True}
    scores = []
    for ra in (40, 200):
        catalog.write_text(f"name,ra_deg,dec_deg\none,{ra},-30\n")
        search(events_path, "cone", catalog=catalog, trials=30, out="out", **options)
        scores.append(read_trials("out")[1])
    assert scores[0].shape == scores[1].shape and not np.array_equal(*scores)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError(28, "No space left on device")])
def test_same_command_resumes_after_a_failure(run_search_command, read_index, monkeypatch, failure):
    trials = Scorer.score_trials

    def fail_after_20_trials(scorer, seed, numbers, stream):
        if numbers[0] > 20:
            raise failure
        return trials(scorer, seed, numbers, stream)

    with monkeypatch.context() as patch:
        patch.setattr(Scorer, "score_trials", fail_after_20_trials)
        assert run_search_command("out", "--workers", 1)[0] == (
            130 if failure is KeyboardInterrupt else 2
        )
    status, errors = run_search_command("out")
    assert status == 0 and "already" in errors
    run_search_command("fresh", "--seed", read_index("out")["seed"])
    assert read_index("out") == read_index("fresh")


def test_user_written_config_is_not_replaced(run_search_command):
    Path("analysis.toml").write_text("# mine\n")
    assert run_search_command(".")[0] == 2
    assert Path("analysis.toml").read_text() == "# mine\n" and not Path("trials").exists()


def test_a_deep_tail_is_added_to_a_finished_run(run_search_command, read_index):
    run_search_command("out", "--seed", 1, "--trials", 3000)
    assert run_search_command("out", "--trials", 3000, "--deep-tail", 4)[0] == 0
    assert 0.4 < read_index("out")["p_post_deep"] / read_index("out")["p_post"] < 2.5
    assert "deep-tail estimate" in run_search_command("out", "--trials", 4000)[1]


@pytest.mark.parametrize(
    "options",
    [
        {"trials": 0},
        {"trials": 1e12},
        {"trials": 2.5},
        {"seed": -1},
        {"workers": 0},
        {"deep_tail": 2},
    ],
)
def test_bad_numbers_are_refused_before_reading(options):
    with pytest.raises(UserError, match=f"`{next(iter(options))}`"):
        search("absent.csv", "grid", **options)
