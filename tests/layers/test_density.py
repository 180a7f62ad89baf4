import re

import numpy as np
import pyproj
import pytest
import shapely
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from dwellgrid.errors import InputError, LimitError
from dwellgrid.grid import Grid
from dwellgrid.layers.vector.bandwidth import candidates_m
from dwellgrid.when import When
from tests.features import DEGREES, FEET, FIJI, NOW, PLANE, layer, lines, saved, scattered, stack_of
from tests.made import CRS, LEFT, TOP, box, counts, raster, square_sums, squares

SQUARE = Grid(CRS, LEFT, TOP, 100.0, 100.0, 80, 80)


def quartic(points, bandwidth_m, grid=PLANE):
    """The textbook estimate at the cells' centres, per km2."""
    x, y = np.meshgrid(*grid.centres(grid.whole))
    px, py = shapely.get_coordinates(points).T
    squared = ((x[..., None] - px) ** 2 + (y[..., None] - py) ** 2) / bandwidth_m**2
    return 3e6 / (np.pi * bandwidth_m**2) * ((1 - squared).clip(0) ** 2).sum(axis=2)


@pytest.mark.parametrize(
    ("bandwidth_m", "tolerance"), [(400, 2e-3), (750, 1e-3), (1000, 1e-2), (4000, 1e-2)]
)
def test_density_is_the_quartic_kernel_and_points_beyond_the_grid_count(
    tmp_path, bandwidth_m, tolerance
):
    points = scattered(np.random.default_rng(0), 1500, inset=-20)
    found = layer(
        tmp_path, {"density": saved(tmp_path / "p.parquet", points), "bandwidth": bandwidth_m}
    )
    expected = quartic(points, bandwidth_m)
    np.testing.assert_allclose(found, expected, atol=tolerance * expected.max())


@pytest.mark.parametrize("grid", [PLANE, DEGREES, FIJI, FEET])
def test_density_keeps_its_total_at_any_bandwidth(tmp_path, grid):
    rng = np.random.default_rng(1)
    points, value = (
        [*scattered(rng, 199, grid), shapely.Point(grid.to_xy(3, 3))],
        rng.normal(2, 2, 200),
    )
    file = saved(tmp_path / "p.parquet", points, grid.crs, value=value)
    radii = [1e-9, 0.3, 0.6, 0.5**0.5, 1, 1.7, 7, 12, 30]
    layers = {
        f"r{n}": {"density": file, "value": "value", "bandwidth": r * grid.resolution_m}
        for n, r in enumerate(radii)
    }
    stack, window = stack_of(tmp_path, layers, grid), grid.whole.padded(80)
    for name in layers:
        total = (stack.field(name, NOW).compute(window) * grid.area_km2(window)).sum()
        assert total == pytest.approx(value.sum(), rel=1e-6)


@pytest.mark.parametrize("bandwidth_m", [250, 1200])
def test_density_is_exactly_zero_beyond_the_kernel(tmp_path, bandwidth_m):
    points = scattered(np.random.default_rng(2), 2)
    file = saved(tmp_path / "p.parquet", points, value=[1e12, 1e-6])
    found = layer(tmp_path, {"density": file, "value": "value", "bandwidth": bandwidth_m})
    np.testing.assert_array_equal(found != 0, quartic(points, bandwidth_m) > 0)


def test_in_degrees_the_kernel_is_round_on_the_ground(tmp_path):
    file = saved(tmp_path / "p.parquet", [shapely.Point(11.01, 61.26)], "EPSG:4326")
    x, y = np.meshgrid(*DEGREES.centres(DEGREES.whole))
    metres = pyproj.Geod(ellps="WGS84").inv(x, y, 0 * x + 11.01, 0 * y + 61.26)[2]
    expected = 3 / (np.pi * 30**2) * (1 - (metres / 30_000) ** 2).clip(0) ** 2
    found = layer(tmp_path, {"density": file, "bandwidth": 30_000}, DEGREES)
    np.testing.assert_allclose(found, expected, atol=0.01 * expected.max())


