"""Counts regressed on zone sums, with one set of coefficients for the whole map."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dwellgrid.errors import RecipeError, suggestion
from dwellgrid.models.model import Model, Settings
from dwellgrid.models.sample import Cells, Sample
from dwellgrid.models.spec import MethodSpec
from dwellgrid.models.terms import Terms, choose_terms
from dwellgrid.regression.design import Design
from dwellgrid.regression.diagnostics import adjusted_r2, r2
from dwellgrid.regression.search import aicc
from dwellgrid.summary.models import TermRecord

_BOOLEAN_PARAMS = ("screen", "inference")


@dataclass(frozen=True)
class Linear(Model):
    """A cell's weight is its terms times one set of coefficients, or zero if that is negative.

    Attributes
    ----------
    method : str
        The name of its method.
    params : mapping
        The settings that the recipe gave.
    terms : Terms
        What the counts are regressed on.
    design : Design
        The zones' terms and counts, with the coefficients of least squares.
    notes : tuple of str
        A sentence for each reason that terms were left out.
    """

    method: str
    params: Mapping[str, Any]
    terms: Terms
    design: Design
    notes: tuple[str, ...]

    def weights(self, cells: Cells) -> np.ndarray:
        """Weigh each cell by its terms.

        Parameters
        ----------
        cells : Cells
            Any habitable cells.

        Returns
        -------
        numpy.ndarray
            The people expected in each.
        """
        return self._global_weights(self.terms.in_cells(cells))

    def _global_weights(self, values: np.ndarray) -> np.ndarray:
        people = (self.design.global_coefficients[:, None] * values).sum(axis=0)
        return np.maximum(people, 0)

    def describe(self) -> dict[str, Any]:
        """Give the measures of the fit, and each term's coefficient."""
        design = self.design
        zones, terms = design.X.shape
        residuals = design.y - design.X @ design.global_coefficients
        rss = (residuals**2).sum()
        explained = float(r2(rss, design.y.var() * zones))
        return {
            "method": self.method,
            "params": dict(self.params),
            "r2": explained,
            "adjusted_r2": adjusted_r2(explained, terms, zones),
            "aicc": float(aicc(rss, terms, zones)),
            "effective_parameters": terms,
            "terms": self._term_records(),
            "notes": list(self.notes),
        }

    def _term_records(self) -> list[TermRecord]:
        coefficients = zip(self.design.names, self.design.global_coefficients, strict=True)
        return [TermRecord(name=name, coefficient=float(value)) for name, value in coefficients]


def fit_linear(
    spec: MethodSpec, sample: Sample, settings: Settings, *, other_params: Sequence[str] = ()
) -> Linear:
    """Regress the counts of the zones that have some habitable area on their sums.

    Parameters
    ----------
    spec : MethodSpec
        The method's name and defaults.
    sample : Sample
        The zones to learn from.
    settings : Settings
        Its `params` may give `screen`, as `choose_terms` takes it.
    other_params : sequence of str
        The other `params` to allow, for a method that builds on this fit.

    Returns
    -------
    Linear
        The fitted model.
    """
    _check_params(spec.name, settings.params, ("screen", *other_params))
    sample = sample.subset(sample.area_km2 > 0)
    terms, notes = choose_terms(sample, screen=settings.params.get("screen", True))
    design = Design(terms.in_zones(sample), sample.count, terms.names.tolist())
    return Linear(spec.name, settings.params, terms, design, tuple(notes))


def _check_params(method: str, params: Mapping[str, Any], known: Sequence[str]) -> None:
    for name, value in params.items():
        if name not in known:
            hint = suggestion(name, known)
            raise RecipeError(f"[model.params]: {method} takes no {name!r}. {hint}")
        if name in _BOOLEAN_PARAMS and not isinstance(value, bool):
            raise RecipeError(f"[model.params] `{name}` is {value!r}. Give true or false.")
