"""Parse option values, such as ``ra=40,dec=-70`` or ``1:30:1``."""

import math
from collections.abc import Collection, Iterable
from typing import Any

from skysift.errors import ConfigurationError
from skysift.limits import check_limit
from skysift.option_names import format_option

MAX_RANGE_VALUES = 10_000


def is_quantity(value: Any) -> bool:
    """Whether the value is an Astropy quantity. It does not import Astropy."""
    return hasattr(value, "unit") and hasattr(value, "to_value")


def to_value(value: Any, unit: str, keyword: str) -> Any:
    """An Astropy quantity's value in ``unit``, also inside lists. Other values are unchanged."""
    if isinstance(value, list | tuple):
        return [to_value(item, unit, keyword) for item in value]
    if not is_quantity(value):
        return value
    try:
        return value.to_value(unit)
    except ValueError:
        raise ConfigurationError(
            f"{format_option(keyword)} needs a unit convertible to {unit}, not {value.unit}"
        ) from None


def convert_energies(
    energies: Iterable[float | str], units: Collection[str | None], keyword: str
) -> tuple[float, ...]:
    """Convert entries such as "1000.0 GeV" to the samples' energy unit. Numbers are unchanged."""

    def convert_energy(energy: float | str) -> float:
        if not isinstance(energy, str):
            return energy
        from astropy.units import Quantity

        unit, *other_units = units
        if unit is None or other_units:
            raise ConfigurationError(
                f"{format_option(keyword, energy)} has a unit, but the events state no common "
                f"energy unit: give a number, or {format_option('columns', {'energy': 'NAME:GeV'})}"
            )
        # Rounded, so that an event exactly at the threshold stays on the same side of it.
        return float(f"{Quantity(energy).to_value(unit):.12g}")

    return tuple(map(convert_energy, energies))


def parse_number(
    value: Any, option_name: str, low: float = -math.inf, high: float = math.inf
) -> float:
    try:
        number = float(value)
    except TypeError, ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ConfigurationError(f"{option_name}: {value!r} is not a finite number")
    if not low <= number <= high:
        raise ConfigurationError(
            f"{option_name} must lie between {low:g} and {high:g}, not {number:g}"
        )
    return number


def parse_numbers(value: Any, option_name: str) -> tuple[float, ...]:
    """Numbers from one number, a list, ``"1,2,5"`` or an inclusive range ``"1:30:1"``."""
    if isinstance(value, str) and "," in value:
        value = value.split(",")
    if (
        isinstance(value, Iterable)
        and not isinstance(value, str)
        and getattr(value, "ndim", 1) != 0
    ):
        return tuple(number for item in value for number in parse_numbers(item, option_name))
    if not (isinstance(value, str) and ":" in value):
        return (parse_number(value, option_name),)
    parts = [parse_number(part, option_name) for part in value.split(":")]
    if len(parts) != 3 or parts[2] <= 0 or parts[1] < parts[0]:
        raise ConfigurationError(f"{option_name}: write a range as FIRST:LAST:STEP, not {value!r}")
    first, last, step = parts
    check_limit(f"values of {option_name}", (last - first) / step, MAX_RANGE_VALUES)
    count = math.floor((last - first) / step + 1e-9) + 1
    return tuple(round(first + step * i, 12) for i in range(count))


def parse_pairs(
    text: str, option_name: str, required: Collection[str] = (), optional: Collection[str] = ()
) -> dict[str, str]:
    """The pairs of ``name=value,name=value``, with every required name and no unknown one."""
    pairs: dict[str, str] = {}
    for item in filter(str.strip, text.split(",")):
        name, equals, value = item.partition("=")
        name = name.strip().lower()
        if not equals or name not in (*required, *optional):
            expected = ", ".join(f"{key}=" for key in (*required, *optional))
            raise ConfigurationError(
                f"{option_name}: cannot read {item.strip()!r}; it takes {expected}"
            )
        if name in pairs:
            raise ConfigurationError(f"{option_name}: {name} is given twice")
        pairs[name] = value.strip()
    if missing := [name for name in required if name not in pairs]:
        raise ConfigurationError(
            f"{option_name}: give " + ", ".join(f"{name}=" for name in missing)
        )
    return pairs
