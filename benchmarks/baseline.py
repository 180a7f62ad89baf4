"""The stated baseline: WorldPop's random-forest method as a plain script, on ready-made layers.

python -m benchmarks.baseline ZONES COLUMN OUTPUT.tif LAYER.tif...
"""

import sys

import geopandas as gpd
import numpy as np
import rasterio
from rasterio.features import rasterize
from sklearn.ensemble import RandomForestRegressor


def main(zones_path: str, column: str, output: str, *layer_paths: str) -> None:
    with rasterio.open(layer_paths[0]) as first:
        profile = first.profile
    zones = gpd.read_file(zones_path).to_crs(profile["crs"])
    shape = profile["height"], profile["width"]
    labels = rasterize(
        zip(zones.geometry, range(len(zones)), strict=True),
        shape,
        -1,
        transform=profile["transform"],
    )
    land = labels >= 0
    zone, count = labels[land], zones[column].to_numpy(float)
    cells = np.empty((len(zone), len(layer_paths)), np.float32)
    for index, path in enumerate(layer_paths):
        with rasterio.open(path) as layer:
            cells[:, index] = np.nan_to_num(layer.read(1)[land])
    size = np.bincount(zone, minlength=len(zones))
    means = (
        np.column_stack([np.bincount(zone, values, len(zones)) for values in cells.T])
        / size.clip(1)[:, None]
    )
    usable = (size > 0) & (count > 0)
    forest = RandomForestRegressor(500, n_jobs=-1, random_state=0)
    forest.fit(means[usable], np.log(count[usable] / size[usable]))
    weight = np.exp(
        np.concatenate(
            [forest.predict(part) for part in np.array_split(cells, len(cells) // 10**6 + 1)]
        )
    )
    people = np.full(shape, np.nan, np.float32)
    people[land] = weight * count[zone] / np.bincount(zone, weight, len(zones))[zone]
    with rasterio.open(output, "w", **profile) as file:
        file.write(people, 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
