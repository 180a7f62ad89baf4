"""Squares of a grid, placed in the space around the globe, which can be quartered again and again.

Projecting every quarter would be slow. So each square has an *anchor*, a larger square that was
projected, and is placed on that one's flat plane once the plane is true enough to the ground.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dwellgrid.grid import Grid
from dwellgrid.zonal.bands.landmarks import arc_m, degrees_at, in_space_m


class _Anchors(NamedTuple):
    """Projected squares: their centres, and the metres in space of a step down and a step across.

    `error_m` is the furthest that any of their corners lies from its plane.
    """

    rows: np.ndarray
    cols: np.ndarray
    centre_m: np.ndarray
    down_m: np.ndarray
    across_m: np.ndarray
    radius_per_side_m: np.ndarray
    error_m: float


@dataclass(frozen=True)
class Squares:
    """Squares of one size. Each array has one value for each square.

    Attributes
    ----------
    grid : Grid
        The grid that they lie on.
    side : float
        Their side, in cells.
    rows, cols : numpy.ndarray
        The fractional row and column of the centre.
    owner : numpy.ndarray
        A number that the square hands on to its quarters.
    anchor : numpy.ndarray
        The position of its anchor in `anchors`.
    anchors : object
        The squares that were projected.
    """

    grid: Grid
    side: float
    rows: np.ndarray
    cols: np.ndarray
    owner: np.ndarray
    anchor: np.ndarray
    anchors: _Anchors

    @classmethod
    def projected(
        cls, grid: Grid, side: float, rows: np.ndarray, cols: np.ndarray, owner: np.ndarray
    ) -> Self:
        """Project squares' centres and corners, so that each is its own anchor.

        Parameters
        ----------
        grid : Grid
            A grid in any CRS.
        side : float
            The squares' side, in cells.
        rows, cols : numpy.ndarray
            Their centres. There is at least one.
        owner : numpy.ndarray
            A number for each.

        Returns
        -------
        Squares
            The squares. One that is not wholly on the globe has NaN for its place and radius.
        """
        steps = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]) * side / 2
        centre_m = in_space_m(*degrees_at(grid, rows, cols))
        corners = [degrees_at(grid, rows + down, cols + across) for down, across in steps]
        to_corners_m = np.stack([in_space_m(*corner) - centre_m for corner in corners])
        down_m, across_m = np.tensordot(steps.T, to_corners_m, 1) / side**2
        on_plane_m = np.tensordot(steps, np.stack([down_m, across_m]), 1)
        error_m = np.linalg.norm(on_plane_m - to_corners_m, axis=2).max()
        radius_m = arc_m(np.linalg.norm(to_corners_m, axis=2).max(axis=0))
        anchors = _Anchors(rows, cols, centre_m, down_m, across_m, radius_m / side, error_m)
        return cls(grid, side, rows, cols, owner, np.arange(len(rows)), anchors)

    def __len__(self) -> int:
        return len(self.owner)

    @property
    def radius_m(self) -> np.ndarray:
        """The way from each centre to its furthest corner."""
        return self.anchors.radius_per_side_m[self.anchor] * self.side

    @property
    def centres_m(self) -> np.ndarray:
        """The centres in space, by (square, axis)."""
        anchors = self.anchors
        down = anchors.down_m.take(self.anchor, axis=0)
        across = anchors.across_m.take(self.anchor, axis=0)
        centres_m = anchors.centre_m.take(self.anchor, axis=0)
        centres_m += down * (self.rows - anchors.rows[self.anchor])[:, None]
        centres_m += across * (self.cols - anchors.cols[self.anchor])[:, None]
        return centres_m

    def true_to(self, tolerance_m: float) -> Self:
        """Project the squares afresh, unless their anchors place them well enough.

        Parameters
        ----------
        tolerance_m : float
            How far from its true place a square may be put.

        Returns
        -------
        Squares
            This very value, if its anchors will do.
        """
        if self.anchors.error_m <= tolerance_m:
            return self
        return self.projected(self.grid, self.side, self.rows, self.cols, self.owner)

    def taken(self, which: np.ndarray | slice) -> Self:
        """Keep some of the squares.

        Parameters
        ----------
        which : numpy.ndarray or slice
            An index of those to keep.

        Returns
        -------
        Squares
            Those squares.
        """
        rows = self.rows[which]
        cols = self.cols[which]
        return replace(
            self, rows=rows, cols=cols, owner=self.owner[which], anchor=self.anchor[which]
        )

    def quartered(self) -> Self:
        """Cut each square in four."""
        step = self.side / 4
        return replace(
            self,
            side=self.side / 2,
            rows=np.add.outer(self.rows, [-step, -step, step, step]).ravel(),
            cols=np.add.outer(self.cols, [-step, step, step, -step]).ravel(),
            owner=self.owner.repeat(4),
            anchor=self.anchor.repeat(4),
        )
