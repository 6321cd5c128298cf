from dataclasses import FrozenInstanceError, dataclass

import pytest

from skysift import PointSource, PowerLaw, SourceModel, UserError
from skysift.models import SwarmSource, registry
from skysift.models.registry import parse_source


@dataclass(frozen=True)
class BrokenPowerLaw(PowerLaw):
    name = "broken"
    knee: float = 1e5


@dataclass(frozen=True)
class ConflictingPowerLaw(PowerLaw):
    dec: float = 0


def test_specification_round_trips():
    source, count = parse_source("Swarm: RA=40.125, dec=-45, width=30, height=3, n=12, index=2.5")
    assert (source, count) == (SourceModel(SwarmSource(40.125, -45, 30, 3), PowerLaw(2.5)), 12)
    assert parse_source(str(source)) == (source, None)


def test_registered_spectrum_is_parsed_with_defaults(monkeypatch):
    monkeypatch.setitem(registry.SPECTRAL_MODELS, "broken", BrokenPowerLaw)
    source, _ = parse_source("point:knee=2e4, Spectrum=broken,dec=3", ra=1, dec=2, index=3)
    assert source == SourceModel(PointSource(1, 3), BrokenPowerLaw(3, 2e4))
    assert parse_source(str(source))[0] == source


def test_parameter_name_in_two_models_is_refused(monkeypatch):
    monkeypatch.setitem(registry.SPECTRAL_MODELS, "conflict", ConflictingPowerLaw)
    with pytest.raises(UserError, match="repeat a parameter name"):
        parse_source("point:ra=1,dec=2,spectrum=conflict")


def test_source_model_is_immutable_and_checks_its_parts():
    with pytest.raises(FrozenInstanceError):
        SourceModel(PointSource(1, 2)).spatial.ra = 3
    with pytest.raises(UserError, match="`spectral` must be a SpectralModel, not 2"):
        SourceModel(PointSource(1, 2), 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("blob:ra=1,dec=2", "shape from point"),
        ("box:ra=1,dec=2,width=3", "height="),
        ("point:ra=1,dec=91", "dec must lie"),
        ("point:ra=1,dec=2,n=1.5", "must be an integer"),
        ("point:ra=1,dec=2,n=-1", "n must lie"),
        ("point:ra=1,dec=2,index=9", "index must lie"),
        ("point:ra=1,dec=2,spectrum=line", "choose from powerlaw"),
        ("disc:ra=1,dec=2,radius=nan", "not a finite number"),
        ("point:ra=1,dec=2,radius=3", "'radius=3'"),
    ],
)
def test_invalid_specification_names_the_cause(text, cause):
    with pytest.raises(UserError, match=cause):
        parse_source(text)
