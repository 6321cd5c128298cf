"""The classifier and Selectfit on the toy telescope, against the paper's figures.

Models are trained on 100,000 events, and once on 330,000. They are measured on 430,000 others,
which played no part in choosing the learners' settings. It takes about 20 CPU-minutes. Give a
directory to keep the simulated events and the reports in.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from astropy.table import vstack

from skysift.events.tables import read_table
from skysift.events.write import write_table
from skysift.selection.calibration import MEDIAN_IN_WIDTHS
from skysift.selection.classifier import LEARNERS, PAPER_EFFICIENCY, train_classifier
from skysift.selection.classifier_report import select_at_efficiency
from skysift.selection.columns import read_matrix
from skysift.selection.directions import compute_separation_deg, read_directions_deg
from skysift.selection.figures import save_training_report
from skysift.selection.fits import FITS
from skysift.selection.metrics import estimate_fraction, estimate_pass_ratio
from skysift.selection.selectfit import train_selectfit
from skysift.selection.selectfit_report import QualityCut, compute_gains, measure_class_coverage
from skysift.selection.toy.telescope import simulate_telescope

HIT_FEATURES = ["all_*", "core_*", "clean_*"]
TRUTH = ["true_zenith", "true_azimuth"]


def load_sample(directory, neutrinos, muons, seed):
    path = directory / f"toy_{neutrinos}_{muons}_{seed}.fits"
    if not path.exists():
        write_table(simulate_telescope(neutrinos, muons, seed=seed), path)
    return read_table(path)


def format_value(measured, scale=1, digits=2):
    if measured is None:
        return "not measurable"
    return f"{scale * measured['value']:.{digits}f} +- {scale * measured['error']:.{digits}f}"


def validate_classifier(directory, train, test, features, learner):
    start = time.process_time()
    model = train_classifier(train, "true_upgoing", features=features, learner=learner)
    name = f"{learner}_{'hits' if features else 'all'}_{len(train)}"
    print(f"{name}: trained in {time.process_time() - start:.0f} CPU-seconds")
    save_training_report(model.report, directory / name, overwrite=True)
    rows, signal = read_matrix(test, model.features), np.asarray(test["true_upgoing"]) == 1
    score, ones = model.compute_scores(rows), np.ones(len(test))
    selected = score >= model.threshold
    kept = format_value(estimate_fraction(selected[signal], ones[signal]), 100)
    rejected = format_value(estimate_fraction(~selected[~signal], ones[~signal]), 100, 4)
    print(f"  at its working point: efficiency {kept}%, rejection {rejected}%")
    single = model.first.predict(rows)[:, 0]
    near_horizon = np.asarray(test["true_zenith"])[~signal] > 80
    for efficiency in (0.7, PAPER_EFFICIENCY, 0.9, 0.95):
        one, two = (
            select_at_efficiency(values, signal, ones, efficiency, np.random.default_rng(0))[
                ~signal
            ]
            for values in (single, score)
        )
        gain = format_value(estimate_pass_ratio(one, two, ones[~signal]))
        print(
            f"  at {efficiency:.1%}: {two.sum()} of {len(two):,} muons pass two steps, "
            f"{one.sum()} pass one: gain {gain}; "
            f"{(two & near_horizon).sum()} of the first come from within 10 deg of the horizon"
        )


def validate_selectfit(directory, train, test):
    fits = {name: [f"{name}_zenith", f"{name}_azimuth"] for name in FITS}
    start = time.process_time()
    model = train_selectfit(train, TRUTH, fits)
    print(f"Selectfit: trained in {time.process_time() - start:.0f} CPU-seconds")
    save_training_report(model.report, directory / "selectfit", overwrite=True)
    predictions, true, ones = (
        model.apply(test),
        read_directions_deg(test, TRUTH, "deg"),
        np.ones(len(test)),
    )
    errors = {
        n: compute_separation_deg(read_directions_deg(test, p, "deg"), true)
        for n, p in fits.items()
    }
    error = compute_separation_deg(np.array([predictions["zenith"], predictions["azimuth"]]), true)
    errors |= {"Selectfit": error, "perfect": np.nanmin(list(errors.values()), axis=0)}
    medians = {n: np.median(np.nan_to_num(e, nan=180)).round(3).item() for n, e in errors.items()}
    print("  median errors:", medians)
    scan = next(row for row in model.report["fits"] if row["fit"] == "scan")
    selectfit_cut, rng = QualityCut(error, predictions["error"]), np.random.default_rng(0)
    perfect = QualityCut(errors["perfect"], errors["perfect"])
    for column, sign in (("scan_quality", -1), ("scan_beta", 1), (scan["cut_on"], -1)):
        single = {"scan": QualityCut(errors["scan"], sign * np.asarray(test[column]))}
        print(f"  against scan cut on {column} (median, scan keeps, Selectfit keeps, ratio, limit)")
        for row in compute_gains(selectfit_cut, single, ones, rng):
            kept = f"{row['single']:.1%} {row['selectfit']:.1%}"
            limit = perfect.compute_efficiency(row["median_deg"], ones) / row["single"]
            print(
                f"    {row['median_deg']:.3f} deg {kept} {format_value(row, digits=3)} {limit:.3f}"
            )
    for row in measure_class_coverage(predictions["error_class"], error, ones):
        print(f"  within {row['below_deg']:g}: {format_value(row, 100, 1)}% of {row['events']:,}")
    inside = error < MEDIAN_IN_WIDTHS * predictions["error"]
    fifths = np.array_split(inside[np.argsort(predictions["error"])], 5)
    print("  inside 1.177 x error, by fifths of error:", *(f"{f.mean():.1%}" for f in fifths))


def main(directory):
    train, test = (
        load_sample(directory, 50_000, 50_000, 1),
        load_sample(directory, 30_000, 400_000, 3),
    )
    validate_selectfit(
        directory, train[train["true_upgoing"] == 1], test[test["true_upgoing"] == 1]
    )
    for learner in LEARNERS:
        validate_classifier(directory, train, test, HIT_FEATURES, learner)
    for learner in "forest", "network":
        validate_classifier(directory, train, test, (), learner)
    larger = vstack(
        [train, load_sample(directory, 30_000, 200_000, 2)], metadata_conflicts="silent"
    )
    validate_classifier(directory, larger, test, HIT_FEATURES, "forest")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
