"""The sky around one candidate: its method's map, its events and its outline."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.figure import Figure

from skysift.arrays import Bools, Floats, Ints
from skysift.errors import ConfigurationError
from skysift.methods.base import Candidate
from skysift.output.formatting import list_caveats
from skysift.output.map_files import compute_outline_mask
from skysift.plotting.colored_map import UNOBSERVED_RGBA, ColoredMap
from skysift.plotting.figures import (
    BLACK,
    COLUMN_WIDTH,
    VERMILION,
    escape_mathtext,
    open_captioned_figure,
    subsample_indices,
)
from skysift.plotting.projection import HALO
from skysift.plotting.unobserved_sky import UnobservedSky
from skysift.results.search import Result
from skysift.sky.geometry import (
    TURN,
    apply_offset,
    compute_separation_rad,
    compute_tangent_axes,
    to_unit_vectors,
)
from skysift.sky.healpix import compute_pixel_centres, get_pixel_index, infer_nside

MAX_DRAWN_EVENTS = 2500
# Above this many nearby events, the number in view is estimated from a random subsample.
_MAX_PROJECTED_EVENTS = 40_000
_IMAGE_SIZE = 128
_MIN_HALF_WIDTH_DEG, _MAX_HALF_WIDTH_DEG = 2.5, 120.0
# The map is translucent, so that the events stand out over it.
_MAP_OPACITY = 0.55

type _Direction = tuple[float, float]


@dataclass(frozen=True)
class CloseUp:
    """Coordinates are degrees east and north of the candidate, azimuthal equidistant."""

    half_width_deg: float
    #: RGBA bytes, from the south-west corner.
    image: Ints
    outlines: list[Floats]
    #: Confidence contours of the position.
    contours: list[Floats]
    event_offsets: Floats
    #: Whether each is above the 90th percentile of its sample's energies.
    is_energetic: Bools
    #: The number of events in view, which may exceed the number drawn.
    event_count: int

    def list_marker_groups(self) -> list[tuple[Floats, float]]:
        """Offsets of the ordinary and the energetic events, with diameters relative to the side."""
        size = float(np.clip(0.25 / np.sqrt(len(self.event_offsets) + 1), 0.005, 0.013))
        offsets = self.event_offsets
        return [(offsets[~self.is_energetic], size), (offsets[self.is_energetic], 1.9 * size)]

    def describe_events(self) -> str:
        count = f"{len(self.event_offsets):,}"
        if len(self.event_offsets) < self.event_count:
            count += f" of about {float(f'{self.event_count:.2g}'):,.0f}"
        energy_note = " (large: top 10% in energy)" * bool(self.is_energetic.any())
        return f"{count} event{'s' * (self.event_count != 1)}{energy_note}"


class CloseUpBuilder:
    """Builds the close-ups of one result, caching the arrays that they share."""

    def __init__(self, result: Result) -> None:
        self._result = result
        self._unobserved = UnobservedSky(result)
        self._get_pixel_centres = cache(compute_pixel_centres)
        self._colored_maps = {
            method.name: ColoredMap.from_maps(method.findings.maps)
            for method in result.methods
            if method.findings.maps
        }

    def build(self, candidate: Candidate) -> CloseUp | None:
        if candidate.ra_deg is None or candidate.dec_deg is None:
            return None
        centre = np.radians(candidate.ra_deg), np.radians(candidate.dec_deg)
        mask = compute_outline_mask(self._result, candidate) if candidate.outline else None
        half_width = 2 * (candidate.radius_deg or 0)
        if mask is not None and mask.any():
            pixels = (angles[mask] for angles in self._get_pixel_centres(infer_nside(len(mask))))
            half_width = 1.2 * np.degrees(compute_separation_rad(*centre, *pixels).max())
        half_width = float(np.clip(half_width, _MIN_HALF_WIDTH_DEG, _MAX_HALF_WIDTH_DEG))
        steps = ((np.arange(_IMAGE_SIZE) + 0.5) * 2 / _IMAGE_SIZE - 1) * half_width
        directions = apply_offset(*centre, *np.radians(np.meshgrid(steps, steps)))
        outlines: Any = []
        if mask is not None:
            image_mask = mask[get_pixel_index(infer_nside(len(mask)), *directions)]
            outlines = contour_generator(steps, steps, image_mask, line_type="Separate").lines(0.5)
        elif candidate.radius_deg:
            angles = np.linspace(0, TURN, 91)
            outlines = [candidate.radius_deg * np.column_stack([np.cos(angles), np.sin(angles)])]
        image = self._render_background(candidate.method, *directions)
        contours = [
            _compute_offsets_deg(centre, to_unit_vectors(*np.radians([*polygon, polygon[0]]).T))
            for name, polygon in candidate.details.items()
            if name.startswith("contour_") and polygon
        ]
        events = self._project_events(centre, half_width)
        return CloseUp(half_width, image, outlines, contours, *events)

    def _render_background(self, method: str, ra_rad: Floats, dec_rad: Floats) -> Ints:
        image = np.full((*ra_rad.shape, 4), 255, np.uint8)
        if colored_map := self._colored_maps.get(method):
            colors = colored_map.get_colors(get_pixel_index(colored_map.nside, ra_rad, dec_rad))
            opacity = colors[..., 3:] / 255 * _MAP_OPACITY
            image[..., :3] = 255 - (255 - colors[..., :3]) * opacity
        image[self._unobserved.contains(ra_rad, dec_rad)] = UNOBSERVED_RGBA
        return image

    @cached_property
    def _vectors(self) -> Floats:
        events = self._result.events
        ra, dec = (np.radians(deg, dtype=np.float32) for deg in (events.ra_deg, events.dec_deg))
        return np.asfortranarray(to_unit_vectors(ra, dec))

    @cached_property
    def _is_energetic(self) -> Bools:
        events = self._result.events
        is_energetic = np.zeros(len(events), bool)
        if events.energy is not None:
            for sample in range(len(events.samples)):
                in_sample = (events.sample == sample) & np.isfinite(events.energy)
                if (energies := events.energy[in_sample]).size:
                    is_energetic[in_sample] = energies > np.quantile(energies, 0.9)
        return is_energetic

    def _project_events(self, centre: _Direction, half_width: float) -> tuple[Floats, Bools, int]:
        """The offsets of the events to draw, which are energetic, and how many lie in view."""
        cosines = self._vectors @ to_unit_vectors(*centre).astype(np.float32)
        nearby = np.flatnonzero(cosines > np.cos(np.radians(1.42 * half_width)))
        stride = -(-len(nearby) // _MAX_PROJECTED_EVENTS) or 1
        nearby = nearby[subsample_indices(len(nearby), len(nearby) // stride)]
        offsets = _compute_offsets_deg(centre, self._vectors[nearby])
        visible = np.flatnonzero(np.maximum(*abs(offsets.T)) <= half_width)
        drawn = visible[subsample_indices(len(visible), MAX_DRAWN_EVENTS)]
        return offsets[drawn], self._is_energetic[nearby[drawn]], len(visible) * stride


def _compute_offsets_deg(centre: _Direction, vectors: Floats) -> Floats:
    axes = np.array([*compute_tangent_axes(*centre), to_unit_vectors(*centre)], vectors.dtype)
    east, north, cosine = axes @ vectors.T
    sine = np.maximum(np.sqrt(east**2 + north**2), 1e-12)
    scale = np.degrees(np.arctan2(sine, cosine)) / sine
    return np.array([east * scale, north * scale]).T


def plot_candidate(result: Result, rank: int) -> Figure:
    if not 1 <= rank <= len(result.candidates):
        raise ConfigurationError(f"rank must be from 1 to {len(result.candidates)}, not {rank}")
    candidate = result.candidates[rank - 1]
    if (close_up := CloseUpBuilder(result).build(candidate)) is None:
        raise ConfigurationError(f"candidate {rank} ({candidate.method}) has no sky position")
    half_width = close_up.half_width_deg
    with open_captioned_figure(COLUMN_WIDTH, 3.55, list_caveats(result)) as (figure, add_axes):
        axes = add_axes(0.62, 0.46, 2.76, 2.76)
        extent = (-half_width, half_width, -half_width, half_width)
        axes.imshow(close_up.image, origin="lower", extent=extent, interpolation="none")
        for offsets, size in close_up.list_marker_groups():
            axes.plot(*offsets.T, "o", color=BLACK, mew=0, markersize=200 * size)
        for line in close_up.contours:
            axes.plot(*line.T, "--", color=BLACK, linewidth=0.7)
        for line in close_up.outlines:
            axes.plot(*line.T, color=VERMILION, linewidth=1, path_effects=HALO)
        axes.set(xlim=(half_width, -half_width), ylim=(-half_width, half_width))
        axes.set_xlabel(f"East of RA {candidate.ra_deg:.2f}° (deg)")
        declination = f"{candidate.dec_deg:+.2f}".replace("-", "\N{MINUS SIGN}")
        axes.set_ylabel(f"North of Dec {declination}° (deg)")
        axes.set_title(escape_mathtext(f"Candidate {rank}: {candidate.method}"), y=1)
        contour_note = "\nDashed: position contours" * bool(close_up.contours)
        legend = close_up.describe_events() + contour_note
        box = {"facecolor": "#ffffffd9", "linewidth": 0, "pad": 2}
        axes.text(0.04, 0.04, legend, transform=axes.transAxes, size=7, bbox=box)
    return figure
