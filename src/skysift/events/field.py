"""One quantity of the events, as read from a column: its values, and which of them are usable."""

from dataclasses import dataclass

import numpy as np

from skysift.arrays import Bools, Floats
from skysift.events.columns import Column

# A logarithm such as -99 marks a missing energy.
_MIN_ENERGY = 1e-50


@dataclass(frozen=True)
class Field:
    column: Column
    values: Floats
    valid: Bools
    #: What a valid value is, worded to follow "is not".
    expected: str
    #: The column and its unit, for display.
    description: str


def read_energy_field(column: Column) -> Field:
    """Linear energies in the column's own unit."""
    with np.errstate(over="ignore"):
        values = 10 ** column.to_floats() if column.log else column.to_floats()
    description = f"{column.name} ({'log10, ' * column.log}{column.unit or 'no stated unit'})"
    return Field(
        column, values, (values > _MIN_ENERGY) & (values < np.inf), "a positive energy", description
    )


def read_error_field(column: Column, default_unit: str) -> Field:
    values = column.to_floats() * column.get_degrees_per_unit(default_unit)
    description = f"{column.name} ({column.unit or default_unit + ', like the directions'})"
    return Field(column, values, (values >= 0) & (values < np.inf), "an angular error", description)
