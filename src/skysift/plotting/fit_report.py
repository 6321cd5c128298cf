"""The figures and the report of a fit."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from skysift.output import fit_text
from skysift.output.directory import FIT_LAYOUT
from skysift.plotting.figures import (
    BLACK,
    BLUE,
    COLUMN_WIDTH,
    PAGE_WIDTH,
    VERMILION,
    open_captioned_figure,
    open_single_panel,
)
from skysift.plotting.report import write_report
from skysift.results.fit import Contour, FitResult

_LABELS = {
    "n_signal": "Signal events",
    "spectral_index": "Spectral index",
    "cutoff": "Cut-off energy (GeV)",
    "curvature": "Curvature",
    "ra": "RA (deg)",
    "dec": "Dec (deg)",
    "extension": "Extension (deg)",
}
_FLUX_UNIT = "GeV$^{-1}$ cm$^{-2}$ s$^{-1}$"
_POINT_STYLE: dict[str, Any] = {"color": BLACK, "ecolor": BLACK, "elinewidth": 0.8, "markersize": 3}
_MAX_PROFILE_COLUMNS, _PANEL_HEIGHT = 3, 2.2


def write_fit_report(fit: FitResult, directory: Path) -> None:
    write_report(
        FIT_LAYOUT,
        directory,
        plot_fit(fit).items(),
        "fit.html",
        title="skysift fit",
        caveats=fit_text.list_caveats(fit),
        fit=fit,
        fit_text=fit_text,
        settings=json.dumps(fit.provenance["settings"]),
    )


def plot_fit(fit: FitResult) -> dict[str, Figure]:
    figures = {"spectrum": _plot_spectrum(fit)} if fit.band else {}
    figures |= {f"contour-{name}": _plot_contour(fit, c) for name, c in fit.contours.items()}
    return figures | {"profiles": _plot_profiles(fit)}


def _get_axis(fit: FitResult, name: str) -> tuple[str, float]:
    """A parameter's label, and the factor that converts its values to the label's unit."""
    if name != "flux":
        return _LABELS.get(name, name), 1.0
    exponent = math.floor(math.log10(fit.parameters[name].upper_90))
    unit = f"$10^{{{exponent}}}$ {_FLUX_UNIT}"
    return f"dN/dE at {fit.pivot_energy_gev:g} GeV\n({unit})", 10.0**-exponent


def _plot_profiles(fit: FitResult) -> Figure:
    row_count = math.ceil(len(fit.profiles) / _MAX_PROFILE_COLUMNS)
    column_count = math.ceil(len(fit.profiles) / row_count)
    width = PAGE_WIDTH if column_count > 1 else COLUMN_WIDTH
    height, caveats = row_count * _PANEL_HEIGHT, fit_text.list_caveats(fit)
    with open_captioned_figure(width, height, caveats) as (figure, add_axes):
        panel_width = width / column_count
        for index, (name, profile) in enumerate(fit.profiles.items()):
            row, column = divmod(index, column_count)
            left, bottom = column * panel_width + 0.45, height - (row + 1) * _PANEL_HEIGHT + 0.62
            axes = add_axes(left, bottom, panel_width - 0.6, _PANEL_HEIGHT - 0.72)
            parameter, (label, factor) = fit.parameters[name], _get_axis(fit, name)
            for level in 68, 90:
                bounds = [factor * getattr(parameter, f"{s}_{level}") for s in ("lower", "upper")]
                axes.axvspan(*bounds, color=BLUE, alpha=0.15, linewidth=0)
            axes.plot(factor * np.array(profile.values), profile.delta_ts, ".-", color=BLACK, ms=3)
            scale = "log" if parameter.unit == "GeV" else "linear"
            axes.set(xlabel=label, ylabel=r"$-2\,\Delta\ln L$", ylim=(0, 9), xscale=scale)
    return figure


def _plot_contour(fit: FitResult, contour: Contour) -> Figure:
    x_label, _ = _get_axis(fit, contour.x_name)
    y_label, factor = _get_axis(fit, contour.y_name)
    with open_captioned_figure(COLUMN_WIDTH, 2.85, fit_text.list_caveats(fit)) as (figure, add):
        axes = add(0.8, 0.46, 2.58, 2.25)
        for (level, lines), style in zip(contour.lines.items(), ("-", "--"), strict=True):
            axes.plot([], [], style, color=BLUE, label=f"{level}%")
            for x, y in map(np.transpose, lines):
                axes.plot(x, factor * y, style, color=BLUE)
        best_x, best_y = (fit.parameters[name].value for name in (contour.x_name, contour.y_name))
        axes.plot(best_x, factor * best_y, "+", color=VERMILION, label="Best fit")
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.locator_params(axis="x", nbins=5)
        axes.xaxis.set_inverted(contour.x_name == "ra")
        axes.margins(0.15)
        axes.legend(loc="upper center", ncols=3, columnspacing=1, handlelength=1.5, borderpad=0)
    return figure


def _plot_spectrum(fit: FitResult) -> Figure:
    energy, *fluxes = np.array([list(vars(point).values()) for point in fit.band]).T
    flux, lower, upper, limit = energy**2 * np.array(fluxes)
    with open_single_panel("Spectrum", fit_text.list_caveats(fit)) as (figure, axes):
        axes.set(xscale="log", yscale="log", xlabel="True energy (GeV)")
        axes.set_ylabel("$E^2$ dN/dE (GeV cm$^{-2}$ s$^{-1}$)")
        if fit.is_upper_limit:
            axes.plot(energy, limit, color=BLUE, label="90% upper limit")
        else:
            axes.plot(energy, flux, color=BLUE, label="Best fit, 68% band")
            # A logarithmic axis cannot show a band that extends to 0.
            floor = np.maximum(lower, 0.01 * flux)
            axes.fill_between(energy, floor, upper, color=BLUE, alpha=0.25, linewidth=0)
        for point in fit.flux_points:
            x, is_limit = point.energy_gev, point.is_upper_limit
            y = point.flux_upper_90 if is_limit else point.flux
            errors = (
                [0.4 * y] * 2 if is_limit else [y - point.flux_lower_68, point.flux_upper_68 - y]
            )
            x_errors = [[x - point.min_energy_gev], [point.max_energy_gev - x]]
            y_errors, marker = x**2 * np.array(errors)[:, None], "none" if is_limit else "o"
            axes.errorbar(x, x**2 * y, y_errors, x_errors, marker, uplims=is_limit, **_POINT_STYLE)
        axes.margins(y=0.15)
        axes.legend(loc="upper center")
    return figure
