"""Which candidates are the same object on the sky."""

from collections.abc import Mapping, Sequence

import numpy as np

from skysift.arrays import Floats
from skysift.methods.base import Candidate, Findings
from skysift.sky.geometry import to_unit_vectors
from skysift.sky.healpix import get_pixel_index, infer_nside
from skysift.stats.counts import compute_poisson_neg_log_p

#: Compact fits of one source, by different methods, agree on its position to about this.
MIN_MATCH_RADIUS_DEG = 0.5
#: The -ln p, relative to a uniform wide excess, above which a spot in it is a separate source.
SEPARATE_SOURCE_NEG_LOG_P = 12.0


def assign_group_numbers(
    candidates: Sequence[Candidate], findings: Mapping[str, Findings]
) -> list[int]:
    """Number the objects from 1, for candidates that are sorted best first.

    Two candidates match if one covers the other's centre. A candidate joins the first group all of
    whose members it matches, so a large cluster cannot merge separate compact sources.
    A fluctuation of a wider excess joins its group, but is not a member that others must match.
    """
    ra_rad = np.radians(np.array([candidate.ra_deg for candidate in candidates], float))
    dec_rad = np.radians(np.array([candidate.dec_deg for candidate in candidates], float))
    vectors = to_unit_vectors(ra_rad, dec_rad)
    radii_deg = [0 if candidate.outline else candidate.radius_deg or 0 for candidate in candidates]
    min_cosine = np.cos(np.radians(np.maximum(radii_deg, MIN_MATCH_RADIUS_DEG)))
    outlined = {
        index: _is_inside_outline(findings[candidate.method], candidate.outline, ra_rad, dec_rad)
        for index, candidate in enumerate(candidates)
        if candidate.outline
    }
    groups, sizes = np.zeros(len(candidates), int), np.zeros(len(candidates), int)
    is_member = np.ones(len(candidates), bool)
    group_count = 0
    for index in range(len(candidates)):
        cosines = vectors[:index] @ vectors[index]
        matches = cosines >= np.minimum(min_cosine[:index], min_cosine[index])
        if index in outlined:
            matches |= outlined[index][:index]
        matches[[i for i, covers in outlined.items() if i < index and covers[index]]] = True
        matched_indices = np.flatnonzero(matches & is_member[:index]).tolist()
        parent_index = next(
            (i for i in matched_indices if _is_part_of(candidates[index], candidates[i])), None
        )
        if parent_index is not None:
            groups[index], is_member[index] = groups[parent_index], False
            continue
        matched, members = np.unique(groups[matched_indices], return_counts=True)
        fully_matched = matched[members == sizes[matched]]
        groups[index] = fully_matched[0] if len(fully_matched) else group_count
        sizes[groups[index]] += 1
        group_count += not len(fully_matched)
    return (groups + 1).tolist()


def _is_part_of(spot: Candidate, wide: Candidate) -> bool:
    if not (spot.n_observed and spot.n_expected and wide.n_observed and wide.n_expected):
        return False
    if 2 * (spot.radius_deg or 0) >= (wide.radius_deg or 0):
        return False
    explained = spot.n_expected * wide.n_observed / wide.n_expected
    return compute_poisson_neg_log_p(float(spot.n_observed), explained) < SEPARATE_SOURCE_NEG_LOG_P


def _is_inside_outline(
    findings: Findings, outline: tuple[str, int], ra_rad: Floats, dec_rad: Floats
) -> Floats:
    name, number = outline
    values = findings.maps[name]
    pixels = get_pixel_index(
        infer_nside(len(values)), np.nan_to_num(ra_rad), np.nan_to_num(dec_rad)
    )
    return (values[pixels] == number) & np.isfinite(ra_rad)
