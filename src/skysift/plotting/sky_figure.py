"""Whole-sky figures: the candidates coloured by significance, and each method's map."""

from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from skysift.arrays import Floats, Ints
from skysift.errors import ConfigurationError
from skysift.methods.base import Candidate
from skysift.output.candidate_rows import LEADING_OBJECT_COUNT, group_rows_by_object
from skysift.output.formatting import format_sigma, list_caveats
from skysift.output.map_files import compute_outline_mask
from skysift.plotting.colored_map import UNOBSERVED_RGBA, ColoredMap, compute_stretched_ticks
from skysift.plotting.figures import (
    BLACK,
    PAGE_WIDTH,
    escape_mathtext,
    open_captioned_figure,
    subsample_indices,
)
from skysift.plotting.projection import EXTENT, HALO, HammerProjection, get_projection
from skysift.plotting.unobserved_sky import UnobservedSky
from skysift.results.search import Result
from skysift.sky.geometry import TURN, apply_offset, to_equatorial
from skysift.sky.healpix import infer_nside
from skysift.stats.sigma import convert_p_to_sigma

CANDIDATES_VIEW = "candidates"
MAX_DRAWN_EVENTS = 20_000
_HEIGHT = 4.15
_MAX_NSIDE = 128
_MARKER_RADIUS_DEG = 4
# In the units of the projection, in which the sky's width is 4.
_MIN_LABEL_DISTANCE = 0.17
_CIRCLE_RAD = np.linspace(0, TURN, 721)
_UNIT_CIRCLE = np.array([np.cos(_CIRCLE_RAD), np.sin(_CIRCLE_RAD)])
_SIGNIFICANCE_COLORMAP = ListedColormap(mpl.colormaps["YlOrRd"](np.linspace(0.1, 1, 200)))


def list_sky_views(result: Result) -> list[str]:
    return [CANDIDATES_VIEW, *(method.name for method in result.methods if method.findings.maps)]


def plot_sky(result: Result, view: str, frame: str) -> Figure:
    if view not in (views := list_sky_views(result)):
        raise ConfigurationError(f"view must be one of {', '.join(views)}, not {view!r}")
    with open_captioned_figure(PAGE_WIDTH, _HEIGHT, list_caveats(result)) as (figure, add_axes):
        sky_map = _SkyMap(result, view, get_projection(frame), add_axes(0.45, 0.72, 6.6, 3.3))
        handles = sky_map.draw()
        color_bar_axes = add_axes(2.35, 0.45, 2.8, 0.11)
        color_bar = figure.colorbar(sky_map.scale, color_bar_axes, orientation="horizontal")
        if ticks := compute_stretched_ticks(sky_map.scale.norm):
            color_bar.set_ticks(ticks, labels=[f"{tick:g}" for tick in ticks])
        color_bar.set_label(escape_mathtext(sky_map.label))
        color_bar_axes.tick_params(top=False, direction="out", length=2.5)
        figure.legend(handles=handles, loc="lower left", fontsize=7.5, handlelength=1.6)
    return figure


