"""The stack resolves a layer's name and a date to a field."""

import copy
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Grid
from dwellgrid.layers.class_cover import share_of
from dwellgrid.layers.context import Component
from dwellgrid.layers.families import family_of
from dwellgrid.layers.field import Field, blend
from dwellgrid.layers.formula import evaluated
from dwellgrid.layers.graph import LayerGraph
from dwellgrid.layers.regrid import aligned, regridded
from dwellgrid.layers.resolution import own_grid_of, require_resolution
from dwellgrid.notes import Notes
from dwellgrid.recipe.layers import LayerSpec, Sourced
from dwellgrid.sources.sources import Sources
from dwellgrid.store import Store
from dwellgrid.tiles import Engine
from dwellgrid.when import When, bracket
from dwellgrid.zones.placed import Placed


class Stack:
    """A recipe's layers on one grid.

    Fields are built on demand, and once for each date that they resolve to. Builders see the
    stack as their `BuildContext`, which describes the attributes that are not listed here.

    Parameters
    ----------
    specs : mapping of str to LayerSpec
        The definitions under `[layers]`.
    grid : Grid
        The recipe's cells.
    engine : Engine
        Runs the passes over tiles that some layers need in order to be prepared.
    cache : Store
        Keeps tiles, prepared values and downloads from one run to the next.
    census : Placed, optional
        The latest census, for a layer that is fitted to the training counts.
    mask : Expression, optional
        Where people can live, likewise for such a layer.

    Attributes
    ----------
    graph : LayerGraph
        The layers' definitions, parents and dates.
    sources : Sources
        The inputs that the layers have asked for so far.
    notes : Notes
        What the layers have found so far that a user should know.
    """

    def __init__(
        self,
        specs: Mapping[str, LayerSpec],
        grid: Grid,
        engine: Engine,
        cache: Store,
        census: Placed | None = None,
        mask: Expression | None = None,
    ) -> None:
        self.grid = grid
        self.engine = engine
        self.cache = cache
        self.store: Store | None = cache
        self.census = census
        self.mask = mask
        self.sources = Sources(cache.folder("downloads"))
        self.notes = Notes()
        self.bandwidths_m: dict[str, float] = {}
        self.components: dict[tuple[str, float], Component] = {}
        self.home = self
        self._grown: Mapping[str, Mapping[When, Field]] = {}
        self._fields: dict[tuple[Grid, str, When], Field] = {}
        self.graph = LayerGraph()
        for name, spec in specs.items():
            require_resolution(name, spec, grid)
            layers = family_of(spec).layers_of(name, spec, self)
            self.graph = self.graph.with_definition(name, layers)
        self.graph.require_sound()

    def field(self, name: str, when: When) -> Field:
        """Give a layer at a date.

        Parameters
        ----------
        name : str
            The layer.
        when : When
            Any date. Between a source's dates it is interpolated, and outside them the nearest
            is held.

        Returns
        -------
        Field
            The layer on this stack's grid. No tile is computed until it is read.
        """
        when = self._within_dates(name, when)
        key = (self.grid, name, when)
        if key not in self._fields:
            field = self._resolve(name, when)
            self._fields[key] = field.remembering() if self._is_shared(name) else field
        return self._fields[key]

    def holds(self, expression: Expression, when: When) -> Field:
        """Test an expression over the layers in each cell.

        Parameters
        ----------
        expression : Expression
            A condition, such as ``slope < 15``.
        when : When
            The date at which its layers are taken.

        Returns
        -------
        Field
            1 where it holds, and 0 elsewhere.
        """
        return evaluated(expression, self, when)

    def share(self, name: str, codes: float | Sequence[float], when: When) -> Field:
        """Measure how much of each cell is of some classes.

        Parameters
        ----------
        name : str
            A layer of classes. A raster's are counted on its own pixels.
        codes : float or sequence of float
            The classes to count.
        when : When
            Any date. Classes cannot be mixed, so between two dates the earlier is taken.

        Returns
        -------
        Field
            Shares from 0 to 1, unknown where the class is.
        """
        (share,) = self.shares(name, [np.ravel(codes).tolist()], when)
        return share

    def shares(self, name: str, groups: Sequence[Sequence[float]], when: When) -> list[Field]:
        """Give the `share` of several groups of classes, for a pass that reads them all.

        Parameters
        ----------
        name : str
            A layer of classes.
        groups : sequence of sequence of float
            The codes of each group.
        when : When
            Any date.

        Returns
        -------
        list of Field
            One for each group. They may share the work on a tile.
        """
        spec = self.graph.spec(name)
        class_shares = family_of(spec).class_shares
        if class_shares is None or self._is_grown(name, when):
            field = self.field(name, when)
            return [share_of(field, np.array(codes, np.float32)) for codes in groups]
        year, _ = bracket(when.year, _own_dates(spec, when) or [0])[0]
        return class_shares(spec, self, when._replace(year=year), groups)

    def rebound(self, grown: Mapping[str, Mapping[When, Field]]) -> Self:
        """Put grown fields in place of layers, from each scenario's first date on.

        Parameters
        ----------
        grown : mapping of str to mapping of When to Field
            For each layer that a simulation has grown, its field at each date.

        Returns
        -------
        Stack
            A stack in which derived layers follow. It shares this one's notes and sources.
        """
        stack = self._with_graph(self.graph.with_grown(grown))
        stack._grown = {**self._grown, **grown}
        return stack

    def redefined(self, specs: Mapping[str, LayerSpec]) -> Self:
        """Put other definitions in place of some layers'.

        Parameters
        ----------
        specs : mapping of str to LayerSpec
            The new definitions, by the names of their layers. Each keeps its layer's parents.

        Returns
        -------
        Stack
            A stack in which derived layers follow. It shares this one's notes and sources.
        """
        return self._with_graph(self.graph.with_specs(specs))

    def _with_graph(self, graph: LayerGraph) -> Self:
        stack = copy.copy(self)
        stack.graph = graph
        stack.home = stack
        stack._fields = {}
        return stack

    def _passing_through(self, grid: Grid) -> Self:
        """The same layers on other cells, whose tiles are not kept."""
        stack = copy.copy(self)
        stack.grid = grid
        stack.store = None
        return stack

    def _within_dates(self, name: str, when: When) -> When:
        """Move a date into a layer's span, so that all the years that hold it share one field."""
        dates = self.graph.dates(name, when.scenario)
        if not dates:
            return when._replace(year=0)
        return when._replace(year=min(max(when.year, dates[0]), dates[-1]))

    def _is_shared(self, name: str) -> bool:
        """Whether a layer made from others has several readers."""
        if not self.graph.spec(name).parents:
            return False
        readers = self.graph.child_count(name)
        if self.store is not None:
            # On the recipe's own grid, the model is a reader too.
            readers += 1
        return readers > 1

    def _is_grown(self, name: str, when: When) -> bool:
        return any(year <= when.year for year in self.graph.grown_years(name, when.scenario))

    def _resolve(self, name: str, when: When) -> Field:
        """Take a layer from what has been grown, blend it from two dates, or build it."""
        spec = self.graph.spec(name)
        if self._is_grown(name, when):
            return self._grown_field(name, when)
        dates = _own_dates(spec, when)
        if not dates or when.year in dates:
            return self._build(spec, when)
        shares = {when._replace(year=year): share for year, share in bracket(when.year, dates)}
        if len(shares) == 1:
            (nearest,) = shares
            return self._build(spec, nearest)
        return blend([(self.field(name, date), share) for date, share in shares.items()])

    def _grown_field(self, name: str, when: When) -> Field:
        fields = self._grown[name]
        shares = bracket(when.year, self.graph.grown_years(name, when.scenario))
        field = blend([(fields[when._replace(year=year)], share) for year, share in shares])
        return field if field.grid == self.grid else regridded(field, self.grid)

    def _build(self, spec: LayerSpec, when: When) -> Field:
        build = family_of(spec).build
        own_grid = own_grid_of(spec, self, when)
        if own_grid is None:
            return build(spec, self, when)
        on_own_grid = build(spec, self._passing_through(own_grid), when)
        return aligned(on_own_grid, self.grid).stored(self.store)


def _own_dates(spec: LayerSpec, when: When) -> tuple[int, ...]:
    """The years of a layer's own files, in a date's scenario."""
    return spec.dates(when.scenario) if isinstance(spec, Sourced) else ()
