"""Warnings about OOV rates and tokenization mismatches."""

import pytest
from helpers import TRAIN, run_cli

import ngramlm


def test_convert_warns_if_text_options_make_words_unreachable(recipes):
    ngramlm.estimate([TRAIN.read_text().upper()]).save("upper.arpa")
    assert "under --lowercase, no text can match" in run_cli("convert", "upper.arpa", "--lowercase")[1]
    assert "under --chars, no text can match" in run_cli("convert", recipes, "--chars")[1]
    assert run_cli("convert", recipes, "--lowercase")[1] == ""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("HEAT THE OIL", "`lowercase`"),
        ("heat, (the) oil.", "punctuation"),
        ("cafe\u0301 " * 3, "`normalize='nfc'`"),
        ("eins zwei drei", "topic, language"),
    ],
)
def test_high_oov_rate_warns_once_with_cause(text, cause):
    model = ngramlm.estimate([TRAIN, "café"])
    with pytest.warns(ngramlm.NgramWarning, match=cause) as caught:
        model.perplexity([text] * 5000)
    assert len(caught) == 1


def test_literal_unk_triggers_no_oov_warning(recipes):
    assert run_cli("perplexity", recipes, stdin="<unk> <unk> <UNK> the\n")[1] == ""


@pytest.mark.parametrize(
    ("text", "message", "suggested_options"),
    [
        ("我\u3000喜欢\u3000苹果", r"U\+3000.*normalize='nfkc'", {"normalize": "nfkc"}),
        ("the\u00a0cat\u00a0sat", r"U\+00A0.*normalize='nfkc'", {"normalize": "nfkc"}),
        ("café cafe\u0301", "NFC and NFD.*normalize='nfc'", {"normalize": "nfc"}),
        ("今天天气很好。", "without spaces.*`chars`", {"chars": True}),
        ("今日は晴れです", "without spaces.*`chars`", {"chars": True}),
    ],
)
def test_mistokenized_text_warns_once_with_suggested_option(text, message, suggested_options, recwarn):
    with pytest.warns(ngramlm.NgramWarning, match=message) as caught:
        ngramlm.count([text] * 50)
    assert len(caught) == 1
    ngramlm.count([text] * 50, **suggested_options)
    ngramlm.count([TRAIN, "10\u00a0km", "cafe\u0301", "我 喜欢 苹果", "\u3000\u3000我"])
    assert not recwarn
