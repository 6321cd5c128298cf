import pickle

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from astropy_healpix import HEALPix
from mocpy import MOC

import skysift
from skysift.background.choose import make_background
from skysift.errors import UserError
from skysift.events.maps.read import read_map
from skysift.events.maps.write import write_map
from skysift.events.masks import read_region
from skysift.methods.multiscale import Multiscale
from skysift.sky import multi_order
from skysift.sky.healpix import compute_pixel_centres

RNG = np.random.default_rng(1)
RA, DEC = RNG.uniform(0, 2 * np.pi, 20_000), np.arcsin(RNG.uniform(-1, 1, 20_000))
POINTS = SkyCoord(RA, DEC, unit="rad")
VALUES = np.arange(1.0, 193)
SKY_DEG2 = 41252.96


def save(path, columns, **cards):
    hdu = fits.BinTableHDU.from_columns([fits.Column(n, f, array=a) for n, f, a in columns])
    hdu.header.update({"ORDERING": "RING", "NSIDE": 4, "COORDSYS": "C", **cards})
    hdu.writeto(path)
    return path


def test_a_written_map_reads_back_with_its_header(tmp_path):
    header = {"INPUT": "événements\n" + "x" * 100, "P": 0.5, "LONG_KEYWORD": 2, "S": np.inf}
    write_map(tmp_path / "m.fits", {"U": VALUES, "CLUSTER": np.arange(192) % 3}, header)
    sky = read_map(tmp_path / "m.fits", frame="galactic")
    assert (sky.values == VALUES).all()
    assert (sky.frame, sky.nside, sky.header["LONG_KEYWORD"]) == ("equatorial", 4, 2)
    assert sky.header["INPUT"].encode().decode("unicode_escape") == header["INPUT"]
    assert read_map(f"{tmp_path}/m.fits:cluster").values.max() == 2


def test_nested_maps_with_vector_cells(tmp_path):
    nested = VALUES[HEALPix(4).nested_to_ring(np.arange(192))].reshape(-1, 16)
    sky = read_map(save(tmp_path / "m.fits", [("T", "16E", nested)], ORDERING="NESTED"))
    assert (sky.values == VALUES).all()


def test_partial_maps_and_unseen_pixels(tmp_path):
    columns = [("PIXEL", "J", [7, 3, 9, 11]), ("SIGNAL", "E", [2, 5, -1.6375e30, np.nan])]
    sky = read_map(save(tmp_path / "m.fits", columns, INDXSCHM="EXPLICIT", COORDSYS="G"))
    assert (sky.frame, sky.values[3], sky.values[7], sky.values.sum()) == ("galactic", 5, 2, 7)


@pytest.mark.parametrize(
    ("cards", "size", "message"),
    [
        ({"COORDSYS": ""}, 192, "map_frame"),
        ({"COORDSYS": "E"}, 192, "rotate"),
        ({"ORDERING": "SPIRAL"}, 192, "expected RING"),
        ({"ORDERING": "NUNIQ"}, 192, "not integers"),
        ({"ORDERING": "RANGE", "MOCDIM": "TIME.SPACE"}, 192, "MOCDIM"),
        ({"INDXSCHM": "SPARSE"}, 192, "INDXSCHM"),
        ({"NSIDE": 8192}, 192, "limit"),
        ({}, 100, "100 pixels"),
        ({"NSIDE": 2}, 192, "one value for each pixel"),
    ],
)
def test_unusable_maps_are_refused(tmp_path, cards, size, message):
    with pytest.raises(UserError, match=message):
        read_map(save(tmp_path / "m.fits", [("T", "D", VALUES[:size])], **cards))


def test_the_fermi_exposure_cube(data):
    sky = read_map(data / "fermi_2fhl/fermi_2fhl_exposure_cube_hpx.fits.gz", "galactic")
    assert "ENERGY1," in sky.description
    # The orbit gives the north celestial pole the most exposure.
    assert sky.at(0, np.pi / 2) > 1.3 * sky.at(np.linspace(0, 6, 20), 0).mean()


