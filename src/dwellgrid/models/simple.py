"""The models that learn nothing: people spread by area, or in proportion to one layer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dwellgrid.errors import RecipeError
from dwellgrid.models.model import Model, Settings
from dwellgrid.models.sample import Cells, Sample


@dataclass(frozen=True)
class Area(Model):
    """One density everywhere."""

    per_km2: float
    notes: tuple[str, ...] = ()

    def weights(self, cells: Cells) -> np.ndarray:
        return self.per_km2 * cells.area_km2

    def describe(self) -> dict[str, Any]:
        return {"method": "area", "notes": list(self.notes)}


@dataclass(frozen=True)
class Proportional(Model):
    """People follow an amount, or a level times the cell's area."""

    column: int
    name: str
    amount: bool
    rate: float
    notes: tuple[str, ...] = ()

    def weights(self, cells: Cells) -> np.ndarray:
        return np.fmax(cells.values[self.column], 0) * (
            self.rate if self.amount else self.rate * cells.area_km2
        )

    def describe(self) -> dict[str, Any]:
        return {"method": "proportional", "prior": self.name, "notes": list(self.notes)}


def fit_area(sample: Sample, settings: Settings) -> Area:
    return Area(max(sample.count.sum(), 1) / max(sample.area_km2.sum(), 1e-12))


def fit_proportional(sample: Sample, settings: Settings) -> Proportional | Area:
    column = choose_prior(sample, settings)
    if column is None:
        note = "No layer follows the counts better than area does, so people are spread by area. Name one as `prior`."
        return Area(fit_area(sample, settings).per_km2, (note,))
    rate = max(sample.count.sum(), 1) / max(sample.sums[:, column].clip(0).sum(), 1e-12)
    return Proportional(column, sample.columns[column].name, sample.columns[column].amount, rate)


def choose_prior(sample: Sample, settings: Settings) -> int | None:
    """The column of the recipe's prior, or else of the non-negative layer that best fits the counts alone."""
    if settings.prior is not None:
        column = [column.name for column in sample.columns].index(settings.prior)
        if not sample.highest[column] > 0:
            raise RecipeError(
                f"[model] `prior`: the layer {settings.prior!r} is positive nowhere in the zones."
            )
        return column
    usable = sample.non_negative()
    if (
        len(sample) < 3
    ):  # So few counts cannot tell layers apart, but an amount is a better guess than bare area.
        return next((k for k in usable if sample.columns[k].amount), None)
    misfit = {k: misplaced_people(sample.count, sample.sums[:, k]) for k in usable}
    best = min(misfit, key=lambda k: misfit[k], default=None)
    return (
        best
        if best is not None and misfit[best] <= misplaced_people(sample.count, sample.area_km2)
        else None
    )


def misplaced_people(count: np.ndarray, weight: np.ndarray) -> float:
    """The people who would be in the wrong zone, were all shared out by the weight."""
    return float(np.abs(count - weight * count.sum() / max(weight.sum(), 1e-300)).sum())
