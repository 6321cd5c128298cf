"""The population test, as one more method whose test statistic derives from the stored trials."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from skysift.analysis.catalog.sources import rank_sources
from skysift.analysis.p_values import assign_p_values
from skysift.arrays import Floats
from skysift.events.columns import format_names
from skysift.methods.base import Candidate, Findings
from skysift.results.search import MethodResult, Result
from skysift.stats.population import compute_population_neg_log_p
from skysift.trials.store import Run

#: The method's label, and the key of the sources' names in a run's identity.
POPULATION = "population"
_CHANNEL = "binomial"
_BLOCK_SIZE = 2**20


def assess_run(observed: Result, run: Run, read_columns: Callable[[], Iterable[Floats]]) -> Result:
    """`assign_p_values`, including the population test if the run has one."""
    if not (names := run.identity.get(POPULATION)):
        return assign_p_values(observed, run, read_columns())
    neg_log_p = rank_sources(run, names, read_columns()).neg_log_p.T
    blocks = np.array_split(neg_log_p, min(1 + neg_log_p.size // _BLOCK_SIZE, len(neg_log_p)))
    scores = np.concatenate([compute_population_neg_log_p(block).max(axis=1) for block in blocks])
    scores /= np.log(10)
    findings = _build_findings(names, neg_log_p[-1], float(scores[-1]))
    observed = replace(
        observed,
        candidates=[*observed.candidates, *findings.candidates],
        methods=[*observed.methods, MethodResult(POPULATION, 1.0, findings, ())],
    )
    run = Run(
        {"methods": [*run.identity["methods"], {"settings": {}}]},
        run.seed,
        {**run.channels, POPULATION: [_CHANNEL]},
        [*run.observed, float(scores[-1])],
    )
    return assign_p_values(observed, run, chain(read_columns(), [scores[:-1]]))


def _build_findings(names: Sequence[str], neg_log_p: Floats, score: float) -> Findings:
    curve = compute_population_neg_log_p(neg_log_p) / np.log(10)
    k = int(curve.argmax()) + 1
    best_names = [names[index] for index in np.argsort(-neg_log_p, kind="stable")[:k]]
    details = {"k": k, "n_sources": len(names), "sources": best_names}
    return Findings(
        [Candidate(POPULATION, _CHANNEL, score, details=details)],
        curve={"k": np.arange(1.0, len(names) + 1), "minus_log10_p": curve},
        notes=[
            f"The binomial test is most significant for the best k = {k} of {len(names):,} "
            f"sources, with -log10 p = {score:.2f} before trials: {format_names(best_names)}."
        ],
    )
