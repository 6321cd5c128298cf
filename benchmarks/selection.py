"""Simulating, training and classifying, beside scikit-learn's own forest.

By default it runs a fifth of the sizes that the targets name. With --full it runs the full sizes.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.timing import measure_cpu_seconds
from skysift.events.tables import read_table
from skysift.events.write import write_table
from skysift.selection.classifier import Classifier
from skysift.selection.columns import read_matrix
from skysift.selection.fits import FITS

CHILDREN = resource.RUSAGE_CHILDREN


def time_command(label, *arguments):
    start, before = time.perf_counter(), sum(resource.getrusage(CHILDREN)[:2])
    command = [sys.executable, "-m", "skysift", *map(str, arguments), "--overwrite"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    wall, cpu = time.perf_counter() - start, sum(resource.getrusage(CHILDREN)[:2]) - before
    print(f"{label:58} {wall:6.1f} s wall {cpu:6.1f} s CPU", flush=True)


def main(directory, full):
    events, rows = (100_000, 1_000_000) if full else (20_000, 200_000)
    toy, model = directory / "toy.parquet", directory / "model"
    simulate = "hits", "simulate", "--seed", 1, "--out", toy
    time_command("warm-up, compiling if need be", *simulate, "--muons", 10)
    half = events // 2
    time_command(f"simulate and fit {events:,}", *simulate, "--neutrinos", half, "--muons", half)
    train = "classify", "train", toy, "--label", "true_upgoing", "--out", model
    time_command(f"train the classifier on {events:,}", *train)
    if full:
        truth = "--truth", "true_zenith,true_azimuth", "--fit", *FITS
        time_command(
            f"train Selectfit on {events:,}",
            "selectfit",
            "train",
            toy,
            *truth,
            "--out",
            directory / "s",
        )

    table = read_table(toy)
    big = table[np.random.default_rng(0).integers(events, size=rows)]
    write_table(big, directory / "big.parquet")
    for source, out in (("big.parquet", "a.parquet"), ("big.parquet", "a.csv"), ("a.csv", "b.csv")):
        label = f"classify {rows:,} x {len(big.columns)}, {source} to {out}"
        time_command(
            label, "classify", "apply", model, directory / source, "--out", directory / out
        )

    classifier = Classifier.load(model)
    values = np.nan_to_num(read_matrix(table[:20_000], classifier.features))
    plain = RandomForestClassifier(150, max_samples=4000).fit(
        values, table["true_upgoing"][:20_000]
    )
    for name, job in (
        ("skysift, both steps of 150 trees", lambda: classifier.compute_scores(values)),
        ("scikit-learn, one forest of 150 smaller trees", lambda: plain.predict_proba(values)),
    ):
        print(f"in memory, {name}: {measure_cpu_seconds(job) * 50:.1f} CPU-seconds a million rows")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), "--full" in sys.argv)
