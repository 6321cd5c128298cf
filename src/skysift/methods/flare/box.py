"""The best box in time.

With w_i the time-integrated ratios, E a box's exposure and rate = n_signal / E, half the test
statistic is, in the limit of many events,

    sum over the box of ln(1 + rate w_i) - rate E + ln E.

At a fixed rate, all but the last term is a maximum-subarray problem, which takes linear time. So
a grid of rates gives the seeds, and coordinate ascent on the exact likelihood refines them.
"""

from typing import NamedTuple

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import inlined, kernel
from skysift.likelihood.maximize import fit_spectrum
from skysift.likelihood.neighbours import SignalTables
from skysift.methods.flare.series import (
    N_SIGNAL,
    SCORE,
    SPECTRUM,
    Series,
    TimeTables,
    compute_cumulative_exposure,
    compute_window_exposures,
    make_fit,
    weight_ratios,
)

_RATE_FACTOR, _MAX_SEEDS, _MAX_ITERATIONS = 3.0, 5, 8
# Seeds below this fraction of the highest, minus this margin, cannot give the best fit.
_MIN_SEED_FRACTION, _SEED_MARGIN = 0.6, 1.5


class Edges(NamedTuple):
    """For each event of a series, the boxes that start at it."""

    #: The cumulative exposure at the event, and the minimum duration later.
    exposure: Floats
    min_stop_exposure: Floats
    #: The last event of the shortest box, and of the longest.
    min_last: Ints
    max_last: Ints


@kernel
def find_edges(tables: TimeTables, series: Series) -> Edges:
    mjd, count = series.mjd, len(series.mjd)
    min_last, max_last = np.empty(count, np.int64), np.empty(count, np.int64)
    min_stops, shortest, longest = np.empty(count), 0, 0
    for i in range(count):
        min_stops[i] = mjd[i] + tables.min_duration
        while shortest + 1 < count and mjd[shortest + 1] <= min_stops[i]:
            shortest += 1
        while longest + 1 < count and mjd[longest + 1] <= mjd[i] + tables.max_duration:
            longest += 1
        min_last[i], max_last[i] = shortest, longest
    exposure = compute_cumulative_exposure(tables, series.dec, mjd)
    min_stop_exposure = compute_cumulative_exposure(tables, series.dec, min_stops)
    return Edges(exposure, min_stop_exposure, min_last, max_last)


@kernel
def _accumulate_log_ratios(weighted: Floats, rate: float) -> Floats:
    sums = np.zeros(len(weighted) + 1)
    for i in range(len(weighted)):
        sums[i + 1] = sums[i] + np.log(1 + rate * weighted[i])
    return sums


@inlined
def _get_exposure(
    exposure: Floats, min_stop_exposure: Floats, floor: float, first: int, last: int
) -> float:
    return max(max(exposure[last], min_stop_exposure[first]) - exposure[first], floor)


@kernel
def _scan_rate(edges: Edges, sums: Floats, rate: float, floor: float) -> tuple[float, int, int]:
    """The best of each start's shortest box and of its best one by a sliding-window maximum."""
    exposure, min_stop_exposure, min_last, max_last = edges
    queue, gains = np.empty(len(exposure), np.int64), np.empty(len(exposure))
    head = tail = next_index = best_first = best_last = 0
    best = -np.inf
    for first in range(len(exposure)):
        while next_index <= max_last[first]:
            gain = sums[next_index + 1] - rate * exposure[next_index]
            while tail > head and gains[tail - 1] <= gain:
                tail -= 1
            queue[tail], gains[tail] = next_index, gain
            tail, next_index = tail + 1, next_index + 1
        while tail > head and queue[head] <= min_last[first]:
            head += 1
        for option in range(1 + (tail > head)):
            last = queue[head] if option else min_last[first]
            size = _get_exposure(exposure, min_stop_exposure, floor, first, last)
            value = sums[last + 1] - sums[first] - rate * size
            if value > best and (value := value + np.log(size)) > best:
                best, best_first, best_last = value, first, last
    return best, best_first, best_last


