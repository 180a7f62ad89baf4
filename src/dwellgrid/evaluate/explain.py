"""What a model leans on: SHAP values for trees, and permutation importance for the others."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dwellgrid.evaluate.held_out import mean_cells
from dwellgrid.evaluate.scores import brief
from dwellgrid.models.methods import METHODS
from dwellgrid.models.model import Model
from dwellgrid.models.sample import Cells, Sample

CELLS, ZONES, DEPENDENCES = 300, 500, 8
_SHUFFLES = 5
_PREDICTIONS = 60_000  # About what sampling Shapley values may cost.


def explain(model: Model, sample: Sample, seed: int) -> dict[str, Any] | None:
    """Rank the covariates; None for a model that uses none."""
    spec, random = METHODS[model.method], np.random.default_rng(seed)
    if not spec.reads_layers:
        return None
    names = [column.name for column in sample.columns]
    if not spec.trees:
        sample = sample.subset(np.sort(random.permutation(np.unique(sample.zone))[:ZONES]))
        ranking = _ranked(names, permutation_importance(model, sample, random))
        unit = "rise in the relative error of zone counts when the layer is shuffled"
        return {
            "method": "permutation",
            "unit": unit,
            "cells": len(sample),
            "ranking": ranking,
            "dependence": [],
        }
    cells = _typical_cells(sample, random)
    effects = model.exact_shap(cells)
    if effects is None:
        pairs = np.clip(_PREDICTIONS // (2 * cells.values.size), 3, 32)
        effects = sampled_shap(lambda each: _log_density(model, each), cells, int(pairs), random)
    importance = np.abs(effects).mean(axis=1)
    dependence = []
    for k in np.argsort(-importance, kind="stable")[:DEPENDENCES]:
        known = np.isfinite(cells.values[k])
        points = {
            "value": brief(cells.values[k, known]),
            "effect": effects[k, known].round(4).tolist(),
        }
        dependence.append({"name": names[k], **points})
    found = {"cells": len(cells), "ranking": _ranked(names, importance), "dependence": dependence}
    return {"method": "shap", "unit": "mean absolute effect on log density", **found}


def _ranked(names: list[str], importance: np.ndarray) -> list[dict[str, Any]]:
    return [
        {"name": names[k], "importance": round(importance[k], 5)}
        for k in np.argsort(-importance, kind="stable")
    ]


def _typical_cells(sample: Sample, random: np.random.Generator) -> Cells:
    """Half by area and half by the zones' people, or a country's explanation would be that of its deserts."""
    land = sample.weight * sample.cells.area_km2
    people = land * (sample.count / np.maximum(sample.area_km2, 1e-300))[sample.zone]
    chance = land / land.sum() + people / max(people.sum(), 1e-300)
    return sample.cells.take(random.choice(len(chance), CELLS, p=chance / chance.sum()))


def _log_density(model: Model, cells: Cells) -> np.ndarray:
    return np.log1p(np.fmax(model.weights(cells), 0) / cells.area_km2)


def sampled_shap(
    predict: Callable[[Cells], np.ndarray], cells: Cells, pairs: int, random: np.random.Generator
) -> np.ndarray:
    """Shapley values as (columns, cells), which add up to each cell's prediction less the mean one.

    A walk turns one of the cells into each of the others a column at a time, and credits the column with the change.
    Every walk is also taken in reverse order, which makes it exact for effects of one column or of two.
    """
    columns, count = cells.values.shape
    place = np.array([random.permutation(columns) for _ in range(pairs)])
    place = np.concatenate(
        [place, columns - 1 - place]
    )  # (walks, columns): the step at which a column changes.
    first = np.tile(cells.values[:, random.choice(count, pairs, replace=pairs > count)], 2)
    changed = place.T[:, :, None] < np.arange(columns + 1)  # (columns, walks, steps)
    effects = np.zeros((columns, count))
    # A batch of walks at a time, as the table grows with the square of the columns.
    for walks in np.array_split(np.arange(2 * pairs), min(1 + columns // 16, 2 * pairs)):
        values = np.where(
            changed[:, walks, :, None], cells.values[:, None, None], first[:, walks, None, None]
        )
        on_the_way = cells.take(np.tile(np.arange(count), len(walks) * (columns + 1)))
        predicted = predict(replace(on_the_way, values=values.reshape(columns, -1)))
        gains = np.diff(predicted.reshape(len(walks), columns + 1, count), axis=1)
        effects += np.take_along_axis(gains, place[walks, :, None], axis=1).sum(axis=0) / (
            2 * pairs
        )
    return effects - effects.mean(axis=1, keepdims=True)


def permutation_importance(model: Model, sample: Sample, random: np.random.Generator) -> np.ndarray:
    """How much worse the zones' counts are predicted from their means when one column is shuffled among them."""
    cells = mean_cells(sample).take(np.tile(np.arange(len(sample)), _SHUFFLES))
    counted, area_km2 = np.tile(sample.count, _SHUFFLES), np.tile(sample.area_km2, _SHUFFLES)
    shuffled = np.concatenate([random.permutation(len(sample)) for _ in range(_SHUFFLES)])

    def error(column: int | None) -> float:
        values = cells.values.copy()
        if column is not None:
            values[column] = values[column, shuffled]
        predicted = model.weights(replace(cells, values=values)) / cells.area_km2 * area_km2
        return float(np.abs(predicted - counted).sum() / max(counted.sum(), 1e-300))

    return np.array([error(column) for column in range(len(sample.columns))]) - error(None)
