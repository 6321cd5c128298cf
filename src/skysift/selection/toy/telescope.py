"""Run the toy telescope: particles, light, trigger, features and fits."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np
from astropy.table import Table

from skysift.arrays import Floats
from skysift.errors import ConfigurationError
from skysift.limits import check_limit
from skysift.option_names import format_option
from skysift.selection.features import compute_hit_features
from skysift.selection.fits import fit_directions, to_angle_columns
from skysift.selection.toy import light, particles
from skysift.sky.geometry import to_unit_vectors
from skysift.sky.sites import AZIMUTHS, SITES, convert_local_to_equatorial
from skysift.trials.threads import map_in_threads, resolve_worker_count

MAX_TOY_EVENTS = 10_000_000
#: The trigger: this many storeys with a coincidence or a large hit, all causally connected.
TRIGGER_STOREYS = 5
AZIMUTH = "east-north"
MJD_RANGE = (55_000.0, 55_365.0)
_BATCH_SIZE = 1000

Draw = Callable[[np.random.Generator, Floats], particles.Particles]


def simulate_telescope(
    neutrinos: int,
    muons: int,
    *,
    seed: int,
    index: float = 2.0,
    sources: Sequence[tuple[float, float, int]] = (),
    workers: int | None = None,
) -> Table:
    """Triggered events in order of time, with features, fits and columns named ``true_...``.

    ``neutrinos`` are upgoing and isotropic, with a flux of E^-index; ``muons`` are downgoing
    bundles. Each source is (RA, declination, triggered events), with a flux of E^-2, seen from
    the ANTARES site. No event needs a weight.
    """
    counts = [neutrinos, muons, *(count for *_, count in sources)]
    if min(counts) < 0 or not sum(counts) or seed < 0:
        raise ConfigurationError("expected at least one event, and no negative count or seed")
    if not 0 <= index <= 5:
        raise ConfigurationError(f"{format_option('index', index)}: expected 0 to 5 (2 means E^-2)")
    check_limit("toy events", sum(counts), MAX_TOY_EVENTS)

    def draw_diffuse(rng: np.random.Generator, mjd: Floats) -> particles.Particles:
        directions = particles.draw_directions(rng, rng.random(len(mjd)))
        return particles.simulate_neutrinos(rng, directions, index)

    draws: list[Draw] = [draw_diffuse, lambda rng, mjd: particles.simulate_bundles(rng, len(mjd))]
    draws += [_make_point_source(ra, dec) for ra, dec, _ in sources]
    parts = []
    for stream, (draw, count) in enumerate(zip(draws, counts, strict=True)):
        for part in _simulate_batches(draw, count, (seed, stream), resolve_worker_count(workers)):
            parts.append(part | {"true_source": np.full(len(part["mjd"]), max(stream - 1, 0))})
    order = np.argsort(np.concatenate([part["mjd"] for part in parts]))
    columns = {name: np.concatenate([p.pop(name) for p in parts])[order] for name in [*parts[0]]}
    return Table(columns, copy=False)


def _make_point_source(ra_deg: float, dec_deg: float) -> Draw:
    site = SITES["antares"]
    max_dec_deg = 85 - site.latitude_deg
    if not -90 <= dec_deg <= max_dec_deg:
        raise ConfigurationError(f"toy sources need dec -90 to {max_dec_deg:.0f}, not {dec_deg:g}")
    source = to_unit_vectors(np.radians(ra_deg), np.radians(dec_deg))

    def draw(rng: np.random.Generator, mjd: Floats) -> particles.Particles:
        # The detector's x, y and z axes point east, north and up. Project the source on each.
        axes = (
            convert_local_to_equatorial(
                zenith + 0 * mjd, azimuth + 0 * mjd, mjd, site, AZIMUTHS[AZIMUTH]
            )
            for zenith, azimuth in np.radians([(90, 0), (90, 90), (0, 0)])
        )
        heading = -np.column_stack([to_unit_vectors(*axis) @ source for axis in axes])
        return particles.simulate_neutrinos(rng, heading, 2.0)

    return draw


def _simulate_batches(
    draw: Draw, count: int, key: tuple[int, int], workers: int
) -> list[dict[str, Floats]]:
    """Batches are keyed by number, so the events do not depend on the workers."""
    parts = []
    batches = map_in_threads(
        lambda number: _simulate_batch(draw, (*key, number)),
        itertools.count(),
        workers,
        max_pending=workers,
    )
    with closing(batches):
        while count > 0:
            part = next(batches)
            parts.append({name: values[:count] for name, values in part.items()})
            count -= len(part["mjd"])
    return parts


def _simulate_batch(draw: Draw, key: tuple[int, ...]) -> dict[str, Floats]:
    rng = np.random.default_rng(key)
    mjd = rng.uniform(*MJD_RANGE, _BATCH_SIZE)
    primaries = draw(rng, mjd)
    hits = light.simulate_hits(rng, primaries)
    triggered = hits.core.counts >= TRIGGER_STOREYS
    hits = hits.select_events(triggered)
    measured = compute_hit_features(hits) | fit_directions(hits)
    true = to_angle_columns("true", primaries.direction[triggered])
    return {
        "mjd": mjd[triggered],
        **{name: values.astype(np.float32) for name, values in measured.items()},
        **true,
        "true_energy": primaries.energy_gev[triggered],
        "true_upgoing": (true["true_zenith"] > 90).astype(np.int16),
    }
