"""The kinds of layer, the methods and the public sources that a recipe may name.

The recipe lies below the code that builds layers and fits models, and imports neither. Whoever
loads a recipe tells it what exists, and the two types here check its words against that.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, TypeAdapter, ValidationInfo

from dwellgrid.errors import suggestion
from dwellgrid.recipe.layers import LayerSpec
from dwellgrid.recipe.named import SourceTerms


@dataclass(frozen=True)
class Vocabulary:
    """What exists for a recipe to name.

    Attributes
    ----------
    families : tuple of type
        The class of definition of each kind of layer, in the order in which messages and the
        manual list them.
    methods : tuple of str
        The names that `[model] method` and `[compare] models` take, likewise in order.
    sources : mapping of str to SourceTerms
        The public sources, by name.
    """

    families: tuple[type[LayerSpec], ...]
    methods: tuple[str, ...]
    sources: Mapping[str, SourceTerms] = field(default_factory=dict)

    def family_for(self, table: Mapping[str, Any], layer_names: Container[str]) -> type[LayerSpec]:
        """Find what kind of layer a table defines, by the one key that says so.

        Parameters
        ----------
        table : mapping
            One layer's keys as the user wrote them.
        layer_names : container of str
            All the names under `[layers]`, since some keys take a layer or a file.

        Returns
        -------
        type
            The class that is to check the table.

        Raises
        ------
        ValueError
            If the table has no such key, or several.
        """
        known_keys = dict.fromkeys(spec.family for spec in self.families)
        keys = [key for key in table if key in known_keys]
        if len(keys) > 1:
            raise ValueError(f"has both `{keys[0]}` and `{keys[1]}`; make two layers of them")
        if not keys:
            first_key = str(next(iter(table), ""))
            hint = suggestion(first_key, [*known_keys, "source"])
            raise ValueError(f"does not say what the layer is. {hint}")
        candidates = [spec for spec in self.families if spec.family == keys[0]]
        suited = (spec for spec in candidates if spec.suits(table, layer_names))
        return next(suited, candidates[-1])


def _checked_layer(table: Any, info: ValidationInfo) -> LayerSpec:
    assert info.context is not None
    if not isinstance(table, dict):
        raise ValueError('must be a table, such as { raster = "built.tif", kind = "amount" }')
    vocabulary: Vocabulary = info.context["vocabulary"]
    spec_class = vocabulary.family_for(table, info.context["layers"])
    return TypeAdapter(spec_class).validate_python(table, context=info.context)


def _checked_method(name: Any, info: ValidationInfo) -> str:
    """Check a name as pydantic checks any other choice, so that the complaint reads alike."""
    assert info.context is not None
    vocabulary: Vocabulary = info.context["vocabulary"]
    choice: Any = Literal[vocabulary.methods]
    return TypeAdapter(choice).validate_python(name)


AnyLayer = Annotated[LayerSpec, BeforeValidator(_checked_layer)]
MethodName = Annotated[str, BeforeValidator(_checked_method)]
