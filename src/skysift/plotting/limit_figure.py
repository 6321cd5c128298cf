"""A catalogue's upper limits and sensitivities, against declination."""

import numpy as np
from matplotlib.figure import Figure

from skysift.errors import ConfigurationError
from skysift.option_names import format_option
from skysift.output.formatting import list_caveats
from skysift.plotting import figures
from skysift.plotting.study_figures import EVENTS_LABEL, FLUX_LABEL, format_log_axis
from skysift.results.search import Result

_LABELLED_SOURCE_COUNT = 3


def plot_limits(result: Result) -> Figure:
    if not result.sources:
        raise ConfigurationError(
            f"this result has no limits: search with {format_option('upper_limits', True)}"
        )
    sources = sorted(result.sources, key=lambda source: source.dec_deg)
    quantity = "flux" if any(source.flux_upper_limit for source in sources) else "n_signal"
    dec_deg, p_pre, limits, sensitivities = (
        np.array([getattr(source, name) for source in sources], float)
        for name in ("dec_deg", "p_pre", f"{quantity}_upper_limit", f"{quantity}_sensitivity")
    )
    with figures.open_captioned_figure(5.2, 3.3, list_caveats(result)) as (figure, add_axes):
        axes = add_axes(0.95, 0.48, 4.1, 2.5)
        axes.plot(dec_deg, sensitivities, "_-", color=figures.BLUE, lw=0.8, label="Sensitivity")
        axes.plot(dec_deg, limits, "v", color=figures.VERMILION, ms=3.5, label="90% upper limit")
        for index in np.argsort(p_pre, kind="stable")[:_LABELLED_SOURCE_COUNT]:
            name = figures.escape_mathtext(sources[index].name[:24])
            position = dec_deg[index], limits[index]
            axes.annotate(name, position, (0, 4), textcoords="offset points", ha="center", size=6.5)
        axes.margins(0.08, 0.12)
        if np.isfinite(limits).any():
            axes.set_yscale("log")
            if quantity == "n_signal":
                format_log_axis(axes.yaxis)
        axes.set_xlabel("Declination (deg)")
        axes.set_ylabel(FLUX_LABEL if quantity == "flux" else EVENTS_LABEL)
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return figure
