"""Independent streams of randomness, all derived from one seed."""

from enum import IntEnum
from functools import lru_cache

import numpy as np


class Stream(IntEnum):
    TRIALS = 0
    BLIND = 1
    INJECTION = 2
    EXPECTATION = 3
    REDRAW = 4
    CALIBRATION = 5
    VALIDITY = 6


def make_generator(seed: int, stream: Stream, *numbers: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *numbers)))


@lru_cache(maxsize=4096)
def derive_key(seed: int, stream: Stream, *numbers: int) -> np.uint64:
    """A key for the counter-based draws in `skysift.background.keyed`."""
    sequence = np.random.SeedSequence(seed, spawn_key=(stream, *numbers))
    return sequence.generate_state(1, np.uint64)[0]
