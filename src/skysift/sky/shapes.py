"""Regions of the sky: a disc, pixels of a map, and a condition on the coordinates."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skysift.arrays import Bools, Floats
from skysift.errors import ConfigurationError
from skysift.sky.expression import Condition, collect_variables, parse_condition
from skysift.sky.geometry import EQUATORIAL_TO_GALACTIC, to_angles, to_galactic
from skysift.sky.healpix import HealpixMap
from skysift.sky.multi_order import MultiOrderMap
from skysift.sky.region import Region

COORDINATES = ("ra", "dec", "l", "b")
_LONGITUDES = ("ra", "l")
# Coordinates are compared at this many decimals, so that an event written as exactly on an edge
# is still on it after conversion to radians and back.
_DECIMALS = 9
_GALACTIC_POLE_RAD = to_angles(EQUATORIAL_TO_GALACTIC[2])


def _compute_cos_distance(ra_rad: Floats, dec_rad: Floats, ra0_rad: Any, dec0_rad: Any) -> Floats:
    along = np.cos(dec_rad) * np.cos(ra_rad - ra0_rad)
    return np.sin(dec_rad) * np.sin(dec0_rad) + along * np.cos(dec0_rad)


@dataclass(frozen=True)
class Disc(Region):
    """The directions within a radius of a centre, the edge included."""

    ra_deg: float
    dec_deg: float
    radius_deg: float

    def __post_init__(self) -> None:
        if not (abs(self.dec_deg) <= 90 and 0 < self.radius_deg <= 180):
            raise ConfigurationError(
                f"{self.describe()}: dec must lie in -90..90 and radius in 0..180"
            )

    def contains(self, ra_rad: Floats, dec_rad: Floats) -> Bools:
        ra, dec = np.broadcast_arrays(ra_rad, dec_rad)
        ra0, dec0, radius = np.radians([self.ra_deg, self.dec_deg, self.radius_deg])
        inside = np.asarray(np.abs(dec - dec0) <= radius + 1e-12)
        inside[inside] = (
            _compute_cos_distance(ra[inside], dec[inside], ra0, dec0) >= np.cos(radius) - 1e-15
        )
        return inside

    def to_dict(self) -> dict[str, Any]:
        return {"disc": [float(self.ra_deg), float(self.dec_deg), float(self.radius_deg)]}

    def describe(self) -> str:
        return f"disc:ra={self.ra_deg:.12g},dec={self.dec_deg:.12g},radius={self.radius_deg:.12g}"

    @property
    def varies_with_ra(self) -> bool:
        return abs(self.dec_deg) != 90

    @property
    def ra_bounds_rad(self) -> tuple[float, float]:
        if abs(self.dec_deg) + self.radius_deg >= 90:
            return super().ra_bounds_rad
        ra, dec, radius = np.radians([self.ra_deg, self.dec_deg, self.radius_deg])
        return ra, np.arcsin(np.sin(radius) / np.cos(dec))


@dataclass(frozen=True)
class MapRegion(Region):
    """The pixels of a map that are not zero or, given ``value``, those that equal it."""

    map: HealpixMap | MultiOrderMap
    value: float | None = None

    def contains(self, ra_rad: Floats, dec_rad: Floats) -> Bools:
        return self.selects(self.map.at(ra_rad, dec_rad))

    def selects(self, values: Floats) -> Bools:
        return values != 0 if self.value is None else values == self.value

    def to_dict(self) -> dict[str, Any]:
        return {"map": self.map.to_dict(), "value": self.value}

    def describe(self) -> str:
        selection = "non-zero pixels" if self.value is None else f"pixels equal to {self.value:g}"
        return f"{selection} of {self.map.description}"

    @property
    def header(self) -> Mapping[str, Any]:
        return self.map.header


@dataclass(frozen=True)
class Where(Region):
    """The directions that meet a condition on ``ra``, ``dec``, ``l`` and ``b``, in degrees.

    Longitudes run from 0 to 360, but ``abs(l) < 30``, ``abs(ra - 5) < 10`` and ``-30 < l < 30``
    reach across zero.
    """

    text: str

    def __post_init__(self) -> None:
        if unknown_names := self._condition.names - set(COORDINATES):
            raise ConfigurationError(
                f"a region is a condition on ra, dec, l or b, but {self.text!r} uses "
                + ", ".join(sorted(unknown_names))
            )
        for name in _LONGITUDES:
            terms = [term for term in self._condition.terms() if term.names == {name}]
            if terms and not Condition.all_of(terms).holds({name: np.arange(360_000) / 1000}).any():
                raise ConfigurationError(
                    f"no direction has {self.text!r}: write a range across zero as "
                    f"'{name} > 350 or {name} < 10'"
                )

    @cached_property
    def _condition(self) -> Condition:
        return Condition(_wrap_longitudes(parse_condition(self.text).tree))

    @cached_property
    def _names(self) -> set[str]:
        return self._condition.names

    def contains(self, ra_rad: Floats, dec_rad: Floats) -> Bools:
        ra, dec = np.broadcast_arrays(ra_rad, dec_rad)
        radians = {"ra": ra, "dec": dec}
        if "l" in self._names:
            radians["l"], radians["b"] = to_galactic(ra, dec)
        elif "b" in self._names:
            radians["b"] = np.arcsin(
                np.clip(_compute_cos_distance(ra, dec, *_GALACTIC_POLE_RAD), -1, 1)
            )
        degrees = {name: np.round(np.degrees(radians[name]), _DECIMALS) for name in self._names}
        for name in self._names.intersection(_LONGITUDES):
            degrees[name] = degrees[name] - 360 * np.floor(degrees[name] / 360)
        return self._condition.holds(degrees)

    def to_dict(self) -> dict[str, Any]:
        return {"condition": parse_condition(self.text).text}

    def describe(self) -> str:
        return self.text

    @property
    def varies_with_ra(self) -> bool:
        return self._names != {"dec"}


def _wrap_longitudes(tree: ast.expr) -> ast.expr:
    """Rewrite longitudes to run from -180 to 180 where the condition plainly means that."""
    tests = [node for node in ast.walk(tree) if isinstance(node, ast.Compare)]
    for name in _LONGITUDES:
        comparisons = [test for test in tests if name in map(ast.unparse, _get_operands(test))]
        constants = [
            side
            for test in comparisons
            for side in _get_operands(test)
            if not collect_variables(side)
        ]
        bounds = [Condition(side).holds({}) for side in constants]
        if all(isinstance(bound, str) or 0 <= bound <= 360 for bound in bounds):
            continue
        if any(isinstance(bound, str) or abs(bound) > 180 for bound in bounds):
            raise ConfigurationError(
                f"{ast.unparse(tree)!r}: keep {name} in 0..360, or in -180..180"
            )
        for test in comparisons:
            test.left, *test.comparators = (
                _to_signed_longitude(side) if ast.unparse(side) == name else side
                for side in _get_operands(test)
            )
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("abs"), [argument]) if _is_longitude(argument):
                node.args = [_to_signed_longitude(argument)]
    return tree


def _is_longitude(node: ast.expr) -> bool:
    """Whether it is a longitude, or one with something added or taken away."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return _is_longitude(left) or _is_longitude(right)
    return isinstance(node, ast.Name) and node.id in _LONGITUDES


def _get_operands(test: ast.Compare) -> list[ast.expr]:
    return [test.left, *test.comparators]


def _to_signed_longitude(longitude: ast.expr) -> ast.expr:
    return ast.parse(f"({ast.unparse(longitude)} + 180) % 360 - 180", mode="eval").body
