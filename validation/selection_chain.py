"""The chain in docs/selection.md: from the toy's hits to a search that finds a source."""

import json
import shlex
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

from skysift.cli.main import main
from skysift.sky.geometry import compute_separation_rad

DOCS = Path(__file__).resolve().parents[1] / "docs" / "selection.md"
SOURCE_DEG = (40, -45)

if __name__ == "__main__":
    commands = DOCS.read_text().split("```sh\n")[1].split("```")[0].replace("\\\n", " ")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for line in commands.splitlines():
            print("$", line)
            assert main(shlex.split(line)[1:]) == 0
        result = json.loads(Path("found/result.json").read_text())
    best = result["candidates"][0]
    offset_deg = np.degrees(
        compute_separation_rad(*np.radians([best["ra_deg"], best["dec_deg"], *SOURCE_DEG]))
    )
    print(f"{result['events']} events; p_post {result['p_post']:.4f}; {offset_deg:.2f} deg offset")
    assert result["p_post"] < 0.01 and offset_deg < 1
