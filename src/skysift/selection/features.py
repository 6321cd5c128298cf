"""The topology and timing of the light in an event, without any track fit."""

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import fast_kernel
from skysift.selection.hits import CHARGE, LIGHT_M_PER_NS, MODULE, TIME, Hits, X, Y, Z

#: Modules with a smaller horizontal distance than this are on one string.
SAME_STRING_M = 8.0
NEIGHBOUR_M = 45.0
#: Edges of a histogram of c dt/dz, between neighbouring modules on a string.
SLOWNESS_EDGES = (-1.5, -1.15, -0.85, -0.5, 0.0, 0.5, 0.85, 1.15, 1.5)
_PAIR_FEATURES = (
    "strings",
    "string_pairs",
    "string_slowness",
    "string_rising",
    "far_slowness",
    "far_rising",
    "longest_string",
    "longest_rising",
    *(f"slowness_{k}" for k in range(len(SLOWNESS_EDGES) + 1)),
)


def compute_hit_features(hits: Hits) -> dict[str, Floats]:
    """One row per event, invariant to the time origin. NaN marks what cannot be computed."""
    columns = {"all_hits": hits.counts, "all_charge": hits.sum_by_event(hits.rows[:, CHARGE])}
    with np.errstate(invalid="ignore", divide="ignore"):
        for prefix, subset in (("core", hits.core), ("clean", hits.cleaned)):
            pairs = np.full((len(subset), len(_PAIR_FEATURES)), np.nan)
            _compute_pair_features(subset.rows, subset.starts, pairs)
            features = _compute_moments(subset) | dict(zip(_PAIR_FEATURES, pairs.T, strict=True))
            columns |= {f"{prefix}_{name}": values for name, values in features.items()}
    return columns


def _compute_moments(hits: Hits) -> dict[str, Floats]:
    charge = hits.rows[:, CHARGE]
    weight = np.sqrt(charge)
    weight /= hits.sum_by_event(weight)[hits.event]

    def average(values: Floats) -> Floats:
        return np.where(hits.counts > 0, hits.sum_by_event(weight * values), np.nan)

    centre = [average(column) for column in hits.rows.T[: TIME + 1]]
    x, y, z, t = (hits.rows[:, k] - centre[k][hits.event] for k in range(TIME + 1))
    height, duration, zt = np.sqrt(average(z * z)), np.sqrt(average(t * t)), average(z * t)
    early, late = t < 0, t >= 0
    return {
        "hits": hits.counts,
        "charge": hits.sum_by_event(charge),
        "charge_spread": np.sqrt(hits.average(charge**2)),
        "z": centre[Z],
        "height": height,
        "width": np.sqrt(average(x * x + y * y)),
        "duration": duration,
        "z_skew": average(z * z * z) / height**3,
        "time_skew": average(t * t * t) / duration**3,
        "z_time_correlation": zt / (height * duration),
        "vertical_speed": zt / duration**2,
        "horizontal_speed": np.hypot(average(x * t), average(y * t)) / duration**2,
        "z_time_curvature": average(z * z * t) / (height**2 * duration),
        "early_z": centre[Z] + average(z * early) / average(early),
        "late_z": centre[Z] + average(z * late) / average(late),
        "bright_z": hits.sum_by_event(charge**2 * z) / hits.sum_by_event(charge**2),
        "bright_time": hits.sum_by_event(charge**2 * t) / hits.sum_by_event(charge**2),
    }


@fast_kernel
def _compute_pair_features(all_rows: Floats, starts: Ints, features: Floats) -> None:
    """How light moves between pairs of modules, each taken at its first hit."""
    for event in range(len(starts) - 1):
        rows = all_rows[starts[event] : starts[event + 1]]
        if not len(rows) or np.isnan(rows[0, Z]):
            continue
        first_hits, count = np.empty(len(rows), np.int64), 0
        for i in range(len(rows)):
            if i == 0 or rows[i, MODULE] != rows[i - 1, MODULE]:
                first_hits[count] = i
                count += 1
            elif rows[i, TIME] < rows[first_hits[count - 1], TIME]:
                first_hits[count - 1] = i
        out = features[event]
        for k in range(len(out)):
            out[k] = 0.0
        far_zz = far_z = 0.0
        for a in range(count):
            i, is_lowest, on_string, rising = first_hits[a], True, 0, 0.0
            for b in range(count):
                j = first_hits[b]
                dz, dt = rows[j, Z] - rows[i, Z], (rows[j, TIME] - rows[i, TIME]) * LIGHT_M_PER_NS
                if (rows[j, X] - rows[i, X]) ** 2 + (rows[j, Y] - rows[i, Y]) ** 2 > (
                    SAME_STRING_M**2
                ):
                    if dz > 0:
                        out[4] += dz * dt
                        out[5] += dz if dt > 0 else -dz
                        far_zz, far_z = far_zz + dz * dz, far_z + dz
                    continue
                on_string += 1
                is_lowest &= dz >= 0
                rising += 1.0 if dz * dt > 0 else -1.0 if a != b else 0.0
                if 0 < dz < NEIGHBOUR_M:
                    out[1] += 1
                    out[2] += min(max(dt / dz, -2.0), 2.0)
                    out[3] += dt > 0
                    bin_index = 8
                    for edge in SLOWNESS_EDGES:
                        bin_index += dt > edge * dz
                    out[bin_index] += 1
            out[0] += is_lowest
            if on_string > out[6]:
                out[6], out[7] = on_string, 0.0
            if on_string == out[6]:
                out[7] += rising / on_string**2
        out[4], out[5] = out[4] / max(far_zz, 1.0), out[5] / max(far_z, 1.0)
        for k in range(2, len(out)):
            if k < 4 or k >= 8:
                out[k] /= max(out[1], 1.0)
