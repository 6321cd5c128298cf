"""Candidates from fits: further flares of a source, event counts, fluxes and timelines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skysift.arrays import Floats
from skysift.likelihood.maximize import fit_spectrum
from skysift.likelihood.neighbours import IndexedEvents, Z
from skysift.methods.base import Candidate, Findings
from skysift.methods.flare.fitting import BOX, GAUSSIAN, LIGHT_CURVE, Profiles, fit_profiles
from skysift.methods.flare.series import (
    FIT_DEC,
    FIT_RA,
    N_SIGNAL,
    SCORE,
    SPECTRUM,
    START,
    STOP,
    Series,
    TimeTables,
    compute_local_acceptance,
    gather_series,
    weight_ratios,
)
from skysift.methods.flare.tables import FlareSpace
from skysift.methods.likelihood.edges import compute_mean_fraction
from skysift.methods.likelihood.hypotheses import SourceHypothesis
from skysift.methods.timeline import MAX_TIMELINES, make_timeline
from skysift.models import BoxFlare, GaussianFlare
from skysift.sky.geometry import to_unit_vectors

#: A further flare is reported if it adds this much to the test statistic.
MIN_FURTHER_TS = 10.0
_MAX_FURTHER_FLARES, _MAX_DEPTH = 10, 6
# A Gaussian's events are those within this many sigma.
_GAUSSIAN_EXTENT_SIGMAS = 3.0


@dataclass(frozen=True)
class FlareChannel:
    """One time profile and one source hypothesis, applied to the data."""

    space: FlareSpace
    hypothesis: SourceHypothesis
    tables: TimeTables
    profiles: Profiles
    profile_index: int
    events: IndexedEvents
    mjd: Floats

    @property
    def kind(self) -> int:
        return int(self.profiles.kinds[self.profile_index])

    def gather(self, ra_rad: float, dec_rad: float) -> Series:
        return gather_series(self.events, self.mjd, self.hypothesis.signal, ra_rad, dec_rad)

    def fit(self, series: Series, max_duration: float = np.inf) -> Floats:
        max_duration = max(min(max_duration, self.tables.max_duration), self.tables.min_duration)
        tables, kinds = self.tables._replace(max_duration=max_duration), np.array([self.kind])
        return fit_profiles(tables, self.profiles, kinds, series, self.hypothesis.signal)[0]

    def list_candidates(self, name: str, best: Floats) -> Iterator[Candidate]:
        """The best flare at a position, then further ones."""
        series = self.gather(best[FIT_RA], best[FIT_DEC])
        yield self._make_candidate(name, series, best, 1)
        if self.kind == LIGHT_CURVE or best[SCORE] < MIN_FURTHER_TS:
            return
        fits = [f for f in self._decompose(series, np.inf, 0, best) if f is not best]
        fits.sort(key=lambda fit: -fit[SCORE])
        for number, fit in enumerate(fits[:_MAX_FURTHER_FLARES], 2):
            fit[SCORE] = min(fit[SCORE], best[SCORE])
            yield self._make_candidate(name, series, fit, number)

    def add_timeline(self, candidate: Candidate) -> Candidate:
        details, spectra = candidate.details, self.space.grid.spectra
        series = self.gather(*np.radians(np.array([candidate.ra_deg, candidate.dec_deg], float)))
        column = np.abs(spectra.indices - details.get("spectral_index", 2)).argmin()
        signal = self.hypothesis.signal
        weights = signal.event_count * weight_ratios(series, signal, column)
        window_mjd = details["mjd_start"], details["mjd_stop"]
        timeline = make_timeline(
            series.mjd, weights, window_mjd, self.space.span_mjd, self.space.compute_live_days
        )
        return replace(candidate, details={**details, "timeline": timeline})

    def _decompose(
        self, series: Series, max_duration: float, depth: int, best: Floats | None = None
    ) -> list[Floats]:
        """Disjoint flares. One that spans several shorter ones is replaced by those."""
        best = self.fit(series, max_duration) if best is None else best
        if best[SCORE] < MIN_FURTHER_TS:
            return []
        if depth == _MAX_DEPTH:
            return [best]
        duration = best[STOP] - best[START]
        margin = (self.kind == GAUSSIAN) * (_GAUSSIAN_EXTENT_SIGMAS - 1) * duration / 2
        first = series.mjd.searchsorted(best[START] - margin)
        stop = series.mjd.searchsorted(best[STOP] + margin, "right")
        before, inside, after = (
            Series(*(values[part] for values in series[:4]), series.ra, series.dec)  # type: ignore[arg-type, call-arg]
            for part in (slice(first), slice(first, stop), slice(stop, None))
        )
        parts = self._decompose(inside, duration / 2, depth + 1)
        gain = sum(part[SCORE] - MIN_FURTHER_TS for part in parts) - best[SCORE] + MIN_FURTHER_TS
        return [
            *(parts if len(parts) > 1 and gain > 0 else [best]),
            *self._decompose(before, max_duration, depth + 1),
            *self._decompose(after, max_duration, depth + 1),
        ]

    def _make_candidate(self, name: str, series: Series, fit: Floats, number: int) -> Candidate:
        hypothesis, signal, space = self.hypothesis, self.hypothesis.signal, self.space
        start, stop, count = float(fit[START]), float(fit[STOP]), float(fit[N_SIGNAL])
        score = max(float(fit[SCORE]), 0.0)
        steady_ts = fit_spectrum(
            series.ratio, series.category, signal.weights, -1, signal.event_count
        )[0]
        details: dict[str, Any] = {
            "ts": score,
            "n_signal": count,
            "mjd_start": start,
            "mjd_stop": stop,
            "duration_days": stop - start,
            "ts_steady": float(steady_ts),
            "time_profile": space.profile_names[self.profile_index],
            "flare_number": number,
        }
        if hypothesis.width_deg:
            details["width_deg"] = hypothesis.width_deg
        if space.grid.spectra.dataset.responses and count > 0:
            details["spectral_index"] = float(space.grid.spectra.indices[int(fit[SPECTRUM])])
            if (per_flux := self._compute_events_per_flux(series, fit)) > 0:
                details["flux_at_1_tev_per_gev_cm2_s"] = count / per_flux

        centre, radius_rad = (series.ra, series.dec), hypothesis.radius_rad
        cosines = self.events.table[series.rows, : Z + 1] @ to_unit_vectors(*centre)
        is_counted = (cosines >= np.cos(radius_rad)) & (series.mjd >= start) & (series.mjd <= stop)
        densities = zip(
            space.get_sample_densities(hypothesis.selection), space.densities, strict=True
        )
        expected = sum(
            sky.count_in_caps(*centre, radius_rad) * np.ptp(times.compute_cdf([start, stop]))
            for sky, times in densities
        )
        return Candidate(
            "flare",
            name,
            score,
            ra_deg=float(np.degrees(series.ra)),
            dec_deg=float(np.degrees(series.dec)),
            n_observed=float(is_counted.sum()),
            n_expected=float(expected * compute_local_acceptance(self.tables, series, start, stop)),
            radius_deg=float(np.degrees(radius_rad)),
            details=details,
        )

    def _compute_events_per_flux(self, series: Series, fit: Floats) -> float:
        """For a box's flux, a Gaussian's peak, or a light curve's mean over the live time."""
        hypothesis, space, column = self.hypothesis, self.space, int(fit[SPECTRUM])
        spectra = space.grid.spectra
        if not spectra.gives_flux or not hypothesis.selection.has_all_events or hypothesis.is_wide:
            return 0.0
        duration, centre_mjd = fit[STOP] - fit[START], (fit[START] + fit[STOP]) / 2
        live_fractions = space.compute_live_fractions(space.knots_mjd)
        if space.light_curve and self.kind == LIGHT_CURVE:
            means = space.compute_mean_fluxes(space.light_curve, live_fractions)
            means /= np.average(means, weights=[d.livetime_days for d in space.densities])
        else:
            model = (BoxFlare if self.kind == BOX else GaussianFlare)(duration, centre_mjd)
            means = space.compute_mean_fluxes(model, live_fractions)
            means /= model.compute_relative_flux(np.array([centre_mjd]))
            means *= compute_local_acceptance(self.tables, series, fit[START], fit[STOP])
        rates = spectra.compute_sample_rates(series.dec, column).ravel()[space.samples]
        contained_fraction = compute_mean_fraction(hypothesis, series.ra, series.dec, column)
        return float(contained_fraction * rates @ means)


def make_findings(entries: Sequence[tuple[FlareChannel, Candidate]], notes: list[str]) -> Findings:
    """The candidates, of which the best get a timeline."""
    order = np.argsort([-candidate.score for _, candidate in entries], kind="stable")
    candidates = [candidate for _, candidate in entries]
    for index in order[:MAX_TIMELINES]:
        if candidates[index].ra_deg is not None:
            candidates[index] = entries[index][0].add_timeline(candidates[index])
    best = candidates[order[0]]
    steady_ts = best.details.get("ts_steady", 0)
    if steady_ts > max(best.score - MIN_FURTHER_TS, MIN_FURTHER_TS):
        notes = [
            *notes,
            f"A steady source describes the best flare about as well (TS {steady_ts:.1f} against "
            f"{best.score:.1f}): it is no evidence of variability.",
        ]
    return Findings(candidates, notes=notes)
