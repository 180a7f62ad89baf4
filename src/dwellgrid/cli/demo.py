"""The `dwellgrid demo` command."""

from typing import Any

import click

from dwellgrid.cli import options


@click.command("demo")
@click.argument("folder", metavar="[DIR]", default="dwellgrid-demo", type=click.Path())
@options.workers
def command(**arguments: Any) -> None:
    """Make a synthetic region in DIR, and map its past, present and futures."""
    from dwellgrid.jobs.demo import demo

    click.echo(demo(**arguments))
