"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, 1'234.5 or 1,23,456.

Whether a comma or a point is the decimal mark is decided for a whole column, never cell by cell.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

_OTHER = {".": ",", ",": "."}


def tidy(cells: pd.Series) -> pd.Series:
    """Undo typography (full-width digits, no-break spaces, true minus signs, curly apostrophes) and drop an "m"."""
    plain = cells.str.normalize("NFKC").str.replace("−", "-").str.replace("’", "'").str.strip()
    return plain.str.replace(r"(\d) m$", r"\1", regex=True)


def fits(cells: pd.Series, decimal: str) -> np.ndarray:
    """Say which cells are numbers, if this is the decimal mark."""
    gap, mark = f"[{_OTHER[decimal]} ']", f"[{decimal}]"
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+|[1-9][0-9]?(?:{gap}[0-9]{{2}})+{gap}[0-9]{{3}}"
    pattern = rf"[-+]?(?:(?:{whole})(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    return cells.str.fullmatch(pattern).to_numpy(bool, na_value=False)


def witnesses(cells: pd.Series) -> dict[str, str]:
    """Give each decimal mark that some cell proves, with that cell: 1,5 proves a comma, and 1,234 proves nothing."""
    fit = {mark: fits(cells, mark) for mark in _OTHER}
    proofs = {mark: cells[fit[mark] & ~fit[other]] for mark, other in _OTHER.items()}
    return {mark: proof.iloc[0] for mark, proof in proofs.items() if len(proof)}


def two_faced(cells: pd.Series) -> np.ndarray:
    """Say which cells, like 1,234, have two readings a thousand times apart."""
    return cells.str.fullmatch(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}").to_numpy(bool, na_value=False)


def likely_mark(cells: pd.Series, delimiter: str | None, people: bool) -> str | None:
    """Choose the decimal mark of a column in which no cell proves one, or give None if it is a toss-up."""
    doubtful = cells[two_faced(cells)]
    marks = set(doubtful.str[-4])
    if len(marks) != 1:
        return None if marks else "."
    mark = marks.pop()
    # Beside 567, a count of 1,234 looks grouped. One of 1,230 surely is: no format drops all zeros but that one.
    grouped = people and cells.str.fullmatch("[1-9][0-9]{0,2}").any()
    if grouped and doubtful.str.endswith("0").any():
        return _OTHER[mark]
    if mark == ",":  # Where the comma is the decimal mark, files are separated by semicolons.
        return "." if delimiter == "," or (grouped and delimiter != ";") else None
    return "." if not people or (delimiter == "," and not grouped) else None


def convert(cells: pd.Series, decimal: str) -> np.ndarray:
    """Give float64, with NaN for what is no number."""
    digits = cells.where(fits(cells, decimal)).str.replace(
        f"[{_OTHER[decimal]} '+]", "", regex=True
    )
    return cast(digits.str.replace(",", "."))


def cast(cells: pd.Series) -> np.ndarray:
    """Read numbers as programs write them, quickly. Anything else raises a ValueError."""
    return pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False)
