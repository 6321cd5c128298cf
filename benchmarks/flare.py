"""CPU time of a flare trial: at TXS 0506+056, and over the whole sky."""

from functools import partial

import skysift
from benchmarks.timing import measure_baseline_seconds, measure_cpu_seconds
from skysift import Flare
from skysift.background.choose import make_background
from skysift.trials.scorer import Scorer
from tests.public_data import DATA, TXS_POSITION, load_txs_dataset


def print_trial_time(label, data, method, trials):
    scorer = Scorer(make_background(data), [method])
    draw = partial(scorer.background.draw, 1, range(trials), scorer.bound[0].needs)
    draw_seconds = measure_cpu_seconds(draw, 2) / trials
    fit_seconds = measure_cpu_seconds(partial(scorer.bound[0].score, draw()), 2) / trials
    seconds = draw_seconds + fit_seconds
    print(
        f"{label}: {1e3 * seconds:.3g} ms, of which drawing {1e3 * draw_seconds:.3g} ms; "
        f"1/{measure_baseline_seconds() / seconds:,.0f} of the baseline",
        flush=True,
    )


def main():
    ic40 = skysift.read_events(DATA / "icecube_10yr/IC40_exp.csv")
    for profile in "box", "gaussian":
        method = Flare(at=TXS_POSITION, time_profile=profile)
        print_trial_time(f"TXS cut-out, {profile}", load_txs_dataset(["IC86b"]), method, 300)
        print_trial_time(f"IC40 at TXS, {profile}", ic40, method, 300)
    print_trial_time(
        "All sky, 13,000 events", skysift.simulate("icecube", 13_000, seed=1), Flare(), 5
    )
    three_years = skysift.read_events(*sorted(DATA.glob("icecube_3yr/*events*")))
    print_trial_time(f"All sky, {len(three_years):,} events", three_years, Flare(), 1)


if __name__ == "__main__":
    main()
