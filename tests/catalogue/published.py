"""Write synthetic files into a mirror, each at the path and in the form that its service has."""

import gzip
import json
import math
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import rasterio
import shapely
from affine import Affine
from rasterio.windows import Window

MOLLWEIDE = "ESRI:54009"
GHSL_TYPES = {
    "BUILT_S": ("uint16", 65535),
    "BUILT_V": ("uint32", 2**32 - 1),
    "BUILT_H": ("float32", 255),
    "POP": ("float64", -200),
    "LAND": ("uint32", 2**32 - 1),
    "SMOD": ("int16", -200),
}
WPP = "population.un.org/wpp/assets/Excel Files/1_Indicator (Standard)/CSV_FILES"


def place(root, path):
    path = root / path
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def ghsl(root, product, year, box, values, pixel_m=100):
    """Write the tiles under a box of degrees, with `values(x, y)` in it and nodata elsewhere."""
    family = product.removesuffix("_NRES").removesuffix("_ANBH")
    release = "R2022A" if product == "LAND" else "R2023A"
    edition = "V2" if product == "SMOD" else "V1"
    dtype, nodata = GHSL_TYPES[family]
    stem = f"GHS_{product}_E{year}_GLOBE_{release}_54009_{pixel_m}"
    folder = f"jeodpp.jrc.ec.europa.eu/ftp/jrc-opendata/GHSL/GHS_{family}_GLOBE_{release}/{stem}"
    to_plane = pyproj.Transformer.from_crs(4326, MOLLWEIDE, always_xy=True)
    west, south, east, north = to_plane.transform_bounds(*box)
    side = 1_000_000 // pixel_m
    paths = []
    for row in range(int((9e6 - north) // 1e6) + 1, int((9e6 - south) // 1e6) + 2):
        for col in range(int((west + 18_041e3) // 1e6) + 1, int((east + 18_041e3) // 1e6) + 2):
            left = -18_041e3 + (col - 1) * 1e6
            top = 9e6 - (row - 1) * 1e6
            cols = np.clip([(west - left) // pixel_m, (east - left) // pixel_m + 1], 0, side)
            rows = np.clip([(top - north) // pixel_m, (top - south) // pixel_m + 1], 0, side)
            x = left + (np.arange(*cols) + 0.5) * pixel_m
            y = top - (np.arange(*rows)[:, None] + 0.5) * pixel_m
            pixels = np.broadcast_to(values(x, y), (len(y), len(x))).astype(dtype)
            name = f"{stem}_{edition}_0_R{row}_C{col}"
            paths.append(place(root, f"{folder}/{edition}-0/tiles/{name}.zip"))
            with rasterio.MemoryFile() as memory, zipfile.ZipFile(paths[-1], "w") as archive:
                transform = Affine(pixel_m, 0, left, 0, -pixel_m, top)
                options = {"tiled": True, "sparse_ok": True, "compress": "deflate"}
                with memory.open(
                    "GTiff", side, side, 1, MOLLWEIDE, transform, dtype, nodata, **options
                ) as file:
                    file.write(pixels, 1, window=Window.from_slices(list(rows), list(cols)))
                archive.writestr(f"{name}.tif", memory.read())
                archive.writestr("GHSL_Data_Package.pdf", "%PDF")
    return paths


def geotiff(path, box, side, values, dtype, nodata=None, driver="COG"):
    """Write a raster in degrees, with `values(lon, lat)` at its pixels' centres."""
    west, south, east, north = box
    transform = Affine((east - west) / side, 0, west, 0, (south - north) / side, north)
    lon = west + (np.arange(side) + 0.5) * transform.a
    lat = north + (np.arange(side)[:, None] + 0.5) * transform.e
    options = {"blocksize": 128, "overviews": "none"} if driver == "COG" else {}
    with rasterio.open(
        path, "w", driver, side, side, 1, "EPSG:4326", transform, dtype, nodata, **options
    ) as file:
        file.write(np.broadcast_to(values(lon, lat), (side, side)).astype(dtype), 1)
    return path


def corner(west, south, between=""):
    latitude = f"{'N' if south >= 0 else 'S'}{abs(south):02}"
    return f"{latitude}{between}{'E' if west >= 0 else 'W'}{abs(west):03}"


def worldcover(root, west, south, values, side=1200, **options):
    name = f"ESA_WorldCover_10m_2021_v200_{corner(west, south)}_Map.tif"
    path = place(root, f"esa-worldcover.s3.eu-central-1.amazonaws.com/v200/2021/map/{name}")
    return geotiff(path, (west, south, west + 3, south + 3), side, values, "uint8", 0, **options)


def dem(root, pixel_m, west, south, values, side=240):
    """Pixels are centred on whole degrees, so the tile lies half of one to the north-west."""
    name = f"Copernicus_DSM_COG_{pixel_m // 3}_{corner(west, south, '_00_')}_00_DEM"
    host = f"copernicus-dem-{pixel_m}m.s3.amazonaws.com"
    with place(root, f"{host}/tileList.txt").open("a") as listing:
        listing.write(f"{name}\r\n")
    half = 0.5 / side
    box = (west - half, south + half, west + 1 - half, south + 1 + half)
    return geotiff(place(root, f"{host}/{name}/{name}.tif"), box, side, values, "float32")


def lights(root, country, year, box, values):
    folder = f"data.worldpop.org/GIS/Covariates/Global_2015_2030/{country}/VIIRS/v1/nvf"
    path = place(root, f"{folder}/{country.lower()}_viirs_nvf_{year}_100m_v1.tif")
    side = min(math.ceil((box[2] - box[0]) * 1200), 2000)
    return geotiff(path, box, side, values, "float32", -999999)


def overture(root, release, files, rows_a_group=10):
    """Write a release, and make it the latest. `files` has pairs of "theme/type" and columns."""
    index = []
    for number, (kind, columns) in enumerate(files):
        theme, feature_type = kind.split("/")
        shapes = np.array(columns["geometry"])
        sides = dict(zip(("xmin", "ymin", "xmax", "ymax"), shapely.bounds(shapes).T, strict=True))
        boxes = pa.StructArray.from_arrays(list(sides.values()), list(sides))
        table = pa.table({**columns, "geometry": shapely.to_wkb(shapes), "bbox": boxes})
        path = (
            f"overturemaps-us-west-2.s3.us-west-2.amazonaws.com/release/{release}/theme={theme}/"
            f"type={feature_type}/part-{number:05}.zstd.parquet"
        )
        pq.write_table(table, place(root, path), rows_a_group, compression="zstd")
        whole = dict(zip(sides, shapely.total_bounds(shapes), strict=True))
        assets = {"aws": {"href": f"https://{path}"}}
        index.append({"collection": feature_type, "bbox": whole, "assets": assets})
    collections = place(root, f"stac.overturemaps.org/{release}/collections.parquet")
    pq.write_table(pa.Table.from_pylist(index), collections)
    place(root, "stac.overturemaps.org/catalog.json").write_text(json.dumps({"latest": release}))


def hdx(root, name, files, modified="2024-01-02T03:04:05"):
    """Write a data set. `files` has the format and the bytes of each resource, by its name."""
    resources = []
    for file, (form, content) in files.items():
        path = f"data.humdata.org/dataset/{name}/resource/1/download/{file}"
        place(root, path).write_bytes(content)
        url = f"https://{path}"
        resources.append({"name": file, "format": form, "url": url, "last_modified": modified})
    result = {
        "license_title": "CC BY-IGO",
        "dataset_source": f"Makers of {name}",
        "dataset_date": "[2012-01-01T00:00:00 TO 2013-01-01T00:00:00]",
        "resources": resources,
    }
    answer = place(root, f"data.humdata.org/api/3/action/package_show/id={name}")
    answer.write_text(json.dumps({"success": True, "result": result}))


def geojson(shapes, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=4326).to_json().encode()


def geoboundaries(root, country, level, shapes, names):
    path = f"github.com/wmgeolab/geoBoundaries/raw/9469f09/{country}-ADM{level}.geojson"
    place(root, path).write_bytes(geojson(shapes, shapeName=names, shapeGroup=country))
    answer = {
        "gjDownloadURL": f"https://{path}",
        "boundaryLicense": "ODbL",
        "boundarySource": "OSM",
    }
    folder = f"www.geoboundaries.org/api/current/gbOpen/{country}/ADM{level}"
    place(root, f"{folder}/index.json").write_text(json.dumps(answer))


def wpp(root, country, thousands):
    """`thousands(year)` is the medium variant. The others are a tenth off, and have no past."""
    rows = [(country, "Medium", year, thousands(year)) for year in range(2010, 2031)]
    rows += [(country, "High", year, 1.1 * thousands(year)) for year in range(2024, 2031)]
    rows += [(country, "Low", year, 0.9 * thousands(year)) for year in range(2024, 2031)]
    rows.append((None, "Medium", 2020, 8e6))
    table = pd.DataFrame(rows, columns=["ISO3_code", "Variant", "Time", "PopTotal"])
    table = table.assign(PopMale=0.4 * table.PopTotal, PopFemale=0.6 * table.PopTotal)
    path = place(root, f"{WPP}/WPP2024_TotalPopulationBySex.csv.gz")
    path.write_bytes(gzip.compress(table.to_csv(index=False).encode("utf-8-sig")))


def worldbank(root, country, code, by_year, rows_a_page=1000):
    rows = [
        {"countryiso3code": country, "date": str(year), "value": by_year[year]}
        for year in sorted(by_year, reverse=True)
    ]
    pages = math.ceil(len(rows) / rows_a_page)
    folder = f"api.worldbank.org/v2/country/{country}/indicator/{code}"
    for page in range(1, pages + 1):
        header = {"page": page, "pages": pages, "total": len(rows), "lastupdated": "2026-07-13"}
        answer = [header, rows[(page - 1) * rows_a_page : page * rows_a_page]]
        path = place(root, f"{folder}/format=json&per_page=1000&page={page}")
        path.write_text(json.dumps(answer))
