"""The `lmplz` shim, compared with the reference implementation and with values that lmplz wrote."""

import itertools
import math
from pathlib import Path

import pytest
import reference
from helpers import assert_sums_to_one, corpora, cutoffs, generate_zipf_lines, limit_memory
from hypothesis import given
from hypothesis import strategies as st

from ngramlm.shims.kenlm_resources import parse_memory
from ngramlm.shims.main import invoke

TOY_LINES = ["a b c", "a b", "b a c a"]


def estimate_arpa(lines, *arguments):
    Path("text").write_text("".join(f"{line}\n" for line in lines))
    assert invoke("lmplz", [*map(str, arguments), "--text", "text", "--arpa", "lm"]) == 0
    return reference.Arpa(Path("lm").read_text())


@pytest.mark.parametrize(
    "arguments",
    [
        ["-o", 3, "--discount_fallback"],
        ["--o", 3, "trie", "--discount_fallback=0.5", 1, 1.5, "-S", "20%", "-T", "prefix_"],
        ["-o3", "-", "", "--discount_fallback", "--interpolate_unigrams", "True", "--vocab_estimate", 10],
        ["--order=3", "--memory", "1M", "--temp_prefix", ".", "--prune", 0, 0, "--discount_fallback"],
    ],
)
def test_toy_model_has_values_of_lmplz(arguments, capfd):
    arpa = estimate_arpa(TOY_LINES, *arguments)
    expected = {"<unk>": -1, "<s>": 0, "a": -0.60206, "<s> a": -0.33881855, "a b </s>": -0.40248764}
    assert {words: arpa.log_probs[tuple(words.split())] for words in expected} == pytest.approx(expected, abs=2e-6)
    content = Path("lm").read_text()
    assert content.startswith("\\data\\\nngram 1=6\nngram 2=10\nngram 3=8\n\n\\1-grams:\n-1.000000\t<unk>")
    assert capfd.readouterr() == ("", "")


@given(corpora, st.integers(1, 4), cutoffs, st.sets(st.sampled_from(["a", "b", "c", "unseen"])))
def test_prune_and_limit_vocab_file_match_reference(corpus, order, prune, words):
    corpus = [line.replace("<unk>", "<UNK>") for line in corpus]
    Path("vocab").write_text(" ".join(words))
    arpa = estimate_arpa(corpus, "-o", order, "--limit_vocab_file", "vocab", "--prune", *prune[:order])
    expected = reference.KneserNey(corpus, order, prune[:order])
    expected.kept = {ngram for ngram in expected.kept if set(ngram) <= words | {"<s>", "</s>", "<unk>"}}
    expected.vocabulary = [word for word in expected.vocabulary if (word,) in expected.kept]
    assert set(arpa.log_probs) == expected.kept
    for context, word in itertools.product(arpa.contexts(), expected.vocabulary):
        assert arpa.probability(word, context) == pytest.approx(expected.probability(word, context), rel=2e-5)


def test_limit_vocab_file_is_independent_of_memory():
    Path("vocab").write_text("w0 w1 w3 w5 w8")
    arguments = generate_zipf_lines(80), "-o", 4, "--limit_vocab_file", "vocab", "--interpolate_unigrams", 0
    assert_sums_to_one(estimate_arpa(*arguments))
    expected = Path("lm").read_bytes()
    with limit_memory(4000):
        estimate_arpa(*arguments)
    assert Path("lm").read_bytes() == expected


def test_uninterpolated_unigrams_give_discounted_mass_to_unk():
    # The adjusted counts 3, 2, 2 and 3 are discounted by 1.5, 1, 1 and 1.5.
    arpa = estimate_arpa(TOY_LINES, "-o", 3, "--interpolate_unigrams", "False")
    assert [arpa.probability(word, ()) for word in ("<unk>", "a", "b")] == pytest.approx([0.5, 0.15, 0.1], rel=1e-5)
    assert_sums_to_one(arpa)


def test_discount_fallback_repeats_last_value():
    arpa = estimate_arpa(TOY_LINES, "-o", 3, "--discount_fallback", 0.2, 0.4)
    assert arpa.log_probs["<unk>",] == pytest.approx(math.log10(4 * 0.4 / 10 / 5), abs=1e-5)


def test_vocab_pad_divides_discounted_mass():
    arpa = estimate_arpa(TOY_LINES, "-o", 3, "--vocab_pad", 50)
    assert arpa.log_probs["<unk>",] == pytest.approx(-2, abs=1e-5)


def test_small_text_without_fallback_succeeds_with_warning(capfd):
    estimate_arpa(TOY_LINES, "-o", 2)
    assert "lmplz: warning: the counts of orders 1, 2 give no usable discounts" in capfd.readouterr().err


def test_blank_lines_and_skipped_symbols_are_empty_sentences():
    arpa = estimate_arpa(["a <unk> b", "", "<s> </s>"], "-o", 2, "--skip_symbols", "--verbose_header")
    assert {" ".join(ngram) for ngram in arpa.log_probs if len(ngram) == 2} == {"<s> a", "a b", "b </s>", "<s> </s>"}
    assert Path("lm").read_text().startswith("# Input file: text\n# Token count: 2\n# Smoothing: Modified Kneser-Ney\n")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "required: -o/--order"),
        ("-o 3 --intermediate x", "does not implement the option --intermediate"),
        ("-o 2 --prune 0 0 1", "has 3 cutoffs, but the order is 2"),
        ("-o 3 --prune 1 0", "non-decreasing"),
        ("-o 3 --discount_fallback 1.5", "--discount_fallback takes up to three discounts"),
        ("-o 3 --vocab_pad 10 --interpolate_unigrams 0", "needs interpolated unigrams"),
        ("-o 3 -S much", "expected a size"),
    ],
)
def test_invalid_flags_are_rejected(flags, message, capfd):
    assert invoke("lmplz", flags.split()) == 2
    assert message in capfd.readouterr().err


def test_memory_sizes_default_to_kibibytes():
    assert list(map(parse_memory, ["3", "3b", "1.5G"])) == [3072, 3, 3 << 29]
