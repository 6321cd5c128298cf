"""The figure of a check of the background."""

import numpy as np
from matplotlib.figure import Figure

from skysift.output.background_checks import BackgroundCheck
from skysift.output.formatting import list_caveats
from skysift.plotting.figures import BLACK, BLUE, format_signed, open_single_panel
from skysift.results.search import Result


def plot_check(result: Result, check: BackgroundCheck) -> Figure:
    with open_single_panel(check.title, list_caveats(result)) as (figure, axes):
        if check.expected is None:
            axes.stairs(check.observed, check.edges, fill=True, color=BLUE)
        else:
            centres = (check.edges[1:] + check.edges[:-1]) / 2
            axes.stairs(check.expected, check.edges, baseline=None, color=BLUE, label="Background")
            errors = np.sqrt(check.observed)
            axes.errorbar(
                centres, check.observed, errors, fmt="o", c=BLACK, ms=2, lw=0.7, label="Events"
            )
            axes.margins(y=0.22)
            axes.set_ylim(bottom=max(axes.get_ylim()[0], 0) * (check.name == "ra"))
            axes.legend(loc="upper center", ncols=2, fontsize=7.5)
        axes.set(xlim=check.edges[[0, -1]], ylabel="Events per bin")
        axes.ticklabel_format(axis="y", scilimits=(-3, 4))
        if check.name == "ra":
            axes.set(xlim=(360, 0), xticks=range(0, 361, 60), xlabel="RA (deg)")
        elif check.name == "dec":
            ticks = [-90, -30, 0, 30, 90]
            axes.set_xticks(np.sin(np.radians(ticks)), map(format_signed, ticks))
            axes.set_xlabel("Declination (deg), in bins of equal area")
        else:
            axes.locator_params("x", nbins=4)
            axes.set_xlabel("MJD")
    return figure
