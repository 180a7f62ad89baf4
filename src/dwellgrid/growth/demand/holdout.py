"""Test the panel of an estimated demand beside other models, on a year that none has seen."""

from contextlib import suppress

import numpy as np
import pandas as pd

from dwellgrid.errors import MOST_CHOICES, DwellgridError, InputError, RecipeError, listed
from dwellgrid.evaluate.growth import Errors
from dwellgrid.regression.panel import Panel
from dwellgrid.summary.growth import HoldoutRecord, VolumeErrorRecord


def holdout_record(
    past: pd.DataFrame, terms: list[str], year: int | None, places_m: np.ndarray, seed: int
) -> HoldoutRecord | None:
    """Fit three models to the years before one, and score each on the regions' volumes in it.

    The models are the panel, a random forest, and geographically and temporally weighted regression
    (GTWR). One that has too few rows is left out.

    Parameters
    ----------
    past : pandas.DataFrame
        Rows of `year`, `region`, `population`, `volume_m3`, volume `per_person` and the terms.
    terms : list of str
        The columns that explain volume per person.
    year : int or None
        The year to hold out; None for the last.
    places_m : numpy.ndarray
        The regions' Cartesian coordinates, for GTWR, with the shape (regions, 3).
    seed : int
        The seed of the forest.

    Returns
    -------
    HoldoutRecord or None
        Each model's error. None if no year was asked for and the panel cannot be fitted.
    """
    from sklearn.ensemble import RandomForestRegressor

    from dwellgrid.regression.gtwr import GTWR

    held_year = _held_year(past, year)
    seen = past[past.year < held_year]
    unseen = past[(past.year == held_year) & past.region.isin(seen.region)]
    seen_terms = seen[terms].to_numpy()
    unseen_terms = unseen[terms].to_numpy()

    predicted = {}
    try:
        panel = Panel().fit(seen_terms, seen.per_person, seen.region)
        predicted["panel"] = panel.predict(unseen_terms, unseen.region)
    except InputError as error:
        if year is None:
            return None
        raise RecipeError(
            f"[growth.demand] holdout = {year} leaves too little to fit. {error}"
        ) from None
    forest = RandomForestRegressor(random_state=seed).fit(seen_terms, seen.per_person)
    predicted["forest"] = forest.predict(unseen_terms)
    with suppress(DwellgridError):
        gtwr = GTWR(kernel="gaussian")
        gtwr = gtwr.fit(seen_terms, seen.per_person, places_m[seen.region], seen.year)
        predicted["gtwr"] = gtwr.predict(unseen_terms, places_m[unseen.region], unseen.year)

    models = {name: _volume_error(unseen, per_person) for name, per_person in predicted.items()}
    return HoldoutRecord(year=held_year, models=models)


def _held_year(past: pd.DataFrame, wanted: int | None) -> int:
    if wanted is None:
        return int(past.year.max())
    if wanted not in past.year.to_numpy():
        years = listed(past.year.unique(), MOST_CHOICES)
        raise RecipeError(f"[growth.demand] holdout is {wanted}. The history has: {years}.")
    return wanted


def _volume_error(unseen: pd.DataFrame, per_person_m3: np.ndarray) -> VolumeErrorRecord | None:
    """Score predicted volumes per person by the regions' whole volumes. None if there are none."""
    predicted_m3 = per_person_m3 * unseen.population.to_numpy()
    measures = Errors.of(unseen.volume_m3, predicted_m3).measures("m3")
    return None if measures is None else VolumeErrorRecord(**measures)
