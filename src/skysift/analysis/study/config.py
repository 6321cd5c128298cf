"""The configuration of a sensitivity study."""

import secrets
from numbers import Real
from typing import Annotated, Any

from msgspec import Meta, field

from skysift.analysis.config import READ_FIELDS, AcceptanceError, AnalysisConfig
from skysift.dataset import Dataset
from skysift.errors import ConfigurationError
from skysift.limits import MAX_TRIALS
from skysift.models import SourceModel
from skysift.option_names import format_option
from skysift.simulation.simulate import simulate

MIN_TRIALS = 100


class StudyConfig(AnalysisConfig, frozen=True, kw_only=True):
    #: A name or a `Detector`, and a string or a `SourceModel`.
    detector: Any = None
    inject: Any = None
    dec: Annotated[
        tuple[Annotated[float, Meta(ge=-90, le=90)], ...],
        Meta(min_length=1, extra={"unit": "deg", "ranges": True}),
    ] = ()
    fixed: bool = False
    sigma: Annotated[
        tuple[Annotated[float, Meta(ge=0.5, le=8)], ...], Meta(min_length=1, extra={"ranges": True})
    ] = (3.0, 5.0)
    upper_limits: bool = False
    differential: bool = False
    duration: Annotated[
        tuple[Annotated[float, Meta(ge=1e-8, le=1e5)], ...],
        Meta(min_length=1, extra={"unit": "day", "ranges": True}),
    ] = ()
    spectral_index: Annotated[float, Meta(ge=1, le=5)] | None = None
    resolution: Annotated[
        Annotated[float, Meta(ge=0.001, le=45)] | None, Meta(extra={"unit": "deg"})
    ] = None
    trials: Annotated[int, Meta(ge=MIN_TRIALS, le=MAX_TRIALS)] | None = None
    check_trials: Annotated[int, Meta(ge=0, le=MAX_TRIALS)] | None = None
    precision: Annotated[float, Meta(ge=0.005, le=0.5)] = 0.05
    acceptance_error: AcceptanceError = 0.0
    seed: Annotated[int, Meta(ge=0, le=2**53)] = field(default_factory=lambda: secrets.randbits(32))

    def __post_init__(self) -> None:
        if not isinstance(self.inject, str | SourceModel | None):
            raise ConfigurationError(
                f"{format_option('inject')} takes one string or SourceModel, not {self.inject!r}"
            )
        if self.duration and self.differential:
            raise ConfigurationError(
                f"give only one of {format_option('duration')} and {format_option('differential')}"
            )
        if self.check_trials and self.check_trials < MIN_TRIALS:
            raise ConfigurationError(
                f"{format_option('check_trials')} must be 0 or at least {MIN_TRIALS}, "
                f"not {self.check_trials}"
            )

    def load_dataset(self, data: Any = None) -> Dataset:
        """With `detector`, `data` is the number of events to simulate."""
        is_count = isinstance(data, Real)
        if is_count != (self.detector is not None) or bool(self.events) == (data is not None):
            raise ConfigurationError(
                f"give either event files, or {format_option('detector')} with a number of "
                f"{format_option('events')}"
            )
        if is_count:
            for keyword in self.get_values(*READ_FIELDS):
                raise ConfigurationError(
                    f"{format_option(keyword)} applies to files: write one with skysift simulate"
                )
            data = simulate(self.detector, data, seed=self.seed)
        return super().load_dataset(data)
