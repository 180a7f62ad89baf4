"""A summary in plain sentences, for the terminal and for the head of the report."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from dwellgrid.errors import listed
from dwellgrid.report.numbers import counted, figure, length, percent, spoken, whole
from dwellgrid.when import When

Summary = dict[str, Any]
UNITS = {"m3": "m³", "km2": "km²"}
_MANY_UNSEEN = 0.05
_MOST_PRINTED = 12
_BRIEF = 200


class Point(NamedTuple):
    """One of the three things that a reader must know: a few words, and the sentence behind them."""

    figure: str
    sentence: str


def dates(summary: Summary, name: str) -> list[When]:
    """The dates of the run's rasters `NAME_YEAR.tif` and `NAME_YEAR_SCENARIO.tif`."""
    growth, outputs = (
        summary.get("growth") or {"years": [], "scenarios": []},
        set(summary["outputs"]),
    )
    known = [When(entry["year"], entry["scenario"]) for entry in summary.get("years", ())]
    known += [When(year, scenario) for scenario in growth["scenarios"] for year in growth["years"]]
    written = [when for when in dict.fromkeys(known) if f"{name}_{when.label}.tif" in outputs]
    return sorted(written, key=lambda when: when.year)


def title(summary: Summary) -> str:
    if growth := summary.get("growth"):
        return f"Urban growth, {growth['start']}–{growth['years'][-1]}"
    years = [entry["year"] for entry in summary["years"]]
    span = f"{min(years)}–{max(years)}" if min(years) < max(years) else str(years[0])
    return f"Population maps compared, {span}" if "comparison" in summary else f"Population, {span}"


def amount(summary: Summary) -> Point:
    """How many people, or with no census how much building."""
    growth, years = (
        summary.get("growth"),
        sorted(summary.get("years", ()), key=lambda entry: entry["year"]),
    )
    if not years:
        return _building(summary["growth"])
    first, ends = years[0], [entry for entry in years if entry["year"] == years[-1]["year"]]
    last = _by_scenario({end["scenario"]: whole(end["people"]) for end in ends})
    text = f"The map holds {last} people in {ends[0]['year']}"
    if first["year"] < ends[0]["year"] and not growth:
        text += f", from {whole(first['people'])} in {first['year']}"
    text += f", on cells of {length(summary['grid']['resolution_m'])}."
    if anchors := sorted({year for entry in years for year in entry.get("anchored_to", ())}):
        text += f" The totals give only their growth from the census of {listed(anchors)}."
    headline = _range([round(end["people"]) for end in ends])
    return Point(f"{headline} people", f"{text} {_building(growth).sentence}" if growth else text)


def _range(values: list[float]) -> str:
    return " to ".join(dict.fromkeys([spoken(min(values)), spoken(max(values))]))


def _by_scenario(figures: dict[str, str]) -> str:
    if len(figures) == 1:
        return next(iter(figures.values()))
    named = [f"{text} ({scenario})" for scenario, text in figures.items()]
    return f"{listed(named[:-1], 5)} or {named[-1]}"


def _building(growth: Summary) -> Point:
    unit, last = UNITS[growth["unit"]], growth["years"][-1]
    base = sum(row["stock"] for row in growth["history"] if row["year"] == growth["start"])
    stocks: dict[str, float] = {}
    for row in growth["demand"]:
        if row["year"] == last:
            stocks[row["scenario"]] = stocks.get(row["scenario"], 0) + row["stock"]
    ends = _by_scenario({scenario: f"{spoken(stock)} {unit}" for scenario, stock in stocks.items()})
    what = "Built volume" if growth["unit"] == "m3" else "Urban land"
    return Point(
        f"{_range([stock - base for stock in stocks.values()])} {unit} more",
        f"{what} grows from {spoken(base)} {unit} in {growth['start']} to {ends} by {last}.",
    )


def measured(summary: Summary) -> list[Summary]:
    """The errors that were measured, the most telling first: on validation zones, and of the latest year."""
    errors = [error for error in summary.get("errors", ()) if error["measured"]]
    return sorted(
        errors, key=lambda error: (error["seen"], error["kind"] != "validation", -error["year"])
    )


def accuracy(summary: Summary) -> Point:
    """How accurate, and against what."""
    if comparison := summary.get("comparison"):
        return Point(
            f"{percent(comparison['rows'][0]['relative_mae'])} error at best",
            comparison["statement"],
        )
    if growth := summary.get("growth"):
        skill = _skill(growth["check"])
        if not summary.get("years"):
            return skill
        errors = measured(summary)
        people = (
            errors[0]["statement"] if errors else "The error of future population is not measured."
        )
        return skill._replace(sentence=f"{skill.sentence} {people}")
    if not (errors := measured(summary)):
        return Point("Error not measured", summary["errors"][-1]["statement"])
    unmeasured = dict.fromkeys(
        When(e["year"], e["scenario"]) for e in summary["errors"] if not e["measured"]
    )
    rest = f" It is not measured for {listed(unmeasured, 3)}." if unmeasured else ""
    first = errors[0]
    headline = f"{percent(first['relative_mae'])} error in zones of {figure(first['median_zone_km2'], 2)} km²"
    return Point("Error not measured" if first["seen"] else headline, first["statement"] + rest)


