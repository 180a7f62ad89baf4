"""Outputs are whole or absent."""

import multiprocessing
import os
import resource
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import dwellgrid
from dwellgrid.errors import OutputError
from dwellgrid.write import publish
from dwellgrid.write.publish import staged
from tests import made

OLD, NEW = {"a": "old", "b": "old", "gone": "old"}, {"a": "new", "b": "new", "added": "new"}


def write(out, files):
    with staged(out, "map") as folder:
        for name, text in files.items():
            (folder / name).write_text(text)


def shown(out):
    return {path.name: path.read_text() for path in out.iterdir() if path.is_file()}


def write_until(out, steps):
    def kill(event, arguments):
        nonlocal steps
        if event in ("os.rename", "os.link", "os.symlink", "os.remove", "os.mkdir"):
            steps -= 1
            if steps < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(kill)
    write(out, NEW)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_run_killed_at_any_step_leaves_one_whole_set_and_the_next_run_tidies_up(tmp_path):
    seen = []
    for steps in range(200):
        out = tmp_path / str(steps)
        write(out, OLD)
        process = multiprocessing.get_context("fork").Process(target=write_until, args=(out, steps))
        process.start()
        process.join()
        seen.append(shown(out))
        assert seen[-1] in (OLD, NEW)
        with pytest.raises(ZeroDivisionError), staged(out, "map"):
            raise ZeroDivisionError
        assert shown(out) == seen[-1]
        assert not any(path.is_symlink() or path.name.startswith("run-") for path in out.rglob("*"))
        if process.exitcode == 0:
            break
    assert process.exitcode == 0
    assert seen.count(OLD) > 10 and seen.count(NEW) > 3


@pytest.mark.parametrize("links", [True, False])
def test_the_last_sets_leftovers_are_moved_aside_and_a_users_files_stay(
    tmp_path, monkeypatch, links
):
    monkeypatch.setattr(publish, "_can_link", lambda own: links)
    write(tmp_path, OLD)
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, NEW)
    assert shown(tmp_path) == NEW | {"notes": "mine"}
    assert shown(tmp_path / "earlier") == {"gone": "old"}


def test_runs_that_share_a_folder_never_mix_their_files(tmp_path):
    sets = [dict.fromkeys("abcdef", str(run)) for run in range(12)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda files: write(tmp_path, files), sets))
    assert shown(tmp_path) in sets


@pytest.mark.parametrize("room", [100, 3000, 200_000])
def test_a_full_disk_is_a_clear_error_and_earlier_outputs_stay(tmp_path, room):
    recipe, out = made.town(tmp_path), tmp_path / "out"
    dwellgrid.map_population(recipe, model="area", out=out, report=False)
    dwellgrid.map_population(recipe, model="proportional", out=tmp_path / "warm", report=False)
    before = {path: path.read_bytes() for path in out.glob("[!.]*")}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OutputError):
            dwellgrid.map_population(recipe, model="proportional", out=out, report=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in out.glob("[!.]*")} == before


def test_another_commands_files_are_kept_when_their_names_are_taken(tmp_path):
    for command, text in (("map", "of map"), ("grow", "first"), ("grow", "second")):
        with staged(tmp_path, command) as folder:
            (folder / "summary.json").write_text(text)
    assert (tmp_path / "summary.json").read_text() == "second"
    assert {path.name: path.read_text() for path in (tmp_path / "earlier").iterdir()} == {
        "map_summary.json": "of map"
    }
