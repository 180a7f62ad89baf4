"""Write a recipe's lines, with the reason for each guess beside it."""

import json
import os
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Line:
    """A key and its value, with what the user should review. One that there is no ground for is commented out."""

    key: str
    value: Any
    review: str = ""
    grounded: bool = True

    def text(self, folder: Path) -> str:
        """Give the TOML, with paths relative to the recipe's folder."""
        comment = textwrap.wrap(f"REVIEW: {_printable(self.review)}", 116) if self.review else []
        setting = f"{'' if self.grounded else '# '}{_key(self.key)} = {_value(self.value, folder)}"
        return "\n".join([*(f"# {line}" for line in comment), setting])


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _key(key: object) -> str:
    return str(key) if re.fullmatch(r"[A-Za-z0-9_-]+", str(key)) else _quoted(str(key))


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _value(value: Any, folder: Path) -> str:
    if isinstance(value, Path):
        same_drive = value.drive == folder.drive
        return _quoted(Path(os.path.relpath(value, folder) if same_drive else value).as_posix())
    if isinstance(value, Mapping):
        return (
            "{ "
            + ", ".join(f"{_key(key)} = {_value(item, folder)}" for key, item in value.items())
            + " }"
        )
    if isinstance(value, list):
        return "[" + ", ".join(_value(item, folder) for item in value) + "]"
    return _quoted(value) if isinstance(value, str) else json.dumps(value)
