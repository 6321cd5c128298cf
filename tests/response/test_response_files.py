"""Response and uptime files in the forms in which they are published."""

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits

import skysift
from skysift.background.choose import make_background
from skysift.errors import UserError
from skysift.likelihood.spectral_ratio import SpectralRatio
from skysift.models import PowerLaw
from skysift.response.effective_area import read_effective_area
from skysift.response.livetime import read_good_time_intervals
from skysift.response.read import read_response

TXS_MATRIX = "icecube_txs/Fig_S4_tabulated.txt:edges=-0.4..4.0,unit=TeV"
SMEARING_HEADER = (
    "log10(E_nu/GeV)_min log10(E_nu/GeV)_max Dec_nu_min[deg] Dec_nu_max[deg] "
    "log10(E/GeV)_min log10(E/GeV)_max PSF_min PSF_max AngErr_min AngErr_max Fractional_Counts"
)


def write_text(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    ("heading", "edges"),
    [
        ("logEmin_nu logEmax_nu", (2, 3, 4)),
        ("log10(Emin/GeV) log10(Emax/GeV)", (2, 3, 4)),
        ("log10(E_nu/TeV)_min log10(E_nu/TeV)_max", (-1, 0, 1)),
        ("log10_E_lo log10_E_hi", (2, 3, 4)),
        ("lgE_low lgE_high", (2, 3, 4)),
        ("min_logE max_logE", (2, 3, 4)),
        ("E_min[log10(GeV)] E_max[log10(GeV)]", (2, 3, 4)),
        ("log_energy_lower[eV] log_energy_upper[eV]", (11, 12, 13)),
        ("ENERG_LO[TeV] ENERG_HI[TeV]", (0.1, 1, 10)),
        ("E_min E_max", (100, 1000, 10000)),
    ],
)
def test_energy_headings_give_the_same_edges(tmp_path, heading, edges):
    text = "{0} sindec_min sindec_max Aeff_m2\n{1} {2} 0 1 5\n{2} {3} 0 1 7\n"
    area = read_effective_area(write_text(tmp_path / "a.txt", text.format(heading, *edges)))
    np.testing.assert_allclose(area.log10_energy_edges, [2, 3, 4])
    assert area.area_cm2.tolist() == [[5e4], [7e4]]


def test_unlabelled_logarithms_are_refused(tmp_path):
    with pytest.raises(UserError, match="as logarithms do"):
        read_effective_area(write_text(tmp_path / "a.txt", "E_min E_max Aeff[m2]\n2 3 1\n3 4 1\n"))


def test_area_without_a_unit_needs_only_that_option(cases):
    with pytest.raises(UserError, match=r"aeff_log_suffix.txt:unit=cm2"):
        read_effective_area(cases / "aeff_log_suffix.txt")
    area = read_effective_area(f"{cases}/aeff_log_suffix.txt:unit=cm2")
    np.testing.assert_allclose(area.log10_energy_edges, [2, 3, 4, 5])


def test_area_of_one_declination_holds_only_near_it(cases):
    path = cases / "aeff_one_declination.txt"
    all_sky = {"ra_deg": [1, 2], "dec_deg": [-40, 60]}
    with pytest.raises(UserError, match=r"no declination bins.*txt:dec=DEG"):
        skysift.Dataset(all_sky, effective_area=path)
    expected = 1e6 * (6e3 * 9e-3 + 9e3 * 9e-4 + 12e3 * 9e-5)
    for dataset in (
        skysift.Dataset(all_sky, effective_area=f"{path}:dec=20"),
        skysift.Dataset({"ra_deg": [1, 2], "dec_deg": [17, 23]}, effective_area=path),
    ):
        rates = dataset.compute_events_per_flux(np.radians([14, 20, 26]), PowerLaw(2))
        np.testing.assert_allclose(rates, [[0, expected, 0]])


@pytest.mark.parametrize(
    ("name", "shape", "first_area_cm2"),
    [
        ("icecube_10yr/IC40_effectiveArea.csv", (40, 50), 0.6),
        ("icecube_10yr/IC86_II_effectiveArea.csv:unit=cm2", (40, 50), 19.17),
        ("icecube_dr2/IC86_effectiveArea.tab", (40, 50), 22.43),
        ("icecube_3yr/IC79-2010-TabulatedAeff.txt.gz", (70, 200), 1.157),
        ("icecube_3yr/IC86-2011-TabulatedAeff.txt.gz", (70, 200), 4.364),
        ("icecube_3yr/IC86-2012-TabulatedAeff.txt.gz", (70, 200), 5.036),
        ("icecube_txs/Aeff_IC40.txt", (70, 1), 0),
        ("icecube_txs/Aeff_IC59.txt", (70, 1), 0),
        ("icecube_txs/Aeff_IC79.txt", (70, 1), 1.644),
        ("icecube_txs/Aeff_IC86a.txt", (70, 1), 1.27),
        ("icecube_txs/Aeff_IC86b.txt", (70, 1), 0.4382),
        ("icecube_txs/Aeff_IC86c.txt", (70, 1), 4.535),
    ],
)
def test_public_effective_areas_are_read(data, name, shape, first_area_cm2):
    area = read_effective_area(f"{data}/{name}")
    assert area.area_cm2.shape == shape
    assert area.log10_energy_edges[0] == pytest.approx(2)
    assert area.area_cm2[0, -1] == pytest.approx(first_area_cm2)


