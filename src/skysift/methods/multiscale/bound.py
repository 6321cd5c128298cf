"""The multiscale search, bound to a background."""

from collections.abc import Iterator

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.background.batch import EventBatch
from skysift.errors import ConfigurationError
from skysift.events.masks import read_region
from skysift.methods.base import BoundMethod, Candidate, Findings
from skysift.methods.multiscale import Multiscale
from skysift.methods.multiscale.clusters import Clusters, find_clusters
from skysift.methods.multiscale.origin import check_independent_events
from skysift.methods.multiscale.pipeline import Pipeline
from skysift.sky.geometry import SQUARE_DEGREES_PER_STERADIAN, to_unit_vectors
from skysift.sky.harmonics import synthesize_healpix
from skysift.sky.healpix import compute_pixel_centres
from skysift.sky.raster import FINE_COLUMNS, expand_columns, get_cell_centres

_CANDIDATES_PER_CHANNEL = 10


class BoundMultiscale(BoundMethod):
    def __init__(self, settings: Multiscale, background: Background) -> None:
        self._settings, self._background = settings, background
        map_frame = background.dataset.map_frame
        region = None if settings.region is None else read_region(settings.region, map_frame)
        header = getattr(region, "header", {})
        check_independent_events(header, background.events, str(settings.region))
        self._pipeline = Pipeline(background, settings.spacing)
        grid = self._grid = self._pipeline.grid
        self._inside = None if region is None else region.contains(grid.ra_rad, grid.dec_rad)
        if self._inside is not None and not self._inside.any():
            raise ConfigurationError(f"the region {settings.region} contains no grid point")
        # The peak is independent of beta, so it is one channel, outlined at the highest beta.
        self._hypotheses = [
            (metric, beta)
            for metric in settings.metric or (("size",) if region is None else ("top",))
            for beta in (settings.beta[-1:] if metric == "peak" else settings.beta)
        ]
        self.channels = [m if m == "peak" else f"{m} beta={beta:g}" for m, beta in self._hypotheses]
        if background.keeps_declination:
            self.needs = np.argsort(background.events.dec_deg, kind="stable")

    def score(self, batch: EventBatch) -> Floats:
        scores = np.empty((len(batch), len(self.channels)))
        for out, ra_rad, dec_rad in zip(scores, batch.ra_rad, batch.dec_rad, strict=True):
            clusters = self._find_clusters(self._pipeline.compute_u_coefficients(ra_rad, dec_rad))
            out[:] = [clusters[b].compute_scores(m).max(initial=0) for m, b in self._hypotheses]
        return scores

    def examine(self, batch: EventBatch) -> Findings:
        coefficients = self._pipeline.compute_u_coefficients(batch.ra_rad[0], batch.dec_rad[0])
        nside = 128 if self._settings.spacing >= 0.5 else 256
        u = synthesize_healpix(coefficients, self._pipeline.transform.lmax, nside)
        maps: dict[str, Floats] = {"U": np.maximum(u, 0).astype(np.float32)}
        point_of_pixel = self._grid.nearest(*compute_pixel_centres(nside))
        totals = self._sum_by_point(batch)
        candidates: list[Candidate] = []
        for beta, clusters in self._find_clusters(coefficients).items():
            # Numbered from 1, the largest first.
            numbers = 1 + np.argsort(np.argsort(-clusters.compute_scores("size"), kind="stable"))
            numbered = np.zeros(len(self._grid), np.int32)
            numbered[clusters.points] = numbers[clusters.labels]
            maps[_format_map_name(beta)] = numbered[point_of_pixel]
            candidates += self._iter_candidates(beta, clusters, numbers, totals)
        return Findings(candidates, maps)

    def _find_clusters(self, coefficients: Floats) -> dict[float, Clusters]:
        betas, u = self._settings.beta, self._pipeline.synthesize(coefficients)
        by_beta = find_clusters(u, self._grid.neighbours, betas)
        if self._inside is not None:
            by_beta = [clusters.select_inside(self._inside) for clusters in by_beta]
        return dict(zip(betas, by_beta, strict=True))

    def _sum_by_point(self, batch: EventBatch) -> Floats:
        """The observed events, expected events and area of each grid point."""
        grid = self._grid
        observed = np.bincount(grid.nearest(batch.ra_rad[0], batch.dec_rad[0]), minlength=len(grid))
        counts = self._background.density().counts()
        cells = grid.nearest(*np.meshgrid(*get_cell_centres(FINE_COLUMNS)))
        fine = np.broadcast_to(expand_columns(counts, FINE_COLUMNS), cells.shape)
        expected = np.bincount(cells.ravel(), fine.ravel(), len(grid))
        area_deg2 = grid.point_area_sr[grid.row] * SQUARE_DEGREES_PER_STERADIAN
        return np.array([observed, expected * counts.shape[1] / FINE_COLUMNS, area_deg2])

    def _find_centre(self, points: Ints, v: Floats) -> int:
        """Return the point nearest to the centroid weighted by V, which is robust to filaments."""
        vectors = to_unit_vectors(self._grid.ra_rad[points], self._grid.dec_rad[points])
        return points[(vectors @ ((v - v.min()) ** 2 @ vectors)).argmax()]

    def _iter_candidates(
        self, beta: float, clusters: Clusters, numbers: Ints, totals: Floats
    ) -> Iterator[Candidate]:
        for channel, (metric, channel_beta) in zip(self.channels, self._hypotheses, strict=True):
            if channel_beta != beta:
                continue
            scores = clusters.compute_scores(metric)
            for label in np.argsort(-scores, kind="stable")[:_CANDIDATES_PER_CHANNEL]:
                points = clusters.points[clusters.labels == label]
                peak = points[clusters.u[points].argmax()]
                index = peak if metric == "peak" else self._find_centre(points, clusters.v[points])
                observed, expected, area_deg2 = totals[:, points].sum(axis=1).tolist()
                yield Candidate(
                    method=Multiscale.name,
                    channel=channel,
                    score=float(scores[label]),
                    ra_deg=float(np.degrees(self._grid.ra_rad[index])),
                    dec_deg=float(np.degrees(self._grid.dec_rad[index])),
                    n_observed=round(observed),
                    n_expected=expected,
                    radius_deg=float(np.sqrt(area_deg2 / np.pi)),
                    details={
                        "points": len(points),
                        "area_deg2": area_deg2,
                        "excess": observed - expected,
                        "excess_per_deg2": (observed - expected) / area_deg2,
                        "peak_u": float(clusters.u[peak]),
                    },
                    outline=(_format_map_name(beta), int(numbers[label])),
                )


def _format_map_name(beta: float) -> str:
    return f"CLUSTERS_{beta:g}"
