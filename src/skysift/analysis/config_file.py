"""analysis.toml: a search's configuration, with the command's option names as keys."""

import sys
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from skysift.analysis.config import (
    BACKGROUND_FIELDS,
    LIMIT_FIELDS,
    InputConfig,
    SearchConfig,
    check_keywords,
    convert_fields,
)
from skysift.errors import ConfigurationError
from skysift.files import translate_read_errors, write_atomically
from skysift.input_guard import find_input
from skysift.methods.base import Method
from skysift.methods.registry import collect_method_options
from skysift.option_names import SINGULAR_NAMES
from skysift.paths import resolve_paths

CONFIG_FILE = "analysis.toml"
#: Used if CONFIG_FILE is an input, or was written by the user.
_ALTERNATIVE_CONFIG_FILE = "trials/analysis.toml"
_HEADER = f"# Repeat this search with: skysift search --config {CONFIG_FILE} --out DIR\n"
_NO_FILES = (
    "# Its events were given from Python: add their files, the options that read them, and\n"
    "# those of their Dataset.\n"
)
_PATH_FIELDS = "events", "cuts", "masks", "background_map", "response", "effective_area", "livetime"
_KEYWORDS = {name: keyword for keyword, name in SINGULAR_NAMES.items()}


def export_options(config: SearchConfig, methods: Sequence[Method], seed: int) -> dict[str, Any]:
    """The options that repeat a search from any directory. `methods` are the resolved ones."""
    options = _resolve_option_paths(config.get_values(*InputConfig.__struct_fields__), Path())
    if config.columns:  # A TOML table would absorb any line that the user appends to the file.
        options["columns"] = [f"{field}={column}" for field, column in config.columns.items()]
    specs = config.methods if isinstance(config.methods, list | tuple) else [config.methods]
    if all(isinstance(spec, str | None) for spec in specs):
        options["methods"] = [method.name for method in methods]
        for method in methods:
            settings = method.get_settings()
            options |= {n: settings[n] for n in config.method_settings if n in settings}
    else:
        options["methods"] = [{"name": m.name, **m.get_changed_settings()} for m in methods]
    options |= config.get_values("blind", "trials", "population", "upper_limits", *LIMIT_FIELDS)
    options["seed"] = seed
    if resolution_deg := config.get_resolution_deg():
        options["resolution"] = resolution_deg
    if config.repeat_count:
        options["deep_tail"] = config.repeat_count
    return {SINGULAR_NAMES.get(keyword, keyword): value for keyword, value in options.items()}


def write_config(options: Mapping[str, Any], directory: Path) -> None:
    table = {name.replace("_", "-"): value for name, value in options.items()}
    text = _HEADER + _NO_FILES * ("events" not in table) + tomli_w.dumps(table)
    path = directory / CONFIG_FILE
    if path.is_file():
        stored_text = path.read_text(encoding="utf-8", errors="replace")
        if stored_text == text:
            return
        if find_input([path]) or (stored_text and not stored_text.startswith(_HEADER)):
            kept_path, path = path, directory / _ALTERNATIVE_CONFIG_FILE
            print(f"{kept_path} is kept: this run's options are in {path}", file=sys.stderr)
    with write_atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def read_config(path: Path, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The file's options by keyword, with `overrides` in place of those that they replace."""
    with translate_read_errors(path, "TOML"):
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    options = _to_keywords(table)
    try:
        fields = convert_fields(SearchConfig, options)
        check_keywords(SearchConfig, options)
    except ConfigurationError as error:
        raise ConfigurationError(f"{path}: {error}") from None
    options = _resolve_option_paths(options | fields, path.parent)
    if "out" in options:
        options["out"] = path.parent / options["out"]
    if overrides.keys() & BACKGROUND_FIELDS:
        options |= dict.fromkeys(BACKGROUND_FIELDS)
    return options | dict(overrides)


def _to_keywords(table: Mapping[str, Any]) -> dict[str, Any]:
    names = (key.lower().replace("-", "_") for key in table)
    return {_KEYWORDS.get(n, n): v for n, v in zip(names, table.values(), strict=True) if v != []}


def _resolve_option_paths(options: Mapping[str, Any], directory: Path) -> dict[str, Any]:
    keywords = {n for n, (option, _) in collect_method_options().items() if option.names_file}
    resolved = {
        keyword: resolve_paths(value, directory) if keyword in {*keywords, *_PATH_FIELDS} else value
        for keyword, value in options.items()
    }
    if isinstance(specs := options.get("methods"), list):
        resolved["methods"] = [
            _resolve_option_paths(_to_keywords(spec), directory) if isinstance(spec, dict) else spec
            for spec in specs
        ]
    return resolved
