"""The checks gather notes and problems as values, and only a run keeps its search for holes."""

import pytest

import dwellgrid
from dwellgrid.errors import InputError
from dwellgrid.notes import Note, Notes, Problem
from dwellgrid.preflight import gaps
from dwellgrid.preflight.findings import CheckFindings, raise_or_note
from tests import made


def test_a_problem_is_told_once_under_the_first_key_that_meets_it():
    findings = CheckFindings()
    findings.add_problem(Problem("No file matches zones.gpkg."), under="census[1]")
    with findings.caught("totals[1]"):
        raise InputError("No file matches zones.gpkg.")
    assert findings.problems == [Problem("census[1]: No file matches zones.gpkg.", key="census[1]")]


def test_a_problem_is_placed_by_its_key_and_not_by_its_words():
    findings = CheckFindings()
    findings.add_problem(Problem("census[1] is how this text happens to start."))
    assert not findings.has_problem_at({"census[1]"})


def test_a_run_keeps_the_notes_before_its_first_problem():
    notes = Notes()
    with pytest.raises(InputError, match="Many"):
        raise_or_note([Note("Few."), Problem("Many."), Note("Later.")], notes)
    assert notes.texts == ["Few."]


def test_check_keeps_no_search_for_holes_but_reuses_that_of_a_run(tmp_path, monkeypatch):
    recipe = made.town(tmp_path)
    out = tmp_path / "out"
    assert not dwellgrid.check(recipe, out=out).problems
    assert not out.exists()
    dwellgrid.write_layers(recipe, out=out)
    monkeypatch.delattr(gaps, "people_in_holes")
    assert not dwellgrid.check(recipe, out=out).problems


def test_check_names_an_undeclared_code_for_no_data(tmp_path):
    recipe = made.town(tmp_path)
    hill = made.read(tmp_path / "hill.tif").astype("float32")
    hill[:2, :2] = -9999
    made.raster(tmp_path / "hill.tif", hill)
    assert any(
        "-9999 is taken for nodata" in note
        for note in dwellgrid.check(recipe, out=tmp_path / "out").warnings
    )
