"""The cone search: counts in a cone around each event, or around fixed positions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from skysift.methods.base import BoundMethod
from skysift.methods.counting import WindowMethod

if TYPE_CHECKING:
    from skysift.methods.counting.thresholds import Thresholds


@dataclass(frozen=True)
class Cone(WindowMethod):
    """Count events in a cone around each event, or around fixed positions.

    The test statistic is -log10 of the binomial p-value. Angles may be Astropy quantities.

    Parameters
    ----------
    radius : float, list or "FIRST:LAST:STEP", optional
        Cone radii in degrees. The default optimises the discovery potential for a point source,
        given the background and the angular errors.
    energy_threshold : float, list or "FIRST:LAST:STEP", optional
        Lower energy thresholds to scan, in the events' unit. By default all events are used.
    at : (ra, dec) or a list of them, optional
        Fixed positions to test, in degrees. By default the whole sky is searched.
    catalog : path, optional
        A table of sources to test, one channel each.
    catalog_columns, catalog_angles, catalog_skip_bad_rows : optional
        How the catalogue is read, like the keywords of `read_events` without the prefix.

    Examples
    --------
    >>> import skysift
    >>> events = skysift.simulate("km3", 500, "point:ra=40,dec=-50,n=15", seed=1)
    >>> method = Cone(radius=1)
    >>> skysift.search(events, [method], trials=99, seed=1, progress=False).p_post
    0.01
    """

    name: ClassVar[str] = "cone"
    version: ClassVar[int] = 2

    def bind_all_sky(self, thresholds: Thresholds) -> BoundMethod:
        from skysift.methods.cone.scan import ConeSearch

        return ConeSearch(self, thresholds)
