"""A synthetic city whose growth follows a known rule: near what is built, and along a valley."""

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from affine import Affine
from scipy import ndimage

from dwellgrid.jobs.grow import grow

CRS, SHAPE, URBAN_M3 = "EPSG:32633", (48, 64), 10_000
PLACE = {"crs": CRS, "transform": Affine(100, 0, 500_000, 0, -100, 5_000_000)}


def write(path, values, **place):
    layout = {"height": values.shape[0], "width": values.shape[1], "count": 1, "dtype": "float32"}
    with rasterio.open(path, "w", "GTiff", **layout, **(PLACE | place)) as file:
        file.write(values.astype("float32"), 1)
    return str(path)


def read(path):
    with rasterio.open(path) as file:
        return file.read(1).astype(float)


def boxes(*slices):
    """Polygons over (rows, columns) ranges of cells."""
    corners = [
        (PLACE["transform"] @ (cols[0], rows[1]), PLACE["transform"] @ (cols[1], rows[0]))
        for rows, cols in slices
    ]
    return gpd.GeoSeries([shapely.box(*low, *high) for low, high in corners], crs=CRS)


class City:
    """Inputs for 2000, 2010 and 2020 in a folder; `volume_m3` has the true 2030 too."""

    def __init__(self, folder, seed=0, shape=SHAPE):
        random, (rows, cols) = np.random.default_rng(seed), np.indices(shape)
        self.folder = folder
        self.valley = np.exp(-(((rows - shape[0] / 2) / 5) ** 2))
        self.lake = np.hypot(rows - shape[0] / 2 + 3, cols - shape[1] / 2 - 11) < 3
        away = np.hypot(rows - shape[0] / 2, cols - shape[1] / 2)
        volume = (
            np.where(away < 9, 9e4 - 7e3 * away, 2e3 * (random.random(shape) < 0.1)) * ~self.lake
        )
        self.volume_m3 = {2000: volume.round()}
        for year in (2010, 2020, 2030):
            urban = volume >= URBAN_M3
            chance = (0.02 + self.valley) * ndimage.gaussian_filter(urban * 1.0, 3) * 4
            new = (random.random(shape) < chance) & ~urban & ~self.lake
            infill = urban & (volume < 4e4) & (random.random(shape) < 0.7)
            volume = volume + new * random.uniform(2e4, 3e4, shape) + infill * 1.2e4
            self.volume_m3[year] = volume.round()
        for year in (2000, 2010, 2020):
            write(folder / f"volume_{year}.tif", self.volume_m3[year])
        self.base_m3 = self.volume_m3[2020]
        self.layers = {
            "volume": {
                "raster": str(folder / "volume_{year}.tif"),
                "years": [2000, 2010, 2020],
                "kind": "amount",
            },
            "urban": {"formula": f"volume >= {URBAN_M3}"},
            "valley": {"raster": write(folder / "valley.tif", self.valley), "kind": "level"},
            "lake": {"raster": write(folder / "lake.tif", self.lake), "kind": "class"},
        }

    def demand(self, *factors, scenario="a"):
        """The stock, decade by decade from 2030, as multiples of the base's."""
        years = 2030 + 10 * np.arange(len(factors))
        return pd.DataFrame(
            {
                "scenario": scenario,
                "year": years,
                "volume_m3": np.array(factors) * self.base_m3.sum(),
            }
        )

    def dated(self, *years):
        return {"volume": self.layers["volume"] | {"years": list(years)}}

    def recipe(self, layers=None, top=None, **growth):
        section = {
            "start": 2020,
            "urban": "urban",
            "volume": "volume",
            "drivers": ["valley"],
            "exclude": "lake == 1",
        }
        section |= {"runs": 1, "demand": self.demand(1.3)} | growth
        return {
            "grid": {"like": str(self.folder / "volume_2020.tif")},
            "layers": self.layers | (layers or {}),
            "growth": {key: value for key, value in section.items() if value is not None},
            **(top or {}),
        }

    def grow(self, out="out", options=None, **recipe):
        return grow(
            self.recipe(**recipe),
            out=self.folder / out,
            report=False,
            **({"workers": 1} | (options or {})),
        )
