"""The untriggered search for flares: the unbinned likelihood, with a fitted profile in time."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from skysift.errors import ConfigurationError
from skysift.methods.base import BoundMethod, Option, setting
from skysift.methods.catalog_settings import CatalogMethod
from skysift.methods.likelihood import ERROR_FLOOR, SOURCE_WIDTH, SPECTRAL_INDEX, Likelihood
from skysift.methods.options import AT, CATALOG, ENERGY_THRESHOLD, NO_ENERGY, number_in
from skysift.option_names import format_option

if TYPE_CHECKING:
    from skysift.background.background import Background

FITTED_PROFILES = ("box", "gaussian")


def parse_time_profiles(value: Any, option_name: str) -> tuple[str, ...]:
    """The names of fitted profiles, then at most one light curve's file."""
    items = [str(item) for item in (value if isinstance(value, list | tuple) else [value])]
    entries = [w.strip() for i in items for w in ([i] if Path(i).is_file() else i.split(","))]
    names = [name for name in FITTED_PROFILES if name in map(str.lower, entries)]
    paths = list(dict.fromkeys(entry for entry in entries if entry.lower() not in FITTED_PROFILES))
    # A bare word that names no file is a misspelt profile.
    if not entries or len(paths) > 1 or any(p.isalpha() and not Path(p).is_file() for p in paths):
        raise ConfigurationError(
            f"{option_name} takes box, gaussian and at most one light curve's file, not {value!r}"
        )
    return (*names, *paths)


TIME_PROFILE = Option(
    "the flare's shapes in time: box, gaussian, or a light curve's file (default box,gaussian)",
    parse_time_profiles,
    "PROFILE",
    repeats=True,
    names_file=True,
)
MIN_DURATION = Option("the shortest flare, in days", number_in(1e-8, 1e5), "DAYS")
MAX_DURATION = Option("the longest flare, in days (default: any)", number_in(1e-8, 1e5), "DAYS")


@dataclass(frozen=True)
class Flare(CatalogMethod):
    """Fit a flare's time, duration and number of events, at fixed points or anywhere on the sky.

    The test statistic is 2 ln(L / L_background) + 2 ln(duration / live time). Durations may be
    Astropy quantities. A Gaussian's duration is twice its standard deviation.

    Parameters
    ----------
    time_profile : str, path, or a list of them
        "box", "gaussian", or a light curve's file, which needs fixed points. Each is a channel.
    min_duration, max_duration : float
        The range of durations, in days. By default from 8.64 s to the length of the data.
    at, catalog, source_width, error_floor, energy_threshold, no_energy, spectral_index
        As for `Likelihood`. The source is a point by default, if the events have angular errors.

    Examples
    --------
    >>> import skysift
    >>> source = "point:ra=40,dec=-60,n=6,mjd=60400,duration=0.1"
    >>> events = skysift.simulate("km3", 2000, source, seed=1)
    >>> result = skysift.search(events, [Flare(at=(40, -60))], trials=99, seed=1, progress=False)
    >>> result.p_post, round(result.candidates[0].details["mjd_start"])
    (0.01, 60400)
    """

    name: ClassVar[str] = "flare"
    requires: ClassVar[frozenset[str]] = frozenset({"ra", "time"})
    uses_response: ClassVar[bool] = True

    time_profile: tuple[str, ...] = setting(FITTED_PROFILES, TIME_PROFILE)
    min_duration: float = setting(1e-4, MIN_DURATION)
    max_duration: float | None = setting(None, MAX_DURATION)
    at: tuple[tuple[float, float], ...] | None = setting(None, AT)
    catalog: str | None = setting(None, CATALOG)
    source_width: tuple[float, ...] | None = setting(None, SOURCE_WIDTH)
    error_floor: float = setting(0.2, ERROR_FLOOR)
    energy_threshold: tuple[float, ...] | None = setting(None, ENERGY_THRESHOLD)
    no_energy: bool = setting(False, NO_ENERGY)
    spectral_index: float | None = setting(None, SPECTRAL_INDEX)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.to_likelihood()
        if self.max_duration is not None and self.max_duration < self.min_duration:
            raise ConfigurationError(
                f"{format_option('max_duration', self.max_duration)} is below "
                f"{format_option('min_duration', self.min_duration)}: change one of them"
            )

    def to_likelihood(self) -> Likelihood:
        """The time-integrated method with the same directions and energies."""
        names = Likelihood.get_options()
        return Likelihood(**{n: value for n, value in self.get_settings().items() if n in names})

    def bind(self, background: Background) -> BoundMethod:
        from skysift.methods.flare.search import AllSkyFlares, TargetFlares
        from skysift.methods.targets import read_targets

        self.to_likelihood().check_dataset(background.dataset)
        if targets := read_targets(self.at, self.catalog, **self.get_catalog_options()):
            return TargetFlares(self, background, targets)
        if self.time_profile[-1] not in FITTED_PROFILES:
            raise ConfigurationError(
                f"a light curve belongs to a source: give {format_option('at')} or "
                f"{format_option('catalog')}"
            )
        return AllSkyFlares(self, background)
