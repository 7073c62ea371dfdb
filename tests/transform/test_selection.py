"""Selecting words and orders without changing values."""

import numpy as np
from helpers import TRAIN, limit_memory, to_reference

import ngramlm
from ngramlm.transform.selection import select_words, truncate_order


def test_selection_keeps_values_of_model_on_disk():
    model = ngramlm.estimate(TRAIN.read_text().splitlines()[:10], 4)
    model.save("model.nlm")
    is_kept = np.arange(len(model.vocabulary())) % 3 > 0
    words = {"<unk>", *np.array(model.vocabulary())[is_kept]}
    with limit_memory():
        selected = truncate_order(select_words(ngramlm.load("model.nlm", memory="1G")._source, is_kept, 2), 3)
        assert selected.storage.workspace.is_on_disk
        actual = to_reference(ngramlm.Model(selected))
    log_probs = to_reference(model).log_probs
    assert actual.log_probs == {ngram: log_probs[ngram] for ngram in log_probs if len(ngram) < 4 and {*ngram} <= words}
