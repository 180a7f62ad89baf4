"""Which stored numbers a declared code for no data stands for."""

import numpy as np
import pytest

from dwellgrid.read.encoding import Encoding


@pytest.mark.parametrize(
    ("dtype", "code", "stored", "missing"),
    [
        ("uint8", 255.0, [0, 254, 255], [False, False, True]),
        ("int32", -2147483648.0, [-(2**31), 1 - 2**31], [True, False]),
        # A code that the type cannot hold must not wrap round or be cut onto a real value.
        ("uint8", -1.0, [1, 255], [False, False]),
        ("uint8", 256.0, [0, 255], [False, False]),
        ("int16", 0.5, [0, 1], [False, False]),
        ("int16", -3.4e38, [-32768, 0], [False, False]),
        ("int16", -np.inf, [-32768, 0], [False, False]),
        # As a float, the greatest 64-bit number is rounded up past the type's end.
        ("uint64", float(2**64 - 1), [0, 2**64 - 1], [False, True]),
    ],
)
def test_a_code_marks_only_the_whole_numbers_that_it_stands_for(dtype, code, stored, missing):
    encoding = Encoding(dtype, scale=1, offset=0, codes=(code,))
    assert encoding.missing(np.array(stored, dtype)).tolist() == missing
