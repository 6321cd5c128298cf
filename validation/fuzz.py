"""Mutated inputs to the table, cut and source parsers must give a result or a UserError.

    python -m validation.fuzz [--count N] [--seed SEED]

Each input has a CPU time limit, and the process a memory limit. An error that a library raised and
`translate_read_errors` converted counts as a failure if it is a programming error. POSIX only.
"""

import argparse
import random
import resource
import signal
import sys
import tempfile
import time
import warnings
from collections import Counter
from contextlib import chdir
from pathlib import Path

import numpy as np

from skysift.errors import UserError
from skysift.events.catalog import read_catalog
from skysift.events.read import read_events
from skysift.models.registry import parse_source

TIMEOUT_S = 5
MAX_MEMORY_BYTES = 2_000_000_000
PROGRAMMING_ERRORS = (AttributeError, LookupError, NameError, StopIteration, TypeError)

TABLES = [
    "name,ra,dec,energy\nNGC 1068,40.67,-0.01,1e3\n0716.10,110.5,71.3,20\n" + "a,30,40,5\n" * 3,
    '# Title\nra;dec;time\n[deg];[deg];\n10,5;-20,25;"2020-01-01 10:00"\n200,5;30;2020-02-01\n',
    "Dec.(deg)  RA(h)   Run Day  Good\n---------  ------  -------  ----\n"
    "20.09      15.002  100      Y\n-23.53     21.533  -999\n",
    "Name      RA          Dec\nCrab A    05 34 31.9  +22 00 52\nMrk 421   11 04 27.3  +38 12 32\n",
    '# MJD[days] log10(E/GeV) RA[deg] Dec[deg]\n" 55000.5 3.1 20.5 -3.5"\n" 55001.5 4 99 8"\n',
    "# Column 1: RA [rad]\n# Column 2: Dec [rad]\n1.0 , 0.5 : 3\n2.0 , -0.5 : 4\n",
    "| glon | glat | err |\n|---|---|---|\n| 10.5 | -20.25 | 1 |\n| 200.5 | 30 | 2 |\n",
]
CUTS = [
    "dec > 0 and energy >= 38",
    "abs(b) < 10 or not (l > -30 && l < 30)",
    "`chi2/ndf` < 2.5 and kind == 'track'",
    "sqrt(energy) ** 2 % 3 != log10(mjd) / cos(energy)",
    "disc:ra=77.36,dec=5.69,radius=30",
]
SOURCES = [
    "point:ra=40,dec=-45,n=10,index=2",
    "box:ra=40,dec=-45,width=20,height=20,n=120",
    "gauss:ra=40,dec=-45,sigma=2,n=5",
    "disc:ra=1,dec=89,radius=3",
    "swarm:ra=40,dec=0,width=20,height=20,sources=30,n=9",
    "catalog:file=catalog.csv,n=3",
]
FRAGMENTS = [
    *"\"'`#%!\\,;:|&=<>()[]{}+-*/^. \t\n\r\0é°",
    *"\N{MINUS SIGN}\N{SUPERSCRIPT TWO}\N{FULLWIDTH DIGIT ONE}",
    *["nan", "inf", "1e999", "-999", "0", "9" * 30, "1e-320", "**", "not ", "ra", "dec", "[rad]"],
]
EVENT_COLUMNS = {
    "ra_deg": np.linspace(1, 359, 20),
    "dec_deg": 80 * np.sin(np.arange(20)),
    "energy": np.arange(1, 21) ** 2,
    "mjd": 58000 + 3.3 * np.arange(20),
    "chi2/ndf": np.arange(20) % 4,
    "kind": ["track", "shower"] * 10,
}


class Timeout(BaseException):
    """Not an Exception, which the readers would convert to a UserError."""


def raise_timeout(*_):
    raise Timeout


def mutate_text(rng, text):
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        start = rng.randint(0, len(text))
        stop = min(start + rng.choice([0, 1, 1, 3, 20]), len(text))
        repeat_count = rng.choices([1, 3, 300, 50_000], [80, 10, 8, 2])[0]
        insertion = rng.choice(["", rng.choice(FRAGMENTS), text[start:stop] * 2])
        text = text[:start] + insertion * repeat_count + text[stop:]
    return text


def parse_table(rng, text):
    Path("table.txt").write_bytes(text.encode(rng.choice(["utf-8", "utf-16", "cp1252"]), "ignore"))
    rng.choice([read_events, read_catalog])("table.txt")


def parse_cut(rng, text):
    read_events(EVENT_COLUMNS, **{rng.choice(["cuts", "masks"]): text})


def parse_specification(rng, text):
    parse_source(text)


PARSERS = {parse_table: TABLES, parse_cut: CUTS, parse_specification: SOURCES}


def run_input(parse, rng, text):
    """The outcome: "result", "error", or the description of a failure."""
    signal.setitimer(signal.ITIMER_PROF, TIMEOUT_S)
    try:
        parse(rng, text)
    except UserError as error:
        is_valid = "\n" not in str(error) and not isinstance(error.__cause__, PROGRAMMING_ERRORS)
        return "error" if is_valid else repr(error)[:200]
    except (Exception, Timeout) as error:
        return repr(error)[:200]
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "result"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=3000, help="inputs for each parser")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    signal.signal(signal.SIGPROF, raise_timeout)
    warnings.simplefilter("error")
    failure_count = 0
    for parse, examples in PARSERS.items():
        outcomes, max_seconds = Counter(), 0.0
        for index in range(arguments.count):
            rng = random.Random(f"{arguments.seed} {index}")
            text, start = mutate_text(rng, rng.choice(examples)), time.process_time()
            outcomes[outcome := run_input(parse, rng, text)] += 1
            max_seconds = max(max_seconds, time.process_time() - start)
            if outcome not in ("result", "error"):
                failure_count += 1
                print(f"FAILED {index} ({len(text):,} characters): {outcome}: {text[:200]!r}")
        print(
            f"{parse.__name__}: {outcomes['result']:,} results, {outcomes['error']:,} errors, "
            f"slowest {max_seconds:.2f} s"
        )
    print(f"{failure_count} failures")
    return bool(failure_count)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        Path("catalog.csv").write_text(TABLES[0])
        sys.exit(main())
