"""Estimate the error of areas that are smaller than the census zones, with no counts of them.

For areas of one size it has three independent parts:

- *Unseen*: the differences between places that no layer shows. The held-out error measures them
  between zones, and the law of `intervals` carries that down.
- *Misdrawn*: a share of the contrast that the layers do show, since no model draws it quite right.
- *Missed*: the contrast that a rival shows and the zones bear out, but the model does not show.

Their three factors are fitted to real cases with finer counts. docs/errors.md says how well they
carry over to a region that was left out. Where no layer shows where people live, the estimate is at
least the error that `hidden` gives.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from dwellgrid.evaluate.contrast import CellRow, part_of_zone
from dwellgrid.evaluate.held_out import HeldOut
from dwellgrid.evaluate.hidden import blindness, usual_error_by_area
from dwellgrid.evaluate.intervals import unit_variance
from dwellgrid.evaluate.rivals import FollowingLayer, rival_layers
from dwellgrid.evaluate.scores import typical_people
from dwellgrid.models.gather import SAMPLED_CELLS
from dwellgrid.models.groups import effective_zones, of_median_person
from dwellgrid.models.model import Model
from dwellgrid.models.sample import SMALL_DIVISOR, Sample

# The factors of the three parts, by least squares on the logarithm of real errors.
_UNSEEN_FACTOR = 0.8
_MISDRAWN_FACTOR = 0.35
_MISSED_FACTOR = 0.8

# The *roughness* is the held-out error over the law's. Real cases above this bound had errors of
# whole regions, which did not grow in smaller areas.
_MOST_ROUGHNESS = 2.5
# Where the zones say little it is taken to be this, which is on the rough side of real cases.
_USUAL_ROUGHNESS = 2.0

# With no rival layer to show any contrast, it is taken as this multiple of the unseen part. It is
# fitted to real cases that were spread by area.
_CONTRAST_WITHOUT_LAYERS = 1.4

# The held-out error of this many equal zones is half believed. It is a judgement.
_HALF_BELIEVED_ZONES = 10

# A map that keeps its counts can at worst put everyone in the wrong place, which counts twice.
_WORST_ERROR = 2.0

# The smallest area that is listed. Each next one is about three times as large.
_SMALLEST_PEOPLE = 100
# An area of so few people lies within one cell, even in a desert.
_WITHIN_A_CELL = 0.01

# Intervals allow for hidden settlement as it is in this part of a typical zone. It is chosen for
# the coverage of real fine zones.
_PART_FOR_INTERVALS = 1 / 30
# A normal distribution's standard deviation is this many times its mean absolute error.
_DEVIATION_PER_ERROR = math.sqrt(math.pi / 2)


class ErrorParts(NamedTuple):
    """What an estimate is made from. Each attribute has a relative error for each size of area.

    Attributes
    ----------
    unseen : numpy.ndarray
        The held-out error, carried down to that size.
    contrast : numpy.ndarray
        The largest contrast of the model and its rivals.
    missed : numpy.ndarray
        The most contrast that a rival has beyond the model's, as far as the zones bear it out.
    least : numpy.ndarray
        What the held-out zones show the error to be at least.
    hidden : numpy.ndarray
        What it is at least because no layer shows where people live.
    """

    unseen: np.ndarray
    contrast: np.ndarray
    missed: np.ndarray
    least: np.ndarray
    hidden: np.ndarray

    @classmethod
    def of(
        cls, model: Model, sample: Sample, held: HeldOut, kept: np.ndarray, sizes: np.ndarray
    ) -> Self:
        """Gather the evidence on one model.

        Parameters
        ----------
        model : Model
            The fitted model.
        sample : Sample
            What it was fitted to.
        held : HeldOut
            Its held-out zones, of which there may be none.
        kept : numpy.ndarray
            For each of the sample's zones, the zone whose count the map keeps, or -1 to leave it
            out. Some zone that is left in must have people and sampled cells.
        sizes : numpy.ndarray
            The people of an area.

        Returns
        -------
        ErrorParts
            The evidence for each size.
        """
        zones = _kept_zones(sample, kept)
        unseen = _roughness(held) * _error_by_law(zones.count, sizes)
        row = CellRow.of(zones)
        layers = rival_layers(sample, held)
        cell_and_sizes = np.append(_WITHIN_A_CELL, sizes)
        all_weights = [np.fmax(each.weights(zones.cells), 0) for each in (model, *layers)]
        contrasts = np.array([row.contrast(weights, cell_and_sizes) for weights in all_weights])
        hidden = blindness(contrasts[:, 0].max(), sample, held) * usual_error_by_area(zones, sizes)

        own_contrast = contrasts[0, 1:]
        if layers:
            of_rivals = contrasts[1:, 1:]
            shares = np.array([_borne_out(layer, sample, held) for layer in layers])
            borne_out = shares[:, None] * of_rivals
        else:
            of_rivals = np.array([_CONTRAST_WITHOUT_LAYERS * unseen])
            borne_out = of_rivals
        contrast = np.maximum(own_contrast, of_rivals.max(axis=0))
        missed = (borne_out.max(axis=0) - own_contrast).clip(0)
        return cls(unseen, contrast, missed, _least_error(held, sizes), hidden)

    @property
    def estimate(self) -> np.ndarray:
        """The relative mean absolute error at each size."""
        unseen = _UNSEEN_FACTOR * self.unseen
        misdrawn = _MISDRAWN_FACTOR * self.contrast
        missed = _MISSED_FACTOR * self.missed
        combined = np.sqrt(unseen**2 + misdrawn**2 + missed**2)
        return combined.clip(np.maximum(self.least, self.hidden), _WORST_ERROR)


def hidden_scale(model: Model, sample: Sample, held: HeldOut) -> float:
    """Give the least scale of the law of `intervals` that allows for hidden settlement.

    Parameters
    ----------
    model : Model
        The fitted model.
    sample : Sample
        What it was fitted to.
    held : HeldOut
        Its held-out zones, some of which have people.

    Returns
    -------
    float
        The scale at which the law's error is the hidden one. It is 0 if nothing is hidden.
    """
    kept = np.arange(len(sample))
    count = _kept_zones(sample, kept).count
    size = np.array([_PART_FOR_INTERVALS * typical_people(count)])
    hidden = ErrorParts.of(model, sample, held, kept, size).hidden
    deviation = _DEVIATION_PER_ERROR * hidden
    return float((deviation / _error_by_law(count, size)).item() ** 2)


def area_sizes(zone_people: float) -> np.ndarray:
    """List the sizes of area whose error is given.

    Parameters
    ----------
    zone_people : float
        The size of the zones whose counts the map keeps.

    Returns
    -------
    numpy.ndarray
        100, 300, 1,000 people and so on, up to that size. The first is always there.

    Examples
    --------
    >>> area_sizes(3500).tolist(), area_sizes(40).tolist()
    ([100, 300, 1000, 3000], [100])
    """
    largest = max(zone_people, _SMALLEST_PEOPLE)
    decades = _SMALLEST_PEOPLE * 10 ** np.arange(math.ceil(math.log10(largest)))
    sizes = np.outer(decades, [1, 3]).ravel()
    return sizes[sizes <= largest]


def _kept_zones(sample: Sample, kept: np.ndarray) -> Sample:
    """Merge the zones into those that are kept, and drop those with no people or no cells."""
    has_cells = np.bincount(sample.zone, minlength=len(sample)) > 0
    usable = (kept >= 0) & has_cells & (sample.count > 0)
    # A census of very many zones has a larger sample than this needs, so every few zones will do.
    step = max(len(sample.cells) // SAMPLED_CELLS, 1)
    usable &= np.isin(kept, np.unique(kept[usable])[::step])
    # An empty zone is still part of the larger one that it is merged into.
    usable = has_cells & np.isin(kept, kept[usable])
    labels = np.full(len(sample), -1)
    _, labels[usable] = np.unique(kept[usable], return_inverse=True)
    return sample.merged(labels)


def _error_by_law(count: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Give the relative deviation of each size of area, by the law of error with a scale of one."""
    part, averaging = part_of_zone(sizes[:, None], count)
    deviation = np.sqrt(unit_variance(part, count))
    return np.average(deviation / part * averaging, axis=1, weights=count)


