"""Two-dimensional confidence regions, from a grid of the profile likelihood."""

import numpy as np
from contourpy import contour_generator
from scipy.interpolate import RectBivariateSpline
from scipy.stats import chi2

from skysift.analysis.fit.measurement import Measurement
from skysift.analysis.fit.objective import FitPoint
from skysift.analysis.fit.profiles import CONFIDENCE_LEVELS
from skysift.results.fit import Contour

# The grid is coarser where each node needs a fit, and is interpolated for drawing.
_GRID_SIZE, _PROFILED_GRID_SIZE, _INTERPOLATED_SIZE = 33, 11, 101
# The grid spans the one-dimensional intervals at this level, which enclose the 90% contour.
_GRID_CONFIDENCE = 0.985
_MAX_DELTA_TS = 100.0


def compute_contours(measurement: Measurement) -> dict[str, Contour]:
    """The contours of the spectrum and of the position, where their parameters are free."""
    names, contours = measurement.profiles.keys(), {}
    if "spectral_index" in names:
        y_name = "flux" if measurement.has_flux else "n_signal"
        contours["spectrum"] = _compute_contour(measurement, "spectral_index", y_name)
    if "ra" in names:
        contours["position"] = _compute_contour(measurement, "ra", "dec")
    return contours


def _compute_contour(measurement: Measurement, x_name: str, y_name: str) -> Contour:
    objective, best = measurement.objective, measurement.best
    # The position is nearly uncorrelated with the spectrum, and stays at its best fit.
    fixed = objective.find_indices(x_name, y_name, "ra", "dec")
    size = _GRID_SIZE if len(fixed) == len(objective.parameters) else _PROFILED_GRID_SIZE
    x_grid, y_grid = (
        np.linspace(*measurement.profiles[name].find_interval(_GRID_CONFIDENCE), size)
        for name in (x_name, y_name)
    )

    def maximize_at(x: float, y: float) -> FitPoint:
        values = {x_name: x, y_name: y}
        pairs = zip(objective.parameters, best.coordinates, strict=True)
        coordinates = [values.get(parameter.name, start) for parameter, start in pairs]
        constraint = (lambda _: y) if y_name == "n_signal" else None
        if y_name == "flux":
            constraint = measurement.constrain_flux(y, measurement.pivot_gev)
        return objective.maximize(coordinates, fixed, constraint)

    ts = np.array([[maximize_at(x, y).ts for y in y_grid] for x in x_grid])
    spline = RectBivariateSpline(*[np.arange(size)] * 2, np.minimum(best.ts - ts, _MAX_DELTA_TS))
    nodes = np.linspace(0, size - 1, _INTERPOLATED_SIZE)
    x, y = (np.linspace(grid[0], grid[-1], _INTERPOLATED_SIZE) for grid in (x_grid, y_grid))
    generator = contour_generator(x, y, spline(nodes, nodes).T)
    lines = {
        str(level): [np.asarray(line).tolist() for line in generator.lines(chi2.ppf(confidence, 2))]
        for level, confidence in CONFIDENCE_LEVELS.items()
    }
    return Contour(x_name, y_name, lines)
