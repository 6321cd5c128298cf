"""The two-point search: the cumulative autocorrelation over angle."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from skysift.methods.base import BoundMethod, Method, setting
from skysift.methods.options import ENERGY_THRESHOLD, RADIUS

if TYPE_CHECKING:
    from skysift.background.background import Background


@dataclass(frozen=True)
class TwoPoint(Method):
    """Count pairs of events within each angle: the cumulative two-point autocorrelation.

    It tests for clustering anywhere, and gives no position. Angles may be Astropy quantities.

    Parameters
    ----------
    radius : float, list or "FIRST:LAST:STEP", optional
        Maximum pair separations in degrees, one channel each. The default is 23 angles from 0.1
        to 45, less those that would contain more than 1e9 pairs.
    energy_threshold : float, list or "FIRST:LAST:STEP", optional
        Lower energy thresholds to scan, in the events' unit. By default all events are used.

    Examples
    --------
    >>> import skysift
    >>> events = skysift.simulate("km3", 500, "point:ra=40,dec=-50,n=15", seed=1)
    >>> method = TwoPoint(radius=[1, 2])
    >>> skysift.search(events, [method], trials=99, seed=1, progress=False).p_post
    0.01
    """

    name: ClassVar[str] = "twopoint"

    radius: tuple[float, ...] | None = setting(None, RADIUS)
    energy_threshold: tuple[float, ...] | None = setting(None, ENERGY_THRESHOLD)

    def bind(self, background: Background) -> BoundMethod:
        from skysift.methods.twopoint.search import TwoPointSearch

        return TwoPointSearch(self, background)
