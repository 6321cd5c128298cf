"""The extended likelihood of the events in a window.

With n signal events expected, and r_i the signal's probability density at event i over the
background's events per steradian and day,

    TS = 2 max_n [sum_i ln(1 + n r_i) - n],  n >= 0.
"""

from typing import NamedTuple

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import inlined, kernel
from skysift.methods.transient.priors import Nodes

#: Beyond this many widths from a transient, an event has a ratio of 0.
REACH_WIDTHS = 4.5
_TOLERANCE = 1e-9
#: A posterior is tabulated at this many steps, up to where it has fallen by `_MIN_LOG_POSTERIOR`.
POSTERIOR_STEPS, _MIN_LOG_POSTERIOR = 128, -9.0


class Regions(NamedTuple):
    """For each transient, in order of time: where its events can be."""

    start_mjd: Floats
    stop_mjd: Floats
    vectors: Floats
    dec_rad: Floats
    radius_rad: Floats
    #: Of the nodes.
    variances: Floats


class Pairs(NamedTuple):
    """Events near transients."""

    trial_index: Ints
    event_index: Ints
    transient_index: Ints
    #: Equal for the pairs of one event in one trial.
    row: Ints
    #: Seconds from the transient's time.
    delay_s: Floats
    vectors: Floats
    #: As (pair, component of the point spread). The weights include the event's.
    weights: Floats
    variances: Floats


@kernel
def find_pairs(
    regions: Regions,
    max_variances: Floats,
    event_indices: Ints,
    ra: Floats,
    dec: Floats,
    mjd: Floats,
) -> tuple[Ints, Ints]:
    """The rows of the events and the transients. A negative variance excludes an event."""
    rows, transients = [0][:0], [0][:0]
    # A bin of time holds the first transient that has not ended before it.
    origin, bin_count = regions.start_mjd[0], 8 * len(regions.start_mjd)
    scale = bin_count / (regions.stop_mjd[-1] - origin)
    firsts = np.searchsorted(regions.stop_mjd, origin + (np.arange(bin_count + 1) - 0.5) / scale)
    for row in range(len(mjd)):
        if not origin <= mjd[row] <= regions.stop_mjd[-1]:
            continue
        for k in range(firsts[int((mjd[row] - origin) * scale)], len(regions.start_mjd)):
            if regions.start_mjd[k] > mjd[row]:
                break
            if mjd[row] > regions.stop_mjd[k] or max_variances[event_indices[row]] < 0:
                continue
            width = np.sqrt(max_variances[event_indices[row]] + regions.variances[k])
            reach = min(regions.radius_rad[k] + REACH_WIDTHS * width, np.pi)
            if abs(dec[row] - regions.dec_rad[k]) <= reach:
                x, y, z = regions.vectors[k]
                across = np.cos(dec[row]) * (x * np.cos(ra[row]) + y * np.sin(ra[row]))
                if across + z * np.sin(dec[row]) >= np.cos(reach):
                    rows.append(row)
                    transients.append(k)
    return np.array(rows), np.array(transients)


@inlined
def _evaluate_pair(pairs: Pairs, pair: int, nodes: Nodes, node: int) -> float:
    """The event's weight times its density around a node, as von Mises-Fisher distributions."""
    versine = 1.0
    for axis in range(3):
        versine -= pairs.vectors[pair, axis] * nodes.vectors[node, axis]
    total = 0.0
    for component in range(pairs.weights.shape[1]):
        variance = pairs.variances[pair, component] + nodes.variances[node]
        if 2 * versine < REACH_WIDTHS**2 * variance:
            norm = 2 * np.pi * variance * (1.0 if variance < 0.1 else -np.expm1(-2 / variance))
            total += pairs.weights[pair, component] * np.exp(-versine / variance) / norm
    return total


@kernel
def evaluate_pairs(pairs: Pairs, nodes: Nodes, node_indices: Ints) -> Floats:
    """Each pair's ratio for a unit fluence in one day, from one node."""
    ratios = np.empty(len(node_indices))
    for pair in range(len(ratios)):
        ratios[pair] = _evaluate_pair(pairs, pair, nodes, node_indices[pair])
    return ratios


