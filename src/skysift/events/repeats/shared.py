"""Find two samples that hold the same events.

Real sources and flares also put events close together, but they do so within a sample as much as
between two. Only shared events make pairs that are mostly one from each sample.
"""

import numpy as np

from skysift.arrays import Floats
from skysift.errors import DataError
from skysift.events.repeats.ties import compute_source_tie_probability
from skysift.events.table import Events
from skysift.sky.geometry import compute_separation_rad

# From copies of one file to releases that reconstruct events anew. Each divides 90 degrees.
_CELLS_DEG = (0.001, 0.03, 0.25, 1.0)
# The time window (days) and radius (degrees) of a match, the minimum probability of a chance match,
# and the threshold on -ln p. Releases may differ in their rounding of times, and in their time
# scale: TT is 69 s ahead of UTC.
_MATCH_CRITERIA = (
    (1e-7, 1e-3, 3e-5, 9),
    (1e-7, 5, 5e-3, 20),
    (1e-4, 5, 5e-3, 20),
    (1e-3, 5, 5e-3, 20),
)
_RA_SHIFTS_DEG = (90, 180, 270)
# Beyond this many events, only some declination bands are compared.
_MAX_COMPARED_EVENTS = 500_000


def _compute_neg_log_p(count: Floats | np.integer, expected: Floats | float) -> Floats:
    """A lower bound on -ln P(X >= count) for Poisson X (Chernoff's)."""
    count = np.maximum(count, expected)
    return count * np.log(count / expected) - count + expected


def check_no_shared_events(events: Events) -> None:
    """Reject two samples that hold the same events, even if reconstructed differently."""
    if len(events.samples) < 2:
        return
    shared = _find_shared_times(events) or _find_shared_directions(events)
    if shared:
        first, second, evidence = shared
        raise DataError(
            f"{events.samples[first].name} and {events.samples[second].name} hold the same "
            f"events ({evidence}), which would be detected as clusters: give only one of them"
        )


def _find_shared_times(events: Events) -> tuple[int, int, str] | None:
    """Compare each event with the next in time, and again after shifts in RA."""
    if events.mjd is None:
        return None
    order = np.argsort(events.mjd, kind="stable")
    gaps = np.diff(events.mjd[order])
    count = len(events.samples)
    tie_probability = compute_source_tie_probability(events)
    for window_days, radius_deg, min_rate, threshold in _MATCH_CRITERIA:
        if radius_deg <= _CELLS_DEG[0]:
            # Rounding may give the two events of a true doublet one direction.
            min_rate = max(min_rate, tie_probability)
        close_indices = np.flatnonzero(gaps <= window_days)[:_MAX_COMPARED_EVENTS]
        event_pairs = np.array([order[close_indices], order[close_indices + 1]])
        pair = np.ravel_multi_index(
            tuple(np.sort(events.sample[event_pairs], axis=0)), (count, count)
        )
        ra, dec = np.radians(events.ra_deg[event_pairs]), np.radians(events.dec_deg[event_pairs])
        similar = np.abs(dec[0] - dec[1]) < np.radians(radius_deg)
        ra, dec = ra[:, similar], dec[:, similar]
        pair_lists = [pair]
        for shift_rad in np.radians([0, *_RA_SHIFTS_DEG]):
            separations_deg = np.degrees(
                compute_separation_rad(ra[0] + shift_rad, dec[0], ra[1], dec[1])
            )
            pair_lists.append(pair[similar][separations_deg < radius_deg])
        candidate_counts, matches, *shifted_counts = (
            np.bincount(p, minlength=count**2).reshape(count, -1) for p in pair_lists
        )
        matches_within, candidates_within = (
            np.add.outer(np.diag(n), np.diag(n)) for n in (matches, candidate_counts)
        )
        chance = np.maximum(
            np.mean(shifted_counts, axis=0),
            candidate_counts * matches_within / candidates_within.clip(1),
        )
        if sample_pair := _find_significant_pair(
            matches, 2 * chance + min_rate * candidate_counts.clip(1), threshold
        ):
            evidence = f"{matches[sample_pair]:,} agree in direction"
            return *sample_pair, f"{evidence}, and within {window_days * 86400:.2g} s"
    return None


def _find_shared_directions(events: Events) -> tuple[int, int, str] | None:
    """Count the sky cells that hold exactly two events, by the samples of the two."""
    from scipy.sparse import csr_array

    for size in _CELLS_DEG:
        column_count = round(360 / size)
        # The odd shift keeps rounded coordinates off the edges of cells.
        rows = ((events.dec_deg + 90) / size + 0.37).astype(np.int64)
        indices = np.flatnonzero(rows % (2 * (len(events) // (2 * _MAX_COMPARED_EVENTS)) + 1) == 0)
        if not len(indices):
            continue
        columns = (events.ra_deg[indices] / size + 0.37).astype(np.int64) % column_count
        cells, cell = np.unique(rows[indices] * column_count + columns, return_inverse=True)
        sample = events.sample[indices]
        counts = csr_array((np.ones(len(cell)), (cell, sample)), (len(cells), len(events.samples)))
        one, two, any_ = ((test).astype(float) for test in (counts == 1, counts == 2, counts > 0))
        between = (one.T @ one).toarray()
        within = two.sum(axis=0)[:, None] - (two.T @ any_).toarray()

        shifted_cells = cells - cells % column_count + (cells + column_count // 4) % column_count
        shifted_indices = np.searchsorted(cells, shifted_cells).clip(max=len(cells) - 1)
        matches = cells[shifted_indices] == shifted_cells
        shifted_counts = (one[np.flatnonzero(matches)].T @ one[shifted_indices[matches]]).toarray()

        sizes = np.bincount(sample, minlength=len(events.samples)) + 1e-9
        mixed = 2 * np.outer(sizes, sizes) / np.add.outer(sizes**2, sizes**2)
        similar = np.maximum((within + within.T) * mixed, 2 * np.sqrt(within * within.T))
        chance = np.maximum(similar, (shifted_counts + shifted_counts.T) / 2)
        floor = np.ones_like(chance)
        if size == _CELLS_DEG[0]:
            # Short lists are too short for statistics: reject one that is mostly in the other.
            floor = np.where(between > np.minimum.outer(sizes, sizes) / 2, 1e-12, floor)
        if sample_pair := _find_significant_pair(between, 2 * chance + floor, 20):
            evidence = f"{between[sample_pair]:,.0f} pairs meet within {size:g} deg"
            return *sample_pair, f"{evidence}, against {chance[sample_pair]:,.0f} by chance"
    return None


def _find_significant_pair(
    pairs: Floats, expected: Floats, threshold: float
) -> tuple[int, int] | None:
    neg_log_p = np.triu(_compute_neg_log_p(pairs, expected), 1)
    first, second = np.unravel_index(np.argmax(neg_log_p), neg_log_p.shape)
    return (int(first), int(second)) if neg_log_p[first, second] > threshold else None
