"""How people answer to building, as the censuses show it.

People do not follow new building one for one: much of it is offices, or more room for the same
people. The *response* is the number that it brings, as a share of those in like old building. A
zone's *trend* is the change in its share of the people between two censuses.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dwellgrid.layers.field import Field
from dwellgrid.population.allocate import allocate
from dwellgrid.population.carry import carried
from dwellgrid.population.series import Series
from dwellgrid.summary.growth import PeopleSkillRecord
from dwellgrid.tiles import Engine
from dwellgrid.zones.coverage import Coverage
from dwellgrid.zones.placed import Placed

CONSTANT_SHARES = "everyone's share held constant"
ONE_FOR_ONE = "people in proportion to building"

# This is the response until two censuses show another. They move it halfway to their own, which
# is the best of the responses that are tried.
_USUAL_RESPONSE = 0.5
_TRIED_RESPONSES = np.linspace(0, 1, 21)
# Errors are compared to this many decimals, so that the last bits of a sum never choose.
_ERROR_DECIMALS = 6
# A little more building moves few people, but a city that grows by half can house its newcomers
# nowhere else. The figure is a judgement.
_GREAT_GROWTH = 0.5

# This share of a zone's trend lasts into the next decade, and each later decade has half as much
# as the one before. This and the two figures below are from trials on four cities.
_LASTING_TREND = 0.3
_HALF_LIFE_YEARS = 10
# A trend is held within this factor a decade, since the fastest changes are the soonest over.
_MOST_TREND = 1.25
# This share of the mean zone's people is added to both of a zone's counts, so that a few people
# in a small zone make no trend.
_STEADYING_SHARE = 0.5

# Two censuses are compared in the zones of the later that the earlier covers this fully.
_COVERED = 0.95
# Fewer such zones say too little. It is a judgement.
_FEWEST_ZONES = 5


class CensusChange(NamedTuple):
    """The change from one census to the next, in the zones of the later one.

    Attributes
    ----------
    years : tuple of int
        The years of the two censuses.
    shared : numpy.ndarray
        Whether both censuses cover each zone. The other arrays hold only those zones.
    before, after : numpy.ndarray
        The people at each census. The model divides the earlier's zones where it must.
    before_alike : numpy.ndarray
        The earlier people, with their zones divided as the later census divides them. A trend is
        measured from these, as it would otherwise be the model's error wherever zones are redrawn.
    built : numpy.ndarray
        The people that the change in the layers would have brought, one for one.
    """

    years: tuple[int, int]
    shared: np.ndarray
    before: np.ndarray
    after: np.ndarray
    before_alike: np.ndarray
    built: np.ndarray

    @classmethod
    def between(cls, series: Series, earlier: Placed, later: Placed, zones: Placed) -> Self | None:
        """Compare two censuses.

        Parameters
        ----------
        series : Series
            The layers and the models.
        earlier, later : Placed
            The censuses.
        zones : Placed
            The last census, whose model is used and in whose zones the two are compared.

        Returns
        -------
        CensusChange or None
            None if the censuses share too few zones with people.
        """
        engine = series.stack.engine
        weights_before = series.weights(zones, earlier.when)
        weights_after = series.weights(zones, later.when)
        first = allocate(engine, weights_before, earlier.zoning, earlier.count)
        before = carried(first, weights_before)
        with_building = carried(first, weights_after)
        after = _spread(engine, later, weights_after)
        alike = (
            before if earlier.zoning.key == later.zoning.key else _spread(engine, earlier, after)
        )

        def zone_sums(coverage: Coverage) -> np.ndarray:
            tile = coverage.tile
            covers = [census.zoning.coverage(tile).reached() for census in (earlier, later)]
            in_both = np.logical_and(*covers).astype(np.float32)
            columns = [np.ones_like(in_both), in_both]
            columns += [people.read(tile) for people in (before, with_building, after, alike)]
            return np.column_stack([coverage.aggregate(column) for column in columns])

        sums = zones.zoning.total(engine, zone_sums, f"Comparing {earlier.when} and {later.when}")
        cells, covered_cells, people_before, people_with_building, people_after, people_alike = (
            sums.T
        )
        built = people_with_building - people_before
        # Cells that zones share blur the sums, so counts of the very same zones are used as given.
        if earlier.zoning.key == zones.zoning.key:
            people_before = earlier.count
            people_alike = earlier.count
        if later.zoning.key == zones.zoning.key:
            people_after = later.count

        shared = (cells > 0) & (covered_cells >= _COVERED * cells)
        if np.count_nonzero(shared & (people_before > 0) & (people_after > 0)) < _FEWEST_ZONES:
            return None
        return cls(
            years=(earlier.when.year, later.when.year),
            shared=shared,
            before=people_before[shared],
            after=people_after[shared],
            before_alike=people_alike[shared],
            built=built[shared],
        )

    def error(self, response: float, factors: np.ndarray | float = 1.0) -> float:
        """Share the later census's people among the zones from what was known before, and score it.

        Parameters
        ----------
        response : float
            How far people follow building, from 0 to 1.
        factors : numpy.ndarray or float, optional
            What each zone's trend multiplies its people by.

        Returns
        -------
        float
            The relative MAE.
        """
        people = np.maximum(self.before + response * self.built, 0) * factors
        expected = people * (self.after.sum() / (people.sum() or 1))
        return float(np.abs(expected - self.after).sum() / self.after.sum())


def _spread(engine: Engine, census: Placed, weights: Field) -> Field:
    """Give the people of each whole cell, if a census's counts follow some weights."""
    return carried(allocate(engine, weights, census.zoning, census.count), weights)


