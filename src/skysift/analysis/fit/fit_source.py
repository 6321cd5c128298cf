"""The fit of one source, from events to a result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from skysift.analysis.config import build_config
from skysift.analysis.fit import spectrum, summary
from skysift.analysis.fit.config import FitConfig
from skysift.analysis.fit.contours import compute_contours
from skysift.analysis.fit.measurement import Measurement
from skysift.analysis.fit.objective import Objective
from skysift.analysis.fit.parameters import list_spatial_parameters, list_spectral_parameters
from skysift.background.choose import make_background
from skysift.dataset import Dataset
from skysift.errors import ConfigurationError
from skysift.input_guard import protect_inputs
from skysift.likelihood.density_ratio import DensityRatio
from skysift.likelihood.time_ratio import TimedDensityRatio
from skysift.likelihood.unbinned import to_gaussian_source
from skysift.models import PowerLaw, SourceModel, Steady
from skysift.models.registry import parse_source
from skysift.option_names import format_option
from skysift.results.fit import FitResult
from skysift.simulation.data_injection import DataInjector
from skysift.simulation.flux import check_effective_area
from skysift.trials.threads import limit_blas_threads
from skysift.version import __version__


@protect_inputs
def fit_source(
    datasets: Any,
    model: SourceModel | str,
    *,
    fit_position: bool = False,
    fit_extension: bool = False,
    fix: str | Sequence[str] = (),
    pivot_energy: Any = None,
    error_floor: Any = 0.2,
    no_energy: bool = False,
    trials: int = 1000,
    seed: int = 0,
    **input_options: Any,
) -> FitResult:
    """Measure a source: its signal events, flux and spectrum, with confidence intervals.

    Parameters
    ----------
    datasets : Dataset, list of Dataset, or anything that `read_events` takes
        The data. Several datasets are fitted jointly, with one flux.
    model : SourceModel or str
        A point or Gaussian source, such as ``"point:ra=40.67,dec=-0.01"``. It has the fixed values,
        and the starting values. The spectrum's parameters are fitted if there is a smearing.
        A time profile is fixed, not fitted.
    fit_position, fit_extension : bool
        Also fit the position, or the Gaussian width.
    fix : str or sequence of str
        Parameters of the spectrum to keep at the model's values, such as ``"spectral_index"``.
    pivot_energy : float or Quantity, optional
        The flux is dN/dE at this energy, in GeV. By default it is the energy that decorrelates the
        flux from the index, or 1 TeV for a fixed spectrum.
    error_floor : float or Quantity
        Smaller and missing angular errors are raised to this, in degrees.
    no_energy : bool
        Ignore measured energies, which fixes the spectrum.
    trials : int
        The pseudo-experiments at each signal strength, for the intervals of a weak signal.
    seed : int
        The seed of those pseudo-experiments.
    **input_options
        Keywords of `read_events`, and `search`'s keywords for the background and the response.
        They cannot be combined with a `Dataset`.

    Returns
    -------
    FitResult

    Examples
    --------
    >>> import skysift
    >>> events = skysift.simulate("km3", 2000, ["point:ra=40,dec=-30,n=30"], seed=1)
    >>> fit = skysift.fit_source(events, "point:ra=40,dec=-30")
    >>> n_signal = fit.parameters["n_signal"]
    >>> fit.valid, n_signal.lower_68 < 30 < n_signal.upper_68
    (True, True)
    """
    options = locals()  # The parameters are the configuration's fields.
    for keyword in input_options.keys() - {*FitConfig.__struct_fields__} - {"events"}:
        raise ConfigurationError(f"there is no option {keyword!r}")
    config = build_config(FitConfig, options | input_options)
    model = parse_source(model)[0] if isinstance(model, str) else model
    to_gaussian_source(model)  # Refuses other models before any file is read.
    return run_fit(config, config.load_dataset(datasets), model)


def run_fit(config: FitConfig, dataset: Dataset, model: SourceModel) -> FitResult:
    with limit_blas_threads():
        measurement = measure_source(config, dataset, model)
        ratio, has_flux = measurement.objective.ratio, measurement.has_flux
        parameters = summary.summarize_parameters(measurement)
        range_gev = spectrum.find_energy_range(measurement) if has_flux else None
        has_points = has_flux and ratio.spectral_ratio.uses_energy
        background, problems = ratio.background, summary.list_problems(measurement)
        return FitResult(
            ts=measurement.best.ts,
            parameters=parameters,
            source=str(measurement.model),
            pivot_energy_gev=measurement.pivot_gev if has_flux else None,
            interval_method="feldman-cousins" if measurement.uses_feldman_cousins else "wilks",
            problems=problems,
            covariance=summary.summarize_covariance(measurement),
            profiles=summary.summarize_profiles(measurement),
            contours=compute_contours(measurement),
            energy_range_gev=range_gev,
            band=spectrum.compute_band(measurement, range_gev) if range_gev else [],
            flux_points=spectrum.compute_flux_points(measurement) if has_points else [],
            ranked_events=summary.rank_events(measurement),
            event_count=len(dataset.events),
            background=background.describe(),
            background_model=background.model,
            notes=[note for note in _list_notes(measurement) if note not in problems],
            provenance={
                "version": __version__,
                "settings": {
                    "model": str(model),
                    **msgspec.json.decode(msgspec.json.encode(config)),
                },
                "background": background.to_dict() | dataset.to_dict(),
                "inputs": [{"name": s.name, "sha256": s.sha256} for s in dataset.events.samples],
            },
        )


def measure_source(config: FitConfig, dataset: Dataset, model: SourceModel) -> Measurement:
    """The best fit, from which intervals are computed on demand."""
    source = to_gaussian_source(model)
    spectral_parameters = list_spectral_parameters(model.spectral, config.fix)
    check_effective_area(dataset, [])
    area, livetime = format_option("effective_area"), format_option("livetime")
    if config.pivot_energy and not (dataset.responses and dataset.livetimes_s):
        raise ConfigurationError(f"{format_option('pivot_energy')} needs {area} and {livetime}")
    if model.spectral != PowerLaw() and not dataset.responses:
        raise ConfigurationError(
            f"the spectrum of {model} has no effect without {format_option('response')} or {area}"
        )
    if not isinstance(model.temporal, Steady):
        dataset = dataset.select_live_events()
    background = make_background(dataset)
    injector = DataInjector(dataset, background, config.error_floor)
    arguments = background, config.error_floor, config.no_energy
    if isinstance(model.temporal, Steady):
        ratio = DensityRatio(*arguments)
    else:
        ratio = TimedDensityRatio(*arguments, source, model.temporal)
    injector.draw(model, 1, np.random.default_rng(0))  # Refuses a source that is out of view.
    error_deg = np.degrees(np.sqrt(np.median(ratio.variance_quantiles)))
    parameters = list_spatial_parameters(
        source, error_deg, config.fit_position, config.fit_extension
    )
    if ratio.spectral_ratio.uses_energy:
        parameters = spectral_parameters + parameters
    model = replace(model, spatial=source) if config.fit_extension else model
    objective = Objective(ratio, model, parameters)
    return Measurement(objective, injector, config.pivot_energy, config.trials, config.seed)


def _list_notes(measurement: Measurement) -> list[str]:
    ratio = measurement.objective.ratio
    notes = [*ratio.point_spread.notes, *summary.describe_bias(measurement)]
    if isinstance(ratio, TimedDensityRatio):
        notes.append(
            "The time profile is fixed: TS has no trials factor for it. A flux is that during a "
            "box, at a Gaussian's peak, or a light curve's mean over the live time."
        )
    if ratio.dataset.responses and not measurement.has_flux:
        notes.append(f"A flux needs {format_option('livetime')}.")
    if ratio.dataset.responses and not ratio.dataset.has_smearing:
        notes.append(f"The spectrum is assumed: fitting it needs {format_option('response')}.")
    if measurement.has_free_spectrum and measurement.is_weak:
        notes.append(
            "The intervals allow for any spectrum within the parameters' bounds. For a limit that "
            f"assumes one, give {format_option('fix', 'spectral_index')}."
        )
    return notes
