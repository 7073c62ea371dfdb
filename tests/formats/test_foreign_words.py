"""Models from other tools that list special tokens as ordinary words, or use a different unk token."""

import math
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, limit_memory, load_from_bytes, run_cli, save_to_bytes

import ngramlm

FILE_NAMES = ["m.arpa", "m.nlm", "m.bin", "m.trie"]


def format_bigram_arpa(first_word, second_word):
    """Returns the ARPA text of a normalized bigram model.

    p(first_word) = 0.1, p(second_word) = 0.2, p(a) = 0.3, p(</s>) = 0.4 and p(a | second_word) = 0.65.
    """
    unigrams = [(0.1, first_word, 1), (0.2, second_word, 0.5), (0.3, "a", 1), (0.4, "</s>", 1)]
    entries = "".join(f"{math.log10(p):.7f}\t{word}\t{math.log10(backoff):.7f}\n" for p, word, backoff in unigrams)
    bigrams = f"{math.log10(0.65):.7f}\t{second_word} a\n"
    return f"\\data\\\nngram 1=5\nngram 2=1\n\\1-grams:\n-99\t<s>\t0\n{entries}\\2-grams:\n{bigrams}\\end\\\n"


def assert_probabilities(model, line, expected):
    assert 10 ** model.token_scores([line])["log10_prob"] == pytest.approx(expected, rel=1e-4)
    assert model.score(line) == pytest.approx(np.log10(expected).sum(), abs=1e-4)


@pytest.mark.parametrize("file_name", FILE_NAMES)
@pytest.mark.parametrize("options", [{}, {"normalize": "nfc"}, {"raw": True}], ids=str)
@pytest.mark.parametrize("word", ["<UNK>", "<BOS>", "<EOS>"])
def test_listed_alias_is_ordinary_word(word, options, file_name):
    model = load_from_bytes(save_to_bytes(load_from_bytes(format_bigram_arpa("<unk>", word)), file_name), **options)
    assert len(model.vocabulary()) == 5
    assert_probabilities(model, f"{word} a zebra {word}", [0.2, 0.65, 0.1, 0.2, 0.5 * 0.4])


def test_unlisted_alias_is_special_token():
    assert_probabilities(load_from_bytes(format_bigram_arpa("<unk>", "<EOS>")), "<BOS> a", [0.3, 0.4])


@pytest.mark.parametrize("unk", ["<unk>", "<UNK>"])
def test_mixture_with_both_unk_strings_sums_to_one(unk):
    models = [load_from_bytes(format_bigram_arpa(unk, "b")), load_from_bytes(format_bigram_arpa("<unk>", "<UNK>"))]
    for mixture in (models[0].mixed_with({models[1]: 0.5}), ngramlm.mix(models, [0.5, 0.5])):
        assert sorted(mixture.vocabulary()) == ["</s>", "<UNK>", "<s>", "<unk>", "a", "b"]
        assert (10 ** mixture.next_log10_probs(mixture.begin())).sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("file_name", FILE_NAMES)
@pytest.mark.parametrize("other_word", ["b", "<unk>"])
def test_unk_selects_listed_word(other_word, file_name):
    content = save_to_bytes(load_from_bytes(format_bigram_arpa(other_word, "<SPOKEN_NOISE>")), file_name)
    model = load_from_bytes(content, unk="<SPOKEN_NOISE>")
    assert model.info()["unk"] == "<SPOKEN_NOISE>"
    assert_probabilities(model, f"zebra a {other_word}", [0.2, 0.65, 0.1, 0.4])
    if file_name != "m.bin":
        assert_probabilities(load_from_bytes(save_to_bytes(model)), f"zebra a {other_word}", [0.2, 0.65, 0.1, 0.4])


@pytest.mark.parametrize("layout", ["probing-unspelled", "trie-unspelled"])
def test_unk_selects_word_without_word_strings(layout):
    path = ROOT / f"tests/data/kenlm/{layout}.bin"
    assert ngramlm.load(path, unk="oil").score("heat the zebra in") == ngramlm.load(path).score("heat the oil in")


def test_unk_selects_word_of_model_on_disk():
    Path("m.arpa").write_text(format_bigram_arpa("b", "NOISE"))
    with limit_memory(memory=50):
        content = save_to_bytes(ngramlm.load("m.arpa", unk="NOISE", memory="1G"))
    assert content == save_to_bytes(ngramlm.load("m.arpa", unk="NOISE"))


def test_commands_accept_unk_flag():
    Path("m.arpa").write_text(format_bigram_arpa("b", "NOISE"))
    expected = pytest.approx(math.log10(0.2 * 0.5 * 0.4), abs=1e-5)
    assert float(run_cli("query", "m.arpa", "--unk", "NOISE", stdin="zebra\n")[0].split()[0]) == expected
    for command in (["convert"], ["quantize"], ["prune", "--size", 9], ["mix", "m.arpa", "--weights", "0.5,0.5"]):
        run_cli(*command, "m.arpa", "--unk", "NOISE", "-o", "out.nlm")
        assert ngramlm.load("out.nlm").score("zebra") == expected
    assert "NOISE" in run_cli("info", "m.arpa", "--unk", "NOISE")[0]
    assert "does not list the word 'NOICE'" in run_cli("check", "m.arpa", "--unk", "NOICE")[1]


def test_kenlm_writer_rejects_unk_as_ordinary_word():
    with pytest.raises(ngramlm.UsageError, match="ordinary word"):
        save_to_bytes(load_from_bytes(format_bigram_arpa("<unk>", "NOISE"), unk="NOISE"), "m.bin")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("memory", [None, "1G"])
@pytest.mark.parametrize(("ngram", "header_counts"), [("a", ("1=5", "1=6")), ("b a", ("2=1", "2=2"))])
def test_duplicate_ngram_warns_only_if_values_differ(ngram, header_counts, memory):
    arpa = format_bigram_arpa("<unk>", "b").replace(*header_counts)
    (entry,) = [line for line in arpa.splitlines(keepends=True) if line.rstrip().split("\t")[1:2] == [ngram]]
    with limit_memory(memory=50):
        load_from_bytes(arpa.replace(entry, 2 * entry), memory=memory)
        with pytest.warns(ngramlm.NgramWarning, match=f"repeats 1 of .* such as '{ngram}'"):
            model = load_from_bytes(arpa.replace(entry, entry + entry.replace("-0.", "-2.", 1)), memory=memory)
        assert_probabilities(model, "a b a", [0.3, 0.2, 0.65, 0.4])
