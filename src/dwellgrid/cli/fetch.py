"""The `dwellgrid fetch` command."""

from typing import Any

import click

from dwellgrid.cli import options


@click.command("fetch")
@options.recipe
@options.out
@click.option(
    "--refresh", is_flag=True, help="Move each source that is not pinned to its newest version."
)
def command(**arguments: Any) -> None:
    """Download all that a recipe needs, so that it runs with no network."""
    from dwellgrid.jobs.fetch import fetch

    click.echo(fetch(**arguments))
