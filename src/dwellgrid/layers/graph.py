"""The layers' definitions, what each is made from, and the years in which each changes."""

import graphlib
from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from dwellgrid.errors import LimitError, RecipeError, suggestion
from dwellgrid.recipe.layers import LayerSpec, Sourced
from dwellgrid.when import When

# A field reads its parents by recursion. This is far more than a recipe needs, and stays well
# within Python's limit on that.
MAX_LAYER_DEPTH = 50


@dataclass(frozen=True, eq=False)
class LayerGraph:
    """A recipe's layers by name, with no grid and no values.

    A layer's parents are the layers that it is made from. Its dates are the years for which it,
    or anything that it is made from, has files of its own.

    Attributes
    ----------
    specs : mapping of str to LayerSpec
        Each layer's definition, in the recipe's order.
    parts : mapping of str to list of str
        For each name under `[layers]`, the layers that its definition gives. Most give just one,
        under that same name.
    grown : mapping of str to collection of When
        For each layer that a simulation has grown, the dates that it has grown it to.

    Examples
    --------
    >>> from dwellgrid.layers.focal import FocalSpec
    >>> graph = LayerGraph(
    ...     {
    ...         "built": LayerSpec(),
    ...         "nearby": FocalSpec(focal="built", window=3),
    ...     }
    ... )
    >>> graph.lineage(["nearby"])
    ['nearby', 'built']
    >>> graph.with_grown({"built": [When(2050, "SSP2")]}).dates("nearby", "SSP2")
    (2050,)
    """

    specs: Mapping[str, LayerSpec] = field(default_factory=dict)
    parts: Mapping[str, list[str]] = field(default_factory=dict)
    grown: Mapping[str, Collection[When]] = field(default_factory=dict)

    def with_definition(self, name: str, layers: Mapping[str, LayerSpec]) -> Self:
        """Add the layers that one of the recipe's definitions gives.

        Parameters
        ----------
        name : str
            The definition's name under `[layers]`.
        layers : mapping of str to LayerSpec
            The layers that it gives, none of whose names may be taken.

        Returns
        -------
        LayerGraph
            A new graph. Call `require_sound` once all the definitions are in it.
        """
        if taken := layers.keys() & self.specs.keys():
            raise RecipeError(f"[layers] defines {taken.pop()!r} twice. Rename {name!r}.")
        specs = {**self.specs, **layers}
        parts = {**self.parts, name: list(layers)}
        return replace(self, specs=specs, parts=parts)

    def with_specs(self, specs: Mapping[str, LayerSpec]) -> Self:
        """Put other definitions in place of some layers'.

        Parameters
        ----------
        specs : mapping of str to LayerSpec
            The new definitions, by the names of their layers.

        Returns
        -------
        LayerGraph
            A new graph, with the layers in the same order.
        """
        return replace(self, specs={**self.specs, **specs})

    def with_grown(self, grown: Mapping[str, Collection[When]]) -> Self:
        """Add the dates that a simulation has grown some layers to.

        Parameters
        ----------
        grown : mapping of str to collection of When
            The dates of each layer, which replace any that it was grown to before.

        Returns
        -------
        LayerGraph
            A new graph, in which layers derived from these have those dates too.
        """
        return replace(self, grown={**self.grown, **grown})

    def require_sound(self) -> None:
        """Refuse a parent that is not defined, a loop, and a chain that is too long."""
        parents = {name: spec.parents for name, spec in self.specs.items()}
        try:
            parents_first = list(graphlib.TopologicalSorter(parents).static_order())
        except graphlib.CycleError as error:
            loop = " -> ".join(error.args[1])
            raise RecipeError(f"Layers are made from each other: {loop}. Break the loop.") from None
        depths: dict[str, int] = {}
        for name in parents_first:
            parent_depths = [depths[parent] for parent in self.spec(name).parents]
            depths[name] = 1 + max(parent_depths, default=0)
        if max(depths.values(), default=0) > MAX_LAYER_DEPTH:
            raise LimitError(
                f"Layers are derived from one another over {MAX_LAYER_DEPTH} deep. "
                "Join some formulas."
            )

    def spec(self, name: str) -> LayerSpec:
        """Look up a layer's definition.

        Parameters
        ----------
        name : str
            The layer, perhaps as a user mistyped it.

        Returns
        -------
        LayerSpec
            Its definition. If there is none, a RecipeError suggests the nearest name.
        """
        if name not in self.specs:
            raise RecipeError(
                f"There is no layer {name!r} under [layers]. {suggestion(name, self.specs)}"
            )
        return self.specs[name]

    def name_of(self, spec: LayerSpec) -> str:
        """Find a layer's name, for a builder's messages.

        Parameters
        ----------
        spec : LayerSpec
            One of the very objects in `specs`. Two layers may have equal definitions.

        Returns
        -------
        str
            The name that it is held under.
        """
        return next(name for name, other in self.specs.items() if other is spec)

    def child_count(self, name: str) -> int:
        """Count the layers that are made directly from one.

        Parameters
        ----------
        name : str
            The parent.

        Returns
        -------
        int
            How many layers name it, however often each does.
        """
        return self._child_counts[name]

    def lineage(self, names: Iterable[str], ends: Container[str | None] = ()) -> list[str]:
        """List some layers and all that they are made from.

        Parameters
        ----------
        names : iterable of str
            The layers to start from.
        ends : container of str
            Layers whose own parents are not followed.

        Returns
        -------
        list of str
            Each layer once: first those named, then their parents, and so on.
        """
        lineage = list(dict.fromkeys(names))
        seen = set(lineage)
        # The list grows as it is walked, so that each parent has its own turn.
        for name in lineage:
            parents = () if name in ends else self.spec(name).parents
            unseen = [parent for parent in dict.fromkeys(parents) if parent not in seen]
            seen.update(unseen)
            lineage += unseen
        return lineage

    def dates(self, names: str | Iterable[str], scenario: str | None = None) -> tuple[int, ...]:
        """List the years at which any of some layers, or of their ancestors, has a source.

        Parameters
        ----------
        names : str or iterable of str
            One layer, or several.
        scenario : str, optional
            A future, whose own files and grown years count too. By default the past.

        Returns
        -------
        tuple of int
            The years in order, or none if the layers never change.
        """
        if isinstance(names, str):
            names = [names]
        years: set[int] = set()
        for name in names:
            years |= self._inherited_years(name, scenario)
        return tuple(sorted(years))

    def grown_years(self, name: str, scenario: str | None) -> list[int]:
        """List the years that a simulation has grown a layer to.

        Parameters
        ----------
        name : str
            The layer itself. One that is only derived from a grown layer has no such years.
        scenario : str or None
            The future that was simulated.

        Returns
        -------
        list of int
            The years, or none.
        """
        return [when.year for when in self.grown.get(name, ()) if when.scenario == scenario]

    @cached_property
    def _child_counts(self) -> Counter[str]:
        return Counter(parent for spec in self.specs.values() for parent in set(spec.parents))

    @cached_property
    def _known_years(self) -> dict[tuple[str, str | None], frozenset[int]]:
        """The answers of `_inherited_years`, since very many paths may lead to one ancestor."""
        return {}

    def _inherited_years(self, name: str, scenario: str | None) -> frozenset[int]:
        if (name, scenario) not in self._known_years:
            spec = self.spec(name)
            years = set(self.grown_years(name, scenario))
            if isinstance(spec, Sourced):
                years.update(spec.dates(scenario))
            for parent in spec.parents:
                years |= self._inherited_years(parent, scenario)
            self._known_years[name, scenario] = frozenset(years)
        return self._known_years[name, scenario]
