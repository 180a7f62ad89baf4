"""The `[layers]` table: one class for each way to define a layer."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationInfo, model_validator

from dwellgrid.errors import suggestion
from dwellgrid.recipe.values import (
    ColumnName,
    Crs,
    Formula,
    Kind,
    Locations,
    Metres,
    Names,
    Section,
    Year,
    Years,
    as_list,
)
from dwellgrid.when import When

MAX_WINDOW = 2001

Sources = dict[Year | None, Locations]
Codes = Annotated[tuple[float, ...], BeforeValidator(as_list), Field(min_length=1)]


class LayerSpec(Section):
    """What every layer takes."""

    family: ClassVar[str]
    covariate: bool = True
    """Whether the model may use the layer."""

    @property
    def parents(self) -> tuple[str, ...]:
        """The names of the layers that this one is made from."""
        return ()


class Derived(LayerSpec):
    """What every layer made from other layers takes."""

    resolution: Metres | None = None
    """Compute the layer on cells of this size in metres, then aggregate it to the grid."""


class Sourced(LayerSpec):
    """What every layer read from files takes."""

    years: Years | None = None
    """The years that `{year}` in the path stands for."""

    @model_validator(mode="before")
    @classmethod
    def _by_year(cls, data: dict[str, Any]) -> dict[str, Any]:
        source = data[cls.family]
        return data if isinstance(source, dict) else data | {cls.family: {None: source}}

    @model_validator(mode="after")
    def _dated_once(self) -> Self:
        if not self._sources:
            raise ValueError("the table of year to path is empty")
        if any("{year}" in path for path in self._sources.get(None, ())) != (
            self.years is not None
        ):
            raise ValueError("`{year}` in the path and `years` go together")
        return self

    @property
    def _sources(self) -> Sources:
        return getattr(self, self.family)

    def dates(self, scenario: str | None = None) -> tuple[int, ...]:
        """The years that have a source, in a scenario or in the past; none for an undated layer."""
        years = self.years or sorted(year for year in self._sources if year is not None)
        past = (
            year
            for year in years
            if not any("{scenario}" in path for path in self.paths(When(year)))
        )
        return tuple(years if scenario else past)

    def paths(self, when: When) -> tuple[str, ...]:
        """The paths, globs or URLs of one of the dates."""
        # The past has no date of its own if all paths hold {scenario}. It gets the first, for the stack to refuse.
        templates = self._sources.get(when.year) or next(iter(self._sources.values()))
        paths = (path.replace("{year}", str(when.year)) for path in templates)
        return tuple(path.replace("{scenario}", when.scenario or "{scenario}") for path in paths)


class Vector(Sourced):
    """What every layer read from points, lines or polygons takes."""

    where: Formula | None = None
    """Keep the features for which this holds."""
    layer: str | None = None
    """The layer to read, in a file that has several."""
    crs: Crs | None = None
    """The file's CRS, if it states none or a wrong one."""
    x: ColumnName | None = None
    """The column of longitudes or eastings, in a table of points."""
    y: ColumnName | None = None
    """The column of latitudes or northings."""
    encoding: str | None = None
    """The text encoding, where it is detected wrongly."""


class Gridded(Sourced):
    """What every layer read from rasters takes."""

    band: Annotated[int, Field(ge=1)] | str | None = None
    """The band's number or description, or a NetCDF variable, in a file that has several."""
    crs: Crs | None = None
    """The file's CRS, if it states none or a wrong one."""
    nodata: float | Literal["declared"] | None = None
    """A stored value that stands for no data; or `"declared"`, to take none for that unless the file says so."""

    @model_validator(mode="after")
    def _true_crs(self) -> Self:
        if self.crs == "GCJ-02":
            raise ValueError(
                "GCJ-02 can be taken off features, but not off a raster; take out `crs`"
            )
        return self


class RasterSpec(Gridded):
    """A raster, aligned to the grid."""

    family = "raster"
    raster: Sources
    """A file, glob, zip or URL."""
    kind: Kind
    """What resampling keeps: an `amount` its sum, a `level` its mean, a `class` its majority."""
    fill: float | Literal["unknown"] | None = None
    """What nodata, and ground beyond the files, stand for. By default zero in an amount, and otherwise unknown."""


class FormulaSpec(Derived):
    """An expression over layers."""

    family = "formula"
    formula: Formula
    """The expression."""
    kind: Kind = "level"
    """An `amount` over finer rasters is computed on their cells, then summed."""

    @property
    def parents(self) -> tuple[str, ...]:
        return self.formula.names


class FocalSpec(Derived):
    """A statistic over a square window. Unknown cells are left out."""

    family = "focal"
    focal: str
    """The layer."""
    window: int
    """The window's side in cells: an odd number."""
    statistic: Literal["mean", "sum", "min", "max", "range"] = "mean"
    """What to take of the window."""

    @model_validator(mode="after")
    def _centred(self) -> Self:
        if self.window % 2 == 0 or not 0 < self.window <= MAX_WINDOW:
            raise ValueError(
                f"`window` is {self.window}; it must be an odd number of cells, from 1 to {MAX_WINDOW}"
            )
        return self

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.focal,)


