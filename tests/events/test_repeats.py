import numpy as np
import pytest
from scipy import stats

import skysift
from skysift.errors import UserError
from skysift.events.read import read_events
from skysift.events.repeats.poisson import compute_tail_probability
from skysift.events.table import Events


def simulate_table(seed, count, times=True, decimals=6):
    rng = np.random.default_rng(seed)
    columns = {
        "ra_deg": rng.uniform(0, 360, count).round(decimals),
        "dec_deg": np.degrees(np.arcsin(rng.uniform(-0.9, 0.9, count))).round(decimals),
    }
    return {**columns, "mjd": rng.uniform(55000, 55365, count)} if times else columns


def take_rows(columns, selection):
    return {name: values[selection] for name, values in columns.items()}


def join_tables(first, second):
    return {name: np.r_[first[name], second[name]] for name in first}


def blur_directions(columns, sigma_deg):
    noise = np.random.default_rng(9).normal(0, sigma_deg, (2, len(columns["ra_deg"])))
    moved = {
        "ra_deg": (columns["ra_deg"] + noise[0]) % 360,
        "dec_deg": columns["dec_deg"] + noise[1],
    }
    return {**columns, **moved}


@pytest.mark.parametrize("times", [True, False])
@pytest.mark.parametrize("count", [1, 3, 50, 20_000])
def test_the_same_sample_twice(count, times):
    with pytest.raises(UserError, match="events 1 and events 3 hold the same events"):
        read_events(
            simulate_table(1, count, times),
            simulate_table(2, 100, times),
            simulate_table(1, count, times),
        )


@pytest.mark.parametrize(
    ("shared", "blur_deg", "times"),
    [(30, 0, False), (500, 0.05, False), (3000, 0.3, False), (10, 1.5, True), (1, 0, True)],
)
def test_releases_that_overlap_in_part(shared, blur_deg, times):
    first = simulate_table(1, 5000, times)
    second = join_tables(
        blur_directions(take_rows(first, slice(shared)), blur_deg), simulate_table(2, 3000, times)
    )
    with pytest.raises(UserError, match="hold the same events"):
        read_events(first, second)


def test_the_two_ic40_releases(data):
    old = data / "icecube_ic40/IceCube40_publicData.txt"
    new = data / "icecube_10yr/IC40_exp.csv"
    with pytest.raises(UserError, match="hold the same events"):
        read_events(old, new, columns={"ra": 1, "dec": 2}, angles="rad")


@pytest.mark.parametrize("count", [5, 100, 5000])
@pytest.mark.parametrize("decimals", [0, 1, 6])
def test_independent_samples_pass(count, decimals):
    for seed in range(0, 10, 2):
        samples = [simulate_table(seed + n, count, seed % 4 == 0, decimals) for n in (0, 1)]
        assert len(read_events(*samples)) == 2 * count


def test_a_flare_seen_in_two_samples_passes():
    rng = np.random.default_rng(3)
    flare = {
        "ra_deg": np.full(80, 77.0),
        "dec_deg": np.full(80, 5.0),
        "mjd": 55100 + rng.random(80) / 900,
    }
    flare = blur_directions(flare, 0.2)
    first, second = (
        join_tables(simulate_table(n, 2000), take_rows(flare, slice(n, None, 2))) for n in (0, 1)
    )
    assert len(read_events(first, second)) == 4080


@pytest.mark.parametrize("every", [2, 30, 1000])
def test_parts_of_the_gamma_ray_sky_pass(data, every):
    events = read_events(data / "fermi_2fhl/fermi_2fhl_events.fits.gz")
    selection = np.random.default_rng(4).integers(every, size=len(events)) == 0
    assert len(read_events(events.take(selection), events.take(~selection))) == len(events)


