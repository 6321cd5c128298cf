"""A method's result that is a curve, such as the two-point correlation."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from skysift.arrays import Floats
from skysift.errors import ConfigurationError
from skysift.output.formatting import format_field_label, list_caveats
from skysift.plotting import figures
from skysift.results.search import Result


def plot_curve(result: Result, method: str | None) -> Figure:
    """Counts are drawn against the columns "expected" and "scatter", where a curve has them."""
    if method is None:
        method = next((m for m in result.methods if m.findings.curve), result.methods[0]).name
    curve = result.method(method).findings.curve
    if not curve:
        raise ConfigurationError(f"the method {method} gives no curve")
    if {"expected", "scatter"} <= curve.keys():
        return _plot_against_background(curve, list_caveats(result))
    abscissa, *ordinates = curve
    with figures.open_single_panel(method, list_caveats(result)) as (figure, axes):
        for name in ordinates:
            axes.plot(curve[abscissa], curve[name], label=_format_label(name))
        axes.set_xlabel(_format_label(abscissa))
        axes.legend()
    return figure


def _plot_against_background(curve: Mapping[str, Floats], caveats: Sequence[str]) -> Figure:
    abscissa, observed_column, *_ = curve
    x, expected, scatter = curve[abscissa], curve["expected"], curve["scatter"]
    excess = curve[observed_column] - expected
    with figures.open_captioned_figure(4.8, 3.7, caveats) as (figure, add_axes):
        upper, lower = add_axes(0.8, 1.8, 3.85, 1.8), add_axes(0.8, 0.48, 3.85, 1.25)
        for axes, unit in ((upper, expected), (lower, np.where(scatter > 0, scatter, np.nan))):
            for sigmas, alpha in ((1, 0.3), (2, 0.15)):
                band, label = sigmas * scatter / unit, f"Background, ±{sigmas} s.d."
                axes.fill_between(
                    x, -band, band, color=figures.BLUE, alpha=alpha, lw=0, label=label
                )
            axes.axhline(0, color=figures.BLUE, linewidth=0.6)
            axes.plot(x, excess / unit, "o-", color=figures.BLACK, ms=2.5, lw=0.8, label="Observed")
            if x.min() > 0 and x.max() > 20 * x.min():
                axes.set_xscale("log")
                axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
        upper.xaxis.set_major_formatter(NullFormatter())
        upper.set_ylabel(f"{_format_label(observed_column)} / expected \N{MINUS SIGN} 1")
        upper.legend()
        lower.set(xlabel=_format_label(abscissa), ylabel="Excess (s.d.)", xlim=upper.get_xlim())
        figure.align_ylabels([upper, lower])
    return figure


def _format_label(column: str) -> str:
    return figures.escape_mathtext(format_field_label(column))
