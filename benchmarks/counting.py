"""The time of one trial of grid, cone, tophat and twopoint on one core, scrambling included.

Pair counts are checked against TreeCorr's exact ones, and timed beside them, if it is installed.
"""

import importlib.util
import time

import numpy as np

import skysift
from benchmarks.timing import measure_cpu_seconds
from skysift.background.choose import make_background
from skysift.methods.cone import Cone
from skysift.methods.counting.sizes import compute_mean_level
from skysift.methods.grid import Grid
from skysift.methods.tophat import TopHat
from skysift.methods.twopoint import TwoPoint
from skysift.methods.twopoint.pairs import count_pairs, plan_pairs
from tests.public_data import DATA

# TreeCorr's settings. Its Euclidean metric is the faster, and takes chords where Arc takes angles.
BINNINGS = {
    "180 bins of 1 deg": ("Arc", "Linear", 0, np.pi, 180),
    "30 bins of 1 deg": ("Arc", "Linear", 0, np.pi / 6, 30),
    "180 equal bins of chord": ("Euclidean", "Linear", 0, 2, 180),
    "30 logarithmic bins, 0.1 to 180 deg": ("Euclidean", "Log", np.radians(0.1), 2, 30),
    "30 logarithmic bins, 0.1 to 45 deg": ("Euclidean", "Log", np.radians(0.1), 0.7654, 30),
}


def report(name, background, method, trials):
    bound, trial_indices = method.bind(background), np.arange(trials)
    seconds = (
        measure_cpu_seconds(lambda: bound.score(background.draw(1, trial_indices, bound.needs)))
        / trials
    )
    print(f"{name}: {seconds * 1e3:.3g} ms a trial, {1 / seconds:,.0f} a second")


def compare_with_treecorr(events):
    import treecorr

    directions = events.ra_rad[None], events.dec_rad[None]
    level = compute_mean_level(make_background(events).density())
    for name, (metric, spacing, low, high, bins) in BINNINGS.items():
        start = time.process_time()
        peer = treecorr.NNCorrelation(
            metric=metric, bin_type=spacing, min_sep=low, max_sep=high, nbins=bins, bin_slop=0
        )
        catalog = treecorr.Catalog(
            ra=directions[0][0], dec=directions[1][0], ra_units="rad", dec_units="rad"
        )
        peer.process(catalog, num_threads=1)
        peer_seconds = time.process_time() - start
        edges = np.append(peer.left_edges[0], peer.right_edges)
        angles = edges if metric == "Arc" else 2 * np.arcsin(np.minimum(edges / 2, 1))
        plan = plan_pairs(angles, len(events), level)
        seconds = measure_cpu_seconds(lambda plan=plan: count_pairs(*directions, plan))
        pairs = np.diff(count_pairs(*directions, plan)[0])
        print(
            f"pairs, {name}: {seconds * 1e3:.0f} ms, TreeCorr {peer_seconds:.2f} s "
            f"({peer_seconds / seconds:.0f} times); {pairs.sum():,} pairs, "
            f"{np.count_nonzero(pairs != peer.npairs)} bins differ"
        )


def main():
    antares = skysift.read_events(
        DATA / "antares/antares_randomised.txt", columns={"ra": 1, "dec": 2}, angles="rad"
    )
    icecube = skysift.read_events(*sorted(DATA.glob("icecube_3yr/*events*")))
    for events, trials in (
        (skysift.simulate("antares", 300, seed=1), 400),
        (antares, 10),
        (icecube, 1),
    ):
        background = make_background(events)
        for method in Grid, Cone:
            name = f"{method.name}, {len(events):,} events"
            report(f"{name}, all sky", background, method(), trials)
            report(f"{name}, fixed point", background, method(at=(40, -30)), 50 * trials)
    report("twopoint, 13,283 events", make_background(antares), TwoPoint(), 5)
    report("tophat, 13,283 events", make_background(antares), TopHat(), 2)

    auger = skysift.read_events(next(DATA.glob("auger/*.dat")))
    background = make_background(auger, exposure="latitude=-35.2,max_zenith=80")
    report("tophat, the full Auger scan", background, TopHat(energy_threshold="32:80:1"), 10)

    if importlib.util.find_spec("treecorr"):
        compare_with_treecorr(skysift.simulate("antares", 13_000, seed=1))
    else:
        print("TreeCorr is not installed, so pair counts are not compared.")


if __name__ == "__main__":
    main()
