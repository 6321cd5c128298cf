"""The expectation-maximisation search: a Gaussian source mixed into the background."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from skysift.errors import ConfigurationError
from skysift.methods.base import BoundMethod, Option, setting
from skysift.methods.catalog_settings import CatalogMethod
from skysift.methods.options import AT, CATALOG, NO_ENERGY, number_in, parse_switch
from skysift.option_names import format_option

if TYPE_CHECKING:
    from skysift.background.background import Background

MIN_WIDTH_DEG, MAX_WIDTH_DEG = 0.001, 20.0
_WIDTH = number_in(MIN_WIDTH_DEG, MAX_WIDTH_DEG)


@dataclass(frozen=True)
class EM(CatalogMethod):
    """Fit Gaussian sources of free weight, position, covariance and spectrum by EM.

    The test statistic is the penalised BIC. Angles are in degrees, or Astropy quantities.

    Parameters
    ----------
    at : (ra, dec) or a list of them, optional
        Fixed positions to test. By default the whole sky is searched.
    catalog : path, optional
        A table of sources to test, one channel each.
    catalog_columns, catalog_angles, catalog_skip_bad_rows : optional
        How the catalogue is read, like the keywords of `read_events` without the prefix.
    no_energy, no_errors : bool
        Ignore the events' energies, or their angular errors.
    resolution : float, optional
        One angular error per axis for all events, instead of their own.
    min_width : float, optional
        The floor of fitted widths and of angular errors. The default is a quarter of the median
        angular error but at least 0.001 degrees, or 0.03 degrees without errors.
    max_width : float, optional
        The largest fitted width, at most 20 degrees. The default depends on the event density.

    Examples
    --------
    >>> import skysift
    >>> events = skysift.simulate("km3", 500, "point:ra=40,dec=-50,n=15", seed=1)
    >>> result = skysift.search(events, [EM(at=(40, -50))], trials=99, seed=1, progress=False)
    >>> result.p_post
    0.01
    """

    name: ClassVar[str] = "em"
    version: ClassVar[int] = 2

    at: tuple[tuple[float, float], ...] | None = setting(None, AT)
    catalog: str | None = setting(None, CATALOG)
    no_energy: bool = setting(False, NO_ENERGY)
    no_errors: bool = setting(
        False, Option("ignore the events' angular errors", parse_switch, None)
    )
    resolution: float | None = setting(
        None, Option("one angular error for all events, in degrees per axis", _WIDTH, "DEG")
    )
    min_width: float | None = setting(
        None, Option("floor of fitted widths and of angular errors, in degrees", _WIDTH, "DEG")
    )
    max_width: float | None = setting(
        None, Option("largest fitted width, in degrees", _WIDTH, "DEG")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_width and self.max_width and self.min_width > self.max_width:
            raise ConfigurationError(
                f"{format_option('min_width', self.min_width)} must not exceed "
                f"{format_option('max_width', self.max_width)}"
            )

    def bind(self, background: Background) -> BoundMethod:
        from skysift.methods.em.allsky import AllSkyEM
        from skysift.methods.em.fixed import FixedPositionEM
        from skysift.methods.targets import read_targets

        targets = read_targets(self.at, self.catalog, **self.get_catalog_options())
        if targets is None:
            return AllSkyEM(self, background)
        return FixedPositionEM(self, background, targets)
