"""How the mean over time shuffles varies with RA.

In each block of times it is the events' hour angles convolved with the block's sidereal times.
"""

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.time_blocks import TimeBlocks
from skysift.jit import fast_kernel
from skysift.sky.geometry import TURN
from skysift.sky.raster import ROWS, get_cell_centres

_BANDS, _BINS = 18, 72
_SMOOTHING_BINS = 1.0
_MIN_PROFILE = 0.02
_FITTING_ITERATIONS = 20
_LAGS = (np.arange(_BINS)[:, None] - np.arange(_BINS)) % _BINS
_SMOOTHING = np.exp(-0.5 * (np.minimum(_LAGS, _BINS - _LAGS) / _SMOOTHING_BINS) ** 2)
_BAND_CENTRES_RAD = (np.arange(_BANDS) + 0.5) * np.pi / _BANDS - np.pi / 2
# Linear interpolation from the bands to the density's rows.
_INTERPOLATION = np.maximum(
    1 - np.abs(get_cell_centres(1)[1][:, None] - _BAND_CENTRES_RAD) * _BANDS / np.pi, 0
)


class ShuffleDensity:
    def __init__(
        self, hour_angle_rad: Floats, dec_rad: Floats, rotation_rad: Floats, blocks: TimeBlocks
    ) -> None:
        self._blocks = blocks.block_indices
        self._bands = np.minimum(((dec_rad / np.pi + 0.5) * _BANDS).astype(np.int64), _BANDS - 1)
        self._hour_bins = _get_bin_index(hour_angle_rad)
        cells = self._blocks * _BINS + _get_bin_index(rotation_rad)
        self._time_counts = np.bincount(cells, minlength=len(blocks) * _BINS).reshape(-1, _BINS)
        self._fit: tuple[Floats, Floats] | None = None

    def compute_ra_profile(self, event_indices: Ints, unmasked_fraction: Floats) -> Floats:
        """The density of some events along each row, with a mean of 1, before masking.

        ``unmasked_fraction`` is the same in every call.
        """
        times, weights = self._fit = self._fit or self._fit_unmasked_times(unmasked_fraction)
        profile = _convolve(
            event_indices, self._blocks, self._bands, self._hour_bins, weights, np.tile(times, 2)
        )
        # A difference of two bin indices is centred on the edge of a bin of RA.
        profile = _INTERPOLATION @ ((profile + np.roll(profile, -1, axis=1)) @ _SMOOTHING) + 1e-30
        profile = np.maximum(profile / profile.mean(axis=1, keepdims=True), _MIN_PROFILE)
        return profile / profile.mean(axis=1, keepdims=True)

    def _fit_unmasked_times(self, unmasked_fraction: Floats) -> tuple[Floats, Floats]:
        """Each block's sidereal times before masking, and each event's inverse allowed fraction.

        A mask removes more events at the times when it covers more of the field of view.
        Iterative proportional fitting corrects for that.
        """
        times = self._time_counts / self._time_counts.sum(axis=1, keepdims=True)
        if unmasked_fraction.shape[1] == 1:
            return times, np.ones(len(self._blocks))
        coarse = unmasked_fraction.reshape(_BANDS, ROWS // _BANDS, _BINS, -1).mean(axis=(1, 3))
        allowed = np.maximum(coarse + np.roll(coarse, 1, axis=1), 1e-3)[:, _LAGS] / 2
        # By sidereal time, then by band and hour angle.
        allowed = allowed.transpose(1, 0, 2).reshape(_BINS, -1)
        cells = (self._blocks * _BANDS + self._bands) * _BINS + self._hour_bins
        counts = np.bincount(cells, minlength=len(times) * _BANDS * _BINS).reshape(len(times), -1)
        for _ in range(_FITTING_ITERATIONS):
            times = self._time_counts / (counts / (times @ allowed) @ allowed.T)
            times /= times.sum(axis=1, keepdims=True)
        return times, 1 / np.maximum((times @ allowed).ravel()[cells], 1e-3)


def _get_bin_index(angle_rad: Floats) -> Ints:
    return (angle_rad * (_BINS / TURN)).astype(np.int64) % _BINS


@fast_kernel
def _convolve(
    event_indices: Ints, blocks: Ints, bands: Ints, hour_bins: Ints, weights: Floats, times: Floats
) -> Floats:
    """Sum by band each event's block's sidereal times (two periods), shifted by its hour angle."""
    profile = np.zeros((_BANDS, _BINS))
    for event in event_indices:
        row, shifted = profile[bands[event]], times[blocks[event], hour_bins[event] :]
        weight = weights[event]
        for ra_bin in range(_BINS):
            row[ra_bin] += weight * shifted[ra_bin]
    return profile
