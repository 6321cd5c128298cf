"""From a measurement to the values of a result."""

from dataclasses import fields

import numpy as np

from skysift.analysis.fit.measurement import MIN_ASYMPTOTIC_TS, Measurement
from skysift.analysis.fit.parameters import RESULT_NAMES
from skysift.analysis.fit.profiles import CONFIDENCE_LEVELS
from skysift.arrays import Floats
from skysift.likelihood.unbinned import to_gaussian_source
from skysift.models import SourceModel
from skysift.option_names import format_option
from skysift.response.effective_area import FLUX_UNIT
from skysift.results.fit import CovarianceMatrix, Parameter, ProfileCurve, RankedEvent

_MAX_RANKED_EVENTS = 100
# A profile may exceed the best fit's TS by this much, which is the minimiser's precision.
_TS_TOLERANCE = 0.05
_MAX_SIGNAL_FRACTION = 0.98
# A relative bias is noted from the first value. It invalidates a fit from the second, and from the
# first where it also exceeds the statistical error.
_MIN_NOTED_BIAS, _MAX_BIAS = 0.05, 0.3


def summarize_parameters(measurement: Measurement) -> dict[str, Parameter]:
    """The free parameters, and the fixed ones of a spectrum that has an effect."""
    model, best = measurement.model, measurement.best
    values = {"n_signal": best.n_signal}
    if measurement.has_flux:
        values["flux"] = measurement.compute_flux(best.n_signal, model, measurement.pivot_gev)
    parameters = {
        name: Parameter(value, *_find_bounds(measurement, name), FLUX_UNIT * (name == "flux"))
        for name, value in values.items()
    }
    has_response = bool(measurement.objective.ratio.dataset.responses)
    for part in [model.spectral] * has_response + [model.spatial]:
        for spec in (spec for spec in fields(part) if "bounds" in spec.metadata):
            name, unit = RESULT_NAMES.get(spec.name, spec.name), spec.metadata["unit"]
            value = getattr(part, spec.name)
            parameters[name] = Parameter(value, value, value, value, value, unit, fixed=True)
    for free, coordinate in zip(measurement.objective.parameters, best.coordinates, strict=True):
        coordinates = coordinate, *_find_bounds(measurement, free.name)
        value, a, b, c, d = map(free.to_value, coordinates)
        parameters[free.name] = Parameter(value, a, b, c, d, parameters[free.name].unit)
    return parameters


def _find_bounds(measurement: Measurement, name: str) -> tuple[float, float, float, float]:
    narrow, wide = (measurement.find_interval(name, c) for c in CONFIDENCE_LEVELS.values())
    return *narrow, *wide


def summarize_profiles(measurement: Measurement) -> dict[str, ProfileCurve]:
    converters = {p.name: p.to_value for p in measurement.objective.parameters}
    return {
        name: ProfileCurve(
            list(map(converters.get(name, float), profile.values.tolist())),
            profile.delta_ts.tolist(),
        )
        for name, profile in measurement.profiles.items()
    }


def summarize_covariance(measurement: Measurement) -> CovarianceMatrix | None:
    if not measurement.covariance.exists:
        return None
    objective, best = measurement.objective, measurement.best
    pairs = zip(objective.parameters, best.coordinates, strict=True)
    interior = [parameter for parameter, x in pairs if not parameter.is_at_bound(x)]
    best_ra = to_gaussian_source(measurement.model).ra

    def list_values(count: float, model: SourceModel) -> Floats:
        values = [count]
        if measurement.has_flux:
            values.append(measurement.compute_flux(count, model, measurement.pivot_gev))
        for parameter in interior:
            part = model.spectral if parameter.is_spectral else model.spatial
            value = getattr(part, parameter.field_name)
            values.append((value - best_ra + 180) % 360 if parameter.name == "ra" else value)
        return np.array(values)

    names = ["n_signal", *["flux"] * measurement.has_flux, *(p.name for p in interior)]
    return CovarianceMatrix(names, measurement.covariance.propagate(list_values).tolist())


def list_problems(measurement: Measurement) -> list[str]:
    """The reasons why the fit's intervals cannot be trusted."""
    best, problems = measurement.best, []
    if not best.converged:
        problems.append("The minimiser did not converge.")
    if best.n_signal > _MAX_SIGNAL_FRACTION * measurement.objective.event_count:
        problems.append("Nearly every event is signal, so the background cannot be estimated.")
    low, high = measurement.find_interval("n_signal", CONFIDENCE_LEVELS[68])
    if measurement.relative_bias > min(_MAX_BIAS, (high - low) / (high + low)):
        problems += describe_bias(measurement)
    if measurement.is_weak and measurement.has_free_morphology:
        problems.append(
            f"TS is below {MIN_ASYMPTOTIC_TS:g}, so a free position or extension can follow a "
            "background fluctuation, and the intervals may undercover. Fix them."
        )
    if not measurement.is_weak and not measurement.covariance.exists:
        problems.append("The covariance is not positive definite.")
    for parameter, x in zip(measurement.objective.parameters, best.coordinates, strict=True):
        # The other bounds are nested models, such as no extension or no cut-off.
        is_artificial = parameter.name in ("ra", "dec") or (
            parameter.name == "extension" and x > parameter.high / 2
        )
        is_index = parameter.name == "spectral_index" and not measurement.uses_feldman_cousins
        if (is_artificial or is_index) and parameter.is_at_bound(x):
            problems.append(f"{parameter.name} is at its bound, {x:.4g}.")
    for name, profile in measurement.profiles.items():
        if max(point.ts for point in profile.points) > best.ts + _TS_TOLERANCE:
            problems.append(f"The profile of {name} has a higher maximum than the best fit.")
        if not profile.is_closed(measurement.find_interval(name, CONFIDENCE_LEVELS[90])):
            problems.append(
                f"The interval of {name} extends beyond the scanned profile: the likelihood may "
                "not describe the injected events."
            )
    return problems


def describe_bias(measurement: Measurement) -> list[str]:
    if measurement.relative_bias < _MIN_NOTED_BIAS:
        return []
    return [
        "Scrambling leaves part of this source in the background estimate, which can lower the "
        f"signal events and the flux by about {measurement.relative_bias:.0%}. Use events from a "
        f"wider range of RA, or give {format_option('exposure')} or "
        f"{format_option('background_map')}."
    ]


def rank_events(measurement: Measurement) -> list[RankedEvent]:
    """The events with the largest signal-to-background ratios, at the best fit."""
    objective, count = measurement.objective, measurement.best.n_signal
    source, events = to_gaussian_source(measurement.model), objective.ratio.background.events
    ratios = objective.get_ratios(measurement.model)
    order = np.argsort(-ratios, kind="stable")[: min(_MAX_RANKED_EVENTS, np.count_nonzero(ratios))]
    ranked = events.take(objective.ratio.get_spatial_ratios(source).indices[order])
    signal = count * ratios[order]
    columns = {
        "row": ranked.row,
        "ra_deg": ranked.ra_deg,
        "dec_deg": ranked.dec_deg,
        "separation_deg": np.degrees(source.compute_distance_rad(ranked.ra_rad, ranked.dec_rad)),
        "signal_to_background": ratios[order] * objective.event_count,
        "signal_probability": signal / (signal + 1 - count / objective.event_count),
    }
    columns |= {n: v for n, v in ranked.columns().items() if n in ("mjd", "energy", "error_deg")}
    return [
        RankedEvent(
            events.samples[sample].name,
            **{name: v[i].item() for name, v in columns.items() if np.isfinite(v[i])},
        )
        for i, sample in enumerate(ranked.sample)
    ]
