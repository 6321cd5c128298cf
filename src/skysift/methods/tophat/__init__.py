"""The cosmic-ray scan over centre, radius and energy threshold."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from skysift.methods.base import BoundMethod, setting
from skysift.methods.counting import WindowMethod
from skysift.methods.options import NSIDE, RADIUS

if TYPE_CHECKING:
    from skysift.methods.counting.thresholds import Thresholds


@dataclass(frozen=True)
class TopHat(WindowMethod):
    """Scan top-hat windows over centre, radius and energy threshold.

    The test statistic is -log10 of the smallest binomial p-value. Angles may be Astropy quantities.

    Parameters
    ----------
    radius : float, list or "FIRST:LAST:STEP", optional
        Window radii in degrees. The default is 1 to 30, in steps of 1.
    energy_threshold : float, list or "FIRST:LAST:STEP", optional
        Lower energy thresholds to scan, in the events' unit. By default all events are used.
    at : (ra, dec) or a list of them, optional
        Fixed positions to test, in degrees. By default the whole sky is searched.
    catalog : path, optional
        A table of sources to test, one channel each.
    catalog_columns, catalog_angles, catalog_skip_bad_rows : optional
        How the catalogue is read, like the keywords of `read_events` without the prefix.
    nside : int, optional
        The HEALPix resolution of the centres. The default is 64, or finer for small radii.

    Examples
    --------
    >>> import skysift
    >>> events = skysift.simulate("km3", 500, "point:ra=40,dec=-50,n=15", seed=1)
    >>> method = TopHat(radius="4:12:4", nside=16)
    >>> skysift.search(events, [method], trials=99, seed=1, progress=False).p_post
    0.01
    """

    name: ClassVar[str] = "tophat"

    radius: tuple[float, ...] = setting("1:30:1", RADIUS)
    nside: int | None = setting(None, NSIDE)

    def bind_all_sky(self, thresholds: Thresholds) -> BoundMethod:
        from skysift.methods.tophat.search import TopHatSearch

        return TopHatSearch(self, thresholds)