@pytest.mark.parametrize(
    ("name", "interval_count", "first_mjd"),
    [
        ("icecube_10yr/IC40_uptime.csv", 1420, 54562.37203080),
        ("icecube_10yr/IC79_uptime.csv", 1049, 55348.31179398),
        ("icecube_10yr/IC86_I_uptime.csv", 1081, 55694.99047453),
        ("icecube_10yr/IC86_II_uptime.csv", 1189, 56043.42312499),
        # 2008-08-04T15:48:21.5977 in the header.
        ("fermi_2fhl/fermi_2fhl_exposure_cube_hpx.fits.gz", 36164, 54682.65858331),
    ],
)
def test_public_uptime_files_are_read(data, name, interval_count, first_mjd):
    intervals_mjd = read_good_time_intervals(data / name).intervals_mjd
    assert len(intervals_mjd) == interval_count
    assert intervals_mjd[0, 0] == pytest.approx(first_mjd, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "55000 55001.5\n55002 55003\n",
        "run,good_tstart,good_tstop\n1,55000,55001.5\n2,55002,55003\n",
        "n start end\n1 2009-06-18T00:00 2009-06-19T12:00\n2 2009-06-20T00:00 2009-06-21T00:00\n",
    ],
)
def test_uptime_forms_give_the_same_intervals(tmp_path, text):
    intervals = read_good_time_intervals(write_text(tmp_path / "runs.txt", text))
    assert intervals.intervals_mjd.tolist() == [[55000, 55001.5], [55002, 55003]]


def test_uptime_in_seconds_needs_an_epoch(tmp_path):
    with pytest.raises(UserError, match="cannot interpret"):
        read_good_time_intervals(write_text(tmp_path / "runs.txt", "start stop\n10 2000\n"))
    columns = [fits.Column(name, "D", array=[x]) for name, x in [("START", 0), ("STOP", 43200)]]
    hdu = fits.BinTableHDU.from_columns(columns, fits.Header({"MJDREF": 55000, "TIMESYS": "UTC"}))
    hdu.writeto(tmp_path / "gti.fits")
    intervals = read_good_time_intervals(tmp_path / "gti.fits")
    assert intervals.intervals_mjd.tolist() == [[55000, 55000.5]]


def compute_reference_pmf(rows, area, dec_deg, index):
    """Sum over rows of (energy, dec and measured bounds, weight), in steps of 0.01 decade."""
    rows = rows[(rows[:, 2] <= dec_deg) & (dec_deg < rows[:, 3]) & (rows[:, -1] > 0)]
    column = np.digitize(np.sin(np.radians(dec_deg)), area.sin_dec_edges) - 1
    edges = np.r_[-np.inf, np.arange(1, 50) / 5, np.inf]
    pmf, area_edges = np.zeros(50), area.log10_energy_edges
    for low, high in np.unique(rows[:, :2], axis=0):
        cell = rows[rows[:, 0] == low]
        # The outermost cells also describe the area's energies beyond them.
        low = area_edges[0] if low == rows[:, 0].min() else low
        high = area_edges[-1] if high == rows[:, 1].max() else high
        x = np.arange(low + 0.005, high, 0.01)
        rate = area.area_cm2[np.digitize(x, area_edges) - 1, column] @ 10 ** ((1 - index) * x)
        overlap = np.minimum(cell[:, 5:6], edges[1:]) - np.maximum(cell[:, 4:5], edges[:-1])
        fractions = overlap.clip(0) / (cell[:, 5:6] - cell[:, 4:5])
        pmf += rate * cell[:, -1] @ fractions / cell[:, -1].sum()
    return pmf / pmf.sum()


def assert_pmf_matches_rows(response_source, area_path, rows, decs_deg):
    response, area = read_response(response_source, area_path), read_effective_area(area_path)
    for dec_deg in decs_deg:
        for index in 1.5, 3.2:
            actual = response.compute_energy_pmf(np.radians([dec_deg]), [PowerLaw(index)])
            expected = compute_reference_pmf(rows, area, dec_deg, index)
            np.testing.assert_allclose(actual.ravel(), expected, atol=1e-6)


