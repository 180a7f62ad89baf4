"""The `dwellgrid init` command."""

from typing import Any

import click


@click.command("init")
@click.argument("zones", type=click.Path(), required=False)
@click.argument("files", nargs=-1, type=click.Path(), metavar="[FILE]...")
@click.option(
    "--out",
    metavar="DIR",
    help="The folder for recipe.toml, or a path ending in .toml. Default: here.",
)
@click.option("--layer", metavar="NAME", help="The layer of zones, in a file that has several.")
@click.option("--crs", metavar="CRS", help="The zones' CRS, if the file states none.")
@click.option("--year", type=int, help="The year of the counts. Default: guessed from names.")
@click.option("--country", metavar="CODE", help="Map a country, such as CAF, from public data.")
@click.option("--fetch", is_flag=True, help="Add public layers, which a run downloads.")
@click.option("--force", is_flag=True, help="Replace a recipe that is already there.")
def command(**arguments: Any) -> None:
    """Look at your files, and write a commented recipe.

    ZONES is the boundary file. Each FILE is a table of counts, a raster, a vector file, or a folder
    or zip of them. With --country there are none, and --year is the year to map.
    """
    from dwellgrid.jobs.init import init

    click.echo(init(**arguments))
