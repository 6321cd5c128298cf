"""Every intermediate map of the multiscale search, for study."""

import numpy as np

from skysift.arrays import Floats
from skysift.background.choose import make_background
from skysift.dataset import Dataset
from skysift.errors import ConfigurationError
from skysift.events.table import Events
from skysift.methods.multiscale import Multiscale
from skysift.methods.multiscale.clusters import find_clusters
from skysift.methods.multiscale.pipeline import MAX_THRESHOLD, Pipeline
from skysift.methods.multiscale.poisson import UNIT
from skysift.methods.multiscale.segmentation import apply_low_pass
from skysift.response.columns import FilePath


class MultiscaleSteps:
    """The maps N, Q, R, S, T, U and V of the multiscale paper, from exact counts.

    The time is proportional to the number of events. Scale ``i`` is the ring from ``i`` to
    ``i + 1`` spacings.

    Parameters
    ----------
    events : Events or Dataset
    spacing : float or Quantity
        The grid spacing and ring width in degrees. It must divide 90.
    scramble, exposure, background_map, map_frame : optional
        The background, as for `Dataset`.

    Attributes
    ----------
    ra_deg, dec_deg : ndarray
        The grid points.
    N : ndarray
        The events in each ring, as (point, scale).
    U : ndarray
        The sum of `T` over all scales but the first, at each point.

    Examples
    --------
    >>> import skysift
    >>> steps = MultiscaleSteps(skysift.simulate("antares", 500, seed=1), spacing=10)
    >>> steps.N.shape, steps.V(0.75).shape
    ((412, 9), (412,))
    """

    def __init__(
        self,
        events: Events | Dataset,
        spacing: float = 0.5,
        *,
        scramble: str | None = None,
        exposure: str | None = None,
        background_map: FilePath | None = None,
        map_frame: str | None = None,
    ) -> None:
        model = {"exposure": exposure, "background_map": background_map, "map_frame": map_frame}
        background = make_background(events, scramble=scramble, **model)
        pipeline = self._pipeline = Pipeline(background, Multiscale(spacing).spacing, literal=True)
        grid, batch = pipeline.grid, background.observed()
        self.ra_deg, self.dec_deg = np.degrees(grid.ra_rad), np.degrees(grid.dec_rad)
        self.N = np.empty(pipeline.shape, np.int32)
        self._q, self._r = np.empty((2, *pipeline.shape), np.uint16)
        pipeline.fill_q(batch.ra_rad[0], batch.dec_rad[0], self._q, self.N)
        self._thresholds = apply_low_pass(self._q, grid.neighbours, self._r)
        self.U = self._sum_scales(np.arange(len(self._thresholds)) > 0)

    @property
    def Q(self) -> Floats:
        """-log10 of the Poisson tail probability of `N`, as (point, scale)."""
        return self._q * np.float32(UNIT)

    @property
    def R(self) -> Floats:
        """`Q` after the low-pass filter, as (point, scale)."""
        return self._r * np.float32(UNIT)

    @property
    def S(self) -> Floats:
        """`R` where it reaches its scale's threshold and 0 elsewhere, as (point, scale)."""
        return self.R * (self._r >= self._thresholds)

    def T(self, scale: int) -> Floats:
        """Return `S` at the index `scale`, averaged over the ring around each point."""
        if scale not in range(len(self._thresholds)):
            raise ConfigurationError(f"scale must be 0 to {len(self._thresholds) - 1}, not {scale}")
        return self._sum_scales(np.arange(len(self._thresholds)) == scale)

    def V(self, beta: float) -> Floats:
        """Return `U` after the second threshold, with factor `beta`, and the median filter."""
        return find_clusters(self.U, self._pipeline.grid.neighbours, [beta])[0].v

    def _sum_scales(self, scales: Floats) -> Floats:
        thresholds = np.where(scales, self._thresholds, MAX_THRESHOLD).astype(np.uint16)
        return self._pipeline.synthesize(self._pipeline.remap(self._r, thresholds))
