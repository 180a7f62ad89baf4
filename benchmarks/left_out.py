"""The default model's error in a region that had no say in its main constants.

Each combination of a few values of those constants maps every case. Each region then takes the
combination that does best in the other regions. The form of the model is not left out.
"""

import itertools
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.cases import Case, errors
from dwellgrid.models.auto import start
from dwellgrid.models.auto.guides import Shape

_TRIED = {
    "_MISFIT_POWER": (4, 7),
    "_BELIEF_ZONES": (1, 2, 4),
    "_PSEUDO_COUNT": (0.005, 0.05),
    "_ODDS_OF_SHAPE": [start._ODDS_OF_SHAPE | {Shape.LOWS: odds} for odds in (0.5, 2.5)],
}


def left_out_errors(cases: Sequence[Case], out: Path) -> list[float]:
    """Give each case's error with the constants that the other regions choose."""
    table = np.array([_errors_by_combination(case, out) for case in cases])
    found = []
    for case, own_errors in zip(cases, table, strict=True):
        elsewhere = [other.folder != case.folder for other in cases]
        best = np.log(table[elsewhere]).mean(axis=0).argmin()
        found.append(own_errors[best])
    return found


def _errors_by_combination(case: Case, out: Path) -> list[float]:
    found = []
    for values in itertools.product(*_TRIED.values()):
        constants = dict(zip(_TRIED, values, strict=True))
        with chdir(case.folder), mock.patch.multiple(start, **constants):
            found += errors(case.recipe(), ["auto"], out)
    return found