@pytest.mark.parametrize("is_v1", [False, True], ids=["RANGE", "NUNIQ"])
def test_moc_region_equals_mocpy_at_any_order(tmp_path, is_v1):
    moc = MOC.from_cone(lon=50 * u.deg, lat=10 * u.deg, radius=25 * u.deg, max_depth=8)
    moc += MOC.from_lonlat(POINTS.ra[:500], POINTS.dec[:500], max_norder=29)
    moc.save(tmp_path / "moc.fits", v1_compatible=is_v1)
    region = pickle.loads(pickle.dumps(read_region(tmp_path / "moc.fits")))
    np.testing.assert_equal(region.contains(RA, DEC), moc.contains_skycoords(POINTS))
    assert region.contains(RA[:500], DEC[:500]).all()
    assert not region.contains(RA[:500] + 1e-6, DEC[:500]).all()


def make_random_cells(rng, max_order):
    """Orders and pixels of a random partition of 80% of the cells, shuffled."""
    cells, pending = [], [(0, pixel) for pixel in range(12)]
    while pending:
        order, pixel = pending.pop()
        if order < max_order and rng.random() < 0.6:
            pending += [(order + 1, 4 * pixel + child) for child in range(4)]
        elif rng.random() < 0.8:
            cells.append((order, pixel))
    return rng.permutation(cells).T


@pytest.mark.parametrize("flat_order", [0, 2, 4])
@pytest.mark.parametrize("name", ["PROBDENSITY", "PROB", "T/density", "T/per-pixel"])
def test_multi_order_map_equals_mean_of_descendants(tmp_path, monkeypatch, flat_order, name):
    monkeypatch.setattr(multi_order, "MAX_FLAT_ORDER", flat_order)
    rng = np.random.default_rng(flat_order)
    orders, pixels = make_random_cells(rng, 4)
    density, expected = rng.random(len(pixels)), np.zeros(12 * 4**4)
    for order, pixel, value in zip(orders, pixels, density, strict=True):
        expected.reshape(12 * 4**order, -1)[pixel] = value
    stored = density * (1 if "dens" in name.lower() else np.pi / 3 / 4**orders)
    columns = [("UNIQ", "K", 4 * 4**orders + pixels), (name.split("/")[0], "D", stored)]
    sky = read_map(f"{save(tmp_path / 'm.fits', columns, ORDERING='NUNIQ')}:{name}")
    ring = HEALPix(2**flat_order).nested_to_ring(np.arange(12 * 4**flat_order))
    np.testing.assert_allclose(sky.values[ring], expected.reshape(len(ring), -1).mean(axis=1))
    assert ("averaged to nside" in sky.description) == (flat_order < 4)


def test_multi_order_values_of_unknown_kind_are_a_region_but_no_density(tmp_path):
    path = save(tmp_path / "m.fits", [("UNIQ", "K", [4, 20]), ("T", "D", [3, 5])], ORDERING="NUNIQ")
    expected = HEALPix(2, "nested").lonlat_to_healpix(POINTS.ra, POINTS.dec) == 4
    np.testing.assert_equal(read_region(f"{path}:5").contains(RA, DEC), expected)
    with pytest.raises(UserError, match="per solid angle or per pixel"):
        read_map(path)


@pytest.mark.parametrize(
    ("uniq", "message"), [([4, 16], "overlap"), ([3], "lowest valid"), ([], "no pixels")]
)
def test_invalid_moc_is_refused(tmp_path, uniq, message):
    with pytest.raises(UserError, match=message):
        read_region(save(tmp_path / "m.fits", [("UNIQ", "K", uniq)], ORDERING="NUNIQ"))


@pytest.mark.parametrize("ordering", ["ring", "nested"])
@pytest.mark.parametrize("nside", [64, 2**20])
def test_explicit_map_of_any_nside_holds_its_pixels(tmp_path, ordering, nside):
    pixels = HEALPix(nside, ordering).lonlat_to_healpix(POINTS.ra, POINTS.dec)
    columns = [("PIXEL", "K", np.unique(pixels[:99])), ("T", "E", np.ones(99))]
    region = read_region(save(tmp_path / "m.fits", columns, ORDERING=ordering, NSIDE=nside))
    np.testing.assert_equal(region.contains(RA, DEC), np.isin(pixels, pixels[:99]))


