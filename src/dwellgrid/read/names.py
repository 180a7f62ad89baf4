"""What the name of a column tells."""

import re

from dwellgrid.read.table import plain_name

ID_NAME = re.compile(r"code|id\b|fips|\bags\b|insee|\biso|\bgid|key|代码|コード")


def words(name: str) -> str:
    """Spell a name as lower-case words with single spaces.

    >>> words("GHS_BUILT_V_E2020"), words("TotPop2020")
    ('ghs built v e 2020', 'tot pop 2020')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d{4})", " ", name)
    return " ".join(re.findall(r"[^\W_]+|%", plain_name(spaced)))
