"""The `dwellgrid check` command."""

from typing import Any

import click

from dwellgrid.cli import options
from dwellgrid.errors import InputError


@click.command("check")
@options.recipe
@options.out
def command(**arguments: Any) -> None:
    """List every problem with a recipe's inputs, without computing its layers."""
    from dwellgrid.jobs.check import check

    result = check(**arguments)
    if result.problems:
        raise InputError(str(result))
    click.echo(result)
