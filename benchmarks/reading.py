"""Speed and memory of reading events, beside the general-purpose readers."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table

from benchmarks.timing import measure_cpu_seconds
from skysift.events.read import read_events
from skysift.events.write import write_table

# Each reports its own peak, since a child's ru_maxrss starts from its parent's.
MEASURE = """
import re, sys, time
import astropy.table
from skysift.events.read import read_events
def get_peak_gb():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e9
import_gb = get_peak_gb()
events = read_events(sys.argv[1], cuts=sys.argv[2:])
print(len(events), time.process_time(), get_peak_gb(), import_gb)
"""


def simulate_columns(count):
    """The seven columns of IceCube's releases, rounded as they are."""
    rng = np.random.default_rng(1)
    return {
        "MJD[days]": np.sort(rng.uniform(55000, 58000, count)).round(8),
        "log10(E/GeV)": rng.uniform(2, 6, count).round(2),
        "AngErr[deg]": rng.uniform(0.2, 3, count).round(2),
        "RA[deg]": rng.uniform(0, 360, count).round(3),
        "Dec[deg]": np.degrees(np.arcsin(rng.uniform(-1, 1, count))).round(3),
        "Azimuth[deg]": rng.uniform(0, 360, count).round(3),
        "Zenith[deg]": rng.uniform(0, 180, count).round(3),
    }


def measure_in_subprocess(path, *cuts):
    output = subprocess.check_output([sys.executable, "-c", MEASURE, path, *cuts], text=True)
    count, seconds, peak_gb, import_gb = map(float, output.split())
    cut = " with a cut" * bool(cuts)
    print(
        f"{path.name}{cut}: {count:,.0f} events, {seconds:.2f} s with imports, {peak_gb:.2f} GB, "
        f"of which {(peak_gb - import_gb) * 1e9 / path.stat().st_size:.1f} times the file's size"
    )


def benchmark_text(directory):
    path = directory / "million.csv"
    write_table(simulate_columns(1_000_000), path)
    readers = {
        "skysift.read_events": lambda: read_events(path),
        "pandas.read_csv": lambda: pd.read_csv(path),
        "numpy.loadtxt": lambda: np.loadtxt(path, delimiter=",", skiprows=1),
        "astropy Table.read": lambda: Table.read(path, format="ascii.csv"),
    }
    for name, read in readers.items():
        print(f"{name:<22} {measure_cpu_seconds(read, repeats=1):.2f} s")
    measure_in_subprocess(path)
    write_table(simulate_columns(1_000_000), directory / "million.ecsv")
    measure_in_subprocess(directory / "million.ecsv")
    content = path.read_text()
    for name, variant in {
        "blanks.txt": content.replace(",", "   "),
        "decimal_commas.csv": content.replace(",", ";").replace(".", ","),
        "one_empty_cell.csv": content.rpartition(",")[0] + ",\n",
    }.items():
        (directory / name).write_text(variant)
        measure_in_subprocess(directory / name)


def benchmark_binary(directory):
    table = Table(simulate_columns(10_000_000), copy=False)
    for name in ("ten_million.fits", "ten_million.parquet"):
        write_table(table, directory / name)
        measure_in_subprocess(directory / name)
        measure_in_subprocess(directory / name, "energy>200 and abs(b)>10")
        (directory / name).unlink()


if __name__ == "__main__":
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark_text(Path(scratch))
        benchmark_binary(Path(scratch))
    print(f"({time.perf_counter() - start:.0f} s in all)")
