"""Write `report.html`: one file that needs no network, in which users' text stays text."""

from collections.abc import Sequence
from functools import cache
from importlib import resources
from pathlib import Path

import jinja2

from dwellgrid.layers.stack import Stack
from dwellgrid.models.methods import BASELINE
from dwellgrid.report import headlines, methods, numbers, plots, wording
from dwellgrid.report.atlas import build_atlas
from dwellgrid.report.pictures import cell_aspect
from dwellgrid.report.thumbnails import coefficient_thumbnails, layer_thumbnails
from dwellgrid.study.calendar import Calendar
from dwellgrid.summary.whole import Summary
from dwellgrid.zones.placed import Placed

# This sets a thumbnail's width over its height to well within a pixel.
_PROPORTION_DECIMALS = 4


def write_report(
    folder: Path, summary: Summary, stack: Stack, calendar: Calendar, validations: Sequence[Placed]
) -> None:
    """Draw a run's rasters and findings on one page.

    Parameters
    ----------
    folder : Path
        Where the run's rasters are, and where ``report.html`` is written.
    summary : Summary
        The run's findings.
    stack : Stack
        The run's layers, with their grid and engine.
    calendar : Calendar
        The censuses and totals, whose zones are outlined.
    validations : sequence of Placed
        The zones that errors may have been measured on.
    """
    grid = stack.grid
    template = _environment().get_template("page.html")
    page = template.render(
        summary=summary,
        subtitle=_first_comment(summary.recipe.text),
        atlas=build_atlas(folder, summary, stack, calendar, validations),
        layers=list(layer_thumbnails(folder, summary, stack)),
        coefficients=list(coefficient_thumbnails(folder, summary, stack)),
        proportions=round(cell_aspect(grid) * grid.width / grid.height, _PROPORTION_DECIMALS),
    )
    (folder / "report.html").write_text(page, "utf-8")


def _first_comment(recipe_text: str) -> str:
    first_line, _, _ = recipe_text.lstrip().partition("\n")
    return first_line.strip("# ") if first_line.startswith("#") else ""


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dwellgrid.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        # By default a misspelt field would be left as a blank on the page.
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.globals |= {
        "asset": _read_asset,
        "baseline_name": BASELINE.name,
        "headlines": headlines,
        "methods": methods,
        "plots": plots,
        "wording": wording,
    }
    environment.filters |= {
        "as_figure": numbers.as_figure,
        "as_percent": numbers.as_percent,
        "as_whole": numbers.as_whole,
        "file_name": lambda path: Path(path).name,
    }
    return environment


def _read_asset(name: str) -> str:
    """Give a script or a style sheet, to be written into the page itself."""
    if name.startswith("leaflet"):
        folder = resources.files("xstatic.pkg.leaflet") / "data"
    else:
        folder = resources.files("dwellgrid.report") / "templates"
    return (folder / name).read_text("utf-8")
