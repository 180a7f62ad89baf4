"""Inputs of every kind become local files, and are recorded."""

import zipfile

import pandas as pd
import pytest

from dwellgrid.errors import InputError
from dwellgrid.sources.schemes import SCHEMES
from dwellgrid.sources.sources import Sources


def test_a_registered_scheme_is_fetched_once_and_recorded(tmp_path, monkeypatch):
    asked = []

    def fetch_sample(url, folder):
        asked.append(url)
        return folder / url.removeprefix("sample://")

    monkeypatch.setitem(SCHEMES, "sample", fetch_sample)
    sources = Sources(tmp_path)
    paths = {sources.local("sample://a.tif") for _ in range(2)}
    assert paths == {str(tmp_path / "a.tif")}
    assert sources.inputs == list(paths)
    assert asked == ["sample://a.tif"]


def test_a_scheme_that_is_not_registered_is_refused(tmp_path):
    with pytest.raises(InputError, match="only http and https URLs are read"):
        Sources(tmp_path).local("sample://a.tif")


def test_a_job_that_fetches_nothing_gets_a_url_back(tmp_path):
    sources = Sources(tmp_path)
    assert sources.unfetched("sample://a.tif") == "sample://a.tif"
    assert sources.inputs == []


def test_globs_zips_and_frames_become_files(tmp_path):
    (tmp_path / "a.csv").write_text("people\n1\n")
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("b.csv", "people\n2\n")
        archive.writestr("readme.txt", "Not data.")
    given = [str(tmp_path / "*.csv"), tmp_path / "b.zip", pd.DataFrame({"people": [3]})]
    loose, zipped, written = Sources(tmp_path / "cache").files(given, [".csv"])
    assert loose == str(tmp_path / "a.csv")
    assert zipped == f"/vsizip/{tmp_path / 'b.zip'}/b.csv"
    assert pd.read_parquet(written).people.tolist() == [3]
