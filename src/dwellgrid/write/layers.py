"""Write a study's layers as rasters, to look at or to use elsewhere."""

from collections.abc import Sequence
from typing import NamedTuple

from dwellgrid.errors import RecipeError
from dwellgrid.layers.families import family_of
from dwellgrid.recipe.layers import Sourced
from dwellgrid.study.study import Study
from dwellgrid.when import When, file_safe
from dwellgrid.write.outputs import Outputs


class LayerFile(NamedTuple):
    """One date of one layer, and the file that it goes to.

    Attributes
    ----------
    stem : str
        The file's name without ``.tif``.
    layer : str
        The layer's name.
    when : When
        Its date. Any will do for a layer that never changes.
    """

    stem: str
    layer: str
    when: When

    @property
    def name(self) -> str:
        """The file's whole name."""
        return f"{self.stem}.tif"


def chosen_layers(study: Study, names: str | Sequence[str]) -> list[str]:
    """List the layers that some names stand for.

    Parameters
    ----------
    study : Study
        The recipe's layers.
    names : str or sequence of str
        The names; none for all the layers. That of a definition which gives several layers, such
        as `buildings`, stands for them all.

    Returns
    -------
    list of str
        Each layer once.
    """
    stack = study.stack
    if not stack.graph.specs:
        raise RecipeError(f"{study.loaded.name} has no [layers] to write.")
    if isinstance(names, str):
        names = [names]
    layers = []
    for name in names or stack.graph.specs:
        layers += stack.graph.parts.get(name, [str(name)])
    return list(dict.fromkeys(layers))


def layer_files(study: Study, layers: Sequence[str]) -> list[LayerFile]:
    """Give a file to each date of some layers.

    Parameters
    ----------
    study : Study
        The recipe's layers.
    layers : sequence of str
        The names of those to write.

    Returns
    -------
    list of LayerFile
        ``NAME_YEAR`` for each date of a dated layer, and ``NAME`` for any other.
    """
    files: dict[str, LayerFile] = {}
    for layer in layers:
        stem = file_safe(layer)
        dated = [
            LayerFile(f"{stem}_{year}", layer, When(year))
            for year in study.stack.graph.dates(layer)
        ]
        for file in dated or [LayerFile(stem, layer, When(0))]:
            if file.stem.casefold() in files:
                raise RecipeError(f"Two layers would share the file {file.name}. Rename {layer!r}.")
            files[file.stem.casefold()] = file
    return list(files.values())


def write_layer_files(outputs: Outputs, files: Sequence[LayerFile]) -> None:
    """Compute some layers, and write them.

    Parameters
    ----------
    outputs : Outputs
        Where to write.
    files : sequence of LayerFile
        What `layer_files` gave.
    """
    study = outputs.study
    # A layer that would replace its own source is refused once it has been opened, so that any
    # fault in it is named first.
    outputs.require_free(file.name for file in files if not _is_own_source(study, file))
    fields = {file: study.stack.field(file.layer, file.when) for file in files}
    for file, field in fields.items():
        units = family_of(study.stack.graph.spec(file.layer)).units_for(field.kind)
        outputs.write_field(file.name, file.layer, field, {"kind": field.kind, "units": units})


def _is_own_source(study: Study, file: LayerFile) -> bool:
    spec = study.stack.graph.spec(file.layer)
    return isinstance(spec, Sourced) and str(study.loaded.out / file.name) in spec.paths(file.when)
