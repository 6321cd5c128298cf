"""Each method on a dataset and a grid small enough for millions of trials, which are cached."""

import hashlib
import tempfile
from pathlib import Path

import numpy as np

from skysift.background.choose import make_background
from skysift.methods.registry import build_methods
from skysift.simulation.simulate import simulate
from skysift.trials.scorer import Scorer

CACHE = Path(tempfile.gettempdir(), "skysift-validation")
EVENTS, FIXED_POINT_EVENTS = 200, 13_283
SETTINGS = {
    "grid": {"radius": [4, 8], "shifts": 1},
    "cone": {"radius": [3, 6]},
    "twopoint": {},
    "tophat": {"radius": [10, 20, 30], "nside": 4},
    "likelihood": {"source_width": [5, 10, 20], "nside": 8, "no_energy": True},
    "em": {},
    "multiscale": {"spacing": 10},
    **{f"{method} --at": {"at": "180,-45"} for method in ("likelihood", "em", "cone")},
}


def make_small_scorer(search):
    method, *fixed = search.split()
    if fixed:
        events = simulate("km3", FIXED_POINT_EVENTS, seed=1)
    else:
        events = simulate("antares", 80 if method == "em" else EVENTS, seed=1)
    return Scorer(make_background(events), build_methods(method, SETTINGS[search]))


def load_or_compute(name, scorer, compute):
    """An array that is computed again only when the scorer's scores change."""
    sample = scorer.score_trials(0, range(20)).astype(np.float32)
    path = CACHE / f"{name}-{hashlib.sha256(sample.tobytes()).hexdigest()[:12]}.npy"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        np.save(path, compute())
    return np.load(path)
