"""The typed configuration that the command line, analysis.toml and Python keywords all build.

A field's name is its Python keyword. `build_config` validates every value, before any file is read.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from skysift.dataset import Dataset, make_dataset
from skysift.errors import ConfigurationError
from skysift.events.read import read_events
from skysift.events.repeats.check import check_repeats
from skysift.limits import MAX_TRIALS
from skysift.methods.base import Method
from skysift.methods.registry import build_methods, collect_method_options
from skysift.option_names import format_option
from skysift.specs import parse_numbers, to_value
from skysift.trials.deep_tail import DEFAULT_REPEATS, MAX_REPEATS, MIN_REPEATS
from skysift.trials.shards import Shard
from skysift.trials.threads import MAX_WORKERS

#: The fields that are keywords of `read_events`, and those that are keywords of `make_dataset`.
READ_FIELDS = "columns", "angles", "cuts", "masks", "site", "azimuth", "skip_bad_rows"
BACKGROUND_FIELDS = "scramble", "exposure", "background_map"
DATASET_FIELDS = *BACKGROUND_FIELDS, "response", "effective_area", "psf", "livetime"

AcceptanceError = Annotated[float, Meta(ge=0, le=0.5)]
#: The fields of a search that only upper limits use.
LIMIT_FIELDS = "inject", "acceptance_error", "precision"


class InputConfig(Struct, frozen=True, kw_only=True):
    """Which events to read, and the instrument and background that describe them."""

    events: tuple[str, ...] = ()
    columns: dict[str, str] = {}
    angles: Literal["deg", "rad"] | None = None
    cuts: tuple[str, ...] = ()
    masks: tuple[str, ...] = ()
    site: str | None = None
    azimuth: str | None = None
    skip_bad_rows: bool = False
    map_frame: Literal["equatorial", "galactic"] | None = None
    scramble: Literal["time", "ra"] | None = None
    exposure: str | None = None
    background_map: str | None = None
    response: tuple[str, ...] = ()
    effective_area: tuple[str, ...] = ()
    psf: tuple[str, ...] = ()
    #: Paths, days, or good time intervals in MJD.
    livetime: Annotated[tuple[str | float | list[Any], ...], Meta(extra={"unit": "day"})] = ()

    def get_values(self, *names: str) -> dict[str, Any]:
        """Those of the named fields that are set."""
        return {name: value for name in names if (value := getattr(self, name))}

    def load_dataset(self, data: Any = None) -> Dataset:
        """The dataset of the files in `events`, or of `data`: datasets, events or tables."""
        sources = data if isinstance(data, list | tuple) else [data]
        read_options = self.get_values(*READ_FIELDS)
        options = self.get_values(*DATASET_FIELDS, "map_frame")
        if any(isinstance(source, Dataset) for source in sources):
            return make_dataset(data, **read_options, **options)  # It refuses any option.
        events = read_events(*self.events or [data], map_frame=self.map_frame, **read_options)
        return make_dataset(events, **options)


class AnalysisConfig(InputConfig, frozen=True, kw_only=True):
    """What searches and studies share."""

    #: As `build_methods` takes them: names, objects or tables, and the keywords of their settings.
    methods: Any = None
    method_settings: Any = None
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] | None = None
    workers: Annotated[int, Meta(ge=1, le=MAX_WORKERS)] | None = None
    #: A Dask address or client.
    scheduler: Any = None
    progress: bool = True

    def load_dataset(self, data: Any = None) -> Dataset:
        dataset = super().load_dataset(data)
        check_repeats(dataset.events)
        return dataset


class SearchConfig(AnalysisConfig, frozen=True, kw_only=True):
    trials: Annotated[int, Meta(ge=1, le=MAX_TRIALS)] = 1000
    blind: bool = False
    deep_tail: bool | Annotated[int, Meta(ge=0, le=MAX_REPEATS)] = False
    out: str | None = None
    overwrite: bool = False
    shard: str | None = None
    population: bool = False
    upper_limits: bool = False
    inject: str | None = None
    acceptance_error: AcceptanceError = 0.0
    precision: Annotated[float, Meta(ge=0.005, le=0.5)] | None = None

    def __post_init__(self) -> None:
        if not self.upper_limits and (keywords := list(self.get_values(*LIMIT_FIELDS))):
            raise ConfigurationError(
                f"{format_option(keywords[0])} needs {format_option('upper_limits', True)}"
            )
        if self.population and self.repeat_count:
            raise ConfigurationError(
                f"{format_option('deep_tail')} does not support "
                f"{format_option('population', True)}: give more {format_option('trials')} instead"
            )
        if 0 < self.repeat_count < MIN_REPEATS:
            raise ConfigurationError(
                f"{format_option('deep_tail')} needs at least {MIN_REPEATS} repeats, "
                f"not {self.repeat_count}"
            )
        if not (shard := self.parse_shard()):
            return
        if self.seed is None or self.out is None:
            raise ConfigurationError(
                f"{format_option('shard')} needs {format_option('out')}, and a "
                f"{format_option('seed')} that is the same for all shards"
            )
        for keyword in self.get_values("deep_tail", "upper_limits"):
            raise ConfigurationError(
                f"{format_option(keyword)} cannot be sharded: merge first, then search in the "
                "merged directory"
            )
        if self.trials < shard.count:
            raise ConfigurationError(
                f"{format_option('trials')} is the total of all shards: "
                f"give at least {shard.count:,}"
            )

    @property
    def repeat_count(self) -> int:
        """The number of deep-tail repeats, 0 for none."""
        return DEFAULT_REPEATS if self.deep_tail is True else int(self.deep_tail)

    def parse_shard(self) -> Shard | None:
        return None if self.shard is None else Shard.parse(self.shard)

    def build_methods(self) -> tuple[Method, ...]:
        settings = dict(self.method_settings or {})
        if self.get_resolution_deg():
            # Injection uses it, so it is valid even if no method does.
            with suppress(ConfigurationError):
                return build_methods(self.methods, settings)
            del settings["resolution"]
        return build_methods(self.methods, settings)

    def get_resolution_deg(self) -> float | None:
        """The angular error of events that are injected into samples without one."""
        if not self.upper_limits or (value := self.method_settings.get("resolution")) is None:
            return None
        return collect_method_options()["resolution"][0].convert(value, "resolution")


def build_config[Config: InputConfig](
    config_class: type[Config], options: Mapping[str, Any]
) -> Config:
    """Validate options by keyword. None means the default. Other names are methods' settings."""
    values = convert_fields(config_class, options)
    if issubclass(config_class, AnalysisConfig):
        settings = {n: v for n, v in options.items() if n not in values and v is not None}
        if "methods" not in values:
            values["methods"] = settings.pop("method", None)
        values["method_settings"] = settings
        check_keywords(config_class, settings)
    return config_class(**values)


