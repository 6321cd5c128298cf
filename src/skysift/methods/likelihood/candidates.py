"""A candidate from a fit: event counts, fitted values and position contours."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skysift.arrays import Floats
from skysift.likelihood.neighbours import IndexedEvents, SignalTables, Z, gather_neighbours
from skysift.likelihood.position import (
    FIT_DEC,
    FIT_RA,
    N_SIGNAL,
    SCORE,
    SPECTRUM,
    TS,
    fit_position_groups,
)
from skysift.methods.base import Candidate
from skysift.methods.likelihood.edges import EdgeFit, compute_events_per_flux, is_truncated
from skysift.methods.likelihood.hypotheses import SourceHypothesis
from skysift.sky.geometry import TURN, apply_offset, compute_separation_rad, to_unit_vectors

#: The score at each of some positions, given as RA and declination in radians.
type ScoreFunction = Callable[[Floats, Floats], Floats]

_CONFIDENCE_PERCENTS = (68, 95)
_VERTEX_COUNT, _MAX_ITERATIONS = 16, 10
# A contour that does not close within this many widths of the source is omitted.
_MAX_RADIUS_WIDTHS = 4.0
_LEVEL_TOLERANCE = 0.03


def make_candidate(
    events: IndexedEvents,
    hypothesis: SourceHypothesis,
    channel: str,
    fit: Floats,
    with_contours: bool = False,
) -> Candidate:
    """The score and TS are those of `fit`. The other estimates are refitted with the point spread
    of the fitted spectrum and, near an edge, with normalised kernels."""
    centre, radius_rad = (float(fit[FIT_RA]), float(fit[FIT_DEC])), hypothesis.radius_rad
    estimate, contained_fraction, signal = fit, 1.0, hypothesis.signal

    def fit_centre(tables: SignalTables) -> Floats:
        return fit_position_groups(events, tables, *np.reshape(centre, (2, 1, 1)), 0.0)[0, 0]

    if fit[N_SIGNAL] > 0:
        signal = hypothesis.refit_point_spread(
            lambda tables: int(fit_centre(tables)[SPECTRUM]), int(fit[SPECTRUM])
        )
    if signal is not hypothesis.signal and (refit := fit_centre(signal))[N_SIGNAL] > 0:
        estimate = refit
    compute_scores: ScoreFunction = partial(_compute_scores, events, signal, centre)
    if fit[N_SIGNAL] > 0 and is_truncated(hypothesis, *centre):
        edge_fit = EdgeFit(events, hypothesis, signal, estimate)
        if hypothesis.grid.fits_position:
            centre = edge_fit.fit_position()
        estimate, contained_fraction = edge_fit.fit_at(*centre)
        compute_scores = edge_fit.compute_ts
    per_flux = compute_events_per_flux(hypothesis, *centre, int(estimate[SPECTRUM]))
    details = make_details(hypothesis, estimate, contained_fraction * per_flux)
    details["ts"] = float(fit[TS])
    if with_contours:
        details |= _compute_contours(compute_scores, hypothesis.apparent_width_rad, estimate)
    return Candidate(
        "likelihood",
        channel,
        float(fit[SCORE]),
        ra_deg=float(np.degrees(centre[0])),
        dec_deg=float(np.degrees(centre[1])),
        n_observed=float(count_in_radius(events, hypothesis, *centre)),
        n_expected=float(hypothesis.selection.density.count_in_caps(*centre, radius_rad)),
        radius_deg=float(np.degrees(radius_rad)),
        details=details,
    )


def count_in_radius(
    events: IndexedEvents, hypothesis: SourceHypothesis, ra_rad: float, dec_rad: float
) -> int:
    radius_rad = hypothesis.radius_rad
    neighbours, _ = gather_neighbours(events, hypothesis.signal, ra_rad, dec_rad, radius_rad)
    cosines = to_unit_vectors(ra_rad, dec_rad) @ neighbours[: Z + 1]
    return int(np.count_nonzero(cosines >= np.cos(radius_rad)))


def make_details(hypothesis: SourceHypothesis, fit: Floats, per_flux: float) -> dict[str, float]:
    """The fitted values. `per_flux` is the events from a unit flux, or 0 to give no flux."""
    # The scale of TS also restores the events that a scrambled background absorbed.
    count = float(fit[N_SIGNAL] * (fit[SCORE] / fit[TS] if fit[SCORE] > fit[TS] else 1))
    details = {"ts": float(fit[TS]), "n_signal": count, "width_deg": hypothesis.width_deg}
    spectra = hypothesis.grid.spectra
    if spectra.dataset.responses and count > 0:
        details["spectral_index"] = float(spectra.indices[int(fit[SPECTRUM])])
        if per_flux > 0:
            details["flux_at_1_tev_per_gev_cm2_s"] = count / per_flux
    return details


def _compute_scores(
    events: IndexedEvents,
    signal: SignalTables,
    centre: tuple[float, float],
    ra_rad: Floats,
    dec_rad: Floats,
) -> Floats:
    margin_rad = compute_separation_rad(*centre, ra_rad, dec_rad).max()
    ra_rad, dec_rad = np.append(centre[0], ra_rad), np.append(centre[1], dec_rad)
    fits = fit_position_groups(events, signal, ra_rad[None], dec_rad[None], margin_rad)
    return fits[0, 1:, SCORE]


def _compute_contours(
    compute_scores: ScoreFunction, width_rad: float, fit: Floats
) -> dict[str, Any]:
    """The confidence regions of Wilks' theorem for two coordinates.

    Each is a polygon of (RA, dec), with the radius of a circle of its area.
    """
    drops = -2 * np.log(1 - np.array(_CONFIDENCE_PERCENTS) / 100)
    drops = drops[drops < fit[SCORE], None]
    if not drops.size:
        return {}
    centre, max_radius = (fit[FIT_RA], fit[FIT_DEC]), _MAX_RADIUS_WIDTHS * width_rad
    bearings = np.arange(_VERTEX_COUNT) * TURN / _VERTEX_COUNT

    def compute_vertices(radii: Floats) -> tuple[Floats, Floats]:
        return apply_offset(*centre, radii * np.sin(bearings), radii * np.cos(bearings))

    radii = np.tile(width_rad * np.sqrt(2 * drops / fit[SCORE]), _VERTEX_COUNT)
    lower, upper = np.zeros_like(radii), np.full_like(radii, max_radius)
    for _ in range(_MAX_ITERATIONS):
        scores = compute_scores(*map(np.ravel, compute_vertices(radii)))
        ratio = np.maximum(fit[SCORE] - scores.reshape(radii.shape), 1e-9) / drops
        lower, upper = np.where(ratio < 1, radii, lower), np.where(ratio < 1, upper, radii)
        # Near its maximum the score is quadratic in the distance. Where it is not, bisect.
        estimate = radii / np.sqrt(ratio)
        radii = np.where((lower <= estimate) & (estimate <= upper), estimate, (lower + upper) / 2)
        if np.all(np.abs(ratio - 1) < _LEVEL_TOLERANCE):
            break
    details: dict[str, Any] = {}
    for percent, row in zip(_CONFIDENCE_PERCENTS, radii, strict=False):
        if row.max() < 0.98 * max_radius:
            vertices_deg = np.degrees(compute_vertices(row)).T
            details[f"position_{percent}_deg"] = float(np.degrees(np.sqrt(np.mean(row**2))))
            details[f"contour_{percent}_deg"] = vertices_deg.round(5).tolist()
    return details