def _skill(check: Summary | None) -> Point:
    if check is None:
        return Point(
            "Skill not measured",
            "The skill of growth is not measured: a hindcast needs layers of three dates.",
        )
    if check["kind"] != "hindcast":
        return Point(
            f"AUC {figure(check['auc'], 2)}",
            f"On {check['kind']}, the model tells urban land from the rest with an AUC of {figure(check['auc'], 2)}, "
            "where chance gives 0.5. Its skill at placing growth is not measured.",
        )
    merit, baseline = (
        percent(check[key], 0) for key in ("figure_of_merit", "baseline_figure_of_merit")
    )
    return Point(
        f"{merit} overlap",
        f"In a hindcast of {check['from']} to {check['to']}, simulated and observed growth overlap by {merit} "
        f"(the figure of merit), against {baseline} for {check['baseline']}.",
    )


def cautions(summary: Summary) -> list[str]:
    """Why the maps may mean little. A reader must meet this before any figure."""
    return (summary.get("growth") or {}).get("cautions", [])


def concerns(summary: Summary) -> list[str]:
    """What to look into, the gravest first."""
    return list(
        dict.fromkeys(
            [*cautions(summary), *_failings(summary), *summary["warnings"], *_doubts(summary)]
        )
    )


def _failings(summary: Summary) -> Iterator[str]:
    if worse := [error["year"] for error in measured(summary) if _loses(error)]:
        yield f"In {listed(sorted(set(worse)))} the model does worse than spreading people by area. Add better layers."


def _loses(error: Summary) -> bool:
    return (
        not error["seen"] and error["relative_mae"] > 1.001 * error["baseline_relative_mae"] + 1e-6
    )


def _doubts(summary: Summary) -> Iterator[str]:
    strangest: Summary = max(
        summary.get("years", ()), key=lambda entry: entry.get("share_unseen") or 0, default={}
    )
    if (share := strangest.get("share_unseen") or 0) > _MANY_UNSEEN:
        when = When(strangest["year"], strangest["scenario"])
        yield when.sentence(
            f"{percent(share, 0)} of cells have layer values beyond those that the model learned from."
        )


def attention(summary: Summary) -> Point:
    """What to look into."""
    if found := concerns(summary):
        return Point(counted(len(found), "thing") + " to check", _brief(found[0], _BRIEF))
    if (errors := measured(summary)) and (worst := errors[0]["worst"]):
        zone, held_out = worst[0], errors[0]["kind"] != "validation"
        test, verb = (" of the held-out test", "predicted") if held_out else ("", "mapped")
        people = f"{whole(zone['mapped'])} {verb}, {whole(zone['counted'])} counted"
        return Point("No warnings", f"The largest miss{test} is in {zone['id']}: {people}.")
    return Point("No warnings", "The run's own checks flagged nothing.")


def covariates(model: Summary) -> list[str]:
    """The layers that a model uses, which may be fewer than it was offered."""
    if model["method"] == "proportional":
        return [model["prior"]]
    if "terms" in model:
        return [term["name"] for term in model["terms"]]
    return [] if model["method"] == "area" else model["covariates"]


def closing(summary: Summary, folder: Path) -> str:
    """The few lines that a command ends with."""
    lines = [("Caution", text) for text in cautions(summary)]
    lines.append(("People" if summary.get("years") else "Growth", amount(summary).sentence))
    if models := summary.get("models"):
        layers = ", ".join(covariates(models[-1]))
        lines.append(("Model", models[-1]["method"] + (f", from {layers}" if layers else "")))
    lines.append(("Error", accuracy(summary).sentence))
    if others := sorted(
        (each for each in measured(summary)[1:] if not each["seen"]), key=lambda each: each["year"]
    ):
        lines.append(("", "Also " + listed(map(_in_short, others), 4) + "."))
    lines += [("", line) for line in _ranking(summary.get("comparison", {}).get("rows", []))]
    found = concerns(summary) or [attention(summary).sentence]
    found = [text for text in found if text not in cautions(summary)]
    lines += [("Check", _brief(text, 2 * _BRIEF)) for text in found[:_MOST_PRINTED]]
    if len(found) > _MOST_PRINTED:
        lines.append(("", f"{len(found) - _MOST_PRINTED} more are in summary.json."))
    names = sorted(
        summary["outputs"],
        key=lambda name: (name != "report.html", not name.startswith("population")),
    )
    lines.append(("Files", f"{folder}: {listed(names, 3)}"))
    return "\n".join(f"{label:8}{text}" for label, text in lines)


def _in_short(error: Summary) -> str:
    ours, by_area = percent(error["relative_mae"]), percent(error["baseline_relative_mae"])
    return f"{ours} (by area {by_area}) on the {error['kind']} zones of {error['year']}"


def _brief(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most].rsplit(" ", 1)[0] + " …"


def _ranking(rows: list[Summary]) -> Iterator[str]:
    width = max((len(row["name"]) for row in rows), default=0)
    for row in rows:
        error, r2 = percent(row["relative_mae"]), figure(row["counts"]["r2"])
        yield f"{row['rank']:2}  {row['name']:{width}}  error {error:>6}  R2 {r2}"
