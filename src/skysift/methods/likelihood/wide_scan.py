"""Seeds for a wide source: an approximate score from the sum of the kernels alone."""

from functools import cache

import numpy as np
from ducc0 import sht

from skysift.arrays import Floats
from skysift.jit import kernel
from skysift.likelihood.neighbours import SignalTables, compute_row_centres, interpolate_table
from skysift.likelihood.smoothing import WideKernelSmoother, apply_window, make_layout
from skysift.methods.likelihood.peaks import find_highest_peaks
from skysift.sky.geometry import TURN
from skysift.sky.harmonics import synthesize_healpix

_SPACING_WIDTHS = 0.8


class WideScan:
    """Finds the seeds of one width, from the harmonics that `smoother` computes."""

    def __init__(
        self, smoother: WideKernelSmoother, signal: SignalTables, mean_square_weight: float
    ) -> None:
        self._signal, self._input_lmax = signal, smoother.lmax
        self._windows = smoother.compute_windows(signal.variance)
        self._lmax = self._windows.shape[1] - 1
        width_rad = float(np.sqrt(signal.variance + smoother.typical_variance))
        self.spacing_rad = _SPACING_WIDTHS * width_rad
        self._area_sr = 2 * TURN * width_rad**2 / mean_square_weight

    def find_seeds(self, harmonics: list[Floats], max_count: int) -> Floats:
        """Rows of (approximate score, RA, dec)."""
        rows, columns, ra_rad, dec_rad = _make_grid(max(int(np.pi / self.spacing_rad), 12))
        alm, layout = self._convolve(harmonics)[None], make_layout(self._lmax, self._lmax)
        sums = sht.synthesis_2d(alm=alm, ntheta=rows, nphi=columns, **layout)[0, ::-1]
        scores = _score_sums(sums.ravel(), ra_rad, dec_rad, self._signal, self._area_sr)
        return find_highest_peaks(
            scores.astype(np.float32), np.arange(rows + 1) * columns, max_count
        )

    def compute_map(self, harmonics: list[Floats], nside: int, *centres: Floats) -> Floats:
        """The approximate score of all HEALPix pixels, given their centres' RA and declination."""
        sums = synthesize_healpix(self._convolve(harmonics), self._lmax, nside)
        return _score_sums(sums, *centres, self._signal, self._area_sr)

    def _convolve(self, harmonics: list[Floats]) -> Floats:
        lmax, pairs = self._input_lmax, zip(harmonics, self._windows, strict=True)
        return np.sum([apply_window(alm, lmax, window, lmax) for alm, window in pairs], axis=0)


@kernel
def _score_sums(
    sums: Floats, ra: Floats, dec: Floats, signal: SignalTables, area_sr: float
) -> Floats:
    """The score of a counting experiment with the same mean and variance as the sum."""
    scores = np.zeros(len(sums))
    for i in range(len(sums)):
        norm = interpolate_table(signal.norm, ra[i], dec[i])
        excess = sums[i] / norm
        if excess > 1:
            ts = 2 * area_sr * norm * (excess * np.log(excess) - excess + 1)
            scores[i] = ts * interpolate_table(signal.ts_scale, ra[i], dec[i])
    return scores


@cache
def _make_grid(rows: int) -> tuple[int, int, Floats, Floats]:
    columns = 16 * -(-rows // 8)
    ra_rad, dec_rad = np.meshgrid(np.arange(columns) * TURN / columns, compute_row_centres(rows))
    return rows, columns, ra_rad.ravel(), dec_rad.ravel()
