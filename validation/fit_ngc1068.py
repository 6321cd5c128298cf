"""NGC 1068, fitted in IceCube's public cut-out, beside the published profile likelihood.

The publication (arXiv:2211.09972) used another reconstruction's response, which is not public with
the events. IceTracks-DR2's is used here, so the two fits need not agree.
"""

import numpy as np

import skysift
from tests.public_data import DATA

POSITION, LIVE_DAYS = "ra=40.667,dec=-0.0069", 3186
PUBLISHED_TS, PUBLISHED_EVENTS = 29.2, 79
# The published flux is in 1e-11 / (TeV cm2 s), at 1 TeV.
FLUX_UNIT = 1e-14


def read_published_profiles():
    """By parameter: values, and -2 delta ln L."""
    columns = np.loadtxt(DATA / "icecube_ngc1068/llh_contour_1D.txt", skiprows=1).T
    return {"flux": (FLUX_UNIT * columns[0], columns[1]), "spectral_index": columns[2:]}


def format_cell(name, *values):
    return "{:.3g} ({:.3g} to {:.3g})".format(
        *np.divide(values, FLUX_UNIT if name == "flux" else 1)
    )


def main():
    events = skysift.read_events(
        DATA / "icecube_ngc1068/event_list.txt",
        angles="rad",
        cuts=[f"disc:{POSITION},radius=15", "dec>-5"],
    )
    response = skysift.Dataset(
        events,
        response=DATA / "icecube_dr2/IC86_smearing.csv.xz",
        effective_area=DATA / "icecube_dr2/IC86_effectiveArea.tab",
    ).responses[0]
    published = read_published_profiles()
    print("| Fit | TS | Events | Flux at 1 TeV, 1e-14 / (GeV cm2 s) | Index |\n" + "|---" * 5 + "|")
    cells = [
        format_cell(name, values[delta_ts.argmin()], *values[delta_ts <= 1][[0, -1]])
        for name, (values, delta_ts) in published.items()
    ]
    print(f"| Published | {PUBLISHED_TS} | {PUBLISHED_EVENTS} |", " | ".join(cells), "|")
    for psf, index in ("response", None), ("gaussian", None), ("response", 3.2):
        fit = skysift.fit_source(
            skysift.Dataset(events, response=response, good_time_intervals=LIVE_DAYS, psf=psf),
            f"point:{POSITION},index={index or 2}",
            fix=["spectral_index"] if index else [],
            pivot_energy=1000,
        )
        assert fit.valid, fit.problems
        cells = [
            format_cell(name, p.value, p.lower_68, p.upper_68)
            for name, p in fit.parameters.items()
            if name in ("n_signal", *published)
        ]
        print(f"| `--psf {psf}` | {fit.ts:.1f} |", " | ".join(cells), "|", flush=True)
        if (psf, index) == ("response", None):
            profiles = fit.profiles

    print("\n| Parameter | Value | -2 delta ln L | Published |\n" + "|---" * 4 + "|")
    grids = {
        "flux": FLUX_UNIT * np.array([0.5, 1, 2, 3, 5]),
        "spectral_index": [2.3, 2.7, 3, 3.2, 3.5],
    }
    for name, grid in grids.items():
        for value in grid:
            curves = (profiles[name].values, profiles[name].delta_ts), published[name]
            cells = [
                f"{np.interp(value, x, np.sqrt(np.abs(y)), np.nan, np.nan) ** 2:.1f}"
                for x, y in curves
            ]
            print(f"| {name} | {value:g} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
