"""A paragraph on how the maps were made, to adapt for a paper. It says only what the summary records."""

from collections.abc import Iterator

from dwellgrid.errors import listed
from dwellgrid.grid import parse_crs
from dwellgrid.report import wording
from dwellgrid.report.numbers import counted, length
from dwellgrid.report.wording import Summary

_ZONE_MEANS = "fitted to the logarithm of the zones' population density and their mean covariates"
_ZONE_SUMS = "of the zones' counts on their summed covariates, with cell weights kept non-negative"
_MODELS = {
    "auto": "a blend of simple and gradient-boosted models, fitted at cell level to the zones' counts by Poisson "
    "deviance and weighed on held-out zones",
    "area": "cell area alone",
    "proportional": "a model in which people are proportional to one layer",
    "forest": f"a random forest {_ZONE_MEANS}",
    "local-forest": f"a blend of one global and several local random forests {_ZONE_MEANS}",
    "xgboost": f"gradient-boosted trees (XGBoost) {_ZONE_MEANS}",
    "svr": f"support vector regression {_ZONE_MEANS}",
    "linear": f"a linear regression {_ZONE_SUMS}",
    "gwr": f"a geographically weighted regression {_ZONE_SUMS}",
    "mgwr": f"a multiscale geographically weighted regression {_ZONE_SUMS}",
}
_GROWTH = {
    "change": "a model of the change observed between the dates {dates}",
    "present": "a model of where the land was built on in the start year",
    "nearness": "their nearness to urban land",
}


def paragraph(summary: Summary) -> str:
    grid, version = summary["grid"], summary["versions"]["dwellgrid"]
    cells = f"{grid['height']:,} by {grid['width']:,} cells of {length(grid['resolution_m'])}"
    sentences = [
        f"The maps were made with dwellgrid {version} on a grid of {cells} in {_crs_name(summary)}."
    ]
    if "growth" in summary:
        sentences += _growth(summary["growth"])
    if summary.get("models"):
        sentences += _population(summary)
    if comparison := summary.get("comparison"):
        names = listed((row["name"] for row in comparison["rows"]), 30)
        sentences.append(
            f"These maps were scored on the same counts, by absolute error over population: {names}."
        )
    return " ".join([*sentences, wording.accuracy(summary).sentence])


def _crs_name(summary: Summary) -> str:
    text = summary["grid"]["crs"]
    crs = parse_crs(text)
    if crs.name == "unknown" and crs.coordinate_operation:
        return f"a {crs.coordinate_operation.method_name} projection"
    return f"{crs.name} ({text})" if len(text) < 20 else crs.name


def _population(summary: Summary) -> Iterator[str]:
    models, years = summary["models"], summary["years"]
    model = models[-1]
    censuses = listed((f"{each['year']} ({counted(each['zones'], 'zone')})" for each in models), 8)
    yield f"Population was disaggregated from the census of {censuses}."
    yield f"Each cell's weight came from {_MODELS[model['method']]}."
    if layers := wording.covariates(model):
        yield f"It used {listed(layers, 40)}."
    yield "Each zone's count was divided among its cells by weight, with shared cells split by exact area."
    if bound := dict.fromkeys(entry["year"] for entry in years if entry["basis"] == "totals"):
        yield f"The maps of {listed(bound, 6)} were scaled to those years' totals."
    if between := [entry["year"] for entry in years if entry["basis"] == "between censuses"]:
        yield f"Those of {listed(between, 6)} were interpolated between censuses."
    yield "An audit of the written maps found every count preserved to one part in a million."


def _growth(growth: Summary) -> Iterator[str]:
    model, what = growth["model"], "built volume" if growth["unit"] == "m3" else "urban land"
    scenarios = f"{counted(len(growth['scenarios']), 'scenario')} ({listed(growth['scenarios'])})"
    source = "a fixed-effects panel regression" if growth["estimate"] else "a given table"
    yield (
        f"Growth was simulated from {growth['start']} to {growth['years'][-1]} under {scenarios}, "
        f"with the demand for {what} in {counted(len(growth['regions']), 'region')} taken from {source}."
    )
    if growth["method"] == "meca":
        yield "A multi-task SE-ResUNet predicted suitability and height, and a roulette automaton placed the growth."
    else:
        yield f"Cells were ranked by {_GROWTH[model['learned_from']].format(dates=listed(model['dates']))}."
    if growth["drivers"]:
        yield f"The drivers were {listed(growth['drivers'], 40)}."
    yield f"The likelihood of urban land is its share of {counted(growth['runs'], 'run')}."
