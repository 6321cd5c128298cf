"""One Gaussian source mixed into a fixed background, and the E and M steps that fit it.

With N events, of which the source has n, the likelihood ratio to the background alone is

    prod_i [1 - n / N + n S_i / b_i]

S_i is a Gaussian of covariance ``variance * shape / precision_i`` in the tangent plane, times the
ratio of the source's energy density to the background's, and b_i is in events per steradian.
"""

import math
from typing import NamedTuple

from skysift.arrays import Floats, Ints
from skysift.jit import fast_kernel, inlined, kernel


class Model(NamedTuple):
    """The bounds and priors of a fit. A prior's weight is a number of pseudo-events."""

    min_variance: float
    max_variance: float
    prior_variance: float
    variance_weight: float
    roundness_weight: float
    prior_hardness: float
    hardness_weight: float
    #: Added to the penalised log likelihood: the log odds of this model.
    log_odds: float
    fit_position: bool
    #: Whether each event's covariance is scaled by its angular error (`precision`).
    uses_errors: bool
    #: The factor by which the events' angular errors widen the component's support.
    error_spread: float


class Gaussian(NamedTuple):
    """The fitted parameters of one mixture component, in a tangent plane."""

    n_signal: float
    east: float
    north: float
    #: The square root of the covariance's determinant.
    variance: float
    #: The inverse of the shape, whose determinant is 1.
    xx: float
    xy: float
    yy: float
    #: The mean of -ln(fraction of background events of higher energy), which is 1 for background.
    hardness: float


class Window(NamedTuple):
    """A buffer for the events near a component. A hardness of 0 means an unknown energy."""

    event_index: Ints
    east: Floats
    north: Floats
    background: Floats
    precision: Floats
    hardness: Floats
    #: Written by `run_em_step`: each event's posterior odds of belonging to the component.
    odds: Floats


_UNIT_VARIANCE = math.radians(1.0) ** 2
_TAYLOR = tuple(1 / math.factorial(k) for k in range(13, -1, -1))


@inlined
def _exp(exponent: float) -> float:
    """exp to 1e-9 on [-64, 64], and constant below. Unlike libm's, it vectorises."""
    reduced, value = max(exponent, -64.0) * (1 / 64), 0.0
    for k in range(len(_TAYLOR)):
        value = value * reduced + _TAYLOR[k]
    for _ in range(6):
        value *= value
    return value


@inlined
def evaluate_density(window: Window, i: int, theta: Gaussian) -> float:
    """Return n S_i: the component's events per steradian at event `i`, times its energy term."""
    x, y = window.east[i] - theta.east, window.north[i] - theta.north
    precision = window.precision[i] / theta.variance
    exponent = -0.5 * precision * (theta.xx * x * x + 2 * theta.xy * x * y + theta.yy * y * y)
    peak = theta.n_signal * precision * (1 / math.tau)
    hardness, rate = window.hardness[i], 1 / theta.hardness
    return peak * (rate if hardness > 0 else 1.0) * _exp(exponent + hardness * (1 - rate))


@kernel
def compute_log_prior(model: Model, theta: Gaussian) -> float:
    """Return the penalty term that is added to the log likelihood ratio."""
    v_ratio, h_ratio = (
        model.prior_variance / theta.variance,
        model.prior_hardness / theta.hardness,
    )
    log_prior = model.log_odds - model.roundness_weight * (0.5 * (theta.xx + theta.yy) - 1)
    log_prior += model.variance_weight * (math.log(v_ratio) - v_ratio + 1)
    log_prior += model.hardness_weight * (math.log(h_ratio) - h_ratio + 1)
    if model.fit_position:
        # The trials factor scales as 1 / variance. Uncorrected, the narrowest fluctuation wins.
        log_prior += math.log(theta.variance / _UNIT_VARIANCE)
    return log_prior


@fast_kernel
def run_em_step(
    window: Window, count: int, event_count: float, model: Model, theta: Gaussian
) -> tuple[float, Gaussian]:
    """Return the log likelihood ratio of `theta`, and its parameters after one EM step.

    `window` holds `count` of the `event_count` events. The density is taken as 0 at the others.
    """
    null_fraction = 1 - theta.n_signal / event_count
    for i in range(count):
        window.odds[i] = evaluate_density(window, i, theta) / (null_fraction * window.background[i])
    llr, product = event_count * math.log1p(-theta.n_signal / event_count), 1.0
    for i in range(count):
        product *= 1 + window.odds[i]
        if product > 1e150:
            llr, product = llr + math.log(product), 1.0
    llr += math.log(product)

    n_signal = weight = sum_x = sum_y = sum_xx = sum_xy = sum_yy = n_energy = sum_hardness = 0.0
    for i in range(count):
        membership = window.odds[i] / (1 + window.odds[i])
        n_signal += membership
        n_energy += membership if window.hardness[i] > 0 else 0.0
        sum_hardness += membership * window.hardness[i]
        event_weight, x, y = membership * window.precision[i], window.east[i], window.north[i]
        weight += event_weight
        sum_x += event_weight * x
        sum_y += event_weight * y
        sum_xx += event_weight * x * x
        sum_xy += event_weight * x * y
        sum_yy += event_weight * y * y

    east, north = theta.east, theta.north
    if model.fit_position and weight > 0:
        east, north = sum_x / weight, sum_y / weight
    sum_xx += east * (weight * east - 2 * sum_x)
    sum_yy += north * (weight * north - 2 * sum_y)
    sum_xy += weight * east * north - east * sum_y - north * sum_x
    # Conditional M steps: the shape at the old variance, then the variance at the new shape.
    roundness = model.roundness_weight * theta.variance
    scale = 1 / math.sqrt((sum_xx + roundness) * (sum_yy + roundness) - sum_xy * sum_xy)
    xx, xy, yy = (sum_yy + roundness) * scale, -sum_xy * scale, (sum_xx + roundness) * scale
    scatter = 0.5 * (xx * sum_xx + yy * sum_yy) + xy * sum_xy
    dof = n_signal + model.variance_weight - (1.0 if model.fit_position else 0.0)
    variance = model.max_variance
    if dof > 0:
        optimum = (scatter + model.variance_weight * model.prior_variance) / dof
        variance = min(max(optimum, model.min_variance), variance)
    sum_hardness += model.hardness_weight * model.prior_hardness
    hardness = max(1.0, sum_hardness / (n_energy + model.hardness_weight))
    n_signal = min(n_signal, event_count - 0.5)
    return llr, Gaussian(n_signal, east, north, variance, xx, xy, yy, hardness)
