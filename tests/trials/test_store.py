from dataclasses import replace

import numpy as np
import pytest

from skysift.errors import UserError
from skysift.trials import records
from skysift.trials.shards import Shard, format_shards
from skysift.trials.store import Run, TrialStore, read_trials

RUN = Run({"events": "abc"}, 1, {"a": ["x", "y"], "b": ["x"]}, [1.0, 2.0, 3.0])
SCORES = np.random.default_rng(0).normal(size=(100, 3))


def claim_directory(store, shared=False, overwrite=False):
    return store.claim_directory(shared, overwrite, lambda: None)


def write_trials(directory, numbers):
    store = TrialStore(directory, RUN)
    with claim_directory(store), store.open_writer(Shard(), 100) as append:
        append(store.records.pack(numbers, SCORES[numbers]))
    return store


@pytest.mark.parametrize("in_memory", [0, 2**20])
def test_duplicate_trials_are_read_once(tmp_path, monkeypatch, in_memory):
    monkeypatch.setattr(records, "IN_MEMORY_BYTES", in_memory)
    monkeypatch.setattr(records, "BLOCK_BYTES", 300)
    write_trials(tmp_path, np.arange(60)[::-1])
    store = write_trials(tmp_path, np.r_[40:90, 89])
    numbers, scores = read_trials(tmp_path)
    assert np.array_equal(numbers, range(90)) and np.array_equal(scores, SCORES[:90])
    assert np.array_equal(np.flatnonzero(store.find_missing(100)), range(90, 100))
    columns = np.array(list(store.iter_columns(100, Shard(2, 3)))).T
    assert sorted(columns.tolist()) == sorted(SCORES[1:90:3].tolist())


def test_truncated_zeroed_and_other_runs_rows_are_ignored(tmp_path):
    store = write_trials(tmp_path, np.arange(10))
    [path] = store.list_score_files()
    damaged = bytearray(path.read_bytes()[:-5])
    damaged[0:40] = bytes(40)
    damaged[3 * 40 + 17] ^= 1
    path.write_bytes(damaged)
    assert np.flatnonzero(store.find_missing(10)).tolist() == [0, 3, 9]
    assert TrialStore(tmp_path, replace(RUN, seed=2)).find_missing(10).all()


def test_the_documented_format_reads_with_numpy_alone(tmp_path):
    [path] = write_trials(tmp_path, np.arange(10)).list_score_files()
    integers = np.fromfile(path, "<u8").reshape(10, 5)
    assert np.array_equal(integers[:, 1:4].view("<f8"), SCORES[:10])
    total = sum((2 * i + 1) * int(integer) for i, integer in enumerate(integers[7, :4]))
    assert (total * 0x9E3779B97F4A7C15 + int(RUN.key[:16], 16)) % 2**64 == integers[7, 4]


def test_only_shards_can_lock_a_directory_together(tmp_path):
    store = write_trials(tmp_path, np.arange(10))
    other = TrialStore(tmp_path, replace(RUN, seed=2))
    with claim_directory(store, shared=True), claim_directory(store, shared=True):
        for conflicting_claim in (
            claim_directory(store),
            claim_directory(other, shared=True, overwrite=True),
        ):
            with pytest.raises(UserError, match="another run is using"), conflicting_claim:
                pass
    with pytest.raises(UserError, match="overwrite=True"), claim_directory(other):
        pass
    assert not store.find_missing(10).any()
    with claim_directory(other, overwrite=True):
        assert not other.list_score_files()


def test_shards_are_parsed_and_formatted():
    assert Shard.parse("3/100").select_trials(250) == range(2, 250, 100)
    assert format_shards(Shard(n, 10) for n in (9, 2, 7, 8)) == "2, 7-9 of 10"
    for text in ("0/4", "5/4", "3", "a/b"):
        with pytest.raises(UserError, match="`shard`"):
            Shard.parse(text)
