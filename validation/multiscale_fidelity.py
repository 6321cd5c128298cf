"""The fast U against the paper's equations over all pairs, at the paper's size (12 minutes)."""

import argparse

from tests.methods.multiscale import datasets
from tests.methods.multiscale.reference import Reference
from tests.public_data import DATA

# N, Q, R and S are computed everywhere. Equation 3 is summed at these points.
COMPARED = slice(None, None, 16)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spacing", type=float, default=0.5)
    spacing = parser.parse_args().spacing
    reference = Reference(spacing)
    samples = {
        name: datasets.read_paper_sample(DATA / path) for name, path in datasets.REAL.items()
    }
    samples |= {name: make() for name, make in datasets.SIMULATED.items()}
    for name, events in samples.items():
        exact = reference.compute_maps(events.ra_rad, events.dec_rad, COMPARED)["U"]
        correlation, ratio = datasets.compare_maps(
            datasets.compute_fast_u(events, spacing)[COMPARED], exact
        )
        print(f"{name:22} correlation {correlation:.4f}, ratio of means {ratio:.3f}", flush=True)


if __name__ == "__main__":
    main()
