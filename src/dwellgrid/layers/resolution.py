"""The cells that a layer is derived on, where those are not the grid's own."""

from dwellgrid.errors import LimitError
from dwellgrid.grid import Grid
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.field import sources_of
from dwellgrid.layers.regrid import lattice_over
from dwellgrid.recipe.layers import Derived, LayerSpec
from dwellgrid.when import When

# How many parts a cell's side may be cut into. This allows 10 m under cells of 10 km.
_MOST_PARTS = 1000
# A figure under a metre is mostly degrees, but half a metre suits cells of 10 m.
_MOST_PARTS_UNDER_A_METRE = 20
# Long before a cell is this many times the grid's length, it holds the whole grid and the layer
# says nothing.
_MOST_GRID_LENGTHS = 10
# Pixels up to this many times the cells' size still count as finer, so that those of about the
# same size do. The margin is empirical.
_MOST_PIXEL_TO_CELL = 1.05


def require_resolution(name: str, spec: LayerSpec, grid: Grid) -> None:
    """Refuse a `resolution` so fine that it would take days, or so coarse that it is a slip.

    Parameters
    ----------
    name : str
        The layer's name, for the message.
    spec : LayerSpec
        Its definition. One with no `resolution` passes.
    grid : Grid
        The recipe's own grid.
    """
    if not isinstance(spec, Derived) or spec.resolution is None:
        return
    cell_m = grid.resolution_m
    finest_under_a_metre_m = min(1, cell_m / _MOST_PARTS_UNDER_A_METRE)
    finest_m = max(cell_m / _MOST_PARTS, finest_under_a_metre_m)
    coarsest_m = _MOST_GRID_LENGTHS * cell_m * max(grid.whole.shape)
    if not finest_m <= spec.resolution <= coarsest_m:
        raise LimitError(
            f"The layer {name!r} has `resolution` = {spec.resolution:,.10g}, and the limits on "
            f"this grid of {cell_m:,.5g} m cells are {finest_m:,.3g} m to {coarsest_m:,.0f} m. "
            "Give it in metres, or leave it out."
        )
    # This refuses more cells than any grid may have.
    grid.with_resolution(spec.resolution)


def own_grid_of(spec: LayerSpec, context: BuildContext, when: When) -> Grid | None:
    """Choose the cells to derive a layer on, before it is aggregated to the grid.

    Averaging the parents first flattens hills and shrinks products. So a definition may ask for
    a `resolution`, or for the pixels of the finest raster that it is made from.

    Parameters
    ----------
    spec : LayerSpec
        The layer's definition.
    context : BuildContext
        The context on the grid that the layer is wanted on.
    when : When
        The date, since a parent's rasters may differ from one to the next.

    Returns
    -------
    Grid or None
        None if the context's own cells will do.
    """
    if not isinstance(spec, Derived):
        return None
    if spec.resolution is not None:
        return context.home.grid.with_resolution(spec.resolution)
    if not spec.needs_finest_cells:
        return None
    parents = [context.field(name, when) for name in spec.parents]
    pixel_grids = list(sources_of(parents))
    if not pixel_grids:
        return None
    finest = min(pixel_grids, key=lambda grid: grid.resolution_m)
    is_coarser = finest.resolution_m > _MOST_PIXEL_TO_CELL * context.grid.resolution_m
    if is_coarser or finest.offset_in(context.grid):
        return None
    return lattice_over(finest, pixel_grids)
