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


def _band(text: str) -> int | str:
    """Read a band's number, or else its description. Numbers start at 1, so 0 is a description."""
    return int(text) if text.isdecimal() and int(text) > 0 else text


@click.command("totals", cls=_Command)
@click.argument("raster")
@click.argument("zones", required=False)
@click.option(
    "--by",
    metavar="RASTER",
    help="Split the people by this raster's classes, or by its bands with --bins.",
)
@click.option(
    "--bins",
    type=_edges,
    metavar="EDGE,...",
    help="The rising edges of the bands, such as 0,0.5,2.",
)
@click.option(
    "--band",
    type=_band,
    metavar="BAND",
    help="The band of --by to take, by number or description.",
)
@click.option(
    "--id",
    metavar="COLUMN",
    help="What names the zones. Default: the first name or code with no repeats.",
)
@click.option("--layer", metavar="NAME", help="The zones' layer, in a file that has several.")
@click.option("--where", metavar="EXPRESSION", help="Keep the zones for which this holds.")
@click.option("--crs", metavar="CRS", help="The zones' CRS, if they state none or a wrong one.")
@click.option(
    "--out",
    metavar="PATH",
    help="A .csv or .gpkg file, or a folder for totals.csv. Default: print CSV.",
)
@options.workers
def command(**arguments: Any) -> None:
    """Count people per zone, and per band of another raster."""
    from dwellgrid.jobs.totals import totals

    result = totals(**arguments)
    for note in result.warnings:
        click.echo(f"Note: {note}", err=True)
    click.echo(result if result.path is None else f"Wrote {result.path}")