@kernel
def fit_signal_count(ratios: Floats) -> tuple[float, float]:
    """TS and the number of signal events."""
    count = 0.0
    for _ in range(100):
        first = second = 0.0
        for ratio in ratios:
            damped = ratio / (1 + count * ratio)
            first += damped
            second += damped * damped
        if count == 0 and first <= 1:
            return 0.0, 0.0
        # Newton's method on 1 / first = 1, which is concave, and linear for one event.
        step = (first - 1) * first / second
        count += step
        if step <= _TOLERANCE * count:
            break
    return max(2 * _compute_log_ratio(ratios, count), 0.0), count


@inlined
def _compute_log_ratio(ratios: Floats, count: float) -> float:
    total = -count
    for ratio in ratios:
        total += np.log1p(count * ratio)
    return total


@kernel
def tabulate_survival(ratios: Floats, survival: Floats) -> float:
    """Fill in P(n > x) under a flat prior, at equal steps of x from 0. Returns the last x."""
    ts, count = fit_signal_count(ratios)
    limit = count + 5.0
    while _compute_log_ratio(ratios, limit) - ts / 2 > _MIN_LOG_POSTERIOR:
        limit *= 1.3
    survival[-1] = 0.0
    for step in range(POSTERIOR_STEPS - 1, -1, -1):
        log_ratio = _compute_log_ratio(ratios, (step + 0.5) * limit / POSTERIOR_STEPS)
        survival[step] = survival[step + 1] + np.exp(log_ratio - ts / 2)
    survival /= survival[0]
    return limit


@inlined
def _gather_ratios(
    pairs: Pairs, indices: Ints, nodes: Nodes, node: int, scale: float, buffer: Floats
) -> Floats:
    count = 0
    for pair in indices:
        buffer[count] = scale * _evaluate_pair(pairs, pair, nodes, node)
        count += buffer[count] > 0
    return buffer[:count]


@kernel
def fit_nodes(
    pairs: Pairs, indices: Ints, nodes: Nodes, transient: int, scales: Floats
) -> tuple[float, Floats]:
    """One transient's TS, marginalised over its observed nodes, and rows of their TS and n.

    ``scales`` converts each node's ratios to those of one signal event. It is 0 if not observed.
    """
    first, last = nodes.starts[transient], nodes.starts[transient + 1]
    fits, buffer = np.zeros((2, last - first)), np.empty(len(indices))
    for node in range(first, last):
        if scales[node] > 0:
            ratios = _gather_ratios(pairs, indices, nodes, node, scales[node], buffer)
            if len(ratios):
                fits[0, node - first], fits[1, node - first] = fit_signal_count(ratios)
    max_ts = fits[0].max()
    if max_ts == 0:
        return 0.0, fits
    probabilities = nodes.probabilities[first:last] * (scales[first:last] > 0)
    mean = np.sum(probabilities * np.exp((fits[0] - max_ts) / 2)) / probabilities.sum()
    return max(max_ts + 2 * np.log(mean), 0.0), fits


@kernel
def tabulate_node_survivals(
    pairs: Pairs, indices: Ints, nodes: Nodes, node_indices: Ints, scales: Floats
) -> tuple[Floats, Floats]:
    """`tabulate_survival` for each node."""
    limits, buffer = np.empty(len(node_indices)), np.empty(len(indices))
    survivals = np.empty((len(node_indices), POSTERIOR_STEPS + 1))
    for k, node in enumerate(node_indices):
        ratios = _gather_ratios(pairs, indices, nodes, node, scales[node], buffer)
        limits[k] = tabulate_survival(ratios, survivals[k])
    return limits, survivals


@kernel
def score_singly(pairs: Pairs, order: Ints, nodes: Nodes, scales: Floats, scores: Floats) -> None:
    """Raise each trial's score to its best TS. ``order`` lists pairs by trial and transient."""
    start = 0
    for stop in range(1, len(order) + 1):
        trial, transient = pairs.trial_index[order[start]], pairs.transient_index[order[start]]
        if stop == len(order) or (
            pairs.trial_index[order[stop]] != trial
            or pairs.transient_index[order[stop]] != transient
        ):
            ts = fit_nodes(pairs, order[start:stop], nodes, transient, scales)[0]
            scores[trial], start = max(scores[trial], ts), stop


@kernel
def score_stack(ratios: Floats, trial_starts: Ints) -> Floats:
    scores = np.empty(len(trial_starts) - 1)
    for trial in range(len(scores)):
        scores[trial] = fit_signal_count(ratios[trial_starts[trial] : trial_starts[trial + 1]])[0]
    return scores
