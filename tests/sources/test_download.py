"""A download is whole and right, or an error that names it. Every server here is on loopback."""

import gzip
import io
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dwellgrid.errors import InputError, OutputError
from dwellgrid.sources.cache import Entry, cache_folder
from dwellgrid.sources.contents import file_name
from dwellgrid.sources.download import download, keep_download
from dwellgrid.sources.pieces import Piece, fetch_pieces
from dwellgrid.sources.ranges import RemoteFile, merged_ranges
from dwellgrid.sources.reply import AbsentError, DownloadError, Reply
from tests.catalogue.published import place

DATA = np.random.default_rng(0).bytes(400_000)
URL = "https://host.test/tiles/a.tif"


@pytest.fixture
def server(mirror):
    place(mirror.folder, "host.test/tiles/a.tif").write_bytes(DATA)
    return mirror


def fetched(url=URL):
    return keep_download(url, Entry.of(url)).path.read_bytes()


def test_a_file_is_asked_for_once_and_then_serves_from_any_mirror(server, monkeypatch, tmp_path):
    assert fetched() == DATA
    monkeypatch.setenv("DWELLGRID_MIRROR", str(tmp_path))
    assert fetched() == DATA
    assert server.requests == [("/host.test/tiles/a.tif", None)]


def test_a_cache_serves_after_it_is_moved(server, monkeypatch, tmp_path):
    fetched()
    monkeypatch.setenv("DWELLGRID_CACHE", str(cache_folder().rename(tmp_path / "moved")))
    assert fetched() == DATA
    assert len(server.requests) == 1


def test_passing_failures_are_retried_with_longer_waits(server, monkeypatch):
    waits = []
    monkeypatch.setattr("dwellgrid.sources.request.FIRST_WAIT_S", 0.5)
    monkeypatch.setattr(time, "sleep", waits.append)
    server.faults["a.tif"] = [500, 429, (503, {"Retry-After": 30}, b""), 502]
    assert fetched() == DATA
    assert waits == [0.5, 1, 30, 4]


@pytest.mark.parametrize(
    ("status", "error", "tries"),
    [(503, DownloadError, 5), (403, DownloadError, 1), (404, AbsentError, 1)],
)
def test_a_lasting_failure_names_the_url_and_keeps_nothing(server, status, error, tries):
    server.faults["a.tif"] = [status] * 9
    with pytest.raises(error, match=f"{URL}.*{status}"):
        fetched()
    assert len(server.requests) == tries
    assert Entry.of(URL).kept() is None


@pytest.mark.parametrize("sends_etags", [True, False])
def test_a_download_that_is_cut_off_again_and_again_is_resumed(server, sends_etags):
    server.sends_etags = sends_etags
    server.faults["a.tif"] = ["cut"] * 8
    assert fetched() == DATA
    assert server.sent_bytes < len(DATA) + 10


def test_a_server_that_sends_no_ranges_starts_again(server):
    server.sends_ranges = False
    server.faults["a.tif"] = ["cut", "cut"]
    assert fetched() == DATA


def test_a_server_that_always_cuts_off_is_given_up(server):
    server.sends_ranges = False
    server.faults["a.tif"] = ["cut"] * 99
    with pytest.raises(DownloadError, match="cut short"):
        fetched()


@pytest.mark.parametrize("later", [DATA, DATA[::-1], DATA[:1000]], ids=["same", "other", "short"])
def test_a_later_run_resumes_only_the_same_file(server, later):
    server.faults["a.tif"] = ["cut", *[503] * 5]
    with pytest.raises(DownloadError):
        fetched()
    (server.folder / "host.test/tiles/a.tif").write_bytes(later)
    assert fetched() == later
    if later == DATA:
        assert server.sent_bytes < len(DATA) + 10


@pytest.mark.parametrize("mishap", ["silent", "stall"])
def test_a_slow_server_is_asked_again(server, monkeypatch, mishap):
    monkeypatch.setattr("dwellgrid.sources.request.TIMEOUTS_S", (5, 0.3))
    server.faults["a.tif"] = [mishap]
    assert fetched() == DATA
    assert len(server.requests) >= 2


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("a.tif", b""),
        ("a.tif", b"Service unavailable"),
        ("a.csv", b"\n<!DOCTYPE html><html>Log in</html>"),
        ("a.csv", b'{"success": false}'),
        ("a.geojson", b'<?xml version="1.0"?>\n<Error><Code>SlowDown</Code></Error>'),
        ("a.zip", b"PK\x03\x04\x00 cut short"),
    ],
)
def test_an_error_page_is_never_kept(mirror, name, body):
    url = f"https://host.test/{name}"
    mirror.faults[name] = [(200, {}, body)]
    with pytest.raises(DownloadError, match=f"{url}.*in place of the data"):
        fetched(url)
    assert not [
        path for path in cache_folder().rglob("*") if path.is_file() and path.name != ".lock"
    ]


def test_an_encoding_is_taken_off_but_not_the_packing_of_a_gz_file(mirror):
    packed = gzip.compress(b"id,people\n")
    encoded = {"Content-Encoding": "gzip"}
    mirror.faults["."] = [
        (200, encoded, packed),
        (200, encoded, packed),
        (200, encoded, gzip.compress(packed)),
    ]
    assert fetched("https://host.test/a.csv") == b"id,people\n"
    assert fetched("https://host.test/b.csv.gz") == packed
    assert fetched("https://host.test/c.csv.gz") == packed


