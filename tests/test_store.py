"""A damaged cache file is made again."""

import http.server
import threading
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import dwellgrid
from dwellgrid.sources.schemes import localised
from dwellgrid.sources.spill import spill
from tests import made


def flipped(data):
    middle = len(data) // 3
    return data[:middle] + bytes([data[middle] ^ 64]) + data[middle + 1 :]


DAMAGES = [
    lambda data: b"",
    lambda data: data[: len(data) // 2],
    lambda data: bytes(len(data)),
    flipped,
]


def assert_survives(damage, layers, folder):
    """Damage one kind of file at a time: a whole one must not vouch for its damaged companion."""
    recipe = made.town(folder)
    recipe["layers"] |= layers
    first = dwellgrid.write_layers(recipe, out=folder / "out", workers=1)
    expected = {name: made.read(path) for name, path in first.paths.items()}
    files = [path for path in (folder / "out/.cache").rglob("*") if path.is_file()]
    for kind in sorted({"".join(filter(str.isalpha, path.name)) for path in files}):
        for path in files:
            if "".join(filter(str.isalpha, path.name)) == kind:
                path.write_bytes(damage(path.read_bytes()))
            elif path.name[-1].isdigit():
                path.unlink()  # Finished tiles would hide what they were made from.
        again = dwellgrid.write_layers(recipe, out=folder / "out", workers=1)
        assert again.warnings == first.warnings
        for name, path in again.paths.items():
            np.testing.assert_array_equal(made.read(path), expected[name])


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_tiles_and_prepared_arrays_are_made_again(tmp_path, damage):
    assert_survives(
        damage, {"near": {"distance": "built"}, "both": {"pca": ["built", "hill"]}}, tmp_path
    )


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_copy_of_a_frame_is_neither_used_nor_replaced(tmp_path, damage):
    frame = pd.DataFrame({"people": range(100)})
    first = spill(frame, tmp_path, "table")
    damaged = damage(first.read_bytes())
    first.write_bytes(damaged)
    pd.testing.assert_frame_equal(pd.read_parquet(spill(frame, tmp_path, "table")), frame)
    assert first.read_bytes() == damaged


def test_a_damaged_download_is_fetched_again(tmp_path):
    data = bytes(range(256))
    (tmp_path / "a.tif").write_bytes(data)
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        fetch = partial(
            localised, f"http://127.0.0.1:{server.server_port}/a.tif", tmp_path / "cache"
        )
        copy = Path(fetch())
        inode = copy.stat().st_ino
        assert Path(fetch()).stat().st_ino == inode
        for damage in DAMAGES:
            for path in list(copy.parent.iterdir()):
                path.write_bytes(damage(path.read_bytes()))
                assert Path(fetch()).read_bytes() == data
        server.shutdown()


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_vector_indexes_are_made_again_with_their_notes(tmp_path, damage):
    path = str(tmp_path / "parks.parquet")
    gpd.GeoDataFrame(
        {"trees": [1, np.nan, 3, 4]}, geometry=made.squares(2, 5), crs=made.CRS
    ).to_parquet(path)
    layers = {
        "trees": {"sum": path, "value": "trees"},
        "to_park": {"distance": path},
        "green": {"cover": path},
        "near_parks": {"density": path, "bandwidth": 300},
        "halls": {"buildings": path},
    }
    assert_survives(damage, layers, tmp_path)
