"""A source as the product of a spatial, a spectral and a temporal model."""

from dataclasses import asdict, dataclass, field, fields

from skysift.errors import ConfigurationError
from skysift.models.spatial import SpatialModel
from skysift.models.spectral import PowerLaw, SpectralModel
from skysift.models.temporal import Steady, TemporalModel


@dataclass(frozen=True)
class SourceModel:
    """A source's flux, up to its normalisation. ``str`` gives its specification as text.

    Parameters
    ----------
    spatial : SpatialModel
        The distribution of true directions.
    spectral : SpectralModel
        The spectrum. The default is a power law of index 2.
    temporal : TemporalModel
        The time profile. The default is steady.

    Examples
    --------
    >>> from skysift import PointSource
    >>> print(SourceModel(PointSource(40.67, -0.01), PowerLaw(index=3.2)))
    point:ra=40.67,dec=-0.01,index=3.2
    """

    spatial: SpatialModel
    spectral: SpectralModel = field(default_factory=PowerLaw)
    temporal: TemporalModel = field(default_factory=Steady)

    def __post_init__(self) -> None:
        bases = SpatialModel, SpectralModel, TemporalModel
        for spec, base in zip(fields(self), bases, strict=True):
            if not isinstance(part := getattr(self, spec.name), base):
                raise ConfigurationError(f"`{spec.name}` must be a {base.__name__}, not {part!r}")

    def __str__(self) -> str:
        spectrum = None if type(self.spectral) is PowerLaw else self.spectral.name
        parts = asdict(self.spatial), {"spectrum": spectrum}, asdict(self.spectral)
        profile = {"profile": None if type(self.temporal) is Steady else self.temporal.name}
        pairs = (
            f"{name}={value:.{15 if name == 'mjd' else 10}g}"
            if isinstance(value, float)
            else f"{name}={value}"
            for part in (*parts, profile, asdict(self.temporal))
            for name, value in part.items()
            if value is not None
        )
        return f"{self.spatial.name}:{','.join(pairs)}"
