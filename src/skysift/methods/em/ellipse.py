"""The error ellipse of a fitted position."""

import math

import numpy as np

from skysift.arrays import Floats
from skysift.methods.em.mixture import Gaussian, Model, Window

_FIELDS = "error_major_deg", "error_minor_deg", "error_angle_deg", "error_95_scale"
_MIN_WIDTH_DOF = 2.0


def compute_error_ellipse(
    window: Window, memberships: Floats, model: Model, gaussian: Gaussian
) -> dict[str, float | None]:
    """Return the 68% ellipse and its scale factor to 95%, or None away from a maximum.

    `memberships` are the posterior probabilities of the events in `window`.
    """
    count = len(memberships)
    precision = window.precision[:count]
    whiten = np.linalg.cholesky(get_inverse_shape(gaussian) / gaussian.variance).T
    x, y = whiten @ np.array([window.east[:count], window.north[:count]])
    # Each event's gradient in the position, ln(events), ln(variance) and two shears.
    gradients = precision * np.array([x, y, x, (x * x + y * y) / 2, (x * x - y * y) / 2, x * y])
    gradients[2] = 1
    gradients[3] -= 1
    # Louis's formula: the complete-data information minus the missing information.
    n_signal, weight = memberships.sum(), memberships @ precision
    shear = n_signal + model.roundness_weight
    information = np.diag(
        [weight, weight, n_signal, n_signal + model.variance_weight, shear, shear]
    )
    information -= (gradients * memberships * (1 - memberships)) @ gradients.T
    if np.linalg.eigvalsh(information)[0] <= 0:
        return dict.fromkeys(_FIELDS)
    covariance = np.linalg.inv(information)
    width_dof = max(1 / covariance[3, 3] - 1, _MIN_WIDTH_DOF)
    shape_dof = max(1 - model.roundness_weight * covariance[4:, 4:].trace() / 2, 0.0)
    scale_68, scale_95 = (_compute_quantile(level, width_dof, shape_dof) for level in (0.68, 0.95))
    unwhiten = np.linalg.inv(whiten)
    axes = compute_axes_deg(scale_68 * unwhiten @ covariance[:2, :2] @ unwhiten.T)
    return dict(zip(_FIELDS, (*axes, math.sqrt(scale_95 / scale_68)), strict=True))


def _compute_quantile(level: float, width_dof: float, shape_dof: float) -> float:
    """Of the squared Mahalanobis distance: from F (fixed shape) to Hotelling (free shape)."""
    dof = (2 - shape_dof) * width_dof
    return float(dof * ((1 - level) ** (-2 / (dof - shape_dof)) - 1))


def get_inverse_shape(gaussian: Gaussian) -> Floats:
    return np.array([[gaussian.xx, gaussian.xy], [gaussian.xy, gaussian.yy]])


def compute_axes_deg(covariance: Floats) -> tuple[float, float, float]:
    """Return the major and minor standard deviations, and the position angle east of north."""
    variances, axes = np.linalg.eigh(covariance)
    minor, major = np.degrees(np.sqrt(variances))
    return float(major), float(minor), math.degrees(math.atan2(*axes[:, 1])) % 180