def test_a_redirect_to_another_host_stays_in_the_mirror_and_names_the_file(server):
    server.faults["content"] = [(302, {"Location": URL}, b"")]
    url = "https://other.test/content"
    assert keep_download(url, Entry.of(url)).path.name == "a.tif"
    assert server.paths() == ["/other.test/content", "/host.test/tiles/a.tif"]


def test_a_redirect_to_a_local_file_is_refused(server):
    server.faults["content"] = [(302, {"Location": (server.folder / "a.tif").as_uri()}, b"")]
    with pytest.raises(DownloadError, match="only http and https"):
        fetched("https://other.test/content")


@given(st.text("./\\:a~\0 é%2e", max_size=200), st.sampled_from(["", ".zip"]))
def test_a_name_from_a_server_is_one_plain_step(text, suffix):
    headers = {"content-disposition": f'attachment; filename="{text}{suffix}"'}
    name = file_name(
        f"https://h/{text}", Reply(f"https://h/{text}{suffix}", 200, headers, iter(()))
    )
    assert name[0] != "." and not set(name) & set("/\\:\0") and len(name.encode()) < 255


def test_a_folder_serves_as_a_mirror_and_no_url_leads_out_of_it(tmp_path, monkeypatch):
    folder = tmp_path / "mirror"
    for path in ("h/a b.csv", "h/ask/id=1", "h/list/index.json", "../secret.csv"):
        place(folder, path).write_text(path)
    monkeypatch.setenv("DWELLGRID_MIRROR", str(folder))
    assert fetched("https://h/a%20b.csv?page=1") == b"h/a b.csv"
    assert fetched("https://h/ask?id=1") == b"h/ask/id=1"
    assert fetched("https://h/list/") == b"h/list/index.json"
    for url in (
        "https://h/%2e%2e/../secret.csv",
        "https://../secret.csv",
        "https://h/ask?../../..",
    ):
        with pytest.raises(DownloadError, match="leads out"):
            fetched(url)
    monkeypatch.setenv("DWELLGRID_MIRROR", str(tmp_path / "mistyped"))
    with pytest.raises(DownloadError, match="DWELLGRID_MIRROR"):
        fetched("https://h/other.csv")


def test_a_users_url_is_shared_by_recipes_and_serves_when_its_server_is_down(
    server, tmp_path, caplog
):
    first = download(URL, tmp_path / "one")
    server.faults["a.tif"] = [503]
    second = download(URL, tmp_path / "two")
    assert first.read_bytes() == second.read_bytes() == DATA
    assert len(server.requests) == 2
    assert "its copy of" in caplog.text


def test_the_same_bytes_with_no_mark_stay_one_unchanged_file(server, tmp_path):
    server.sends_etags = False
    states = {download(URL, tmp_path / "out").stat().st_ctime_ns for _ in range(3)}
    assert len(states) == len(list(cache_folder().rglob("a.tif"))) == 1


def test_a_cache_that_cannot_be_written_is_named(server, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("DWELLGRID_CACHE", str(tmp_path / "file"))
    with pytest.raises(OutputError, match="DWELLGRID_CACHE"):
        fetched()


@pytest.mark.parametrize("sends_ranges", [True, False])
def test_parts_of_a_file_land_at_their_own_places(server, tmp_path, sends_ranges):
    server.sends_ranges = sends_ranges
    remote = RemoteFile.at(URL)
    server.faults["a.tif"] = ["cut", 503, "cut"]
    remote.copy_to(tmp_path / "parts", [(390_000, 999_999), (100, 5000)])
    copy = (tmp_path / "parts").read_bytes()
    assert copy == bytes(100) + DATA[100:5000] + bytes(385_000) + DATA[390_000:]
    assert (server.sent_bytes < 20_000) == sends_ranges


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(1, 10**5))))
def test_merged_ranges_hold_every_range_and_do_not_overlap(starts_and_lengths):
    ranges = [(start, start + length) for start, length in starts_and_lengths]
    merged = merged_ranges(ranges)
    assert all(any(a <= start and stop <= b for a, b in merged) for start, stop in ranges)
    assert (np.diff(np.ravel(merged)) > 0).all()


def test_pieces_come_side_by_side_in_order_with_bars_on_a_terminal(server, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    urls = [f"https://host.test/{number}.csv" for number in range(4)]
    for number in range(4):
        place(server.folder, f"host.test/{number}.csv").write_text(str(number))
    together = threading.Barrier(len(urls), timeout=20)
    pieces = [Piece.whole(url, verify=lambda _: (together.wait(), time.sleep(0.3))) for url in urls]
    assert [kept.path.read_text() for kept in fetch_pieces(pieces, "Tiles")] == list("0123")
    assert "Tiles" in terminal.getvalue()


def test_one_failing_piece_is_an_error_and_not_a_gap(server):
    with pytest.raises(InputError, match=r"b\.tif"):
        fetch_pieces([Piece.whole(URL), Piece.whole(URL.replace("a.tif", "b.tif"))], "Tiles")
