"""Four direction fits. Their only input is the hits.

``line``  a point moving through the core hits at a constant, free velocity
``chi2``  least squares of Cherenkov times on the core hits, from a coarse set of directions
``mest``  an M-estimator on the cleaned hits, from the line fit
``scan``  a fine scan of directions, then a likelihood with scattered light and noise
"""

from functools import cache

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import fast_kernel
from skysift.selection.hits import CHARGE, TIME, Hits, Z
from skysift.selection.tracking import (
    RESIDUALS_NS,
    compute_residual_ns,
    fit_fixed_directions,
    refine_track,
)
from skysift.sky.geometry import to_angles, to_unit_vectors

FITS = ("line", "chi2", "mest", "scan")
#: What the last three report, after their direction.
QUALITIES = ("quality", "beta", "direct", "early", "length", "distance", "up_gain", "agreeing")
DIRECT_NS = 5.0
#: These compare start directions, and the M-estimator has only one.
_UNDEFINED_COLUMNS = ("mest_up_gain", "mest_agreeing")
_MAX_CORE_HITS = 24
_MAX_HITS = 150


def to_angle_columns(name: str, heading: Floats) -> dict[str, Floats]:
    """The zenith and azimuth (from x towards y) that particles come from, in degrees."""
    azimuth, elevation = np.degrees(to_angles(-heading))
    return {f"{name}_zenith": 90 - elevation, f"{name}_azimuth": azimuth}


def fit_line(hits: Hits) -> tuple[Floats, Floats, Floats]:
    """Each event's mean position and time, its velocity (m/ns), and the rms residual."""
    with np.errstate(invalid="ignore", divide="ignore"):
        centre = np.column_stack([hits.average(column) for column in hits.rows.T[:4]])
        *position, time = (hits.rows[:, :4] - centre[hits.event]).T
        velocity = np.column_stack([hits.sum_by_event(p * time) for p in position])
        velocity /= hits.sum_by_event(time**2)[:, None]
        residuals = np.transpose(position) - velocity[hits.event] * time[:, None]
        return centre, velocity, np.sqrt(hits.average((residuals**2).sum(axis=1)))


def fit_directions(hits: Hits) -> dict[str, Floats]:
    """Columns ``FIT_zenith``, ``FIT_azimuth`` and quality values; NaN where a fit failed."""
    centre, velocity, spread = fit_line(hits.core)
    speed = np.linalg.norm(velocity, axis=1)
    heading = velocity / np.where(speed > 0, speed, np.nan)[:, None]
    columns = to_angle_columns("line", heading) | {"line_speed": speed, "line_spread": spread}

    core = _select_brightest(hits.core, centre, _MAX_CORE_HITS)
    full_core = _select_brightest(hits.core, centre, _MAX_HITS)
    cleaned = _select_brightest(hits.cleaned, centre, _MAX_HITS)
    squares, robust, wide, likelihood = _tabulate_losses()
    # Name, the hits and their minimum count, start directions, starts refined, losses in turn.
    for name, fitted, min_hits, starts, refine_count, losses in (
        ("chi2", full_core, 6, _make_starts(40), 2, [squares]),
        ("mest", cleaned, 8, _make_starts(0), 1, [robust]),
        ("scan", cleaned, 8, _make_starts(300), 4, [wide, likelihood]),
    ):
        results = np.full((len(hits), 3 + len(QUALITIES)), np.nan)
        events = np.flatnonzero((fitted.counts >= min_hits) & (hits.core.counts >= 4) & (speed > 0))
        _fit_events(
            (core.rows, fitted.rows), (core.starts, fitted.starts), events, heading,
            starts, refine_count, robust if name == "scan" else squares, np.array(losses), results,
        )  # fmt: skip
        columns |= to_angle_columns(name, results[:, :3])
        columns |= {f"{name}_{quality}": results[:, 3 + k] for k, quality in enumerate(QUALITIES)}
    return {name: values for name, values in columns.items() if name not in _UNDEFINED_COLUMNS}


def _select_brightest(hits: Hits, centre: Floats, max_hits: int) -> Hits:
    """The ``max_hits`` brightest hits of each event, relative to its centre."""
    excess = np.flatnonzero(hits.counts[hits.event] > max_hits)
    event = hits.event[excess]
    excess = excess[np.lexsort((-hits.rows[excess, CHARGE], event))]
    kept = np.ones(len(hits.rows), bool)
    kept[excess] = np.arange(len(event)) - np.searchsorted(event, event) < max_hits
    selected = hits.select_hits(kept)
    selected.rows[:, : TIME + 1] -= centre[selected.event]
    return selected


