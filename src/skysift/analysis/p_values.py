"""Assign pre-trial and post-trial p-values to the observed candidates."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from skysift.analysis.contamination import demote_induced_excesses
from skysift.analysis.grouping import assign_group_numbers
from skysift.analysis.ranking import is_notable, sort_candidates
from skysift.arrays import Floats
from skysift.methods.base import Candidate
from skysift.methods.targets import has_targets
from skysift.results.search import PValueEstimate, Result, SurvivalCurve
from skysift.stats.significance import Significance, assess
from skysift.trials.store import Run

#: Beyond each method's best few, only candidates with a post-trial p below one half are kept.
MIN_CANDIDATES_PER_METHOD = 20


def assign_p_values(observed: Result, run: Run, columns: Iterable[Floats]) -> Result:
    """Complete a result that has no trials yet, from their test statistics by channel."""
    labels = [(method, name) for method, names in run.channels.items() for name in names]
    channel_indices = {label: channel for channel, label in enumerate(labels)}
    by_channel = defaultdict(list)
    for candidate in observed.candidates:
        by_channel[channel_indices[candidate.method, candidate.channel]].append(candidate)
    candidate_scores = {
        c: np.array([candidate.score for candidate in channel_candidates], float)
        for c, channel_candidates in by_channel.items()
    }
    significance = assess(np.array(run.observed), columns, run.groups, candidate_scores)

    candidates = _select_candidates(
        _rank_candidates(by_channel, significance, len(observed.events)), run
    )
    candidates = _assign_groups(candidates, observed)
    if _can_induce_excesses(observed):
        demoted = demote_induced_excesses(candidates, len(observed.events), significance.trials)
        if demoted != candidates:
            candidates = _assign_groups(_select_candidates(demoted, run), observed)
    methods = [
        replace(
            method,
            p_post=p_post,
            findings=replace(
                method.findings, candidates=[c for c in candidates if c.method == method.name]
            ),
            nulls=[
                SurvivalCurve(labels[c][1], run.observed[c], *curve) for c, curve in curves.items()
            ],
        )
        for method, p_post, curves in zip(
            observed.methods, significance.method_p_post, significance.channel_curves, strict=True
        )
    ]
    values, survival, fitted = significance.curve
    label = "best -log10 pre-trial p" if len(methods) == 1 else "best -log10 p of a method"
    ln_10 = float(np.log(10))
    return replace(
        observed,
        trials=significance.trials,
        exceeding=significance.exceeding,
        p_post_tail=PValueEstimate(*significance.tail) if significance.tail else None,
        candidates=candidates,
        methods=methods,
        null=SurvivalCurve(label, significance.statistic / ln_10, values / ln_10, survival, fitted),
    )


def _assign_groups(candidates: Sequence[Candidate], result: Result) -> list[Candidate]:
    groups = assign_group_numbers(
        candidates, {method.name: method.findings for method in result.methods}
    )
    return [replace(c, group=group) for c, group in zip(candidates, groups, strict=True)]


def _can_induce_excesses(result: Result) -> bool:
    """Whether the background comes from the data and varies with right ascension."""
    expectation = result.expectation
    return result.model is None and expectation is not None and expectation.shape[1] > 1


def _rank_candidates(
    by_channel: dict[int, list[Candidate]], significance: Significance, event_count: int
) -> list[Candidate]:
    assessed, neg_log_p_values = [], []
    for channel, candidates in sorted(by_channel.items()):
        assessment = significance.candidates[channel]
        p_values = assessment.p_pre.tolist(), assessment.p_post.tolist()
        for candidate, p_pre, p_post in zip(candidates, *p_values, strict=True):
            assessed.append(replace(candidate, p_pre=p_pre, p_post=p_post))
        neg_log_p_values += assessment.neg_log_p.tolist()
    return sort_candidates(assessed, neg_log_p_values, event_count)


def _select_candidates(candidates: Sequence[Candidate], run: Run) -> list[Candidate]:
    """Drop low-ranked background fluctuations, but keep every requested fixed point."""
    fixed_point_methods = {
        label
        for label, method in zip(run.channels, run.identity["methods"], strict=True)
        if has_targets(method["settings"])
    }
    counts: Counter[str] = Counter()
    selected = []
    for candidate in candidates:
        counts[candidate.method] += 1
        if (
            is_notable(candidate)
            or candidate.method in fixed_point_methods
            or counts[candidate.method] <= MIN_CANDIDATES_PER_METHOD
        ):
            selected.append(candidate)
    return selected
