"""The likelihood at given positions, and its local maximisation over position."""

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import kernel
from skysift.likelihood.maximize import fit_spectrum
from skysift.likelihood.neighbours import (
    IndexedEvents,
    SignalTables,
    compute_ratios,
    gather_neighbours,
    get_categories,
    interpolate_table,
    to_unit_vector,
)
from skysift.sky.geometry import TURN

#: The columns of a table of fits.
SCORE, TS, N_SIGNAL, SPECTRUM, FIT_RA, FIT_DEC = range(6)

_STENCIL = ((1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0), (1.0, 1.0))
_MAX_ITERATIONS = 12
_SCORE_TOLERANCE = 0.01
# The largest distance from a seed to its fitted position, in steps of the seed grid.
_MAX_OFFSET_STEPS = 2.5


@kernel
def _fit_at(
    neighbours: Floats,
    category: Ints,
    signal: SignalTables,
    ra: float,
    dec: float,
    fixed_column: int,
    fit: Floats,
) -> float:
    """Write the fit at (ra, dec) into `fit`, and return its score."""
    norm = ts_scale = 1.0
    if signal.norm.size:
        norm, ts_scale = (
            interpolate_table(signal.norm, ra, dec),
            interpolate_table(signal.ts_scale, ra, dec),
        )
    x, y, z = to_unit_vector(ra, dec)
    ratio = compute_ratios(neighbours, x, y, z, 1 / norm)
    ts, count, column = fit_spectrum(
        ratio, category, signal.weights, fixed_column, signal.event_count
    )
    fit[SCORE], fit[TS], fit[N_SIGNAL], fit[SPECTRUM] = ts_scale * ts, ts, count, column
    fit[FIT_RA], fit[FIT_DEC] = ra, dec
    return ts_scale * ts


@kernel
def fit_position_groups(
    events: IndexedEvents, signal: SignalTables, ra: Floats, dec: Floats, margin_rad: float
) -> Floats:
    """Fits at positions given in rows, each within `margin_rad` of the first in its row."""
    group_count, member_count = ra.shape
    fits = np.empty((group_count, member_count, 6))
    for g in range(group_count):
        neighbours, rows = gather_neighbours(events, signal, ra[g, 0], dec[g, 0], margin_rad)
        category = get_categories(events, rows)
        for m in range(member_count):
            _fit_at(neighbours, category, signal, ra[g, m], dec[g, m], np.int64(-1), fits[g, m])
    return fits


@kernel
def _project_offset(ra: float, dec: float, east: float, north: float) -> tuple[float, float]:
    """The direction of a point in the tangent plane at (ra, dec)."""
    outward, z = np.cos(dec) - north * np.sin(dec), np.sin(dec) + north * np.cos(dec)
    return (ra + np.arctan2(east, outward)) % TURN, np.arctan2(z, np.hypot(east, outward))


@kernel
def _maximize_position(
    neighbours: Floats, category: Ints, signal: SignalTables, spacing: float, fit: Floats
) -> None:
    """Move `fit` to the local maximum, by fitting a paraboloid to a shrinking stencil."""
    ra, dec, probe, delta = fit[FIT_RA], fit[FIT_DEC], np.empty(6), np.empty(6)
    east = north = 0.0
    step = spacing / 2
    for iteration in range(_MAX_ITERATIONS):
        start_score, from_east, from_north, fixed_column = (
            fit[SCORE],
            east,
            north,
            np.int64(fit[SPECTRUM]),
        )
        for k in range(6):
            if k < 5:
                du, dv = _STENCIL[k]
            else:
                gu, gv = (delta[0] - delta[1]) / 2, (delta[2] - delta[3]) / 2
                uu, vv, uv = (
                    delta[0] + delta[1],
                    delta[2] + delta[3],
                    delta[4] - delta[0] - delta[2],
                )
                det = uu * vv - uv * uv
                concave = uu < 0 and det > 0
                du = (uv * gv - vv * gu) / det if concave else 1e6 * gu
                dv = (uv * gu - uu * gv) / det if concave else 1e6 * gv
                shrink = 2 / max(np.hypot(du, dv), 2.0)
                du, dv = du * shrink, dv * shrink
            u, v = from_east + du * step, from_north + dv * step
            to_ra, to_dec = _project_offset(ra, dec, u, v)
            delta[k] = (
                _fit_at(neighbours, category, signal, to_ra, to_dec, fixed_column, probe)
                - start_score
            )
            if probe[SCORE] > fit[SCORE] and np.hypot(u, v) <= _MAX_OFFSET_STEPS * spacing:
                east, north = u, v
                for column in range(6):
                    fit[column] = probe[column]
        if signal.weights.shape[1] > 1:
            _fit_at(neighbours, category, signal, fit[FIT_RA], fit[FIT_DEC], np.int64(-1), fit)
        # A stencil over which the score falls steeply is too coarse for the quadratic model.
        if iteration and fit[SCORE] - start_score < _SCORE_TOLERANCE and delta[0] + delta[1] > -4:
            break
        step = min(max(np.hypot(east - from_east, north - from_north), step / 3), step)


@kernel
def refine_seeds(
    events: IndexedEvents, signal: SignalTables, seeds: Floats, spacing: float, maximize_all: bool
) -> Floats:
    """Fits from rows of (value, RA, dec).

    Unless `maximize_all`, only seeds that could give the best score have their position fitted.
    """
    fits = np.empty((len(seeds), 6))
    best_score = 0.0
    for k in range(len(seeds)):
        ra, dec = seeds[k, 1], seeds[k, 2]
        neighbours, rows = gather_neighbours(events, signal, ra, dec, _MAX_OFFSET_STEPS * spacing)
        category = get_categories(events, rows)
        score = _fit_at(neighbours, category, signal, ra, dec, np.int64(-1), fits[k])
        # A bound on the score after maximisation: higher for a compact source, whose most precise
        # events are narrower than the grid.
        if maximize_all or (1.25 * score + 1 if signal.norm.size else 1.3 * score + 4) > best_score:
            _maximize_position(neighbours, category, signal, spacing, fits[k])
        best_score = max(best_score, fits[k, SCORE])
    return fits
