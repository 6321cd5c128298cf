"""The coverage of 90% upper limits.

Each dataset is simulated independently, with a Poisson number of source events, and is treated as
real data: the study scrambles it and takes its injection templates from it.
Takes about 2 CPU-minutes.
"""

import argparse

import numpy as np

from skysift.analysis.study.sensitivity import sensitivity
from skysift.simulation.simulate import simulate

EVENTS, MEANS, AT = 4000, (4, 10), (40, -30)
STUDY = {"trials": 500, "check_trials": 0, "precision": 0.1, "sigma": 2, "progress": False}


def compute_upper_limit(mean, seed):
    count = np.random.default_rng([seed, 1]).poisson(mean)
    events = simulate("antares", EVENTS, f"point:ra={AT[0]},dec={AT[1]},n={count}", seed)
    study = sensitivity(
        events, "em", at=AT, no_energy=True, upper_limits=True, seed=seed, workers=1, **STUDY
    )
    return study.find(goal="upper limit").events


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, default=100, help="for each mean")
    dataset_count = parser.parse_args().datasets
    print("| True mean | Datasets | Covered | Median limit |\n|---|---|---|---|")
    for mean_index, mean in enumerate(MEANS):
        limits = np.array(
            [
                compute_upper_limit(mean, 100_000 * mean_index + index)
                for index in range(dataset_count)
            ]
        )
        coverage = np.mean(limits >= mean)
        error = np.sqrt(coverage * (1 - coverage) / dataset_count)
        print(
            f"| {mean} | {dataset_count} | {coverage:.1%} ± {error:.1%} | "
            f"{np.median(limits):.1f} |",
            flush=True,
        )
        assert coverage > 0.9 - 3 * np.sqrt(0.9 * 0.1 / dataset_count)


if __name__ == "__main__":
    main()
