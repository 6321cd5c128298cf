"""Steps 7 and 8 of the paper: from U to clusters and their scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skysift.arrays import Bools, Floats, Ints
from skysift.jit import inlined, kernel
from skysift.methods.multiscale.threshold import compute_threshold

_MIN_FRACTION_INSIDE = 0.51


@dataclass(frozen=True)
class Clusters:
    """The clusters of one beta."""

    u: Floats
    v: Floats
    #: The points that are in a cluster, and the cluster of each, counted from 0.
    points: Ints
    labels: Ints

    def compute_scores(self, metric: str) -> Floats:
        sizes = np.bincount(self.labels)
        if metric == "size":
            return sizes.astype(float)
        if metric == "sum":
            return np.bincount(self.labels, self.v[self.points])
        if metric == "peak":
            peaks = np.zeros(len(sizes))
            np.maximum.at(peaks, self.labels, self.u[self.points])
            return peaks
        order = np.lexsort((-self.v[self.points], self.labels))
        labels, top_counts = self.labels[order], np.rint(np.sqrt(sizes))
        top = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[labels] < top_counts[labels]
        return np.bincount(labels, self.v[self.points[order]] * top) / top_counts

    def select_inside(self, inside: Bools) -> Clusters:
        fractions = np.bincount(self.labels, inside[self.points]) / np.bincount(self.labels)
        kept = fractions >= _MIN_FRACTION_INSIDE
        point_mask = kept[self.labels]
        labels = (np.cumsum(kept) - 1)[self.labels[point_mask]]
        return Clusters(self.u, self.v, self.points[point_mask], labels)


def find_clusters(u: Floats, neighbours: Ints, betas: Sequence[float]) -> list[Clusters]:
    u_min = u.min(where=u > 0, initial=u.max())
    cuts = u_min + np.array(betas) * (compute_threshold(u) - u_min)
    # A median commutes with a cut, so one filter serves every beta.
    filtered = _filter_median(u, neighbours, cuts.min())
    clusters = []
    for cut in cuts:
        v = np.where(filtered >= cut, filtered, 0.0)
        points = np.flatnonzero(v)
        clusters.append(Clusters(u, v, points, _label_components(points, neighbours)))
    return clusters


@kernel
def _filter_median(u: Floats, neighbours: Ints, cut: float) -> Floats:
    """The median over each point and its neighbours, or zero where it is below the cut."""
    medians, above = np.zeros(len(u)), np.empty(9)
    for p in range(len(u)):
        count = 0
        for k in range(9):
            value = u[neighbours[p, k]] if k < 8 else u[p]
            if value >= cut:
                index = count
                while index and above[index - 1] < value:
                    above[index] = above[index - 1]
                    index -= 1
                above[index] = value
                count += 1
        if count > 4:
            medians[p] = above[4]
    return medians


@inlined
def _find_root(parents: Ints, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@kernel
def _label_components(points: Ints, neighbours: Ints) -> Ints:
    """Label connected components by union-find. Neighbour links count in both directions."""
    index, parents = np.full(len(neighbours), -1, np.int32), np.arange(len(points))
    for i in range(len(points)):
        index[points[i]] = i
    for i in range(len(points)):
        for neighbour in neighbours[points[i]]:
            if index[neighbour] >= 0:
                root = _find_root(parents, i)
                other_root = _find_root(parents, np.int64(index[neighbour]))
                parents[max(root, other_root)] = min(root, other_root)
    labels, label_count = np.empty(len(points), np.int64), 0
    for i in range(len(points)):
        root = _find_root(parents, i)
        labels[i] = label_count if root == i else labels[root]
        label_count += root == i
    return labels
