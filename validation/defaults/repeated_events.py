"""Lists with repeated events must be refused, and valid lists with or without a source must not."""

from functools import partial

import numpy as np

import skysift
from validation.defaults.table import Row, count_outcomes

SEARCH_COUNT, READ_COUNT = 40, 1000
FIRST_MJD, DURATION_DAYS = 59000, 365


def draw_background(rng, event_count=70):
    """Rows of RA, declination and MJD, isotropic and uniform in time."""
    return np.column_stack(
        [
            rng.uniform(0, 360, event_count),
            np.degrees(np.arcsin(rng.uniform(-1, 1, event_count))),
            FIRST_MJD + DURATION_DAYS * rng.random(event_count),
        ]
    )


def blur_directions(rng, rows, sigma_deg):
    offsets_deg = rng.normal(0, sigma_deg, (2, len(rows)))
    ra_deg = (rows[:, 0] + offsets_deg[0] / np.cos(np.radians(rows[:, 1]))) % 360
    dec_deg = 90 - np.abs(90 - np.abs(rows[:, 1] + offsets_deg[1]))
    return np.column_stack([ra_deg, np.copysign(dec_deg, rows[:, 1] + offsets_deg[1]), rows[:, 2]])


def draw_source(rng, event_count, sigma_deg, duration_days):
    rows = np.repeat(draw_background(rng, 1), event_count, axis=0)
    start_mjd = FIRST_MJD + (DURATION_DAYS - duration_days) * rng.random()
    rows[:, 2] = start_mjd + duration_days * rng.random(event_count)
    return blur_directions(rng, rows, sigma_deg)


def build_table(parts, decimals=2, times="exact"):
    rows = np.concatenate(parts)
    table = {"ra_deg": rows[:, 0].round(decimals), "dec_deg": rows[:, 1].round(decimals)}
    if times != "none":
        table["mjd"] = np.floor(rows[:, 2]) if times == "dates" else rows[:, 2]
    return table


def simulate_components(rng, source):
    bursts = draw_background(rng)
    components = np.repeat(bursts[:6], 2, axis=0)
    components[:, 2] += rng.uniform(1e-8, 1e-7, len(components))
    return [build_table([bursts, components, source])]


def simulate_repeater(rng, source):
    return [build_table([draw_background(rng), draw_source(rng, 9, 0, DURATION_DAYS), source])]


def simulate_copies(rng, source):
    rows = draw_background(rng, 200)
    return [build_table([rows, rows[:20], source], 6, "none")]


def simulate_releases(rng, source, separate):
    first = np.concatenate([draw_background(rng), source])
    second = np.concatenate([blur_directions(rng, first[:14], 0.1), draw_background(rng, 20)])
    groups = [[first], [second]] if separate else [[first, second]]
    return [build_table(parts, 1, "dates") for parts in groups]


def simulate_telescopes(rng, source):
    pointed = blur_directions(rng, np.tile([135.0, -20.0, 0.0], (25, 1)), 7)
    pointed[:, 2] = draw_background(rng, 25)[:, 2]
    table = build_table([pointed, draw_background(rng, 45), source])
    return [{**table, "telescope": ["dish"] * 25 + ["wide"] * (45 + len(source))}]


def simulate_clean(rng, source):
    return [build_table([draw_background(rng), source])]


def compute_p_value(rng, simulate, has_source, skip_bad_rows=False):
    source = draw_source(rng, 4 * has_source, 0.3, DURATION_DAYS)
    events = skysift.read_events(*simulate(rng, source), skip_bad_rows=skip_bad_rows)
    seed = int(rng.integers(2**31))
    return skysift.search(
        events, "twopoint", trials=99, seed=seed, workers=1, progress=False
    ).p_post


def count_refusals(has_source):
    """Valid lists of every size, rounding and kind of time, in one or two tables."""
    refusal_count = 0
    for dataset_index in range(READ_COUNT):
        rng = np.random.default_rng([has_source, dataset_index])
        parts = [draw_background(rng, int(10 ** rng.uniform(1, 4.3)))]
        for _ in range(rng.integers(1, 4) * has_source):
            event_count = rng.choice([2, 2, 3, 5, 10, 30, 300, 5000])
            duration_days = rng.choice([1e-5, 1e-2, 1, DURATION_DAYS])
            parts.append(draw_source(rng, event_count, rng.choice([0.1, 0.3, 1, 3]), duration_days))
        table = build_table(parts, rng.choice([0, 1, 2, 6]), rng.choice(["exact", "dates", "none"]))
        table_indices = rng.integers(rng.integers(1, 3), size=len(table["ra_deg"]))
        tables = [
            {name: values[table_indices == index] for name, values in table.items()}
            for index in np.unique(table_indices)
        ]
        try:
            skysift.read_events(*tables, angles="deg")
        except skysift.UserError:
            refusal_count += 1
    return f"{refusal_count} of {READ_COUNT:,} refused"


def measure_row(situation, simulate, skip_bad_rows=False):
    """The source has 4 events and a width of 0.3 deg."""
    compute = partial(compute_p_value, simulate=simulate, skip_bad_rows=skip_bad_rows)
    outcomes = (count_outcomes(partial(compute, has_source=s), SEARCH_COUNT) for s in (False, True))
    return Row(situation, *outcomes)


def measure_rows():
    yield measure_row("70 events, no repeats", simulate_clean)
    for situation, simulate in {
        "6 of 70 bursts have 3 components": simulate_components,
        "A repeater's 9 bursts share one position": simulate_repeater,
        "20 of 200 rows are copied, with no times": simulate_copies,
        "Two releases in one file share 14 events": partial(simulate_releases, separate=False),
    }.items():
        yield measure_row(situation, simulate)
        yield measure_row("The same, with `--skip-bad-rows`", simulate, skip_bad_rows=True)
    yield measure_row("Two files share 14 events", partial(simulate_releases, separate=True))
    yield measure_row("A wide and a pointed telescope in one file", simulate_telescopes)
    yield Row(
        "Valid lists of 10 to 20,000 events, rounded or not; up to 3 doublets, flares or sources",
        count_refusals(has_source=False),
        count_refusals(has_source=True),
    )
