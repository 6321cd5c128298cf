"""The binned search: counts in shifted grids of bins with equal expected background."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from skysift.methods.base import BoundMethod, Option, setting
from skysift.methods.counting import WindowMethod
from skysift.methods.options import number_in

if TYPE_CHECKING:
    from skysift.methods.counting.thresholds import Thresholds

SHIFTS = Option(
    "positions of the grid along each axis (default 4, so 16 grids)",
    lambda value, option_name: int(number_in(1, 16)(value, option_name)),
    "N",
)


@dataclass(frozen=True)
class Grid(WindowMethod):
    """Count events in shifted grids of bins with equal expected background.

    The test statistic is -log10 of the binomial p-value. Angles may be Astropy quantities.

    Parameters
    ----------
    radius : float, list or "FIRST:LAST:STEP", optional
        The radius in degrees of a circle with a typical bin's area. The default optimises the
        discovery potential for a point source, given the background and the angular errors.
    energy_threshold : float, list or "FIRST:LAST:STEP", optional
        Lower energy thresholds to scan, in the events' unit. By default all events are used.
    at : (ra, dec) or a list of them, optional
        Fixed positions to test, in degrees. By default the whole sky is searched.
    catalog : path, optional
        A table of sources to test, one channel each.
    catalog_columns, catalog_angles, catalog_skip_bad_rows : optional
        How the catalogue is read, like the keywords of `read_events` without the prefix.
    shifts : int
        The number of grid offsets along each axis, from 1 to 16.

    Examples
    --------
    >>> import skysift
    >>> events = skysift.simulate("km3", 500, "point:ra=40,dec=-50,n=15", seed=1)
    >>> method = Grid(radius=1, shifts=2)
    >>> skysift.search(events, [method], trials=99, seed=1, progress=False).p_post
    0.01
    """

    name: ClassVar[str] = "grid"
    version: ClassVar[int] = 2
    uses_boxes: ClassVar[bool] = True

    shifts: int = setting(4, SHIFTS)

    def bind_all_sky(self, thresholds: Thresholds) -> BoundMethod:
        from skysift.methods.grid.scan import GridSearch

        return GridSearch(self, thresholds)
