"""Count events around fixed positions, in caps or boxes of several sizes and thresholds."""

import math
from typing import NamedTuple

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.batch import EventBatch
from skysift.background.density import Density
from skysift.jit import inlined, kernel
from skysift.limits import check_limit
from skysift.methods.base import BoundMethod, Findings
from skysift.methods.counting import WindowMethod, expectation, sizes
from skysift.methods.counting.candidates import LOG10_E, Windows
from skysift.methods.counting.thresholds import Thresholds
from skysift.methods.targets import Targets
from skysift.sky.cells import allocate_runs, find_runs, index_sky
from skysift.sky.geometry import TURN, compute_cap_area_sr, to_unit_vectors
from skysift.stats.counts import (
    can_exceed_deviance,
    compute_binomial_neg_log_p,
    compute_deviance_threshold,
)

MAX_WINDOWS = 3_000_000
_EDGE_MARGIN_RAD = 1e-11


class _Plan(NamedTuple):
    boxes: bool
    #: For each target: its direction, and a radius that holds all its windows.
    ra_rad: Floats
    dec_rad: Floats
    vector: Floats
    max_rad: Floats
    #: As (targets, thresholds, radii). A window holds the events whose two offsets are at most
    #: these: in declination and RA for a box, and the squared chord and zero for a cap.
    first_limit: Floats
    second_limit: Floats
    expected: Floats
    #: For each threshold, the number of events above it: among those selected, and in total.
    selected_totals: Ints
    totals: Ints


class FixedSearch(BoundMethod):
    """One channel per target, whose test statistic is that of its best window."""

    def __init__(self, method: WindowMethod, thresholds: Thresholds, targets: Targets) -> None:
        self.channels, self._name, self._thresholds = targets.names, method.name, thresholds
        background, radii_deg, boxes = thresholds.background, method.radius, method.uses_boxes
        shape = len(targets.names), len(thresholds), len(radii_deg or [None])
        check_limit("windows (points x thresholds x radii)", math.prod(shape), MAX_WINDOWS)
        ra, dec = targets.ra_rad[:, None], targets.dec_rad[:, None]
        self._radii = radii = np.empty(shape)
        first, second, expected = np.empty((3, *shape))
        for threshold in range(len(thresholds)):
            density, key = thresholds.get_density(threshold), np.s_[:, threshold]
            if radii_deg is None:
                widths = sizes.get_psf_widths_rad(background, thresholds.select_events(threshold))
                levels = density.at(ra, dec)[:, 0]
                radii[key] = sizes.optimize_radius_rad(levels, widths, len(ra))[:, None]
            else:
                radii[key] = np.radians(radii_deg)
            windows = (_build_boxes if boxes else _build_caps)(density, ra, dec, radii[key])
            first[key], second[key], expected[key] = windows

        height = (first if boxes else radii).max(axis=(1, 2))
        max_rad = height + second.max(axis=(1, 2)) * np.cos(targets.dec_rad)
        in_bands = background.select_events_in_bands(dec[:, 0] - height, dec[:, 0] + height)
        passing = thresholds.select_events(0)
        ranks = np.flatnonzero(np.isin(passing, in_bands, kind="table"))
        self.needs = passing[ranks]
        directions = targets.ra_rad % TURN, targets.dec_rad
        geometry = *directions, to_unit_vectors(*directions), max_rad, first, second
        totals = ranks.searchsorted(thresholds.totals), thresholds.totals
        self._plan = _Plan(boxes, *geometry, expected, *totals)
        self._notes = [] if radii_deg else [sizes.format_radius_note(background, radii)]
        allowed = background.events.allowed
        in_view = expectation.is_in_view(background.density(), allowed, *directions)
        if outside := np.count_nonzero(~in_view):
            self._notes.append(
                f"Fixed points outside the observed sky: {outside} of {len(in_view)}."
            )

    def score(self, batch: EventBatch) -> Floats:
        return _scan_targets(batch.ra_rad, batch.dec_rad, self._plan)[0] * LOG10_E

    def examine(self, batch: EventBatch) -> Findings:
        plan, thresholds = self._plan, self._thresholds
        neg_log_p, window, count = (a[0] for a in _scan_targets(batch.ra_rad, batch.dec_rad, plan))
        threshold, radius = np.divmod(window, plan.expected.shape[2])
        best = np.arange(len(window)), threshold, radius
        windows = Windows(
            neg_log_p, plan.ra_rad, plan.dec_rad, self._radii[best], count, plan.expected[best]
        )
        candidates = [
            windows.build_candidate(i, self._name, name, plan.totals[t], thresholds.energies[t])
            for i, (name, t) in enumerate(zip(self.channels, threshold, strict=True))
        ]
        return Findings(sorted(candidates, key=lambda c: -c.score), notes=self._notes)


