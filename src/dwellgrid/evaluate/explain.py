"""What a model leans on: SHAP values for trees, and permutation importance for the others.

A cell's SHAP values share its predicted log density, less the mean one, among the columns.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from dwellgrid.evaluate.held_out import mean_cells
from dwellgrid.evaluate.scores import brief
from dwellgrid.models.methods import METHODS
from dwellgrid.models.model import Model
from dwellgrid.models.sample import LEAST_DIVISOR, Cells, Sample
from dwellgrid.summary.explanation import DependenceRecord, ExplanationRecord, ImportanceRecord

# The cells that SHAP values explain, the zones that are shuffled, and the shuffles of each column.
# They trade a steady ranking against time, and are empirical.
_CELLS = 300
_MOST_ZONES = 500
_SHUFFLES = 5
# Sampling Shapley values may cost about so many predictions, though its pairs of walks stay within
# these bounds. All three are empirical.
_PREDICTIONS = 60_000
_FEWEST_PAIRS = 3
_MOST_PAIRS = 32
# The table of walks grows with the square of the columns, so each so many add a batch of them.
_COLUMNS_A_BATCH = 16
# To keep the summary small, only the leading columns have their effects in it, and in few figures.
_DEPENDENCES = 8
_EFFECT_DECIMALS = 4
_IMPORTANCE_DECIMALS = 5


def explain(model: Model, sample: Sample, seed: int, year: int) -> ExplanationRecord | None:
    """Rank a model's covariates.

    Parameters
    ----------
    model : Model
        The fitted model.
    sample : Sample
        What it was fitted to.
    seed : int
        The seed of the choice of cells or zones, and of the walks or shuffles.
    year : int
        The census's year, for the record.

    Returns
    -------
    ExplanationRecord or None
        None for a model that uses no covariate.
    """
    spec = METHODS[model.method]
    if not spec.reads_layers:
        return None
    random = np.random.default_rng(seed)
    if spec.trees:
        return _by_shap(model, sample, random, year)
    return _by_permutation(model, sample, random, year)


def _by_shap(
    model: Model, sample: Sample, random: np.random.Generator, year: int
) -> ExplanationRecord:
    cells = _typical_cells(sample, random)
    effects = model.exact_shap(cells)
    if effects is None:
        affordable = _PREDICTIONS // (2 * cells.values.size)
        pairs = int(np.clip(affordable, _FEWEST_PAIRS, _MOST_PAIRS))
        effects = sampled_shap(partial(_log_density, model), cells, pairs, random)
    importance = np.abs(effects).mean(axis=1)

    dependence = []
    for index in np.argsort(-importance, kind="stable")[:_DEPENDENCES]:
        known = np.isfinite(cells.values[index])
        record = DependenceRecord(
            name=sample.columns[index].name,
            value=brief(cells.values[index, known]),
            effect=effects[index, known].round(_EFFECT_DECIMALS).tolist(),
        )
        dependence.append(record)
    return ExplanationRecord(
        year=year,
        method="shap",
        unit="mean absolute effect on log density",
        cells=len(cells),
        ranking=_ranked(sample, importance),
        dependence=dependence,
    )


def _by_permutation(
    model: Model, sample: Sample, random: np.random.Generator, year: int
) -> ExplanationRecord:
    zones = random.permutation(np.unique(sample.zone))[:_MOST_ZONES]
    sample = sample.subset(np.sort(zones))
    return ExplanationRecord(
        year=year,
        method="permutation",
        unit="rise in the relative error of zone counts when the layer is shuffled",
        cells=len(sample),
        ranking=_ranked(sample, _permutation_importance(model, sample, random)),
        dependence=[],
    )


def _ranked(sample: Sample, importance: np.ndarray) -> list[ImportanceRecord]:
    """The sample's columns, the most important first."""
    ranking = []
    for index in np.argsort(-importance, kind="stable"):
        rounded = round(importance[index], _IMPORTANCE_DECIMALS)
        ranking.append(ImportanceRecord(name=sample.columns[index].name, importance=rounded))
    return ranking


