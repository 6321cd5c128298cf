"""A method's main map with its colour scale, shared by the sky map and the close-ups."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import matplotlib as mpl
import numpy as np
from ducc0.healpix import Healpix_Base
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, PowerNorm

from skysift.arrays import Floats, Ints
from skysift.sky.healpix import infer_nside

UNOBSERVED_RGBA = (205, 205, 205, 255)
_LABELS = {
    "U": "U (excess summed over scales)",
    "TS": "test statistic (TS)",
    "source_events": "fitted source events per pixel",
}


@dataclass(frozen=True)
class ColoredMap:
    label: str
    values: Floats
    scale: ScalarMappable

    @classmethod
    def from_maps(cls, maps: Mapping[str, Floats]) -> ColoredMap:
        name, values = next(iter(maps.items()))
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        high = high if high > low else low + 1
        if low < -0.2 * high:
            limit = max(-low, high)
            scale = ScalarMappable(Normalize(-limit, limit), mpl.colormaps["RdBu_r"])
        else:
            norm = PowerNorm(_compute_stretch_gamma((finite - low) / (high - low)), low, high)
            scale = ScalarMappable(norm, mpl.colormaps["viridis"])
        return cls(_LABELS.get(name, name.replace("_", " ")), values, scale)

    @property
    def is_dark(self) -> bool:
        return self.scale.cmap.name == "viridis"

    def get_colors(self, pixels: Ints) -> Ints:
        """RGBA bytes for an array of pixel indices."""
        return self._rgba.take(pixels, axis=0)

    @cached_property
    def _rgba(self) -> Ints:
        return self.scale.to_rgba(self.values, bytes=True)

    @property
    def nside(self) -> int:
        return infer_nside(len(self.values))

    def downsample(self, nside: int) -> ColoredMap:
        """Reduce the resolution to `nside`. Each pixel takes the maximum of its subpixels."""
        if self.nside <= nside:
            return self
        ring_indices = Healpix_Base(self.nside, "RING").nest2ring(np.arange(len(self.values)))
        maxima = np.fmax.reduce(self.values[ring_indices].reshape(12 * nside**2, -1), axis=1)
        ring = maxima[Healpix_Base(nside, "RING").ring2nest(np.arange(len(maxima)))]
        return replace(self, values=ring)


def compute_stretched_ticks(norm: object) -> list[float]:
    """Round values spread evenly along a stretched colour bar. Empty for a linear one."""
    if not isinstance(norm, PowerNorm) or norm.gamma == 1:
        return []
    rounded = {float(f"{value:.1g}") for value in norm.inverse(np.linspace(0, 0.95, 6))}
    return sorted(value for value in rounded if 0 <= norm(value) <= 1)


def _compute_stretch_gamma(normalized_values: Floats) -> float:
    """The exponent of a power stretch that keeps faint structure visible beside a bright source."""
    upper_quantile = float(np.quantile(normalized_values, 0.99)) if normalized_values.size else 0.0
    if upper_quantile > 0.3:
        return 1.0
    return max(np.log(0.4) / np.log(upper_quantile), 0.25) if upper_quantile > 0 else 0.5
