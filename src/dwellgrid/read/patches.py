"""Ask PROJ about a few places, and interpolate the many vertices that lie between them.

The plane is divided into square *patches*. Where one holds many vertices, polynomials are fitted to
the function's values at a lattice of *probes*, which includes the patch's sides. They are used only
if they miss no probe by more than `TOLERANCE_M`. So the function itself still answers at a seam, a
pole or the rim of a map, and where a shift of datum changes or is read from a table.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from dwellgrid.kernels.polynomials import POWERS, evaluate_squares

# This is a hundred millionth of a house's side, and well above the rounding in PROJ's own results.
TOLERANCE_M = 1e-7
# A value this near to a whole number is taken for it. So a line along a central meridian does not
# waver between the cells on its two sides.
_SNAP_M = TOLERANCE_M / 4

_PATCH_M = 60_000  # The usual projections are within the tolerance over a patch of about this side.
_PROBES_ALONG_SIDE = 13  # That makes six probes for each term of a polynomial.
# Only one vertex in this many is counted, and a patch is fitted if it has this many of those. With
# fewer vertices than it has probes, fitting could not save anything.
_SAMPLE_STRIDE = 32
_FEWEST_SAMPLED = 6
_FARTHEST_PATCH = 1024  # From the origin. No map reaches so far, but a faulty coordinate may.
_REMEMBERED_PATCHES = 2**14  # They cover a third of the world's land, in about 15 MB.

PlaneFunction = Callable[[np.ndarray, np.ndarray], Sequence[np.ndarray]]


@dataclass(frozen=True, eq=False)
class Patched:
    """A function of x and y that is costly, and smooth nearly everywhere.

    Its fitted patches are remembered for as long as this very object is used.

    Attributes
    ----------
    exact : callable
        Takes arrays of x and y, and gives an array for each of its outputs.
    input_unit_m, output_unit_m : float
        Metres in one unit of x and y, and in one unit of the outputs.

    Examples
    --------
    >>> swapped = Patched(lambda x, y: (y, x), input_unit_m=1, output_unit_m=1)
    >>> x, y = swapped(np.arange(1.0, 1000), np.full(999, 0.5))
    >>> x[:3], y[:3]
    (array([0.5, 0.5, 0.5]), array([1., 2., 3.]))
    """

    exact: PlaneFunction
    input_unit_m: float
    output_unit_m: float

    @property
    def side(self) -> float:
        """The side of a patch in the unit of x and y: a power of two, to divide by without loss."""
        return 2.0 ** round(math.log2(_PATCH_M / self.input_unit_m))

    def __call__(self, x: np.ndarray, y: np.ndarray) -> Sequence[np.ndarray]:
        """Give the function's outputs, to within `TOLERANCE_M`.

        Parameters
        ----------
        x, y : numpy.ndarray
            The vertices of a batch. The result rests on these alone, and on no earlier call.

        Returns
        -------
        sequence of numpy.ndarray
            Each output, with a value for each vertex.
        """
        fits = {patch: _fitted(self, patch) for patch in _busy_patches(x, y, self.side)}
        smooth = {patch: fit for patch, fit in fits.items() if fit is not None}
        if not smooth:
            return self.exact(x, y)

        patches = np.array(list(smooth))
        corner = patches.min(axis=0)
        slots = np.full(np.ptp(patches, axis=0) + 1, -1, np.int32)
        slots[*(patches - corner).T] = np.arange(len(patches))
        coefficients = np.array(list(smooth.values()))
        snap = _SNAP_M / self.output_unit_m
        values = np.empty((coefficients.shape[1], len(x)))
        evaluate_squares(x, y, self.side, tuple(corner), slots, coefficients, snap, values)

        others = np.flatnonzero(np.isnan(values[0]))
        if len(others):
            values[:, others] = self.exact(x[others], y[others])
        return list(values)


def _busy_patches(x: np.ndarray, y: np.ndarray, side: float) -> list[tuple[int, int]]:
    """List the patches that are worth fitting, by their distances from the origin in patches."""
    sampled = np.floor(np.array([x[::_SAMPLE_STRIDE], y[::_SAMPLE_STRIDE]]) / side)
    is_on_map = (np.abs(sampled) < _FARTHEST_PATCH).all(axis=0)
    along_x, along_y = sampled[:, is_on_map].astype(np.int32) + _FARTHEST_PATCH
    span = 2 * _FARTHEST_PATCH
    numbers, counts = np.unique(along_x * span + along_y, return_counts=True)
    busy = numbers[counts >= _FEWEST_SAMPLED]
    busy_x, busy_y = np.array(np.divmod(busy, span)) - _FARTHEST_PATCH
    return list(zip(busy_x.tolist(), busy_y.tolist(), strict=True))


@lru_cache(_REMEMBERED_PATCHES)
def _fitted(function: Patched, patch: tuple[int, int]) -> np.ndarray | None:
    """Give a patch's coefficients as (outputs, terms), or None if they miss any probe."""
    probes, terms, least_squares = _probe_lattice()
    x, y = (np.array(patch)[:, None] + (probes + 1) / 2) * function.side
    with np.errstate(invalid="ignore"):  # A probe may lie off the map.
        values = np.array(function.exact(x, y))
    if not np.isfinite(values).all():
        return None
    # Differences from the middle are small, so they are fitted with less rounding.
    middle = values[:, len(x) // 2]
    differences = values - middle[:, None]
    coefficients = differences @ least_squares
    miss_m = np.abs(coefficients @ terms - differences).max() * function.output_unit_m
    # The other half is left for the places between the probes, and for snapping.
    if miss_m > TOLERANCE_M / 2:
        return None
    coefficients[:, POWERS.index((0, 0))] += middle
    return coefficients


@cache
def _probe_lattice() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the probes' u and v, each term's values at them, and the pseudo-inverse of those."""
    along_side = np.linspace(-1, 1, _PROBES_ALONG_SIDE)
    probes = np.reshape(np.meshgrid(along_side, along_side), (2, -1))
    u, v = probes
    terms = np.array([u**i * v**j for i, j in POWERS])
    return probes, terms, np.linalg.pinv(terms)
