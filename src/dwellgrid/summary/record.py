"""What all the summary's records share: the values that they take, and how they become JSON."""

import json
import math
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    ModelWrapValidatorHandler,
    PlainValidator,
    PrivateAttr,
    field_validator,
    model_validator,
)

from dwellgrid.when import When


def _number(value: object) -> float:
    """Keep a number as it is. pydantic's own `float` would write 1 as 1.0."""
    if value is None:
        return math.nan
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"{value!r} is not a number")
    return value


def _number_or_none(value: object) -> float | None:
    number = _number(value)
    return number if math.isfinite(number) else None


Number = Annotated[float, PlainValidator(_number)]
"""A number that is expected to be known. If it is not, it is NaN here and null in the file."""

OptionalNumber = Annotated[float | None, PlainValidator(_number_or_none)]
"""A number that may be undefined, such as a share of nobody. NaN and infinity become None."""


class Record(BaseModel):
    """One object of `summary.json`, whose keys are its fields in their order.

    A record takes NumPy's scalars and arrays for numbers and lists, and dicts for nested records.
    It refuses keys that it does not know, and cannot be changed once it is made.

    A field with no default is always written, as null if it is None. A field with a default is
    written only if it was given, and is not None.

    Attributes
    ----------
    null_if_given : tuple of str
        The fields with a default that are written as null, and not left out, if None is given.

    Examples
    --------
    >>> class Town(Record):
    ...     people: Number
    ...     growth: OptionalNumber
    ...     name: str | None = None
    >>> Town(people=np.int64(120), growth=np.nan).as_dict()
    {'people': 120, 'growth': None}
    """

    # A class's validator is built when it is first used, since most commands need only a few.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, validate_by_name=True)

    null_if_given: ClassVar[tuple[str, ...]] = ()

    @field_validator("*", mode="before")
    @classmethod
    def _from_numpy(cls, value: Any) -> Any:
        return _as_python(value)

    def as_dict(self) -> dict[str, Any]:
        """The record as strict JSON's plain values: what is not a finite number becomes None."""
        text = json.dumps(self, default=_as_encodable)
        return json.loads(text, parse_constant=lambda _: None)

    def _written(self) -> dict[str, Any]:
        """The file's keys, each with its value as it is held."""
        written = {}
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            is_given = name in self.model_fields_set
            is_shown = value is not None or name in self.null_if_given
            if field.is_required() or (is_given and is_shown):
                written[field.serialization_alias or name] = value
        return written


class OpenRecord(Record):
    """A record of what a method fitted, to which each method may add keys of its own.

    The fields with no default come first. The others follow in the order in which they were given.
    """

    model_config = ConfigDict(extra="allow")

    _given: tuple[str, ...] = PrivateAttr(default=())

    @model_validator(mode="wrap")
    @classmethod
    def _remember_order(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        record = validate(given)
        if isinstance(given, dict):
            record._given = tuple(given)
        return record

    def _written(self) -> dict[str, Any]:
        values = super()._written() | (self.model_extra or {})
        fields = type(self).model_fields
        required = [name for name, field in fields.items() if field.is_required()]
        order = [*required, *self._given, *values]
        return {name: values[name] for name in order if name in values}


class DatedRecord(Record):
    """A record about the map of one date.

    Attributes
    ----------
    year : int
        The map's year.
    scenario : str or None
        The future that the map belongs to, or None in the past.
    """

    year: int
    scenario: str | None

    @property
    def when(self) -> When:
        """The year and the scenario as one value."""
        return When(self.year, self.scenario)


def _as_python(value: Any) -> Any:
    """Turn NumPy's values into Python's, also within lists. A nested record converts its own."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_as_python(item) for item in value]
    return value


def _as_encodable(value: Any) -> Any:
    """Help `json` with a record, or with a NumPy value among a method's own keys."""
    return value._written() if isinstance(value, Record) else value.tolist()
