"""The all-sky search with one window size per channel, for bins and for cones."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import product
from typing import ClassVar

import numpy as np

from skysift.arrays import Floats
from skysift.background.batch import EventBatch
from skysift.background.density import Density
from skysift.limits import check_limit
from skysift.methods.base import BoundMethod, Findings
from skysift.methods.counting import WindowMethod, sizes
from skysift.methods.counting.candidates import LOG10_E, Windows
from skysift.methods.counting.thresholds import Thresholds
from skysift.sky.healpix import compute_pixel_centres, get_pixel_index

MAP_NSIDE = 128
MAX_CHANNELS = 200


class Scan(ABC):
    """Windows of one size, over the first `total` events of each trial."""

    total: int
    #: The number of events that a window contains by construction.
    forced_count: ClassVar[int] = 0
    #: The distance from a window's centre to its farthest point, in radii.
    radius_factor: ClassVar[float] = 1.0

    @abstractmethod
    def compute_max_neg_log_p(self, batch: EventBatch) -> Floats:
        """Return each trial's maximum -ln p over the windows with an excess."""

    @abstractmethod
    def find_windows(
        self, batch: EventBatch, pixels: tuple[Floats, Floats]
    ) -> tuple[Windows, Floats]:
        """Return one dataset's windows, and the maximum -ln p over each pixel centre."""


class AllSkySearch(BoundMethod):
    """One channel for each energy threshold and radius."""

    #: These determine the default radius: see `sizes.optimize_radius_rad`.
    broadening: float
    windows_per_event = 1

    def __init__(self, method: WindowMethod, thresholds: Thresholds) -> None:
        self._name, self.needs, background = method.name, thresholds.order, thresholds.background
        requested: Sequence[float | None] = method.radius or [None]
        check_limit("sizes (radii x thresholds)", len(requested) * len(thresholds), MAX_CHANNELS)
        hypotheses = product(range(len(thresholds)), requested)
        self.channels = [thresholds.format_channel(*hypothesis) for hypothesis in hypotheses]
        #: The scan and energy threshold of each channel. Thresholds that no event passes have none.
        self._scans: list[tuple[Scan, float | None]] = []
        all_radii: list[float] = []
        for index in np.flatnonzero(thresholds.totals).tolist():
            density = thresholds.get_density(index)
            if method.radius is None:
                widths = sizes.get_psf_widths_rad(background, thresholds.select_events(index))
                level = np.array([sizes.compute_mean_level(density)])
                trials_factor = density.total * self.windows_per_event
                radii = sizes.optimize_radius_rad(level, widths, trials_factor, self.broadening)
            else:
                radii = np.radians(method.radius)
            energy = thresholds.energies[index]
            self._scans += [(self.make_scan(density, r), energy) for r in radii.tolist()]
            all_radii += radii.tolist()
        self._notes = [] if method.radius else [sizes.format_radius_note(background, all_radii)]

    @abstractmethod
    def make_scan(self, density: Density, radius_rad: float) -> Scan: ...

    def score(self, batch: EventBatch) -> Floats:
        neg_log_ps = np.zeros((len(batch), len(self.channels)))
        for channel, (scan, _) in enumerate(self._scans):
            neg_log_ps[:, channel] = scan.compute_max_neg_log_p(batch)
        return neg_log_ps * LOG10_E

    def examine(self, batch: EventBatch) -> Findings:
        pixels = compute_pixel_centres(MAP_NSIDE)
        pixel_max, candidates = np.zeros(len(pixels[0])), []
        for channel, (scan, energy) in zip(self.channels, self._scans, strict=False):
            windows, pixel_values = scan.find_windows(batch, pixels)
            np.maximum(pixel_max, pixel_values, out=pixel_max)
            # A window smaller than a pixel may cover no pixel's centre.
            centre_pixel = get_pixel_index(MAP_NSIDE, windows.ra_rad, windows.dec_rad)
            np.maximum.at(pixel_max, centre_pixel, windows.neg_log_p)
            context = self._name, channel, scan.total, energy, scan.forced_count
            peaks = windows.find_peaks(scan.radius_factor)
            candidates += [windows.build_candidate(i, *context) for i in peaks]
        candidates.sort(key=lambda candidate: -candidate.score)
        return Findings(candidates, {"score": pixel_max * LOG10_E}, notes=self._notes)
