"""The Hammer-Aitoff projection, with longitude rising leftwards, and its frame on a figure."""

from functools import cache, cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Ellipse
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from skysift.arrays import Floats, Ints
from skysift.errors import ConfigurationError
from skysift.plotting.figures import BLACK, format_signed
from skysift.sky.geometry import TURN, to_equatorial, to_galactic
from skysift.sky.healpix import FRAMES, get_pixel_index

#: The whole sky is the ellipse within these bounds: left, right, bottom, top.
EXTENT = (-2.0, 2.0, -1.0, 1.0)
RASTER_ROW_COUNT = 600
#: A white outline that keeps dark text and lines readable over any map.
HALO = [withStroke(linewidth=2, foreground="#ffffffd9")]


class HammerProjection:
    """Equatorial maps are centred on RA 180, and Galactic ones on the Galactic centre."""

    def __init__(self, frame: str) -> None:
        self.frame = frame
        self._centre_rad = np.pi * (frame == "equatorial")
        self._pixels_by_nside: dict[int, Ints] = {}

    def project(self, ra_rad: ArrayLike, dec_rad: ArrayLike) -> tuple[Floats, Floats]:
        """The map coordinates of equatorial directions."""
        lon, lat = to_galactic(ra_rad, dec_rad) if self.frame == "galactic" else (ra_rad, dec_rad)
        return _project_hammer((np.asarray(lon) - self._centre_rad + np.pi) % TURN - np.pi, lat)

    def project_curve(self, ra_rad: Floats, dec_rad: Floats) -> tuple[Floats, Floats]:
        """The map coordinates of a curve, with NaN where it wraps to the opposite edge."""
        x, y = self.project(ra_rad, dec_rad)
        breaks = np.flatnonzero((x[1:] * x[:-1] < 0) & (np.abs(np.diff(x)) > 0.1)) + 1
        return np.insert(x, breaks, np.nan), np.insert(y, breaks, np.nan)

    @cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """The x of each column, and the y of each row, of the raster image of the sky."""
        columns = (np.arange(2 * RASTER_ROW_COUNT) + 0.5) * 2 / RASTER_ROW_COUNT
        return columns - 2, columns[:RASTER_ROW_COUNT] - 1

    @cached_property
    def directions(self) -> tuple[Floats, Floats]:
        """RA and declination of each raster point, clamped to the edge of the ellipse."""
        x, y = self.grid[0], self.grid[1][:, None]
        edge = 2 * np.sqrt(1 - y**2) * (1 - 1e-9)
        x = np.clip(x, -edge, edge)
        z = np.sqrt(2 - x**2 / 4 - y**2)
        lon = (self._centre_rad - 2 * np.arctan2(z * x / 2, z**2 - 1)) % TURN
        lat = np.arcsin(np.clip(z * y, -1, 1))
        return to_equatorial(lon, lat) if self.frame == "galactic" else (lon, lat)

    def get_pixel_indices(self, nside: int) -> Ints:
        """The HEALPix pixel at each raster point."""
        if nside not in self._pixels_by_nside:
            self._pixels_by_nside[nside] = get_pixel_index(nside, *self.directions)
        return self._pixels_by_nside[nside]

    def draw_frame(self, axes: Axes, is_dark: bool) -> Ellipse:
        """Draw the edge, the graticule and its labels. Returns the edge, to clip to."""
        axes.set(xlim=(-2.01, 2.01), ylim=(-1.01, 1.01), aspect="equal")
        axes.set_axis_off()
        edge = Ellipse((0, 0), 4, 2, fill=False, edgecolor=BLACK, linewidth=0.7, zorder=4)
        axes.add_patch(edge)
        angles_rad = np.linspace(-np.pi, np.pi, 91)
        lines = [_project_hammer(np.radians(lon), angles_rad / 2) for lon in range(-150, 180, 30)]
        lines += [_project_hammer(angles_rad, np.radians(lat)) for lat in range(-60, 90, 30)]
        paths = [np.column_stack(line) for line in lines]
        color = "#ffffff59" if is_dark else "#00000033"
        axes.add_collection(LineCollection(paths, colors=color, linewidths=0.4, zorder=3))
        for lat in range(-60, 90, 30):
            x, y = map(float, _project_hammer(np.pi, np.radians(lat)))
            alignment = "center" if lat == 0 else "bottom" if lat > 0 else "top"
            axes.text(x - 0.03, y, format_signed(lat) + "°", ha="right", va=alignment, size=8)
        for lon in range(-120, 180, 60):
            text = f"{(lon + round(np.degrees(self._centre_rad))) % 360}°"
            x = float(_project_hammer(np.radians(lon), 0.0)[0])
            axes.text(x, 0.02, text, ha="center", size=7.5, zorder=5, path_effects=HALO)
        return edge


@cache
def get_projection(frame: str) -> HammerProjection:
    if frame not in FRAMES:
        raise ConfigurationError(f"frame must be equatorial or galactic, not {frame!r}")
    return HammerProjection(frame)


def _project_hammer(lon_offset_rad: ArrayLike, lat_rad: ArrayLike) -> tuple[Floats, Floats]:
    half_lon_rad = np.asarray(lon_offset_rad) / 2
    scale = 1 / np.sqrt(1 + np.cos(lat_rad) * np.cos(half_lon_rad))
    return -2 * np.cos(lat_rad) * np.sin(half_lon_rad) * scale, np.sin(lat_rad) * scale
