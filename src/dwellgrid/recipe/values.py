"""The kinds of value that recipe keys take."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pyproj
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PlainSerializer,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from dwellgrid.errors import RecipeError
from dwellgrid.expression.expression import Expression
from dwellgrid.recipe.complaints import reworded
from dwellgrid.sources.spill import spill

MAX_YEARS = (
    1000  # Every year from 1500 to 2100 is 601. More is a slip, which would take days to map.
)


class Section(BaseModel):
    """A table of the recipe: frozen, and with no unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        arbitrary_types_allowed=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="wrap")
    @classmethod
    def _in_plain_words(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(data)
        except ValidationError as error:
            raise reworded(error, cls, data) from None


def _location(value: Any, info: ValidationInfo) -> str:
    """Make a path absolute; a frame or an array is first written to a file, so that readers only meet paths."""
    assert info.context is not None
    if not isinstance(value, str | Path):
        return str(spill(value, info.context["spill"], info.field_name or "input"))
    text = str(value).strip()
    if not text or re.search(r"[\x00-\x1f]", text):
        raise ValueError(f"{text!r} is no path. Write / for \\, or use 'single quotes'")
    # A recipe that was written on Windows runs anywhere.
    path = os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111 (Path's raises on the likes of ~draft.csv)
    return text if "://" in text else str(info.context["base"] / path)


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _expression(value: Any) -> Expression:
    if not isinstance(value, str | Expression):
        raise ValueError("must be an expression in quotes")
    return Expression(str(value))


def known_crs(value: str) -> str:
    if re.fullmatch("GCJ[-_ ]?02", value.strip().upper()):
        return "GCJ-02"
    try:
        crs = pyproj.CRS.from_user_input(value)
    except pyproj.exceptions.CRSError:
        raise RecipeError(f'{value!r} is not a known CRS; give one such as "EPSG:4326"') from None
    if not (crs.is_projected or crs.is_geographic):
        raise RecipeError(
            f'{value!r} ({crs.name}) is not a CRS for maps; give one such as "EPSG:4326"'
        )
    return value


def _text(value: Any) -> Any:
    return str(value) if isinstance(value, int | pyproj.CRS) else value


def _no_truth(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


Kind = Literal["amount", "level", "class"]
Location = Annotated[str, BeforeValidator(_location)]
Locations = Annotated[tuple[Location, ...], BeforeValidator(as_list), Field(min_length=1)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
ColumnName = Annotated[str, BeforeValidator(_text)]
Crs = Annotated[str, BeforeValidator(_text), AfterValidator(known_crs)]
Formula = Annotated[Expression, BeforeValidator(_expression), PlainSerializer(str)]
Metres = Annotated[float, Field(gt=0, le=1e7), BeforeValidator(_no_truth)]
Year = Annotated[int, Field(ge=-10_000, le=3000), BeforeValidator(_no_truth)]


def _span(value: Any) -> Any:
    years = (
        _range(value)
        if isinstance(value, dict)
        else value
        if isinstance(value, range)
        else as_list(value)
    )
    if years[MAX_YEARS : MAX_YEARS + 1]:
        count = (years[-1] - years[0]) // years.step + 1 if isinstance(years, range) else len(years)
        raise ValueError(
            f"has {count:,} years, and the limit is {MAX_YEARS:,}. Check its ends, or give a `step`"
        )
    return list(years)


def _range(table: dict[str, Any]) -> range:
    numbers = {"step": 1} | table
    complete = numbers.keys() == {"from", "to", "step"} and all(
        type(number) is int for number in numbers.values()
    )
    if not complete or numbers["step"] < 1 or numbers["to"] < numbers["from"]:
        raise ValueError("must be a list, or like { from = 1990, to = 2020, step = 5 }")
    return range(numbers["from"], numbers["to"] + 1, numbers["step"])


Years = Annotated[
    tuple[Year, ...],
    BeforeValidator(_span),
    AfterValidator(lambda years: tuple(sorted(set(years)))),
    Field(min_length=1),
]
