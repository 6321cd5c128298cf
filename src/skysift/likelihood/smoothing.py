"""The normalisation and the sum of wide kernels.

Both are computed in spherical harmonics, with the events in a few classes of angular error.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from ducc0 import sht
from numpy.polynomial.legendre import legvander
from scipy.special import i0e, ive

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.background.density import Density
from skysift.likelihood.neighbours import compute_row_centres
from skysift.sky.geometry import TURN
from skysift.sky.harmonics import analyse_points, get_coefficient_index
from skysift.sky.raster import ROWS, get_row_index

#: A source at least this wide is weighted by the exposure across it.
MIN_WIDE_DEG = 1.2
_CLASS_EDGES_RAD = np.radians([0.7, 1.5, 4.0, 12.0])
_TABLE_ROWS, _MAX_TABLE_COLUMNS = 360, 720
_TABLE_DEC_RAD = compute_row_centres(_TABLE_ROWS)
# A norm below this fraction of the maximum is dominated by the ringing of the harmonics.
_MIN_RELATIVE_NORM = 1e-5
# At this many events in a band, its observed count and the smooth density get equal weight.
_EQUAL_WEIGHT_COUNT = 100.0
_MAX_TS_SCALE = 2.0


@dataclass(frozen=True)
class _ErrorClass:
    #: Indices into the selected events.
    members: Ints
    #: The mean weight and variance of each component of the point spread.
    weights: Floats
    variances: Floats
    #: The harmonics of the expected events, and the largest order m among them.
    expected: Floats
    mmax: int
    #: Legendre sums over the declinations of the expected events, and of the events themselves.
    smooth_zonal: Floats
    observed_zonal: Floats


class WideKernelSmoother:
    """Sums the kernels of some events, and of their expectation, for any wide source."""

    def __init__(
        self,
        background: Background,
        event_indices: Ints,
        variance: Floats,
        components: tuple[Floats, Floats],
        density: Density,
        min_source_variance: float,
    ) -> None:
        self.lmax = _choose_lmax(min_source_variance + components[1].min())
        self._is_scrambled = background.model is None
        total = density.counts()
        self._row_counts = total.sum(axis=1)
        exposed = total[::2] + total[1::2] > 0
        #: Where events can arrive, as a table for `interpolate_table`.
        self.is_exposed = exposed[:, :1] if np.all(exposed == exposed[:, :1]) else exposed
        mean_precision = np.mean(1 / (variance + min_source_variance))
        self.typical_variance = 1 / mean_precision - min_source_variance
        labels = np.searchsorted(_CLASS_EDGES_RAD**2, variance)
        groups = [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels))]
        rows = get_row_index(background.events.dec_rad[event_indices])
        legendre = _tabulate_legendre(ROWS, self.lmax)
        self._classes = []
        for members in groups:
            counts = total
            if len(groups) > 1:
                counts = background.density(event_indices[members]).counts()
            observed = smooth = counts.sum(axis=1)
            if background.keeps_declination:
                observed = np.bincount(rows[members], minlength=ROWS)
            mmax = min(self.lmax, (counts.shape[1] - 1) // 2)
            expected = sht.adjoint_synthesis_2d(
                map=counts[None, ::-1], **make_layout(self.lmax, mmax, counts.shape[1])
            )[0]
            zonal = smooth @ legendre, observed @ legendre
            weights, variances = (np.ascontiguousarray(x[members].T).mean(1) for x in components)
            self._classes.append(_ErrorClass(members, weights, variances, expected, mmax, *zonal))

    def compute_norm(self, source_variance: float) -> Floats:
        """The expected sum of the kernels, as a table for `interpolate_table`."""
        lmax, mmax = self._get_source_lmax(source_variance), self._classes[0].mmax
        windows = self.compute_windows(source_variance)
        parts = zip(windows, self._classes, strict=True)
        alm = np.sum([apply_window(c.expected, self.lmax, window, mmax) for window, c in parts], 0)
        columns = min(8 * (mmax + 1), _MAX_TABLE_COLUMNS) if mmax else 1
        layout = make_layout(lmax, min(mmax, lmax), columns)
        table = sht.synthesis_2d(alm=alm[None], ntheta=_TABLE_ROWS, nphi=columns, **layout)[0, ::-1]
        # Scrambling keeps the declinations, so where a band has many events its count is the
        # exact expectation, free of the smoothing of the density.
        modes = windows * (2 * np.arange(lmax + 1) + 1) / (2 * TURN)
        legendre = _tabulate_legendre(_TABLE_ROWS, self.lmax)[:, : lmax + 1]
        zonal = np.array([(group.smooth_zonal, group.observed_zonal) for group in self._classes])
        smooth, observed = np.einsum("cl,ckl->kl", modes, zonal[..., : lmax + 1]) @ legendre.T
        min_norm = _MIN_RELATIVE_NORM * table.max()
        smooth = np.maximum(smooth, min_norm)
        width = np.sqrt(source_variance + self.typical_variance)
        band_counts = smooth * TURN * (np.cos(_TABLE_DEC_RAD) + width) * np.sqrt(TURN) * width
        weight = band_counts / (band_counts + _EQUAL_WEIGHT_COUNT)
        return np.maximum(table * (1 + weight * (observed / smooth - 1))[:, None], min_norm)

    def compute_ts_scale(self, source_variance: float) -> Floats:
        """The factor that puts TS on one scale at all declinations, as a table of one column.

        Scrambling takes the part of a wide kernel that is uniform in RA out of the fluctuations,
        and more of it towards the poles.
        """
        if not self._is_scrambled:
            return np.ones((_TABLE_ROWS, 1))
        rows = self._row_counts
        mean, mean_square = _compute_row_means(source_variance)
        total = mean_square @ rows + 1e-300
        residual = np.maximum(total - mean**2 @ rows, 1e-300)
        ts_scale = np.clip((total - (mean @ rows) ** 2 / rows.sum()) / residual, 1, _MAX_TS_SCALE)
        return np.interp(_TABLE_DEC_RAD, compute_row_centres(len(ts_scale)), ts_scale)[:, None]

    def compute_harmonics(self, ra_rad: Floats, dec_rad: Floats, weights: Floats) -> list[Floats]:
        """The harmonics of each class of the selected events, in one trial."""
        members = (group.members for group in self._classes)
        return [analyse_points(ra_rad[i], dec_rad[i], weights[i], self.lmax) for i in members]

    def _get_source_lmax(self, source_variance: float) -> int:
        return min(_choose_lmax(source_variance + self._classes[0].variances[0]), self.lmax)

    def compute_windows(self, source_variance: float) -> Floats:
        """The Legendre coefficients of each class's kernel."""
        concentration = 1 / (source_variance + np.array([c.variances for c in self._classes]))
        degrees = np.arange(self._get_source_lmax(source_variance) + 1)
        windows = ive(degrees + 0.5, concentration[..., None]) / ive(0.5, concentration[..., None])
        return np.einsum("ck,ckl->cl", [c.weights for c in self._classes], windows)


