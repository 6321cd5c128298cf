"""Measure a very small post-trial p by independent repeats of multilevel splitting."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from skysift.files import translate_read_errors, write_atomically
from skysift.stats.sigma import convert_p_to_sigma, convert_sigma_to_p
from skysift.stats.survival import convert_neg_log_p_to_p
from skysift.trials.pool_base import Pool
from skysift.trials.progress import Progress
from skysift.trials.splitting import MIN_DEEP_TAIL_P, SURVIVAL_FRACTION, Repeat, TailProblem

DEFAULT_REPEATS = 10
MIN_REPEATS, MAX_REPEATS = 4, 10_000
#: Repeats whose logarithms scatter more than this have not sampled the same distribution.
MAX_LOG_SCATTER = 1.5


@dataclass(frozen=True)
class RepeatResult:
    outcome: str
    p: float
    evaluations: int


@dataclass(frozen=True)
class DeepTail:
    #: The p-value and its 68% interval, if the repeats have converged.
    estimate: tuple[float, float, float] | None
    note: str
    evaluations: int


def run_repeats(
    pool: Pool, problem: TailProblem, repeats: int, stem: Path | None = None, progress: bool = False
) -> list[RepeatResult]:
    """Run the repeats on a pool that shares `problem`, and store each in `stem`-N.json."""
    paths = {n: Path(f"{stem}-{n}.json") for n in range(repeats)} if stem else {}
    finished = {n: _read_repeat(path) for n, path in paths.items() if path.exists()}
    event_count = len(problem.scorer.background.events)
    pending = [Repeat(n, problem.seed, event_count) for n in range(repeats) if n not in finished]
    levels = _estimate_level_count(problem)
    with Progress("Deep-tail levels", len(pending) * levels, shown=progress) as bar:
        step = partial(_advance_repeat, pool.heavy_task_seconds)
        while pending:
            active = pending[: pool.count_cores()]
            levels_before = sum(min(repeat.levels, levels - 1) for repeat in active)
            advanced = pool.map(step, active)
            pending[: len(active)] = [repeat for repeat in advanced if repeat.outcome is None]
            for repeat in advanced:
                if repeat.outcome:
                    finished[repeat.number] = RepeatResult(
                        repeat.outcome, repeat.p, repeat.evaluations
                    )
                    _write_repeat(paths.get(repeat.number), finished[repeat.number])
            levels_after = sum(levels if r.outcome else min(r.levels, levels - 1) for r in advanced)
            bar.advance(levels_after - levels_before)
    return [finished[number] for number in range(repeats)]


def combine_repeats(repeats: Sequence[RepeatResult]) -> DeepTail:
    """The repeats' mean, with Student's interval on its logarithm."""
    from scipy.special import stdtrit

    count, evaluations = len(repeats), sum(repeat.evaluations for repeat in repeats)
    outcomes = [repeat.outcome for repeat in repeats]
    values = np.array([repeat.p for repeat in repeats])
    scatter = np.log(values).std(ddof=1)
    if "stuck" in outcomes:
        reason = f"the chains do not mix ({outcomes.count('stuck')} of {count} repeats got stuck)"
    elif "beyond" in outcomes:
        reason = (
            f"{outcomes.count('beyond')} of {count} repeats went down to p = {MIN_DEEP_TAIL_P:g} "
            f"({convert_p_to_sigma(MIN_DEEP_TAIL_P):.1f} sigma one-sided), the limit, without "
            "reaching the data"
        )
    elif scatter > MAX_LOG_SCATTER:
        reason = (
            f"the chains do not mix (repeats range from {values.min():.1g} to {values.max():.1g})"
        )
    else:
        p = float(values.mean())
        factor = np.exp(
            stdtrit(count - 1, convert_sigma_to_p(-1)) * values.std(ddof=1) / p / count**0.5
        )
        note = (
            f"The deep tail is the mean of {count} repeats, from "
            f"{evaluations:,} pseudo-experiments."
        )
        return DeepTail((p, float(p / factor), min(float(p * factor), 1.0)), note, evaluations)
    return DeepTail(None, f"The deep tail gives no estimate: {reason}.", evaluations)


def _advance_repeat(seconds: float, problem: TailProblem, repeat: Repeat) -> Repeat:
    repeat.advance(problem, seconds)
    return repeat


def _estimate_level_count(problem: TailProblem) -> int:
    p = convert_neg_log_p_to_p(
        problem.calibration.combination.joint.compute_neg_log_p(problem.target)
    )[0]
    return 1 + int(np.log(max(p, MIN_DEEP_TAIL_P)) / np.log(SURVIVAL_FRACTION))


def _read_repeat(path: Path) -> RepeatResult:
    with translate_read_errors(path, "a deep-tail repeat", is_input=False):
        return RepeatResult(**json.loads(path.read_bytes()))


def _write_repeat(path: Path | None, finished: RepeatResult) -> None:
    if path:
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(vars(finished)) + "\n", encoding="utf-8")
