"""A candidate's events against time, with its fitted window and the live time."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure

from skysift.errors import ConfigurationError
from skysift.output.candidate_rows import group_rows_by_object
from skysift.output.formatting import list_caveats
from skysift.plotting import figures
from skysift.results.search import Result

_MJD_EPOCH = datetime(1858, 11, 17)
_MAX_REPORT_FIGURES = 3
_PANEL_HEIGHT = 2.35


def list_timeline_ranks(result: Result) -> list[int]:
    """The ranks of the candidates that a report plots: each method's best for each object."""
    rows = (row for group in group_rows_by_object(result) for row in group)
    return sorted(row.rank for row in rows if "timeline" in row.candidate.details)[
        :_MAX_REPORT_FIGURES
    ]


def plot_timeline(result: Result, rank: int) -> Figure:
    ranks = [i for i, c in enumerate(result.candidates, 1) if "timeline" in c.details]
    if rank not in ranks:
        raise ConfigurationError(
            f"candidate {rank} has no timeline: the ranks that have one are {ranks}"
        )
    candidate = result.candidates[rank - 1]
    panels = candidate.details["timeline"]["panels"]
    size = figures.PAGE_WIDTH, _PANEL_HEIGHT * len(panels) + 0.25
    with figures.open_captioned_figure(*size, list_caveats(result)) as (figure, add_axes):
        for index, panel in enumerate(panels):
            bottom = _PANEL_HEIGHT * (len(panels) - 1 - index) + 0.45
            axes = add_axes(0.75, bottom + 0.22, 6.2, 1.2)
            _plot_panel(axes, add_axes(0.75, bottom, 6.2, 0.2), panel, candidate.details)
            if not index:
                title = f"Candidate {rank}: {candidate.method}, {candidate.channel}"
                axes.set_title(figures.escape_mathtext(title), y=1, pad=30)
                axes.legend(loc="upper left", ncols=2)
    return figure


def _plot_panel(
    axes: Axes, live_axes: Axes, panel: Mapping[str, Any], details: Mapping[str, Any]
) -> None:
    """Events above the live fraction, with MJD below and calendar dates above."""
    low, high = panel["range_mjd"]
    start, stop = details["mjd_start"], details["mjd_stop"]
    mjd, weights = np.array(panel["mjd"]), np.array(panel["weight"])
    # A sub-day range is labelled in seconds from the window's start.
    origin, scale = (start, 86400) if high - low < 1 else (0, 1)
    limits = (low - origin) * scale, (high - origin) * scale
    window = (start - origin) * scale, (stop - origin) * scale
    axes.axvspan(*window, color=figures.ORANGE, alpha=0.3, linewidth=1.5, label="Window")
    colors = np.where((mjd >= start) & (mjd <= stop), figures.VERMILION, figures.BLUE).tolist()
    axes.vlines((mjd - origin) * scale, 0, weights, colors or None, linewidth=0.9)
    axes.set(xlim=limits, ylim=(0, 1.25 * max(weights, default=1)), ylabel="Signal weight")
    axes.tick_params(labelbottom=False, top=False)

    epoch = date2num(_MJD_EPOCH + timedelta(days=origin))
    date_axes = axes.secondary_xaxis(
        "top",
        functions=(lambda x: np.asarray(x) / scale + epoch, lambda date: (date - epoch) * scale),
    )
    locator = AutoDateLocator(minticks=3, maxticks=8, tz="UTC")
    date_axes.xaxis.set_major_locator(locator)
    date_axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, tz="UTC"))
    date_axes.set_xlabel("Date (UTC)")

    fractions = panel["live_fraction"]
    edges = np.linspace(*limits, len(fractions) + 1)
    live_axes.stairs(fractions, edges, fill=True, color=figures.GREY)
    live_axes.set(xlim=limits, ylim=(0, 1), yticks=[])
    live_axes.set_xlabel(f"Seconds from MJD {origin:.6f}" if origin else "MJD")
    live_axes.set_ylabel("Live", rotation=0, ha="right", va="center")
