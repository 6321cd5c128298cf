from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from matplotlib.projections.geo import HammerAxes

from skysift.errors import UserError
from skysift.events.table import Events
from skysift.output.background_checks import check_background
from skysift.plotting.close_up import CloseUpBuilder
from skysift.plotting.colored_map import ColoredMap
from skysift.plotting.projection import get_projection
from skysift.plotting.search_report import generate_figures
from skysift.plotting.unobserved_sky import UnobservedSky
from skysift.sky.geometry import compute_separation_rad
from skysift.sky.healpix import FRAMES, compute_pixel_centres, get_pixel_index


@pytest.mark.parametrize("frame", FRAMES)
def test_the_projection_is_hammers_with_longitude_rising_leftwards(result, frame):
    events = result.events
    coordinates = SkyCoord(events.ra_deg, events.dec_deg, unit="deg")
    lon, lat = events.ra_rad - np.pi, events.dec_rad
    if frame == "galactic":
        lon, lat = coordinates.galactic.l.wrap_at("180d").rad, coordinates.galactic.b.rad
    expected = HammerAxes.HammerTransform(75).transform(np.column_stack([-lon, lat])) / np.sqrt(2)
    actual = get_projection(frame).project(events.ra_rad, events.dec_rad)
    np.testing.assert_allclose(np.column_stack(actual), expected, atol=1e-6)


@pytest.mark.parametrize("frame", FRAMES)
def test_raster_directions_invert_the_projection(frame):
    projection = get_projection(frame)
    x, y = np.meshgrid(*projection.grid)
    inside = x**2 / 4 + y**2 < 0.999
    actual = projection.project(*(angles[inside][::97] for angles in projection.directions))
    np.testing.assert_allclose(actual, [x[inside][::97], y[inside][::97]], atol=1e-7)


def test_every_figure_has_blind_and_model_caveats(result):
    initial_parameters = dict(mpl.rcParams)
    for name, figure in generate_figures(result, check_background(result)):
        text = " ".join(item.get_text() for item in figure.texts)
        assert "BLIND" in text and "assumes this model" in " ".join(text.split()), name
    assert dict(mpl.rcParams) == initial_parameters


def test_clusters_are_coloured_by_significance(result):
    image = result.plot_sky().axes[0].images[0].get_array()

    def get_brightness(ra_deg, dec_deg):
        distance = compute_separation_rad(
            *get_projection("equatorial").directions, *np.radians([ra_deg, dec_deg])
        )
        return image[np.unravel_index(distance.argmin(), distance.shape)][:3].mean()

    assert get_brightness(40, -45) < get_brightness(3, 0) < get_brightness(180, 0) == 255
    assert get_brightness(180, 60) == 205


def test_empty_hemisphere_is_unobserved_but_sparse_gaps_are_not(result):
    scrambled = replace(result, model=None, expectation=None)
    is_unobserved = UnobservedSky(scrambled).contains(np.zeros(3), np.radians([-89.9, 29, 32]))
    assert is_unobserved.tolist() == [False, False, True]
    sparse_events = Events(np.linspace(0, 350, 20), np.linspace(-60, 60, 20))
    assert not UnobservedSky(replace(scrambled, events=sparse_events))


@pytest.mark.parametrize("centre", [(359.0, 0.0), (10.0, -89.0)])
def test_close_up_offsets_match_astropy(result, centre):
    candidate = replace(result.candidates[2], ra_deg=centre[0], dec_deg=centre[1], radius_deg=15.0)
    close_up = CloseUpBuilder(result).build(candidate)
    coordinates = SkyCoord(result.events.ra_deg, result.events.dec_deg, unit="deg")
    origin = SkyCoord(*centre, unit="deg")
    angle = origin.position_angle(coordinates).rad
    offsets = (origin.separation(coordinates).deg * [np.sin(angle), np.cos(angle)]).T
    np.testing.assert_allclose(
        close_up.event_offsets, offsets[abs(offsets).max(axis=1) <= 30], atol=1e-3
    )


def test_a_close_up_outlines_its_cluster(result):
    (outline,) = CloseUpBuilder(result).build(result.candidates[0]).outlines
    np.testing.assert_allclose(np.hypot(*outline.T), 20, atol=2)


def test_downsampling_preserves_the_maximum():
    values = np.zeros(12 * 64**2)
    values[12345] = 7
    coarse = ColoredMap.from_maps({"TS": values}).downsample(8).values
    assert (
        coarse[get_pixel_index(8, *(item[12345] for item in compute_pixel_centres(64)))]
        == coarse.sum()
        == 7
    )


def test_checks_accept_correct_background_and_reject_wrong_one(result):
    ra, dec, time = check_background(result)
    assert ra.pearson_test and dec.pearson_test and not (ra.has_failed or dec.has_failed)
    assert time.observed.sum() == len(result.events)
    tilted = result.expectation * np.outer(np.linspace(0.4, 1.9, 720), [0.3, 0.7])
    ra, dec, _ = check_background(replace(result, expectation=tilted))
    assert ra.has_failed and dec.has_failed and "depart" in ra.describe()


def test_unknown_view_frame_rank_or_method_is_refused(result):
    for plot, arguments in [
        (result.plot_sky, ["em"]),
        (result.plot_sky, ["multiscale", "ecliptic"]),
        (result.plot_candidate, [0]),
        (result.plot_candidate, [4]),
        (result.plot_null, ["cone"]),
        (result.plot_null, ["em"]),
        (result.plot_curve, ["multiscale"]),
    ]:
        with pytest.raises(UserError):
            plot(*arguments)


def test_a_notebook_shows_results_and_figures(result):
    html = result._repr_html_()
    assert "BLIND" in html and "data:image/png" in html and "<script>" not in html
    assert result.plot_null()._repr_png_().startswith(b"\x89PNG")


def test_dense_close_up_subsamples_events_and_estimates_their_count(result):
    rng = np.random.default_rng(2)
    dense_events = Events(rng.uniform(31, 51, 200_000), rng.uniform(-10, 10, 200_000))
    candidate = replace(result.candidates[2], dec_deg=0.0, radius_deg=2.5)
    close_up = CloseUpBuilder(replace(result, events=dense_events)).build(candidate)
    assert len(close_up.event_offsets) == 2500 and "2,500 of about" in close_up.describe_events()
    assert close_up.event_count == pytest.approx(50_000, rel=0.03)