def _roughness(held: HeldOut) -> float:
    """Give the held-out error over that of the law. Few zones leave it near the usual one."""
    if not held.counted.any():
        return _USUAL_ROUGHNESS
    mapped = held.split()
    whole = np.bincount(held.group, held.counted)[held.group]
    by_law = max(np.sqrt(unit_variance(mapped, whole)).sum(), 1.0)
    roughness = min(np.abs(mapped - held.counted).sum() / by_law, _MOST_ROUGHNESS)
    belief = _belief(held)
    return float(belief * roughness + (1 - belief) * _USUAL_ROUGHNESS)


def _borne_out(layer: FollowingLayer, sample: Sample, held: HeldOut) -> float:
    """Give the share of a layer's contrast that the counts show too. Few zones leave it near 1.

    Lights, for one, are far more uneven than people are where farmland is dark.
    """
    if not held.counted.any():
        return 1.0
    by_area = held.split(sample.area_km2[held.zones])
    claimed = held.split(sample.sums[held.zones, layer.column]) - by_area
    # These are the people who are beyond area's figure on the side that the layer says.
    found = np.sign(claimed) @ (held.counted - by_area)
    share = np.clip(found / max(np.abs(claimed).sum(), SMALL_DIVISOR), 0, 1)
    belief = _belief(held)
    return float(belief * share + 1 - belief)


def _belief(held: HeldOut) -> float:
    """Say how far to believe the error of some held-out zones, from 0 to 1."""
    zones = effective_zones(held.counted)
    return zones / (zones + _HALF_BELIEVED_ZONES)


def _least_error(held: HeldOut, sizes: np.ndarray) -> np.ndarray:
    """Areas are no surer than larger held-out zones, as far as there are enough of those."""
    if not held.counted.any():
        return np.zeros(len(sizes))
    people = np.bincount(held.group, held.counted)
    misplaced = np.bincount(held.group, np.abs(held.split() - held.counted))
    # One capital that was mistaken for its countryside says little of other areas.
    error = of_median_person(misplaced / people.clip(SMALL_DIVISOR), people)
    return np.where(sizes <= typical_people(held.counted), _belief(held) * error, 0)
