"""The parameters of a model: their bounds, units and validation."""

import math
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar

from skysift.errors import ConfigurationError
from skysift.specs import parse_number, to_value


def declare_parameter(low: float, high: float, unit: str = "", default: Any = MISSING) -> Any:
    """A numeric dataclass field within ``[low, high]``. A quantity is converted to ``unit``."""
    return field(default=default, metadata={"bounds": (low, high), "unit": unit})


def parse_integer(value: Any, label: str, low: float, high: float) -> int:
    if not (number := parse_number(value, label, low, high)).is_integer():
        raise ConfigurationError(f"{label} must be an integer, not {number:g}")
    return int(number)


@dataclass(frozen=True)
class Model:
    """An immutable part of a source model. Its ``float`` and ``int`` fields are validated."""

    #: Identifies the model in a source specification and in messages.
    name: ClassVar[str]

    def __post_init__(self) -> None:
        for spec in fields(self):
            if spec.type in (float, int, "float", "int"):
                value = to_value(getattr(self, spec.name), spec.metadata.get("unit", ""), spec.name)
                low, high = spec.metadata.get("bounds", (-math.inf, math.inf))
                parse = parse_integer if spec.type in (int, "int") else parse_number
                number = parse(value, f"{self.name}: {spec.name}", low, high)
                object.__setattr__(self, spec.name, number)
