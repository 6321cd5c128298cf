"""Fluxes and limits with an energy cut, and at the edge of a cut, a mask or the data.

The datasets are simulated here, for a constant effective area and Gaussian angular errors.
"""

import tempfile
from pathlib import Path

import numpy as np

import skysift
from skysift.background.choose import make_background
from skysift.methods.likelihood import Likelihood
from validation.defaults.table import Row

FLUX_KEY = "flux_at_1_tev_per_gev_cm2_s"
SOURCE_RA_DEG, ERROR_DEG = 80.0, 0.5
# For 1 cm2 from 1 TeV to 1 PeV, one day and E^-2.
EVENTS_PER_FLUX = 86400 * 1e6 * (1e-3 - 1e-6)
STUDY_OPTIONS = {"check_trials": 0, "sigma": 2, "workers": 1, "progress": False}


def write_effective_area(directory):
    """Write the table, and return the options that name it."""
    path = Path(directory) / "area.txt"
    header = "log10(E_nu/GeV)_min log10(E_nu/GeV)_max Dec_nu_min[deg] Dec_nu_max[deg] A_Eff[cm^2]"
    path.write_text(f"{header}\n3 6 -90 90 1\n")
    return {"effective_area": str(path), "livetime": 1}


def simulate_columns(
    rng, source_count, dec_deg, width_deg=0.0, background_count=6000, source_error_deg=ERROR_DEG
):
    """An isotropic background and a Gaussian source, before any cut."""
    centre_dec = np.radians(dec_deg)
    east, north = rng.normal(
        0, np.radians(np.hypot(source_error_deg, width_deg)), (2, source_count)
    )
    x, z = (
        np.cos(centre_dec) - north * np.sin(centre_dec),
        np.sin(centre_dec) + north * np.cos(centre_dec),
    )
    ra_rad = np.append(np.arctan2(east, x), rng.uniform(0, 2 * np.pi, background_count))
    dec_rad = np.append(
        np.arctan2(z, np.hypot(x, east)), np.arcsin(rng.uniform(-1, 1, background_count))
    )
    return {
        "ra_deg": (SOURCE_RA_DEG + np.degrees(ra_rad)) % 360,
        "dec_deg": np.degrees(dec_rad),
        "error_deg": np.repeat([source_error_deg, ERROR_DEG], [source_count, background_count]),
    }


def read_above(columns, min_dec_deg, is_stated):
    """The events above a declination: by a stated cut, or as a file that already ends there."""
    if is_stated:
        return skysift.read_events(**columns, cuts=f"dec > {min_dec_deg}")
    kept = columns["dec_deg"] > min_dec_deg
    return skysift.read_events(**{name: values[kept] for name, values in columns.items()})


def find_candidates(events, effective_area=None, livetime=None, **options):
    """The likelihood's candidates, highest score first. Estimates need no trials."""
    background = make_background(events, effective_area=effective_area, livetime=livetime)
    bound = Likelihood(nside=4, **options).bind(background)
    candidates = bound.examine(background.observed(bound.needs)).candidates
    return sorted(candidates, key=lambda candidate: -candidate.score)


def describe_ratios(ratios):
    return f"{np.mean(ratios):.2f} ± {np.std(ratios) / np.sqrt(len(ratios) - 1):.2f}"


def measure_energy_channels(area_options, dataset_count=20, source_count=100):
    ratios, cut_flux_count = [], 0
    for seed in range(dataset_count):
        rng = np.random.default_rng(seed)
        columns = simulate_columns(rng, source_count, 20)
        events = skysift.read_events(**columns, energy=rng.lognormal(8, 1, len(columns["ra_deg"])))
        for candidate in find_candidates(events, at=(SOURCE_RA_DEG, 20), **area_options):
            if "energy" in candidate.channel:
                cut_flux_count += FLUX_KEY in candidate.details
            else:
                ratios.append(candidate.details[FLUX_KEY] * EVENTS_PER_FLUX / source_count)
    return Row(
        "Effective area, with the top 10% and 1% in energy",
        "-",
        f"{describe_ratios(ratios)} of the true flux; {cut_flux_count} fluxes from energy cuts",
    )


