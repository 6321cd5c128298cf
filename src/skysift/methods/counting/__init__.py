"""Code shared by the methods that count events in windows: grid, cone, tophat and twopoint."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from skysift.methods.base import BoundMethod, setting
from skysift.methods.catalog_settings import CatalogMethod
from skysift.methods.options import AT, CATALOG, ENERGY_THRESHOLD, RADIUS

if TYPE_CHECKING:
    from skysift.background.background import Background
    from skysift.methods.counting.thresholds import Thresholds


@dataclass(frozen=True)
class WindowMethod(CatalogMethod):
    """A binomial test of the count in a window, over the whole sky or at fixed positions."""

    #: Whether the window at a fixed position is a box rather than a cap.
    uses_boxes: ClassVar[bool] = False

    radius: tuple[float, ...] | None = setting(None, RADIUS)
    energy_threshold: tuple[float, ...] | None = setting(None, ENERGY_THRESHOLD)
    at: tuple[tuple[float, float], ...] | None = setting(None, AT)
    catalog: str | None = setting(None, CATALOG)

    def bind(self, background: Background) -> BoundMethod:
        from skysift.methods.counting.fixed import FixedSearch
        from skysift.methods.counting.thresholds import Thresholds
        from skysift.methods.targets import read_targets

        thresholds = Thresholds(background, self.energy_threshold)
        if targets := read_targets(self.at, self.catalog, **self.get_catalog_options()):
            return FixedSearch(self, thresholds, targets)
        return self.bind_all_sky(thresholds)

    @abstractmethod
    def bind_all_sky(self, thresholds: Thresholds) -> BoundMethod: ...
