"""Coverage of the EM search's error ellipses on simulated sources."""

import argparse

import numpy as np

from skysift.background.choose import make_background
from skysift.methods.em import EM
from skysift.simulation.simulate import simulate
from skysift.sky.geometry import compute_tangent_axes, to_unit_vectors

POSITIONS = [(0, -86)] + [(ra, dec) for dec in (-60, -35, -10) for ra in range(0, 360, 45)]
DIRECTIONS_ONLY = {"no_errors": True, "no_energy": True}
CASES = [
    ("km3", "point:n=6", {}),
    ("km3", "point:n=30", {}),
    ("km3", "point:n=12", {"no_energy": True}),
    ("km3", "point:n=12", DIRECTIONS_ONLY),
    ("km3", "point:n=100", DIRECTIONS_ONLY),
    ("antares", "point:n=15", DIRECTIONS_ONLY),
    ("antares", "gauss:sigma=2,n=80", DIRECTIONS_ONLY),
    ("km3", "gauss:sigma=1,n=20", {}),
]


def compute_ellipse_distance(candidate, ra_deg, dec_deg):
    """The distance of a direction from a candidate, in units of its 68% ellipse."""
    axes = compute_tangent_axes(*np.radians([candidate.ra_deg, candidate.dec_deg]))
    east, north = np.degrees(np.array(axes) @ to_unit_vectors(*np.radians([ra_deg, dec_deg])))
    angle = np.radians(candidate.details["error_angle_deg"])
    along = (east * np.sin(angle) + north * np.cos(angle)) / candidate.details["error_major_deg"]
    across = (east * np.cos(angle) - north * np.sin(angle)) / candidate.details["error_minor_deg"]
    return np.hypot(along, across)


def measure_coverage(detector, source, settings, dataset_count, first_seed=0):
    """For each source with a candidate within 3 deg: whether it is in the two ellipses."""
    inside = []
    for seed in range(dataset_count):
        sources = [f"{source},ra={ra},dec={dec}" for ra, dec in POSITIONS]
        background = make_background(simulate(detector, 13_283, sources, first_seed + seed))
        candidates = EM(**settings).bind(background).examine(background.observed()).candidates
        vectors = to_unit_vectors(*np.radians([(c.ra_deg, c.dec_deg) for c in candidates]).T)
        for position in POSITIONS:
            near = np.flatnonzero(
                vectors @ to_unit_vectors(*np.radians(position)) > np.cos(np.radians(3))
            )
            if len(near):
                best = candidates[near[0]]
                if best.details["error_major_deg"] is None:
                    continue
                distance = compute_ellipse_distance(best, *position)
                inside.append((distance <= 1, distance <= best.details["error_95_scale"]))
    return np.array(inside)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, default=40)
    dataset_count = parser.parse_args().datasets
    for case, (detector, source, settings) in enumerate(CASES):
        inside = measure_coverage(
            detector, source, settings, dataset_count, first_seed=case * dataset_count
        )
        print(
            f"{detector:8}{source:20}{' '.join(settings):20}found {len(inside):5} of "
            f"{dataset_count * len(POSITIONS)}, in the 68% ellipse {inside[:, 0].mean():.1%}, "
            f"in the 95% ellipse {inside[:, 1].mean():.1%}",
            flush=True,
        )
