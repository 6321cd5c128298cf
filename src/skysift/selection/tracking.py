"""Compiled steps of a track fit. A track is an array of position (3), direction (3) and time."""

import numpy as np

from skysift.arrays import Floats
from skysift.jit import fast_kernel
from skysift.selection.hits import DELAY_NS_PER_M, LIGHT_M_PER_NS, TIME, X, Y, Z

#: A loss is tabulated against the time residual: rows of value, slope and curvature.
RESIDUALS_NS = np.arange(-1000.0, 1000.0, 0.125)
_FIRST_NS, _PER_NS = -1000.0, 8.0
#: The parameters of a step: two shifts, the time, and two tilts.
_PARAMETERS = 5


@fast_kernel
def _compute_axes(
    ux: float, uy: float, uz: float
) -> tuple[float, float, float, float, float, float]:
    """Two unit vectors orthogonal to a direction and to each other."""
    horizontal = np.sqrt(ux * ux + uy * uy)
    ax, ay = (-uy / horizontal, ux / horizontal) if horizontal > 1e-9 else (1.0, 0.0)
    return ax, ay, 0.0, -uz * ay, uz * ax, ux * ay - uy * ax


@fast_kernel
def _solve(system: Floats, size: int) -> bool:
    """Solve a positive definite system in place. The right side, then the solution, is column
    ``size``; the last two pivots stay on the diagonal."""
    for i in range(size):
        if not system[i, i] > 1e-9:
            return False
        for j in range(i + 1, size):
            factor = system[i, j] / system[i, i]
            for k in range(j, size + 1):
                system[j, k] -= factor * system[i, k]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            system[i, size] -= system[i, j] * system[j, size]
        system[i, size] /= system[i, i]
    return True


@fast_kernel
def compute_residual_ns(rows: Floats, hit: int, track: Floats) -> tuple[float, float, float]:
    """A hit's delay after the direct light, and its distances along and from the track."""
    x, y, z = rows[hit, X] - track[0], rows[hit, Y] - track[1], rows[hit, Z] - track[2]
    along = x * track[3] + y * track[4] + z * track[5]
    across = np.sqrt(max(x * x + y * y + z * z - along * along, 0.0) + 0.01)
    expected = track[6] + along / LIGHT_M_PER_NS + across * DELAY_NS_PER_M
    return rows[hit, TIME] - expected, along, across


@fast_kernel
def _build_normal_equations(rows: Floats, track: Floats, loss: Floats, system: Floats) -> float:
    """The loss of a track, and the normal equations of a step from it."""
    ax, ay, az, bx, by, bz = _compute_axes(track[3], track[4], track[5])
    for i in range(_PARAMETERS):
        for j in range(_PARAMETERS + 1):
            system[i, j] = 0.0
    total = 0.0
    for hit in range(len(rows)):
        residual, along, across = compute_residual_ns(rows, hit, track)
        position = (residual - _FIRST_NS) * _PER_NS + 0.5
        index = int(min(position, len(loss) - 1.0)) if position > 0 else 0
        total += loss[index, 0]
        slope, weight = loss[index, 1], loss[index, 2]
        if weight < 1e-6:
            continue
        x, y, z = rows[hit, X] - track[0], rows[hit, Y] - track[1], rows[hit, Z] - track[2]
        a, b = x * ax + y * ay + z * az, x * bx + y * by + z * bz
        shift = -DELAY_NS_PER_M / across
        tilt = 1 / LIGHT_M_PER_NS + shift * along
        gradient = (shift * a, shift * b, 1.0, tilt * a, tilt * b)
        for i in range(_PARAMETERS):
            for j in range(i, _PARAMETERS):
                system[i, j] += weight * gradient[i] * gradient[j]
            system[i, _PARAMETERS] += slope * gradient[i]
    return total


@fast_kernel
def refine_track(rows: Floats, track: Floats, loss: Floats, steps: int) -> tuple[float, float]:
    """Improve a track in place by Levenberg-Marquardt steps.

    Returns its loss, and its angular error in radians from the curvature (NaN if singular).
    """
    work = np.empty((3, _PARAMETERS, _PARAMETERS + 1))
    system, trial_system, damped = work[0], work[1], work[2]
    trial = np.empty(7)
    best, damping = _build_normal_equations(rows, track, loss, system), 1e-3
    for _ in range(steps):
        for i in range(_PARAMETERS):
            for j in range(_PARAMETERS + 1):
                damped[i, j] = system[i, j]
            damped[i, i] += damping * (system[i, i] + 1e-3)
        if not _solve(damped, _PARAMETERS):
            break
        axes = _compute_axes(track[3], track[4], track[5])
        norm = np.sqrt(1 + damped[3, 5] ** 2 + damped[4, 5] ** 2)
        for k in range(3):
            trial[k] = track[k] + damped[0, 5] * axes[k] + damped[1, 5] * axes[3 + k]
            trial[3 + k] = track[3 + k] + damped[3, 5] * axes[k] + damped[4, 5] * axes[3 + k]
            trial[3 + k] /= norm
        trial[6] = track[6] + damped[2, 5]
        value = _build_normal_equations(rows, trial, loss, trial_system)
        if value > best:
            damping *= 10
            continue
        gain, best, damping = best - value, value, damping / 5
        system, trial_system = trial_system, system
        for k in range(7):
            track[k] = trial[k]
        if gain < 0.01:
            break
    if not _solve(system, _PARAMETERS):
        return best, np.nan
    coupling = system[3, 4] / system[3, 3]
    return best, np.sqrt(1 / system[3, 3] + (1 + coupling * coupling) / system[4, 4])


@fast_kernel
def fit_fixed_directions(rows: Floats, directions: Floats, tracks: Floats, misfit: Floats) -> None:
    """For each direction, the track that best fits the hits, and its summed absolute residual.

    At a fixed direction the squared Cherenkov condition is linear in the position, the time and
    one more unknown, so there is nothing to iterate. Hits must be centred on the origin.
    """
    system = np.empty((4, 5))
    for index in range(len(directions)):
        ux, uy, uz = directions[index, 0], directions[index, 1], directions[index, 2]
        ax, ay, az, bx, by, bz = _compute_axes(ux, uy, uz)
        for i in range(4):
            for j in range(5):
                system[i, j] = 1e-3 if i == j else 0.0
        for hit in range(len(rows)):
            x, y, z = rows[hit, X], rows[hit, Y], rows[hit, Z]
            a, b = x * ax + y * ay + z * az, x * bx + y * by + z * bz
            delay = (rows[hit, TIME] - (x * ux + y * uy + z * uz) / LIGHT_M_PER_NS) / DELAY_NS_PER_M
            terms = (2 * a, 2 * b, -2 * delay, 1.0, a * a + b * b - delay * delay)
            for i in range(4):
                for j in range(i, 5):
                    system[i, j] += terms[i] * terms[j]
        track = tracks[index]
        a = b = 0.0
        if _solve(system, 4):
            a, b = system[0, 4], system[1, 4]
        track[0], track[1], track[2] = a * ax + b * bx, a * ay + b * by, a * az + b * bz
        track[3], track[4], track[5], track[6] = ux, uy, uz, 0.0
        mean = total = 0.0
        for hit in range(len(rows)):
            mean += compute_residual_ns(rows, hit, track)[0]
        track[6] = mean / len(rows)
        for hit in range(len(rows)):
            total += abs(compute_residual_ns(rows, hit, track)[0])
        misfit[index] = total
