"""The `dwellgrid map` command."""

from typing import Any

import click

from dwellgrid.cli import options


@click.command("map")
@options.recipe
@click.option("--model", metavar="NAME", help="A method to use in place of the recipe's.")
@click.option("--density", is_flag=True, help="Also write people per km2.")
@options.report
@options.out
@options.workers
@options.scheduler
def command(**arguments: Any) -> None:
    """Map the population of each of a recipe's years."""
    from dwellgrid.jobs.map import map_population

    click.echo(map_population(**arguments))