@pytest.mark.parametrize(("repeated", "times"), [(1, True), (500, True), (500, False)])
def test_repeated_rows_in_one_table(repeated, times):
    once = simulate_table(1, 500, times)
    table = join_tables(once, take_rows(once, slice(repeated)))
    with pytest.raises(UserError, match=r"row 501 repeats .* of row 1 "):
        read_events(table)
    assert (read_events(table, skip_bad_rows=True).ra_deg == once["ra_deg"]).all()


def test_equal_times_alone_or_directions_alone_are_ordinary():
    table = simulate_table(1, 30_000, decimals=0)
    table["mjd"] = table["mjd"].round()
    assert len(read_events(table)) == 30_000
    assert len(read_events(table, columns={"mjd": None})) == 30_000


@pytest.mark.parametrize(
    ("name", "message", "kept_count"),
    [
        ("burst_components", "repeats: 12; distinct directions: 6", 70),
        ("repeater_rows", "repeats: 8; distinct directions: 1; most rows at one: 9", 62),
        ("repeated_rows_no_times", "repeats: 20", 200),
        ("two_releases_one_file", "14 pairs .* on the same day", 70),
    ],
)
def test_repeat_cases(cases, name, message, kept_count):
    with pytest.raises(UserError, match=message):
        read_events(cases / f"{name}.csv")
    events = read_events(cases / f"{name}.csv", skip_bad_rows=True)
    assert len(events) == kept_count
    assert "rows left out" in events.samples[0].columns["repeats"]


def test_mixed_telescopes_case(cases):
    events = read_events(cases / "mixed_telescopes.csv")
    assert [sample.name[-5:] for sample in events.samples] == ["wide)", "dish)"]
    with pytest.raises(UserError, match="telescope dish"):
        skysift.search(events, "twopoint", trials=9, workers=1)


def test_instruments_become_samples():
    table = {
        **simulate_table(1, 5),
        "Observatory": ["TA", "Auger", "ta ", "", "\N{FULLWIDTH LATIN CAPITAL LETTER A}uger."],
    }
    events = read_events(table, simulate_table(2, 2))
    assert events.sample.tolist() == [0, 1, 0, 2, 1, 3, 3]
    assert events.samples[1].name == "events 1 (Observatory Auger)"
    assert len(read_events(table, cuts="Observatory == 'Auger'").samples) == 1
    assert len(read_events(table, columns={"instrument": None}).samples) == 1
    numbered = {**simulate_table(1, 3), "code": [7, 2, 7]}
    assert read_events(numbered, columns={"instrument": "code"}).sample.tolist() == [0, 1, 0]


def round_directions(columns, decimals):
    return {**columns, **{name: columns[name].round(decimals) for name in ("ra_deg", "dec_deg")}}


def add_repeater(columns, row_count):
    repeater = {**take_rows(columns, [0] * row_count), "mjd": np.linspace(55001, 55300, row_count)}
    return join_tables(columns, repeater)


@pytest.mark.parametrize(
    ("count", "decimals", "row_count"), [(70, 2, 1), (70, 1, 5), (5000, 2, 4), (60_000, 2, 8)]
)
def test_repeater_is_refused_and_can_be_masked(count, decimals, row_count):
    table = add_repeater(simulate_table(1, count, decimals=decimals), row_count)
    with pytest.raises(UserError, match="repeats the direction of row 1 "):
        read_events(table)
    assert len(read_events(table, skip_bad_rows=True)) == count
    mask = f"disc:ra={table['ra_deg'][0]},dec={table['dec_deg'][0]},radius=0.001"
    assert len(read_events(table, masks=mask)) == count - 1


def test_repeater_across_two_tables_is_refused():
    first, second = simulate_table(1, 70), simulate_table(2, 70)
    second["ra_deg"][5], second["dec_deg"][5] = first["ra_deg"][2], first["dec_deg"][2]
    with pytest.raises(UserError, match="events 2, row 6 repeats the direction of events 1, row 3"):
        read_events(first, second)


