"""Apply the methods to the data."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from skysift.methods.base import Findings, Method
from skysift.methods.registry import list_labels
from skysift.results.search import MethodResult, Result, SurvivalCurve
from skysift.trials.scorer import Scorer
from skysift.trials.store import Run
from skysift.version import __version__


def examine_data(
    scorer: Scorer, identity: Mapping[str, Any], seed: int, options: Mapping[str, Any]
) -> tuple[Run, Result]:
    """The run, and a result with every candidate but no trials yet. `options` repeat the search."""
    background, labels = scorer.background, list_labels(scorer.methods)
    channels = {label: list(b.channels) for label, b in zip(labels, scorer.bound, strict=True)}
    run = Run(identity, seed, channels, scorer.score_observed().tolist())
    methods = [
        MethodResult(
            label, 1.0, _apply_label(_add_input_notes(findings, method), label, method.name), ()
        )
        for label, method, findings in zip(labels, scorer.methods, scorer.examine(), strict=True)
    ]
    provenance = {
        "version": __version__,
        "run": run.key,
        "settings": options,
        "methods": identity["methods"],
        "background": identity["background"],
        "inputs": [{"name": s.name, "sha256": s.sha256} for s in background.events.samples],
    }
    return run, Result(
        events=background.events,
        trials=0,
        seed=seed,
        exceeding=0,
        p_post_tail=None,
        p_post_deep=None,
        candidates=[candidate for method in methods for candidate in method.findings.candidates],
        methods=methods,
        null=SurvivalCurve("", math.nan, np.empty(0), np.empty(0), np.empty(0)),
        blind=identity["blinding"],
        background=background.describe(),
        model=background.model,
        notes=[],
        provenance=json.loads(json.dumps(provenance)),
        expectation=background.density().counts(),
    )


def _add_input_notes(findings: Findings, method: Method) -> Findings:
    return replace(findings, notes=[*method.list_input_notes(), *findings.notes])


def _apply_label(findings: Findings, label: str, method_name: str) -> Findings:
    """Label one of several instances of a method. All methods' outlines share one file."""
    if label == method_name:
        return findings
    map_names = {c.outline[0]: f"{label}_{c.outline[0]}" for c in findings.candidates if c.outline}
    candidates = [
        replace(c, method=label, outline=c.outline and (map_names[c.outline[0]], c.outline[1]))
        for c in findings.candidates
    ]
    maps = {map_names.get(name, name): values for name, values in findings.maps.items()}
    return replace(findings, candidates=candidates, maps=maps)
