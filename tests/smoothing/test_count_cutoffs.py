"""Errors and warnings for the count cutoffs of `prune`."""

from pathlib import Path

import pytest
from helpers import TRAIN, run_cli

import ngramlm


@pytest.mark.parametrize(
    ("cutoffs", "cause"), [("01111", "leading zero"), ("011", "leading zero"), ("1111", "every word")]
)
def test_prune_rejects_cutoffs_without_commas(cutoffs, cause):
    assert cause in run_cli("estimate", TRAIN, "-n", 5, "--prune", cutoffs, "-o", "m.arpa", status=2)[1]
    assert not Path("m.arpa").exists()


def test_unigram_cutoff_dropping_majority_of_tokens_warns():
    with pytest.warns(ngramlm.NgramWarning, match="cutoff 1 drops 60% of the tokens"):
        ngramlm.estimate(["a a b c d"], prune=[1])
