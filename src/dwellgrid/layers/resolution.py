"""The limits of the `resolution` that a layer may be derived at."""

from dwellgrid.errors import LimitError
from dwellgrid.grid import Grid
from dwellgrid.recipe.layers import Derived, LayerSpec

_MOST_PARTS = 1000  # Along a cell's side: 10 m under cells of 10 km.
_MOST_PARTS_UNDER_A_METRE = (
    20  # Such a figure is mostly degrees, but half a metre suits cells of 10 m.
)
_MOST_GRID_LENGTHS = (
    10  # Long before this, one cell holds the whole grid and the layer says nothing.
)


def require_resolution(name: str, spec: LayerSpec, grid: Grid) -> None:
    """Refuse a resolution so fine that it would take days, or so coarse that it can only be a slip."""
    if not isinstance(spec, Derived) or spec.resolution is None:
        return
    cell_m = grid.resolution_m
    finest_m = max(cell_m / _MOST_PARTS, min(1, cell_m / _MOST_PARTS_UNDER_A_METRE))
    coarsest_m = _MOST_GRID_LENGTHS * cell_m * max(grid.whole.shape)
    if not finest_m <= spec.resolution <= coarsest_m:
        raise LimitError(
            f"The layer {name!r} has `resolution` = {spec.resolution:,.10g}, and the limits on this grid of "
            f"{cell_m:,.5g} m cells are {finest_m:,.3g} m to {coarsest_m:,.0f} m. Give it in metres, or leave it out."
        )
    grid.with_resolution(spec.resolution)  # This refuses more cells than any grid may have.
