"""Partition cuts into those on position, which also constrain the trials, and the others."""

from collections.abc import Iterable, Mapping

from skysift.errors import ConfigurationError
from skysift.events.column_aliases import identify_field, parse_label
from skysift.sky.expression import Condition, collect_variables, parse_condition
from skysift.sky.region import Region
from skysift.sky.shapes import COORDINATES, Where

# As often the names of other quantities as of coordinates.
_AMBIGUOUS_NAMES = ("alpha", "delta")


def partition_cuts(
    cuts: Iterable[str], columns: Mapping[str, str]
) -> tuple[list[Region], list[Condition]]:
    """``columns`` holds the user's names for fields: a cut on the RA column is one on RA."""
    position_terms, other_terms = [], []
    for cut in cuts:
        coordinates = find_coordinates([cut], columns)
        for term in parse_condition(cut).terms():
            if term.names.isdisjoint(coordinates):
                other_terms.append(term)
            elif term.names.issubset(coordinates):
                position_terms.append(term)
            else:
                raise ConfigurationError(
                    f"the cut {term.text!r} ties position to other fields, so it cannot be applied "
                    "to scrambled events: join the two with 'and', or make each part a file"
                )
    # They make one region, since l > -30 changes the meaning of l < 30.
    return [
        build_region(Condition.all_of(position_terms), columns)
    ] if position_terms else [], other_terms


def build_region(condition: Condition, columns: Mapping[str, str]) -> Where:
    """The region of a condition that may spell coordinates as ``RAJ2000``, ``GLAT`` and so on."""
    for node in collect_variables(condition.tree):
        node.id = _identify_coordinate(node.id, columns) or node.id
    return Where(condition.text)


def find_coordinates(cuts: Iterable[str], columns: Mapping[str, str]) -> dict[str, str]:
    """The names in some cuts that denote coordinates, each with its coordinate."""
    names = sorted(name for cut in cuts for name in parse_condition(cut).names)
    return {
        name: coordinate for name in names if (coordinate := _identify_coordinate(name, columns))
    }


def _identify_coordinate(name: str, columns: Mapping[str, str]) -> str | None:
    if name in ("ra", "dec"):
        return name
    field_by_column = {choice.partition(":")[0].lower(): field for field, choice in columns.items()}
    field = field_by_column.get(name.lower()) or (
        None if name.lower() in _AMBIGUOUS_NAMES else identify_field(name)
    )
    ignored = name.lower() in ("l", "b") and columns.get(name.lower(), "").lower() == "none"
    label = parse_label(name)
    if field not in COORDINATES or ignored or label.log:
        return None
    if label.unit not in (None, "deg"):
        raise ConfigurationError(
            f"{name} is not in degrees, as cuts and masks are: use {field}, in degrees"
        )
    return field
