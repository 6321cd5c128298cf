"""The figures of a study: sensitivity and discovery potential against declination, and power."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from skysift.plotting.figures import BLACK, COLORS, GREY, PAGE_WIDTH, escape_mathtext, open_figure
from skysift.results.study import JOINT, SENSITIVITY, UPPER_LIMIT, Crossing, Study

_MARKERS = "osD^vP<"
_MAX_POWER_ROWS = 5
_MAX_SERIES = 2 * len(COLORS)
EVENTS_LABEL = "Mean number of signal events"
FLUX_LABEL = r"$dN/dE$ at 1 TeV (GeV$^{-1}$ cm$^{-2}$ s$^{-1}$)"


def plot_study(study: Study) -> dict[str, Figure]:
    if study.is_differential:
        return {"differential": _plot_differential(study), "power": _plot_power(study)}
    figures = {"events_needed": _plot_required_signal(study, "events"), "power": _plot_power(study)}
    if any(crossing.flux for crossing in study.crossings):
        figures["flux_needed"] = _plot_required_signal(study, "flux")
    return figures


def format_log_axis(axis: Any) -> None:
    """Label a logarithmic axis with plain numbers, often enough to read a narrow range."""
    low, high = axis.get_view_interval()
    steps = (1, 2, 5) if high > 8 * low else (1, 1.5, 2, 3, 4, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps if high > 2.5 * low else "all"))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def _plot_required_signal(study: Study, quantity: str) -> Figure:
    """A panel for each goal. The abscissa is the duration, the declination or else the method."""
    goals, methods = study.list_values("goal"), study.list_values("method")
    has_one_position = len(study.list_values("place")) == 1
    by_duration = len(study.list_values("duration_days")) > 1
    with open_figure(PAGE_WIDTH, 3.0) as figure:
        panels = figure.subplots(1, len(goals), sharey=True, sharex=True, squeeze=False)[0]
        for axes, goal in zip(panels, goals, strict=True):
            for index, method in enumerate(methods):
                crossings = study.select(goal=goal, method=method)
                crossings.sort(key=lambda crossing: crossing.dec_deg or 0)
                points = [
                    _get_values(crossings, "duration_days" if by_duration else "dec_deg"),
                    _get_values(crossings, quantity),
                    _get_values(crossings, "error" if quantity == "events" else "flux_error"),
                ]
                if by_duration:  # NaN separates the lines of the positions.
                    starts = np.flatnonzero(np.diff(points[0]) <= 0) + 1
                    points = list(np.insert(points, starts, np.nan, axis=1))
                axes.errorbar(
                    [index] if has_one_position else points[0],
                    *points[1:],
                    linestyle="none" if has_one_position or goal == UPPER_LIMIT else "-",
                    marker=_MARKERS[index % len(_MARKERS)],
                    markersize=3.5,
                    elinewidth=0.8,
                    color=_get_color(method, index),
                    label=method,
                )
            axes.set_title(_format_title(study, goal))
            axes.grid(axis="y", color=GREY, alpha=0.25, linewidth=0.5)
            if has_one_position:
                axes.set_xticks(range(len(methods)), methods, rotation=45, ha="right")
                axes.set_xlim(-0.5, len(methods) - 0.5)
            elif by_duration:
                axes.set(xscale="log", xlabel="Duration (days)")
            else:
                axes.set_xlabel("Declination (deg)")
        if any(crossing.events for crossing in study.crossings):
            panels[0].set_yscale("log")
            if quantity == "events":
                format_log_axis(panels[0].yaxis)
        panels[0].set_ylabel(EVENTS_LABEL if quantity == "events" else FLUX_LABEL)
        if not has_one_position:
            _add_legend(figure, panels[0])
    return figure


def _plot_differential(study: Study) -> Figure:
    """A panel for each goal, with steps for each position and method."""
    goals = study.list_values("goal")
    with open_figure(PAGE_WIDTH, 3.3) as figure:
        panels = figure.subplots(1, len(goals), sharey=True, sharex=True, squeeze=False)[0]
        for axes, goal in zip(panels, goals, strict=True):
            series: dict[str, list[Crossing]] = {}
            for crossing in study.select(goal=goal):
                label = f"{crossing.method} at {crossing.place.rpartition(', ')[0][:24]}"
                series.setdefault(escape_mathtext(label), []).append(crossing)
            for index, (label, crossings) in enumerate(list(series.items())[:_MAX_SERIES]):
                edges = np.c_[_get_values(crossings, "min_gev"), _get_values(crossings, "max_gev")]
                axes.loglog(
                    edges.ravel(),
                    _get_values(crossings, "energy_flux").repeat(2),
                    "--" if index >= len(COLORS) else "-",
                    color=COLORS[index % len(COLORS)],
                    label=label,
                )
            axes.set(title=_format_title(study, goal), xlabel="True energy (GeV)")
        panels[0].set_ylabel(r"$E^2\,dN/dE$ (GeV cm$^{-2}$ s$^{-1}$)")
        _add_legend(figure, panels[0], column_count=3)
    return figure


def _plot_power(study: Study) -> Figure:
    """A row for each of a few positions, and a column for each significance."""
    goals = [goal for goal in study.list_values("goal") if goal not in (SENSITIVITY, UPPER_LIMIT)]
    positions = study.list_values("place")
    indices = np.unique(np.linspace(0, len(positions) - 1, _MAX_POWER_ROWS).round().astype(int))
    positions = [positions[index] for index in indices]
    with open_figure(PAGE_WIDTH, 1.1 + 1.6 * len(positions)) as figure:
        rows = figure.subplots(len(positions), len(goals), sharey=True, sharex="col", squeeze=False)
        for panels, position in zip(rows, positions, strict=True):
            for axes, goal in zip(panels, goals, strict=True):
                for index, crossing in enumerate(study.select(place=position, goal=goal)):
                    _draw_power(axes, crossing, _get_color(crossing.method, index))
                axes.axhline(0.5, color=GREY, linewidth=0.5)
                axes.set_ylim(0, 1.02)
                axes.margins(x=0)
            panels[0].set_ylabel(f"Power at\n{escape_mathtext(position[:24])}")
        for top, bottom, goal in zip(rows[0], rows[-1], goals, strict=True):
            top.set_title(_format_title(study, goal).replace(" discovery potential", ""))
            bottom.set_xlabel(EVENTS_LABEL)
        _add_legend(figure, rows[0, 0])
    return figure


def _draw_power(axes: Any, crossing: Crossing, color: str) -> None:
    curve = (np.array(crossing.curve[name], float) for name in ("events", "power", "error"))
    events, power, error = (values if crossing.events else values[:0] for values in curve)
    axes.plot(events, power, color=color, label=crossing.method)
    axes.fill_between(events, power - error, power + error, color=color, alpha=0.2, linewidth=0)


def _format_title(study: Study, goal: str) -> str:
    if goal in (SENSITIVITY, UPPER_LIMIT):
        return f"90% {goal}"
    extrapolated = any(crossing.extrapolated for crossing in study.select(goal=goal))
    title = goal.replace(" sigma", r"$\sigma$") + " discovery potential"
    return title + "\n(extrapolated)" * extrapolated


def _get_values(crossings: Sequence[Crossing], name: str) -> Any:
    return np.array([getattr(crossing, name) for crossing in crossings], float)


def _get_color(method: str, index: int) -> str:
    return BLACK if method == JOINT else (*COLORS[:-1], GREY)[index % len(COLORS)]


def _add_legend(figure: Figure, axes: Any, column_count: int = 8) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=column_count)
