"""A toy response, written as IceCube's tables and as simulated events."""

import itertools

import numpy as np
from scipy.stats import norm

from skysift import Events
from skysift.sky.geometry import apply_offset

SOURCE = 80.0, 30.0
LOG10_RESOLUTION = 0.35
SMEARING_HEADER = (
    "log10(E_nu/GeV)_min log10(E_nu/GeV)_max Dec_nu_min[deg] Dec_nu_max[deg] log10(E/GeV)_min "
    "log10(E/GeV)_max PSF_min[deg] PSF_max[deg] AngErr_min[deg] AngErr_max[deg] Fractional_Counts"
)
AREA_HEADER = "log10(E_nu/GeV)_min log10(E_nu/GeV)_max Dec_nu_min[deg] Dec_nu_max[deg] A_Eff[cm^2]"


def compute_mean_log10_measured(log10_true):
    return 3 + 0.6 * (log10_true - 3)


def compute_area_cm2(log10_true, sin_dec):
    return 10 ** np.minimum(1.5 * log10_true - 2, 6) * (1.2 + sin_dec)


def draw_measured_gev(rng, index, count, cutoff_gev=np.inf):
    """Drawn from the formulae, independently of the tables."""
    log10_true = np.linspace(2, 9, 1401)
    rates = compute_area_cm2(log10_true, 0) * 10 ** (
        (1 - index) * log10_true - np.log10(np.e) * 10**log10_true / cutoff_gev
    )
    drawn = rng.choice(log10_true, count, p=rates / rates.sum())
    return 10 ** rng.normal(compute_mean_log10_measured(drawn), LOG10_RESOLUTION)


def simulate_events(
    seed, index, count, width_deg=0.0, source=SOURCE, background_count=8000, cutoff_gev=np.inf
):
    rng = np.random.default_rng(seed)
    offsets = rng.normal(0, np.radians(np.hypot(0.5, width_deg)), (2, count))
    ra, dec = np.degrees(apply_offset(*np.radians(source), *offsets))
    return Events(
        np.append(ra, rng.uniform(0, 360, background_count)),
        np.append(dec, np.degrees(np.arcsin(rng.uniform(-1, 1, background_count)))),
        energy=np.append(
            draw_measured_gev(rng, index, count, cutoff_gev),
            draw_measured_gev(rng, 3.7, background_count),
        ),
        error_deg=np.full(count + background_count, 0.5),
    )


def write_tables(directory):
    """Write both tables, and return the dataset options that name them."""
    return {
        "response": str(write_smearing(directory / "smearing.csv")),
        "effective_area": str(write_area(directory / "area.csv")),
    }


def write_smearing(path):
    """Measured energies are log-normal, and direction offsets follow the stated error."""
    offsets, errors = np.linspace(0, 3, 16), np.linspace(0.3, 0.7, 3)
    rows = []
    for low, decs in itertools.product(np.arange(2, 9, 0.5), [(-90, -10), (-10, 10), (10, 90)]):
        steps = np.linspace(-4, 4, 21)
        measured = itertools.pairwise(
            compute_mean_log10_measured(low + 0.25) + LOG10_RESOLUTION * steps
        )
        for energies, probability in zip(measured, np.diff(norm.cdf(steps)), strict=True):
            for offset, error in itertools.product(*map(itertools.pairwise, (offsets, errors))):
                offset_probability = -np.diff(
                    np.exp(-0.5 * np.square(offset) / np.mean(error) ** 2)
                )[0]
                rows.append(
                    [
                        low,
                        low + 0.5,
                        *decs,
                        *energies,
                        *offset,
                        *error,
                        probability * offset_probability / 2,
                    ]
                )
    np.savetxt(path, rows, "%.6g", header=SMEARING_HEADER)
    return path


def write_area(path):
    sines = np.linspace(-1, 1, 21)
    rows = [
        [
            low,
            low + 0.1,
            *np.degrees(np.arcsin(bounds)),
            compute_area_cm2(low + 0.05, np.mean(bounds)),
        ]
        for bounds in itertools.pairwise(sines)
        for low in np.arange(2, 8.95, 0.1)
    ]
    np.savetxt(path, rows, "%.6g", header=AREA_HEADER)
    return path


def write_simulation(path, count=200_000):
    """In the layout of IceCube's own arrays: radians, and weights in GeV cm2 sr."""
    rng = np.random.default_rng(0)
    log10_true, sin_dec = rng.uniform(2, 9, count), rng.uniform(-1, 1, count)
    generated = count / (7 * np.log(10) * 10**log10_true * 4 * np.pi)
    dec, ra = np.arcsin(sin_dec), np.ones(count)
    columns = {
        "trueE": 10**log10_true,
        "trueRa": ra,
        "trueDec": dec,
        "ra": ra,
        "dec": dec - np.sign(dec) * np.radians(0.5) * rng.rayleigh(size=count),
        "angErr": np.full(count, np.radians(0.5)),
        "logE": rng.normal(compute_mean_log10_measured(log10_true), LOG10_RESOLUTION),
        "ow": compute_area_cm2(log10_true, sin_dec) / generated,
    }
    np.save(path, np.rec.fromarrays(list(columns.values()), names=list(columns)))
    return path
