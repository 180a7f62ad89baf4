"""Write `report.html`: one file that needs no network, in which users' text stays text."""

from collections.abc import Sequence
from functools import cache
from importlib import resources
from pathlib import Path

import jinja2

from dwellgrid.layers.stack import Stack
from dwellgrid.report import methods, numbers, plots, wording
from dwellgrid.report.atlas import atlas
from dwellgrid.report.pictures import aspect
from dwellgrid.report.thumbnails import coefficient_thumbnails, layer_thumbnails
from dwellgrid.report.wording import Summary
from dwellgrid.study.calendar import Calendar
from dwellgrid.zones.placed import Placed


def write_report(
    folder: Path, summary: Summary, stack: Stack, calendar: Calendar, validations: Sequence[Placed]
) -> None:
    """Draw the rasters in `folder`, with the findings in their summary."""
    page = (
        _environment()
        .get_template("page.html")
        .render(
            summary=summary,
            subtitle=_first_comment(summary["recipe"]["text"]),
            atlas=atlas(folder, summary, stack, calendar, validations),
            layers=list(layer_thumbnails(folder, summary, stack)),
            coefficients=list(coefficient_thumbnails(folder, summary, stack)),
            proportions=round(aspect(stack.grid) * stack.grid.width / stack.grid.height, 4),
        )
    )
    (folder / "report.html").write_text(page, "utf-8")


def _first_comment(recipe: str) -> str:
    first = recipe.lstrip().partition("\n")[0]
    return first.strip("# ") if first.startswith("#") else ""


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dwellgrid.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.globals |= {"wording": wording, "methods": methods, "plots": plots, "asset": _asset}
    formats = (numbers.figure, numbers.whole, numbers.percent, numbers.length, numbers.counted)
    environment.filters |= {
        "file_name": lambda path: Path(path).name,
        **{"as_" + f.__name__: f for f in formats},
    }
    return environment


def _asset(name: str) -> str:
    package, folder = (
        ("xstatic.pkg.leaflet", "data")
        if name.startswith("leaflet")
        else (__package__, "templates")
    )
    return (resources.files(package) / folder / name).read_text("utf-8")
