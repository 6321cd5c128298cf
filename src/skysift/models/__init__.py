"""Source models: spatial, spectral and temporal parts that evaluate and sample their densities."""

from skysift.models.parameters import declare_parameter
from skysift.models.point_sets import CatalogSource, SwarmSource
from skysift.models.source import SourceModel
from skysift.models.spatial import (
    BoxSource,
    CentredModel,
    DiscSource,
    GaussianSource,
    MapSource,
    PointSource,
    SpatialModel,
)
from skysift.models.spectral import (
    CutoffPowerLaw,
    LogParabola,
    PowerLaw,
    SpectralModel,
    TabulatedSpectrum,
)
from skysift.models.temporal import (
    BoxFlare,
    FlareModel,
    GaussianFlare,
    LightCurve,
    Steady,
    TemporalModel,
)

__all__ = [
    "BoxFlare",
    "BoxSource",
    "CatalogSource",
    "CentredModel",
    "CutoffPowerLaw",
    "DiscSource",
    "FlareModel",
    "GaussianFlare",
    "GaussianSource",
    "LightCurve",
    "LogParabola",
    "MapSource",
    "PointSource",
    "PowerLaw",
    "SourceModel",
    "SpatialModel",
    "SpectralModel",
    "Steady",
    "SwarmSource",
    "TabulatedSpectrum",
    "TemporalModel",
    "declare_parameter",
]
