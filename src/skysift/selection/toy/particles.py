"""Neutrinos and muon bundles, and the tracks and showers that they produce in the water."""

from dataclasses import dataclass

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.selection.hits import LIGHT_M_PER_NS
from skysift.sky.geometry import (
    TURN,
    apply_offset,
    compute_tangent_axes,
    to_angles,
    to_unit_vectors,
)

ENERGY_RANGE_GEV = (1e2, 1e7)
#: Particles cross a disc of this radius, and emit within this distance of it.
TARGET_RADIUS_M = 280.0
HALF_PATH_M = 350.0
#: A muon loses IONISATION + RADIATION * E per metre of water.
IONISATION_GEV_PER_M = 0.26
RADIATION_PER_M = 3.6e-4
#: A shower emits as much light as this length of bare muon track.
TRACK_M_PER_GEV = 4.5
MIN_LOSS_FRACTION = 1e-3
EARTH_NUCLEONS_PER_CM2 = 1.27e9 * 5.5 * 6.022e23


@dataclass(frozen=True)
class Particles:
    """A batch of primaries, and their emitters in order of primary.

    An emitter is a row of start (3), direction (3), time, length and strength. A track's strength
    is its light over a bare muon's. A shower has length 0, and its strength is in metres of track.
    """

    direction: Floats
    energy_gev: Floats
    emitters: Floats
    primary: Ints


def compute_range_m(energy_gev: Floats) -> Floats:
    return np.log1p(energy_gev * RADIATION_PER_M / IONISATION_GEV_PER_M) / RADIATION_PER_M


def compute_cross_section_cm2(energy_gev: Floats) -> Floats:
    """Charged current: linear in energy, turning over to the power 0.36 near 10 TeV."""
    return 0.5e-38 * energy_gev / (1 + energy_gev / 3e4) ** 0.64


def draw_directions(rng: np.random.Generator, cos_polar: Floats) -> Floats:
    return to_unit_vectors(rng.uniform(0, TURN, len(cos_polar)), np.arcsin(cos_polar))


def simulate_neutrinos(rng: np.random.Generator, direction: Floats, index: float) -> Particles:
    """Charged-current interactions of muon neutrinos, unweighted for a flux of E^-index.

    A neutrino that is not upgoing, or that the Earth absorbs, has no emitters.
    """
    count = len(direction)
    grid = np.geomspace(*ENERGY_RANGE_GEV, 1000)
    target_length_m = compute_range_m(grid) + 2 * HALF_PATH_M
    rate = grid ** (1 - index) * compute_cross_section_cm2(grid) * target_length_m
    cdf = np.append(0, np.cumsum(rate[1:] + rate[:-1]))
    energy = np.interp(rng.uniform(0, cdf[-1], count), cdf, grid)
    depth = compute_cross_section_cm2(energy) * EARTH_NUCLEONS_PER_CM2 * direction[:, 2]
    primary = np.flatnonzero((direction[:, 2] > 0) & (rng.exponential(size=count) > depth))

    neutrino_gev, count = energy[primary], len(primary)
    hadronic = neutrino_gev * rng.beta(0.8, 1.3, count)
    vertex_m = rng.uniform(-compute_range_m(neutrino_gev) - HALF_PATH_M, HALF_PATH_M)
    # The median angle between neutrino and muon is 0.7 deg at 1 TeV.
    width_rad = np.radians(0.7 / 1.177) * (neutrino_gev / 1e3) ** -0.6
    deflection = rng.normal(size=(2, count)) * width_rad
    heading = to_unit_vectors(*apply_offset(*to_angles(direction[primary]), *deflection))
    impact = _draw_offsets(rng, heading, TARGET_RADIUS_M * np.sqrt(rng.random(count)))

    start_m = np.maximum(vertex_m, -HALF_PATH_M)
    remaining_m = compute_range_m(neutrino_gev - hadronic) - (start_m - vertex_m)
    muon_gev = np.expm1(remaining_m * RADIATION_PER_M) * IONISATION_GEV_PER_M / RADIATION_PER_M
    muon_emitters, muon = _simulate_muon_light(rng, impact, heading, start_m, muon_gev)
    near = np.flatnonzero(vertex_m > -HALF_PATH_M)
    vertices = _make_emitters(impact, heading, vertex_m, 0 * vertex_m, hadronic * TRACK_M_PER_GEV)
    emitters, primary = np.vstack([muon_emitters, vertices[near]]), primary[np.append(muon, near)]
    order = np.argsort(primary, kind="stable")
    return Particles(direction, energy, emitters[order], primary[order])


def simulate_bundles(rng: np.random.Generator, count: int) -> Particles:
    """Parallel atmospheric muons, as they are under two kilometres of water."""
    direction = draw_directions(rng, -(rng.random(count) ** (1 / 3.5)))
    axis = _draw_offsets(rng, direction, TARGET_RADIUS_M * np.sqrt(rng.random(count)))
    primary = np.repeat(np.arange(count), np.minimum(rng.zipf(2.5, count), 50))
    heading = direction[primary]
    impact = axis[primary] + _draw_offsets(rng, heading, rng.gamma(2.0, 6.0, len(primary)))
    muon_gev = rng.lognormal(np.log(300.0), 1.3, len(primary))
    start_m = np.full(len(primary), -HALF_PATH_M)
    emitters, muon = _simulate_muon_light(rng, impact, heading, start_m, muon_gev)
    order = np.argsort(primary[muon], kind="stable")
    return Particles(
        direction, np.bincount(primary, muon_gev), emitters[order], primary[muon][order]
    )


def _draw_offsets(rng: np.random.Generator, heading: Floats, distance_m: Floats) -> Floats:
    first, second = compute_tangent_axes(*to_angles(heading))
    angle = rng.uniform(0, TURN, (len(heading), 1))
    return distance_m[:, None] * (first * np.cos(angle) + second * np.sin(angle))


def _make_emitters(
    impact: Floats, heading: Floats, along_m: Floats, length_m: Floats, strength: Floats
) -> Floats:
    start = impact + heading * along_m[:, None]
    return np.column_stack([start, heading, along_m / LIGHT_M_PER_NS, length_m, strength])


def _simulate_muon_light(
    rng: np.random.Generator, impact: Floats, heading: Floats, start_m: Floats, muon_gev: Floats
) -> tuple[Floats, Ints]:
    """Emitters, and the muon of each. Half the radiative loss is smooth; half is in showers,
    whose fraction v of the muon's energy is distributed as 1/v."""
    length_m = np.minimum(compute_range_m(np.maximum(muon_gev, 0)), HALF_PATH_M - start_m)
    brightness = 1 + TRACK_M_PER_GEV * RADIATION_PER_M / 2 * muon_gev
    emitting = np.flatnonzero(length_m > 0)
    tracks = _make_emitters(impact, heading, start_m, length_m, brightness)[emitting]

    losses = rng.poisson(length_m * RADIATION_PER_M / 2 * -np.log(MIN_LOSS_FRACTION))
    muon = np.repeat(np.arange(len(losses)), losses)
    along_m = start_m[muon] + length_m[muon] * rng.random(len(muon))
    strength = muon_gev[muon] * MIN_LOSS_FRACTION ** rng.random(len(muon)) * TRACK_M_PER_GEV
    showers = _make_emitters(impact[muon], heading[muon], along_m, 0 * along_m, strength)
    return np.vstack([tracks, showers]), np.append(emitting, muon)
