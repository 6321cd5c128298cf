import numpy as np

from skysift.analysis.grouping import assign_group_numbers
from skysift.methods.base import Candidate, Findings
from skysift.sky.healpix import compute_pixel_centres


def make_candidate(ra, dec, radius=None, outline=None):
    return Candidate("m", "c", 1.0, ra, dec, radius_deg=radius, outline=outline)


def test_large_cluster_does_not_merge_compact_sources():
    findings = {"m": Findings([], {"clusters": 3 * (np.sin(compute_pixel_centres(16)[1]) < -0.5)})}
    large = make_candidate(0, -90, outline=("clusters", 3))
    first, second, outside = (
        make_candidate(40, -50, 1),
        make_candidate(200, -60, 1),
        make_candidate(40, 0, 1),
    )
    assert assign_group_numbers(
        [large, first, second, outside, make_candidate(200, -60.5)], findings
    ) == [
        1,
        1,
        2,
        3,
        2,
    ]
    assert assign_group_numbers([first, second, large], findings) == [1, 2, 1]


def test_matches_across_ra_zero_and_without_positions():
    candidates = [
        make_candidate(359.5, 0, 2),
        make_candidate(None, None),
        make_candidate(0.5, 0, 0.1),
        make_candidate(None, None),
    ]
    assert assign_group_numbers(candidates, {}) == [1, 2, 1, 3]
    assert assign_group_numbers([], {}) == []


def test_wide_excess_absorbs_fluctuations_but_not_point_sources():
    def make_counted_candidate(ra_deg, radius_deg, observed, expected):
        return Candidate("m", "c", 1.0, ra_deg, 0, observed, expected, radius_deg)

    wide, spots = (
        make_counted_candidate(40, 16, 400, 280),
        [make_counted_candidate(ra, 3, 26, 10) for ra in (32, 48)],
    )
    points = [make_counted_candidate(ra, 0.6, 12, 0.4) for ra in (35, 45)]
    assert assign_group_numbers([wide, *spots, *points], {}) == [1, 1, 1, 1, 2]
