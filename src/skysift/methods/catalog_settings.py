"""The settings that say how a method's catalogue is read."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from skysift.errors import ConfigurationError
from skysift.methods.base import Method, Option, setting
from skysift.methods.options import make_choice_parser, parse_switch
from skysift.option_names import format_option


def _parse_columns(value: Any, option_name: str) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        value = [f"{field}={column}" for field, column in value.items()]
    pairs = sorted(map(str, value)) if isinstance(value, list | tuple) else [str(value)]
    if len({pair.partition("=")[0] for pair in pairs if "=" in pair}) < len(pairs):
        raise ConfigurationError(f"{option_name} takes FIELD=COLUMN, with each field once")
    return tuple(pairs)


_COLUMNS = Option(
    "the catalogue's column (name, number from 1, or none) of name, ra, dec, l, b, mjd or error",
    _parse_columns,
    "FIELD=COLUMN[:UNIT]",
    repeats=True,
)
_ANGLES = Option(
    "the unit of the catalogue's angles, if it states none",
    make_choice_parser("deg", "rad"),
    "deg|rad",
)
_SKIP_BAD_ROWS = Option("skip the catalogue's rows with no valid position", parse_switch, None)


@dataclass(frozen=True, kw_only=True)
class CatalogMethod(Method):
    """The base of methods with a ``catalog`` setting."""

    catalog_columns: tuple[str, ...] | None = setting(None, _COLUMNS)
    catalog_angles: str | None = setting(None, _ANGLES)
    catalog_skip_bad_rows: bool | None = setting(None, _SKIP_BAD_ROWS)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (options := self.get_catalog_options()) and "catalog" not in self.get_settings():
            raise ConfigurationError(
                f"{format_option(next(iter(options)))} needs {format_option('catalog')}"
            )

    def get_catalog_options(self) -> dict[str, Any]:
        """The keywords of `read_catalog` that are set."""
        options = {name: value for name in CATALOG_SETTINGS if (value := getattr(self, name))}
        if self.catalog_columns:
            options["catalog_columns"] = dict(pair.split("=", 1) for pair in self.catalog_columns)
        return options

    def list_input_notes(self) -> tuple[str, ...]:
        from skysift.events.catalog import read_catalog

        path = self.get_settings().get("catalog")
        return read_catalog(path, **self.get_catalog_options()).notes if path else ()


CATALOG_SETTINGS = tuple(member.name for member in fields(CatalogMethod))
