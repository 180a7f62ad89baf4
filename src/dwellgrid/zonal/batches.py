"""Share GEOS's work on many shapes among threads."""

from collections.abc import Callable

import numpy as np

from dwellgrid.tiles import Engine

# This many shapes are some milliseconds of work, beside which handing them over costs little.
_BATCH_SHAPES = 1000


def in_batches(engine: Engine, work: Callable[..., np.ndarray], *shapes: np.ndarray) -> np.ndarray:
    """Apply a function to some rows of shapes at a time, on all of this machine's threads.

    Parameters
    ----------
    engine : Engine
        Gives the threads.
    work : callable
        Takes as many arrays as there are `shapes`, and gives a result for each row. It must not be
        a predicate on prepared shapes, which only one thread may use.
    *shapes : numpy.ndarray
        Arrays of shapely objects, all of one length.

    Returns
    -------
    numpy.ndarray
        The same as ``work(*shapes)``.

    Examples
    --------
    >>> import shapely
    >>> in_batches(Engine(), shapely.area, shapely.box(0, 0, [1, 2], 3)).tolist()
    [3.0, 6.0]
    """

    def of_batch(first: int) -> np.ndarray:
        return work(*(each[first : first + _BATCH_SHAPES] for each in shapes))

    # With no shapes, one empty batch gives the result its type.
    firsts = range(0, max(len(shapes[0]), 1), _BATCH_SHAPES)
    return np.concatenate(list(engine.local.map(of_batch, firsts)))