def _typical_cells(sample: Sample, random: np.random.Generator) -> Cells:
    """Draw cells half by area and half by the zones' people.

    By area alone, a country's explanation would be that of its deserts.
    """
    land_km2 = sample.weight * sample.cells.area_km2
    per_km2 = sample.count / np.maximum(sample.area_km2, LEAST_DIVISOR)
    people = land_km2 * per_km2[sample.zone]
    odds = land_km2 / land_km2.sum() + people / max(people.sum(), LEAST_DIVISOR)
    return sample.cells.take(random.choice(len(odds), _CELLS, p=odds / odds.sum()))


def _log_density(model: Model, cells: Cells) -> np.ndarray:
    return np.log1p(np.fmax(model.weights(cells), 0) / cells.area_km2)


def sampled_shap(
    predict: Callable[[Cells], np.ndarray], cells: Cells, pairs: int, random: np.random.Generator
) -> np.ndarray:
    """Estimate Shapley values by random walks.

    A walk turns one of the cells into each of the others a column at a time, and credits the column
    with the change. Every walk is also taken in reverse order, which makes it exact for effects of
    one column or of two.

    Parameters
    ----------
    predict : callable
        It gives the number to be explained for each of any cells.
    cells : Cells
        The cells to explain, which are also those that the walks start from.
    pairs : int
        The number of walks, each with its reverse.
    random : numpy.random.Generator
        What draws the walks' orders and starts.

    Returns
    -------
    numpy.ndarray
        (columns, cells) effects, which add up to each cell's prediction less the mean one.

    Examples
    --------
    >>> cells = Cells(np.array([[1.0, 3.0], [5.0, 9.0]]), *np.ones((3, 2)))
    >>> sampled_shap(lambda each: 10 * each.values[0], cells, 2, np.random.default_rng(0))
    array([[-10.,  10.],
           [  0.,   0.]])
    """
    columns, count = cells.values.shape
    walks = 2 * pairs
    forwards = np.array([random.permutation(columns) for _ in range(pairs)])
    # (walks, columns): the step at which a column changes.
    step = np.concatenate([forwards, columns - 1 - forwards])
    # (columns, walks, steps): whether it has changed by then.
    changed = step.T[:, :, None] < np.arange(columns + 1)
    first_cells = random.choice(count, pairs, replace=pairs > count)
    first_values = np.tile(cells.values[:, first_cells], 2)
    last_values = cells.values[:, None, None]

    effects = np.zeros((columns, count))
    batches = min(1 + columns // _COLUMNS_A_BATCH, walks)
    for batch in np.array_split(np.arange(walks), batches):
        # (columns, walks, steps, cells): the values on the way.
        values = np.where(
            changed[:, batch, :, None], last_values, first_values[:, batch, None, None]
        )
        repeated = cells.take(np.tile(np.arange(count), len(batch) * (columns + 1)))
        predicted = predict(replace(repeated, values=values.reshape(columns, -1)))
        gain_by_step = np.diff(predicted.reshape(len(batch), columns + 1, count), axis=1)
        gain_by_column = np.take_along_axis(gain_by_step, step[batch, :, None], axis=1)
        effects += gain_by_column.sum(axis=0) / walks
    return effects - effects.mean(axis=1, keepdims=True)


def _permutation_importance(
    model: Model, sample: Sample, random: np.random.Generator
) -> np.ndarray:
    """How much worse the counts are predicted from the zones' means with each column shuffled."""
    cells = mean_cells(sample).take(np.tile(np.arange(len(sample)), _SHUFFLES))
    counted = np.tile(sample.count, _SHUFFLES)
    area_km2 = np.tile(sample.area_km2, _SHUFFLES)
    shuffled = np.concatenate([random.permutation(len(sample)) for _ in range(_SHUFFLES)])

    def error(shuffled_column: int | None) -> float:
        values = cells.values.copy()
        if shuffled_column is not None:
            values[shuffled_column] = values[shuffled_column, shuffled]
        predicted = model.weights(replace(cells, values=values)) / cells.area_km2 * area_km2
        return float(np.abs(predicted - counted).sum() / max(counted.sum(), LEAST_DIVISOR))

    return np.array([error(column) for column in range(len(sample.columns))]) - error(None)
