"""The `dwellgrid layers` command."""

from typing import Any

import click

from dwellgrid.cli import options


@click.command("layers")
@options.recipe
@click.argument("names", nargs=-1, metavar="[NAME]...")
@options.out
@options.workers
def command(**arguments: Any) -> None:
    """Write a recipe's layers, aligned to its grid."""
    from dwellgrid.jobs.layers import write_layers

    result = write_layers(**arguments)
    notes = [f"Note: {note}" for note in result.warnings]
    paths = [str(path) for path in result.paths.values()]
    click.echo("\n".join(notes + paths))
