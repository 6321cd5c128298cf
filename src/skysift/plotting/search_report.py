"""The report of a search, and the short form that a notebook displays."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imsave

from skysift.arrays import Floats
from skysift.output import candidate_rows, formatting
from skysift.output.background_checks import (
    BackgroundCheck,
    check_background,
    list_background_warnings,
)
from skysift.output.directory import SEARCH_LAYOUT
from skysift.output.map_files import list_saved_outlines
from skysift.output.source_rows import format_source_cells
from skysift.plotting.check_figure import plot_check
from skysift.plotting.close_up import CloseUp, CloseUpBuilder, plot_candidate
from skysift.plotting.curve_figure import plot_curve
from skysift.plotting.figures import NOTEBOOK_DPI, render_figure
from skysift.plotting.limit_figure import plot_limits
from skysift.plotting.null_figure import plot_null
from skysift.plotting.report import render_template, write_report
from skysift.plotting.sky_figure import list_sky_views, plot_sky
from skysift.plotting.timeline_figure import list_timeline_ranks, plot_timeline
from skysift.results.search import Result
from skysift.sky.healpix import FRAMES

MAX_LISTED_ROWS = 120
#: The side of a close-up's SVG view box. Its coordinates are integers.
_SVG_SIZE = 1000


def write_search_report(result: Result, directory: Path) -> None:
    checks = check_background(result)
    input_names = ", ".join(Path(sample.name).name for sample in result.events.samples)
    write_report(
        SEARCH_LAYOUT,
        directory,
        generate_figures(result, checks),
        "search.html",
        **_build_shared_context(result),
        title=f"skysift search of {input_names}",
        views=list_sky_views(result),
        frames=FRAMES,
        timeline_ranks=list_timeline_ranks(result),
        checks=checks,
        entries=list(_generate_table_entries(result)),
        source_cells=format_source_cells(result),
        outlined_ranks=[row.rank for row in list_saved_outlines(result)],
        provenance=_build_provenance_sections(result),
    )


def render_notebook_html(result: Result) -> str:
    return render_template(
        "notebook.html",
        **_build_shared_context(result),
        sky_png=render_figure(result.plot_sky(), "png", NOTEBOOK_DPI),
        groups=candidate_rows.group_rows_by_object(result)[: candidate_rows.LEADING_OBJECT_COUNT],
        warnings=list_background_warnings(result),
    )


def generate_figures(
    result: Result, checks: Sequence[BackgroundCheck]
) -> Iterator[tuple[str, Figure]]:
    """Every figure of a result, with its file name."""
    for view in list_sky_views(result):
        for frame in FRAMES:
            yield f"sky-{view}-{frame}", plot_sky(result, view, frame)
    if result.candidates and result.candidates[0].ra_deg is not None:
        yield "candidate-1", plot_candidate(result, 1)
    for rank in list_timeline_ranks(result):
        yield f"timeline-{rank}", plot_timeline(result, rank)
    if result.sources:
        yield "limits", plot_limits(result)
    yield "null", plot_null(result, None)
    for method in result.methods:
        if method.nulls:
            yield f"null-{method.name}", plot_null(result, method.name)
        if method.findings.curve:
            yield f"curve-{method.name}", plot_curve(result, method.name)
    for check in checks:
        yield f"check-{check.name}", plot_check(result, check)


def _build_shared_context(result: Result) -> dict[str, Any]:
    return {
        "result": result,
        "formatting": formatting,
        "caveats": formatting.list_caveats(result),
        "footnote": candidate_rows.EXTRAPOLATION_FOOTNOTE,
    }


def _generate_table_entries(result: Result) -> Iterator[dict[str, Any]]:
    groups = candidate_rows.group_rows_by_object(result, max_per_method=2)
    if sum(map(len, groups)) > MAX_LISTED_ROWS:
        groups = candidate_rows.group_rows_by_object(result)
    numbered_rows = [(number, row) for number, group in enumerate(groups, 1) for row in group]
    builder = CloseUpBuilder(result)
    for number, row in numbered_rows[:MAX_LISTED_ROWS]:
        close_up = builder.build(row.candidate)
        yield {"object": number, "row": row, "svg": close_up and _build_svg_parts(close_up)}


def _build_svg_parts(close_up: CloseUp) -> dict[str, Any]:
    """A close-up as SVG, which takes a hundredth of the time of a Matplotlib figure."""
    half_width_deg = close_up.half_width_deg

    def format_points(offsets_deg: Floats) -> list[str]:
        coordinates = np.rint((1 - offsets_deg / half_width_deg) * (_SVG_SIZE / 2)).astype(int)
        return [f"{x} {y}" for x, y in coordinates.tolist()]

    png = BytesIO()
    imsave(png, close_up.image[::-1, ::-1].copy(), format="png")
    scale_bar_deg = max(step for step in (1, 2, 5, 10, 20, 45) if step <= half_width_deg / 2)
    return {
        "png": png.getvalue(),
        "markers": [
            ("".join(f"M{point}h0" for point in format_points(offsets)), round(size * _SVG_SIZE))
            for offsets, size in close_up.list_marker_groups()
        ],
        "contours": "".join("M" + "L".join(format_points(line)) for line in close_up.contours),
        "outline": "".join("M" + "L".join(format_points(line)) for line in close_up.outlines),
        "scale_bar_deg": scale_bar_deg,
        "scale_bar_length": round(scale_bar_deg / half_width_deg * _SVG_SIZE / 2),
        "caption": close_up.describe_events(),
    }


def _build_provenance_sections(result: Result) -> list[tuple[str, dict[str, str]]]:
    """Headings and values for the options, the background, each method, each input and the run."""
    run = dict(result.provenance)
    sections = [("Options", run.pop("settings", {})), ("Background", run.pop("background", {}))]
    for method, entry in zip(result.methods, run.pop("methods", []), strict=False):
        sections.append(
            (f"Method {method.name}", {"version": entry["version"], **entry["settings"]})
        )
    run.pop("inputs", None)
    for sample in result.events.samples:
        values = {"name": sample.name, "SHA-256": sample.sha256, **sample.columns}
        sections.append((f"Input {Path(sample.name).name}", values))
    return [
        (heading, {key: _format_setting(item) for key, item in values.items() if item is not None})
        for heading, values in [*sections, ("Run", run)]
    ]


def _format_setting(value: Any) -> str:
    if isinstance(value, dict):
        items = (f"{key}: {_format_setting(v)}" for key, v in value.items() if v is not None)
        return f"({'; '.join(items)})"
    if isinstance(value, list | tuple):
        return ", ".join(map(_format_setting, value))
    return f"{value:.12g}" if isinstance(value, float) else str(value)
