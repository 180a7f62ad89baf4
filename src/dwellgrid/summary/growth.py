"""The summary's `growth`: the demand, how it was met, and the skill of the method that met it.

A region's stock is all its building volume, or all its urban land. Demand is the stock that it must
reach.
"""

from typing import Literal

from pydantic import Field

from dwellgrid.summary.record import Number, OpenRecord, OptionalNumber, Record
from dwellgrid.when import When


class GrownLayersRecord(Record):
    """The names of the layers that are grown.

    Attributes
    ----------
    urban : str
        The layer that is 1 on urban land.
    volume : str or None
        The layer of building volume, if there is one.
    """

    urban: str
    volume: str | None


class StockRecord(Record):
    """One region's observed stock in one year.

    Attributes
    ----------
    year : int
        The start of growth, or a year before it.
    region : str
        The region's id.
    stock : float
        In the growth's `unit`.
    """

    year: int
    region: str
    stock: Number


class DemandRecord(Record):
    """One region's demand at one date, and what was built. Amounts are in the growth's `unit`.

    Attributes
    ----------
    scenario : str
        The future that it belongs to.
    year : int
        The year by which it is to be met.
    region : str
        The region's id.
    demand : float
        The stock to reach.
    low, high : float or None
        The demand's 95% interval, if it is estimated.
    stock : float
        The stock that was reached.
    shortfall : float
        The demand for which there was no room.
    """

    scenario: str
    year: int
    region: str
    demand: Number
    low: OptionalNumber
    high: OptionalNumber
    stock: Number
    shortfall: Number

    @property
    def when(self) -> When:
        """The year and the scenario as one value."""
        return When(self.year, self.scenario)


class PanelTermRecord(Record):
    """One term of the panel regression of volume per person.

    Attributes
    ----------
    coefficient, standard_error : float or None
        In m³ a person per unit of the term.
    low, high : float or None
        The coefficient's 95% interval.
    p : float or None
        Its two-sided p-value.
    name : str
        The economic series that it multiplies.
    """

    coefficient: OptionalNumber
    standard_error: OptionalNumber
    low: OptionalNumber
    high: OptionalNumber
    p: OptionalNumber
    name: str


class VolumeErrorRecord(Record):
    """The error in the regions' predicted volumes.

    Attributes
    ----------
    r2 : float or None
        The share of the variance that is explained. None if the observed volumes do not vary.
    rmse_m3, mae_m3 : float or None
        The root mean square error, and the mean absolute error.
    """

    r2: OptionalNumber
    rmse_m3: OptionalNumber
    mae_m3: OptionalNumber


class HoldoutRecord(Record):
    """Models of demand, fitted to the years before one and scored on that one.

    Attributes
    ----------
    year : int
        The year that was held out.
    models : dict of str to VolumeErrorRecord or None
        Each model's error, by its name. None if no region could be scored.
    """

    year: int
    models: dict[str, VolumeErrorRecord | None]


class EstimateRecord(Record):
    """The panel regression that demand was estimated with.

    Attributes
    ----------
    r2 : float or None
        Its fit to the history.
    terms : list of PanelTermRecord
        Its coefficients.
    holdout : HoldoutRecord or None
        Its test beside other models, if the history is long enough for one.
    """

    r2: OptionalNumber
    terms: list[PanelTermRecord]
    holdout: HoldoutRecord | None


class GrowthModelRecord(OpenRecord):
    """What a growth method learned. A method may add keys of its own.

    Attributes
    ----------
    learned_from : str
        ``change`` between dates, the ``present`` city, or ``nearness`` if nothing could be learned.
    dates : list of int
        The years of the maps that it learned from.
    blend : float, optional
        For `auto`: the weight of what was learned, against the simple rules.
    weights : dict of str to float, optional
        For `auto`: the weight of each candidate in the blend, by its name.
    losses : list of float, optional
        For `meca`: the network's loss as it was trained.
    """

    learned_from: str
    dates: list[int]
    blend: Number | None = None
    weights: dict[str, Number] | None = None
    losses: list[Number] | None = None


class RocRecord(Record):
    """A ROC curve, thinned for drawing, as lists of one length.

    Attributes
    ----------
    false_positive, true_positive : list of float
        At each threshold, the share of unchanged cells that pass it, and that of changed ones.
    """

    false_positive: list[Number]
    true_positive: list[Number]


class HeightErrorRecord(Record):
    """The error in the cells' predicted heights.

    Attributes
    ----------
    r2 : float or None
        The share of the variance that is explained. None if the observed heights do not vary.
    rmse_m, mae_m : float or None
        The root mean square error, and the mean absolute error.
    """

    r2: OptionalNumber
    rmse_m: OptionalNumber
    mae_m: OptionalNumber