def _choose_lmax(variance: float) -> int:
    """The degree at which the kernel falls below 1e-4, rounded up so that caches are shared."""
    return 8 * int(4.3 / np.sqrt(variance) / 8 + 1.5)


def make_layout(lmax: int, mmax: int, centred_columns: int = 0) -> dict[str, int | float | str]:
    """ducc0's description of a table whose rows, and perhaps columns, are the centres of cells."""
    first_ra = np.pi / centred_columns if centred_columns else 0.0
    return {"spin": 0, "lmax": lmax, "mmax": mmax, "geometry": "F1", "phi0": first_ra}


def apply_window(alm: Floats, lmax: int, window: Floats, mmax: int) -> Floats:
    """Harmonics times a window, truncated to the window's length."""
    indices, degrees = _select_lower_modes(lmax, len(window) - 1, min(mmax, len(window) - 1))
    return alm[indices] * window[degrees]


@cache
def _select_lower_modes(lmax: int, new_lmax: int, mmax: int) -> tuple[Ints, Ints]:
    order, degree = np.triu_indices(mmax + 1, m=new_lmax + 1)
    return get_coefficient_index(degree, order, lmax), degree


@cache
def _tabulate_legendre(rows: int, lmax: int) -> Floats:
    return legvander(np.sin(compute_row_centres(rows)), lmax)


@cache
def _compute_row_means(variance: float) -> tuple[Floats, Floats]:
    """The mean of a kernel of unit height, and of its square, along each row of a density.

    There is a row for each of 90 declinations of its centre.
    """
    centre, dec = compute_row_centres(90)[:, None], compute_row_centres(ROWS)
    across, along = (np.cos(centre - dec) - 1) / variance, np.cos(centre) * np.cos(dec) / variance
    with np.errstate(under="ignore"):
        means = np.exp(across) * i0e(along), np.exp(2 * across) * i0e(2 * along)
    return means[0] * (means[0] > 1e-30), means[1] * (means[1] > 1e-60)
