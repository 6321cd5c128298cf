import astropy.units as u
import numpy as np
import pytest
from scipy.stats import chisquare, kstest

from skysift.errors import ConfigurationError, UserError
from skysift.events.maps.write import write_map
from skysift.models import (
    BoxSource,
    CatalogSource,
    DiscSource,
    GaussianSource,
    MapSource,
    PointSource,
    SwarmSource,
)
from skysift.sky.geometry import apply_offset, compute_separation_rad, to_galactic
from skysift.sky.healpix import compute_pixel_centres, get_pixel_index

CENTRES = [(40, -45), (0, 10), (123, 90), (359.9, -89.5)]


def draw_directions(model, count=4000):
    return model.draw(count, np.random.default_rng(1))


def draw_distances_deg(model):
    directions = draw_directions(model)
    assert np.all((directions[0] >= 0) & (directions[0] < 2 * np.pi))
    return np.degrees(compute_separation_rad(*directions, *np.radians([model.ra, model.dec])))


def assert_draws_follow_density(directions, evaluate):
    """Compare counts in coarse pixels with the density, integrated over their fine pixels."""
    centres = compute_pixel_centres(128)
    probabilities = np.bincount(get_pixel_index(4, *centres), evaluate(*centres))
    probabilities *= 4 * np.pi / len(centres[0])
    assert probabilities.sum() == pytest.approx(1, abs=0.01)
    counts = np.bincount(get_pixel_index(4, *directions), minlength=len(probabilities))
    expected = probabilities / probabilities.sum() * counts.sum()
    is_populated = expected > 10
    assert counts[~is_populated].sum() < 2 * expected[~is_populated].sum() + 5
    counts, expected = counts[is_populated], expected[is_populated]
    assert chisquare(counts, expected * counts.sum() / expected.sum()).pvalue > 0.001


@pytest.fixture
def catalog(tmp_path):
    (tmp_path / "two.csv").write_text("name,ra,dec\na,10,-20\nb,200,30\n")
    return CatalogSource(tmp_path / "two.csv")


@pytest.mark.parametrize(
    "model",
    [
        GaussianSource(40, -45, 10),
        GaussianSource(-10, 90, 70),
        DiscSource(359, -80, 30),
        DiscSource(10, 20, 120),
        BoxSource(5, 70, 80, 30),
        BoxSource(100, -20, 300, 150),
        SwarmSource(40, -45, 50, 50),
    ],
    ids=repr,
)
def test_draws_follow_the_density(model):
    assert_draws_follow_density(draw_directions(model), model.evaluate)


def test_map_draws_follow_the_density(tmp_path):
    latitude = to_galactic(*compute_pixel_centres(16))[1]
    write_map(tmp_path / "plane.fits", {"flux": 7 * np.exp(-5 * latitude**2)}, {})
    model = MapSource(tmp_path / "plane.fits")
    assert_draws_follow_density(draw_directions(model), model.evaluate)


def test_smeared_draws_follow_the_convolved_density(catalog):
    for model in PointSource(40, -45), GaussianSource(40, -45, 8), catalog:
        offsets = np.random.default_rng(2).normal(0, 0.2, (2, 4000))
        directions = apply_offset(*draw_directions(model), *offsets)
        assert_draws_follow_density(directions, lambda *at, m=model: m.evaluate(*at, 0.2))


def test_point_density_is_a_delta_function():
    density = PointSource(-10, 20).evaluate(np.radians([350, 350.001]), np.radians(20))
    assert density.tolist() == [np.inf, 0]


@pytest.mark.parametrize(("ra", "dec"), CENTRES)
def test_radial_profiles_are_independent_of_the_centre(ra, dec):
    assert draw_distances_deg(PointSource(ra, dec)).max() < 1e-9
    assert kstest(draw_distances_deg(GaussianSource(ra, dec, 3)), "rayleigh", (0, 3)).pvalue > 0.01
    cap = 1 - np.cos(np.radians(draw_distances_deg(DiscSource(ra, dec, 100))))
    assert kstest(cap / (1 - np.cos(np.radians(100))), "uniform").pvalue > 0.01
    distances = [draw_distances_deg(BoxSource(*centre, 30, 6)) for centre in ((ra, dec), (0, 0))]
    np.testing.assert_allclose(*distances, atol=1e-9)


def test_equatorial_box_is_uniform_in_ra_and_sin_dec():
    ra, dec = draw_directions(BoxSource(100, 0, width=30, height=120))
    assert kstest(np.degrees(ra), "uniform", (85, 30)).pvalue > 0.01
    assert kstest(np.sin(dec) / np.sin(np.radians(60)), "uniform", (-1, 2)).pvalue > 0.01


def test_swarm_positions_are_fixed_within_a_realization_only():
    swarm, rng = SwarmSource(40, -45, 30, 30, sources=7), np.random.default_rng(1)
    first, second = swarm.draw_realization(rng), swarm.draw_realization(rng)
    assert len({*first.draw(200, rng)[0], *first.draw(200, rng)[0]}) == 7
    assert not set(first.draw(200, rng)[0]) & set(second.draw(200, rng)[0])


def test_catalog_draws_are_at_its_positions(catalog):
    assert set(np.degrees(draw_directions(catalog)[1]).round(6)) == {-20, 30}


def test_map_without_a_frame_names_the_model_parameter(tmp_path):
    from astropy.io import fits

    write_map(tmp_path / "map.fits", {"flux": np.ones(12)}, {})
    fits.delval(tmp_path / "map.fits", "COORDSYS", ext=1)
    with pytest.raises(UserError, match="frame=") as error:
        draw_directions(MapSource(tmp_path / "map.fits"))
    assert "map_frame" not in str(error.value)


def test_parameters_accept_quantities():
    assert GaussianSource(2 * u.hourangle, 0 * u.rad, 30 * u.arcmin).sigma == pytest.approx(0.5)
    with pytest.raises(ConfigurationError, match="convertible to deg"):
        PointSource(1 * u.TeV, 0)
