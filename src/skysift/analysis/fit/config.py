"""The configuration of a fit."""

from typing import Annotated

from msgspec import Meta

from skysift.analysis.config import InputConfig
from skysift.trials.threads import MAX_WORKERS


class FitConfig(InputConfig, frozen=True, kw_only=True):
    fit_position: bool = False
    fit_extension: bool = False
    fix: tuple[str, ...] = ()
    pivot_energy: Annotated[
        Annotated[float, Meta(gt=0, le=1e15)] | None, Meta(extra={"unit": "GeV"})
    ] = None
    error_floor: Annotated[float, Meta(ge=0.01, le=45, extra={"unit": "deg"})] = 0.2
    no_energy: bool = False
    trials: Annotated[int, Meta(ge=100, le=20_000)] = 1000
    seed: Annotated[int, Meta(ge=0, le=2**53)] = 0
    workers: Annotated[int, Meta(ge=1, le=MAX_WORKERS)] | None = None