class SkillRecord(Record):
    """A growth method's skill on the past. Only a hindcast has the optional fields.

    A hindcast replays an observed change that the model has not seen.

    Attributes
    ----------
    kind : str
        ``hindcast`` or ``held-out patches``.
    from_year, to_year : int, optional
        The years of the change. They are ``from`` and ``to`` in the file.
    figure_of_merit : float, optional
        Hits over hits, misses and false alarms.
    baseline : str, optional
        The best of the simple rules that the model is set against, in words.
    baseline_figure_of_merit : float, optional
        That rule's figure of merit.
    rules : dict of str to float, optional
        The figure of merit of every simple rule, by its name.
    auc : float or None
        The area under the ROC curve. None unless some cells changed and some did not.
    roc : RocRecord or None
        The curve itself.
    height : HeightErrorRecord or None
        The error in heights, if they are predicted.
    """

    null_if_given = ("figure_of_merit", "baseline_figure_of_merit")

    kind: str
    from_year: int | None = Field(default=None, validation_alias="from", serialization_alias="from")
    to_year: int | None = Field(default=None, validation_alias="to", serialization_alias="to")
    figure_of_merit: OptionalNumber = None
    baseline: str | None = None
    baseline_figure_of_merit: OptionalNumber = None
    rules: dict[str, Number] | None = None
    auc: OptionalNumber
    roc: RocRecord | None
    height: HeightErrorRecord | None


class PeopleSkillRecord(Record):
    """A replay of the last census from the one before, given what was really built between them.

    Attributes
    ----------
    from_year, to_year : int
        The years of the censuses. They are ``from`` and ``to`` in the file.
    zones : int
        The number of the later census's zones that are scored.
    relative_mae : float
        The sum of the errors in those zones, over their people.
    rules : dict of str to float
        The same for each simple rule, by its name.
    saw_building : bool
        Whether the layers changed between the censuses. If not, only trends could be learned.
    """

    from_year: int = Field(validation_alias="from", serialization_alias="from")
    to_year: int = Field(validation_alias="to", serialization_alias="to")
    zones: int
    relative_mae: Number
    rules: dict[str, Number]
    saw_building: bool


class FuturePeopleRecord(Record):
    """How future people follow what is built.

    Attributes
    ----------
    censuses : list of int
        The years of the censuses that this was learned from. With one, it is a default.
    response : float
        The people that new building brings, as a share of those in like old building.
    placed : float
        The share of the likeliest map's growth that is taken to lie in the right cells.
    check : PeopleSkillRecord or None
        The hindcast, if two censuses share enough zones for one.
    """

    censuses: list[int]
    response: Number
    placed: Number
    check: PeopleSkillRecord | None


class GrowthRecord(Record):
    """One simulation of growth, in all its scenarios.

    Attributes
    ----------
    cautions : list of str
        Why the maps may mean little. They also open the summary's warnings.
    method : str
        The growth method, by its name in a recipe.
    start : int
        The year of the base map.
    layers : GrownLayersRecord
        The layers that are grown.
    runs : int
        The number of random runs of each scenario.
    unit : {"m3", "km2"}
        Whether stocks and demand are building volume or urban land.
    years : list of int
        The years that are mapped in any scenario.
    scenarios, regions, drivers : list of str
        The names of the futures, of the regions and of the layers that steer growth.
    sites : int
        The number of cells that could change.
    history : list of StockRecord
        The observed stocks, earliest first.
    demand : list of DemandRecord
        By scenario, year and region.
    estimate : EstimateRecord or None
        How demand was estimated, unless it was given as a table.
    model : GrowthModelRecord
        What the method learned.
    check : SkillRecord or None
        Its skill, if that could be measured.
    kept_runs : int, optional
        The number of each scenario's runs that are written in ``runs``.
    people : FuturePeopleRecord, optional
        How people follow growth, if any are mapped after the last census.
    """

    cautions: list[str]
    method: str
    start: int
    layers: GrownLayersRecord
    runs: int
    unit: Literal["m3", "km2"]
    years: list[int]
    scenarios: list[str]
    regions: list[str]
    drivers: list[str]
    sites: int
    history: list[StockRecord]
    demand: list[DemandRecord]
    estimate: EstimateRecord | None
    model: GrowthModelRecord
    check: SkillRecord | None
    kept_runs: int | None = None
    people: FuturePeopleRecord | None = None
