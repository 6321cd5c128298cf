"""The paper's equations, literally and over all pairs. It shares no code with the package."""

import numba
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import poisson


def to_vectors(ra, dec):
    return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], axis=1)


@numba.njit(cache=True)
def build_ring_table(scales):
    """The cosines of the rings' edges, and the outermost ring in each small step of the cosine."""
    edges = np.cos(np.arange(scales + 2) * np.pi / 2 / scales - 1e-9)
    edges[0] = 2
    return edges, np.searchsorted(-edges, -np.arange(2**15 + 1) / 2**15).astype(np.uint8) - 1


@numba.njit(cache=True, inline="always")
def find_ring(cosine, edges, outermost):
    ring = int(outermost[int(cosine * 2**15)])
    while cosine > edges[ring]:
        ring -= 1
    return ring


@numba.njit(cache=True)
def count_rings(points, others, scales):
    edges, outermost = build_ring_table(scales)
    counts = np.zeros((len(points), scales + 1), np.int32)
    for p in range(len(points)):
        x, y, z = points[p]
        for e in range(len(others)):
            cosine = x * others[e, 0] + y * others[e, 1] + z * others[e, 2]
            if cosine > 0:
                counts[p, find_ring(cosine, edges, outermost)] += 1
    return counts[:, :scales]


@numba.njit(cache=True)
def remap(points, targets, weights):
    """T at the targets: the sum of S / N_q over each ring (equation 3)."""
    scales = weights.shape[1]
    edges, outermost = build_ring_table(scales)
    t = np.zeros((len(targets), scales))
    for q in range(len(points)):
        x, y, z = points[q]
        for p in range(len(targets)):
            cosine = x * targets[p, 0] + y * targets[p, 1] + z * targets[p, 2]
            if cosine > 0:
                ring = find_ring(cosine, edges, outermost)
                if ring < scales and weights[q, ring] > 0:
                    t[p, ring] += weights[q, ring]
    return t


def compute_threshold(values):
    ordered = np.sort(values)
    median, third = ordered[len(values) // 2], ordered[-3]
    if third == median:
        return median
    histogram, edges = np.histogram(values, 100, (median, third))
    curve = gaussian_filter1d(histogram.astype(float), 5.8, mode="reflect")
    centres = (edges[1:] + edges[:-1]) / 2
    peak = after = curve.argmax()
    while after < 99 and curve[after] > curve[peak] / 2:
        after += 1
    half = np.interp(curve[peak] / 2, curve[[after, after - 1]], centres[[after, after - 1]])
    return 2 * half - centres[peak]


class Reference:
    def __init__(self, spacing_deg):
        self.scales = round(90 / spacing_deg)
        decs = np.linspace(-90, 90, 2 * self.scales + 1)
        lengths = [max(1, round(360 / spacing_deg * np.cos(np.radians(d)))) for d in decs]
        self.rows = np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])
        self.ra = np.concatenate([np.arange(n) * 2 * np.pi / n for n in lengths])
        self.dec = np.radians(np.repeat(decs, lengths))
        self.points = to_vectors(self.ra, self.dec)
        self.neighbours = np.array(
            [self.find_neighbours(i, j) for i, row in enumerate(self.rows) for j in range(len(row))]
        )
        # Every point of a row sees the grid a little differently, so this is all pairs too.
        self.ring_sizes = None

    def find_neighbours(self, i, j):
        row = self.rows[i]
        neighbours = [row[j - 1], row[(j + 1) % len(row)]]
        for other in i - 1, i + 1:
            turn = j / len(row)
            if not 0 <= other < len(self.rows):
                other, turn = 2 * i - other, turn + 0.5
            adjacent = self.rows[other]
            nearest = int(turn * len(adjacent) + 0.5 + 1e-9)
            neighbours += [adjacent[(nearest + step) % len(adjacent)] for step in (-1, 0, 1)]
        return neighbours

    def compute_maps(self, ra_rad, dec_rad, targets=slice(None)):
        """N, Q, R and S everywhere, and T and U at the target points."""
        # Sorting improves branch prediction.
        order = np.lexsort((ra_rad, np.round(dec_rad, 1)))
        n = count_rings(self.points, to_vectors(ra_rad, dec_rad)[order], self.scales)
        q = np.empty(n.shape, np.float32)
        for row in self.rows:
            low = n[row].min(axis=0)
            counts = low + np.arange((n[row] - low).max() + 1)[:, None]
            tails = np.maximum(poisson.sf(counts - 1, n[row].mean(axis=0)), 1e-11)
            q[row] = -np.log10(np.take_along_axis(tails, n[row] - low, axis=0))
        flat = (12 * q + sum(q[self.neighbours[:, k]] for k in range(8))) / 20
        r = np.empty_like(flat)
        r[:, 1:-1] = (flat[:, :-2] + 4 * flat[:, 1:-1] + flat[:, 2:]) / 6
        r[:, 0], r[:, -1] = (2 * flat[:, 0] + flat[:, 1]) / 3, (2 * flat[:, -1] + flat[:, -2]) / 3
        s = np.where(r >= [compute_threshold(column) for column in r.T], r, 0)
        if self.ring_sizes is None:
            self.ring_sizes = count_rings(self.points, self.points, self.scales)
        t = remap(self.points, self.points[targets], s / np.maximum(self.ring_sizes, 1))
        return {"N": n, "Q": q, "R": r, "S": s, "T": t, "U": t[:, 1:].sum(axis=1)}

    def segment(self, u, beta):
        u_min = u[u > 0].min()
        v = np.where(u >= u_min + beta * (compute_threshold(u) - u_min), u, 0)
        return np.median(np.column_stack([v, v[self.neighbours]]), axis=1)

    def find_clusters(self, v):
        """The points of each cluster."""
        first, second = np.repeat(np.arange(len(v)), 8), self.neighbours.ravel()
        joined = (v[first] > 0) & (v[second] > 0)
        graph = coo_array((np.ones(joined.sum()), (first[joined], second[joined])), (len(v),) * 2)
        _, labels = connected_components(graph, directed=False)
        return [np.flatnonzero(labels == label) for label in np.unique(labels[v > 0])]
