"""Put the complaints of the TOML parser and of pydantic into the recipe's own words."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from dwellgrid.errors import suggestion

Place = tuple[str | int, ...]

_WORDED = "worded"
_PLAINER = {
    "model_type": "should be a table of keys",
    "dict_type": "should be a table of keys",
    "tuple_type": "should be a list",
    "string_type": "should be text in quotes",
    "too_short": "has too few items",
}
_TOML_HINTS = {
    r'"[^"]*\\': "In a path, write / for \\, or use 'single quotes'.",
    "[“”‘’]": "Use straight quotes.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"\{[^}]*$|,\s*\}": "A { table } must be on one line, with no comma at its end.",
    r"=\s*[0-9]+[, ][0-9]": "Write numbers with a decimal point and no thousands separators.",
    r"=\s*[0-9.]+\s*[a-z]+\s*(#|$)": "Write the number without its unit.",
    r"=\s*[^\W\d]": 'Put text in "quotes".',
    "[\xa0\u3000\u200b]": "It has an invisible character that is no ordinary space: type the line again.",
}


def toml_complaint(error: tomllib.TOMLDecodeError, text: str) -> str:
    """Show the line at fault, with the likely slip."""
    at = re.search(r"line (\d+)", str(error))
    lines = text.rstrip().split("\n")
    line = lines[min(int(at[1]), len(lines)) - 1 if at else -1]
    hint = next(
        (hint for pattern, hint in _TOML_HINTS.items() if re.search(pattern, line)),
        "Correct that line.",
    )
    return f"not valid TOML: {error}: `{line.strip()[:200]}`. {hint}"


def reworded(error: ValidationError, section: type[BaseModel], data: Any) -> ValidationError:
    """Word the faults of one table, while its known keys are at hand. Each key gets one complaint."""
    wordings: dict[tuple[str | int, ...], list[str]] = {}
    for fault in error.errors():
        place, wording = tuple(_written(fault["loc"], data)), _wording(fault, section)
        wordings.setdefault(place, []).append(wording)
    faults: list[InitErrorDetails] = [
        {
            "type": PydanticCustomError(_WORDED, "{text}", {"text": text}),
            "loc": place,
            "input": data,
        }
        for place, texts in wordings.items()
        for text in _merged(texts)
    ]
    return ValidationError.from_exception_data(section.__name__, faults)


def complaints(error: ValidationError) -> Iterator[str]:
    """Give a line for each fault, led by its key: `census[2].count` is in the second `[[census]]`."""
    for fault in error.errors():
        key = "".join(
            f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]
        ).lstrip(".")
        text = fault["msg"].removeprefix("Value error, ").rstrip(".")
        yield f"{f'{key}: ' if key else ''}{text}{'' if text.endswith('?') else '.'}"


def _written(place: tuple[str | int, ...], data: Any) -> Iterator[str | int]:
    """Keep the steps that the user wrote, and not pydantic's names for the branches of a union."""
    for step in place:
        is_key = isinstance(data, Mapping) and step in data
        if is_key or (
            isinstance(data, list | tuple) and isinstance(step, int) and step < len(data)
        ):
            data = data[step]
            yield step


def _wording(fault: ErrorDetails, section: type[BaseModel]) -> str:
    key = str(fault["loc"][-1]) if fault["loc"] else ""
    if fault["type"] == "extra_forbidden":
        return f"unknown key. {suggestion(key.lower(), section.model_fields)}"
    if fault["type"] == "missing" and key in section.model_fields:
        return f"`{key}` is missing. {' '.join((section.model_fields[key].description or 'Add it.').split())}"
    if fault["type"] in (_WORDED, "value_error"):
        return fault["msg"].removeprefix("Value error, ")
    demand = (
        _PLAINER.get(fault["type"]) or fault["msg"].removeprefix("Input ").partition(", unable")[0]
    )
    return f"{demand}, not {repr(fault['input'])[:60]}"


def _merged(texts: list[str]) -> list[str]:
    """Join what the branches of a union each demand of one value."""
    distinct = list(dict.fromkeys(texts))
    if len(distinct) == 1 or not all(text.startswith("should") for text in distinct):
        return distinct
    return [", or ".join([*(text.partition(", not ")[0] for text in distinct[:-1]), distinct[-1]])]
