"""A family: one way to make a layer, declared as one entry."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.field import Field
from dwellgrid.recipe.layers import LayerSpec
from dwellgrid.recipe.values import Kind
from dwellgrid.when import When

_Groups = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Family:
    """All that dwellgrid knows of one kind of layer.

    Attributes
    ----------
    spec : type
        The class of its definitions, whose fields are the keys that a recipe may give. Their
        docstrings become the manual's reference.
    build : callable
        ``build(spec, context, when)`` gives the layer's `Field` on ``context.grid``. It reduces
        whatever is global to a small frozen value, so that the field's tiles are pure. A layer
        that is read from files is only asked for its own dates.
    units : str, optional
        What the values are measured in, if that is the same for every layer of the family.
    expand : callable, optional
        For a definition that gives several layers. ``expand(name, spec, context)`` gives a
        definition for each of their names, of the class `spec` or one that extends it.
    class_shares : callable, optional
        For a family that can count classes on pixels finer than the cells. Given groups of codes,
        ``class_shares(spec, context, when, groups)`` gives the share of each cell that has each.
    """

    spec: type[LayerSpec]
    build: Callable[[Any, BuildContext, When], Field]
    units: str | None = None
    expand: Callable[[str, Any, BuildContext], Mapping[str, LayerSpec]] | None = None
    class_shares: Callable[[Any, BuildContext, When, _Groups], list[Field]] | None = None

    def layers_of(
        self, name: str, spec: LayerSpec, context: BuildContext
    ) -> Mapping[str, LayerSpec]:
        """Give the layers that one of the recipe's definitions stands for.

        Parameters
        ----------
        name : str
            The definition's name under `[layers]`.
        spec : LayerSpec
            The definition, which is of this family.
        context : BuildContext
            For a family that must look into its files to tell.

        Returns
        -------
        mapping of str to LayerSpec
            Each layer's definition by its name. For most families, just the one that was given.
        """
        if self.expand is None:
            return {name: spec}
        return self.expand(name, spec, context)

    def units_for(self, kind: Kind) -> str:
        """Name the units that a written layer is tagged with.

        Parameters
        ----------
        kind : {"amount", "level", "class"}
            The kind of the layer's field.

        Returns
        -------
        str
            The family's units if it has any, "per cell" for other amounts, and otherwise nothing.
        """
        if self.units is not None:
            return self.units
        return "per cell" if kind == "amount" else ""
