"""Small synthetic inputs for tests."""

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine

CRS = "EPSG:32633"
LEFT, TOP = 500_000.0, 5_000_000.0


def raster(
    path, values, size=100.0, left=LEFT, top=TOP, crs=CRS, nodata=None, transform=None, **options
):
    bands = values if values.ndim == 3 else values[None]
    transform = transform or Affine(size, 0, left, 0, -size, top)
    shape = bands.shape[2], bands.shape[1], len(bands)
    with rasterio.open(
        path, "w", "GTiff", *shape, crs, transform, bands.dtype, nodata, **options
    ) as file:
        file.write(bands)
    return str(path)


def read(path, band=1):
    with rasterio.open(path) as file:
        return file.read(band).astype(np.float64)


def box(row, col, height, width, size=100.0):
    """A rectangle in the cells of `raster`'s default grid."""
    return shapely.box(
        LEFT + col * size,
        TOP - (row + height) * size,
        LEFT + (col + width) * size,
        TOP - row * size,
    )


def squares(side, cells):
    """side x side square zones, row by row, each of `cells` x `cells` cells."""
    return [
        box(row * cells, col * cells, cells, cells) for row in range(side) for col in range(side)
    ]


def square_sums(values, cells):
    side = len(values) // cells
    return np.nansum(values.reshape(side, cells, side, cells), axis=(1, 3)).ravel()


def voronoi(rng, n, outline):
    left, bottom, right, top = outline.bounds
    seeds = shapely.multipoints(rng.uniform((left, bottom), (right, top), (n, 2)))
    return list(
        shapely.intersection(
            shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=outline)), outline
        )
    )


def counts(path, shapes, people, year=2020, crs=CRS, **columns):
    """Write zones, and give the recipe's block for them."""
    codes = [f"z{index}" for index in range(len(shapes))]
    gpd.GeoDataFrame(
        {"code": codes, "people": people, **columns}, geometry=list(shapes), crs=crs
    ).to_parquet(path)
    return {"year": year, "zones": str(path), "id": "code", "count": "people"}


def town(folder, cells=40, zones=16, seed=0):
    """A recipe whose people follow a built-up raster, with a hill beside it."""
    rng = np.random.default_rng(seed)
    rows, cols = np.indices((cells, cells)) / cells
    built = (
        rng.gamma(1, 500, (cells, cells)) * (rng.random((cells, cells)) < 0.2 + 0.7 * rows)
    ).astype("float32")
    side = int(zones**0.5)
    people = square_sums(built * (0.01 + 0.02 * cols), cells // side).round()
    layers = {
        "built": {"raster": raster(folder / "built.tif", built), "kind": "amount"},
        "hill": {
            "raster": raster(folder / "hill.tif", (300 * cols**2).astype("float32")),
            "kind": "level",
        },
    }
    census = counts(folder / "zones.parquet", squares(side, cells // side), people)
    return {"grid": {"like": layers["built"]["raster"]}, "census": [census], "layers": layers}
