"""What a vector layer's definition says of its files, its dates and the layers that share them."""

from typing import TypeVar

from dwellgrid.layers.context import BuildContext
from dwellgrid.read.vectors import VectorSource
from dwellgrid.recipe.layers import Vector
from dwellgrid.when import When, bracket

_Spec = TypeVar("_Spec", bound=Vector)


def source_of(spec: Vector, context: BuildContext, when: When) -> VectorSource:
    """Find a layer's files, and how they are to be read.

    Parameters
    ----------
    spec : Vector
        The layer's definition.
    context : BuildContext
        Makes local files of its paths and URLs.
    when : When
        One of the layer's own dates.

    Returns
    -------
    VectorSource
        The files of that date, with the definition's filter.
    """
    return VectorSource(
        spec.local_paths(context.sources, when),
        where=spec.where,
        layer=spec.layer,
        crs=spec.crs,
        x=spec.x,
        y=spec.y,
        encoding=spec.encoding,
        buildings=spec.reads_buildings,
    )


def siblings(spec: _Spec, context: BuildContext) -> list[_Spec]:
    """Find the layers that can share one pass over a layer's files.

    Parameters
    ----------
    spec : Vector
        The layer's definition.
    context : BuildContext
        Knows every layer of the recipe.

    Returns
    -------
    list of Vector
        The definitions of its class that read the same features, whatever their `where`.
    """
    origin = _origin(spec)
    same_class = [other for other in context.graph.specs.values() if isinstance(other, type(spec))]
    return [other for other in same_class if _origin(other) == origin]


def _origin(spec: Vector) -> tuple[object, ...]:
    """Gather the keys that decide which features are read, before any filter."""
    paths = getattr(spec, spec.family)
    return paths, spec.years, spec.layer, spec.crs, spec.x, spec.y, spec.encoding


def years_of_files(spec: Vector) -> list[int]:
    """List the years for which a layer has files.

    Parameters
    ----------
    spec : Vector
        The layer's definition.

    Returns
    -------
    list of int
        Its dates. An undated layer reads the same files in any year, and the year 0 stands for all.
    """
    return list(spec.dates() or [0])


def nearest_date(spec: Vector, when: When) -> When:
    """Find the date of a layer's files that says most about a year.

    Parameters
    ----------
    spec : Vector
        The layer's definition.
    when : When
        Any date, such as that of a census.

    Returns
    -------
    When
        The nearest of the layer's own dates, or the earlier of two that are as near.
    """
    share_by_year = dict(bracket(when.year, years_of_files(spec)))
    return When(max(share_by_year, key=lambda year: share_by_year[year]))
