"""Conditions such as ``abs(b) < 10 and energy >= 38``, parsed and never executed as code."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from skysift.arrays import Bools
from skysift.errors import ConfigurationError
from skysift.limits import check_limit

MAX_CHARACTERS = 2000

_OPERATIONS: dict[type, Callable[..., Any]] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "log10": np.log10,
    "sin": lambda degrees: np.sin(np.radians(degrees)),
    "cos": lambda degrees: np.cos(np.radians(degrees)),
}
_QUOTED = re.compile(r"""(`[^`]*`|'[^']*'|"[^"]*")""")
_SUBSTITUTIONS = (
    (r"\|\s*([\w.]+(?:\s*[-+]\s*[\w.]+)?)\s*\|", r"abs(\1)"),
    (r"&&?|\bAND\b", " and "),
    (r"\|\|?|\bOR\b", " or "),
    (r"(?<![<>=!])=(?!=)", "=="),
    (r"\^", "**"),
    ("\N{MINUS SIGN}", "-"),
)


@dataclass(frozen=True)
class Condition:
    tree: ast.expr

    @staticmethod
    def all_of(terms: list[Condition]) -> Condition:
        trees = [term.tree for term in terms]
        return Condition(ast.BoolOp(ast.And(), trees) if len(trees) > 1 else trees[0])

    @property
    def text(self) -> str:
        return ast.unparse(self.tree)

    @property
    def names(self) -> set[str]:
        return {node.id for node in collect_variables(self.tree)}

    def terms(self) -> list[Condition]:
        """The conditions that ``and`` joins at the top level."""
        if isinstance(self.tree, ast.BoolOp) and isinstance(self.tree.op, ast.And):
            return [term for part in self.tree.values for term in Condition(part).terms()]
        return [self]

    def holds(self, values: Mapping[str, Any]) -> Bools:
        try:
            with np.errstate(all="ignore"):
                return _evaluate(self.tree, values)
        except TypeError as error:
            raise ConfigurationError(
                f"{self.text!r} compares or combines text with numbers"
            ) from error


def parse_condition(text: str) -> Condition:
    """Parse a condition. A name that is not one word goes between backticks."""
    if not isinstance(text, str):
        raise ConfigurationError(
            f"a condition is text, such as 'dec > 0', not a {type(text).__name__}"
        )
    check_limit("characters in a condition", len(text), MAX_CHARACTERS)
    pieces = _QUOTED.split(text)
    quoted = {}
    for index, piece in enumerate(pieces):
        if index % 2 == 0:
            for pattern, replacement in _SUBSTITUTIONS:
                pieces[index] = re.sub(pattern, replacement, pieces[index])
        elif piece.startswith("`"):
            pieces[index] = f"_quoted_{index}"
            quoted[pieces[index]] = piece[1:-1]
    try:
        tree = ast.parse("".join(pieces).strip(), mode="eval").body
        valid = (
            _is_predicate(tree)
            and "#" not in "".join(pieces[::2])
            and bool(collect_variables(tree))
        )
        ast.unparse(tree)
    except SyntaxError, ValueError, RecursionError, MemoryError, OverflowError:
        valid = False
    if not valid:
        raise ConfigurationError(
            f"cannot read the condition {text!r}: write comparisons such as 'dec > 0' or "
            f"'abs(b) < 10', joined by and, or, not; the functions are {', '.join(_FUNCTIONS)}"
        )
    for node in collect_variables(tree):
        node.id = quoted.get(node.id, node.id)
    return Condition(tree)


def collect_variables(tree: ast.AST) -> list[ast.Name]:
    called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in called]


def _is_predicate(node: ast.expr) -> bool:
    match node:
        case ast.BoolOp(values=parts):
            return all(map(_is_predicate, parts))
        case ast.UnaryOp(ast.Not(), operand):
            return _is_predicate(operand)
        case ast.Compare(left, tests, rest):
            return all(type(t) in _OPERATIONS for t in tests) and all(map(_is_value, [left, *rest]))
    return False


def _is_value(node: ast.expr) -> bool:
    match node:
        case ast.Constant(int() as number):
            return abs(number) < 1e300
        case ast.Name() | ast.Constant(float() | str()):
            return True
        case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
            return _is_value(operand)
        case ast.BinOp(left, operation, right):
            return type(operation) in _OPERATIONS and _is_value(left) and _is_value(right)
        case ast.Call(ast.Name(name), [argument], []):
            return name in _FUNCTIONS and _is_value(argument)
    return False


def _evaluate(node: ast.expr, values: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(int() as number) if abs(number) >= 2**63:
            return float(number)
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return values[name]
        case ast.UnaryOp(operation, operand):
            return _OPERATIONS[type(operation)](_evaluate(operand, values))
        case ast.BinOp(left, operation, right):
            sides = (np.asarray(_evaluate(side, values)) * 1.0 for side in (left, right))
            return _OPERATIONS[type(operation)](*sides)
        case ast.BoolOp(operation, parts):
            return reduce(_OPERATIONS[type(operation)], (_evaluate(p, values) for p in parts))
        case ast.Call(ast.Name(name), [argument]):
            return _FUNCTIONS[name](_evaluate(argument, values))
    assert isinstance(node, ast.Compare)
    chain = [_evaluate(side, values) for side in (node.left, *node.comparators)]
    tests = zip(node.ops, chain, chain[1:], strict=False)
    return reduce(np.logical_and, (_OPERATIONS[type(test)](a, b) for test, a, b in tests))
