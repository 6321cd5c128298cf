"""The time of a fit to IceCube's three seasons of 2010 to 2012, with its intervals and contours.

The position has a weak excess, so the fit includes Feldman-Cousins pseudo-experiments.
"""

import time
from tempfile import TemporaryDirectory

import skysift
from tests.public_data import DATA

SEASONS = {"IC79-2010": "IC79", "IC86-2011": "IC86_I", "IC86-2012": "IC86_II"}
SOURCE = "point:ra=40.667,dec=-0.0069"


def time_step(label, function, *arguments, **options):
    start = time.process_time()
    value = function(*arguments, **options)
    print(f"| {label} | {time.process_time() - start:.1f} |", flush=True)
    return value


def main():
    print("| Step | CPU seconds |\n|---|---|")
    paths = [DATA / f"icecube_3yr/{season}-events.txt.gz" for season in SEASONS]
    events = time_step("Read 334,677 events", skysift.read_events, *paths)
    dataset = time_step(
        "Read the smearing table and the uptimes",
        skysift.Dataset,
        events,
        response=DATA / "icecube_dr2/IC86_smearing.csv.xz",
        effective_area=DATA / "icecube_dr2/IC86_effectiveArea.tab",
        good_time_intervals=[DATA / f"icecube_10yr/{name}_uptime.csv" for name in SEASONS.values()],
    )
    fit = time_step("Fit, first call", skysift.fit_source, dataset, SOURCE)
    assert fit.valid and fit.contours and fit.interval_method == "feldman-cousins"
    with TemporaryDirectory() as directory:
        time_step("Save the files and figures", fit.save, directory)


if __name__ == "__main__":
    main()
