"""The time of one EM trial, scrambling included, on one core."""

import numpy as np

import skysift
from benchmarks.timing import measure_baseline_seconds, measure_cpu_seconds
from skysift.background.choose import make_background
from skysift.methods.em import EM
from skysift.simulation.simulate import simulate
from tests.public_data import DATA


def time_trial(background, trials, **settings):
    bound = EM(**settings).bind(background)
    trial_indices = np.arange(trials)
    return (
        measure_cpu_seconds(lambda: bound.score(background.draw(1, trial_indices, bound.needs)))
        / trials
    )


def main():
    samples = {
        "ANTARES, directions only": skysift.read_events(
            DATA / "antares/antares_randomised.txt", columns={"ra": 1, "dec": 2}, angles="rad"
        ),
        "km3, energies and errors": simulate("km3", 13_283, seed=1),
        "IceCube, three seasons": skysift.read_events(*sorted(DATA.glob("icecube_3yr/*events*"))),
    }
    print(f"baseline: {measure_baseline_seconds():.1f} s")
    for name, events in samples.items():
        background, small = make_background(events), len(events) < 100_000
        all_sky_seconds = time_trial(background, 20 if small else 2)
        fixed_seconds = time_trial(background, 1000 if small else 100, at=(40, -30))
        print(
            f"{name}, {len(events):,} events: all sky {all_sky_seconds * 1e3:.1f} ms "
            f"({measure_baseline_seconds() / all_sky_seconds:,.0f}x the baseline's speed), "
            f"fixed point {1 / fixed_seconds:,.0f} trials a second"
        )


if __name__ == "__main__":
    main()
