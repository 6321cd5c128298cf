"""Real processes, really killed."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from skysift.analysis.search import search
from skysift.trials.pools import open_pool
from skysift.trials.store import read_trials

OPTIONS = {"methods": "grid", "radius": 6, "seed": 1, "progress": False}


def count_stored_bytes(out):
    return sum(path.stat().st_size for path in Path(out).glob("trials/*.scores"))


def wait_until_stored(out, byte_count):
    deadline = time.monotonic() + 120
    while count_stored_bytes(out) <= byte_count:
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def enable_sigint():
    """A shell's background job ignores Ctrl-C, and so would the processes it starts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_killed_and_resumed_run_equals_an_uninterrupted_one(events_path, read_index, enable_sigint):
    arguments = (
        f"search {events_path} --method grid --radius 6 --seed 1 --trials 1e7 --out out".split()
    )
    for stop in (signal.SIGKILL, signal.SIGINT):
        before = count_stored_bytes("out")
        with subprocess.Popen([sys.executable, "-m", "skysift", *arguments]) as job:
            try:
                wait_until_stored("out", before)
                time.sleep(np.random.default_rng().uniform(0, 0.05))
            finally:
                job.send_signal(stop)
        assert job.returncode == (130 if stop == signal.SIGINT else -stop)
    trials = int(read_trials("out")[0].max()) + 100
    for out in ("out", "fresh"):
        search(events_path, trials=trials, out=out, **OPTIONS)
    assert np.array_equal(read_trials("out")[1], read_trials("fresh")[1])
    assert read_index("out") == read_index("fresh")


def test_dask_result_equals_local_result_after_a_worker_is_killed(events_path, read_index):
    distributed = pytest.importorskip("distributed")
    options = {"trials": 20_000, "deep_tail": 4, **OPTIONS}
    search(events_path, out="local", workers=1, **options)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        with open_pool([0], scheduler=client) as pool:
            worker_objects = pool.map(lambda shared, _: (os.getpid(), id(shared)), range(40))
        assert len(set(worker_objects)) == len(
            dict(worker_objects)
        )  # One copy of the shared object in each worker.
        worker_pid = next(iter(client.run(os.getpid).values()))
        stored_at_kill = []

        def kill_worker():
            wait_until_stored("cluster", 1000)
            os.kill(worker_pid, signal.SIGKILL)
            stored_at_kill.append(count_stored_bytes("cluster"))

        killer = threading.Thread(target=kill_worker)
        killer.start()
        search(events_path, out="cluster", scheduler=cluster.scheduler_address, **options)
        killer.join()
        assert search(events_path, trials=20, scheduler=client, **OPTIONS).trials == 20
    assert stored_at_kill[0] < count_stored_bytes("cluster")
    assert np.array_equal(read_trials("cluster")[1], read_trials("local")[1])
    assert read_index("cluster") == read_index("local")
