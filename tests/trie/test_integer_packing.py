"""Bit packing of integer columns."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ngramlm.storage.workspace import Workspace
from ngramlm.trie import packing


@given(st.lists(st.integers(0, 2**40), min_size=1, max_size=9), st.integers(0, 1), st.integers(0, 40))
def test_packed_integers_round_trip(pattern, slope, shift):
    values = np.resize(np.array(pattern) >> shift, 3001)
    values = values if values.max() >= 2**31 else values.astype(np.uint32)
    packed = packing.pack_integers(values, slope, Workspace())
    assert np.array_equal(packing.unpack_column(packed, Workspace()), values)
