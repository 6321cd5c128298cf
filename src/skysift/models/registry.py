"""Models by name, and the parser of source specifications such as ``point:ra=40,dec=-70,n=18``."""

import re
from collections.abc import Collection
from dataclasses import MISSING, fields
from typing import Any

from skysift.errors import ConfigurationError
from skysift.limits import MAX_EVENTS
from skysift.models import point_sets, spatial, spectral, temporal
from skysift.models.parameters import parse_integer
from skysift.models.source import SourceModel
from skysift.specs import parse_number, parse_pairs

SPATIAL_MODELS: dict[str, type[spatial.SpatialModel]] = {
    "point": spatial.PointSource,
    "box": spatial.BoxSource,
    "gauss": spatial.GaussianSource,
    "disc": spatial.DiscSource,
    "swarm": point_sets.SwarmSource,
    "map": spatial.MapSource,
    "catalog": point_sets.CatalogSource,
}
SPECTRAL_MODELS: dict[str, type[spectral.SpectralModel]] = {
    "powerlaw": spectral.PowerLaw,
    "cutoff": spectral.CutoffPowerLaw,
    "logparabola": spectral.LogParabola,
    "table": spectral.TabulatedSpectrum,
}
TEMPORAL_MODELS: dict[str, type[temporal.TemporalModel]] = {
    "steady": temporal.Steady,
    "box": temporal.BoxFlare,
    "gaussian": temporal.GaussianFlare,
    "lightcurve": temporal.LightCurve,
}
_IMPLIED_PROFILES = {"light_curve": "lightcurve", "duration": "box", "mjd": "box"}


def parse_source(specification: str, **defaults: float) -> tuple[SourceModel, int | None]:
    """The source model, and its event count ``n`` if stated. ``defaults`` fill omitted values."""
    shape, _, text = specification.partition(":")
    if (shape := shape.strip().lower()) not in SPATIAL_MODELS:
        raise ConfigurationError(
            f"cannot parse the source {specification!r}: write SHAPE:NAME=VALUE,..., as in "
            f"point:ra=40,dec=-70,n=18, with a shape from {', '.join(SPATIAL_MODELS)}"
        )
    spectrum = _find_model_name(text, shape, "spectrum", SPECTRAL_MODELS) or "powerlaw"
    profile = _find_model_name(text, shape, "profile", TEMPORAL_MODELS)
    names = [*re.findall(r"(?:^|,)\s*(\w+)\s*=", text.lower()), *defaults]
    profile = profile or next((p for n, p in _IMPLIED_PROFILES.items() if n in names), "steady")
    classes = SPATIAL_MODELS[shape], SPECTRAL_MODELS[spectrum], TEMPORAL_MODELS[profile]
    specs = [spec for model_class in classes for spec in fields(model_class)]
    names = [*(spec.name for spec in specs), "n", "spectrum", "profile"]
    if len(set(names)) < len(names):
        raise ConfigurationError(f"{shape} and {spectrum} repeat a parameter name: {names}")
    required = [s.name for s in specs if s.default is MISSING and s.name not in defaults]
    optional = [name for name in names if name not in required]
    values: dict[str, Any] = defaults | parse_pairs(text, shape, required, optional)
    parts: list[Any] = [
        model_class(**{s.name: values[s.name] for s in fields(model_class) if s.name in values})
        for model_class in classes
    ]
    if (count := values.get("n")) is not None:
        count = parse_integer(count, f"{shape}: n", 0, MAX_EVENTS)
    return SourceModel(*parts), count


def parse_time_profile(text: str) -> temporal.TemporalModel:
    """``box:START:STOP`` or ``gaussian:START:STOP`` in MJD, or else a light curve's file."""
    name, *bounds = text.split(":")
    model_class = TEMPORAL_MODELS.get(name.lower(), temporal.LightCurve)
    if not issubclass(model_class, temporal.FlareModel):
        return temporal.Steady() if model_class is temporal.Steady else temporal.LightCurve(text)
    times = [parse_number(bound, f"{name}: the MJD", 0, 1e5) for bound in bounds]
    if len(times) != 2 or times[0] >= times[1]:
        raise ConfigurationError(f"expected {name}:START:STOP in ascending MJD, found {text!r}")
    return model_class(times[1] - times[0], sum(times) / 2)


def _find_model_name(text: str, shape: str, keyword: str, models: Collection[str]) -> str | None:
    if not (match := re.search(rf"(?:^|,)\s*{keyword}\s*=([^,]*)", text.lower())):
        return None
    if (name := match[1].strip()) not in models:
        raise ConfigurationError(
            f"{shape}: unknown {keyword} {name!r}: choose from {', '.join(models)}"
        )
    return name
