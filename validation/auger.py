"""The Pierre Auger Collaboration's Centaurus excess (arXiv:2206.13492), from its public events.

Run as ``python -m validation.auger [TRIALS]``, with the number of trials of the blind scan.
"""

import sys

import numpy as np

import skysift
from skysift.sky.geometry import compute_separation_rad
from tests.public_data import DATA

CENTAURUS_A_DEG = 201.37, -43.02
PUBLISHED_OBSERVED, PUBLISHED_EXPECTED = 215, 152.0


def report_best_window(name, events, trials, **settings):
    result = skysift.search(
        events, "tophat", exposure="latitude=-35.2,max_zenith=80", trials=trials, seed=1, **settings
    )
    best = result.candidates[0]
    print(
        f"{name}: RA {best.ra_deg:.1f}, Dec {best.dec_deg:.1f}, radius {best.radius_deg:g} deg, "
        f"E >= {best.details['energy_threshold']:g} EeV: {best.n_observed} observed, "
        f"{best.n_expected:.2f} expected, binomial p {best.details['binomial_p']:.2g}, "
        f"Li-Ma {best.details['li_ma_sigma']:.2f} sigma; post-trial p {result.p_post:.2g} "
        f"({result.exceeding} of {trials:,} trials)"
    )
    return best


def main(trials=1000):
    events = skysift.read_events(next(DATA.glob("auger/*.dat")))
    scan = {"radius": "1:30:1", "energy_threshold": "32:80:1"}
    fixed = report_best_window(
        "Published window", events, 1000, at=CENTAURUS_A_DEG, radius=27, energy_threshold=38
    )
    report_best_window("Scan at Centaurus A", events, 100 * trials, at=CENTAURUS_A_DEG, **scan)
    blind = report_best_window("Blind scan", events, trials, **scan)
    offset_deg = np.degrees(
        compute_separation_rad(*np.radians([blind.ra_deg, blind.dec_deg, *CENTAURUS_A_DEG]))
    )
    print(f"The blind scan's best centre is {offset_deg:.1f} deg from Centaurus A.")
    agrees = (
        fixed.n_observed == PUBLISHED_OBSERVED and abs(fixed.n_expected - PUBLISHED_EXPECTED) <= 1
    )
    if not (agrees and offset_deg < blind.radius_deg):
        sys.exit("This is not the published result.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