def check_keywords(config_class: type[InputConfig], keywords: Iterable[str]) -> None:
    valid_keywords = [*config_class.__struct_fields__, *collect_method_options()]
    valid_keywords.remove("method_settings")
    for keyword in keywords:
        if keyword not in valid_keywords:
            matches = get_close_matches(keyword, valid_keywords, n=1)
            hint = f": did you mean {matches[0]!r}?" if matches else ""
            raise ConfigurationError(f"there is no option {keyword!r}{hint}")


def convert_fields(config_class: type[InputConfig], options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the options that are fields of `config_class`, converted to the fields' types."""
    values = {}
    for field in msgspec.structs.fields(config_class):
        if (value := options.get(field.name)) is None or field.name == "method_settings":
            continue
        try:
            if field.type is not Any:
                value = msgspec.convert(_normalize(value, field), field.type, strict=False)
        except (msgspec.ValidationError, TypeError, NotImplementedError) as error:
            cause = str(error).partition(" - at ")[0]
            message = f"{format_option(field.name)} cannot be {value!r}: {cause}"
            raise ConfigurationError(message) from None
        values[field.name] = value
    return values


def _normalize(value: Any, field: msgspec.structs.FieldInfo) -> Any:
    """Built-in values, with a single item as a list, and NAME=VALUE pairs as the field needs.

    A field's `Meta.extra` may give the "unit" of quantities, and allow "ranges" such as 1:5:1.
    """
    is_annotated = get_origin(field.type) is Annotated
    field_type, meta = get_args(field.type) if is_annotated else (field.type, Meta())
    extra = meta.extra or {}
    if "unit" in extra:
        value = to_value(value, extra["unit"], field.name)
    if "ranges" in extra:
        value = sorted(set(parse_numbers(value, format_option(field.name))))
    value = msgspec.to_builtins(value, enc_hook=_encode_object)
    items = value if isinstance(value, list | tuple) else [value]
    if get_origin(field_type) is tuple:
        return items
    if get_origin(field_type) is dict:
        return _parse_assignments(value.items() if isinstance(value, dict) else items, field.name)
    if isinstance(value, dict):
        return ",".join(f"{name}={item}" for name, item in value.items())
    return value


def _encode_object(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def _parse_assignments(items: Any, keyword: str) -> dict[str, str]:
    assignments: dict[str, str] = {}
    for item in items:
        name, *values = item if isinstance(item, tuple) else str(item).split("=", 1)
        text = "".join(map(str, values))
        if not values or assignments.setdefault(name.strip().lower(), text) != text:
            raise ConfigurationError(
                f"{format_option(keyword, item)}: give each field once, "
                f"as in {format_option(keyword, {'ra': 1})}"
            )
    return assignments
