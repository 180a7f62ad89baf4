"""The `[growth]` table."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from dwellgrid.recipe.values import (
    ColumnName,
    Crs,
    Formula,
    Location,
    Locations,
    Names,
    Section,
    Year,
)

# The most runs or epochs. It is a hundred times the larger default, so more is taken for a slip.
_MOST_REPEATS = 10_000
# Each kept run writes several rasters for every date, so more than this is taken for a slip.
_MOST_KEPT = 1_000


class Regions(Section):
    """`[growth] regions`: polygons that each have a demand of their own.

    Nothing grows outside them.
    """

    zones: Locations
    """The polygons. A cell belongs to the one that covers most of it."""
    id: ColumnName
    """Their column of ids, as in the `region` column of the demand."""
    layer: str | None = None
    """The layer of polygons, in a file that has several."""
    crs: Crs | None = None
    """Their CRS, if the file states none or a wrong one."""
    where: Formula | None = None
    """Keep the polygons for which this holds."""


class EstimatedDemand(Section):
    """`[growth.demand]`: estimate demand from how volume per person has followed GDP per person and
    urban share.
    """  # noqa: D205 (The manual shows these words as they are.)

    history: str
    """Past volume: a dated layer, or a column of `table`. It is scaled to equal the base map in
    the start year."""
    table: Location
    """`population`, `gdp` and `urban_share` by `region`, `year` and `scenario`: long, or wide as
    in the IAMC format."""
    table_where: Formula | None = None
    """Keep the rows for which this holds, such as those of one model."""
    scenarios: Annotated[list[ColumnName], Field(min_length=1)] | Location | None = None
    """A list of the scenarios to grow; by default all. Or a second table, where the futures are
    apart from the past."""
    holdout: Year | None = None
    """The past year on which the panel is compared with GTWR and a random forest. By default the
    last."""


def _demand_form(value: Any) -> str:
    """Pick one branch of `DemandSource`, so that a fault is not reported for both."""
    return "estimated" if isinstance(value, dict | EstimatedDemand) else "table"


DemandSource = Annotated[
    Annotated[EstimatedDemand, Tag("estimated")] | Annotated[Location, Tag("table")],
    Discriminator(_demand_form),
]


class GrowthSection(Section):
    """`[growth]`: how cities grow."""

    start: Year
    """The base year. Growth is learned from the layers' dates until then."""
    urban: str
    """A layer that is 1 on urban land and 0 elsewhere."""
    volume: str | None = None
    """An amount layer of built volume, in cubic metres. Left out for flat growth."""
    drivers: Names = ()
    """Layers that explain growth. They may change by year and scenario."""
    exclude: Formula | None = None
    """Where nothing may be built, in the start year. Nor is anything built where it is unknown."""
    method: Literal["auto", "meca"] = "auto"
    """`"meca"` is the network and roulette of MECA-3D, and needs the `deep` extra."""
    runs: Annotated[int, Field(ge=1, le=_MOST_REPEATS)] = 20
    """How many runs make the likelihood. The first is the map."""
    keep_runs: Annotated[int, Field(ge=0, le=_MOST_KEPT)] = 0
    """How many single runs to write in `runs/`, with their people. Unlike the map, each has
    buildings of real sizes, towers included. They also give the people their intervals."""
    epochs: Annotated[int, Field(ge=1, le=_MOST_REPEATS)] = 100
    """How long `"meca"` trains."""
    regions: Regions | None = None
    """`{ zones, id }`. By default the whole grid is one region."""
    demand: DemandSource
    """A table of `scenario`, `year`, `region` if any, and `volume_m3` or `area_km2`: the stock of
    the whole layer in that year, rural cells included. Or a `[growth.demand]` table, to estimate
    it."""

    @property
    def inputs(self) -> list[str]:
        """The files that this table names."""
        if isinstance(self.demand, str):
            paths = [self.demand]
        else:
            paths = [self.demand.table]
            if isinstance(self.demand.scenarios, str):
                paths.append(self.demand.scenarios)
        if self.regions:
            paths += self.regions.zones
        return paths
