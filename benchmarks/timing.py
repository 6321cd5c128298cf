"""A CPU timer, and the baseline that speeds are stated against."""

import time
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

GRID_POINT_COUNT, EVENT_COUNT, RING_COUNT = 165_016, 13_283, 180
TIMED_BATCHES, POINTS_PER_BATCH = 512, 16


@cache
def measure_baseline_seconds():
    """CPU seconds of the multiscale search's counting step, for all pairs, in plain NumPy.

    The sizes are the paper's. A twentieth of the grid is timed, and the result is scaled.
    """
    timed_point_count = TIMED_BATCHES * POINTS_PER_BATCH
    vectors = np.random.default_rng(0).normal(size=(EVENT_COUNT + timed_point_count, 3))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    events, points = np.ascontiguousarray(vectors[:EVENT_COUNT].T), vectors[EVENT_COUNT:]

    def count_rings():
        for batch in np.split(points, TIMED_BATCHES):
            for cosines in batch @ events:
                distances_deg = np.degrees(np.arccos(np.minimum(cosines[cosines > 0], 1)))
                np.bincount((distances_deg * (RING_COUNT / 90)).astype(int), minlength=RING_COUNT)

    return measure_cpu_seconds(count_rings) * GRID_POINT_COUNT / timed_point_count


def measure_cpu_seconds(job, repeats=3):
    """The minimum CPU time of a job on one core, after one run to compile it."""
    with threadpool_limits(1):
        job()
        times = []
        for _ in range(repeats):
            start = time.process_time()
            job()
            times.append(time.process_time() - start)
    return min(times)
