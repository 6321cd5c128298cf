"""Neyman upper limits and sensitivities for the sources of a search."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from skysift.analysis.catalog.experiments import (
    ExperimentPacker,
    SharedTask,
    run_shared_task,
    split_events,
)
from skysift.analysis.catalog.sources import assign_channels, rank_sources
from skysift.analysis.config import SearchConfig
from skysift.analysis.sampling import CALIBRATION_SCORES
from skysift.analysis.study.criteria import Criterion, NullDistribution
from skysift.analysis.study.positions import MAX_POSITIONS
from skysift.analysis.study.solver import (
    CalibratedSearch,
    PowerSampler,
    ThresholdEstimate,
    check_channel_counts,
    get_max_signal_count,
)
from skysift.arrays import Floats, Ints
from skysift.background.streams import Stream, make_generator
from skysift.errors import ConfigurationError
from skysift.limits import check_limit
from skysift.methods.base import Candidate
from skysift.methods.targets import Targets
from skysift.models import CentredModel, SourceModel
from skysift.models.registry import parse_source
from skysift.option_names import format_option
from skysift.results.search import Result, SourceResult
from skysift.simulation.data_injection import DataInjector
from skysift.simulation.experiment import ExperimentGenerator
from skysift.simulation.flux import check_effective_area, compute_events_per_flux
from skysift.simulation.injection import Columns, OutOfViewError, concatenate_columns
from skysift.sky.geometry import compute_separation_rad
from skysift.stats.survival import compute_gap_neg_log_p
from skysift.trials.pool_base import Pool
from skysift.trials.pools import Resources, open_pool
from skysift.trials.scorer import Scorer
from skysift.trials.store import TrialStore

DEFAULT_PRECISION = 0.05
# A limit is exact with any fixed statistic, so this many trials suffice to define that.
_MAX_NULL_TRIALS = 10_000
# A sensitivity that is not also the limit may have this multiple of the Monte Carlo error.
_SENSITIVITY_ERROR_RATIO = 2.0
_PROBE_EVENT_COUNT, _RADIUS_QUANTILE = 200, 0.68


class LimitCalculator:
    """It is constructed before the trials run, so that an invalid option is refused early."""

    def __init__(self, config: SearchConfig, scorer: Scorer, targets: Targets, seed: int) -> None:
        self.config, self.methods, self.targets = config, scorer.methods, targets
        background = scorer.background
        check_limit("sources with upper limits", len(targets.names), MAX_POSITIONS)
        for method in self.methods:
            if "time" in method.requires:
                raise ConfigurationError(
                    f"{format_option('upper_limits', True)} assumes steady sources, which the "
                    f"method {method.name} does not test: omit one of them"
                )
        check_effective_area(background.dataset, self.methods)
        resolution_deg = config.get_resolution_deg() or self._get_setting("resolution")
        injector = DataInjector(background.dataset, background, resolution_deg)
        self.generator = ExperimentGenerator(background, injector, seed)
        self._centres_deg = np.degrees([targets.ra_rad, targets.dec_rad]).round(9).T.tolist()
        self.sources = [self._build_source(*centre) for centre in self._centres_deg]
        self._radius_rad = np.array([self._measure_radius(i) for i in range(len(self.sources))])

    def add_limits(self, result: Result, store: TrialStore, resources: Resources) -> Result:
        run, names = store.run, self.targets.names
        source_indices = assign_channels(run, names)
        channels = [np.flatnonzero(source_indices == index) for index in range(len(names))]
        labels = ((label, name) for label, group in run.channels.items() for name in group)
        source_by_label = dict(zip(labels, source_indices.tolist(), strict=True))
        candidates = defaultdict(list)
        for candidate in result.candidates:
            candidates[source_by_label.get((candidate.method, candidate.channel))].append(candidate)
        search_radius_deg = [
            max(c.radius_deg or 0 for c in candidates[i]) for i in range(len(names))
        ]
        null_count = min(result.trials, _MAX_NULL_TRIALS, CALIBRATION_SCORES // len(run.observed))
        null_scores = np.array(list(store.iter_columns(null_count))).T
        estimates = {
            index: _create_estimates(null_scores[:, indices], np.array(run.observed)[indices])
            for index, indices in enumerate(channels)
            if np.isfinite(self._radius_rad[index])
        }
        with open_pool(self.generator, resources.workers, resources.scheduler) as pool:
            samplers = self._run_experiments(
                pool, estimates, channels, np.radians(search_radius_deg), resources.progress
            )
        exceeding = rank_sources(run, names, store.iter_columns(result.trials)).exceeding
        rows = []
        for index, name in enumerate(names):
            fit = _summarize_fit(candidates[index], int(exceeding[index]), result.trials)
            if index in samplers:
                fit |= self._summarize_limit(index, samplers[index], *estimates[index])
            rows.append(SourceResult(name, *self._centres_deg[index], **fit))
        return replace(result, sources=tuple(rows), notes=[*result.notes, *self._describe(rows)])

    def _get_setting(self, name: str) -> float | None:
        return next(filter(None, (m.get_settings().get(name) for m in self.methods)), None)

    def _build_source(self, ra_deg: float, dec_deg: float) -> SourceModel:
        defaults = {"ra": ra_deg, "dec": dec_deg, "index": self._get_setting("spectral_index") or 2}
        source, count = parse_source(self.config.inject or "point", **defaults)
        spatial = source.spatial
        centre = (spatial.ra, spatial.dec) if isinstance(spatial, CentredModel) else None
        is_random = spatial.draw_realization(np.random.default_rng(0)) is not spatial
        if count is not None or is_random or centre != (ra_deg, dec_deg):
            raise ConfigurationError(
                f"{format_option('inject', self.config.inject)} is placed at each source: give a "
                "fixed shape without ra=, dec= and n=, such as point:index=3 or gauss:sigma=1"
            )
        return source

    def _measure_radius(self, index: int) -> float:
        """The radius that holds most of a source's events, or NaN if it is out of view."""
        rng = np.random.default_rng(0)
        try:
            events = self.generator.injector.draw(self.sources[index], _PROBE_EVENT_COUNT, rng)
        except OutOfViewError:
            return np.nan
        centre = self.targets.ra_rad[index], self.targets.dec_rad[index]
        directions = np.radians([events["ra_deg"], events["dec_deg"]])
        return float(np.quantile(compute_separation_rad(*centre, *directions), _RADIUS_QUANTILE))

    def _run_experiments(
        self,
        pool: Pool,
        estimates: Mapping[int, Sequence[ThresholdEstimate]],
        channels: Sequence[Ints],
        search_radius_rad: Floats,
        progress: bool,
    ) -> dict[int, PowerSampler]:
        """Iterate all sources' samplers together, until each has converged."""
        background, targets = self.generator.background, self.targets
        radius_rad = np.fmax(self._radius_rad, search_radius_rad)
        packer = ExperimentPacker(background, targets.ra_rad, targets.dec_rad, radius_rad)
        samplers = {
            index: PowerSampler(
                make_generator(self.generator.seed, Stream.CALIBRATION, index),
                get_max_signal_count(len(background.events)),
                self.config.precision or DEFAULT_PRECISION,
                self.config.acceptance_error,
            )
            for index in estimates
        }
        active, task_indices = list(estimates), itertools.count()
        for iteration in itertools.count(1):
            counts = {i: samplers[i].choose_signal_counts(estimates[i]) for i in active}
            if not (active := [index for index in active if counts[index]]):
                break
            signals = {i: self._draw_signals(i, counts[i], iteration) for i in active}
            packed = list(packer.pack(counts))
            tasks = [
                SharedTask(
                    self.methods,
                    [concatenate_columns([next(signals[i]) for i in s]) for s in scrambles],
                    next(task_indices),
                )
                for scrambles in packed
            ]
            label = f"Upper limits, round {iteration}, {len(active):,} sources"
            parts = pool.map(run_shared_task, tasks, label if progress else None)
            check_channel_counts({sum(map(len, channels)), *(part.shape[1] for part in parts)})
            scores = defaultdict(list)
            for scrambles, part in zip(packed, parts, strict=True):
                for injections, row in zip(scrambles, part, strict=True):
                    for index in injections:
                        scores[index].append(row[channels[index]])
            for index in active:
                samplers[index].add_experiments(counts[index], np.array(scores[index]))
        return samplers

    def _draw_signals(self, index: int, counts: Sequence[int], iteration: int) -> Iterator[Columns]:
        """One source's events for each pseudo-experiment. One draw amortises the fixed cost."""
        rng = make_generator(self.generator.seed, Stream.INJECTION, index, iteration)
        events = self.generator.injector.draw(self.sources[index], sum(counts), rng)
        return split_events(events, counts)

    def _summarize_limit(
        self, index: int, sampler: PowerSampler, *estimates: ThresholdEstimate
    ) -> dict[str, float | None]:
        crossing, sensitivity = (sampler.find_crossing(e, e.null) for e in estimates)
        # A noisy crossing undercovers, and stopping at a small error biases it low. One Monte
        # Carlo error compensates for both.
        limit = crossing[0] + crossing[1]
        generator, source = self.generator, self.sources[index]
        per_flux = compute_events_per_flux(generator.background.dataset, source, generator.injector)
        values = {
            "n_signal_upper_limit": limit,
            "n_signal_upper_limit_error": crossing[1],
            "n_signal_sensitivity": sensitivity[0],
        }
        if per_flux:
            values["flux_upper_limit"] = limit / per_flux
            values["flux_sensitivity"] = sensitivity[0] / per_flux
        return {name: float(value) for name, value in values.items() if np.isfinite(value)}

    def _describe(self, rows: Sequence[SourceResult]) -> list[str]:
        shape, _, text = str(self.sources[0]).partition(":")
        parameters = [item for item in text.split(",") if not item.startswith(("ra=", "dec="))]
        error = self.config.acceptance_error
        systematic = f"an acceptance error of {100 * error:g}%" if error else "no systematic error"
        sentences = [
            f"Upper limits are 90% Neyman limits for {shape}:{','.join(parameters)}, never below "
            f"the sensitivity. They include {systematic}.",
            *self.generator.injector.describe(),
        ]
        if missing_count := sum(row.n_signal_upper_limit is None for row in rows):
            sentences.append(
                f"{missing_count:,} of {len(rows):,} sources have no limit: they are out of view, "
                "or too strong for this sample."
            )
        return [" ".join(sentences)]


