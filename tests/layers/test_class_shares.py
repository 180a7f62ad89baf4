"""Classes that are measured together, against the same classes one by one."""

import cloudpickle
import numpy as np
import pytest
import rasterio.warp
from affine import Affine

from dwellgrid.grid import Grid
from dwellgrid.layers import class_shares, regrid
from tests.features import NOW, stack_of

GRID = Grid("EPSG:32633", 499_900, 5_000_100, 100, 100, 14, 16)
# No pixel has 7. Undeclared, 255 is no data unless it is asked for.
CODES = [0.0, 1.0, 2.0, 7.0, 255.0]


def land_cover(folder, pixel_m, crs, fill):
    random = np.random.default_rng(0)
    side = 1200 // pixel_m + 1
    codes = random.choice([0, 1, 2, 3, 9, 255], (side // 4 + 1,) * 2).repeat(4, 0).repeat(4, 1)
    ((left,), (top,)) = rasterio.warp.transform(GRID.crs, crs, [500_000], [5_000_000])
    transform = Affine(pixel_m, 0, left, 0, -pixel_m, top)
    place = {"crs": crs, "transform": transform, "dtype": "uint8", "nodata": 9}
    with rasterio.open(folder / "land.tif", "w", "GTiff", *codes.shape, 1, **place) as file:
        file.write(codes, 1)
    layer = {"raster": str(folder / "land.tif"), "kind": "class"}
    return stack_of(folder, {"land": layer if fill is None else layer | {"fill": fill}}, GRID)


@pytest.mark.parametrize("fill", [None, 2.0, 5.0])
@pytest.mark.parametrize(
    ("pixel_m", "crs"), [(30, GRID.crs), (20, "EPSG:3035"), (100, GRID.crs), (250, "EPSG:3035")]
)
def test_together_they_have_the_same_keys_and_bits(tmp_path, monkeypatch, pixel_m, crs, fill):
    monkeypatch.setattr(regrid, "_MOST_PIXELS", 900)
    stack = land_cover(tmp_path, pixel_m, crs, fill)
    together = stack.shares("land", [[code] for code in CODES], NOW)
    together = cloudpickle.loads(cloudpickle.dumps(together))
    for window in (GRID.whole, GRID.whole.padded(3), GRID.whole._replace(row=900)):
        for code, field in zip(CODES, together, strict=True):
            alone = stack.share("land", code, NOW)
            assert field.key == alone.key
            np.testing.assert_array_equal(field.compute(window), alone.compute(window))
    assert sum(np.nanmax(field.compute(GRID.whole)) > 0 for field in together) >= 2


def test_a_tile_is_resampled_once_for_all_its_plain_classes(tmp_path, monkeypatch):
    measured = []

    def shares_by_class(pixels, grid, classes, tile):
        measured.append(classes.tolist())
        return regrid.shares_by_class(pixels, grid, classes, tile)

    monkeypatch.setattr(class_shares, "shares_by_class", shares_by_class)
    stack = land_cover(tmp_path, 30, GRID.crs, None)
    for field in stack.shares("land", [[code] for code in CODES], NOW):
        field.compute(GRID.whole)
    assert measured == [CODES[:-1]]
