"""Where tests, validations and benchmarks find the public data, which is not in the project."""

import os
from pathlib import Path

DATA = Path(os.environ.get("SKYSIFT_DATA") or Path(__file__).resolve().parents[2] / "shared/data")
#: Small regression inputs, whose expected results are in cases.tsv.
CASES = DATA.parent / "cases"

TXS_POSITION = 77.3582, 5.69314
#: The days between each season's dates: the release gives no live times.
TXS_DAYS = {"IC40": 410, "IC59": 376, "IC79": 347, "IC86a": 369, "IC86b": 1097, "IC86c": 897}


def load_txs_dataset(seasons=None):
    """IceCube's events within 3 deg of TXS 0506+056, by default of all seasons."""
    import skysift

    directory, seasons = DATA / "icecube_txs", seasons or list(TXS_DAYS)
    paths = [directory / f"events_{season}.txt" for season in seasons]
    return skysift.Dataset(
        skysift.read_events(*paths, cuts=["disc:ra={},dec={},radius=3".format(*TXS_POSITION)]),
        response=f"{directory}/Fig_S4_tabulated.txt:edges=-0.4..4.0,unit=TeV",
        effective_area=[directory / f"Aeff_{season}.txt" for season in seasons],
        good_time_intervals=[TXS_DAYS[season] for season in seasons],
    )
