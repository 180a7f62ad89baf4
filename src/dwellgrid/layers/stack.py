"""The stack resolves a layer's name and a date to a field."""

import copy
import graphlib
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Self

import numpy as np

from dwellgrid.errors import LimitError, RecipeError, suggestion
from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Grid
from dwellgrid.layers.derived import evaluated
from dwellgrid.layers.families import BUILDERS, EXPANDERS
from dwellgrid.layers.field import Field, blend, sources_of
from dwellgrid.layers.raster import aligned, class_cover, share_of
from dwellgrid.layers.regrid import lattice_over, regridded
from dwellgrid.layers.resolution import require_resolution
from dwellgrid.recipe.layers import Derived, FormulaSpec, LayerSpec, RasterSpec, SlopeSpec, Sourced
from dwellgrid.sources.download import localised
from dwellgrid.store import Store
from dwellgrid.tiles import Engine
from dwellgrid.when import When, bracket
from dwellgrid.zones.placed import Placed

MAX_LAYER_DEPTH = 50


class Stack:
    """A recipe's layers on one grid. Fields are built on demand, and once for each date that they resolve to."""

    def __init__(
        self,
        specs: Mapping[str, LayerSpec],
        grid: Grid,
        engine: Engine,
        cache: Store,
        census: Placed | None = None,
        mask: Expression | None = None,
    ) -> None:
        self.grid, self.engine, self.cache = grid, engine, cache
        self.store: Store | None = (
            cache  # Where tiles are kept: nowhere, on a finer grid that is only passed through.
        )
        self.home = (
            self  # The stack on the recipe's own grid, where whatever is global is prepared.
        )
        self.census, self.mask = census, mask  # For a layer that is fitted to the training counts.
        self._grown: Mapping[str, Mapping[When, Field]] = {}
        self._fields: dict[tuple[Grid, str, When], Field] = {}
        self._dates: dict[tuple[str, str | None], frozenset[int]] = {}
        self._local: dict[str, str] = {}
        self.notes: list[str] = []  # What the layers found that a user should know.
        self.specs: dict[str, LayerSpec] = {}
        self.parts: dict[
            str, list[str]
        ] = {}  # The layers that each of the recipe's definitions gives.
        for name, spec in specs.items():
            require_resolution(name, spec, grid)
            parts = (
                EXPANDERS[type(spec)](name, spec, self) if type(spec) in EXPANDERS else {name: spec}
            )
            if twice := parts.keys() & self.specs.keys():
                raise RecipeError(f"[layers] defines {twice.pop()!r} twice. Rename {name!r}.")
            self.specs |= parts
            self.parts[name] = list(parts)
        self._check_references()
        self._children = Counter(
            parent for spec in self.specs.values() for parent in set(spec.parents)
        )

    def spec(self, name: str) -> LayerSpec:
        if name not in self.specs:
            raise RecipeError(
                f"There is no layer {name!r} under [layers]. {suggestion(name, self.specs)}"
            )
        return self.specs[name]

    def name_of(self, spec: LayerSpec) -> str:
        return next(name for name, other in self.specs.items() if other is spec)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def lineage(self, names: Iterable[str], ends: Container[str | None] = ()) -> list[str]:
        """The layers and all that they are made from, looking no further back than any of the `ends`."""
        found = list(dict.fromkeys(names))
        seen = set(found)
        for name in found:
            parents = () if name in ends else self.spec(name).parents
            unseen = [parent for parent in dict.fromkeys(parents) if parent not in seen]
            seen.update(unseen)
            found += unseen
        return found

    def dates(self, names: str | Iterable[str], scenario: str | None = None) -> tuple[int, ...]:
        """The years at which any of the layers, or of their ancestors, has a source; none if they never change."""
        names = [names] if isinstance(names, str) else names
        return tuple(
            sorted({year for name in names for year in self._inherited_dates(name, scenario)})
        )

    def paths(self, spec: Sourced, when: When) -> tuple[str, ...]:
        """The local paths or globs of one of a source's dates."""
        for path in spec.paths(when):
            if "{scenario}" in path:
                raise RecipeError(
                    f"{path} needs a scenario, and the past has none. Give a table of year to path, in which a past "
                    "year has a path with no {scenario}."
                )
            if path not in self._local:
                self._local[path] = localised(path, self.cache.folder("downloads"))
        return tuple(self._local[path] for path in spec.paths(when))

    @property
    def inputs(self) -> list[str]:
        """The local paths and globs that have been asked for so far."""
        return list(self._local.values())

    def field(self, name: str, when: When) -> Field:
        """A layer in a year. Between a source's dates it is interpolated, and outside them the nearest is held."""
        dates = self.dates(name, when.scenario)
        when = when._replace(year=min(max(when.year, dates[0]), dates[-1]) if dates else 0)
        if (self.grid, name, when) not in self._fields:
            field = self._resolve(name, when)
            self._fields[self.grid, name, when] = (
                field.remembering() if self._is_shared(name) else field
            )
        return self._fields[self.grid, name, when]

    def holds(self, expression: Expression, when: When) -> Field:
        """1 where an expression over the layers holds, and 0 elsewhere."""
        return evaluated(expression, self, when)

    def share(self, name: str, codes: float | Sequence[float], when: When) -> Field:
        """The share of each cell that has some codes of a class layer; a raster's is taken on its own pixels."""
        spec, wanted = self.spec(name), np.ravel(codes).tolist()
        if not isinstance(spec, RasterSpec) or self._is_grown(name, when):
            return share_of(self.field(name, when), np.array(wanted, np.float32))
        year = bracket(when.year, spec.dates(when.scenario) or [0])[0][0]
        return class_cover(spec, self, when._replace(year=year), wanted)

    def rebound(self, grown: Mapping[str, Mapping[When, Field]]) -> Self:
        """Put grown fields in place of layers, from each scenario's first date on. Derived layers follow."""
        stack = copy.copy(self)
        stack._grown, stack._fields = {**self._grown, **grown}, {}
        stack._dates = {}
        stack.home = stack
        return stack

    def _on(self, grid: Grid) -> Self:
        stack = copy.copy(self)
        stack.grid, stack.store = grid, None
        return stack

    def _is_shared(self, name: str) -> bool:
        """Whether a layer made from others has several readers. On the recipe's own grid, the model is one."""
        readers = self._children[name] + (self.store is not None)
        return readers > 1 and bool(self.spec(name).parents)

    def _inherited_dates(self, name: str, scenario: str | None) -> frozenset[int]:
        if (name, scenario) not in self._dates:
            of_parents = [
                self._inherited_dates(parent, scenario) for parent in self.spec(name).parents
            ]
            self._dates[name, scenario] = frozenset(self._own_dates(name, scenario)).union(
                *of_parents
            )
        return self._dates[name, scenario]

    def _grown_years(self, name: str, scenario: str | None) -> list[int]:
        return [when.year for when in self._grown.get(name, ()) if when.scenario == scenario]

    def _is_grown(self, name: str, when: When) -> bool:
        return any(year <= when.year for year in self._grown_years(name, when.scenario))

    def _own_dates(self, name: str, scenario: str | None) -> list[int]:
        spec = self.spec(name)
        return [
            *(spec.dates(scenario) if isinstance(spec, Sourced) else ()),
            *self._grown_years(name, scenario),
        ]

    def _resolve(self, name: str, when: When) -> Field:
        spec = self.spec(name)
        if self._is_grown(name, when):
            years = bracket(when.year, self._grown_years(name, when.scenario))
            field = blend(
                [(self._grown[name][when._replace(year=year)], share) for year, share in years]
            )
            return field if field.grid == self.grid else regridded(field, self.grid)
        if (
            isinstance(spec, Sourced)
            and (dates := spec.dates(when.scenario))
            and when.year not in dates
        ):
            years = bracket(when.year, dates)
            if len(years) > 1:
                return blend(
                    [(self.field(name, when._replace(year=year)), share) for year, share in years]
                )
            when = when._replace(year=years[0][0])
        if (own := self._own_grid(spec, when)) is not None:
            return aligned(BUILDERS[type(spec)](spec, self._on(own), when), self.grid).stored(
                self.store
            )
        return BUILDERS[type(spec)](spec, self, when)

    def _own_grid(self, spec: LayerSpec, when: When) -> Grid | None:
        """The finer cells to derive a layer on, if any: averaging first flattens hills and shrinks products."""
        if isinstance(spec, Derived) and spec.resolution is not None:
            return self.home.grid.with_resolution(spec.resolution)
        if not (
            isinstance(spec, SlopeSpec) or (isinstance(spec, FormulaSpec) and spec.kind == "amount")
        ):
            return None
        grids = list(sources_of([self.field(parent, when) for parent in spec.parents]))
        if not grids:
            return None
        finest = min(grids, key=lambda grid: grid.resolution_m)
        if finest.resolution_m > 1.05 * self.grid.resolution_m or finest.offset_in(self.grid):
            return None
        return lattice_over(finest, grids)

    def _check_references(self) -> None:
        depths: dict[str, int] = {}
        try:
            for name in graphlib.TopologicalSorter(
                {n: spec.parents for n, spec in self.specs.items()}
            ).static_order():
                depths[name] = 1 + max(
                    (depths[parent] for parent in self.spec(name).parents), default=0
                )
        except graphlib.CycleError as error:
            raise RecipeError(
                f"Layers are made from each other: {' -> '.join(error.args[1])}. Break the loop."
            ) from None
        if max(depths.values(), default=0) > MAX_LAYER_DEPTH:
            raise LimitError(
                f"Layers are derived from one another over {MAX_LAYER_DEPTH} deep. Join some formulas."
            )