def test_array_needs_a_frame_and_if_nested_its_ordering(tmp_path):
    path, values = tmp_path / "m.npy", np.cos(compute_pixel_centres(16)[1]) ** 20
    np.save(path, values)
    with pytest.raises(UserError, match="names no frame"):
        read_map(path)
    assert read_map(path, "galactic").to_dict() == read_map(f"{path}:galactic").to_dict()
    np.testing.assert_equal(read_map(path, "galactic").values, values)
    np.save(path, values[HEALPix(16).nested_to_ring(np.arange(values.size))])
    with pytest.raises(UserError, match="smoother in NESTED"):
        read_map(path, "galactic")
    np.testing.assert_equal(read_map(f"{path}:nested/galactic").values, values)


def save_image(path, image, axes, scale_deg, centre=(0, 0), reference_x=None, **cards):
    wcs = WCS(naxis=2)
    height, width = image.shape[-2:]
    wcs.wcs.ctype, wcs.wcs.cdelt, wcs.wcs.crval = axes.split(), [-scale_deg, scale_deg], centre
    wcs.wcs.crpix = [reference_x or (width + 1) / 2, (height + 1) / 2]
    header = wcs.to_header()
    header.update(cards)
    fits.writeto(path, image, header)
    return WCS(header)


@pytest.mark.parametrize(
    ("axes", "scale_deg", "centre", "cards"),
    [
        ("RA---TAN DEC--TAN", 0.01, (359.9, 22), {}),
        ("RA---SIN DEC--SIN", 1, (10, -85), {}),
        ("RA---TAN DEC--TAN", 0.1, (80, 5), {"RADESYS": "FK4", "EQUINOX": 1950}),
        ("DEC--TAN RA---TAN", 0.1, (5, 80), {}),
        ("GLON-CAR GLAT-CAR", 0.5, (0, 0), {}),
        ("GLON-AIT GLAT-AIT", 9, (0, 0), {}),
    ],
)
def test_image_has_its_values_at_its_pixel_centres(tmp_path, axes, scale_deg, centre, cards):
    cube = RNG.integers(1, 100, (2, 20, 40)).astype(np.int16)
    wcs = save_image(tmp_path / "m.fits", cube, axes, scale_deg, centre, **cards)
    y, x = np.mgrid[-2:22, -2:42]
    points = wcs.pixel_to_world(x, y).icrs
    is_valid = np.isfinite(points.ra.rad)
    sky = read_region(f"{tmp_path}/m.fits:2={cube[1, 10, 20]}").map
    actual = sky.at(points.ra.rad[is_valid], points.dec.rad[is_valid])
    assert np.mean(actual == np.pad(cube[1], 2)[is_valid]) > (0.99 if "AIT" in axes else 0.9999)


@pytest.mark.parametrize("reference_x", [None, 0.5])
def test_counts_image_is_divided_by_solid_angle(tmp_path, reference_x):
    counts = np.diff(np.sin(np.radians(np.linspace(-90, 90, 19))))[:, None] * np.ones(36)
    path = tmp_path / "m.fits"
    save_image(path, counts, "RA---CAR DEC--CAR", 10, reference_x=reference_x)
    with pytest.raises(UserError, match="per solid angle or per pixel"):
        read_map(path)
    fits.setval(path, "BUNIT", value="counts")
    np.testing.assert_allclose(read_map(path).values, 1 / np.radians(10), rtol=0.005)
    assert np.ptp(read_map(f"{path}:density").values) == pytest.approx(np.ptp(counts))


def test_image_with_rows_centred_on_the_poles_is_read(tmp_path):
    edges = np.radians(np.arange(-95, 96, 10).clip(-90, 90))
    counts = np.diff(np.sin(edges))[:, None] * np.ones(36)
    save_image(tmp_path / "m.fits", counts, "GLON-CAR GLAT-CAR", 10, BUNIT="counts")
    np.testing.assert_allclose(read_map(tmp_path / "m.fits").values, 1 / np.radians(10), rtol=0.05)


