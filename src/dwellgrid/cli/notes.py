"""Run a job that gives a frame, and show its notes."""

import warnings
from collections.abc import Callable
from typing import Any

import click


def run_with_notes(job: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """Call a job. Its notes are printed as notes, and not as Python's warnings."""
    from dwellgrid.jobs.delivery import NoteWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NoteWarning)
        frame = job(**arguments)
    for note in frame.attrs["warnings"]:
        click.echo(f"Note: {note}", err=True)
    return frame


def band_of(text: str) -> int | str:
    """Read a band's number, or else its description. Numbers start at 1, so 0 is a description."""
    return int(text) if text.isdecimal() and int(text) > 0 else text
