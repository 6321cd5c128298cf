"""Pre-clustering: select the events at which fits of a given width are initialised."""

import math

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import fast_kernel, kernel
from skysift.methods.em.fitting import IndexedEvents, estimate_detectable_count
from skysift.methods.em.mixture import Model
from skysift.sky.cells import Cells, allocate_runs, find_runs

# Squared distances, in widths. The profile (1 - q / 8)^3 has a Gaussian's peak and area.
_PROFILE_SUPPORT = 8.0
_SEED_EXCLUSION = 1.2**2
_MIN_SEPARATION = 2.0**2
# Intermediate between the background's spectrum and a hard one, to be sensitive to both.
_SEED_HARDNESS = 2.0


def compute_seed_weights(events: IndexedEvents) -> Floats:
    """Return each event's signal-to-background ratio for a unit signal density."""
    energy_ratio = np.exp(events.hardness * (1 - 1 / _SEED_HARDNESS)) / _SEED_HARDNESS
    return np.where(events.hardness > 0, energy_ratio, 1.0) / events.background


@fast_kernel
def score_seeds(
    events: IndexedEvents, model: Model, width_rad: float, weights: Floats, ra: Floats, dec: Floats
) -> tuple[Ints, Floats]:
    """Return seeds as indexed events, and the LLR of a marginally significant source at each.

    Events close to an earlier seed are skipped, so the cost is linear in events at any density.
    """
    cells, runs, count = events.cells, allocate_runs(events.cells), len(weights)
    covered, indices, llrs = np.zeros(count, np.bool_), np.empty(count, np.int32), np.empty(count)
    radius, scale = (model.error_spread * math.sqrt(_PROFILE_SUPPORT) * width_rad, 1 / width_rad**2)
    # A smaller radius lets an event with a small error seed a fit beside one with a large error.
    exclusion = _SEED_EXCLUSION / (4 if model.uses_errors else 1)
    seed_count = 0
    for seed in range(count):
        if covered[seed]:
            continue
        x, y, z, event = cells.x[seed], cells.y[seed], cells.z[seed], cells.order[seed]
        n_signal = estimate_detectable_count(width_rad, events.background[seed])
        peak, llr, product = n_signal * scale / math.tau, -n_signal, 1.0
        for run in range(find_runs(cells, ra[event], dec[event], radius, runs)):
            for i in range(np.uint64(runs[run, 0]), np.uint64(runs[run, 1])):
                q = 2 * scale * (1 - x * cells.x[i] - y * cells.y[i] - z * cells.z[i])
                covered[i] |= q < exclusion
                precision = events.precision[i] if model.uses_errors else 1.0
                profile = max(1 - q * precision / _PROFILE_SUPPORT, 0.0)
                product *= 1 + peak * weights[i] * precision * profile * profile * profile
                if product > 1e150:
                    llr, product = llr + math.log(product), 1.0
        indices[seed_count], llrs[seed_count] = seed, llr + math.log(product)
        seed_count += 1
    return indices[:seed_count], llrs[:seed_count]


@kernel
def select_separated(cells: Cells, indices: Ints, width_rad: float, max_count: int) -> Ints:
    """Return the first `max_count` seeds that are separated from all earlier ones."""
    kept, seed_count = np.empty(max_count, np.int32), 0
    min_cosine = 1 - _MIN_SEPARATION * width_rad**2 / 2
    for i in indices:
        for k in kept[:seed_count]:
            cosine = cells.x[i] * cells.x[k] + cells.y[i] * cells.y[k] + cells.z[i] * cells.z[k]
            if cosine > min_cosine:
                break
        else:
            kept[seed_count] = i
            seed_count += 1
            if seed_count == max_count:
                break
    return kept[:seed_count]


def select_seeds(
    cells: Cells, indices: Ints, llrs: Floats, width_rad: float, max_count: int, min_llr: float
) -> Ints:
    """Return event indices of up to `max_count` separated seeds above `min_llr`, best first."""
    pool_size = min(20 * max_count, len(llrs))
    min_llr = max(min_llr, np.partition(llrs, -pool_size)[-pool_size])
    passing = np.flatnonzero(llrs >= min_llr)
    ranked = indices[passing[np.argsort(-llrs[passing], kind="stable")]]
    return cells.order[select_separated(cells, ranked, width_rad, max_count)]
