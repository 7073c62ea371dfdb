"""Pretokenized text and integer token ids as input."""

import pytest

import ngramlm


def test_score_and_predict_accept_pretokenized_input():
    model = ngramlm.estimate(["ab c"], chars=True)
    assert model.score("a b <space> c", pretokenized=True) == model.score("ab c")
    assert model.predict("a b <space>", pretokenized=True)[0][0] == "c"
    assert model.predict(["a", "b", "<space>"], pretokenized=True)[0][0] == "c"


def test_token_offset_maps_ids_to_characters():
    model = ngramlm.estimate([[0, 33, 60], [5]], token_offset=100)
    assert set(model.vocabulary()[3:]) == set("d\x85\xa0i")
    assert model.score("0 33 60") == model.score([0, 33, 60]) == model.score("d \x85 \xa0", pretokenized=True)
    assert model.generate(prompt="0", temperature=0) == ["0 33 60"]
    for text, message in (
        ([[1], [0xD800 - 100]], ":2: .*surrogate"),
        (["1", "2 cat"], ":2: .*needs token ids, not 'cat'"),
    ):
        with pytest.raises(ngramlm.InputError, match=message):
            ngramlm.estimate(text, token_offset=100)
    with pytest.raises(ngramlm.UsageError, match="above 32"):
        ngramlm.estimate([[1]], token_offset=9)
