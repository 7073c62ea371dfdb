"""Inference and configuration of the unknown word token."""

import pytest
from helpers import run_cli, save_to_bytes

import ngramlm

TEXT = ["red fox", "red hen", "fox hen owl"]


VOSK_WORDS = ["<eps> 0", "[unk] 1", "red 2", "fox 3", "#0 4"]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a <UNK>", {}, "<UNK>"),
        ("A <UNK>", {"lowercase": True}, "<UNK>"),
        ("a b", {"vocab": ["a", "<UNK>"]}, "<UNK>"),
        ("a", {"vocab": ["a", "<UNK>"]}, "<UNK>"),
        ("a <unk>", {"vocab": ["a", "<UNK>"]}, "<UNK>"),
        ("a <UNK>", {"vocab": ["a", "<unk>"]}, "<unk>"),
        ("a <UNK> <unk>", {}, "<unk>"),
        ("a<UNK> <unk>", {}, "<unk>"),
        ("a <UNK>", {"unk": "<unk>"}, "<unk>"),
    ],
)
def test_unk_token_is_inferred_from_word_list_or_text(text, options, expected):
    model, counts = ngramlm.estimate([text], **options), ngramlm.count([text], **options)
    counts.save("counts")
    assert model.vocabulary()[0] == expected
    assert (
        save_to_bytes(ngramlm.estimate(counts="counts"))
        == save_to_bytes(ngramlm.estimate(counts=counts))
        == save_to_bytes(model)
    )


@pytest.mark.parametrize("options", [{}, {"raw": True}, {"lowercase": True}])
def test_vosk_word_list_sets_unk_token(options):
    expected = ngramlm.estimate(["red <unk> fox", "red <unk> <unk>"], **options)
    model = ngramlm.estimate(["red [unk] fox", "red hen [unk]"], vocab=VOSK_WORDS, **options)
    assert save_to_bytes(model) == save_to_bytes(expected, unk="[unk]")


def test_bracketed_unk_is_regular_word_if_unk_token_differs():
    assert ngramlm.estimate(["a [unk]"]).vocabulary() == ["<unk>", "<s>", "</s>", "[unk]", "a"]
    assert ngramlm.estimate(["a"], vocab=["a", "[unk]", "<unk>"]).vocabulary() == ["<unk>", "<s>", "</s>", "a", "[unk]"]
    assert ngramlm.estimate(["a"], vocab=["a", "[unk]"], unk="SPN").vocabulary() == ["SPN", "<s>", "</s>", "a", "[unk]"]


@pytest.mark.parametrize("text", [TEXT, [*TEXT, "[unk]"]])
def test_prune_takes_unk_token_from_vosk_word_list(text):
    assert ngramlm.estimate(text).prune(vocab=VOSK_WORDS).vocabulary() == ["[unk]", "<s>", "</s>", "fox", "red"]


def test_prune_takes_uppercase_unk_token_from_word_list():
    assert ngramlm.estimate(TEXT).prune(vocab=["red", "fox", "<UNK>"]).vocabulary()[0] == "<UNK>"


@pytest.mark.parametrize("name", ["m.arpa", "m.nlm"])
def test_unk_option_sets_custom_unk_token(name):
    run_cli("estimate", "--unk", "[UNK]", "-qo", name, stdin="a [UNK] b\n")
    model = ngramlm.load(name)
    assert model.vocabulary() == ["[UNK]", "<s>", "</s>", "a", "b"]
    assert save_to_bytes(model, unk="<unk>") == save_to_bytes(ngramlm.estimate(["a <unk> b"]))
    with pytest.raises(ngramlm.UsageError, match="already a word in the model"):
        save_to_bytes(model, unk="a")


def test_custom_unk_token_is_not_lowercased():
    assert ngramlm.estimate(["A UNK"], unk="UNK", lowercase=True).vocabulary() == ["UNK", "<s>", "</s>", "a"]


@pytest.mark.parametrize("unk", ["", "a b", "<s>", "<BOS>", "\udcff"])
def test_estimate_rejects_invalid_unk_token(unk):
    with pytest.raises(ngramlm.UsageError, match="invalid `unk`"):
        ngramlm.estimate(["a"], unk=unk)


@pytest.mark.parametrize("options", [{"raw": True}, {"uppercase": True}, {"chars": True}])
def test_text_options_do_not_split_custom_unk_in_scoring(options):
    model = ngramlm.estimate(["a [unk] b", "a b"], unk="[unk]", **options)
    scores = model.scores(["a [unk] b", "a z b"])
    assert scores.oovs.tolist() == [1, 1]
    assert scores.log10_prob[0] == scores.log10_prob[1]