def test_search_checks_events_built_from_arrays():
    events = Events(**add_repeater(simulate_table(1, 70), 3))
    with pytest.raises(UserError, match="repeats the direction"):
        skysift.search(events, "twopoint", trials=9, workers=1)


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize(
    ("count", "twin_count", "blur_deg", "dates_only"),
    [(70, 6, 0.1, True), (70, 8, 0.5, True), (3000, 20, 0.1, True), (30_000, 30, 0.1, False)],
)
def test_second_release_is_refused(count, twin_count, blur_deg, dates_only, separate):
    first = simulate_table(1, count)
    second = blur_directions(take_rows(first, slice(twin_count)), blur_deg)
    if dates_only:
        second["mjd"] = np.floor(second["mjd"])
    with pytest.raises(UserError, match="same event"):
        read_events([first, second] if separate else join_tables(first, second))


def test_burst_components_with_distinct_positions_are_refused():
    bursts = simulate_table(1, 70)
    components = blur_directions(take_rows(bursts, np.repeat(range(6), 4)), 0.1)
    components["mjd"] = components["mjd"] + np.arange(24) * 1e-8
    with pytest.raises(UserError, match="same event"):
        read_events(join_tables(bursts, components))


@pytest.mark.parametrize(("decimals", "sigma_deg"), [(0, 0.3), (1, 0.1), (2, 0.5), (6, 0.01)])
@pytest.mark.parametrize("source_count", [2, 5, 30, 3000])
@pytest.mark.parametrize("duration_days", [1e-5, 0.5, 300])
def test_true_source_passes(decimals, sigma_deg, source_count, duration_days):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        source = {
            "ra_deg": rng.normal(77, sigma_deg, source_count),
            "dec_deg": rng.normal(5, sigma_deg, source_count),
            "mjd": 55010 + duration_days * rng.random(source_count),
        }
        table = round_directions(join_tables(simulate_table(seed, 500), source), decimals)
        if seed == 0:
            table["mjd"] = np.floor(table["mjd"])
        assert len(read_events(table)) == 500 + source_count


@pytest.mark.parametrize("source_count", [300, 5000])
def test_wide_flare_passes(source_count):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        ra_deg, dec_deg = rng.normal([[77], [5]], 3, (2, source_count)).round()
        flare = {"ra_deg": ra_deg, "dec_deg": dec_deg, "mjd": np.full(source_count, 55010.0)}
        assert (
            len(read_events(join_tables(simulate_table(seed, 200, decimals=0), flare)))
            == 200 + source_count
        )


def test_rounded_doublet_across_two_tables_passes():
    tables = [simulate_table(seed, 20, decimals=1) for seed in (1, 2)]
    for table in tables:
        table["ra_deg"][0], table["dec_deg"][0], table["mjd"][0] = 77.4, 5.7, 55010.3
        table["mjd"] = np.floor(table["mjd"])
    assert len(read_events(*tables)) == 40


def test_ties_from_rounding_in_another_frame_pass():
    columns = simulate_table(1, 30_000, times=False, decimals=1)
    assert len(read_events(glon=columns["ra_deg"], glat=columns["dec_deg"])) == 30_000
    radians = {
        f"{axis}_rad": np.radians(simulate_table(1, 30_000)[f"{axis}_deg"]).round(3)
        for axis in ("ra", "dec")
    }
    assert len(read_events(radians)) == 30_000


@pytest.mark.parametrize(("count", "mean"), [(1, 1e-6), (5, 0.5), (40, 20), (10_400, 10_000)])
def test_tail_probability_matches_scipy(count, mean):
    assert compute_tail_probability(count, mean) == pytest.approx(stats.poisson.sf(count - 1, mean))
    counts = np.arange(2 * count + 50)
    expected = stats.poisson.pmf(counts, mean) @ stats.geom.sf(count - counts, 0.7)
    assert compute_tail_probability(count, mean, 0.3) == pytest.approx(expected)
