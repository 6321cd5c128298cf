"""Find excesses of any size and shape on the sky, with their post-trial significance.

For example::

    import skysift

    events = skysift.simulate("antares", 12000, ["point:ra=40,dec=-70,n=18"], seed=1)
    # or: events = skysift.read_events("IC40_exp.csv", cuts=["dec>0"])
    result = skysift.search(events, trials=1000, seed=1)
    print(result.p_post, result.candidates[0])
    result.save("result")  # result.json, maps, figures and report.html
"""

import importlib
from typing import TYPE_CHECKING, Any

from skysift.version import __version__ as __version__

if TYPE_CHECKING:
    from skysift.analysis.fit.fit_source import fit_source
    from skysift.analysis.merge import merge
    from skysift.analysis.search import search
    from skysift.analysis.study.sensitivity import sensitivity
    from skysift.dataset import Dataset
    from skysift.errors import UserError
    from skysift.events.read import read_events
    from skysift.events.table import Events
    from skysift.likelihood.unbinned import UnbinnedLikelihood
    from skysift.methods.cone import Cone
    from skysift.methods.em import EM
    from skysift.methods.flare import Flare
    from skysift.methods.grid import Grid
    from skysift.methods.likelihood import Likelihood
    from skysift.methods.multiscale import Multiscale
    from skysift.methods.multiscale.steps import MultiscaleSteps
    from skysift.methods.tophat import TopHat
    from skysift.methods.transient import Transient
    from skysift.methods.twopoint import TwoPoint
    from skysift.models import (
        BoxFlare,
        BoxSource,
        CutoffPowerLaw,
        DiscSource,
        GaussianFlare,
        GaussianSource,
        LightCurve,
        LogParabola,
        PointSource,
        PowerLaw,
        SourceModel,
        TabulatedSpectrum,
    )
    from skysift.output.search_files import load_result
    from skysift.results.fit import FitResult
    from skysift.results.search import Result
    from skysift.results.study import Study
    from skysift.simulation.simulate import simulate

__all__ = [
    "EM",
    "BoxFlare",
    "BoxSource",
    "Cone",
    "CutoffPowerLaw",
    "Dataset",
    "DiscSource",
    "Events",
    "FitResult",
    "Flare",
    "GaussianFlare",
    "GaussianSource",
    "Grid",
    "LightCurve",
    "Likelihood",
    "LogParabola",
    "Multiscale",
    "MultiscaleSteps",
    "PointSource",
    "PowerLaw",
    "Result",
    "SourceModel",
    "Study",
    "TabulatedSpectrum",
    "TopHat",
    "Transient",
    "TwoPoint",
    "UnbinnedLikelihood",
    "UserError",
    "fit_source",
    "load_result",
    "merge",
    "read_events",
    "search",
    "sensitivity",
    "simulate",
]

# Imported on first use, so that the command starts at once.
_MODULES = {
    "Cone": "methods.cone",
    "EM": "methods.em",
    "Flare": "methods.flare",
    "Grid": "methods.grid",
    "Likelihood": "methods.likelihood",
    "Multiscale": "methods.multiscale",
    "TopHat": "methods.tophat",
    "Transient": "methods.transient",
    "TwoPoint": "methods.twopoint",
    "Dataset": "dataset",
    "Events": "events.table",
    "MultiscaleSteps": "methods.multiscale.steps",
    "BoxFlare": "models",
    "GaussianFlare": "models",
    "LightCurve": "models",
    "BoxSource": "models",
    "DiscSource": "models",
    "GaussianSource": "models",
    "PointSource": "models",
    "PowerLaw": "models",
    "SourceModel": "models",
    "CutoffPowerLaw": "models",
    "LogParabola": "models",
    "TabulatedSpectrum": "models",
    "FitResult": "results.fit",
    "fit_source": "analysis.fit.fit_source",
    "Result": "results.search",
    "Study": "results.study",
    "UnbinnedLikelihood": "likelihood.unbinned",
    "UserError": "errors",
    "load_result": "output.search_files",
    "merge": "analysis.merge",
    "read_events": "events.read",
    "search": "analysis.search",
    "sensitivity": "analysis.study.sensitivity",
    "simulate": "simulation.simulate",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'skysift' has no attribute {name!r}")
    return getattr(importlib.import_module(f"skysift.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
