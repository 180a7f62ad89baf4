"""The error of a map whose layers do not show where people live.

Outside cities, most people live on a small part of the land. Terrain does not show which part, and
a few similar zones do not betray that: they agree with area, and so the map seems right. Such a map
is taken to be about as wrong as real rural maps are when their people are spread by area.
"""

import numpy as np

from dwellgrid.evaluate.contrast import part_of_zone
from dwellgrid.evaluate.held_out import HeldOut
from dwellgrid.models.groups import misplaced
from dwellgrid.models.sample import Sample

# Between single cells, rural lights, buildings and urban land have a contrast of 1.1 to 2, and
# terrain one of 0.5 to 0.8. Settlement is taken as wholly shown from the first of these numbers up,
# and as not shown at all from the second down.
_CONTRAST_OF_SETTLEMENT = 1.2
_CONTRAST_OF_TERRAIN = 0.8
# A model with under this share of area's held-out error does see something of where people live,
# however evenly they do. It is a judgement.
_SEEING_ERROR = 0.5

# The relative error of spreading by area, in very small parts of a thinly settled zone. Real
# regions range from 0.8 to 2.
_RURAL_ERROR = 1.3
# That error is half as large at this density, since towns fill their land. It is a judgement.
_TOWN_PER_KM2 = 3000


def blindness(cell_contrast: float, sample: Sample, held: HeldOut) -> float:
    """Say how far a model and its rivals fail to show where people live.

    Parameters
    ----------
    cell_contrast : float
        The largest of their contrasts between single cells.
    sample : Sample
        What the model was fitted to.
    held : HeldOut
        Its held-out zones, of which there may be none.

    Returns
    -------
    float
        From 0, where some layer shows it, to 1.
    """
    flatness = float(
        np.interp(cell_contrast, [_CONTRAST_OF_TERRAIN, _CONTRAST_OF_SETTLEMENT], [1, 0])
    )
    if not held.counted.any():
        return flatness
    error = misplaced(held.counted, held.predicted, held.group)
    seeing_error = _SEEING_ERROR * misplaced(held.counted, sample.area_km2[held.zones], held.group)
    return flatness if error >= seeing_error else flatness * error / seeing_error


def usual_error_by_area(zones: Sample, sizes: np.ndarray) -> np.ndarray:
    """Give the error that spreading by area usually has, in zones of such sizes and densities.

    Parameters
    ----------
    zones : Sample
        Zones that each have people and habitable area.
    sizes : numpy.ndarray
        The people of an area.

    Returns
    -------
    numpy.ndarray
        A relative mean absolute error for each size.
    """
    part, averaging = part_of_zone(sizes[:, None], zones.count)
    # The nearer a part is to its whole zone, the more the zone's count pins it down.
    freedom = 1 - np.sqrt(part / zones.count)
    sparseness = 1 / (1 + zones.count / zones.area_km2 / _TOWN_PER_KM2)
    errors = _RURAL_ERROR * sparseness * freedom * averaging
    return np.average(errors, axis=1, weights=zones.count)
