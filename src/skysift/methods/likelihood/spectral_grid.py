"""The spectral models that a search tries, and their weights for each event category."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from skysift.arrays import Floats
from skysift.background.background import Background
from skysift.events.cuts import partition_cuts
from skysift.likelihood.spectral_ratio import SpectralRatio
from skysift.models import PowerLaw
from skysift.option_names import format_option

_FITTED_INDICES = np.linspace(1, 4, 61).round(2)
_DEFAULT_INDEX = 2.0
_SEED_INDICES = (2.0, 3.25)
# In a linear sum of kernels an event's weight must saturate, as it does in the likelihood.
_MAX_SEED_WEIGHT, _CLIPPING_ITERATIONS = 8.0, 4


class SeedWeights(NamedTuple):
    """Each event category's weight in the scans for seeds of compact and of wide sources."""

    compact: Floats
    wide: Floats
    #: Of the wide weights.
    mean_square: float


class SpectralGrid:
    """Power laws: a grid of indices where energies are fitted, and otherwise one."""

    def __init__(self, background: Background, fixed_index: float | None, no_energy: bool) -> None:
        self.dataset = dataset = background.dataset
        self.ratio = SpectralRatio(background, no_energy)
        is_fitted = self.ratio.uses_energy and not fixed_index
        self.indices = _FITTED_INDICES if is_fitted else np.array([fixed_index or _DEFAULT_INDEX])
        self.models = [PowerLaw(index) for index in self.indices]
        #: As (category, model).
        self.weights = self.ratio.compute_weights(self.models)
        #: Why no flux is given, although there is a response.
        self.notes = []
        if dataset.responses and not dataset.livetimes_s:
            self.notes = [f"No flux is given, as that needs {format_option('livetime')}."]
        elif dataset.responses and partition_cuts(dataset.events.cuts, {})[1]:
            self.notes = ["No flux is given, as the response does not describe the cuts."]
        self.gives_flux = bool(dataset.responses) and not self.notes

    @cached_property
    def wide_weights(self) -> Floats:
        return self.ratio.normalize_by_band(self.weights)

    @cached_property
    def seed_weights(self) -> list[SeedWeights]:
        columns = sorted({np.abs(self.indices - index).argmin() for index in _SEED_INDICES})
        compact, wide = self.weights[:, columns], self.wide_weights[:, columns]
        for _ in range(_CLIPPING_ITERATIONS):
            wide = self.ratio.normalize_by_band(np.minimum(wide, _MAX_SEED_WEIGHT))
        mean_squares = np.average(wide**2, axis=0, weights=self.ratio.background_counts.ravel())
        rows = zip(compact.T.copy(), wide.T.copy(), np.maximum(mean_squares, 1.0), strict=True)
        return [SeedWeights(*row) for row in rows]

    def compute_sample_rates(self, dec_rad: Floats | float, column: int) -> Floats:
        """Each sample's events from a unit flux of one model. Empty with no response."""
        return self.dataset.compute_events_per_flux(dec_rad, self.models[column])
