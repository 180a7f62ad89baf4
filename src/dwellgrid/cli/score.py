"""The `dwellgrid score` commands."""

from typing import Any

import click

from dwellgrid.cli import options


@click.group("score")
def command() -> None:
    """Score any population raster against zones, or a growth map against an observed one."""


@command.command("map")
@click.argument("raster")
@click.argument("zones")
@click.argument("count", metavar="COLUMN")
@click.option(
    "--by",
    metavar="COLUMN",
    help="Also score each group of zones that this column makes.",
)
@click.option("--id", metavar="COLUMN", help="The zones' ids, which join --table to them.")
@click.option("--table", metavar="FILE", help="A CSV file or spreadsheet that holds COLUMN.")
@click.option("--year", type=int, help="The year, in a table that has several.")
@click.option("--unit", type=float, help="How many people a figure of 1 stands for, such as 1000.")
@click.option("--where", metavar="EXPRESSION", help="Keep the zones for which this holds.")
@click.option("--layer", metavar="NAME", help="The layer of zones, in a file that has several.")
@click.option("--crs", metavar="CRS", help="The zones' CRS, if the file states none.")
@click.option("--band", metavar="NAME", help="The raster's band, by name or number.")
@options.workers
def population(band: str | None, **arguments: Any) -> None:
    """Compare a RASTER of people a cell with the counts in a COLUMN of ZONES."""
    from dwellgrid.jobs.score_map import score_map

    number_or_name = int(band) if band and band.isdecimal() else band
    click.echo(score_map(band=number_or_name, **arguments))


@command.command("growth")
@click.argument("start")
@click.argument("observed")
@click.argument("simulated")
@click.option("--likelihood", metavar="RASTER", help="A raster from 0 to 1, to take the AUC of.")
@click.option(
    "--urban-from",
    "urban_from_m3",
    type=click.FloatRange(0),
    metavar="M3",
    help="The least urban volume.",
)
@options.workers
def growth(**arguments: Any) -> None:
    """Compare SIMULATED with OBSERVED growth since START: three rasters of 0/1 urban land, or of
    volume.
    """
    from dwellgrid.jobs.score_growth import score_growth

    click.echo(score_growth(**arguments))
