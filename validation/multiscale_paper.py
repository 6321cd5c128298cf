"""The paper's significance and its examples (15 CPU-minutes)."""

import argparse

import numpy as np

from skysift import read_events, simulate
from skysift.background.choose import make_background
from skysift.methods.multiscale import Multiscale
from skysift.sky.geometry import compute_separation_rad
from skysift.sky.healpix import compute_pixel_centres
from skysift.stats.sigma import convert_p_to_two_sided_sigma
from skysift.stats.significance import assess
from skysift.trials.run import run_trials
from skysift.trials.scorer import Scorer
from tests.public_data import DATA

PAPER_SIZE = 13_312
EXAMPLE_COUNT = 10


def examine_simulation(source, seed):
    background = make_background(simulate("antares", 12_000, source, seed=seed))
    bound = Multiscale().bind(background)
    return bound.examine(background.observed(bound.needs))


def report_examples():
    ra_rad, dec_rad = compute_pixel_centres(128)
    points = {12: 40, 18: 220}
    distances = {
        count: np.degrees(compute_separation_rad(ra_rad, dec_rad, *np.radians([ra, -70])))
        for count, ra in points.items()
    }
    in_box = (np.abs(np.degrees(dec_rad) + 45) < 10) & (np.abs(np.degrees(ra_rad) - 40) < 14)
    for seed in range(EXAMPLE_COUNT):
        u = examine_simulation(
            [f"point:ra={ra},dec=-70,n={n}" for n, ra in points.items()], seed
        ).maps["U"]
        peaks = [u[distance < 1].max() for distance in distances.values()]
        elsewhere = u[np.minimum(*distances.values()) > 3].max()
        box = examine_simulation(["box:ra=40,dec=-45,width=20,height=20,n=120"], seed)
        covered = np.mean(box.maps["CLUSTERS_0.75"][in_box] == 1)
        print(
            f"seed {seed}: U is {peaks[0]:.0f} and {peaks[1]:.0f} at the sources of 12 and 18,"
            f" at most {elsewhere:.0f} elsewhere; the largest cluster has"
            f" {box.candidates[0].score:.0f} points and covers {covered:.0%} of the box",
            flush=True,
        )


def report_significance(trials, workers):
    path = DATA / "antares" / "antares_randomised.txt"
    events = read_events(path, columns={"ra": "1", "dec": "2", "mjd": "3:unix"}, angles="rad")
    background = make_background(events)
    print(*background.describe())
    scores = run_trials(Scorer(background, [Multiscale()]), 1, range(trials), workers)
    p_post = assess(np.array([PAPER_SIZE, 0.0]), scores.T).p_post
    print(
        f"largest cluster at beta 0.75: median {np.median(scores[:, 0]):.0f} points, "
        f"{np.sum(scores[:, 0] >= PAPER_SIZE)} of {trials} trials reach {PAPER_SIZE}; "
        f"post-trial p = {p_post:.4f}, {convert_p_to_two_sided_sigma(p_post):.2f} sigma two-sided"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=3000)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    report_examples()
    report_significance(arguments.trials, arguments.workers)
