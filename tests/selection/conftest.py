import numpy as np
import pytest
from astropy.table import Table

from skysift.sky.geometry import apply_offset


def simulate_labelled_table(count=1500, seed=0):
    rng = np.random.default_rng(seed)
    label = rng.random(count) < 0.5
    columns = {"near": rng.normal(2.0 * label), "far": rng.normal(1.0 * label)}
    return Table(columns | {"noise": rng.normal(size=count), "kind": label.astype(int)})


def simulate_fitted_table(count=3000, seed=0):
    """Two fits with Gaussian errors of known widths. The second fails in a tenth of events."""
    rng = np.random.default_rng(seed)
    azimuth, elevation = rng.uniform(0, 2 * np.pi, count), np.arcsin(rng.uniform(-1, 1, count))
    table = Table({"zenith": 90 - np.degrees(elevation), "azimuth": np.degrees(azimuth)})
    for name in "ab":
        width = table[f"{name}_width"] = 10 ** rng.uniform(-1, 1, count)
        moved = apply_offset(azimuth, elevation, *rng.normal(size=(2, count)) * np.radians(width))
        table[f"{name}_zen"], table[f"{name}_azi"] = 90 - np.degrees(moved[1]), np.degrees(moved[0])
    table["b_zen"][rng.random(count) < 0.1] = -999
    return table


@pytest.fixture(scope="session")
def make_labelled_table():
    return simulate_labelled_table


@pytest.fixture(scope="session")
def make_fitted_table():
    return simulate_fitted_table
