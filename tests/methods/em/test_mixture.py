import math

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import expon, multivariate_normal

from skysift.methods.em.ellipse import get_inverse_shape
from skysift.methods.em.fitting import allocate_window, move_tangent_point
from skysift.methods.em.mixture import Gaussian, Model, compute_log_prior, run_em_step
from skysift.sky.geometry import (
    apply_offset,
    compute_separation_rad,
    compute_tangent_axes,
    to_unit_vectors,
)

DEGREE = math.radians(1)
COUNT, EVENT_COUNT = 60, 200.0


def make_problem(seed, fit_position=True, variance_weight=0.0):
    """Return a window with a cluster, duplicates and unknown energies, a model and a start."""
    rng = np.random.default_rng(seed)
    window = allocate_window(COUNT)
    offsets = np.r_[rng.normal(0.1, (0.2, 0.5), (15, 2)), rng.uniform(-4, 4, (COUNT - 15, 2))]
    window.east[:], window.north[:] = offsets.round(1).T * DEGREE
    window.background[:] = rng.uniform(0.5, 1, COUNT) / DEGREE**2
    window.precision[:] = rng.lognormal(0, 0.5, COUNT)
    window.hardness[:] = rng.exponential(2, COUNT) * (rng.random(COUNT) < 0.8)
    variances = (np.array([0.1, 3, 0.4]) * DEGREE) ** 2
    model = Model(*variances.tolist(), variance_weight, 8.0, 3.0, 2.0, 0.0, fit_position, True, 1.0)
    east, north = rng.normal(0, 0.3 * DEGREE, 2).tolist()
    variance = (rng.uniform(0.1, 2) * DEGREE) ** 2
    return window, model, Gaussian(rng.uniform(1, 30), east, north, variance, 1.25, 0.5, 1.0, 2.0)


def compute_reference_llr(window, gaussian):
    covariance = gaussian.variance * np.linalg.inv(get_inverse_shape(gaussian))
    llr = (EVENT_COUNT - COUNT) * math.log(1 - gaussian.n_signal / EVENT_COUNT)
    for _, x, y, background, precision, hardness, _ in zip(*window, strict=True):
        signal = multivariate_normal.pdf((x, y), gaussian[1:3], covariance / precision)
        if hardness:
            signal *= expon.pdf(hardness, scale=gaussian.hardness) / expon.pdf(hardness)
        llr += math.log(
            1 - gaussian.n_signal / EVENT_COUNT + gaussian.n_signal * signal / background
        )
    return llr


@pytest.mark.parametrize("seed", range(3))
def test_llr_matches_reference(seed):
    window, model, gaussian = make_problem(seed)
    llr, _ = run_em_step(window, COUNT, EVENT_COUNT, model, gaussian)
    assert llr == pytest.approx(compute_reference_llr(window, gaussian), abs=1e-7)


@pytest.mark.parametrize("fit_position", [True, False])
@pytest.mark.parametrize("variance_weight", [0.0, 10.0])
def test_objective_never_decreases(fit_position, variance_weight):
    for seed in range(50):
        window, model, gaussian = make_problem(seed, fit_position, variance_weight)
        start, values = gaussian, []
        for _ in range(40):
            llr, updated = run_em_step(window, COUNT, EVENT_COUNT, model, gaussian)
            values.append(llr + compute_log_prior(model, gaussian))
            gaussian = updated
            assert model.min_variance <= gaussian.variance <= model.max_variance
        assert np.diff(values).min() > -1e-8
        assert values[-1] > values[0]
        assert (gaussian[1:3] != start[1:3]) == fit_position


def test_converged_fit_matches_bfgs():
    window, model, gaussian = make_problem(1)
    for _ in range(300):
        _, gaussian = run_em_step(window, COUNT, EVENT_COUNT, model, gaussian)

    def compute_cost(change):
        xx, xy = gaussian.xx * math.exp(change[4]), gaussian.xy + change[5]
        other = Gaussian(
            gaussian.n_signal * math.exp(change[0]),
            *(np.array(gaussian[1:3]) + change[1:3] * DEGREE).tolist(),
            gaussian.variance * math.exp(change[3]),
            *(float(xx), float(xy), float((1 + xy**2) / xx)),
            gaussian.hardness * math.exp(change[6]),
        )
        return -run_em_step(window, COUNT, EVENT_COUNT, model, other)[0] - compute_log_prior(
            model, other
        )

    assert minimize(compute_cost, np.full(7, 0.05)).fun == pytest.approx(
        compute_cost(np.zeros(7)), abs=1e-5
    )


@pytest.mark.parametrize("dec_deg", [0, 50, 89.8, -89.9, -90])
def test_moving_the_tangent_point_preserves_the_ellipse(dec_deg):
    def get_major_axis(ra, dec, gaussian):
        return np.linalg.eigh(get_inverse_shape(gaussian))[1][:, 0] @ np.array(
            compute_tangent_axes(ra, dec)
        )

    ra, dec = 6.28, math.radians(dec_deg)
    gaussian = Gaussian(5.0, 0.004, 0.006, 1e-4, 1.25, 0.5, 1.0, 1.0)
    moved = move_tangent_point(ra, dec, gaussian)
    assert compute_separation_rad(*moved[:2], *apply_offset(ra, dec, 0.004, 0.006)) < 1e-7
    assert abs(get_major_axis(*moved) @ get_major_axis(ra, dec, gaussian)) == pytest.approx(
        1, abs=1e-4
    )
    assert abs(get_major_axis(*moved) @ to_unit_vectors(*moved[:2])) < 1e-12