def _build_caps(density: Density, ra: Floats, dec: Floats, radii: Floats) -> tuple[Floats, ...]:
    expected = density.count_in_caps(ra, dec, radii)
    return sizes.to_squared_chord(radii), np.zeros_like(radii), expected


def _build_boxes(density: Density, ra: Floats, dec: Floats, radii: Floats) -> tuple[Floats, ...]:
    """Squares with the area of the caps. Towards a pole they become wedges, and then a cap."""
    area = compute_cap_area_sr(radii)
    half_dec = np.sqrt(area) / 2
    south, north = np.maximum(dec - half_dec, -np.pi / 2), np.minimum(dec + half_dec, np.pi / 2)
    half_ra = np.minimum(area / (2 * (np.sin(north) - np.sin(south))), np.pi)
    south, north = map(expectation.to_row_coordinate, (south, north))
    sides = map(np.ravel, (south, north, (ra - half_ra) / TURN, (ra + half_ra) / TURN))
    expected = expectation.sum_boxes(expectation.build_sum_table(density), *sides)
    return half_dec + _EDGE_MARGIN_RAD, half_ra + _EDGE_MARGIN_RAD, expected.reshape(radii.shape)


@kernel
def _scan_targets(ra: Floats, dec: Floats, plan: _Plan) -> tuple[Floats, Ints, Ints]:
    """Return the maximum -ln p, its window index and its count, as (trials, targets)."""
    trial_count, size = ra.shape
    shape = trial_count, len(plan.ra_rad)
    neg_log_p, window, count = np.empty(shape), np.empty(shape, np.int64), np.empty(shape, np.int64)
    first, second, rank = (np.empty(size), np.zeros(size), np.empty(size, np.int64))
    for trial in range(trial_count):
        cells = index_sky(ra[trial], dec[trial], plan.max_rad[0])
        runs = allocate_runs(cells)
        for target in range(len(plan.ra_rad)):
            target_ra, target_dec, n_near = plan.ra_rad[target], plan.dec_rad[target], 0
            x, y, z = plan.vector[target, 0], plan.vector[target, 1], plan.vector[target, 2]
            for run in range(find_runs(cells, target_ra, target_dec, plan.max_rad[target], runs)):
                for i in range(runs[run, 0], runs[run, 1]):
                    rank[n_near] = event = cells.order[i]
                    if plan.boxes:
                        first[n_near] = abs(dec[trial, event] - target_dec)
                        second[n_near] = math.pi - abs(math.pi - abs(ra[trial, event] - target_ra))
                    else:
                        dx, dy, dz = cells.x[i] - x, cells.y[i] - y, cells.z[i] - z
                        first[n_near] = dx * dx + dy * dy + dz * dz
                    n_near += 1
            best = _find_best_window(plan, target, first, second, rank, n_near)
            neg_log_p[trial, target], window[trial, target], count[trial, target] = best
    return neg_log_p, window, count


@inlined
def _find_best_window(
    plan: _Plan, target: int, first: Floats, second: Floats, rank: Ints, n_near: int
) -> tuple[float, int, int]:
    _, thresholds, radii = plan.expected.shape
    best, deviance = (-1.0, 0, 0), 0.0
    for threshold in range(thresholds):
        kept = 0
        for i in range(n_near):
            first[kept], second[kept], rank[kept] = first[i], second[i], rank[i]
            kept += rank[i] < plan.selected_totals[threshold]
        n_near, total = kept, float(plan.totals[threshold])
        for radius in range(radii):
            key = target, threshold, radius
            first_limit, second_limit, count = plan.first_limit[key], plan.second_limit[key], 0
            for i in range(n_near):
                count += (first[i] <= first_limit) & (second[i] <= second_limit)
            expected = plan.expected[key]
            # A count without an excess has p >= 0.5.
            if best[0] < math.log(2) or can_exceed_deviance(count, expected, total, deviance):
                neg_log_p = compute_binomial_neg_log_p(float(count), expected, total)
                if neg_log_p > best[0]:
                    best = neg_log_p, threshold * radii + radius, count
                    deviance = compute_deviance_threshold(neg_log_p)
    return best
