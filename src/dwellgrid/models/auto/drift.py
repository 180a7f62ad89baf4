"""The drift: what the layers leave unexplained, carried smoothly from zone to zone.

If a zone holds more people than its layers suggest, then so, most likely, does the near side of the
zone next to it. The drift is the log of that factor, as a surface.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from dwellgrid.models.sample import Sample
from dwellgrid.models.surfaces import Surfaces

# A place takes its drift from so many nearest zones. Farther ones would have next to no say.
_NEAREST_ZONES = 8
# A larger log ratio is a zone's own oddity, such as a capital's, and says no more of its
# neighbours. It is empirical.
_LARGEST_DRIFT = 0.5
# This share of the mean count is added to both sides of that ratio, so that an empty zone has one.
_PSEUDO_COUNT = 0.05


def fit_drift(sample: Sample, people: np.ndarray) -> Surfaces:
    """Interpolate the zones' log ratios of counted to predicted people.

    Parameters
    ----------
    sample : Sample
        Zones that each have some habitable area.
    people : numpy.ndarray
        Each sampled cell's people by the layers alone.

    Returns
    -------
    Surfaces
        One surface: the log of the factor for a cell's weight. It keeps the sum of the people.
    """
    predicted = sample.totals(people)
    pseudo_count = _PSEUDO_COUNT * sample.count.mean()
    log_ratio = np.log((sample.count + pseudo_count) / (predicted + pseudo_count))
    log_ratio = log_ratio.clip(-_LARGEST_DRIFT, _LARGEST_DRIFT)
    width_km = np.sqrt(sample.area_km2)
    centres = KDTree(sample.centre_km)
    ranks = list(range(1, min(_NEAREST_ZONES, len(sample)) + 1))

    def drift_at(places_km: np.ndarray) -> np.ndarray:
        distance_km, zone = centres.query(places_km, ranks)
        # Distance is in a zone's own widths, so a small zone speaks only for the land close by.
        say = 1 / (1 + (distance_km / width_km[zone]) ** 2) ** 2
        return np.average(log_ratio[zone], axis=1, weights=say)[:, None]

    drift = Surfaces.of(drift_at, sample)
    (at_cells,) = drift.at(sample.cells)
    gain = sample.totals(people * np.exp(at_cells)).sum() / predicted.sum()
    return replace(drift, values=drift.values - np.log(gain))