class _UnboundedNull(NullDistribution):
    """Its statistic increases beyond the trials even where they are too discrete to fit a tail."""

    def compute_statistic(self, scores: Floats) -> Floats:
        is_unfitted = np.array([survival.tail is None for survival in self.channels.values()])
        gaps = compute_gap_neg_log_p(np.atleast_2d(scores), self.scores.max(axis=0)) * is_unfitted
        unfitted = np.where(gaps > 0, np.log(len(self.scores) + 1) + gaps, 0)
        return np.maximum(super().compute_statistic(scores), unfitted.max(axis=1))


def _create_estimates(null_scores: Floats, observed_scores: Floats) -> list[ThresholdEstimate]:
    """The limit and the sensitivity of one source, whose channels are the columns."""
    search = CalibratedSearch("", [], [slice(0, len(observed_scores))], null_scores)
    search.null = _UnboundedNull(search.null.scores, search.null.groups)
    observed_scores = search.select_scores(observed_scores[None])[0]
    return [
        ThresholdEstimate(search, Criterion(None, observed_scores)),
        ThresholdEstimate(search, Criterion(), error_ratio=_SENSITIVITY_ERROR_RATIO),
    ]


def _summarize_fit(candidates: Sequence[Candidate], exceeding: int, trials: int) -> dict:
    """The fields of a `SourceResult` from a source's candidates, which are sorted best first."""
    best, details = candidates[0], candidates[0].details
    p_pre = best.p_pre or 1.0
    if len(candidates) > 1:
        # Beyond the trials, the Bonferroni bound corrects for the source's channels.
        counted_p = (exceeding + 1) / (trials + 1)
        p_pre = max(p_pre, counted_p if exceeding else min(counted_p, len(candidates) * p_pre))
    excess = max((best.n_observed or 0) - (best.n_expected or 0), 0)
    return {
        "method": best.method,
        "channel": best.channel,
        "score": best.score,
        "n_signal": float(details.get("n_signal", details.get("n_fitted", excess))),
        "spectral_index": details.get("spectral_index"),
        "flux": details.get("flux_at_1_tev_per_gev_cm2_s"),
        "p_pre": p_pre,
        "p_post": best.p_post,
    }
