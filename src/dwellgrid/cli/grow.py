"""The `dwellgrid grow` command."""

from typing import Any

import click

from dwellgrid.cli import options


@click.command("grow")
@options.recipe
@options.report
@options.out
@options.workers
@options.scheduler
def command(**arguments: Any) -> None:
    """Grow cities by scenario, and house their people."""
    from dwellgrid.jobs.grow import grow

    click.echo(grow(**arguments))
