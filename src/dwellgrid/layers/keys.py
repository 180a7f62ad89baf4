"""The key under which a layer's tiles are cached."""

from dwellgrid.layers.context import BuildContext
from dwellgrid.recipe.layers import LayerSpec, Sourced
from dwellgrid.sources.files import fingerprint
from dwellgrid.store import key_of
from dwellgrid.when import When


def layer_key(spec: LayerSpec, context: BuildContext, when: When) -> str:
    """Hash a layer's whole definition, its grid, its parents' keys and its files.

    A layer that rests on anything else, such as the census or the year itself, must add that.

    Parameters
    ----------
    spec : LayerSpec
        The layer's definition.
    context : BuildContext
        Gives the grid, the parents and the files.
    when : When
        The date that the layer is built for.

    Returns
    -------
    str
        A key for its `Field`, which changes whenever one of those does.
    """
    parents = [context.field(name, when).key for name in spec.parents]
    files = spec.local_files(context.sources, when) if isinstance(spec, Sourced) else []
    return key_of(spec, context.grid, parents, [fingerprint(file) for file in files])