class SlopeSpec(Derived):
    """Slope in degrees, taken on the elevation's own cells where those are finer."""

    family = "slope"
    slope: str
    """The layer of elevation, in metres."""

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.slope,)


class LayerDistanceSpec(Derived):
    """Metres to the nearest non-zero cell of a layer."""

    family = "distance"
    distance: str
    """The layer."""

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.distance,)


class FileDistanceSpec(Vector):
    """Metres to the nearest feature of a file."""

    family = "distance"
    distance: Sources
    """Points, lines or polygons."""


class DensitySpec(Vector):
    """Quartic kernel density of points, or of the length of lines, per km2."""

    family = "density"
    density: Sources
    """Points or lines."""
    value: Formula | None = None
    """What each feature counts for."""
    bandwidth: Metres | Literal["auto"] = "auto"
    """The kernel's radius in metres; `"auto"` picks it by correlation with the census."""


class SumSpec(Vector):
    """Features counted, or a value summed. Lines and polygons are split by their share of each cell."""

    family = "sum"
    sum: Sources
    """Points, lines or polygons."""
    value: Formula | None = None
    """What to sum; by default 1 a feature."""


class CoverSpec(Vector):
    """The share of the cell under polygons."""

    family = "cover"
    cover: Sources
    """Polygons."""


class ClassCoverSpec(Gridded):
    """The share of the cell under some classes of a raster."""

    family = "cover"
    cover: Sources
    """A raster of classes."""
    classes: Codes
    """The codes to count."""
    fill: float | Literal["unknown"] | None = None
    """The code that nodata, and ground beyond the files, stand for. By default they are unknown."""


class LayerCoverSpec(LayerSpec):
    """The share of the cell under some classes of a layer; those of a raster are counted on its own pixels."""

    family = "cover"
    cover: str
    """The layer."""
    classes: Codes
    """The codes to count."""

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.cover,)


class BuildingsSpec(Vector):
    """Buildings, as the layers `NAME_count`, `NAME_footprint`, `NAME_volume`, `NAME_height` and volume by use."""

    family = "buildings"
    buildings: Sources
    """Outlines, or points that have a `footprint`."""
    footprint: Formula | None = None
    """The ground area in m2; by default the outline's own."""
    height: Formula | None = None
    """Height in metres. With no `floors` either, columns of the usual names are taken for both."""
    floors: Formula | None = None
    """The number of floors, at 3 m each, for buildings with no height."""
    default_height: Metres | str | None = None
    """Metres, or a layer of them, for buildings with neither. By default one storey."""
    use: ColumnName | None = None
    """The column of uses; each gives a layer `NAME_volume_USE`."""

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.default_height,) if isinstance(self.default_height, str) else ()


class PcaSpec(Derived):
    """The first principal component of several layers, never negative."""

    family = "pca"
    pca: Annotated[Names, Field(min_length=2)]
    """The layers."""

    @property
    def parents(self) -> tuple[str, ...]:
        return self.pca


SPECS: tuple[type[LayerSpec], ...] = (
    *(RasterSpec, FormulaSpec, FocalSpec, SlopeSpec, LayerDistanceSpec, FileDistanceSpec),
    *(DensitySpec, SumSpec, ClassCoverSpec, LayerCoverSpec, CoverSpec, BuildingsSpec, PcaSpec),
)


def _names_a_layer(value: Any, names: set[str]) -> bool:
    """Tell a layer's name from a path, which has a suffix or a folder."""
    return isinstance(value, str) and (value in names or not set(value) & set("./\\*"))


def _spec(data: Any, info: ValidationInfo) -> LayerSpec:
    assert info.context is not None
    families = {spec.family: spec for spec in SPECS}
    if not isinstance(data, dict):
        raise ValueError('must be a table, such as { raster = "built.tif", kind = "amount" }')
    given = [key for key in data if key in families]
    if len(given) > 1:
        raise ValueError(f"has both `{given[0]}` and `{given[1]}`; make two layers of them")
    if not given:
        raise ValueError(
            f"does not say what the layer is. {suggestion(str(next(iter(data), '')), families)}"
        )
    spec = families[given[0]]
    if _names_a_layer(data.get("distance"), info.context["layers"]):
        spec = LayerDistanceSpec
    elif _names_a_layer(data.get("cover"), info.context["layers"]):
        spec = LayerCoverSpec
    elif "cover" in data and "classes" in data:
        spec = ClassCoverSpec
    return TypeAdapter(spec).validate_python(data, context=info.context)


AnyLayer = Annotated[LayerSpec, BeforeValidator(_spec)]