@kernel
def find_seeds(tables: TimeTables, series: Series, signal: SignalTables, edges: Edges) -> Ints:
    """The first and last event of each box that could lead to the best fit."""
    rate_count = 2 + int(-np.log(tables.min_exposure) / np.log(_RATE_FACTOR))
    values = np.full(rate_count * len(tables.seed_columns), -np.inf)
    boxes, count = np.empty((len(values), 2), np.int64), 0
    for column in tables.seed_columns:
        weighted = weight_ratios(series, signal, column)
        for step in range(rate_count):
            rate = _RATE_FACTOR**step
            sums = _accumulate_log_ratios(weighted, rate)
            value, first, last = _scan_rate(edges, sums, rate, tables.min_exposure)
            index = 0
            while index < count and (boxes[index, 0] != first or boxes[index, 1] != last):
                index += 1
            values[index], boxes[index, 0], boxes[index, 1] = max(values[index], value), first, last
            count += index == count
    seeds, top = np.empty((_MAX_SEEDS, 2), np.int64), values.max()
    for rank in range(_MAX_SEEDS):
        best = values.argmax()
        if values[best] < min(top, _MIN_SEED_FRACTION * top) - _SEED_MARGIN:
            return seeds[:rank]
        seeds[rank, 0], seeds[rank, 1], values[best] = boxes[best, 0], boxes[best, 1], -np.inf
    return seeds


@kernel
def _fit_window(
    tables: TimeTables, series: Series, signal: SignalTables, first: int, last: int
) -> Floats:
    window = np.empty(2)
    window[0] = series.mjd[first]
    window[1] = max(series.mjd[last], window[0] + tables.min_duration)
    exposure = max(compute_window_exposures(tables, series, window)[0], tables.min_exposure)
    ratio, category = series.ratio[first : last + 1].copy(), series.category[first : last + 1]
    for i in range(len(ratio)):
        ratio[i] /= exposure
    ts, count, column = fit_spectrum(
        ratio, category, signal.weights, np.int64(-1), signal.event_count
    )
    return make_fit(series, ts + 2 * np.log(exposure), count, float(column), window[0], window[1])


@kernel
def _move_edges(
    edges: Edges, sums: Floats, rate: float, floor: float, first: int, last: int
) -> tuple[int, int]:
    """The best box at this rate that shares an edge with the given one."""
    exposure, min_stop_exposure, min_last, max_last = edges
    best, best_first, best_last = -np.inf, first, last
    for index in range(len(exposure)):
        for option in range(2):
            i, j = (first, index) if option else (index, last)
            if min_last[i] <= j <= max_last[i]:
                size = _get_exposure(exposure, min_stop_exposure, floor, i, j)
                value = sums[j + 1] - sums[i] - rate * size
                if value > best and (value := value + np.log(size)) > best:
                    best, best_first, best_last = value, i, j
    return best_first, best_last


@kernel
def fit_box(
    tables: TimeTables, series: Series, signal: SignalTables, edges: Edges, seeds: Ints
) -> Floats:
    best = make_fit(series, -np.inf, 0.0, 0.0, 0.0, 0.0)
    floor = tables.min_exposure
    for seed in range(len(seeds)):
        first, last = seeds[seed, 0], seeds[seed, 1]
        for _ in range(_MAX_ITERATIONS):
            fit = _fit_window(tables, series, signal, first, last)
            if fit[SCORE] > best[SCORE]:
                best = fit
            size = _get_exposure(edges.exposure, edges.min_stop_exposure, floor, first, last)
            rate = fit[N_SIGNAL] / size
            weighted = weight_ratios(series, signal, np.int64(fit[SPECTRUM]))
            sums = _accumulate_log_ratios(weighted, rate)
            moved = _move_edges(edges, sums, rate, floor, first, last)
            if moved == (first, last):
                break
            first, last = moved
    return best
