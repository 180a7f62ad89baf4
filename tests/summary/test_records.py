"""Records must write format 1 of summary.json to the byte, whatever their writers hand them."""

import json
import pickle

import numpy as np
import pytest
from pydantic import ValidationError

from dwellgrid.summary.errors import MissRecord, PointsRecord, UnmeasuredRecord
from dwellgrid.summary.explanation import ImportanceRecord
from dwellgrid.summary.growth import SkillRecord
from dwellgrid.summary.models import ModelRecord
from dwellgrid.summary.whole import Summary
from dwellgrid.summary.years import YearRecord
from dwellgrid.when import When

YEAR = {"year": 2020, "scenario": None, "file": "population_2020.tif", "people": 12.0}
MODEL = {"year": 2020, "zones": 3, "covariates": ["volume"], "method": "new"}
UNMEASURED = {"year": 2020, "scenario": None, "measured": False, "statement": "Not in São Paulo."}
PROVENANCE = {
    "warnings": [],
    "outputs": ["summary.json"],
    "recipe": {"name": "recipe.toml", "hash": "ab", "text": ""},
    "grid": {
        "crs": "EPSG:3035",
        "resolution_m": 100,
        "height": 1,
        "width": 1,
        "bounds": [0, 0.0, 100, 100.0],
    },
    "inputs": [],
    "versions": {"python": "3.11"},
    "timings_s": {"total": 1.0},
}


def text(record):
    return json.dumps(record.as_dict())


@pytest.mark.parametrize(
    "findings",
    [
        {},
        {"years": [YEAR], "models": [MODEL], "errors": [UNMEASURED]},
        {"years": [], "explanation": None, "saturation": None},
    ],
)
def test_a_summary_is_written_as_it_was_read(findings):
    plain = {"format": 1, "command": "map", **findings, **PROVENANCE}
    assert Summary(**plain).as_json() == json.dumps(plain, indent=1, ensure_ascii=False)


def test_nested_records_stand_for_dicts_in_any_order():
    summary = Summary(
        **PROVENANCE, errors=[UnmeasuredRecord(**UNMEASURED)], command="map", format=1
    )
    assert text(summary) == json.dumps(
        {"format": 1, "command": "map", "errors": [UNMEASURED], **PROVENANCE}
    )
    assert summary.errors[0].when == When(2020)
    assert summary.measured_errors == []


def test_numpy_values_keep_their_kind_and_precision():
    points = PointsRecord(
        id=np.array(["a"], object),
        counted=np.array([1]),
        mapped=np.array([1.0]),
        area_km2=[np.float32(0.1)],
        x=(np.int32(2),),
        y=[np.float64(1 / 3)],
    )
    assert text(points) == (
        '{"id": ["a"], "counted": [1], "mapped": [1.0], "area_km2": [0.10000000149011612], '
        '"x": [2], "y": [0.3333333333333333]}'
    )


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, None])
def test_what_is_not_finite_is_null(value):
    assert MissRecord(id="a", counted=1, mapped=value).as_dict()["mapped"] is None
    assert ImportanceRecord(name="a", importance=value).importance is None


def test_an_optional_key_that_is_none_is_left_out():
    assert YearRecord(**YEAR, anchored_to=None).as_dict() == YEAR


def test_a_method_adds_its_own_keys_in_its_own_order():
    own = {
        "notes": [],
        "knots": np.array([1.5, np.nan]),
        "prior": None,
        "params": {"k": np.int8(2)},
    }
    model = ModelRecord(**own, **MODEL)
    expected = json.dumps(MODEL | own | {"knots": [1.5, None], "params": {"k": 2}})
    assert text(model) == expected
    assert text(pickle.loads(pickle.dumps(model))) == expected
    summary = Summary(format=1, command="map", models=[model], **PROVENANCE)
    assert text(summary.models[0]) == expected


def test_a_hindcasts_years_are_from_and_to_in_the_file():
    unknown = {"auc": None, "roc": None, "height": None}
    plain = {"kind": "hindcast", "from": 2000, "to": 2010, **unknown}
    skill = SkillRecord(kind="hindcast", from_year=2000, to_year=2010, **unknown)
    assert text(skill) == json.dumps(plain)
    assert SkillRecord(**plain) == skill


@pytest.mark.parametrize("fault", [{"peple": 1}, {"people": "12"}, {"basis": "guess"}])
def test_unknown_keys_and_wrong_values_are_refused(fault):
    with pytest.raises(ValidationError):
        YearRecord(**YEAR | fault)
