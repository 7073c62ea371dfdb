"""Default order and default input of `count` and `estimate` when counts are passed."""

from pathlib import Path

import pytest
from helpers import TEST, TRAIN, run_cli, save_to_bytes

import ngramlm


@pytest.mark.parametrize("order", [1, 2, 4])
def test_count_defaults_to_order_of_counts(order):
    run_cli("count", TRAIN, "-n", order, "-o", "master")
    run_cli("count", TEST, "--counts", "master", "-o", "master")
    expected = save_to_bytes(ngramlm.count([TRAIN, TEST], order))
    assert Path("master").read_bytes() == expected
    assert save_to_bytes(ngramlm.count(TEST, counts=ngramlm.count(TRAIN, order))) == expected
    assert ngramlm.count(counts=ngramlm.count(TRAIN, order)).order == order


@pytest.mark.parametrize(("order", "expected"), [(1, 1), (2, 2), (4, 3)])
def test_estimate_default_order_is_capped_by_order_of_counts(order, expected):
    (counts := ngramlm.count(TRAIN, order)).save("counts")
    for source in (counts, "counts"):
        assert save_to_bytes(ngramlm.estimate(counts=source)) == save_to_bytes(ngramlm.estimate(TRAIN, expected))


def test_count_rejects_counts_of_different_orders():
    for order in (2, 4):
        ngramlm.count(TRAIN, order).save(f"counts{order}")
    with pytest.raises(ngramlm.InputError, match="counts2: these counts are of order 2"):
        ngramlm.count(counts=["counts2", "counts4"])


@pytest.mark.parametrize("command", ["count", "estimate"])
def test_unread_stdin_with_counts_warns(command):
    run_cli("count", TRAIN, "-o", "counts")
    assert "name - as TEXT" in run_cli(command, "--counts", "counts", stdin="new text\n")[1]
    assert "standard input" not in run_cli(command, "--counts", "-", stdin=Path("counts").read_bytes())[1]
    output, errors = run_cli(command, "-", "--counts", "counts", stdin="new text\n")
    assert "new text" in output
    assert "standard input" not in errors
