"""Settings that several methods share, and the parsers of option values."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from skysift.errors import ConfigurationError
from skysift.methods.base import Option
from skysift.specs import is_quantity, parse_number, parse_numbers


def parse_text(value: Any, option_name: str) -> str:
    return str(value)


def parse_switch(value: Any, option_name: str) -> bool:
    if not isinstance(value, bool):
        raise ConfigurationError(f"{option_name} is true or false, not {value!r}")
    return value


def make_choice_parser(*choices: str) -> Callable[[Any, str], str]:
    def parse_value(value: Any, option_name: str) -> str:
        if value not in choices:
            raise ConfigurationError(
                f"{option_name}: choose from {', '.join(choices)}, not {value!r}"
            )
        return str(value)

    return parse_value


def number_in(low: float, high: float) -> Callable[[Any, str], float]:
    return partial(parse_number, low=low, high=high)


def make_numbers_parser(low: float, high: float) -> Callable[[Any, str], tuple[float, ...]]:
    """A parser of lists and ranges, which returns sorted, distinct values."""

    def parse_value(value: Any, option_name: str) -> tuple[float, ...]:
        if not (numbers := sorted(set(parse_numbers(value, option_name)))):
            raise ConfigurationError(f"{option_name} needs at least one value")
        return tuple(number_in(low, high)(number, option_name) for number in numbers)

    return parse_value


def parse_positions(value: Any, option_name: str) -> tuple[tuple[float, float], ...]:
    numbers = parse_numbers(_convert_sky_coordinates(value), option_name)
    if not numbers or len(numbers) % 2 or any(abs(dec) > 90 for dec in numbers[1::2]):
        raise ConfigurationError(
            f"{option_name} takes RA,DEC in degrees, with DEC between -90 and 90"
        )
    pairs = zip(numbers[::2], numbers[1::2], strict=True)
    return tuple(dict.fromkeys((ra % 360, dec) for ra, dec in pairs))


def _convert_sky_coordinates(value: Any) -> Any:
    """Replace each SkyCoord, also inside lists, by its ICRS (ra, dec) pairs in degrees."""
    if isinstance(value, list | tuple):
        return [_convert_sky_coordinates(item) for item in value]
    if not hasattr(value, "icrs"):
        return value
    spherical = value.icrs.spherical.ravel()
    return list(zip(spherical.lon.deg, spherical.lat.deg, strict=True))


def parse_energies(value: Any, option_name: str) -> tuple[float | str, ...]:
    """Numbers, or for quantities strings such as "1000.0 GeV", which `Method.resolve` converts."""
    parse_values = make_numbers_parser(0, math.inf)
    if is_quantity(value):
        if value.unit.physical_type != "energy":
            raise ConfigurationError(f"{option_name} needs a unit of energy, not {value.unit}")
        return tuple(
            f"{number!r} GeV" for number in parse_values(value.to_value("GeV"), option_name)
        )
    if isinstance(value, str) and value.endswith(" GeV"):
        return tuple(f"{number!r} GeV" for number in parse_values(value[:-4], option_name))
    if isinstance(value, list | tuple) and value:
        energies = {energy for item in value for energy in parse_energies(item, option_name)}
        return tuple(sorted(energies, key=lambda energy: (isinstance(energy, str), energy)))
    return parse_values(value, option_name)


def parse_nside(value: Any, option_name: str) -> int:
    nside = number_in(1, 1024)(value, option_name)
    if nside % 1 or int(nside).bit_count() != 1:
        raise ConfigurationError(f"{option_name} must be a power of two, not {nside:g}")
    return int(nside)


AT = Option(
    "search at a fixed point, in degrees",
    parse_positions,
    "RA,DEC",
    repeats=True,
    restricts_sky=True,
)
CATALOG = Option(
    "search at each source of a table", parse_text, "FILE", names_file=True, restricts_sky=True
)
RADIUS = Option(
    "radii in degrees: one, a list, or FIRST:LAST:STEP",
    make_numbers_parser(0.001, 180),
    "DEG",
    repeats=True,
)
ENERGY_THRESHOLD = Option(
    "energy thresholds, in the events' unit: one, a list, or FIRST:LAST:STEP",
    parse_energies,
    "ENERGY",
    repeats=True,
)
NO_ENERGY = Option("ignore the events' energies", parse_switch, None)
NSIDE = Option("HEALPix nside of the scan", parse_nside, "N")
