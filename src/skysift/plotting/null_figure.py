"""The null distribution of a test statistic, with its tail fit and the observed value."""

from textwrap import shorten

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from skysift.errors import ConfigurationError
from skysift.output.formatting import format_counted_p, list_caveats
from skysift.plotting.figures import BLACK, BLUE, VERMILION, escape_mathtext, open_single_panel
from skysift.results.search import Result, SurvivalCurve

# The axis extends at most this far below 1 / trials, to follow the tail fit to the data.
_MAX_EXTRAPOLATED_DECADES = 8
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def plot_null(result: Result, method: str | None) -> Figure:
    """The whole search's null distribution, or that of a method's most significant channel."""
    if method is None:
        p = format_counted_p(result.p_post, result.trials).replace("<=", "≤ ")
        null, title = result.null, f"Post-trial p {'= ' * bool(result.exceeding)}{p}"
        statistic = null.label[:1].upper() + null.label[1:].replace("-log10", "\N{MINUS SIGN}log₁₀")
    elif not result.method(method).nulls:
        raise ConfigurationError(f"the method {method} has no null distribution in this result")
    else:
        null, statistic = result.method(method).nulls[0], f"Maximum test statistic of {method}"
        title = shorten(f"Channel: {null.label}", 40, placeholder=" ...")
    with open_single_panel(title, list_caveats(result)) as (figure, axes):
        is_positive = null.survival > 0
        trials = f"{result.trials:,} background trials"
        axes.step(null.values[is_positive], null.survival[is_positive], color=BLUE, label=trials)
        if np.isfinite(null.fitted).any():
            label = "Tail fit (extrapolation)"
            axes.plot(null.values, null.fitted, "--", color=BLACK, linewidth=0.9, label=label)
        data_label = "Scrambled data" if result.blind else "Data"
        axes.axvline(null.observed, color=VERMILION, label=data_label)
        axes.set(yscale="log", ylim=(_compute_lower_limit(null, result.trials), 1.5))
        axes.set_xlabel(escape_mathtext(statistic))
        axes.set_ylabel("Fraction of trials at or above")
        axes.yaxis.set_major_formatter(FuncFormatter(_format_power_of_ten))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.legend(loc="best", frameon=True, edgecolor="none", framealpha=0.9, fontsize=7.5)
    return figure


def _compute_lower_limit(null: SurvivalCurve, trials: int) -> float:
    min_counted = 1 / max(trials, 4)
    fitted = np.fmin.reduce(null.fitted, initial=min_counted)
    return max(fitted, min_counted * 10.0**-_MAX_EXTRAPOLATED_DECADES) / 3


def _format_power_of_ten(value: float, _: int) -> str:
    exponent = round(np.log10(value))
    return "10" + str(exponent).translate(_SUPERSCRIPTS) if exponent else "1"
