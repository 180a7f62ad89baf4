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
        The people at each census.
    built : numpy.ndarray
        The people that the change in the layers would have brought, one for one.
    """

    years: tuple[int, int]
    shared: np.ndarray
    before: np.ndarray
    after: np.ndarray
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
        first = allocate(engine, weights_before, earlier.zoning, earlier.count)
        before = carried(first, weights_before)
        with_building = carried(first, series.weights(zones, later.when))
        after: Field | None = None
        if later is not zones:
            weights_after = series.weights(zones, later.when)
            second = allocate(engine, weights_after, later.zoning, later.count)
            after = carried(second, weights_after)

        def zone_sums(coverage: Coverage) -> np.ndarray:
            tile = coverage.tile
            covers = [census.zoning.coverage(tile).spread() > 0 for census in (earlier, later)]
            in_both = np.logical_and(*covers).astype(np.float32)
            columns = [np.ones_like(in_both), in_both, before.read(tile), with_building.read(tile)]
            if after is not None:
                columns.append(after.read(tile))
            return np.column_stack([coverage.aggregate(column) for column in columns])

        sums = zones.zoning.total(engine, zone_sums, f"Comparing {earlier.when} and {later.when}")
        cells, covered_cells, people_before, people_with_building, *rest = sums.T
        built = people_with_building - people_before
        people_after = rest[0] if rest else zones.count
        # Cells that zones share blur the sums, so counts of the very same zones are used as given.
        if earlier.zoning.key == zones.zoning.key:
            people_before = earlier.count
        if later.zoning.key == zones.zoning.key:
            people_after = later.count

        shared = (cells > 0) & (covered_cells >= _COVERED * cells)
        if np.count_nonzero(shared & (people_before > 0) & (people_after > 0)) < _FEWEST_ZONES:
            return None
        years = (earlier.when.year, later.when.year)
        return cls(years, shared, people_before[shared], people_after[shared], built[shared])

    def expected(self, response: float, factors: np.ndarray | float = 1.0) -> np.ndarray:
        """Share the later census's people among the zones, from what was known before it.

        Parameters
        ----------
        response : float
            How far people follow building, from 0 to 1.
        factors : numpy.ndarray or float, optional
            What each zone's trend multiplies its people by.

        Returns
        -------
        numpy.ndarray
            The people of each shared zone.
        """
        people = np.maximum(self.before + response * self.built, 0) * factors
        return people * (self.after.sum() / (people.sum() or 1))

    def error(self, response: float, factors: np.ndarray | float = 1.0) -> float:
        """Score `expected` against the later census.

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
        return float(np.abs(self.expected(response, factors) - self.after).sum() / self.after.sum())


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
        log_ratio = np.log((change.after + steadying) / (change.expected(0) + steadying))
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
    check = PeopleSkillRecord(
        from_year=first_year,
        to_year=last_year,
        zones=len(change.after),
        relative_mae=change.error(known_then.share, factors),
        rules={CONSTANT_SHARES: change.error(0), ONE_FOR_ONE: change.error(1)},
    )
    return Response.shown_by(change), check