class _SkyMap:
    """One view of a result, on one set of axes."""

    def __init__(self, result: Result, view: str, projection: HammerProjection, axes: Axes) -> None:
        self.result, self.view, self.projection, self.axes = result, view, projection, axes
        if view == CANDIDATES_VIEW:
            norm = Normalize(0, max(3, np.ceil(result.sigma_post)))
            self.scale, self.is_dark = ScalarMappable(norm, _SIGNIFICANCE_COLORMAP), False
            bound_note = f"; the trials reach {format_sigma(result.sigma_post, is_bound=True)}"
            self.label = f"Post-trial sigma (one-sided{bound_note * (not result.exceeding)})"
            self.image = self._render_clusters()
        else:
            main_map = ColoredMap.from_maps(result.method(view).findings.maps)
            self.scale, self.is_dark = main_map.scale, main_map.is_dark
            self.label = f"{view}: {main_map.label}"
            main_map = main_map.downsample(_MAX_NSIDE)
            self.image = main_map.get_colors(projection.get_pixel_indices(main_map.nside))
        self.color = "w" if self.is_dark else BLACK

    def draw(self) -> list[Any]:
        """Draw every layer, and return the legend's handles."""
        axes, projection = self.axes, self.projection
        handles: list[Any] = [self._draw_events()] if self.view == CANDIDATES_VIEW else []
        if unobserved := UnobservedSky(self.result):
            self.image[unobserved.contains(*projection.directions)] = UNOBSERVED_RGBA
            handles.append(Patch(color="#" + bytes(UNOBSERVED_RGBA).hex(), label="Not observed"))
        edge = projection.draw_frame(axes, self.is_dark)
        axes.imshow(self.image, origin="lower", extent=EXTENT, interpolation="none")
        handles.append(self._draw_other_equator())
        self._mark_candidates()
        for artist in [*axes.images, *axes.collections]:
            artist.set_clip_path(edge)
        axes.text(2, 0.98, projection.frame.capitalize(), ha="right", va="top", size=9.5)
        return handles

    def _render_clusters(self) -> Ints:
        """Every outlined candidate, filled. Where they overlap, the most significant is shown."""
        sigmas: dict[tuple[str, str], dict[int, float]] = {}
        for candidate in self.result.candidates:
            if candidate.outline:
                name, number = candidate.outline
                sigmas.setdefault((candidate.method, name), {})[number] = _compute_sigma(candidate)
        max_sigma = np.full(self.projection.directions[0].shape, np.nan, np.float32)
        for (method, name), sigma_by_number in sigmas.items():
            numbers = self.result.method(method).findings.maps[name].astype(int)
            table = np.full(max(numbers.max(), *sigma_by_number) + 1, np.nan, np.float32)
            table[list(sigma_by_number)] = list(sigma_by_number.values())
            max_sigma = np.fmax(max_sigma, self._rasterize_map(table[numbers]))
        image = self.scale.to_rgba(max_sigma, bytes=True)
        image[np.isnan(max_sigma)] = 255
        return image

    def _rasterize_map(self, values: Floats) -> Floats:
        return values[self.projection.get_pixel_indices(infer_nside(len(values)))]

    def _draw_events(self) -> Line2D:
        events = self.result.events
        indices = subsample_indices(len(events), MAX_DRAWN_EVENTS)
        directions = np.radians([events.ra_deg[indices], events.dec_deg[indices]])
        x, y = self.projection.project(*directions)
        size = float(np.clip(100 / np.sqrt(len(indices)), 0.8, 2.6))
        style: dict[str, Any] = {"marker": "o", "linestyle": "", "mew": 0, "color": "#27405c80"}
        self.axes.plot(x, y, markersize=size, rasterized=len(indices) > 3000, zorder=2, **style)
        prefix = f"{len(indices):,} of " * (len(indices) < len(events))
        return Line2D([], [], markersize=2.5, label=f"{prefix}{len(events):,} events", **style)

    def _draw_other_equator(self) -> Line2D:
        axes, projection = self.axes, self.projection
        label, directions = "Celestial equator", (_CIRCLE_RAD, np.zeros_like(_CIRCLE_RAD))
        if projection.frame != "galactic":
            label, directions = "Galactic plane", to_equatorial(*directions)
            axes.plot(*projection.project(*to_equatorial(0, 0)), "+", color=self.color, ms=6)
        style: dict[str, Any] = {"linewidth": 0.7, "linestyle": (0, (4, 3))}
        color = "w" if self.is_dark else "#555555"
        axes.plot(*projection.project_curve(*directions), color=color, **style)
        return Line2D([], [], color="#555555", label=label, **style)

    def _mark_candidates(self) -> None:
        """Mark the leading objects with their ranks, and any others that have sigma > 0."""
        groups = []
        for group in group_rows_by_object(self.result):
            rows = [row for row in group if self.view in (CANDIDATES_VIEW, row.candidate.method)]
            if rows and rows[0].candidate.ra_deg is not None:
                groups.append(rows)
        if not groups:
            return
        groups.sort(key=lambda rows: rows[0].rank)
        sigmas = np.array([_compute_sigma(rows[0].candidate) for rows in groups])
        positions = [_get_position_rad(rows[0].candidate) for rows in groups]
        x, y = self.projection.project(*np.transpose(positions))
        annotate = partial(self.axes.annotate, weight="bold", zorder=7, path_effects=HALO)
        labelled: list[int] = []
        for i, rows in enumerate(groups[:LEADING_OBJECT_COUNT]):
            if i == 0 or sigmas[i] > 0:
                self._draw_extent(next((r for r in rows if r.candidate.outline), rows[0]).candidate)
            if np.all(np.hypot(x[labelled] - x[i], y[labelled] - y[i]) > _MIN_LABEL_DISTANCE):
                labelled.append(i)
                annotate(str(rows[0].rank), (x[i], y[i]), (4, 4), textcoords="offset points")
        scatter = partial(self.axes.scatter, edgecolors=self.color, zorder=6, clip_on=False)
        if self.view == CANDIDATES_VIEW:
            others = np.setdiff1d(np.flatnonzero(sigmas > 0), labelled)[::-1]
            scatter(x[others], y[others], 10, self.scale.to_rgba(sigmas[others]), lw=0.3)
            scatter(x[labelled], y[labelled], 36, self.scale.to_rgba(sigmas[labelled]), lw=0.7)
        else:
            scatter(x[labelled], y[labelled], 80, "none", lw=0.7)

    def _draw_extent(self, candidate: Candidate) -> None:
        axes, projection = self.axes, self.projection
        if candidate.outline:
            mask = self._rasterize_map(compute_outline_mask(self.result, candidate))
            if mask.any():
                axes.contour(*projection.grid, mask, [0.5], colors=self.color, linewidths=0.6)
        elif candidate.radius_deg and candidate.radius_deg > _MARKER_RADIUS_DEG:
            offsets = np.radians(candidate.radius_deg) * _UNIT_CIRCLE
            circle = apply_offset(*_get_position_rad(candidate), *offsets)
            axes.plot(*projection.project_curve(*circle), color=self.color, linewidth=0.7)


def _compute_sigma(candidate: Candidate) -> float:
    return convert_p_to_sigma(1.0 if candidate.p_post is None else candidate.p_post)


def _get_position_rad(candidate: Candidate) -> Floats:
    return np.radians(np.array([candidate.ra_deg, candidate.dec_deg], float))
