"""The stacked likelihood of fixed points."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from skysift.arrays import Floats
from skysift.background.background import Background
from skysift.background.batch import EventBatch
from skysift.errors import ConfigurationError
from skysift.events.catalog import read_catalog
from skysift.jit import kernel
from skysift.likelihood.maximize import fit_spectrum
from skysift.likelihood.neighbours import (
    IndexedEvents,
    SignalTables,
    compute_ratios,
    gather_neighbours,
    index_events,
    interpolate_table,
    to_unit_vector,
)
from skysift.methods.base import Candidate, Findings
from skysift.methods.likelihood.candidates import count_in_radius, make_details
from skysift.methods.likelihood.edges import compute_events_per_flux, compute_mean_fraction
from skysift.methods.likelihood.fixed import TargetSearch
from skysift.methods.likelihood.hypotheses import SourceHypothesis
from skysift.methods.targets import Targets

if TYPE_CHECKING:
    from skysift.methods.likelihood import Likelihood


class Stack(TargetSearch):
    """One number of signal events, divided among the points by weight times acceptance."""

    def __init__(self, method: Likelihood, background: Background, targets: Targets) -> None:
        super().__init__(method, background, targets)
        self.channels = [self._format_channel("stack", h) for h in self.grid.hypotheses]
        self._directions = targets.ra_rad, targets.dec_rad
        self._centres = list(zip(*self._directions, strict=True))
        weights = np.ones(len(targets.names))
        if method.stack_weight is not None:
            options = method.get_catalog_options()
            weights = np.asarray(
                read_catalog(method.catalog, method.stack_weight, **options).weights
            )
        self._weights = weights / weights.sum()
        rates = [self._weights[:, None] * self._compute_acceptance(h) for h in self.grid.hypotheses]
        #: For each hypothesis, the fraction of the signal, as (source, spectral model).
        self._fractions = [rate / np.maximum(rate.sum(axis=0), 1e-300) for rate in rates]
        if not np.any(self._fractions):
            raise ConfigurationError(
                "no source of the stack lies in the observed sky: check its positions"
            )

    def score(self, batch: EventBatch) -> Floats:
        scores = np.empty((len(batch), len(self.channels)))
        for trial in range(len(batch)):
            for k, (hypothesis, static) in enumerate(self._hypotheses):
                events = index_events(static, batch.ra_rad[trial], batch.dec_rad[trial])
                scores[trial, k] = self._fit(events, hypothesis.signal, self._fractions[k])[0]
        return scores

    def examine(self, batch: EventBatch) -> Findings:
        candidates, centres = [], self._centres
        for k, (hypothesis, static) in enumerate(self._hypotheses):
            events = index_events(static, batch.ra_rad[0], batch.dec_rad[0])
            signal, fractions = hypothesis.signal, self._fractions[k]
            ts, count, column = self._fit(events, signal, fractions)
            if count > 0:
                fit_column = partial(self._fit_column, events, fractions)
                signal = hypothesis.refit_point_spread(fit_column, column)
                _, count, column = self._fit(events, signal, fractions)
            contained = np.array([compute_mean_fraction(hypothesis, *c, column) for c in centres])
            if (integrals := contained @ fractions).any():
                # Refit with the stacked kernel normalised over the support.
                fractions = fractions * (1 / np.maximum(integrals, 1e-300))
                _, count, column = self._fit(events, signal, fractions)
            rates = [compute_events_per_flux(hypothesis, *centre, column) for centre in centres]
            per_flux = float(self._weights * contained @ rates)
            details = make_details(hypothesis, np.array([ts, ts, count, column]), per_flux)
            candidates.append(
                Candidate(
                    "likelihood",
                    self.channels[k],
                    ts,
                    n_observed=float(sum(count_in_radius(events, hypothesis, *c) for c in centres)),
                    n_expected=float(self._compute_expected(hypothesis).sum()),
                    details={**details, "sources": len(centres)},
                )
            )
        return Findings(candidates, notes=self._make_notes())

    def _compute_acceptance(self, hypothesis: SourceHypothesis) -> Floats:
        """The weight of each source's kernel, as (source, spectral model)."""
        spectra, expected = self.grid.spectra, self._compute_expected(hypothesis)
        if not spectra.dataset.responses:
            return expected[:, None]  # The background approximates the acceptance.
        visible = expected > 0
        if hypothesis.is_wide:
            norms = [interpolate_table(hypothesis.signal.norm, *centre) for centre in self._centres]
            level = hypothesis.selection.density.at(*self._directions)
            visible = np.divide(norms, level, out=np.zeros(len(level)), where=level > 0)
        columns = range(len(spectra.models))
        rates = [spectra.compute_sample_rates(self._targets.dec_rad, k) for k in columns]
        return np.stack(rates, axis=-1).sum(axis=0) * visible[:, None]

    def _compute_expected(self, hypothesis: SourceHypothesis) -> Floats:
        return hypothesis.selection.density.count_in_caps(*self._directions, hypothesis.radius_rad)

    def _fit_column(self, events: IndexedEvents, fractions: Floats, signal: SignalTables) -> int:
        return self._fit(events, signal, fractions)[2]

    def _fit(
        self, events: IndexedEvents, signal: SignalTables, fractions: Floats
    ) -> tuple[float, float, int]:
        ratios = _compute_stacked_ratios(events, signal, *self._directions, fractions)
        rows = np.arange(len(ratios), dtype=np.int32)
        if ratios.shape[1] == 1:
            return fit_spectrum(ratios[:, 0].copy(), rows, np.ones((1, 1)), -1, signal.event_count)
        return fit_spectrum(np.ones(len(ratios)), rows, ratios, -1, signal.event_count)


@kernel
def _compute_stacked_ratios(
    events: IndexedEvents, signal: SignalTables, ra: Floats, dec: Floats, fractions: Floats
) -> Floats:
    """The ratio of each event near any source, for each spectral model."""
    output_row, count = np.full(len(events.table), -1), 0
    queries = [gather_neighbours(events, signal, ra[i], dec[i], 0.0) for i in range(len(ra))]
    for _, rows in queries:
        for row in rows:
            if output_row[row] < 0:
                output_row[row] = count
                count += 1
    stacked = np.zeros((count, fractions.shape[1]))
    for source, (neighbours, rows) in enumerate(queries):
        norm = interpolate_table(signal.norm, ra[source], dec[source]) if signal.norm.size else 1.0
        x, y, z = to_unit_vector(ra[source], dec[source])
        ratio = compute_ratios(neighbours, x, y, z, 1 / norm)
        for k in range(len(rows)):
            sums, weights = stacked[output_row[rows[k]]], signal.weights[events.category[rows[k]]]
            for column in range(len(sums)):
                sums[column] += ratio[k] * fractions[source, column] * weights[column]
    return stacked
