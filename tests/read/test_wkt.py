"""Well-known text against GEOS, which is its oracle."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely

from dwellgrid.errors import InputError
from dwellgrid.read.shapes import decode
from dwellgrid.read.wkt import flat_from_wkt

PLAIN = [
    "POINT(1 -2.5)",
    "LINESTRING (0 0,3e2 4E-1 , 139.71173731234567  5)",
    None,
    "MULTILINESTRING ((0 0, 1 1), (2 2, 3 5))",
    "POLYGON( (0 0, 0 9, 9 9, 9 0, 0 0), (1 1, 2 1, 2 3, 1 1) )",
    "MULTIPOLYGON (((0 0, 4 0, 4 4, 0 0), (2 1, 3 1, 3 2, 2 1)), ((5 5, 5 7, 6 5, 5 5)))",
]


def outcome(texts, flat):
    """What a column gives, as WKB in two dimensions, with None for an empty shape."""
    try:
        found = decode(pd.Series(texts, dtype="str"), "f.csv", flat=flat)
    except InputError:
        return "refused"
    shapes = found.objects() if flat else shapely.force_2d(found)
    return shapely.to_wkb(np.where(shapely.is_empty(shapes), None, shapes)).tolist()


def test_plain_text_is_read_without_geos_to_the_last_bit():
    found = flat_from_wkt(pa.array(["sliced off", *PLAIN, ""])[1:])
    assert found.objects().tolist() == [*shapely.from_wkt(PLAIN), None]


@pytest.mark.parametrize(
    "odd",
    [
        "POLYGON ((0 0, 1 0, 1 1))",
        "POLYGON Z ((0 0 1, 1 0 1, 1 1 1, 0 0 1))",
        "polygon ((0 0, 1 0, 1 1, 0 0))",
        "POLYGON EMPTY",
        "LINESTRING (1 1)",
        "MULTIPOINT (1 2, 3 4)",
        " SRID=4326;POINT (1 2) ",
        "words",
    ],
)
def test_any_other_text_is_read_or_refused_as_by_geos(odd):
    assert outcome([*PLAIN, odd], flat=True) == outcome([*PLAIN, odd], flat=False)


def test_no_slip_of_one_character_is_read_otherwise_than_by_geos():
    rng = np.random.default_rng(0)
    for text in rng.choice(list(filter(None, PLAIN)), 400):
        at = rng.integers(len(text))
        slipped = [text[:at] + rng.choice(["", *"(), .-e7"]) + text[at + rng.integers(2) :]]
        found = flat_from_wkt(pa.array(slipped))
        if found is not None:
            assert found.objects().tolist() == shapely.from_wkt(slipped).tolist(), slipped
