"""A flare trial in IC86-2012 at TXS 0506+056, beside SkyLLH's. SkyLLH must be on PYTHONPATH."""

import tempfile
import time
from dataclasses import replace

import numpy as np
from skyllh.analyses.i3.publicdata_ps import time_dependent_ps as recipe
from skyllh.core.config import Config
from skyllh.core.random import RandomStateService
from skyllh.datasets.i3.PublicData_14y_ps import create_dataset_collection

import skysift
from benchmarks.flare import print_trial_time
from tests.public_data import TXS_POSITION
from validation import icecube_dr2
from validation import likelihood_peer as peer

TRIAL_COUNT, START_MJD = 3, 56000


def measure_skyllh_seconds(events, directory):
    peer.write_response(directory)
    peer.write_events(directory, events)
    config = Config()
    config["repository"]["download_from_origin"] = False
    config.set_ncpu(1)
    dataset = create_dataset_collection(config, base_path=directory)["IC86_II"]
    profile = {"mu": START_MJD + 180, "sigma": 60}
    source = peer.make_source(*TXS_POSITION)
    analysis = recipe.create_analysis(config, [dataset], source, gauss=profile)
    rss, start = RandomStateService(seed=1), time.process_time()
    for _ in range(TRIAL_COUNT):
        recipe.do_trial_with_em(analysis, rss, gauss=profile)
    return (time.process_time() - start) / TRIAL_COUNT


def main():
    events = skysift.read_events(icecube_dr2.EVENTS)
    # SkyLLH's trials draw times from the uptime that `write_response` gives it.
    mjd = START_MJD + np.random.default_rng(1).uniform(0, peer.LIVETIME_DAYS, len(events))
    dataset = skysift.Dataset(
        replace(events, mjd=mjd), response=icecube_dr2.SMEARING, effective_area=icecube_dr2.AREA
    )
    for profile in "box", "gaussian":
        method = skysift.Flare(at=TXS_POSITION, time_profile=profile)
        print_trial_time(f"skysift, {profile}", dataset, method, 50)
    with tempfile.TemporaryDirectory() as directory:
        print(f"SkyLLH: {1e3 * measure_skyllh_seconds(events, directory):.0f} ms")


if __name__ == "__main__":
    main()