def test_a_grid_that_reaches_the_pole_keeps_its_total(tmp_path):
    grid = Grid("EPSG:4326", -180.0, 90.0, 2.0, 2.0, 90, 180)
    file = saved(
        tmp_path / "p.parquet", shapely.points([[0, 84], [100, 0], [-50, -60]]), "EPSG:4326"
    )
    found = layer(tmp_path, {"density": file, "bandwidth": 500_000}, grid)
    assert (found * grid.area_km2(grid.whole)).sum() == pytest.approx(3)


def test_lines_give_metres_per_km2_and_polygons_count_as_points(tmp_path):
    roads = lines(np.random.default_rng(3), 5, inset=6)
    file = saved(tmp_path / "l.parquet", roads, lanes=[2] * 5)
    found = layer(tmp_path, {"density": file, "value": "lanes", "bandwidth": 500})
    along = np.linspace(0, 1, 401)[:-1] + 1 / 800
    expected = sum(
        quartic(road.interpolate(along, normalized=True), 500) * road.length / 200 for road in roads
    )
    np.testing.assert_allclose(found, expected, atol=0.01 * expected.max())
    assert found.sum() / 100 == pytest.approx(
        2 * shapely.length(roads).sum(), rel=1e-3
    )  # UTM's scale is 0.9996.
    school = layer(
        tmp_path, {"density": saved(tmp_path / "s.parquet", [box(5, 5, 9, 9)]), "bandwidth": 1}
    )
    assert school[9, 9] == school.sum() == 100


def test_a_bandwidth_past_the_limit_is_refused(tmp_path):
    with pytest.raises(LimitError, match="5,000 cells"):
        layer(tmp_path, {"density": "unread.parquet", "bandwidth": 1e6})


def settled(folder, bandwidth_m, habitable=1):
    """Shops of two kinds, and a census whose people are spread around them by a known bandwidth."""
    points = scattered(np.random.default_rng(4), 40, SQUARE)
    people = square_sums(quartic(points, bandwidth_m, SQUARE) * habitable, 8)
    file = saved(folder / "shops.parquet", np.tile(points, 3), kind=np.repeat(list("aab"), 40))
    return file, counts(folder / "zones.parquet", squares(10, 8), people)


def chosen(stack):
    return [
        (names, int(m.replace(",", "")))
        for names, m in re.findall(r"bandwidth of (.*?) is (\S+) m", " ".join(stack.notes.texts))
    ]


@pytest.mark.parametrize("bandwidth_m", [600, 2000])
def test_auto_finds_the_bandwidth_that_made_the_census_and_says_so_on_a_rerun_too(
    tmp_path, bandwidth_m
):
    file, census = settled(tmp_path, bandwidth_m)
    for _ in range(2):
        stack = stack_of(
            tmp_path,
            {"it": {"density": file}, "set": {"density": file, "bandwidth": bandwidth_m}},
            SQUARE,
            census,
        )
        np.testing.assert_array_equal(stack.field("it", NOW).read(), stack.field("set", NOW).read())
        assert chosen(stack) == [("'it'", bandwidth_m)]


def test_auto_looks_only_within_the_mask_unless_the_mask_needs_the_density(tmp_path):
    habitable = np.kron(np.random.default_rng(5).random((20, 20)) < 0.4, np.ones((4, 4))).astype(
        "float32"
    )
    file, census = settled(tmp_path, 1500, habitable)
    layers = {
        "it": {"density": file},
        "land": {"raster": raster(tmp_path / "land.tif", habitable), "kind": "level"},
    }
    masked, circular = (
        stack_of(tmp_path, layers, SQUARE, census, mask) for mask in ("land > 0", "it > 0")
    )
    masked.field("it", NOW), circular.field("it", NOW)
    assert "1,500 m, which correlates best with the census (r = 1.00)" in masked.notes.texts[0]
    assert "r = 0." in circular.notes.texts[0]


