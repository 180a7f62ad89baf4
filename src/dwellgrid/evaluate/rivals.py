"""The simple models that a census cannot rule out.

A census tests a model only on whole zones. A *rival* is another way to spread each zone's people
that those counts allow: in proportion to a layer that splits merged zones about as well as any, or
evenly by area. Area is always one, since a zone's sum cannot tell a layer from its blur.
"""

from dataclasses import dataclass

import numpy as np

from dwellgrid.evaluate.held_out import HeldOut
from dwellgrid.models.groups import effective_zones, misplaced
from dwellgrid.models.model import Model
from dwellgrid.models.sample import Cells, Sample
from dwellgrid.models.simple import Area

# A layer is a rival if its error on merged zones is within this ratio of the best. The ratio is
# wider by the second number over the zones, as few can rule little out. Both are judgements.
_ABOUT_AS_GOOD = 1.5
_WIDENING_ZONES = 5
# Each rival costs a band of a raster, and further layers mostly repeat the first few.
_MOST_RIVAL_LAYERS = 3
# Every cell has this share of the layer's mean density as well. So a zone that lacks the layer is
# spread over its habitable cells, and not over those outside the mask too.
_LEAST_SHARE = 1e-6


@dataclass(frozen=True)
class _FollowingLayer(Model):
    """People follow one column, whose mean stands in for its unknown values."""

    method: str
    column: int
    amount: bool
    mean: float
    mean_per_km2: float

    def weights(self, cells: Cells) -> np.ndarray:
        values = np.nan_to_num(cells.values[self.column], nan=self.mean).clip(0)
        in_cell = values if self.amount else values * cells.area_km2
        return in_cell / self.mean_per_km2 + _LEAST_SHARE * cells.area_km2


def rival_models(sample: Sample, held: HeldOut) -> list[Model]:
    """Choose the rivals of a fitted model.

    Parameters
    ----------
    sample : Sample
        What the model was fitted to.
    held : HeldOut
        Its held-out zones, on which the layers are tried too. With none, no layer is ruled out.

    Returns
    -------
    list of Model
        Area, and then the layers, the best first. Each one's `method` is its name.
    """
    rivals: list[Model] = [Area(per_km2=1.0)]
    for index in _rival_columns(sample, held):
        column = sample.columns[index]
        mean = float(sample.overall_means[index])
        mean_per_km2 = float(sample.sums[:, index].sum() / sample.area_km2.sum())
        # A layer may itself be called "area".
        name = f"layer {column.name}"
        rivals.append(_FollowingLayer(name, index, column.amount, mean, mean_per_km2))
    return rivals


def _rival_columns(sample: Sample, held: HeldOut) -> list[int]:
    # Where the zones cannot tell layers apart, an amount is the better guess.
    usable = sorted(sample.non_negative(), key=lambda index: not sample.columns[index].amount)
    if not held.counted.any():
        return usable[:_MOST_RIVAL_LAYERS]

    def error_of(weight: np.ndarray) -> float:
        return misplaced(held.counted, weight, held.group)

    errors = {index: error_of(sample.sums[held.zones, index]) for index in usable}
    best = min([error_of(sample.area_km2[held.zones]), *errors.values()])
    # Among few zones some layer may fit by luck, so the bar is never above the model's own error.
    ratio = _ABOUT_AS_GOOD + _WIDENING_ZONES / effective_zones(held.counted)
    worst_allowed = ratio * max(best, error_of(held.predicted))
    allowed = [index for index in usable if errors[index] <= worst_allowed]
    return sorted(allowed, key=lambda index: errors[index])[:_MOST_RIVAL_LAYERS]
