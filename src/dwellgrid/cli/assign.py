"""The `dwellgrid assign` command."""

from typing import Any

import click

from dwellgrid.cli import options
from dwellgrid.cli.notes import band_of, run_with_notes


@click.command("assign")
@click.argument("raster")
@click.argument("buildings")
@click.option(
    "--out",
    required=True,
    metavar="FILE",
    help="A .gpkg, .parquet, .csv or .xlsx file for the buildings with their people.",
)
@click.option("--where", metavar="EXPRESSION", help="Picks the homes. Other buildings get nobody.")
@click.option("--integer", is_flag=True, help="Give whole people, which keep each zone's count.")
@click.option(
    "--size",
    metavar="FORMULA",
    help="What people follow, such as a column of floor area. Default: footprint times height.",
)
@click.option(
    "--footprint", metavar="FORMULA", help="The ground area in m2. Default: the outline's."
)
@click.option("--height", metavar="FORMULA", help="Metres. Default: a column of a usual name.")
@click.option("--floors", metavar="FORMULA", help="Floors, at 3 m each, where there is no height.")
@click.option(
    "--default-height",
    type=float,
    metavar="METRES",
    help="For buildings with neither. Default: one storey.",
)
@click.option(
    "--unbuilt",
    type=click.Choice(["nearest", "skip"]),
    help="For people whose zone has no building: the nearest in any zone, or leave them out.",
)
@click.option(
    "--zones",
    metavar="FILE",
    help="The zones that people stay in. Default: those that the map was made from.",
)
@click.option("--zones-id", metavar="COLUMN", help="What names the --zones.")
@click.option("--zones-layer", metavar="NAME", help="Their layer, in a file that has several.")
@click.option(
    "--band",
    type=band_of,
    metavar="BAND",
    help="The band of RASTER to take, by number or description.",
)
@click.option("--layer", metavar="NAME", help="The buildings' layer, in a file that has several.")
@click.option("--crs", metavar="CRS", help="Their CRS, if they state none or a wrong one.")
@click.option("--x", metavar="COLUMN", help="Their x or longitude, in a table of points.")
@click.option("--y", metavar="COLUMN", help="Their y or latitude.")
@options.workers
def command(**arguments: Any) -> None:
    """Put the people of a raster into buildings."""
    from dwellgrid.jobs.assign import assign

    people = run_with_notes(assign, arguments | {"geometry": False})["people"]
    inhabited = (people > 0).sum()
    click.echo(
        f"Wrote {arguments['out']}: {people.sum():,.0f} people in {inhabited:,} of "
        f"{len(people):,} buildings. The fullest has {people.max():,.0f}."
    )
