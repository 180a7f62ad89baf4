"""What the name of a column tells."""

import re

from dwellgrid.read.table import plain_name

# This is found in the `words` of a column that is likely to hold zones' ids.
ID_NAME = re.compile(r"code|id\b|fips|\bags\b|insee|\biso|\bgid|key|代码|コード")

# This is found in the `words` of a column that holds rates, and so no people.
RATE_NAME = re.compile(
    r"(?<!100 )%|\b(rates?|pct|percent\w*|dens|densit\w+|densidade?|\w*dichte|popdens\w*"
    r"|taux|tasa|taxa|\w*anteil|porcentaje|sex ratio"
    r"|per (sq\w*|km2?|ha|hectare|cent|capita|household|10+)"
    r"|(pop\w*|hab\w*|inh\w*|einw\w*|je|pro|por|par) (sq )?km2)\b"
    r"|率|比重|密度|性别比|性比|割合"
)

# A word ends before a capital that follows a small letter, and before a year that follows a letter.
_WORD_BREAK = r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d{4})"


def words(name: str) -> str:
    """Split a name into its words.

    Parameters
    ----------
    name : str
        The name of a column or a file, in any style.

    Returns
    -------
    str
        Its words in lower case, with single spaces.

    Examples
    --------
    >>> words("GHS_BUILT_V_E2020"), words("TotPop2020")
    ('ghs built v e 2020', 'tot pop 2020')
    """
    spaced = re.sub(_WORD_BREAK, " ", name)
    return " ".join(re.findall(r"[^\W_]+|%", plain_name(spaced)))
