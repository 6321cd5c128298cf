"""The coverage of the likelihood's position contours."""

import numpy as np
from matplotlib.path import Path

from skysift import simulate
from skysift.background.choose import make_background
from skysift.methods.likelihood import Likelihood

DATASET_COUNT = 300
CASES = ("point:n=15", 0), ("gauss:sigma=4.5,n=90", 4.5)
RA_DEG, DEC_DEG = 180.0, -30.0


def main():
    for source, width_deg in CASES:
        method = Likelihood(source_width=width_deg, no_energy=True, nside=1)
        covered = {68: [], 95: []}
        for seed in range(DATASET_COUNT):
            events = simulate("km3", 5000, [f"{source},ra={RA_DEG},dec={DEC_DEG}"], seed=seed)
            background = make_background(events, scramble="ra")
            details = method.bind(background).examine(background.observed()).candidates[0].details
            for level, outcomes in covered.items():
                contour = details.get(f"contour_{level}_deg")
                outcomes.append(bool(contour) and Path(contour).contains_point((RA_DEG, DEC_DEG)))
        print(
            source,
            *(f"{level}% contour: {np.mean(values):.1%}" for level, values in covered.items()),
        )


if __name__ == "__main__":
    main()
