"""Reallocation of growable arrays."""

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from ngramlm.storage import arrays


@example([(1, True), (5, False), (40, False)])
@given(st.lists(st.tuples(st.integers(0, 40), st.booleans())))
def test_growable_array_keeps_values_and_earlier_views(steps):
    column, views = arrays.GrowableArray(np.int64, 0), []
    for size, takes_view in steps:
        column.extend(np.arange(len(column), len(column) + size))
        if takes_view:
            views.append(column.get_view())
    for view in [*views, column.get_view()]:
        assert view.tolist() == list(range(len(view)))
