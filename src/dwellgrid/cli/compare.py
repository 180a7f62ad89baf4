"""The `dwellgrid compare` command."""

from typing import Any

import click

from dwellgrid.cli import options


@click.command("compare")
@options.recipe
@options.report
@options.out
@options.workers
def command(**arguments: Any) -> None:
    """Rank models, sets of layers and published rasters on one validation."""
    from dwellgrid.jobs.compare import compare

    click.echo(compare(**arguments))
