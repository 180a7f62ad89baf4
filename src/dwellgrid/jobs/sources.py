"""List the public sources that a recipe can name."""

import pandas as pd

from dwellgrid.catalogue.registry import CATALOGUE


def list_sources() -> pd.DataFrame:
    """List the public sources that a recipe can name. This needs no network.

    Returns
    -------
    pandas.DataFrame
        A row for each name, with what it holds (`about`), its own `keys`, its `licence` and the
        `credit` that its makers ask for.

    Examples
    --------
    >>> import dwellgrid
    >>> dwellgrid.list_sources().loc["ghsl/volume", "licence"]
    'CC BY 4.0'
    """
    rows = {
        name: {
            "about": source.about,
            "keys": [key for key in source.terms.keys.model_fields if key != "source"],
            "licence": source.credit.licence,
            "credit": source.credit.words,
        }
        for name, source in CATALOGUE.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("name")
