"""The report's charts, each from its part of the summary."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from dwellgrid.report import wording
from dwellgrid.report.charts import Chart, ChartAxis, ChartSeries
from dwellgrid.report.numbers import figure, percent
from dwellgrid.report.wording import Summary

_MOST_SCATTERS, _MOST_REGIONS = 6, 12
_OBSERVED = 7  # The grey of the charts' colours.


def agreement(summary: Summary) -> Iterator[Chart]:
    """Mapped against counted people."""
    if comparison := summary.get("comparison"):
        scored = [(row["name"], row) for row in comparison["rows"]]
    else:
        scored = [
            (f"{error['year']}, {error['kind']} zones", error)
            for error in wording.measured(summary)
        ]
    for name, entry in [(name, entry) for name, entry in scored if entry.get("points")][
        :_MOST_SCATTERS
    ]:
        counted, mapped = entry["points"]["counted"], entry["points"]["mapped"]
        x = ChartAxis.decades("Counted", [*counted, *mapped])
        series = [ChartSeries("guide", x.ticks, x.ticks), ChartSeries("dots", counted, mapped)]
        caption = f"Error {percent(entry['relative_mae'])}, R² {figure(entry['counts']['r2'], 2)}."
        if min(value or 0 for value in (*counted, *mapped)) < x.ticks[0]:
            caption += f" Zones under {figure(x.ticks[0])} sit on the edge."
        yield Chart(name, x, ChartAxis("Mapped", x.ticks, log=True), series, caption)


def dependence(summary: Summary) -> Iterator[Chart]:
    """Each leading layer's effect against its value, all on one scale of effect."""
    layers = (summary.get("explanation") or {}).get("dependence", ())
    y = ChartAxis.over("Effect", [effect for layer in layers for effect in layer["effect"]])
    for layer in layers:
        x = _axis_for("Value", layer["value"])
        series = [
            ChartSeries("guide", x.ticks[[0, -1]], [0, 0]),
            ChartSeries("dots", layer["value"], layer["effect"]),
        ]
        yield Chart(layer["name"], x, y, series)


def _axis_for(label: str, values: list[float | None]) -> ChartAxis:
    known = np.array([value for value in values if value is not None] or [0.0])
    skewed = known.min() >= 0 and known.max() > 10 * np.median(
        known[known > 0] if known.any() else np.inf
    )
    return ChartAxis.decades(label, values) if skewed else ChartAxis.over(label, values)


def saturation_chart(summary: Summary) -> Iterator[Chart]:
    """People against building volume."""
    rows = summary.get("comparison", {}).get("rows", ())
    curves = [(row["name"], row["saturation"]) for row in rows if row.get("saturation")][
        :_MOST_SCATTERS
    ]
    series = [
        ChartSeries("line", c["amount"], c["people"], colour, name)
        for colour, (name, c) in enumerate(curves)
    ]
    if curve := summary.get("saturation"):
        curves = [("", curve)]
        series = [
            ChartSeries.band(curve["amount"], curve["low"], curve["high"]),
            ChartSeries("line", curve["amount"], curve["people"]),
        ]
    if series:
        layer = curves[0][1]["layer"]
        x = _axis_for(f"{layer} in a cell", [value for each in series for value in each.x])
        y = ChartAxis.over("People in a cell", [0, *(value for each in series for value in each.y)])
        band = ", with the middle half of cells shaded" if curve else ""
        yield Chart(f"People against {layer}", x, y, series, f"The mean of the mapped cells{band}.")


def people(summary: Summary) -> Iterator[Chart]:
    """The whole population by year."""
    years = sorted(summary.get("years", ()), key=lambda entry: entry["year"])
    if len({entry["year"] for entry in years}) > 1:
        series = []
        for colour, scenario in enumerate(
            list(dict.fromkeys(filter(None, (e["scenario"] for e in years)))) or [""]
        ):
            own = [entry for entry in years if entry["scenario"] in (None, scenario)]
            series.append(
                ChartSeries("line", _column(own, "year"), _column(own, "people"), colour, scenario)
            )
        yield _over_time("Population", "People", series)


def demand(summary: Summary) -> Iterator[Chart]:
    """The stock of the largest regions: observed, demanded, and reached."""
    if not (growth := summary.get("growth")):
        return
    history, futures = _by(growth["history"], "region"), _by(growth["demand"], "region")
    regions = sorted(futures, key=lambda region: -futures[region][-1]["demand"])[:_MOST_REGIONS]
    for region in regions:
        past = history[region]
        series = [
            ChartSeries("line", _column(past, "year"), _column(past, "stock"), _OBSERVED, "past")
        ]
        for colour, (scenario, rows) in enumerate(_by(futures[region], "scenario").items()):
            rows = [
                *(
                    {"demand": r["stock"], "low": r["stock"], "high": r["stock"], **r}
                    for r in past[-1:]
                ),
                *rows,
            ]
            years, colour = _column(rows, "year"), colour % _OBSERVED
            if growth["estimate"]:
                series.insert(
                    0, ChartSeries.band(years, _column(rows, "low"), _column(rows, "high"), colour)
                )
            series.append(
                ChartSeries("line", years, _column(rows, "demand"), colour, f"demand ({scenario})")
            )
            if any(row.get("shortfall") for row in rows):
                series.append(
                    ChartSeries(
                        "dots", years, _column(rows, "stock"), colour, f"built ({scenario})"
                    )
                )
        what = "Built volume" if growth["unit"] == "m3" else "Urban land"
        caption = "The shading is the 95% interval." if growth["estimate"] else ""
        yield _over_time(
            what if len(futures) == 1 else region, wording.UNITS[growth["unit"]], series, caption
        )


def skill(summary: Summary) -> Iterator[Chart]:
    """The ROC curve of the growth model, and the network's training."""
    growth = summary.get("growth") or {"check": None, "model": {}}
    if (check := growth["check"]) and (roc := check.get("roc")):
        x, y = (
            ChartAxis.over("False positive rate", [0, 1]),
            ChartAxis.over("True positive rate", [0, 1]),
        )
        series = [
            ChartSeries("guide", [0, 1], [0, 1]),
            ChartSeries("line", roc["false_positive"], roc["true_positive"]),
        ]
        yield Chart(
            f"ROC curve, {check['kind']}",
            x,
            y,
            series,
            f"The area under it is {figure(check['auc'])}.",
        )
    if losses := growth["model"].get("losses"):
        epochs = np.arange(1, len(losses) + 1)
        x = ChartAxis.over("Epoch", epochs, least_step=1)
        yield Chart(
            "Training", x, ChartAxis.over("Loss", losses), [ChartSeries("line", epochs, losses)]
        )


def _over_time(title: str, unit: str, series: list[ChartSeries], caption: str = "") -> Chart:
    x = ChartAxis.over(
        "Year", [year for each in series for year in each.x], "{:.0f}".format, least_step=1
    )
    return Chart(
        title,
        x,
        ChartAxis.over(unit, [0, *(value for each in series for value in each.y)]),
        series,
        caption,
    )


def _column(rows: list[Summary], key: str) -> list[Any]:
    return [row[key] for row in rows]


def _by(rows: list[Summary], key: str) -> dict[str, list[Summary]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups
