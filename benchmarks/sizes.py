"""Every method on small and large datasets that it was not tuned on, and command start-up."""

import subprocess
import sys
import time

import numpy as np

from skysift import Events
from skysift.background.choose import make_background
from skysift.cli.main import COMMANDS
from skysift.methods.registry import METHODS, build_methods
from skysift.trials.scorer import Scorer
from skysift.trials.threads import limit_blas_threads

SIZES = 100, 13_000, 335_000, 3_000_000


def simulate_strip(count):
    """A transit instrument that sees a strip of declination, with times, energies and errors."""
    rng = np.random.default_rng(count)
    ra_deg, dec_deg = rng.uniform(0, 360, count), rng.triangular(-26, 19, 64, count)
    mjd, energy = rng.uniform(58000, 59000, count), 1 + rng.pareto(1.7, count)
    return Events(ra_deg, dec_deg, mjd, energy, rng.lognormal(-1, 0.4, count))


def time_job(job):
    start = time.process_time()
    value = job()
    return time.process_time() - start, value


def format_timings(background, name):
    scorer = Scorer(background, build_methods(name, {}))
    binding, _ = time_job(lambda: scorer.bound)
    trial, _ = time_job(lambda: scorer.score_trials(1, [0]))
    return f"{trial:.2g} ({binding:.2g})"


def main():
    for command in COMMANDS:
        start = time.perf_counter()
        arguments = [sys.executable, "-m", "skysift", command, "--help"]
        subprocess.run(arguments, check=True, capture_output=True)
        print(f"skysift {command} --help: {time.perf_counter() - start:.2f} s")
    backgrounds = [make_background(simulate_strip(count)) for count in SIZES]
    print("CPU seconds of a trial (and of binding) for", *SIZES, "events")
    with limit_blas_threads():
        for name in (name for name in METHODS if name != "transient"):
            format_timings(backgrounds[0], name)
            print(
                f"| `{name}` |",
                " | ".join(format_timings(b, name) for b in backgrounds),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
