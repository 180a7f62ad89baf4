"""The `dwellgrid totals` command."""

import re
from typing import Any

import click

from dwellgrid.cli import options

# One or more numbers, each of which a comma may follow.
_NUMBERS = re.compile(r"([-+]?(\d+\.?\d*|\.\d+|inf)(e[-+]?\d+)?,?)+", re.IGNORECASE)


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Take `--bins 0 1 2` as `--bins 0,1,2`."""
        joined: list[str] = []
        for arg in args:
            follows_edges = joined[-2:-1] == ["--bins"]
            if follows_edges and _NUMBERS.fullmatch(arg):
                joined[-1] += f",{arg}"
            else:
                joined.append(arg)
        return super().parse_args(ctx, joined)


def _edges(text: str) -> list[float]:
    return [float(edge) for edge in text.replace(",", " ").split()]


def _years(text: str) -> list[int]:
    return [int(year) for year in text.replace(",", " ").split()]


def _all_given(_context: click.Context, _option: click.Option, values: tuple[Any, ...]) -> Any:
    """Join the values of an option that may be repeated. With none, it is not given."""
    lists = [value if isinstance(value, list) else [value] for value in values]
    return [each for values_in_one in lists for each in values_in_one] or None


def _band(text: str) -> int | str:
    """Read a band's number, or else its description. Numbers start at 1, so 0 is a description."""
    return int(text) if text.isdecimal() and int(text) > 0 else text


@click.command("totals", cls=_Command)
@click.argument("raster")
@click.argument("zones", required=False)
@click.option(
    "--by",
    metavar="RASTER",
    help="Split the people by this raster's classes, or by its bands with --bins. "
    "Its path may hold {year} and {scenario}.",
)
@click.option(
    "--near",
    metavar="FEATURES",
    help="Band the people by their metres to the nearest of these points, lines or polygons.",
)
@click.option(
    "--bins",
    type=_edges,
    metavar="EDGE,...",
    help="The rising edges of the bands, such as 0,0.5,2; in metres with --near.",
)
@click.option("--mean", metavar="RASTER", help="Add this raster's mean, weighted by people.")
@click.option(
    "--year",
    type=_years,
    multiple=True,
    callback=_all_given,
    metavar="YEAR,...",
    help="The years of a run to sum. Default: all.",
)
@click.option(
    "--scenario",
    multiple=True,
    callback=_all_given,
    metavar="NAME",
    help="A scenario of a run to sum; may be repeated. Default: all.",
)
@click.option(
    "--group",
    multiple=True,
    callback=_all_given,
    metavar="NAME",
    help="A group of a run to sum, or `all` for everyone; may be repeated. Default: both.",
)
@click.option(
    "--band",
    type=_band,
    metavar="BAND",
    help="The band of --by to take, by number or description.",
)
@click.option("--mean-band", type=_band, metavar="BAND", help="The same, for --mean.")
@click.option(
    "--id",
    metavar="COLUMN",
    help="What names the zones. Default: the first name or code with no repeats.",
)
@click.option("--layer", metavar="NAME", help="The zones' layer, in a file that has several.")
@click.option("--where", metavar="EXPRESSION", help="Keep the zones for which this holds.")
@click.option("--crs", metavar="CRS", help="The zones' CRS, if they state none or a wrong one.")
@click.option("--near-layer", metavar="NAME", help="As --layer, for --near.")
@click.option("--near-where", metavar="EXPRESSION", help="As --where, for --near.")
@click.option("--near-crs", metavar="CRS", help="As --crs, for --near.")
@click.option(
    "--out",
    metavar="PATH",
    help="A .csv, .xlsx, .gpkg or .parquet file, or a folder for totals.csv. Default: print CSV.",
)
@options.workers
def command(**arguments: Any) -> None:
    """Count people per zone, and per band of exposure or distance.

    RASTER is any raster of people per cell, or the folder of a run of `map` or `grow`.
    """
    from dwellgrid.jobs.totals import totals

    result = totals(**arguments)
    for note in result.warnings:
        click.echo(f"Note: {note}", err=True)
    click.echo(result if result.path is None else f"Wrote {result.path}")
