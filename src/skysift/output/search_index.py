"""The content of result.json: all of a result except its maps and events."""

import math
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from skysift.arrays import Floats
from skysift.events.table import Events
from skysift.methods.base import Candidate, Findings
from skysift.output.formatting import format_answer, list_caveats
from skysift.results.search import MethodResult, PValueEstimate, Result, SourceResult, SurvivalCurve
from skysift.stats.sigma import convert_p_to_sigma, convert_p_to_two_sided_sigma

#: Fields of `Result` that are stored as they are.
_JSON_FIELDS = "blind", "model", "trials", "seed", "exceeding", "background", "notes", "provenance"


def build_index(result: Result) -> dict[str, Any]:
    events = result.events
    return {
        "answer": ". ".join([*list_caveats(result), format_answer(result)]),
        "p_post": result.p_post,
        "p_post_is_upper_bound": result.exceeding == 0,
        "sigma_post": result.sigma_post,
        "sigma_post_two_sided": convert_p_to_two_sided_sigma(result.p_post),
        **_encode_estimate("p_post_tail", result.p_post_tail),
        **_encode_estimate("p_post_deep", result.p_post_deep),
        "events": len(events),
        **{name: getattr(result, name) for name in _JSON_FIELDS},
        "candidates": [vars(candidate) for candidate in result.candidates],
        "methods": [_encode_method(method) for method in result.methods],
        **({"sources": list(map(vars, result.sources))} if result.sources else {}),
        "null": vars(result.null),
        "searched": {
            "checksum": events.checksum,
            "samples": [asdict(sample) for sample in events.samples],
            "cuts": events.cuts,
            "allowed": events.allowed.describe() if events.allowed else None,
        },
    }


def parse_index(
    index: Mapping[str, Any],
    events: Events,
    maps: Mapping[str, Mapping[str, Floats]],
    event_columns: Mapping[str, Mapping[str, Floats]],
    expectation: Floats | None,
) -> Result:
    """The inverse of `build_index`. `maps` and `event_columns` are keyed by method label."""
    candidates = [_decode_candidate(entry) for entry in index["candidates"]]
    methods = []
    for entry in index["methods"]:
        label = entry["name"]
        findings = Findings(
            candidates=[candidate for candidate in candidates if candidate.method == label],
            maps=maps[label],
            event_columns=event_columns[label],
            curve={column: np.array(values, float) for column, values in entry["curve"].items()},
            notes=entry["notes"],
        )
        nulls = [_decode_survival_curve(null) for null in entry["nulls"]]
        methods.append(MethodResult(label, entry["p_post"], findings, nulls))
    return Result(
        events=events,
        p_post_tail=_decode_estimate(index, "p_post_tail"),
        p_post_deep=_decode_estimate(index, "p_post_deep"),
        candidates=candidates,
        methods=methods,
        null=_decode_survival_curve(index["null"]),
        expectation=expectation,
        sources=tuple(SourceResult(**entry) for entry in index.get("sources", ())),
        **{name: index[name] for name in _JSON_FIELDS},
    )


def _encode_method(method: MethodResult) -> dict[str, Any]:
    findings = method.findings
    return {
        "name": method.name,
        "p_post": method.p_post,
        "sigma_post": convert_p_to_sigma(method.p_post),
        "notes": findings.notes,
        "maps": list(findings.maps),
        "event_columns": list(findings.event_columns),
        "curve": findings.curve,
        "nulls": [vars(null) for null in method.nulls],
    }


def _encode_estimate(key: str, estimate: PValueEstimate | None) -> dict[str, Any]:
    return {
        key: estimate and estimate.p,
        f"{key}_interval": estimate and [estimate.low, estimate.high],
    }


def _decode_estimate(index: Mapping[str, Any], key: str) -> PValueEstimate | None:
    return None if index[key] is None else PValueEstimate(index[key], *index[f"{key}_interval"])


def _decode_candidate(entry: Mapping[str, Any]) -> Candidate:
    values = {field.name: entry[field.name] for field in fields(Candidate) if field.name in entry}
    values["outline"] = entry["outline"] and tuple(entry["outline"])
    return Candidate(**values)


def _decode_survival_curve(entry: Mapping[str, Any]) -> SurvivalCurve:
    arrays = (np.array(entry[key], float) for key in ("values", "survival", "fitted"))
    observed = math.nan if entry["observed"] is None else entry["observed"]
    return SurvivalCurve(entry["label"], observed, *arrays)