def test_credible_region_holds_the_densest_pixels(tmp_path):
    path = save(tmp_path / "m.fits", [("PROB", "D", VALUES / VALUES.sum())])
    # The pixels from 136 up are the fewest that hold half of the sum.
    np.testing.assert_equal(read_region(f"{path}:PROB=50%").map.values, VALUES >= 136)
    with pytest.raises(UserError, match="state a credible level"):
        read_region(path)
    with pytest.raises(UserError, match="at most 100%"):
        read_region(f"{path}:150%")


@pytest.mark.parametrize("name", ["moc_range.fits", "moc_nuniq.fits"])
def test_moc_cases_cover_their_disc(cases, name):
    is_inside = read_region(cases / name).contains(RA, DEC)
    distance_deg = POINTS.separation(SkyCoord(50, 10, unit="deg")).deg
    assert is_inside[distance_deg < 25].all()
    assert not is_inside[distance_deg > 32].any()


def test_multi_order_case_is_uniform(cases):
    np.testing.assert_allclose(read_map(cases / "multiorder_map.fits").values, 1 / (4 * np.pi))


def test_extension_is_selected_by_name_and_reported(cases):
    path = cases / "two_map_extensions.fits"
    for suffix, name, first_value in ("", "FIRST", 1), (":second", "SECOND", 2):
        sky = read_map(f"{path}{suffix}")
        assert f"extension {name}" in sky.description
        assert sky.values[0] == first_value
    assert read_region(f"{path}:SECOND/V=3").map.values[1] == 3
    with pytest.raises(UserError, match="no map 'THIRD'; it has FIRST, SECOND"):
        read_map(f"{path}:THIRD")


@pytest.mark.parametrize(
    ("name", "pixel_count", "total"),
    [
        ("transients/bayestar.multiorder.fits", 786_432, 786_432 / (4 * np.pi)),
        ("galactic/fermi_galactic_emission.npy:galactic", 196_608, 0.7670109),
        ("fermi_2fhl/fermi_2fhl_exposure_cube_hpx.fits.gz:ENERGY1/galactic", 12_288, 3.674130e15),
    ],
)
def test_public_maps_have_their_size_and_sum(data, name, pixel_count, total):
    sky = read_map(f"{data}/{name}")
    assert (sky.values.size, sky.values.sum()) == (pixel_count, pytest.approx(total))


def test_galactic_emission_peaks_at_the_galactic_centre(data):
    sky = read_map(data / "galactic/fermi_galactic_emission.npy", "galactic")
    assert sky.at(*np.radians([266.4, -28.94])) > 20 * sky.values.mean()


def test_gw190814_has_its_published_credible_area(data):
    region = read_region(f"{data}/transients/S190814bv_5_LALInference.v1.fits.gz:90%")
    assert region.map.values.size == 12_582_912
    assert region.map.values.mean() * SKY_DEG2 == pytest.approx(23, abs=0.5)
    assert region.contains(*np.radians([12.8, -25.2]))


def test_array_serves_as_mask_background_and_follow_up_region(tmp_path):
    path = tmp_path / "north.npy"
    np.save(path, compute_pixel_centres(8)[1] > 0)
    events = {"ra_deg": POINTS.ra.deg[:300], "dec_deg": POINTS.dec.deg[:300]}
    south = skysift.read_events(events, masks=[path], map_frame="galactic")
    assert SkyCoord(south.ra_deg, south.dec_deg, unit="deg").galactic.b.deg.max() < 10
    dataset = skysift.Dataset(events, background_map=path, map_frame="galactic")
    assert dataset.background_model.at(*np.radians([192.9, 27.1])) == 1
    method = Multiscale(region=str(path), spacing=2)
    method.bind(make_background(skysift.Dataset(events, map_frame="galactic")))
    with pytest.raises(UserError, match="names no frame"):
        method.bind(make_background(skysift.Dataset(events)))
