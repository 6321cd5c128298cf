"""The files of a training report: its values, and the paper's figures 1 to 3."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skysift.output.directory import TRAINING_LAYOUT
from skysift.plotting.figures import (
    BLACK,
    BLUE,
    COLUMN_WIDTH,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY_BLUE,
    VERMILION,
    escape_mathtext,
    open_figure,
)
from skysift.plotting.report import write_report
from skysift.selection.summary import format_classifier_summary, format_selectfit_summary


def save_training_report(report: dict[str, Any], directory: Path, overwrite: bool = False) -> None:
    if "curves" in report:
        figures, summary = _plot_selectfit_report(report), format_selectfit_summary(report)
    else:
        figures, summary = _plot_classifier_report(report), format_classifier_summary(report)
    context = {"title": "skysift training report", "caveats": [], "summary": summary}
    with TRAINING_LAYOUT.stage(directory, overwrite, report) as staging_directory:
        write_report(TRAINING_LAYOUT, staging_directory, figures, "training.html", **context)


def _plot_against_energy(axes: Axes, rows: list[dict[str, Any]], energy: str) -> None:
    low, high, value, error = np.array(
        [[row[key] for row in rows] for key in ("from", "to", "value", "error")]
    )
    centre = np.sqrt(low * high)
    axes.errorbar(centre, value, error, [centre - low, high - centre], "o", color=BLUE, ms=3)
    axes.set(xscale="log", xlabel=escape_mathtext(energy))


def _plot_classifier_report(report: dict[str, Any]) -> Iterator[tuple[str, Figure]]:
    if report["accuracy_by_energy"]:
        with open_figure() as figure:
            axes = figure.subplots()
            _plot_against_energy(axes, report["accuracy_by_energy"], report["energy"])
            axes.set(ylabel="Signal efficiency", ylim=(0, 1.02))
        yield "accuracy", figure
    with open_figure(COLUMN_WIDTH, 3.2) as figure:
        axes, rows = figure.subplots(), report["importance"][14::-1]
        values, errors = ([row[key] for row in rows] for key in ("value", "error"))
        names = [escape_mathtext(row["feature"][:28]) for row in rows]
        axes.barh(range(len(rows)), values, xerr=errors, color=SKY_BLUE, tick_label=names)
        axes.set(xlabel="Increase in squared error")
        axes.locator_params("x", nbins=3)
    yield "importance", figure


def _plot_selectfit_report(report: dict[str, Any]) -> Iterator[tuple[str, Figure]]:
    curves = report["curves"]
    with open_figure(1.4 * COLUMN_WIDTH) as figure:
        axes, medians = figure.subplots(), curves["median_deg"]
        axes.plot(medians, curves["perfect"], ":", color=GREEN, label="Perfect choice")
        axes.plot(medians, curves["selectfit"], color=BLUE, label="Selectfit")
        ranked_fits = sorted(curves["fits"].items(), key=lambda item: -sum(item[1]))
        for (name, efficiency), color in zip(
            ranked_fits, (VERMILION, ORANGE, PURPLE, GREY, BLACK), strict=False
        ):
            axes.plot(medians, efficiency, "--", color=color, label=escape_mathtext(name))
        axes.set(xscale="log", xlabel="Median error (deg)", ylabel="Efficiency", ylim=(0, 1.02))
        figure.legend(loc="outside right upper")
    yield "efficiency", figure
    if area := report["area_ratio"]:
        with open_figure() as figure:
            axes = figure.subplots()
            axes.axhline(1, color=GREY, linewidth=0.7)
            _plot_against_energy(axes, area["bins"], report["energy"])
            axes.set(ylabel=f"Effective area, Selectfit / {escape_mathtext(area['fit'])}")
            axes.set_title(f"Both at a median error of {area['median_deg']:.2f} deg")
        yield "effective_area", figure