def least_response(stayers: np.ndarray, one_for_one: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Give the least response that a place's growth calls for.

    Parameters
    ----------
    stayers : numpy.ndarray
        The people of each place before it grew.
    one_for_one : numpy.ndarray
        Its people if they followed its new building one for one.
    count : numpy.ndarray
        The people that it must house.

    Returns
    -------
    numpy.ndarray
        Near zero for a little growth. For great growth, the share of the new room that is needed.

    Examples
    --------
    >>> least_response(np.full(2, 100.0), np.array([105.0, 200.0]), np.array([105, 180])).round(2)
    array([0.01, 0.8 ])
    """
    new_room = one_for_one - stayers
    filled = np.divide(count - stayers, new_room, out=np.zeros_like(new_room), where=new_room > 0)
    greatness = np.maximum(new_room, 0) / np.maximum(_GREAT_GROWTH * stayers, 1)
    return filled.clip(0, 1) * np.minimum(greatness, 1) ** 2


@dataclass(frozen=True)
class Response:
    """What the censuses say of the years after the last.

    Attributes
    ----------
    share : float
        The response to building, from 0 to 1.
    trend : numpy.ndarray
        The logarithm of each zone's trend over a decade, in the zones of the last census.
    years : list of int
        The years of the censuses that it rests on.
    """

    share: float
    trend: np.ndarray
    years: list[int]

    @classmethod
    def usual(cls, census: Placed) -> Self:
        """Give the default for a census that has none before it.

        Parameters
        ----------
        census : Placed
            The census.

        Returns
        -------
        Response
            A cautious response, and no trends.
        """
        return cls(_USUAL_RESPONSE, np.zeros(len(census.count)), [census.when.year])

    @classmethod
    def shown_by(cls, change: CensusChange) -> Self:
        """Learn from two censuses.

        Parameters
        ----------
        change : CensusChange
            The change between them.

        Returns
        -------
        Response
            The response that explains it best, and the zones' trends, both damped.
        """
        # Where nothing was built all responses tie, and the one nearest to the usual wins.
        tried = sorted(_TRIED_RESPONSES, key=lambda share: abs(share - _USUAL_RESPONSE))
        best = min(tried, key=lambda share: round(change.error(share), _ERROR_DECIMALS))
        share = float(_USUAL_RESPONSE + best) / 2

        steadying = _STEADYING_SHARE * change.after[change.after > 0].mean()
        unchanged = change.before_alike * (change.after.sum() / (change.before_alike.sum() or 1))
        log_ratio = np.log((change.after + steadying) / (unchanged + steadying))
        first_year, last_year = change.years
        a_decade = log_ratio * _HALF_LIFE_YEARS / (last_year - first_year)
        trend = np.zeros(len(change.shared))
        trend[change.shared] = a_decade.clip(-np.log(_MOST_TREND), np.log(_MOST_TREND))
        return cls(share, trend, [first_year, last_year])

    def factors(self, years: float) -> np.ndarray:
        """Say what each zone's trend multiplies its people by.

        Parameters
        ----------
        years : float
            The time since the last census.

        Returns
        -------
        numpy.ndarray
            A factor for each of its zones.
        """
        decades = 2 * (1 - 0.5 ** (years / _HALF_LIFE_YEARS))
        return np.exp(_LASTING_TREND * decades * self.trend)


def learn_response(
    series: Series, censuses: Sequence[Placed]
) -> tuple[Response, PeopleSkillRecord | None]:
    """Learn from the last two censuses, and replay the last from those before it.

    Parameters
    ----------
    series : Series
        The layers and the models.
    censuses : sequence of Placed
        At least one census, the earliest first.

    Returns
    -------
    response : Response
        What to expect after the last census.
    check : PeopleSkillRecord or None
        The error of the replay, beside those of the simple rules. None with one census.
    """
    *earlier, last = censuses
    change = CensusChange.between(series, earlier[-1], last, zones=last) if earlier else None
    if change is None:
        return Response.usual(last), None

    known_then = Response.usual(last)
    if len(earlier) > 1 and (
        older := CensusChange.between(series, earlier[-2], earlier[-1], zones=last)
    ):
        known_then = Response.shown_by(older)
    first_year, last_year = change.years
    factors = known_then.factors(last_year - first_year)[change.shared]
    stayers = change.before.sum()
    least = least_response(stayers, stayers + change.built.sum(), change.after.sum())
    rules = {CONSTANT_SHARES: change.error(0)}
    saw_building = bool(change.built.any())
    if saw_building:
        rules[ONE_FOR_ONE] = change.error(1)
    check = PeopleSkillRecord(
        from_year=first_year,
        to_year=last_year,
        zones=len(change.after),
        relative_mae=change.error(max(known_then.share, float(least)), factors),
        rules=rules,
        saw_building=saw_building,
    )
    return Response.shown_by(change), check
