"""Compute each method's sensitivity and discovery potential at each source position."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skysift.analysis.study.criteria import Criterion
from skysift.analysis.study.positions import SourcePosition
from skysift.analysis.study.solver import (
    CalibratedSearch,
    SignalStrengthSolver,
    ThresholdEstimate,
    get_max_signal_count,
    run_tasks,
)
from skysift.dataset import Dataset
from skysift.methods.base import Method
from skysift.methods.registry import list_labels
from skysift.models.spectral import EnergyBin, SpectralModel
from skysift.response.effective_area import PIVOT_GEV
from skysift.results.study import JOINT, SENSITIVITY, UPPER_LIMIT, Crossing
from skysift.simulation.experiment import ExperimentGenerator, ExperimentTask
from skysift.simulation.flux import compute_events_per_flux
from skysift.stats.sigma import convert_sigma_to_p
from skysift.stats.significance import assess
from skysift.stats.tail import COUNTED_TRIALS
from skysift.trials.pool_base import Pool
from skysift.trials.progress import Progress
from skysift.trials.scorer import Scorer

# Each task binds its methods again, so it needs enough trials to amortise that.
_ALL_SKY_BATCH_SIZE, _FIXED_BATCH_SIZE = 25, 2500
_CURVE_POINT_COUNT = 41


@dataclass(frozen=True)
class StudyPlan:
    methods: tuple[Method, ...]
    #: Whether the methods search only at the source's centre, at each position.
    fixed: bool
    sigmas: tuple[float, ...]
    upper_limits: bool
    trials: int
    check_trials: int
    precision: float
    acceptance_error: float = 0.0


def scan_positions(
    pool: Pool,
    generator: ExperimentGenerator,
    dataset: Dataset,
    plan: StudyPlan,
    positions: Sequence[SourcePosition],
    progress: bool,
) -> list[Crossing]:
    crossings: dict[int, list[Crossing]] = {}
    searches: list[CalibratedSearch] = []
    searched_centre_deg = None
    # All-sky trials are shared by all positions. They are checked at the middle position, and at
    # the others only for a search and criterion whose check has failed.
    order = np.roll(np.arange(len(positions)), -(len(positions) // 2)).tolist()
    failed_checks: set[tuple[str, str]] = set()
    max_signal_count = get_max_signal_count(len(generator.background.events))
    shows_tasks = progress and not plan.fixed
    with Progress("Positions", len(positions), shown=progress and plan.fixed) as progress_bar:
        for index in order:
            position = positions[index]
            has_new_trials = plan.fixed or not searches
            # The decades of a differential study share their position's trials.
            if not searches or (plan.fixed and position.centre_deg != searched_centre_deg):
                searched_centre_deg = position.centre_deg
                changes = {"at": position.centre_deg} if plan.fixed else {}
                scorer = Scorer(generator.background, [replace(m, **changes) for m in plan.methods])
                searches = _calibrate_searches(pool, scorer, position, plan, shows_tasks)
            solver = SignalStrengthSolver(
                pool,
                generator,
                scorer.methods,
                position.source,
                index,
                max_signal_count,
                plan.precision,
                plan.acceptance_error,
                label=f"Source at {position.name}" if shows_tasks else None,
            )
            estimates = _create_estimates(searches, plan, scorer)
            solver.run_until_converged(estimates)
            for estimate in estimates:
                key = estimate.search.name, estimate.criterion.name
                # A Neyman limit is exact with any fixed statistic, and needs no check.
                needs_check = key[1] != UPPER_LIMIT and (has_new_trials or key in failed_checks)
                if needs_check and plan.check_trials:
                    solver.check_with_fresh_trials(estimate, plan.check_trials, plan.trials)
                    if estimate.uses_fresh:
                        failed_checks.add(key)
            events_per_flux = compute_events_per_flux(dataset, position.source, generator.injector)
            crossings[index] = _clip_limits_to_sensitivity(
                [_build_crossing(solver, e, position, events_per_flux) for e in estimates]
            )
            progress_bar.advance()
    return [crossing for index in sorted(crossings) for crossing in crossings[index]]


def _calibrate_searches(
    pool: Pool, scorer: Scorer, position: SourcePosition, plan: StudyPlan, progress: bool
) -> list[CalibratedSearch]:
    """Run the background trials, for each method and for all jointly."""
    methods, groups = scorer.methods, scorer.groups
    size = max(_FIXED_BATCH_SIZE if plan.fixed else _ALL_SKY_BATCH_SIZE, plan.trials // 5000)
    batches = (range(plan.trials)[start : start + size] for start in range(0, plan.trials, size))
    tasks = [ExperimentTask(methods, position.source, 0, 0, batch) for batch in batches]
    null_scores = run_tasks(pool, tasks, "Batches of trials" if progress else None)
    searches = [
        CalibratedSearch(label, [method], [group], null_scores)
        for label, method, group in zip(list_labels(methods), methods, groups, strict=True)
    ]
    if len(methods) > 1:
        searches.append(CalibratedSearch(JOINT, methods, groups, null_scores))
    return searches


def _create_estimates(
    searches: Sequence[CalibratedSearch], plan: StudyPlan, scorer: Scorer
) -> list[ThresholdEstimate]:
    observed_scores = scorer.score_observed() if plan.upper_limits else None
    estimates = []
    for search in searches:
        criteria = [Criterion(), *map(Criterion, plan.sigmas)]
        if observed_scores is not None:
            criteria.append(Criterion(None, search.select_scores(observed_scores[None])[0]))
        estimates += [ThresholdEstimate(search, criterion) for criterion in criteria]
    return estimates


def _build_crossing(
    solver: SignalStrengthSolver,
    estimate: ThresholdEstimate,
    position: SourcePosition,
    events_per_flux: float | None,
) -> Crossing:
    criterion, null, fresh_null = estimate.criterion, estimate.null, estimate.fresh_null
    events, error = solver.compute_signal_strength(estimate, null)
    fresh = solver.compute_signal_strength(estimate, fresh_null) if fresh_null else (np.inf, np.inf)
    power_curve = solver.fit_power_curve(estimate, null)
    means = np.linspace(0, min(2 * events + 3, power_curve.mean[-1]), _CURVE_POINT_COUNT)
    curve = {
        "events": means,
        "power": np.interp(means, power_curve.mean, power_curve.power),
        "error": np.interp(means, power_curve.mean, power_curve.error),
    }
    ra_deg, dec_deg = position.centre_deg or (None, None)
    sigma, observed = criterion.sigma, criterion.observed_scores
    return Crossing(
        place=position.name,
        ra_deg=ra_deg,
        dec_deg=dec_deg,
        method=estimate.search.name,
        goal=criterion.name,
        events=_get_if_finite(events),
        error=_get_if_finite(error),
        fresh_events=_get_if_finite(fresh[0]),
        fresh_error=_get_if_finite(fresh[1]),
        uses_fresh=estimate.uses_fresh,
        extrapolated=bool(sigma and convert_sigma_to_p(sigma) * len(null.scores) < COUNTED_TRIALS),
        p_observed=None
        if observed is None
        else assess(observed, null.scores.T, null.groups).p_post,
        events_per_flux=events_per_flux,
        skies=len(solver.signal_counts),
        curve={name: values.round(4).tolist() for name, values in curve.items()},
        duration_days=getattr(position.source.temporal, "duration", None),
        **_describe_energy_bin(position.source.spectral, events, events_per_flux),
    )


def _describe_energy_bin(
    spectrum: SpectralModel, events: float, events_per_flux: float | None
) -> dict[str, Any]:
    if not isinstance(spectrum, EnergyBin):
        return {}
    min_gev, max_gev = (10.0**bound for bound in spectrum.log10_bounds)
    centre_gev = np.sqrt(min_gev * max_gev)
    at_centre, at_pivot = spectrum.spectrum.evaluate(np.array([centre_gev, PIVOT_GEV]))
    flux = events / events_per_flux if events_per_flux else np.inf
    energy_flux = _get_if_finite(float(flux * centre_gev**2 * at_centre / at_pivot))
    return {"min_gev": min_gev, "max_gev": max_gev, "energy_flux": energy_flux}


def _clip_limits_to_sensitivity(crossings: list[Crossing]) -> list[Crossing]:
    """Raise each limit to its search's sensitivity, which fresh trials may have changed."""
    sensitivities = {c.method: c for c in crossings if c.goal == SENSITIVITY}

    def clip_limit(limit: Crossing) -> Crossing:
        floor = sensitivities[limit.method]
        if limit.events is None or (floor.events or np.inf) <= limit.events:
            return limit
        return replace(limit, events=floor.events, error=floor.error, energy_flux=floor.energy_flux)

    return [clip_limit(c) if c.goal == UPPER_LIMIT else c for c in crossings]


def _get_if_finite(value: float) -> float | None:
    return value if np.isfinite(value) else None