def test_the_densities_of_a_pca_share_one_bandwidth_on_finer_cells_too(tmp_path):
    file, census = settled(tmp_path, 1000)
    layers = {kind: {"density": file, "where": f"kind == '{kind}'"} for kind in "ab"}
    stack = stack_of(
        tmp_path, layers | {"both": {"pca": ["a", "b"], "resolution": 50}}, SQUARE, census
    )
    assert stack.field("both", NOW).read().max() > 0
    stack.field("b", NOW)
    assert chosen(stack) == [("'a', 'b'", 1000)]


def test_the_bandwidth_of_the_census_year_serves_all_years(tmp_path):
    file, census = settled(tmp_path, 600)
    old = saved(tmp_path / "old.parquet", scattered(np.random.default_rng(6), 3, SQUARE))
    stack = stack_of(tmp_path, {"it": {"density": {1900: old, 2020: file}}}, SQUARE, census)
    expected = layer(tmp_path, {"density": old, "bandwidth": 600}, SQUARE)
    np.testing.assert_array_equal(stack.field("it", When(1900)).read(), expected)


def test_with_too_few_zones_auto_takes_a_default_and_says_so(tmp_path):
    file, _ = settled(tmp_path, 600)
    stack = stack_of(
        tmp_path,
        {"it": {"density": file}},
        SQUARE,
        counts(tmp_path / "z.parquet", squares(2, 40), [1, 2, 3, 4]),
    )
    stack.field("it", NOW)
    assert "2,000 m, a default" in stack.notes.texts[0]


@pytest.mark.parametrize("cell_m", [1, 10, 30, 500, 1000, 10_000, 100_000])
def test_the_bandwidths_tried_suit_the_cells(cell_m):
    radii = np.array(candidates_m(cell_m)) / cell_m
    assert len(radii) >= 5 and 0.9 < radii.min() < 6 and 6 <= radii.max() <= 420


def levels(folder, **arrays):
    return {
        name: {"raster": raster(folder / f"{name}.tif", values), "kind": "level"}
        for name, values in arrays.items()
    }


def test_pca_is_the_first_component_of_the_standardised_layers_and_never_negative(tmp_path):
    rng = np.random.default_rng(7)
    values = (
        rng.normal(size=(30, 40)) * [[[1]], [[50]], [[-2]]] + rng.normal(size=(3, 30, 40))
    ).astype("float32")
    values[0, 0, 0] = np.nan
    layers = levels(
        tmp_path, a=values[0], b=values[1], c=values[2], flat=np.ones((30, 40), "float32")
    )
    found = (
        stack_of(tmp_path, layers | {"it": {"pca": list(layers)}}).field("it", NOW).read().ravel()
    )
    expected = PCA(1).fit_transform(scale(values.reshape(3, -1)[:, 1:].T.astype(float)))[:, 0]
    expected *= np.sign(expected @ values[1].ravel()[1:])
    assert np.isnan(found[0])
    np.testing.assert_allclose(found[1:], expected - expected.min(), atol=1e-4)


def test_pca_is_zero_where_its_layers_are_and_keeps_its_loadings_across_years(tmp_path):
    rng = np.random.default_rng(8)
    now = (rng.gamma(1, 1, (2, 30, 40)) * (rng.random((30, 40)) < 0.3)).astype("float32")
    layers = {
        name: {
            "raster": {
                y: raster(tmp_path / f"{name}{y}.tif", each * k)
                for y, k in ((2000, 0.5), (2020, 1))
            },
            "kind": "level",
        }
        for name, each in zip("ab", now, strict=True)
    }
    stack = stack_of(tmp_path, layers | {"it": {"pca": ["a", "b"]}})
    before, after = (stack.field("it", When(year)).read() for year in (2000, 2020))
    np.testing.assert_array_equal(after == 0, now[0] == 0)
    np.testing.assert_allclose(before, after / 2, rtol=1e-6)


def test_pca_of_constant_layers_is_refused(tmp_path):
    layers = levels(tmp_path, a=np.ones((30, 40), "float32"), b=np.zeros((30, 40), "float32"))
    with pytest.raises(InputError, match="do not vary"):
        stack_of(tmp_path, layers | {"it": {"pca": ["a", "b"]}}).field("it", NOW)
