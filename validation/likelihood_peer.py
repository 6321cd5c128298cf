"""SkyLLH's own analysis with IceCube's IC86 response. SkyLLH must be on PYTHONPATH."""

import lzma
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
from skyllh.analyses.i3.publicdata_ps import time_integrated_ps as recipe
from skyllh.analyses.i3.publicdata_ps.smearing_matrix import PDSmearingMatrix
from skyllh.core.config import Config
from skyllh.core.random import RandomStateService
from skyllh.core.source_model import PointLikeSource
from skyllh.datasets.i3.PublicData_14y_ps import create_dataset_collection

from skysift.response.smearing import get_measured_bin
from skysift.sky.raster import get_row_index
from validation import icecube_dr2

LIVETIME_DAYS = 365
_START_MJD = 56000


def write_response(directory):
    """Write the tables where SkyLLH expects them, as 600 MB of plain text."""
    root = Path(directory) / "icecube_14year_ps"
    for name in ("events", "uptime", "irfs"):
        (root / name).mkdir(parents=True)
    (root / "irfs/IC86_effectiveArea.csv").write_text(icecube_dr2.AREA.read_text().replace('"', ""))
    with lzma.open(icecube_dr2.SMEARING) as source:
        header, *rows = source
    # SkyLLH reshapes the rows, and so needs them in order of true energy before declination.
    rows.sort(key=lambda row: float(row.split(None, 1)[0]))
    with (root / "irfs/IC86_smearing.csv").open("wb") as target:
        target.writelines([header, *rows])
    # SkyLLH cannot read a table of one row.
    runs = _START_MJD + LIVETIME_DAYS * np.array([[0, 0.5], [0.5, 1]])
    np.savetxt(root / "uptime/IC86_II_exp.csv", runs, header="MJD_start[days] MJD_stop[days]")


def write_events(directory, events):
    """Times and local directions are required, but scrambling in RA does not use them."""
    ones = np.ones(len(events))
    columns = {
        "MJD[days]": _START_MJD + ones,
        "log10(E/GeV)": np.log10(events.energy),
        "AngErr[deg]": np.maximum(events.error_deg, 0.2),
        "RA[deg]": events.ra_deg,
        "Dec[deg]": events.dec_deg,
        "Azimuth[deg]": ones,
        "Zenith[deg]": events.dec_deg + 90,
    }
    path = Path(directory) / "icecube_14year_ps/events/IC86_II_exp.csv"
    np.savetxt(path, np.transpose(list(columns.values())), "%.12g", header=" ".join(columns))


def make_source(ra_deg, dec_deg):
    return PointLikeSource(ra=np.radians(ra_deg), dec=np.radians(dec_deg))


@cache
def _load_smearing(path):
    return PDSmearingMatrix([path])


def make_default_analysis(directory, ra_deg, dec_deg, **options):
    config = Config()
    config["repository"]["download_from_origin"] = False
    config.set_ncpu(1)
    dataset = create_dataset_collection(config, base_path=str(directory))["IC86_II"]
    source = make_source(ra_deg, dec_deg)
    with mock.patch.object(
        recipe, "PDSmearingMatrix", lambda pathfilenames: _load_smearing(*pathfilenames)
    ):
        return recipe.create_analysis(config, [dataset], source, **options)


def make_matched_analysis(grid, directory):
    """SkyLLH's point spread, likelihood and minimiser, with skysift's background and weights."""
    density, spectra = grid.selections[0].density, grid.spectra

    class Background(recipe.DataBackgroundI3SpatialPDF):
        def initialize_for_new_trial(self, tdm, tl=None, **_):
            self._pd = density.at(tdm.get_data("ra"), tdm.get_data("dec")) / density.total

    class EnergyRatio(recipe.PDSigSetOverBkgPDFRatio):
        def _get_ratio_values(self, tdm, eventdata, gridparams_recarray, n_values):
            band = spectra.ratio.category_by_dec[get_row_index(tdm.get_data("dec")), 0]
            column = np.abs(spectra.indices - gridparams_recarray["gamma"][0]).argmin()
            return spectra.weights[band + get_measured_bin(tdm.get_data("log_energy")), column]

    with mock.patch.multiple(
        recipe, DataBackgroundI3SpatialPDF=Background, PDSigSetOverBkgPDFRatio=EnergyRatio
    ):
        return make_default_analysis(directory, 0, 0, evt_sel_delta_angle_deg=30)


def fit_source(analysis):
    """TS, signal events and spectral index."""
    ts, values, _ = analysis.unblind(RandomStateService(seed=1))
    return ts, values["ns"], values["gamma"]


def evaluate_ts(analysis, count, index):
    """TS at given values, for the events of the last fit."""
    return 2 * analysis.llhratio.evaluate(np.array([count, index]))[0]
