"""Parsing, defaults and limits of the memory budget."""

import re
from pathlib import Path

import pytest
from helpers import run_cli, save_to_bytes

import ngramlm
from ngramlm.storage.budget import Budget, parse_size


@pytest.mark.parametrize(
    ("size", "expected"), [("2G", 2 << 30), ("1.5gb", 3 << 29), ("512 MiB", 1 << 29), (1000, 1000)]
)
def test_parse_size_converts_units_to_bytes(size, expected):
    assert parse_size(size) == expected


def test_minimum_budget_suffices_for_small_corpus():
    assert run_cli("estimate", "--memory", "76M", stdin="a b\n")[0] == run_cli("estimate", stdin="a b\n")[0]
    assert "at least 76M" in run_cli("estimate", "--memory", "75M", stdin="a b\n", status=2)[1]


def test_default_budget_fits_small_container(monkeypatch):
    monkeypatch.setattr("ngramlm.storage.budget.get_available_memory", lambda: 150 << 20)
    assert 76 << 20 <= Budget(None, 4).total < 150 << 20


def test_budget_reduces_threads_and_suggests_sufficient_size():
    ngramlm.estimate(map(str, range(200_000)), 2).save("in.arpa")
    errors = run_cli("quantize", "in.arpa", "--memory", "80M", status=1)[1]
    suggested_budget = re.search(r"too small for the vocabulary.*allow at least (\d+M)", errors)[1]
    run_cli("quantize", "in.arpa", "--memory", suggested_budget, "-j8", "-o", "m.nlm")
    assert Path("m.nlm").read_bytes() == save_to_bytes(ngramlm.load("in.arpa").quantize(), "m.nlm")
    budget = Budget("260M", 4)
    budget.get_reading_bytes(1_000_000, 10_000_000)
    assert budget.jobs == 2


def test_failed_budget_check_keeps_thread_count():
    budget = Budget("1G", 8)
    with pytest.raises(ngramlm.NgramError, match="allow at least 2108M"):  # 2G + 48M fixed + 12M per thread.
        budget.check_fits(2 << 30, "that")
    assert budget.jobs == 8
