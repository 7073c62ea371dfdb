"""Logarithms, powers and sorting of arrays."""

import math

import numpy as np

from ngramlm.storage import arrays


def test_log10_error_is_within_float32_rounding():
    rng = np.random.default_rng(0)
    values = np.concatenate([10 ** rng.uniform(-300, 3, 5000), 1 - 10 ** rng.uniform(-12, 0, 5000)])
    assert np.allclose(arrays.log10(values), [math.log10(value) for value in values], rtol=6.1e-8, atol=0)
    assert list(arrays.log10(np.array([0.0, 1.0]))) == [-math.inf, 0]


def test_exp10_matches_python_power():
    logs = np.random.default_rng(0).uniform(-120, 9, 5000)
    assert np.allclose(arrays.exp10(logs), [10**log for log in logs.tolist()], rtol=1e-13, atol=0)
    assert list(arrays.exp10(np.array([-math.inf, 0]))) == [0, 1]


def test_sort_handles_keys_too_wide_to_pack_with_index():
    keys = np.array([5, 1 << 63, 7, 0, 1 << 62], np.uint64)
    assert arrays.sort_with_order(keys).tolist() == [3, 0, 2, 4, 1]
    assert keys.tolist() == [0, 5, 7, 1 << 62, 1 << 63]