def measure_flux(situation, read_columns, options, width_deg=0, source_count=100):
    ratios = []
    for seed in range(40):
        columns = simulate_columns(np.random.default_rng(seed), source_count, 20, width_deg)
        best = find_candidates(read_columns(columns), source_width=width_deg, **options)[0]
        ratios.append(best.details.get(FLUX_KEY, 0) * EVENTS_PER_FLUX / source_count)
    return Row(situation, "-", f"{describe_ratios(ratios)} of the true flux")


def measure_limit_coverage(area_options, is_stated, dataset_count=50, mean_count=12):
    covered_count = 0
    for seed in range(dataset_count):
        rng = np.random.default_rng(seed)
        events = read_above(simulate_columns(rng, rng.poisson(mean_count), 20), 19.98, is_stated)
        study = skysift.sensitivity(
            events,
            "likelihood",
            at=(SOURCE_RA_DEG, 20),
            upper_limits=True,
            trials=300,
            precision=0.15,
            seed=seed,
            **STUDY_OPTIONS,
            **area_options,
        )
        covered_count += study.find(goal="upper limit").flux * EVENTS_PER_FLUX >= mean_count
    return Row(
        f"90% flux limit 0.02 deg inside {'a cut' if is_stated else 'the end of a file'}",
        "-",
        f"covers in {covered_count} of {dataset_count}",
    )


def compute_discovery_potential(columns, is_stated, method, precision=0.05):
    """The detected events for 2 sigma at Dec +0.05, in data that ends at Dec 0."""
    study = skysift.sensitivity(
        read_above(columns, 0, is_stated),
        method,
        at=(SOURCE_RA_DEG, 0.05),
        trials=2000,
        precision=precision,
        seed=1,
        **STUDY_OPTIONS,
    )
    return study.find(goal="2 sigma").events


def measure_unstated_edge(method, dataset_count=5):
    counts = np.empty((dataset_count, 2))
    for seed in range(dataset_count):
        columns = simulate_columns(np.random.default_rng(seed), 0, 0, background_count=40_000)
        counts[seed] = [compute_discovery_potential(columns, s, method) for s in (False, True)]
    unstated, stated = counts.mean(axis=0)
    return Row(
        f"Injection at Dec +0.05 in a file that ends at 0 ({method})",
        "-",
        f"2 sigma takes {unstated:.1f} events, and {stated:.1f} with the cut stated",
    )


def measure_rows():
    def read_cut(columns):
        return read_above(columns, 19.98, is_stated=True)

    def read_truncated(columns):
        return read_above(columns, 19.98, is_stated=False)

    def read_masked(columns):
        return skysift.read_events(**columns, masks=f"disc:ra={SOURCE_RA_DEG},dec=17,radius=3")

    with tempfile.TemporaryDirectory() as directory:
        area_options = write_effective_area(directory)
        fixed_options = area_options | {"at": (SOURCE_RA_DEG, 20)}
        yield measure_energy_channels(area_options)
        edges = {"a cut": read_cut, "a mask": read_masked, "the file": read_truncated}
        for name, read_columns in edges.items():
            situation = f"at the edge of {name}"
            yield measure_flux(f"Point source {situation}", read_columns, fixed_options)
            yield measure_flux(f"Weak source {situation}", read_columns, fixed_options, 0, 12)
            yield measure_flux(f"All-sky search {situation}", read_columns, area_options)
            yield measure_flux(f"Weak all-sky spot {situation}", read_columns, area_options, 0, 24)
            yield measure_flux(f"Stack {situation}", read_columns, fixed_options | {"stack": True})
            yield measure_flux(f"3 deg source {situation}", read_columns, fixed_options, 3, 300)
        for is_stated in (True, False):
            yield measure_limit_coverage(area_options, is_stated)
        for method in ("likelihood", "cone", "em"):
            yield measure_unstated_edge(method)
