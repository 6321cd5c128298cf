"""The interface of signal injection, and injection into a toy detector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from skysift.arrays import Bools, Floats
from skysift.errors import ConfigurationError
from skysift.models import FlareModel, SourceModel, SpectralModel, Steady, TemporalModel
from skysift.response.psf import PSF, GaussianPSF, KingPSF
from skysift.simulation.detectors import Detector
from skysift.sky.geometry import apply_offset

#: Event columns by their names in `Events`.
type Columns = dict[str, Floats]

_MAX_BATCH_SIZE, _PROPOSED_TIME_COUNT = 200_000, 200
# A source is out of view when a smaller fraction of its events than this is accepted.
_MIN_EFFICIENCY = 1e-4


class OutOfViewError(ConfigurationError):
    """The detector accepts almost no events from a source."""


class Injector(Protocol):
    def draw(self, source: SourceModel, count: int, rng: np.random.Generator) -> Columns:
        """Exactly ``count`` events, with at least the columns of the dataset that they join."""

    def draw_containment(
        self, ra_rad: Floats, dec_rad: Floats, spectrum: SpectralModel, rng: np.random.Generator
    ) -> Bools:
        """Whether an event from each true direction is measured inside each sample's support."""

    def describe(self) -> list[str]:
        """Sentences on the origin of the events' energies and angular errors."""


@dataclass(frozen=True)
class DetectorInjector:
    """Events as a toy detector records them."""

    detector: Detector
    psf: PSF | None = None

    def draw(self, source: SourceModel, count: int, rng: np.random.Generator) -> Columns:
        detector, spatial = self.detector, source.spatial.draw_realization(rng)
        span_mjd = detector.first_mjd, detector.last_mjd
        temporal = draw_flare_time(self, source, span_mjd, rng)
        profile = self.psf if isinstance(self.psf, KingPSF) else GaussianPSF()

        def draw_accepted(size: int) -> Columns:
            ra_rad, dec_rad = spatial.draw(size, rng)
            mjd = temporal.draw(size, rng, *span_mjd)
            cos_zenith = detector.compute_cos_zenith(ra_rad, dec_rad, mjd)
            energy = detector.draw_energies(cos_zenith, source.spectral, rng)
            error_deg = detector.draw_errors_deg(energy, rng)
            ra_rad, dec_rad = apply_offset(
                ra_rad, dec_rad, *profile.draw_offsets(np.radians(error_deg), rng)
            )
            # As in a real selection, the acceptance applies to the measured direction.
            cos_zenith = detector.compute_cos_zenith(ra_rad, dec_rad, mjd)
            is_accepted = rng.random(size) < detector.compute_acceptance(cos_zenith)
            columns = {"mjd": mjd, "energy": energy, "error_deg": error_deg}
            columns |= {"ra_deg": np.degrees(ra_rad), "dec_deg": np.degrees(dec_rad)}
            return {name: values[is_accepted] for name, values in columns.items()}

        return collect_events(draw_accepted, count, source) | {"sample": np.zeros(count, np.int32)}

    def draw_containment(
        self, ra_rad: Floats, dec_rad: Floats, spectrum: SpectralModel, rng: np.random.Generator
    ) -> Bools:
        return np.ones((1, len(ra_rad)), bool)

    def describe(self) -> list[str]:
        return [
            f"Injected events get their times, energies and angular errors from the simulated "
            f"{self.detector.name} detector, for the source's spectrum."
        ]


def draw_flare_time(
    injector: Injector,
    source: SourceModel,
    span_mjd: tuple[float, float],
    rng: np.random.Generator,
    is_observed: Callable[[Columns], Bools] | None = None,
) -> TemporalModel:
    """The source's time profile. A flare with no time gets that of a steady source's event."""
    if not isinstance(flare := source.temporal, FlareModel) or flare.mjd is not None:
        return flare
    events = injector.draw(replace(source, temporal=Steady()), _PROPOSED_TIME_COUNT, rng)
    index = np.argmax(is_observed(events)) if is_observed else 0
    return flare.move_to(events["mjd"][index], *span_mjd)


def collect_events(
    draw_accepted: Callable[[int], Columns], count: int, source: SourceModel
) -> Columns:
    """Rejection sampling: the first ``count`` accepted events, from batches of growing size."""
    parts: list[Columns] = []
    proposed_count = accepted_count = 0
    while not parts or accepted_count < count:
        if proposed_count * _MIN_EFFICIENCY > accepted_count + 10:
            remedy = "position" if isinstance(source.temporal, Steady) else "position or time"
            raise OutOfViewError(f"the source {source} is out of view: change its {remedy}")
        size = min(2 * count + 16 + proposed_count, _MAX_BATCH_SIZE)
        parts.append(draw_accepted(size))
        proposed_count += size
        accepted_count += len(parts[-1]["ra_deg"])
    return {name: values[:count] for name, values in concatenate_columns(parts).items()}


def concatenate_columns(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
