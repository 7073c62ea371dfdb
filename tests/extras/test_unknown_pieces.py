"""Scoring with a tokenizer that does not match the text or the model."""

import pytest
import sentencepiece
from helpers import TEST, TRAIN, run_cli

import ngramlm

HINDI = "यह एक छोटा वाक्य है"


@pytest.fixture
def tokenizer():
    sentencepiece.SentencePieceTrainer.train(input=TRAIN, model_prefix="pieces", vocab_size=120, minloglevel=2)
    return "pieces.model"


@pytest.mark.parametrize("token_offset", [0, 100])
def test_filter_ranks_unencodable_text_last(tokenizer, token_offset):
    corpus = [*TRAIN.read_text().splitlines(), *[HINDI] * 10]
    model = ngramlm.estimate(corpus, tokenizer=tokenizer, token_offset=token_offset)
    scores = model.filter_scores([HINDI, *TEST.read_text().splitlines()])
    assert scores.argmax() == 0


def test_word_model_rejects_tokenizer(tokenizer, recipes):
    ngramlm.estimate(TRAIN, tokenizer=tokenizer).save("pieces.bin")
    assert "made with --tokenizer" in run_cli("perplexity", "pieces.bin", TEST, status=1)[1]
    run_cli("perplexity", "pieces.bin", TEST, "--tokenizer", tokenizer)
    errors = run_cli("compare", recipes, "pieces.bin", "--text", TEST, "--tokenizer", tokenizer, status=2)[1]
    assert f"{recipes} lists none of the word-initial pieces" in errors
