"""Write a recipe's lines, with the reason for each guess beside it."""

import json
import os
import re
import textwrap
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

# With its "# ", a comment then fits in 120 columns.
_COMMENT_WIDTH = 116


@dataclass(frozen=True)
class Line:
    """A key of a recipe and its value, with what the user should review.

    Attributes
    ----------
    key : str
        The key, which is quoted if TOML needs that.
    value : object
        Text, a number, a path, or a list or mapping of those.
    reason : str
        Why this was guessed, or why nothing could be. It is a clause with no full stop, so that
        another sentence can quote it. It is empty if the value is no guess.
    advice : str
        Any whole sentences that follow the reason.
    grounded : bool
        Whether there is ground for the value. If not, the line is commented out.
    """

    key: str
    value: Any
    reason: str = ""
    advice: str = ""
    _: KW_ONLY
    grounded: bool = True

    @property
    def review(self) -> str:
        """The reason and the advice as the user reads them; empty if the value is no guess."""
        if not self.reason:
            return ""
        return f"{self.reason}. {self.advice}" if self.advice else f"{self.reason}."

    @property
    def summary(self) -> str:
        """The guess and its review on one line, in which a layer is shown by its kind or family."""
        if not self.grounded or self.value == "" or self.key.startswith("groups."):
            return f"{self.key.partition('.')[0]}: {self.review}"
        value = self.value
        if isinstance(value, dict):
            family = next(iter(value))
            value = value.get("kind", family)
        return f"{self.key} = {value}: {self.review}"

    def text(self, folder: Path) -> str:
        """Write the line as TOML, under its review.

        Parameters
        ----------
        folder : pathlib.Path
            The recipe's folder, which paths are made relative to.

        Returns
        -------
        str
            The text, with no newline at its end.

        Examples
        --------
        >>> print(Line("count", "pop", "it is named for people").text(Path()))
        # REVIEW: it is named for people.
        count = "pop"
        """
        comment = []
        if self.review:
            comment = textwrap.wrap(f"REVIEW: {_printable(self.review)}", _COMMENT_WIDTH)
        setting = _setting(self.key, self.value, folder)
        if not self.grounded:
            setting = f"# {setting}"
        return "\n".join([*(f"# {line}" for line in comment), setting])


def _printable(text: str) -> str:
    """Blank the control characters, which would end a comment or make it invalid."""
    return "".join(character if character.isprintable() else " " for character in text)


def _setting(key: object, value: Any, folder: Path) -> str:
    name = str(key)
    if not re.fullmatch(r"(groups\.)?[A-Za-z0-9_-]+", name):
        name = _quoted(name)
    return f"{name} = {_value(value, folder)}"


def _quoted(text: str) -> str:
    """Write a TOML string. That is a JSON string, except that it may not hold a bare DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _value(value: Any, folder: Path) -> str:
    if isinstance(value, Path):
        if value.drive == folder.drive:
            value = Path(os.path.relpath(value, folder))
        return _quoted(value.as_posix())
    if isinstance(value, Mapping):
        settings = ", ".join(_setting(key, item, folder) for key, item in value.items())
        return f"{{ {settings} }}"
    if isinstance(value, list):
        items = ", ".join(_value(item, folder) for item in value)
        return f"[{items}]"
    return _quoted(value) if isinstance(value, str) else json.dumps(value)
