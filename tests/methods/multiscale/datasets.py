"""The datasets on which the fast search is compared with the reference."""

import numpy as np

from skysift import Events, read_events, simulate
from skysift.background.choose import make_background
from skysift.methods.multiscale.pipeline import Pipeline


def drop_times(events):
    """The reference takes its expectation along each row, as scrambling in RA does."""
    return Events(events.ra_deg, events.dec_deg)


def read_paper_sample(path):
    return read_events(path, columns={"ra": 1, "dec": 2}, angles="rad")


SIMULATED = {
    "100 events": lambda: simulate("antares", 100, seed=1),
    "300,000 events": lambda: simulate("icecube", 300_000, seed=2),
    "source on a pole": lambda: simulate(
        "antares", 13_000, ["gauss:ra=0,dec=-90,sigma=3,n=80"], seed=3
    ),
    "source across RA = 0": lambda: simulate(
        "antares", 13_000, ["box:ra=0,dec=-20,width=20,height=20,n=120"], seed=4
    ),
}
REAL = {
    "ANTARES": "antares/antares_randomised.txt",
    "IC40": "icecube_ic40/IceCube40_publicData.txt",
}


def compute_fast_u(events, spacing):
    pipeline = Pipeline(make_background(drop_times(events)), spacing)
    return pipeline.synthesize(pipeline.compute_u_coefficients(events.ra_rad, events.dec_rad))


def compare_maps(fast, exact):
    """The correlation of two maps, and the ratio of their means."""
    return np.corrcoef(fast, exact)[0, 1], fast.mean() / exact.mean()
