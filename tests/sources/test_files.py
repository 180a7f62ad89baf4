import hashlib
import os
import zipfile

import pytest

from dwellgrid.errors import InputError
from dwellgrid.sources.files import RASTER_SUFFIXES, checksum, expand, fingerprint, open_bytes


def write(folder, *names):
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / name).write_text(name)
    return [str(folder / name) for name in names]


def test_a_glob_gives_the_data_in_order_even_in_a_folder_named_like_a_pattern(tmp_path):
    folder = tmp_path / "census [2020]"
    b, a, *_ = write(folder, "b.tif", "a.TIF", "a.TIF.aux.xml", "._a.tif")
    assert expand(f"{folder}/*", RASTER_SUFFIXES) == expand(str(folder), RASTER_SUFFIXES) == [a, b]
    assert expand([b, f"{folder}/b.*"]) == [b]


def test_zips_give_their_members_without_the_documentation(tmp_path):
    for tile in "12":
        with zipfile.ZipFile(tmp_path / f"t{tile}.zip", "w") as archive:
            for name in (f"data/{tile}.tif", "readme.pdf", f"__MACOSX/._{tile}.tif"):
                archive.writestr(name, tile)
    members = expand(f"{tmp_path}/*.zip", RASTER_SUFFIXES)
    assert members == [f"/vsizip/{tmp_path}/t{tile}.zip/data/{tile}.tif" for tile in "12"]
    assert expand(members) == expand(f"{tmp_path}/t?.zip/data/*.tif") == members
    with open_bytes(members[1]) as file:
        assert file.read() == b"2"
    assert checksum(members[0]) == hashlib.sha256((tmp_path / "t1.zip").read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("biult.tif", "Did you mean 'built.tif'"),
        ("a/*.tif", "No file matches"),
        ("cut.zip", "Cannot read .*cut.zip"),
    ],
)
def test_what_is_not_there_is_named(tmp_path, name, cause):
    write(tmp_path, "built.tif", "cut.zip")
    with pytest.raises(InputError, match=cause):
        expand(str(tmp_path / name))


@pytest.mark.parametrize(
    "changed", ["a.shp", "a.dbf", "a.prj", "b.shp", "source.tif", "source.tif.aux.xml"]
)
def test_any_change_to_an_input_changes_its_fingerprint(tmp_path, changed):
    write(tmp_path, "a.shp", "a.dbf", "source.tif")
    (tmp_path / "m.vrt").write_text('<SourceFilename relativeToVRT="1">source.tif</SourceFilename>')
    paths = [f"{tmp_path}/*.shp", f"{tmp_path}/m.vrt"]
    before = fingerprint(paths)
    write(tmp_path, "a.toml")
    assert fingerprint(paths) == before
    # The hardest case: the same size and the same modification time.
    old = (tmp_path / (changed if (tmp_path / changed).exists() else "a.shp")).stat()
    (tmp_path / "new").write_text(changed.upper())
    os.utime(tmp_path / "new", ns=(old.st_atime_ns, old.st_mtime_ns))
    (tmp_path / "new").replace(tmp_path / changed)
    assert fingerprint(paths) != before
