"""Formatting columns as rows of text."""

import numpy as np
import pytest

from ngramlm.text.fields import Strings
from ngramlm.text.render import Decimals, GeneralFloats, Integers, StringLookup, render_rows


@pytest.mark.parametrize("row_count", [0, 1, 31, 32, 33, 500])
@pytest.mark.parametrize("separator", [b" ", b"a literal of more than eight bytes"])
def test_render_matches_string_formatting(row_count, separator):
    words = [b"x" * 100_000, *(bytes([97 + size % 26]) * size for size in range(40, 0, -1))]
    strings = Strings.from_separated(b" ".join(words) + b" ")
    numbers = np.arange(row_count)
    cells = StringLookup(strings, numbers % len(words)), separator, Integers(numbers**5), Decimals(-0.25 - numbers)
    expected = [
        b"[%s%s%d%.6f\n" % (words[row % len(words)], separator, row**5, -0.25 - row) for row in range(row_count)
    ]
    text, offsets = render_rows(b"[", *cells, b"\n")
    assert text.tobytes() == b"".join(expected)
    assert np.diff(offsets).tolist() == list(map(len, expected))


@pytest.mark.parametrize("precision", [1, 6, 7, 9])
def test_general_floats_match_printf(precision):
    generator = np.random.default_rng(0)
    values = [0, 0.5, 2.5, 1.0078125, 9.9999999999, 999999.96, 9999999.6, 9.99999999e-5, 5e-324, 1.79e308, np.inf]
    values += [float(f"1e{exponent}") for exponent in range(-320, 309)]
    values += (10 ** generator.uniform(-320, 308, 2000)).tolist()
    values += (-(10 ** generator.uniform(-6, 10, 2000))).astype(np.float32).tolist()
    rows = render_rows(GeneralFloats(np.array(values), precision), b"\n").decode()
    assert rows == [f"{value:.{precision}g}" for value in values]