def test_smearing_with_irregular_inner_bins_matches_its_rows(tmp_path):
    rng, rows = np.random.default_rng(1), []
    for energy in 2, 2.5, 3, 3.5:
        for dec in -90, 0:
            edges = energy + np.sort(rng.uniform(-1, 1, 5))
            rows += [
                [energy, energy + 0.5, dec, dec + 90, *edges[k : k + 2], 0, psf, 0, 1, rng.random()]
                for k in range(4)
                for psf in (1, 2)
            ]
    np.savetxt(tmp_path / "s.txt", rows, header=SMEARING_HEADER)
    area_rows = [[x, x + 0.2, -90, 90, x**4] for x in np.arange(10, 20) / 5]
    np.savetxt(tmp_path / "a.txt", area_rows, header="logEmin logEmax decmin decmax Aeff[m2]")
    assert_pmf_matches_rows(tmp_path / "s.txt", tmp_path / "a.txt", np.array(rows), [-30, 30])


def test_public_smearing_table_matches_its_rows(data):
    path = data / "icecube_dr2/IC86_smearing.csv.xz"
    rows = pd.read_csv(path, sep=r"\s+", header=None, skiprows=1).to_numpy()
    assert len(rows) == 3_360_000
    area_path = data / "icecube_dr2/IC86_effectiveArea.tab"
    assert_pmf_matches_rows(path, area_path, rows, [-70, -20, -0.01, 5.69, 60])


def test_public_migration_matrix_matches_its_rows(data):
    text = (data / TXS_MATRIX.partition(":")[0]).read_text().replace(",", "").replace(":", "")
    rows = [
        [low + 3, high + 3, -90, 90, 2.6 + 0.2 * k, 2.8 + 0.2 * k, weight]
        for low, high, *weights in np.loadtxt(text.splitlines())
        for k, weight in enumerate(weights)
    ]
    area_path = data / "icecube_txs/Aeff_IC86b.txt"
    assert_pmf_matches_rows(f"{data}/{TXS_MATRIX}", area_path, np.array(rows), [5.69])


def test_events_below_a_matrix_count_in_its_first_column(data):
    dataset = skysift.Dataset(
        skysift.read_events(
            *sorted(data.glob("icecube_txs/events_*")),
            cuts=["disc:ra=77.3582,dec=5.69314,radius=3.02"],
        ),
        response=f"{data}/{TXS_MATRIX}",
        effective_area=sorted(data.glob("icecube_txs/Aeff_*")),
        good_time_intervals=[400] * 6,
    )
    events, ratio = dataset.events, SpectralRatio(make_background(dataset), no_energy=False)
    is_below = np.log10(events.energy) < 2.6 - 1e-9
    assert is_below.sum() == 35
    categories = ratio.get_categories(np.flatnonzero(is_below), events.dec_rad[is_below])
    assert set(categories % 50) == {13}
    assert (ratio.compute_weights([PowerLaw(2)])[categories] > 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "range of its 3 columns"),
        (":edges=1..4", "unit=TeV"),
        (":edges=4..1,unit=GeV", "ascending"),
        (":edges=1..2..4,unit=GeV", "all 4 edges"),
        (":edges=1..4,unit=deg", "not a unit of energy"),
        (":bins=3", "edges="),
    ],
)
def test_migration_matrix_needs_valid_options(tmp_path, options, message):
    path = write_text(tmp_path / "m.txt", "2 3 0.5 0.5 0\n3 4 0.2 0.3 0.5\n")
    with pytest.raises(UserError, match=message):
        read_response(f"{path}{options}", None)


def test_error_after_rows_of_zero_weight_names_its_line(tmp_path):
    rows = [f"2 3 -90 90 2 3 0 1 0 1 {weight}" for weight in ("0.0", "10.0", "0.0", "0.0", "-1")]
    path = write_text(tmp_path / "s.txt", "\n".join([SMEARING_HEADER, *rows, ""]))
    with pytest.raises(UserError, match="line 6, column Fractional_Counts"):
        read_response(path, None)


@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_uptime_of_only_iso_dates_is_read(tmp_path, separator):
    rows = [
        ("start", "stop"),
        ("2020-01-01T00:00:00", "2020-01-02T00:00:00"),
        ("2020-01-03T00:00:00", "2020-01-03T12:00:00"),
    ]
    path = write_text(tmp_path / "uptime.txt", "".join(separator.join(row) + "\n" for row in rows))
    assert read_good_time_intervals(path, "livetime").livetime_s == pytest.approx(1.5 * 86400)
