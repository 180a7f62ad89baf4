import shutil
import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely

from dwellgrid import map_population, write_layers
from dwellgrid.errors import InputError
from tests.made import raster, read, square_sums

MOLLWEIDE, LEFT, TOP = "ESRI:54009", 959_000.0, 5_000_000.0


def download(folder, product, values, nodata):
    """Synthetic stand-ins for two neighbouring tiles, each zipped with its documents."""
    for column, tile in enumerate(np.hsplit(values, 2)):
        name = f"GHS_BUILT_{product}_GLOBE_R2023A_54009_100_V1_0_R4_C{19 + column}"
        tif = raster(folder / "tile.tif", tile, 100, LEFT + 3000 * column, TOP, MOLLWEIDE, nodata)
        with zipfile.ZipFile(folder / "downloads" / f"{name}.zip", "w") as archive:
            archive.write(tif, f"{name}.tif")
            archive.writestr("GHSL_Data_Package_2023.pdf", "Not a raster.")


@pytest.fixture
def residential_m3(tmp_path):
    """Lay out the example, with people who follow the residential volume; give that volume."""
    shutil.copy(Path(__file__).parents[2] / "examples" / "ghsl" / "recipe.toml", tmp_path)
    (tmp_path / "downloads").mkdir()
    rng = np.random.default_rng(0)
    surface = (
        rng.integers(0, 6000, (60, 60)) * (rng.random((60, 60)) < np.linspace(0.05, 0.9, 60))
    ).astype("uint16")
    offices = (surface * rng.random((60, 60)) ** 4).astype("uint16")
    height = (3 + surface / 200).astype("float32")
    volume = (surface - offices) * height.astype(float)
    surface[:5, :5], offices[:5, :5], height[:5, :5], volume[:5, :5] = (
        65535,
        65535,
        255,
        0,
    )  # The sea.
    download(tmp_path, "S_E2020", surface, 65535)
    download(tmp_path, "S_NRES_E2020", offices, 65535)
    download(tmp_path, "H_ANBH_E2018", height, 255)
    rows, cols = np.indices((4, 4)).reshape(2, -1) * 1500
    zones = shapely.box(LEFT + cols, TOP - rows - 1500, LEFT + cols + 1500, TOP - rows)
    columns = {"code": range(16), "population": (square_sums(volume, 15) / 150).round()}
    gpd.GeoDataFrame(columns, geometry=zones, crs=MOLLWEIDE).to_file(tmp_path / "zones.gpkg")
    return volume


def test_the_example_keeps_the_volume_of_ghsls_own_cells_and_maps_people_by_it(
    tmp_path, residential_m3
):
    volume = read(
        write_layers(tmp_path / "recipe.toml", "residential_volume").paths["residential_volume"]
    )
    assert volume.sum() == pytest.approx(residential_m3.sum(), rel=1e-4)
    errors = {}
    for model in ("proportional", "auto", "area"):
        map_population(tmp_path / "recipe.toml", model=model, report=False)
        errors[model] = np.nansum(
            np.abs(read(tmp_path / "out" / "population_2020.tif") - volume / 150)
        )
    assert errors["proportional"] < errors["area"] / 2
    assert errors["auto"] < errors["area"]


def test_a_tile_that_was_not_downloaded_is_an_error(tmp_path, residential_m3):
    next(tmp_path.glob("downloads/*ANBH*C20.zip")).unlink()
    with pytest.raises(InputError, match=r"'height'.*does not reach"):
        map_population(tmp_path / "recipe.toml", report=False)
