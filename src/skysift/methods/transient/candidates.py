"""The transients' fits in the data, with upper limits."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import brentq

from skysift.arrays import Floats, Ints
from skysift.background.window_draws import EventList
from skysift.events.cuts import partition_cuts
from skysift.methods.base import Candidate, Findings
from skysift.methods.timeline import make_timeline
from skysift.methods.transient import fitting
from skysift.methods.transient.fitting import POSTERIOR_STEPS, Pairs
from skysift.models.spectral import PIVOT_GEV
from skysift.sky.geometry import compute_separation_rad, to_angles

if TYPE_CHECKING:
    from skysift.methods.transient.bound import BoundTransient

CONFIDENCE_LEVEL = 0.9
_MAX_COINCIDENCES, _MAX_TIMELINES = 20, 3
_MIN_SIGNAL_PROBABILITY = 0.05
_MIN_RELATIVE_POSTERIOR = 1e-7


def list_findings(bound: BoundTransient, events: EventList) -> Findings:
    pairs, candidates, notes = bound.find_pairs(events), [], list(bound.notes)
    for window, is_observed in enumerate(bound.is_observed):
        if bound.is_stack:
            candidates += [_fit_stack(bound, pairs, window)] if is_observed.any() else []
            continue
        indices = bound.select_pairs(pairs, window)
        fits = [
            _fit_transient(bound, pairs, indices[pairs.transient_index[indices] == k], window, k)
            for k in np.flatnonzero(is_observed).tolist()
        ]
        fits.sort(key=lambda candidate: -candidate.score)
        for candidate in fits[:_MAX_TIMELINES]:
            candidate.details["timeline"] = _make_timeline(bound, events, candidate)  # type: ignore[index]
        candidates += fits
    dataset = bound.background.dataset
    if dataset.responses and not _has_fluence(bound):
        notes.append("No fluence is given, as the response does not describe the cuts.")
    if len(candidates) == 1:
        notes.insert(0, _describe_limit(candidates[0]))
    return Findings(candidates, notes=notes)


def _has_fluence(bound: BoundTransient) -> bool:
    dataset = bound.background.dataset
    return bool(dataset.responses) and not partition_cuts(dataset.events.cuts, {})[1]


def _describe_limit(candidate: Candidate) -> str:
    details = candidate.details
    text = f"The 90% upper limit is {details['n_signal_upper_limit']:.3g} signal events"
    if fluence := details.get("fluence_upper_limit_gev_per_cm2"):
        text += f", or E^2 dN/dE = {fluence:.3g} GeV/cm2 at 1 TeV"
        text += f" for each of {details['sources']:,} transients" if "sources" in details else ""
    return f"{text}."


def _fit_stack(bound: BoundTransient, pairs: Pairs, window: int) -> Candidate:
    indices, pair_ratios, firsts = bound.compute_stack_ratios(pairs, window)
    ratios, survival = np.add.reduceat(pair_ratios, firsts), np.empty((1, POSTERIOR_STEPS + 1))
    ts, count = fitting.fit_signal_count(ratios)
    max_count, per_fluence = (
        fitting.tabulate_survival(ratios, survival[0]),
        bound.signal_counts[window],
    )
    count_limit = _solve_upper_limit(survival, np.array([max_count]), np.ones(1))
    windows_mjd = bound.windows_mjd[window, bound.is_observed[window]]
    denominators = 1 + count * ratios.repeat(np.diff(firsts, append=len(indices)))
    details = {
        "ts": ts,
        "n_signal": count,
        "n_signal_upper_limit": count_limit,
        **_convert_fluences(bound, count / per_fluence[0], count_limit / per_fluence[0]),
        "sources": len(windows_mjd),
        "signal_fraction": count / len(bound.background.events),
        "mjd_start": float(windows_mjd.min()),
        "mjd_stop": float(windows_mjd.max()),
        "coincidences": _list_coincidences(
            bound, pairs, indices, count * pair_ratios / denominators
        ),
    }
    return Candidate("transient", bound.channels[window], ts, details=details)


def _fit_transient(
    bound: BoundTransient, pairs: Pairs, indices: Ints, window: int, transient: int
) -> Candidate:
    nodes, scales, bursts = bound.nodes, bound.scales[window], bound.bursts
    ts, (node_ts, node_counts) = fitting.fit_nodes(pairs, indices, nodes, transient, scales)
    node_indices = np.arange(nodes.starts[transient], nodes.starts[transient + 1])
    posterior = (
        nodes.probabilities[node_indices]
        * (scales[node_indices] > 0)
        * np.exp((node_ts - node_ts.max()) / 2)
    )
    best, is_used = posterior.argmax(), posterior > _MIN_RELATIVE_POSTERIOR * posterior.max()
    weights, per_fluence = posterior[is_used], bound.signal_counts[window, node_indices]
    # Without events, every node has the same posterior of the number of signal events.
    tabulated = node_indices[is_used] if len(indices) else node_indices[[best]]
    max_counts, survivals = fitting.tabulate_node_survivals(
        pairs, indices, nodes, tabulated, scales
    )
    survivals = np.broadcast_to(survivals, (len(weights), POSTERIOR_STEPS + 1))
    max_counts = np.broadcast_to(max_counts, weights.shape)
    fluence_limit = _solve_upper_limit(survivals, max_counts / per_fluence[is_used], weights)
    count = float(node_counts[best])
    ratios = fitting.evaluate_pairs(
        Pairs(*(v[indices] for v in pairs)), nodes, node_indices[[best] * len(indices)]
    )
    ratios *= count * scales[node_indices[best]]
    best_ra_deg, best_dec_deg = map(float, np.degrees(to_angles(nodes.vectors[node_indices[best]])))
    details = {
        "name": bursts.names[transient],
        "ts": ts,
        "n_signal": count,
        "n_signal_upper_limit": _solve_upper_limit(survivals, max_counts, weights),
        **_convert_fluences(bound, count / per_fluence[best], fluence_limit),
        "mjd_start": float(bound.windows_mjd[window, transient, 0]),
        "mjd_stop": float(bound.windows_mjd[window, transient, 1]),
        "observed_probability": round(float(bound.observed_probabilities[window, transient]), 6),
        "coincidences": _list_coincidences(bound, pairs, indices, ratios / (1 + ratios)),
    }
    if not (bound.has_map or ts):
        best_ra_deg, best_dec_deg = (
            float(bursts.ra_deg[transient]),
            float(bursts.dec_deg[transient]),
        )
    return Candidate(
        "transient", bound.channels[window], ts, best_ra_deg, best_dec_deg, details=details
    )


def _solve_upper_limit(survivals: Floats, ranges: Floats, weights: Floats) -> float:
    """The quantile of a mixture, whose rows are tabulated at equal steps from 0 to their ranges."""
    rows, weights = np.arange(len(ranges)), weights / weights.sum()

    def compute_excess(log_value: float) -> float:
        positions = np.minimum(np.exp(log_value) / ranges, 1 - 1e-12) * POSTERIOR_STEPS
        steps = positions.astype(np.int64)
        below, above = survivals[rows, steps], survivals[rows, steps + 1]
        return weights @ (below + (positions - steps) * (above - below)) - (1 - CONFIDENCE_LEVEL)

    bounds = np.log([ranges.min() / POSTERIOR_STEPS, ranges.max()])
    return float(np.exp(brentq(compute_excess, *bounds, xtol=1e-6)))


def _convert_fluences(bound: BoundTransient, fitted: float, limit: float) -> dict[str, float]:
    """As E^2 dN/dE at the pivot energy. Empty if the response gives no fluence."""
    if not _has_fluence(bound):
        return {}
    return {
        "fluence_upper_limit_gev_per_cm2": float(PIVOT_GEV**2 * limit),
        "fluence_gev_per_cm2": float(PIVOT_GEV**2 * fitted),
        "spectral_index": bound.spectrum.index,
    }


def _list_coincidences(
    bound: BoundTransient, pairs: Pairs, indices: Ints, probabilities: Floats
) -> list[dict[str, Any]]:
    """The events that are most probably signal."""
    events, bursts, coincidences = bound.background.events, bound.bursts, []
    for rank in np.argsort(-probabilities, kind="stable")[:_MAX_COINCIDENCES]:
        pair = indices[rank]
        if probabilities[rank] < _MIN_SIGNAL_PROBABILITY:
            break
        transient, event = pairs.transient_index[pair], pairs.event_index[pair]
        centre = np.radians([bursts.ra_deg[transient], bursts.dec_deg[transient]])
        separation_rad = compute_separation_rad(*to_angles(pairs.vectors[pair]), *centre)
        coincidences.append(
            {
                "name": bursts.names[transient],
                "sample": int(events.sample[event]),
                "row": int(events.row[event]),
                "delay_s": float(pairs.delay_s[pair]),
                "separation_deg": float(np.degrees(separation_rad)),
                "signal_probability": float(probabilities[rank]),
            }
        )
    return coincidences


def _make_timeline(bound: BoundTransient, events: EventList, candidate: Candidate) -> Any:
    """All events near the candidate's position, weighted as for a steady source."""
    centre = np.radians(np.array([candidate.ra_deg, candidate.dec_deg], float))
    distances_rad = compute_separation_rad(events.ra_rad, events.dec_rad, *centre)
    variances = bound.max_variances[events.event_index]
    indices = np.flatnonzero(distances_rad**2 < fitting.REACH_WIDTHS**2 * variances)
    near = events.take(indices)
    weights = bound.point_spread.evaluate(
        distances_rad[indices], near.event_index, 0, bound.spectrum
    )
    weights *= bound.exposure.compute_steady_weights(near)
    return make_timeline(
        near.mjd,
        weights / weights.max(initial=1e-300),
        (candidate.details["mjd_start"], candidate.details["mjd_stop"]),
        bound.exposure.span_mjd,
        bound.exposure.compute_live_days,
    )
