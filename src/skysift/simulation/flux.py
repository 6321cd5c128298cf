"""The conversion between numbers of events and flux."""

from collections.abc import Sequence

import numpy as np

from skysift.dataset import Dataset
from skysift.errors import ConfigurationError
from skysift.events.cuts import partition_cuts
from skysift.methods.base import Method
from skysift.models import SourceModel
from skysift.option_names import format_option
from skysift.simulation.injection import Injector

_REALIZATION_COUNT, _DIRECTIONS_PER_REALIZATION = 100, 200


def check_effective_area(dataset: Dataset, methods: Sequence[Method]) -> None:
    """Refuse an effective area that does not describe the events that the resolved methods use."""
    if not dataset.responses:
        return
    area, livetime = format_option("effective_area"), format_option("livetime")
    remedy = f"a file of the selected events with their own {area} and {livetime}"
    if not (dataset.has_smearing or dataset.livetimes_s):
        raise ConfigurationError(f"{area} gives a flux only with {livetime}")
    if other_cuts := partition_cuts(dataset.events.cuts, {})[1]:
        raise ConfigurationError(
            f"the effective area is not valid after the cut {other_cuts[0].text!r}: give {remedy}"
        )
    if dataset.has_smearing or (energy := dataset.events.energy) is None:
        return
    for method in methods:
        thresholds = method.get_settings().get("energy_threshold")
        if thresholds and np.any(energy < min(thresholds)):
            raise ConfigurationError(
                f"the effective area is not valid above {format_option('energy_threshold')} "
                f"{min(thresholds):g}: give {format_option('response')}, or {remedy}"
            )


def compute_events_per_flux(
    dataset: Dataset, source: SourceModel, injector: Injector
) -> float | None:
    """Events measured inside the support, per unit of the source's total flux.

    None unless the dataset has both an effective area and a live time.
    """
    if not (dataset.responses and dataset.livetimes_s):
        return None
    rng = np.random.default_rng(0)
    directions = [
        source.spatial.draw_realization(rng).draw(_DIRECTIONS_PER_REALIZATION, rng)
        for _ in range(_REALIZATION_COUNT)
    ]
    ra_rad, dec_rad = np.concatenate(directions, axis=1)
    is_contained = injector.draw_containment(ra_rad, dec_rad, source.spectral, rng)
    rates = dataset.compute_events_per_flux(dec_rad, source.spectral)
    return float(np.mean((rates * is_contained).sum(axis=0)))
