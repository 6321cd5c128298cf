"""The detector, and the hits that tracks, showers and optical noise leave in it."""

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import fast_kernel
from skysift.selection.hits import (
    CHARGE,
    COS_CHERENKOV,
    LIGHT_M_PER_NS,
    MODULE,
    NS_PER_M_IN_WATER,
    SIN_CHERENKOV,
    TIME,
    Hits,
)
from skysift.selection.toy.particles import Particles
from skysift.sky.geometry import TURN, to_unit_vectors

STRINGS_M = [
    (65.0 * (i - 1.5), 65.0 * (j - 1.5))
    for i in range(4)
    for j in range(4)
    if i in (1, 2) or j in (1, 2)
]
STOREYS_M = np.array([(x, y, 14.5 * (k - 12)) for x, y in STRINGS_M for k in range(25)])
#: Three tubes on each storey look 45 deg below the horizon. Storeys are rotated against each other.
TUBE_AXES = to_unit_vectors(
    (2.4 * np.arange(len(STOREYS_M))[:, None] + TURN / 3 * np.arange(3)).ravel(), -np.pi / 4
)

#: Photons per metre of bare track, times a tube's area (m^2) and mean efficiency.
YIELD_M = 3.5e4 * 0.044 * 0.16
ABSORPTION_M = 55.0
SCATTERING_M = 55.0
JITTER_NS = 1.5
GATE_NS = 25.0
CHARGE_SPREAD = 0.3
SATURATION = 20.0
NOISE_KHZ = (60.0, 120.0)
WINDOW_NS = (-1200.0, 1500.0)
HITS_PER_TUBE = 2
_MAX_PHOTONS_PER_TUBE = 48


def simulate_hits(rng: np.random.Generator, particles: Particles) -> Hits:
    """Each primary's hits. It has none unless three storeys detect two photons each."""
    count = len(particles.direction)
    rows = np.empty((count * len(TUBE_AXES) * HITS_PER_TUBE, 6))
    starts = np.zeros(count + 1, np.int64)
    first_emitter = np.searchsorted(particles.primary, np.arange(count + 1))
    _simulate_events(rng, particles.emitters, first_emitter, STOREYS_M, TUBE_AXES, rows, starts)
    return Hits(rows[: starts[-1]].copy(), starts)


@fast_kernel
def _record_photon(times: Floats, counts: Ints, tube: int, time: float) -> None:
    if counts[tube] < _MAX_PHOTONS_PER_TUBE:
        times[tube, counts[tube]] = time
        counts[tube] += 1
    else:
        times[tube, 0] = min(times[tube, 0], time)


@fast_kernel
def _propagate_light(
    rng: np.random.Generator,
    emitter: Floats,
    storeys: Floats,
    axes: Floats,
    times: Floats,
    counts: Ints,
) -> None:
    ux, uy, uz, length, strength = emitter[3], emitter[4], emitter[5], emitter[7], emitter[8]
    # One Poisson process runs through all the storeys, so a storey without photons costs nothing.
    next_arrival = -np.log(1 - rng.random())
    for storey in range(len(storeys)):
        x, y = storeys[storey, 0] - emitter[0], storeys[storey, 1] - emitter[1]
        z = storeys[storey, 2] - emitter[2]
        along, squared = x * ux + y * uy + z * uz, x * x + y * y + z * z
        if length > 0:
            across = np.sqrt(max(squared - along * along, 0.1))
            path = across / SIN_CHERENKOV
            emitted = along - path * COS_CHERENKOV
            if emitted < 0 or emitted > length:
                continue
            density = 1 / (TURN * across * SIN_CHERENKOV)
        else:
            path, emitted = np.sqrt(max(squared, 0.1)), 0.0
            # Peaked at the Cherenkov angle, over an isotropic tenth; it integrates to one.
            peak = np.exp(-abs(along / path - COS_CHERENKOV) / 0.15) / 0.273
            density = (0.9 * peak + 0.05) / (TURN * path * path)
        mean = 3 * YIELD_M * strength * density * np.exp(-path / ABSORPTION_M)
        next_arrival -= min(mean, 6.0 * _MAX_PHOTONS_PER_TUBE)
        while next_arrival < 0:
            next_arrival -= np.log(1 - rng.random())
            tube = 3 * storey + int(3 * rng.random())
            cos_incidence = (emitted * ux - x) * axes[tube, 0] + (emitted * uy - y) * axes[tube, 1]
            cos_incidence = (cos_incidence + (emitted * uz - z) * axes[tube, 2]) / path
            time = emitter[6] + emitted / LIGHT_M_PER_NS + path * NS_PER_M_IN_WATER
            if rng.random() > np.exp(-path / SCATTERING_M):
                # Mostly forward, with a long tail. A later photon's direction is more diffuse.
                delay = np.log(1 - rng.random()) ** 2
                time += (2 + 0.15 * path) * delay
                cos_incidence /= 1 + 0.3 * delay
            if rng.random() < (cos_incidence + 0.6) / 1.6:
                _record_photon(times, counts, tube, time)


@fast_kernel
def _simulate_events(
    rng: np.random.Generator,
    emitters: Floats,
    first_emitter: Ints,
    storeys: Floats,
    axes: Floats,
    rows: Floats,
    starts: Ints,
) -> None:
    times = np.empty((len(axes), _MAX_PHOTONS_PER_TUBE))
    hit_count = 0
    for event in range(len(starts) - 1):
        counts = np.zeros(len(axes), np.int64)
        for emitter in range(first_emitter[event], first_emitter[event + 1]):
            _propagate_light(rng, emitters[emitter], storeys, axes, times, counts)
        storey_count = 0
        for tube in range(0, len(axes), 3):
            storey_count += counts[tube] + counts[tube + 1] + counts[tube + 2] >= 2
        if storey_count >= 3:
            rate_khz = NOISE_KHZ[0] + (NOISE_KHZ[1] - NOISE_KHZ[0]) * rng.random()
            time = WINDOW_NS[0]
            while time < WINDOW_NS[1]:
                time -= np.log(1 - rng.random()) * 1e6 / (rate_khz * len(axes))
                _record_photon(times, counts, int(len(axes) * rng.random()), time)
            for tube in range(len(axes)):
                gate_end = -np.inf
                for _ in range(min(HITS_PER_TUBE, counts[tube])):
                    first, photons = np.inf, 0
                    for k in range(counts[tube]):
                        if gate_end < times[tube, k] < first:
                            first = times[tube, k]
                    gate_end = first + GATE_NS
                    for k in range(counts[tube]):
                        photons += first <= times[tube, k] <= gate_end
                    if photons:
                        for axis in range(3):
                            rows[hit_count, axis] = storeys[tube // 3, axis]
                        charge = photons + CHARGE_SPREAD * photons**0.5 * rng.standard_normal()
                        rows[hit_count, TIME] = first + JITTER_NS * rng.standard_normal()
                        rows[hit_count, CHARGE] = min(max(charge, 0.3), SATURATION)
                        rows[hit_count, MODULE] = tube // 3
                        hit_count += 1
        starts[event + 1] = hit_count
