"""The command-line spelling of Python keywords."""

import shlex
from collections.abc import Mapping
from typing import Any

from skysift.option_names import SINGULAR_NAMES


def to_flag(keyword: str) -> str:
    return "--" + SINGULAR_NAMES.get(keyword, keyword).replace("_", "-")


def format_command_option(keyword: str, value: Any) -> str:
    if value is None or value is True:
        return to_flag(keyword)
    if isinstance(value, Mapping):
        value = [f"{name}={item}" for name, item in value.items()]
    items = value if isinstance(value, list) else [value]
    return " ".join(f"{to_flag(keyword)} {shlex.quote(str(item))}" for item in items)
