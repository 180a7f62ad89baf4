"""The summary's `explanation` and `saturation`: what a model leans on."""

from typing import Literal

from dwellgrid.summary.record import Number, OptionalNumber, Record


class ImportanceRecord(Record):
    """How much a model leans on one covariate.

    Attributes
    ----------
    name : str
        The covariate.
    importance : float or None
        In the explanation's `unit`.
    """

    name: str
    importance: OptionalNumber


class DependenceRecord(Record):
    """One covariate's effect in some typical cells, as lists of one length.

    Attributes
    ----------
    name : str
        The covariate.
    value : list of float
        Its value in each cell.
    effect : list of float
        What that value adds to the logarithm of the cell's density: its SHAP value.
    """

    name: str
    value: list[Number]
    effect: list[Number]


class ExplanationRecord(Record):
    """The covariates of one census's model, ranked.

    Attributes
    ----------
    year : int
        The census's year.
    method : {"shap", "permutation"}
        How importance was measured.
    unit : str
        What an importance is, in words.
    cells : int
        The number of cells that were explained, or of zones for a permutation.
    ranking : list of ImportanceRecord
        Every covariate, the most important first.
    dependence : list of DependenceRecord
        The effects of the first few. A permutation gives none.
    """

    year: int
    method: Literal["shap", "permutation"]
    unit: str
    cells: int
    ranking: list[ImportanceRecord]
    dependence: list[DependenceRecord]


class SaturationRecord(Record):
    """People against building volume, in even steps of volume, as lists of one length.

    A map that has not seen heights levels off in the tallest cells.

    Attributes
    ----------
    year : int
        The map's year.
    layer : str
        The layer of volume, or of the amount that stands in for it.
    amount : list of float
        The layer's mean in each step's cells.
    people, low, high : list of float
        The mean of their people, and its lower and upper quartiles.
    """

    year: int
    layer: str
    amount: list[Number]
    people: list[Number]
    low: list[Number]
    high: list[Number]
