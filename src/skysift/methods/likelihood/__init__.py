"""The search with the unbinned signal-plus-background likelihood, for a grid of source widths."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from skysift.errors import ConfigurationError
from skysift.methods.base import BoundMethod, Option, setting
from skysift.methods.catalog_settings import CatalogMethod
from skysift.methods.options import (
    AT,
    CATALOG,
    ENERGY_THRESHOLD,
    NO_ENERGY,
    NSIDE,
    make_numbers_parser,
    number_in,
    parse_switch,
    parse_text,
)
from skysift.option_names import format_option

if TYPE_CHECKING:
    from skysift.background.background import Background
    from skysift.dataset import Dataset


SOURCE_WIDTH = Option(
    "Gaussian widths of the source in degrees, 0 for a point (default: 12 widths up to 30)",
    make_numbers_parser(0, 45),
    "DEG",
    repeats=True,
)
ERROR_FLOOR = Option("raise smaller angular errors to this, in degrees", number_in(0.01, 45), "DEG")
SPECTRAL_INDEX = Option("fix the spectral index instead of fitting it", number_in(1, 4), "GAMMA")
STACK = Option("fit the fixed points together, as one population", parse_switch, None)
STACK_WEIGHT = Option("the catalogue's column of relative fluxes in a stack", parse_text, "COLUMN")


@dataclass(frozen=True)
class Likelihood(CatalogMethod):
    """Fit the number of signal events at every position, for each width and energy threshold.

    The test statistic is 2 ln(L / L_background). The instrument response is the `Dataset`'s.
    Angles may be Astropy quantities.

    Parameters
    ----------
    source_width : float or list, optional
        Gaussian widths in degrees, 0 for a point. The default is 12 widths up to 30 for the whole
        sky, and a point at fixed positions if the events have angular errors.
    error_floor : float
        Smaller and missing angular errors are raised to this, in degrees.
    energy_threshold : float, list or "FIRST:LAST:STEP", optional
        Lower energy thresholds, in place of the default top 10% and 1% in energy.
    no_energy : bool
        Ignore the events' energies.
    spectral_index : float, optional
        Fix the index of the power law, from 1 to 4. It needs a response or an effective area.
    at : (ra, dec) or a list of them, optional
        Fixed positions to test, in degrees. By default the whole sky is searched.
    catalog : path, optional
        A table of sources to test.
    catalog_columns, catalog_angles, catalog_skip_bad_rows : optional
        How the catalogue is read, like the keywords of `read_events` without the prefix.
    stack : bool
        Fit the fixed positions together.
    stack_weight : str, optional
        The catalogue's column of relative fluxes, which are otherwise equal.
    nside : int
        The HEALPix resolution of the map. The search does not depend on it.

    Examples
    --------
    >>> import skysift
    >>> events = skysift.simulate("km3", 500, "point:ra=40,dec=-50,n=15", seed=1)
    >>> method = Likelihood(at=(40, -50))
    >>> skysift.search(events, [method], trials=99, seed=1, progress=False).p_post
    0.01
    """

    name: ClassVar[str] = "likelihood"
    version: ClassVar[int] = 2
    uses_response: ClassVar[bool] = True

    source_width: tuple[float, ...] | None = setting(None, SOURCE_WIDTH)
    error_floor: float = setting(0.2, ERROR_FLOOR)
    energy_threshold: tuple[float, ...] | None = setting(None, ENERGY_THRESHOLD)
    no_energy: bool = setting(False, NO_ENERGY)
    spectral_index: float | None = setting(None, SPECTRAL_INDEX)
    at: tuple[tuple[float, float], ...] | None = setting(None, AT)
    catalog: str | None = setting(None, CATALOG)
    stack: bool = setting(False, STACK)
    stack_weight: str | None = setting(None, STACK_WEIGHT)
    nside: int = setting(128, NSIDE)

    def __post_init__(self) -> None:
        super().__post_init__()
        at, catalog, stack = map(format_option, ("at", "catalog", "stack"))
        if self.no_energy:
            self._check_no_threshold("no_energy")
        if self.stack and not (self.at or self.catalog):
            raise ConfigurationError(f"{stack} needs sources: give {catalog} or {at}")
        if self.stack_weight and (self.at or not self.stack):
            raise ConfigurationError(
                f"{format_option('stack_weight')} needs {stack} and {catalog}, without {at}"
            )

    def bind(self, background: Background) -> BoundMethod:
        from skysift.methods.targets import read_targets

        self.check_dataset(background.dataset)
        if (targets := read_targets(self.at, self.catalog, **self.get_catalog_options())) is None:
            from skysift.methods.likelihood.all_sky import AllSky

            return AllSky(self, background)
        from skysift.methods.likelihood.fixed import FixedPoints
        from skysift.methods.likelihood.stack import Stack

        return (Stack if self.stack else FixedPoints)(self, background, targets)

    def check_dataset(self, dataset: Dataset) -> None:
        """Refuse settings that contradict the dataset's response."""
        if dataset.has_smearing:
            self._check_no_threshold("response")
        if self.spectral_index and not dataset.responses:
            raise ConfigurationError(
                f"{format_option('spectral_index')} needs {format_option('response')} or "
                f"{format_option('effective_area')}"
            )

    def _check_no_threshold(self, keyword: str) -> None:
        if self.energy_threshold:
            raise ConfigurationError(
                f"{format_option('energy_threshold')} contradicts {format_option(keyword)}: "
                "give one of them"
            )
