import numpy as np
import pytest

from skysift.events.table import Events, Sample
from skysift.methods.base import Candidate, Findings
from skysift.results.search import MethodResult, PValueEstimate, Result, SurvivalCurve
from skysift.sky.geometry import compute_separation_rad
from skysift.sky.healpix import compute_pixel_centres
from skysift.sky.shapes import Where

MARKUP = "<script>alert('x')</script> $\\frac{$ é天"


@pytest.fixture(scope="session")
def result():
    """A blind search that assumes a model, with every optional part of a result."""
    rng = np.random.default_rng(1)
    event_count = 2000
    events = Events(
        rng.uniform(0, 360, event_count),
        np.degrees(np.arcsin(rng.uniform(-1, 1, event_count))),
        mjd=rng.uniform(55000, 56000, event_count),
        samples=(Sample(MARKUP, "ab" * 32, columns={"ra": MARKUP}),),
    ).within(Where("dec < 30"))
    expectation = np.diff(np.sin(np.radians(np.linspace(-90, 30, 481))))
    expectation = np.r_[expectation * len(events) / 1.5, np.zeros(240)][:, None]

    centres = compute_pixel_centres(32)
    first_distance_deg, second_distance_deg = (
        np.degrees(compute_separation_rad(*centres, *np.radians(centre_deg)))
        for centre_deg in ([40, -45], [359, 0])
    )
    maps = {
        "U": (30 * np.exp(-((first_distance_deg / 20) ** 2))).astype(np.float32),
        "CLUSTERS_0.75": ((first_distance_deg < 20) + 2 * (second_distance_deg < 8)).astype(
            np.int32
        ),
    }
    cluster_details = {
        "points": 5000,
        "area_deg2": 1244.0,
        "excess": 61.5,
        "excess_per_deg2": 0.0494,
    }
    cluster_fields = {"method": "multiscale", "channel": "beta 0.75", "details": cluster_details}
    candidates = [
        Candidate(**cluster_fields, score=5000.0, ra_deg=40.0, dec_deg=-45.0, n_observed=121.0,
                  n_expected=59.5, outline=("CLUSTERS_0.75", 1),
                  p_pre=2e-6, p_post=1 / 1001, group=1),
        Candidate(**cluster_fields, score=800.0, ra_deg=359.0, dec_deg=0.0,
                  outline=("CLUSTERS_0.75", 2),
                  p_pre=0.2, p_post=0.4, group=2),
        Candidate("em", MARKUP, 9.5, 41.0, -44.0, 12.3, 2.0, 3.0, {"name": MARKUP, "path": [[1]]},
                  p_pre=0.3, p_post=0.6, group=1),
        Candidate("em", "nowhere", 1.0, p_pre=0.9, p_post=1.0),
    ]  # fmt: skip
    values = np.linspace(0, 6, 30)
    survival = np.floor(10.0**-values * 1000) / 1000
    null = SurvivalCurve(MARKUP, 5.5, values, survival, np.where(values > 1, 10.0**-values, np.nan))
    columns = {"membership": rng.random(len(events)), MARKUP: rng.random(len(events))}
    curve = {"angle_deg": values + 1, "pairs": values**2, "expected": values**2 + 2}
    curve["scatter"] = values
    methods = [
        MethodResult("multiscale", 1 / 1001, Findings(candidates[:2], maps), [null]),
        MethodResult("em", 0.3, Findings(candidates[2:], {}, columns, curve, [MARKUP]), []),
    ]
    tail = PValueEstimate(4e-6, 1e-6, 2e-5)
    return Result(
        events, 1000, 2**63 + 1, 0, tail, None, candidates, methods, null,
        blind=True, background=[MARKUP], model=f"exposure {MARKUP}", notes=["A note."],
        provenance={"version": "0.1.0", "settings": {"name": MARKUP}, "inputs": [{"x": 1}]},
        expectation=expectation,
    )  # fmt: skip


@pytest.fixture(scope="session")
def result_directory(result, tmp_path_factory):
    directory = tmp_path_factory.mktemp("result")
    result.save(directory)
    return directory
