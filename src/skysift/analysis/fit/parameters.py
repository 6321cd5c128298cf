"""The free parameters of a source model, and the coordinates in which they are fitted."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields

import numpy as np

from skysift.errors import ConfigurationError
from skysift.models import GaussianSource, SpectralModel
from skysift.option_names import format_option

#: The names in results of the models' fields. Other fields keep their own.
RESULT_NAMES = {"index": "spectral_index", "sigma": "extension"}
# The position and the extension are bounded at this many widths, or at `_MIN_RANGE_DEG`.
_RANGE_WIDTHS, _MIN_RANGE_DEG = 5.0, 3.0
_POSITION_STARTS_WIDTHS = (-1.0, -0.5, 0.0, 0.5, 1.0)
# The likelihood is even in the extension, so 0 has no gradient and is no starting value.
_EXTENSION_STARTS_WIDTHS = (0.1, 0.5, 1.0, 2.0, 4.0)


@dataclass(frozen=True)
class FreeParameter:
    """A model's field. All numbers are coordinates: log10 of the value if `is_logarithmic`."""

    field_name: str
    is_spectral: bool
    start: float
    low: float
    high: float
    #: A typical uncertainty, which scales the minimiser's steps.
    scale: float
    #: Starting values to compare, where the likelihood may have several maxima.
    grid: Sequence[float]
    is_logarithmic: bool = False

    @property
    def name(self) -> str:
        return RESULT_NAMES.get(self.field_name, self.field_name)

    def to_value(self, coordinate: float) -> float:
        return 10**coordinate if self.is_logarithmic else coordinate

    def is_at_bound(self, coordinate: float) -> bool:
        return min(coordinate - self.low, self.high - coordinate) < 0.1 * self.scale


def list_spectral_parameters(spectrum: SpectralModel, fix: Collection[str]) -> list[FreeParameter]:
    """The spectrum's numeric fields, except those in ``fix``. Energies are fitted in log10."""
    specs = {
        RESULT_NAMES.get(s.name, s.name): s for s in fields(spectrum) if "bounds" in s.metadata
    }
    fixed_names = {RESULT_NAMES.get(name, name) for name in fix}
    for name in fixed_names - specs.keys():
        raise ConfigurationError(
            f"{format_option('fix', name)}: the parameters of the {spectrum.name} spectrum are "
            f"{', '.join(specs) or 'none'}"
        )
    free_specs = [spec for name, spec in specs.items() if name not in fixed_names]
    grid_size = 17 if len(free_specs) == 1 else 7
    parameters = []
    for spec in free_specs:
        is_logarithmic = spec.metadata["unit"] == "GeV"
        values = getattr(spectrum, spec.name), *spec.metadata["bounds"]
        start, low, high = np.log10(values) if is_logarithmic else values
        grid, scale = np.linspace(low, high, grid_size).tolist(), (high - low) / 20
        parameters.append(
            FreeParameter(spec.name, True, start, low, high, scale, grid, is_logarithmic)
        )
    return parameters


def list_spatial_parameters(
    source: GaussianSource, error_deg: float, fit_position: bool, fit_extension: bool
) -> list[FreeParameter]:
    """``error_deg`` is the events' median angular error."""
    width = float(np.hypot(source.sigma, error_deg))
    max_offset = max(_RANGE_WIDTHS * width, _MIN_RANGE_DEG)
    parameters = []
    if fit_position:
        ra_per_deg = 1 / np.hypot(np.cos(np.radians(source.dec)), np.radians(width))
        # RA is not wrapped, so that its interval is ordered.
        axes = ("ra", source.ra % 360, ra_per_deg, np.inf), ("dec", source.dec, 1.0, 90.0)
        for name, start, factor, limit in axes:
            offset = min(max_offset * factor, 180)
            low, high = max(start - offset, -limit), min(start + offset, limit)
            grid = np.clip(start + width * factor * np.array(_POSITION_STARTS_WIDTHS), low, high)
            scale = 0.2 * width * factor
            parameters.append(FreeParameter(name, False, start, low, high, scale, grid.tolist()))
    if fit_extension:
        high = min(max_offset, 90)
        starts = [min(width * factor, high) for factor in _EXTENSION_STARTS_WIDTHS]
        start = source.sigma or starts[0]
        parameters.append(FreeParameter("sigma", False, start, 0, high, 0.2 * width, starts))
    return parameters
