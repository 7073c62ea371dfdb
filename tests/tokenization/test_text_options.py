"""The `lowercase`, `normalize` and `chars` options, and their storage in models."""

import unicodedata

import pytest
from helpers import TRAIN, load_from_bytes, run_cli, save_to_bytes, to_reference
from hypothesis import given
from hypothesis import strategies as st

import ngramlm
from ngramlm import kenlm

unicode_lines = (
    st.lists(st.sampled_from([*"aAbΣİé ﬁ猫", "e\u0301", "  ", " <unk> "]), min_size=1).map("".join).filter(str.split)
)


def apply_reference_options(line, lowercase=False, normalize=None, chars=False):
    line = unicodedata.normalize(normalize.upper(), line) if normalize else line
    words = (line.lower() if lowercase else line).split()
    return " <space> ".join(word if word == "<unk>" else " ".join(word) for word in words) if chars else " ".join(words)


@given(st.lists(unicode_lines, min_size=1), st.booleans(), st.sampled_from([None, "nfc", "nfkc"]), st.booleans())
def test_options_match_preprocessed_text_and_persist_in_model(corpus, lowercase, normalize, chars):
    options = {"lowercase": lowercase, "normalize": normalize, "chars": chars}
    preprocessed = [apply_reference_options(line, **options) for line in corpus]
    reference_model = ngramlm.estimate(preprocessed)
    ngramlm.count([f"<BOS> {line} <EOS>" for line in corpus], **options).save("counts")
    model = ngramlm.estimate(counts="counts")
    assert to_reference(model).log_probs == to_reference(reference_model).log_probs
    expected = reference_model.scores([*preprocessed, ""]).log10_prob
    for loaded_model in (load_from_bytes(save_to_bytes(model)), load_from_bytes(save_to_bytes(model, "m.nlm"))):
        assert loaded_model.scores([*corpus, ""]).log10_prob == pytest.approx(expected, abs=1e-4)
    assert model.perplexity(corpus).characters == sum(len(" ".join(line.split())) + 1 for line in corpus)


def test_options_skip_utterance_ids_and_generate_detokenizes_characters():
    model = ngramlm.estimate(["Ab Cd"] * 9, 4, lowercase=True, chars=True)
    assert bytes(next(model.query(["UTT AB"], ids=True))).startswith(b"UTT\t")
    assert model.generate(temperature=0, prompt="A") == ["ab cd"]
    assert model.generate(temperature=0, pretokenized=True) == ["a b <space> c d"]
    assert model.scores(["a b <space> c d"], pretokenized=True).log10_prob[0] == model.score("AB CD")


def test_load_accepts_options_unless_stored_options_conflict(recipes):
    expected = ngramlm.load(recipes).score("heat the oil")
    run_cli("convert", recipes, "--lowercase", "-o", "lower.nlm")
    for model in (ngramlm.load(recipes, lowercase=True), ngramlm.load("lower.nlm", lowercase=True)):
        assert model.score("HEAT the Oil") == expected
    with pytest.raises(ngramlm.UsageError, match=r"`chars` contradicts.*: `lowercase`"):
        ngramlm.load("lower.nlm", chars=True)


@pytest.mark.parametrize(
    ("line", "options", "error"),
    [
        ("AB", {"chars": True}, ngramlm.UsageError),
        ("Fine ! Thank you .", {"raw": True}, ngramlm.UsageError),
        ("a\u2014b", {"normalize": "ccnet"}, ngramlm.NgramError),
        ("a \u0301 b", {"normalize": "ccnet"}, ngramlm.NgramError),
    ],
)
def test_counts_reject_option_that_changes_tokenization(line, options, error):
    with pytest.raises(error, match="count the text again"):
        ngramlm.estimate(counts=ngramlm.count([line]), **options)
    assert save_to_bytes(ngramlm.estimate(counts=ngramlm.count([line], **options), **options)) == save_to_bytes(
        ngramlm.estimate([line], **options)
    )


@pytest.mark.parametrize("special_token", ["<s>", "</s>", "<BOS>", "<EOS>"])
def test_special_token_inside_line_is_split_into_characters(special_token):
    line, tokens = f"a {special_token} b", f"a <space> {' '.join(special_token)} <space> b"
    model, reference_model = ngramlm.estimate([line], chars=True), ngramlm.estimate([tokens])
    assert to_reference(model).log_probs == to_reference(reference_model).log_probs
    assert model.score(line) == reference_model.score(tokens)
    assert list(ngramlm.estimate(["A <bos> <eos>"], lowercase=True).scores([f"a {special_token} a"]).oovs) == [1]


@pytest.mark.parametrize("options", [{}, {"lowercase": True}])
def test_score_matches_batch_scores(options):
    model = ngramlm.estimate(TRAIN, **options)
    for line in ("\ufeffheat the oil", "heat \ufeffthe oil", "\ufeff", "a\n\ufeffpan"):
        assert model.score(line) == pytest.approx(model.scores([line]).log10_prob[0])
    for line in ("heat\0 the oil", "heat \udcff", "x" * (1 << 20 | 1)):
        with pytest.raises(ngramlm.InputError):
            model.score(line)


def test_contains_applies_text_options():
    model = ngramlm.estimate(["the pan café"], lowercase=True, normalize="nfc")
    assert [word in model for word in ("PAN", "CAFE\u0301", "POT", "the pan", "")] == [True, True, False, False, False]
    assert [word in ngramlm.estimate(["a b"], lowercase=True, chars=True) for word in ("A", "<space>", "ab")] == [
        1,
        1,
        0,
    ]


def test_kenlm_shim_scores_pretokenized_characters():
    model = ngramlm.estimate(["ab a"], chars=True)
    model.save("m.nlm")
    kenlm_model, state, total = kenlm.Model("m.nlm"), kenlm.State(), 0
    kenlm_model.BeginSentenceWrite(state)
    for token in ["a", "b", "<space>", "a", "</s>"]:
        total += kenlm_model.BaseScore(state, token, state)
    assert kenlm_model.score("a b <space> a") == pytest.approx(total) == pytest.approx(model.score("ab a"))


@pytest.mark.parametrize(
    "options",
    [
        {"space": "|"},
        {"chars": True, "space": "a b"},
        {"chars": True, "space": "</s>"},
        {"language": "de"},
        {"raw": True, "language": "de_DE"},
        {"raw": True, "normalize": "ccnet"},
    ],
    ids=str,
)
def test_count_rejects_invalid_text_options(options):
    with pytest.raises(ngramlm.UsageError):
        ngramlm.count(["a"], **options)
