"""Try every public source against its real service: `make check-sources`.

This is no part of the test suite, which never leaves the machine. It fetches the town of Victoria
in the Seychelles, whose tiles are nearly all sea, into an empty cache, and tests that the values
are of the right size. With DWELLGRID_MIRROR set, it tries that mirror instead.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely

import dwellgrid
from dwellgrid.catalogue.registry import CATALOGUE
from dwellgrid.jobs.vocabulary import VOCABULARY
from dwellgrid.recipe.load import load_recipe
from dwellgrid.study.supplier import Supplier
from dwellgrid.zones.counts import read_counts

TOWN = (55.43, -4.65, 55.47, -4.60)
# The bounds of each layer's largest cell of 250 m. They are wide, and catch only a wrong unit, a
# wrong place or a code for no data.
LARGEST_CELL = {
    "ghsl/volume": (1e3, 5e6),
    "ghsl/nonresidential_volume": (0, 5e6),
    "ghsl/surface": (1e3, 63_000),
    "ghsl/nonresidential_surface": (0, 63_000),
    "ghsl/height": (1, 100),
    "ghsl/land": (50_000, 63_000),
    "ghsl/settlement": (11, 30),
    "ghsl/population": (10, 10_000),
    "overture/buildings": (5, 2000),
    "overture/places": (0.01, 1e5),
    "overture/roads": (1, 5000),
    "overture/water": (0.001, 1),
    "esa/worldcover": (10, 100),
    "copernicus/dem": (100, 1000),
    "worldpop/lights": (0.5, 500),
}
# A block of counts for each other source, and the bounds of its people.
PEOPLE = {
    "hdx": ({"country": "CAF", "level": 1}, 4e6, 8e6),
    "geoboundaries": ({"country": "DJI", "level": 0, "count": 1, "year": 2020}, 1, 1),
    "un/wpp": ({"country": "BLR", "year": 2020}, 9e6, 1e7),
    "worldbank": ({"country": "MAR", "year": 2020}, 3.5e7, 3.8e7),
}


def largest_cell(name, folder):
    zones = gpd.GeoDataFrame({"people": [1]}, geometry=[shapely.box(*TOWN)], crs=4326)
    layer = {"source": name, "country": "SYC"} if name == "worldpop/lights" else {"source": name}
    recipe = {
        "grid": {"resolution": 250},
        "census": [{"zones": zones, "count": "people", "year": 2020}],
        "layers": {"layer": layer},
    }
    first_path = next(iter(dwellgrid.write_layers(recipe, out=folder).paths.values()))
    with rasterio.open(first_path) as file:
        return float(np.nanmax(file.read(1, masked=True)))


def people(name, folder):
    recipe = {"grid": {"resolution": 1000}, "totals": [{"source": name, **PEOPLE[name][0]}]}
    loaded = Supplier().with_counts(load_recipe(recipe, folder, VOCABULARY))
    (counts,) = read_counts(loaded.recipe.totals[0], "totals")
    return float(counts.count.sum())


def fault_of(name, folder):
    measure = people if name in PEOPLE else largest_cell
    least, most = PEOPLE[name][1:] if name in PEOPLE else LARGEST_CELL[name]
    try:
        value = measure(name, folder)
    except dwellgrid.DwellgridError as error:
        return str(error)
    return None if least <= value <= most else f"{value:g} is not from {least:g} to {most:g}"


def main(names):
    failed = 0
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DWELLGRID_CACHE"] = f"{scratch}/cache"
        for name in names or CATALOGUE:
            started = time.monotonic()
            fault = fault_of(name, Path(scratch, name))
            failed += fault is not None
            print(f"{name:28}{time.monotonic() - started:5.1f} s  {fault or 'ok'}", flush=True)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
