"""The methods by name, and the routing of settings to them."""

import importlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from skysift.errors import ConfigurationError
from skysift.methods.base import Method, Option
from skysift.option_names import format_option

METHODS = {
    "multiscale": "skysift.methods.multiscale:Multiscale",
    "likelihood": "skysift.methods.likelihood:Likelihood",
    "flare": "skysift.methods.flare:Flare",
    "em": "skysift.methods.em:EM",
    "grid": "skysift.methods.grid:Grid",
    "cone": "skysift.methods.cone:Cone",
    "tophat": "skysift.methods.tophat:TopHat",
    "twopoint": "skysift.methods.twopoint:TwoPoint",
    "transient": "skysift.methods.transient:Transient",
}
DEFAULT_METHODS = ("multiscale", "likelihood")
#: Defaults of the joint all-sky search. The peak of U costs nothing, and detects groups of faint
#: point sources that cluster size and the likelihood both miss.
_DEFAULT_SEARCH_SETTINGS = {"multiscale": {"metric": ("size", "peak")}}

#: A method's name, an instance, or a table of its settings with a "name" key.
type MethodSpec = str | Method | Mapping[str, Any]


def get_method_class(name: str) -> type[Method]:
    if not isinstance(name, str) or name.lower() not in METHODS:
        raise ConfigurationError(f"there is no method {name!r}: choose from {', '.join(METHODS)}")
    module, _, attribute = METHODS[name.lower()].partition(":")
    return getattr(importlib.import_module(module), attribute)


def collect_method_options() -> dict[str, tuple[Option, list[str]]]:
    """Every setting, with the names of the methods that take it."""
    options: dict[str, tuple[Option, list[str]]] = {}
    for method_name in METHODS:
        for name, option in get_method_class(method_name).get_options().items():
            options.setdefault(name, (option, []))[1].append(method_name)
    return options


def build_methods(
    specs: MethodSpec | Sequence[MethodSpec] | None, settings: Mapping[str, Any]
) -> tuple[Method, ...]:
    """Build the methods. Each gets those of `settings` that it takes and has not set itself."""
    settings = {n: v for n, v in settings.items() if v is not None and v is not False}
    if not specs:
        specs = _select_default_methods(settings)
    specs = specs if isinstance(specs, list | tuple) else [specs]  # type: ignore[list-item]
    names = {spec.lower() if isinstance(spec, str) else None for spec in specs}
    is_default_search = names == set(DEFAULT_METHODS)
    methods, unused_names = [], set(settings)
    for spec in specs:
        method_class, spec_settings = _split_spec(spec)
        options = method_class.get_options()
        shared = {n: v for n, v in settings.items() if n in options and n not in spec_settings}
        unused_names -= shared.keys()
        if is_default_search and not any(options[name].restricts_sky for name in shared):
            shared = _DEFAULT_SEARCH_SETTINGS.get(method_class.name, {}) | shared
        methods.append(method_class(**spec_settings, **shared))
    for name in sorted(unused_names):
        if any(name in method.get_options() for method in methods):
            raise ConfigurationError(f"{format_option(name)} is already set in each method")
        raise _make_unused_setting_error(name)
    return tuple(dict.fromkeys(methods))


def list_labels(methods: Iterable[Method]) -> list[str]:
    """A distinct label for each method: its name, or cone_1, cone_2 and so on if that repeats."""
    names = [method.name for method in methods]
    return [
        name if names.count(name) == 1 else f"{name}_{names[: index + 1].count(name)}"
        for index, name in enumerate(names)
    ]


def _select_default_methods(settings: Mapping[str, Any]) -> list[str]:
    """The default methods that take every given restriction, so that none searches the full sky."""
    options = collect_method_options()
    restrictions = [options[n][1] for n in settings if n in options and options[n][0].restricts_sky]
    names = [name for name in DEFAULT_METHODS if all(name in allowed for allowed in restrictions)]
    return names or list(DEFAULT_METHODS)


def _split_spec(spec: MethodSpec) -> tuple[type[Method], dict[str, Any]]:
    """A method's class, and the settings that the spec itself gives."""
    if isinstance(spec, Method):
        return type(spec), spec.get_changed_settings()
    if not isinstance(spec, Mapping):
        return get_method_class(spec), {}
    settings = {key.replace("-", "_"): value for key, value in spec.items()}
    method_class = get_method_class(settings.pop("name", None))
    for name in settings.keys() - method_class.get_options().keys():
        raise _make_unused_setting_error(name)
    return method_class, settings


def _make_unused_setting_error(name: str) -> ConfigurationError:
    options = collect_method_options()
    if name in options:
        choices = " or ".join(format_option("methods", method) for method in options[name][1])
        return ConfigurationError(f"{format_option(name)} needs {choices}")
    return ConfigurationError(f"there is no setting {name!r}")
