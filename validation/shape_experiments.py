"""The pseudo-experiments of `validation.shapes`, and a resumable store of their statistics."""

import json
from dataclasses import replace

import numpy as np

from skysift.background.choose import make_background
from skysift.methods.registry import build_methods
from skysift.models.registry import parse_source
from skysift.simulation.detectors import DETECTORS
from skysift.simulation.experiment import ExperimentGenerator
from skysift.simulation.injection import DetectorInjector
from skysift.simulation.simulate import simulate
from skysift.trials.pools import open_pool
from skysift.trials.scorer import Scorer

#: No setting or default was chosen on the datasets of this seed.
EVENTS, SEED = 13_280, 71_104
#: Each draw of a source's events is put on this many scrambles, which share one exact binding.
SCRAMBLES_PER_DRAW = 2
TRIALS_PER_TASK = 20
SHAPES = {
    "point": "point:ra=40,dec=-45",
    "box 2 x 2": "box:ra=40,dec=-45,width=2,height=2",
    "box 20 x 20": "box:ra=40,dec=-45,width=20,height=20",
    "box 50 x 50": "box:ra=40,dec=-45,width=50,height=50",
    "band 80 x 6": "box:ra=40,dec=-45,width=80,height=6",
    "20 points in 30 x 30": "swarm:ra=40,dec=-45,width=30,height=30,sources=20",
    "100 points in 30 x 30": "swarm:ra=40,dec=-45,width=30,height=30,sources=100",
    "100 points, whole sky": "swarm:ra=0,dec=0,width=360,height=180,sources=100",
}
SETTINGS = {
    "multiscale": {"metric": "size,peak"},
    "tophat": {"radius": "1,1.5,2,3,4,6,8,11,15,20,25,30"},
}


class ScoreStore:
    """Test statistics by method and task: (shape, events, draw), or ("trials", 0, batch)."""

    def __init__(self, directory, workers):
        # Without energies or times, the comparison is of directions alone, uniform in RA.
        events = replace(simulate("antares", EVENTS, seed=SEED), energy=None, mjd=None)
        injector = DetectorInjector(DETECTORS["antares"])
        self.generator = ExperimentGenerator(make_background(events), injector, SEED)
        self.directory, self.workers = directory, workers
        self._stored, self._scorers = {}, {}
        #: The tasks requested in this run, whatever an earlier one stored.
        self.requested_tasks = {}
        directory.mkdir(parents=True, exist_ok=True)

    def get_scorer(self, method):
        if method not in self._scorers:
            planned = build_methods(method, SETTINGS.get(method, {}))
            self._scorers[method] = Scorer(self.generator.background, planned)
        return self._scorers[method]

    def get_scores(self, method, tasks):
        path = self.directory / f"{method}.{self.get_scorer(method).methods[0].version}.jsonl"
        if method not in self._stored:
            lines = path.read_text().split("\n")[:-1] if path.exists() else []
            self._stored[method] = {tuple(task): rows for task, rows in map(json.loads, lines)}
        stored = self._stored[method]
        missing = [task for task in tasks if task not in stored]
        for start in range(0, len(missing), 12):
            chunk = missing[start : start + 12]
            with open_pool(method, self.workers) as pool:
                parts = pool.map(self._run_task, chunk)
            stored.update(zip(chunk, parts, strict=True))
            with path.open("a") as file:
                file.write("".join(json.dumps([task, stored[task]]) + "\n" for task in chunk))
        self.requested_tasks.setdefault(method, set()).update(tasks)
        return np.concatenate([stored[task] for task in tasks])

    def _run_task(self, method, task):
        shape, count, draw = task
        scorer, generator = self.get_scorer(method), self.generator
        if shape == "trials":
            return scorer.score_trials(
                SEED, draw * TRIALS_PER_TASK + np.arange(TRIALS_PER_TASK)
            ).tolist()
        experiment_index = (
            (list(SHAPES).index(shape) * 10_000 + count) * 1000 + draw
        ) * SCRAMBLES_PER_DRAW
        background = generator.inject_source(
            parse_source(SHAPES[shape])[0], count, experiment_index
        )
        scorer = Scorer(background, scorer.methods)
        batches = (
            generator.draw_experiment(background, experiment_index + offset)
            for offset in range(SCRAMBLES_PER_DRAW)
        )
        return [scorer.score(batch)[0].tolist() for batch in batches]
