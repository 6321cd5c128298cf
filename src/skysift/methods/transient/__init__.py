"""The triggered search: time windows around bursts, alerts or mergers."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, ClassVar

from skysift.errors import ConfigurationError
from skysift.methods.base import BoundMethod, Option, setting
from skysift.methods.catalog_settings import CatalogMethod
from skysift.methods.likelihood import ERROR_FLOOR, SPECTRAL_INDEX, STACK, STACK_WEIGHT
from skysift.methods.options import AT, CATALOG, NO_ENERGY, number_in, parse_text
from skysift.option_names import format_option
from skysift.specs import parse_number, to_value

if TYPE_CHECKING:
    from skysift.background.background import Background

_MJD_EPOCH = datetime(1858, 11, 17, tzinfo=UTC)
_MAX_OFFSET_S, _MIN_DURATION_S, _MAX_WINDOWS = 1e10, 1e-3, 100


def parse_windows(value: Any, option_name: str) -> tuple[tuple[float, float], ...]:
    """From "START:STOP", a pair, or a list of either."""
    value = to_value(value, "s", "time_window")
    items = [value] if isinstance(value, str) or not hasattr(value, "__len__") else list(value)
    if not any(hasattr(item, "__len__") for item in items):
        items = [items]
    windows = []
    for item in items:
        parts = item.split(":") if isinstance(item, str) else item
        if hasattr(parts, "__len__") and len(parts) == 2:
            start, stop = (number_in(-_MAX_OFFSET_S, _MAX_OFFSET_S)(x, option_name) for x in parts)
            if stop - start >= _MIN_DURATION_S:
                windows.append((start, stop))
                continue
        raise ConfigurationError(
            f"{option_name} takes START:STOP in seconds, at least {_MIN_DURATION_S:g} s long, "
            f"not {item!r}"
        )
    if len(windows) > _MAX_WINDOWS:
        raise ConfigurationError(f"{option_name} takes at most {_MAX_WINDOWS} windows")
    return tuple(dict.fromkeys(windows))


def parse_time(value: Any, option_name: str) -> float:
    """An MJD from a number, an ISO date (UTC unless it has an offset) or an Astropy time."""
    if hasattr(value, "utc"):
        return float(value.utc.mjd)
    if not (isinstance(value, str) and "-" in value[1:]):
        return parse_number(value, option_name, low=0, high=200_000)
    try:
        time = datetime.fromisoformat(value)
    except ValueError:
        raise ConfigurationError(f"{option_name} is an MJD or an ISO date, not {value!r}") from None
    return (time.replace(tzinfo=time.tzinfo or UTC) - _MJD_EPOCH) / timedelta(days=1)


TIME_WINDOW = Option(
    "seconds from each transient's time, as in --time-window=-500:500; each is a channel",
    parse_windows,
    "START:STOP",
    repeats=True,
)
SKY_MAP = Option(
    "a localisation map, as a prior on the position",
    parse_text,
    "FILE",
    names_file=True,
    restricts_sky=True,
)
TRIGGER_TIME = Option(
    "the MJD or ISO date of a transient at a fixed point, or of a map (default: its header's)",
    parse_time,
    "TIME",
)
SELF_MATCH = Option(
    "an event this close in time to an alert, and near it, is that alert and is left out "
    "(default: 1.5 for a catalogue of the detector's own events, else 0)",
    number_in(0, 86400),
    "SECONDS",
)


@dataclass(frozen=True)
class Transient(CatalogMethod):
    """Fit the number of signal events in time windows around given times.

    The test statistic is the extended likelihood ratio. Each result has a 90% upper limit.

    Parameters
    ----------
    time_window : (start, stop), "START:STOP" or a list of them
        Seconds from each transient's time. Each window is a channel.
    catalog : path, optional
        A table of transients, with positions, times and, optionally, position errors.
    catalog_columns, catalog_angles, catalog_skip_bad_rows : optional
        How the catalogue is read. The fields ``mjd`` and ``error`` can be named too.
    sky_map : path, optional
        A localisation map, flat or multi-order.
    at : (ra, dec), optional
        A transient's position, in degrees.
    trigger_time : float, str or Time, optional
        The MJD or ISO date for `at`, or for `sky_map` in place of its header's.
    stack : bool
        Fit the catalogue's transients together.
    stack_weight : str, optional
        The catalogue's column of relative fluences, which are otherwise equal.
    self_match : float, optional
        Seconds within which an event near an alert is the alert itself.
    spectral_index : float, optional
        The index of the power law, 2 by default. It needs a response or an effective area.
    error_floor : float
        Smaller and missing angular errors are raised to this, in degrees.
    no_energy : bool
        Ignore the events' energies.

    Examples
    --------
    >>> import skysift
    >>> events = skysift.simulate("km3", 2000, seed=1)
    >>> position, mjd = (events.ra_deg[9], events.dec_deg[9]), events.mjd[9]
    >>> method = Transient(time_window=(0, 100), at=position, trigger_time=mjd - 1e-4)
    >>> skysift.search(events, [method], trials=99, seed=1, progress=False).p_post
    0.01
    """

    name: ClassVar[str] = "transient"
    requires: ClassVar[frozenset[str]] = frozenset({"ra", "time"})
    uses_response: ClassVar[bool] = True

    time_window: tuple[tuple[float, float], ...] | None = setting(None, TIME_WINDOW)
    catalog: str | None = setting(None, CATALOG)
    sky_map: str | None = setting(None, SKY_MAP)
    at: tuple[tuple[float, float], ...] | None = setting(None, AT)
    trigger_time: float | None = setting(None, TRIGGER_TIME)
    stack: bool = setting(False, STACK)
    stack_weight: str | None = setting(None, STACK_WEIGHT)
    self_match: float | None = setting(None, SELF_MATCH)
    spectral_index: float | None = setting(None, SPECTRAL_INDEX)
    error_floor: float = setting(0.2, ERROR_FLOOR)
    no_energy: bool = setting(False, NO_ENERGY)

    def bind(self, background: Background) -> BoundMethod:
        from skysift.methods.transient.bound import BoundTransient

        self._check_settings(bool(background.dataset.responses))
        return BoundTransient(self, background)

    def _check_settings(self, has_response: bool) -> None:
        at, catalog, sky_map = map(format_option, ("at", "catalog", "sky_map"))
        source_count = sum(map(bool, (self.at, self.catalog, self.sky_map)))
        for is_invalid, subject, requirement in (
            (not self.time_window, None, f"{format_option('time_window')}, in seconds"),
            (source_count != 1, None, f"exactly one of {catalog}, {sky_map} and {at}"),
            (self.at and self.trigger_time is None, "at", format_option("trigger_time")),
            (self.catalog and self.trigger_time, "trigger_time", f"{sky_map} or {at}"),
            (self.stack and not self.catalog, "stack", catalog),
            (self.stack_weight and not self.stack, "stack_weight", format_option("stack")),
            (self.spectral_index and not has_response, "spectral_index", format_option("response")),
        ):
            if is_invalid:
                name = format_option(subject) if subject else "the method transient"
                raise ConfigurationError(f"{name} needs {requirement}")
