"""HEALPix maps of the score."""

import numpy as np
from ducc0.healpix import Healpix_Base

from skysift.arrays import Floats
from skysift.likelihood.neighbours import IndexedEvents, SignalTables
from skysift.likelihood.position import SCORE, fit_position_groups
from skysift.sky.healpix import compute_pixel_centres

# The pixels of a tile share one neighbour query.
_MIN_TILE_NSIDE, _MAX_PIXELS_PER_TILE = 32, 64
# No two points of a tile are further apart than this, divided by its nside.
_TILE_DIAMETER_RAD = 2.14


class ScoreMaps:
    """Reduces the channels' maps to the best score at each pixel, and the width that gives it."""

    def __init__(self, nside: int) -> None:
        self.centres = compute_pixel_centres(nside)
        pixels = np.arange(12 * nside**2)
        per_tile = min(max(nside // _MIN_TILE_NSIDE, 1) ** 2, _MAX_PIXELS_PER_TILE)
        self._tiles = Healpix_Base(nside, "RING").nest2ring(pixels).reshape(-1, per_tile)
        self._margin_rad = _TILE_DIAMETER_RAD * (per_tile**0.5 - 1) / nside
        self.columns = {"TS": np.zeros(len(pixels)), "width_deg": np.zeros(len(pixels))}

    def fit_pixels(self, events: IndexedEvents, signal: SignalTables) -> Floats:
        """The exact score at the centre of every pixel."""
        scores = np.empty(self._tiles.size)
        ra_rad, dec_rad = (angles[self._tiles] for angles in self.centres)
        fits = fit_position_groups(events, signal, ra_rad, dec_rad, self._margin_rad)
        scores[self._tiles] = fits[..., SCORE]
        return scores

    def add(self, width_deg: float, scores: Floats) -> None:
        self.columns.setdefault("TS_narrowest", scores)
        self.columns["width_deg"][scores > self.columns["TS"]] = width_deg
        np.maximum(self.columns["TS"], scores, out=self.columns["TS"])
