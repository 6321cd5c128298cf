"""No first import happens while a pool runs: other threads would see a half-initialised module."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

TESTS = Path(__file__).parent
FIXTURES = TESTS / "fixtures" / "format1"
CLASSIFY = "classify train table.csv --label kind --features near,far --trees 10 --out model"
COMMANDS = {
    "selectfit train": "selectfit train table.csv --truth zenith,azimuth --fit a b "
    "--features *_width --trees 10 --out model",
    "boosting": f"{CLASSIFY} --learner boosting",
    "network": f"{CLASSIFY} --learner network",
    "apply, FITS to CSV": "classify apply classifier.model table.fits --out out.csv",
    "apply, CSV to Parquet": "selectfit apply selectfit.model table.csv --out out.parquet",
    "hits": "hits simulate --neutrinos 400 --seed 1 --out out.csv",
    "search": "search sky.csv --method cone --at 40,-45 --trials 50 --deep-tail 4 --seed 1",
    "upper limits": "search sky.csv --method cone --at 40,-45 --trials 50 --upper-limits "
    "--resolution 1 --precision 0.3 --seed 1",
    "sensitivity": "sensitivity --detector km3 --events 300 --method cone --at 40,-45 --sigma 1 "
    "--trials 100 --check-trials 0 --precision 0.3 --seed 1",
}


def write_inputs(directory):
    rng, row_count = np.random.default_rng(0), 1000
    table = Table({"kind": np.arange(row_count) % 2})
    for name in "near", "far":
        table[name] = rng.normal(table["kind"])
    for name in "zenith", "azimuth":
        table[name] = rng.uniform(30, 150, row_count)
    for fit in "ab":
        table[f"{fit}_width"] = rng.uniform(0.1, 3, row_count)
        for name in "zenith", "azimuth":
            table[f"{fit}_{name}"] = rng.normal(table[name], table[f"{fit}_width"])
    table.write(directory / "table.csv")
    table.write(directory / "table.fits")
    dec_deg = np.degrees(np.arcsin(rng.uniform(-1, 1, 200)))
    Table({"ra_deg": rng.uniform(0, 360, 200), "dec_deg": dec_deg}).write(directory / "sky.csv")
    for path in FIXTURES.glob("*.model"):
        shutil.copy(path, directory)


@pytest.mark.parametrize("name", COMMANDS)
def test_no_module_is_first_imported_while_a_pool_runs(tmp_path, name):
    write_inputs(tmp_path)
    process = subprocess.run(
        [sys.executable, TESTS / "record_pool_imports.py", *COMMANDS[name].split(), "--workers=2"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    report = json.loads(process.stdout)
    assert report["task_count"] > 0
    assert report["modules"] == []
