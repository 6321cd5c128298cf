"""Name an option in a message as the user gave it: a Python keyword, or a command's flag."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

#: A keyword that takes a collection is singular as a repeatable flag, and in analysis.toml.
SINGULAR_NAMES = {
    "catalog_columns": "catalog_column",
    "columns": "column",
    "cuts": "cut",
    "fits": "fit",
    "masks": "mask",
    "methods": "method",
}


def _format_keyword(keyword: str, value: Any) -> str:
    return f"`{keyword}`" if value is None else f"{keyword}={value!r}"


# Not a context variable, which worker threads would not inherit.
_formatters: list[Callable[[str, Any], str]] = [_format_keyword]


def format_option(keyword: str, value: Any = None) -> str:
    """The option with this Python keyword, optionally with the Python value to give.

    Call it when the message is made, not at import.
    """
    return _formatters[-1](keyword, value)


@contextmanager
def use_option_formatter(formatter: Callable[[str, Any], str]) -> Iterator[None]:
    _formatters.append(formatter)
    try:
        yield
    finally:
        _formatters.pop()