def _make_starts(count: int) -> Floats:
    """Evenly spread directions, and a last row for the line fit's."""
    steps = np.arange(count)
    spread = to_unit_vectors(steps * np.pi * (3 - 5**0.5), np.arcsin((2 * steps + 1) / count - 1))
    return np.vstack([spread, np.zeros(3)])


@cache
def _tabulate_losses() -> tuple[Floats, ...]:
    r = RESIDUALS_NS

    def tabulate(value: Floats) -> Floats:
        slope = np.gradient(value, r)
        # The curvature of the parabola about the minimum that has this slope: never negative.
        offset = r - r[np.argmin(value)]
        weight = np.abs(slope) / np.maximum(np.abs(offset), 1e-9)
        weight[offset == 0] = np.gradient(slope, r)[offset == 0]
        return np.column_stack([value, slope, weight])

    def compute_nll(width: float) -> Floats:
        """The negative log-likelihood of signal plus noise, relative to noise alone."""
        direct = np.exp(-0.5 * (r / width) ** 2) / (width * np.sqrt(2 * np.pi))
        late = (1 + np.tanh(r / width)) / 2 / 12 / (1 + np.abs(r) / 12) ** 2
        return -np.log1p((0.6 * direct + 0.4 * late) / 4e-4)

    squares, robust = 0.5 * (r / 3) ** 2, np.sqrt(1 + (r / 2) ** 2)
    return tuple(map(tabulate, (squares, robust, compute_nll(6), compute_nll(1.8))))


@fast_kernel
def _compute_qualities(rows: Floats, track: Floats, results: Floats) -> None:
    direct = early = 0
    first, last, distance = np.inf, -np.inf, 0.0
    for hit in range(len(rows)):
        residual, along, across = compute_residual_ns(rows, hit, track)
        early += residual < -DIRECT_NS
        if abs(residual) <= DIRECT_NS:
            direct += 1
            first, last, distance = min(first, along), max(last, along), distance + across
    results[5], results[6] = direct, early / len(rows)
    results[7], results[8] = max(last - first, 0.0), distance / max(direct, 1)


@fast_kernel
def _fit_events(
    rows: tuple[Floats, Floats],
    starts: tuple[Ints, Ints],
    events: Ints,
    line_heading: Floats,
    directions: Floats,
    refine_count: int,
    core_loss: Floats,
    losses: Floats,
    results: Floats,
) -> None:
    """Refine the best few starts of each hemisphere on the core, then on the fitted hits."""
    tracks, misfit = np.empty((len(directions), 7)), np.empty(len(directions))
    refined_starts = np.empty(2 * refine_count, np.int64)
    for event in events:
        core = rows[0][starts[0][event] : starts[0][event + 1]]
        fitted = rows[1][starts[1][event] : starts[1][event + 1]]
        for k in range(3):
            directions[-1, k] = line_heading[event, k]
        fit_fixed_directions(core, directions, tracks, misfit)
        best, min_loss, beta, min_up, min_down, count = -1, np.inf, np.nan, np.inf, np.inf, 0
        for attempt in range(2 * refine_count):
            start, min_misfit = -1, np.inf
            for k in range(len(directions)):
                if misfit[k] < min_misfit and (directions[k, Z] > 0) == (attempt % 2 == 0):
                    start, min_misfit = k, misfit[k]
            if start < 0:
                continue
            misfit[start], refined_starts[count] = np.inf, start
            count += 1
            value, error = refine_track(core, tracks[start], core_loss, 10)
            for stage in range(len(losses)):
                value, error = refine_track(fitted, tracks[start], losses[stage], 20 // len(losses))
            if tracks[start, 5] > 0:
                min_up = min(min_up, value)
            else:
                min_down = min(min_down, value)
            if value < min_loss:
                best, min_loss, beta = start, value, error
        if not beta < 1:
            continue
        agreeing = 0
        for k in range(count):
            cosine = 0.0
            for axis in range(3, 6):
                cosine += tracks[refined_starts[k], axis] * tracks[best, axis]
            agreeing += cosine > 0.99985
        result = results[event]
        result[0], result[1], result[2] = tracks[best, 3], tracks[best, 4], tracks[best, 5]
        result[3], result[4] = -min_loss / (len(fitted) - 5), np.degrees(beta)
        _compute_qualities(fitted, tracks[best], result)
        result[9], result[10] = min(max(min_down - min_up, -1e3), 1e3), agreeing
