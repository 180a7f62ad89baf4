"""Put the futures' GDP in the prices of the past, where the two come from different tables."""

import pandas as pd

# Prices of two base years differ by much less than this. A greater gap is one of units, and is
# left to be refused.
_MOST_PRICE_RATIO = 10


def in_prices_of(past: pd.DataFrame, futures: pd.DataFrame, start: int) -> pd.DataFrame:
    """Scale each region's futures, so that they meet the past in the last year that both have.

    The World Bank's prices are not those of the SSP tables' base year. A slope that was fitted in
    the one would give a wrong demand from a rise in the other.

    Parameters
    ----------
    past, futures : pandas.DataFrame
        GDP per person, in rows of `scenario`, `year`, `region` and `value`.
    start : int
        The year that growth starts from. A gap after it may be the scenario's own.

    Returns
    -------
    pandas.DataFrame
        The futures. A region for which the tables share no year is left as it is.

    Examples
    --------
    >>> past = pd.DataFrame({"scenario": "", "year": [2020], "region": 0, "value": 1200.0})
    >>> ssp = {"scenario": "SSP2", "year": [2020, 2030], "region": 0, "value": [1000.0, 2000.0]}
    >>> in_prices_of(past, pd.DataFrame(ssp), 2020).value.tolist()
    [1200.0, 2400.0]
    """
    ratios = _means_until(past, start) / _means_until(futures, start)
    last_ratios = ratios.groupby("region").last()
    is_of_prices = last_ratios.between(1 / _MOST_PRICE_RATIO, _MOST_PRICE_RATIO)
    factors = futures.region.map(last_ratios[is_of_prices]).astype(float).fillna(1)
    return futures.assign(value=futures.value * factors)


def _means_until(rows: pd.DataFrame, start: int) -> pd.Series:
    return rows[rows.year <= start].groupby(["region", "year"]).value.mean()
