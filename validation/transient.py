"""The transient search: its calibration, the coverage of its limits, and public catalogues.

Run as ``python -m validation.transient calibration|coverage|public [--datasets N]``.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import skysift
from benchmarks.timing import measure_cpu_seconds
from skysift.background.choose import make_background
from skysift.events.bursts import read_bursts
from skysift.events.maps.read import read_map
from skysift.trials.scorer import Scorer
from tests.calibration import MIN_TRIALS, compute_false_alarm_rates, find_failed_levels
from tests.public_data import DATA
from tests.timed_data import Observatory, add_signal, smear_directions, write_catalog

DAY_S = 86400
OBSERVATORIES = {
    "mid-latitude": Observatory(),
    "night-only": Observatory(is_night_only=True),
    "pole": Observatory(latitude_deg=-90),
}
EVENT_COUNT = 8000
#: Bursts, the largest position error, whether they are stacked, and durations in seconds.
#: Short windows need many bursts with large errors, or the test statistic is always 0.
SEARCHES = (
    (400, 40, True, (10, 1000)),
    (2, 0, False, (DAY_S, 30 * DAY_S, 365 * DAY_S)),
)
SEASONS = {"IC79-2010": "IC79", "IC86-2011": "IC86_I", "IC86-2012": "IC86_II"}


def count_p_values(observed, trial_scores):
    return (1 + np.sum(trial_scores >= observed, axis=0)) / (1 + len(trial_scores))


def check_calibration(dataset_count, directory):
    """Datasets cycle through the observatories, each with given and with inferred live time."""
    p_values = defaultdict(list)
    for index in range(dataset_count):
        rng = np.random.default_rng([15, index])
        name, observatory = list(OBSERVATORIES.items())[index % 3]
        intervals = observatory.draw_intervals(rng)
        livetime, origin = (intervals, "given") if index % 2 else (None, "inferred")
        events = observatory.draw_events(rng, EVENT_COUNT, intervals)
        background = make_background(events, livetime=livetime).require_randomized({"time"}, "")
        for burst_count, max_error_deg, stack, durations_s in SEARCHES:
            bursts = observatory.draw_bursts(rng, burst_count, intervals)
            bursts["pos_error"] = rng.uniform(0, max_error_deg, burst_count)
            catalog = write_catalog(directory / "bursts.txt", bursts)
            windows = [(-duration / 2, duration / 2) for duration in durations_s]
            method = skysift.Transient(time_window=windows, catalog=catalog, stack=stack)
            scorer = Scorer(background, [method])
            trial_scores = scorer.score_trials(index, range(MIN_TRIALS))
            p = count_p_values(scorer.score_observed(), trial_scores)
            for duration, value in zip(durations_s, p, strict=True):
                p_values[f"{duration:,} s"].append(value)
                p_values[f"{name}, {origin} (all windows)"].append(value)
            if stack and observatory.is_night_only:
                # The control: trials of a detector that is always on.
                other = Observatory().draw_events(
                    rng, len(events), Observatory().draw_intervals(rng)
                )
                control = Scorer(make_background(other), [method])
                batch = background.observed()
                scores = control.score_trials(index, range(MIN_TRIALS))
                p_values["wrong background"].append(count_p_values(control.score(batch), scores)[1])
    for label, values in p_values.items():
        p = np.array(values)
        rates = " ".join(f"{rate:.3f}" for rate in compute_false_alarm_rates(p).values())
        print(
            f"{label}: {len(p)} p-values, rates {rates}, fails {find_failed_levels(p, MIN_TRIALS)}"
        )


def check_coverage(dataset_count, directory):
    observatory = Observatory()
    rng = np.random.default_rng(16)
    intervals = observatory.draw_intervals(rng)
    for stack, burst_count, duration_s in (True, 20, 3600), (False, 1, 100), (False, 1, 10_000):
        for mean_count in 3, 8:
            covered = []
            for _ in range(dataset_count // 6):
                # At the start of a run and near the zenith, bursts stay live and equally exposed.
                mjd = intervals[rng.choice(len(intervals), burst_count, replace=False), 0] + 0.01
                centres = observatory.to_equatorial(0.0, 0.0, mjd + duration_s / DAY_S / 2)
                ra_deg, dec_deg = np.broadcast_arrays(*centres)
                errors_deg = np.full(burst_count, 4.0)
                bursts = {"ra": ra_deg, "dec": dec_deg, "mjd": mjd, "pos_error": errors_deg}
                true = np.array(smear_directions(rng, ra_deg, dec_deg, errors_deg))
                owners = rng.integers(burst_count, size=rng.poisson(mean_count))
                times = mjd[owners] + rng.uniform(0, duration_s / DAY_S, len(owners))
                events = observatory.draw_events(rng, 20_000, intervals)
                events = add_signal(rng, events, *true[:, owners], times)
                catalog = write_catalog(directory / "bursts.txt", bursts)
                method = skysift.Transient(
                    time_window=(0, duration_s), catalog=catalog, stack=stack
                )
                findings = Scorer(make_background(events, livetime=intervals), [method]).examine()
                covered.append(
                    findings[0].candidates[0].details["n_signal_upper_limit"] >= mean_count
                )
            print(
                f"{burst_count} bursts, {duration_s} s, {mean_count} events expected: "
                f"{sum(covered)} of {len(covered)} limits cover"
            )


def check_public_data():
    dataset = skysift.Dataset(
        skysift.read_events(*(DATA / f"icecube_3yr/{s}-events.txt.gz" for s in SEASONS)),
        effective_area=[DATA / f"icecube_3yr/{s}-TabulatedAeff.txt.gz" for s in SEASONS],
        good_time_intervals=[DATA / f"icecube_10yr/{s}_uptime.csv" for s in SEASONS.values()],
    ).select_live_events()
    events, rng = dataset.events, np.random.default_rng(17)

    def report(label, events, **settings):
        method = skysift.Transient(**settings)
        options = {"trials": 10_000, "seed": 1, "workers": 1, "progress": False}
        result = skysift.search(dataset.with_events(events), [method], **options)
        values = result.candidates[0].details.items()
        summary = ", ".join(f"{k} {v:.3g}" for k, v in values if isinstance(v, int | float))
        print(f"{label}: p {result.p_post:.2g}, {summary}")
        return result

    for name, window, event_count in (
        ("GRBweb_Summary_table.txt.gz", (-10, 100), 10),
        ("IceCube_Gold_Bronze_Tracks.csv", (-500, 500), 4),
    ):
        catalog = DATA / "transients" / name
        settings = {"catalog": catalog, "stack": True, "time_window": window}
        notes = report(name, events, **settings).methods[0].findings.notes
        print(
            *(f"  {note[:70]}" for note in notes if "observed" in note or "alerts" in note),
            sep="\n",
        )
        bursts = read_bursts(catalog)
        is_live = sum(gti.contains(bursts.mjd) for gti in dataset.good_time_intervals) > 0
        owners = rng.choice(np.flatnonzero(is_live & (bursts.dec_deg > -5)), event_count, False)
        true = smear_directions(
            rng, bursts.ra_deg[owners], bursts.dec_deg[owners], bursts.error_deg[owners]
        )
        times = bursts.mjd[owners] + rng.uniform(*window, event_count) / DAY_S
        report(f"  with {event_count} injected", add_signal(rng, events, *true, times), **settings)

    sky_map = DATA / "transients/S190814bv_5_LALInference.v1.fits.gz"
    settings = {"sky_map": sky_map, "trigger_time": 55800.3, "time_window": (-500, 500)}
    report("GW190814 at MJD 55800.3", events, **settings)
    true = np.degrees(read_map(sky_map).draw(*rng.random((2, 1)))).repeat(3, axis=1)
    injected = add_signal(rng, events, *true, 55800.3 + rng.uniform(-500, 500, 3) / DAY_S)
    best = report("  with 3 injected", injected, **settings).candidates[0]
    print(f"  at {true[:, 0].round(2)}, found at {best.ra_deg:.2f}, {best.dec_deg:.2f}")

    background = make_background(dataset)
    catalog = DATA / "transients/GRBweb_Summary_table.txt.gz"
    for stack, window in (True, (-10, 100)), (True, (-500, 500)), (False, (-10, 100)):
        method = skysift.Transient(catalog=catalog, stack=stack, time_window=window)
        scorer = Scorer(background, [method])
        seconds = measure_cpu_seconds(lambda scorer=scorer: scorer.score_trials(1, range(500)))
        print(f"GRBweb, stack={stack}, {window} s: {2 * seconds:.2f} ms a trial")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["calibration", "coverage", "public"])
    parser.add_argument("--datasets", type=int, default=1000)
    arguments = parser.parse_args()
    if arguments.check == "public":
        return check_public_data()
    check = check_calibration if arguments.check == "calibration" else check_coverage
    with TemporaryDirectory() as directory:
        return check(arguments.datasets, Path(directory))


if __name__ == "__main__":
    main()
