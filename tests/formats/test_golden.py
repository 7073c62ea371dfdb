"""Backward compatibility with files written by earlier releases. Never regenerate those files."""

import itertools
import math

import pytest
import reference
from helpers import ROOT, save_to_bytes, to_reference

import ngramlm

GOLDEN_DIRECTORY = ROOT / "tests/data/golden"
WAV2VEC2_LABELS = GOLDEN_DIRECTORY / "alphabet.json"
TRAIN_LINES, TEST_LINES = (
    (ROOT / f"sample_corpora/fables.{split}.txt").read_text().lower().splitlines() for split in ("train", "test")
)
QUOTATION = "\u2018Don\u2019t,\u2019 he said"
TURKISH = "Irmak İzmir\u2019de"
TURKISH_VERSION_1, TURKISH_VERSION_2 = "irmak i\u0307zmir\u2019de", "\u0131rmak izmir'de"


def test_golden_counts_match_reference():
    header, *lines = save_to_bytes(ngramlm.count(counts=GOLDEN_DIRECTORY / "v1.counts.gz")).decode().splitlines()
    assert header == '# ngramlm {"lowercase": true}'
    assert {tuple(line.split()[:-1]): int(line.split()[-1]) for line in lines} == reference.count(TRAIN_LINES, 3)


@pytest.mark.parametrize("name", ["v1.plain.nlm", "v1.quantized.nlm"])
def test_golden_model_matches_reference(name):
    model, expected = ngramlm.load(GOLDEN_DIRECTORY / name), reference.KneserNey(TRAIN_LINES, 3)
    arpa = to_reference(model)
    assert ngramlm.check(GOLDEN_DIRECTORY / name).ok
    assert set(arpa.log_probs) == expected.kept
    codebooks = model.info().get("codebooks", {}).get("log_probs")
    for *context, word in expected.kept - {("<s>",)}:
        log_prob = math.log10(expected.probability(word, tuple(context)))
        if codebooks and context:
            log_prob = min((abs(centroid - log_prob), centroid) for centroid in codebooks[len(context) - 1])[1]
        assert arpa.log_probs[(*context, word)] == pytest.approx(log_prob, abs=1e-6)
    assert [model.score(line.upper()) for line in TEST_LINES] == pytest.approx(
        [arpa.score(line) for line in TEST_LINES], abs=1e-4
    )


# Each file is a bigram model of `text`. Its stored text options must still tokenize `text` into `tokens`.
@pytest.mark.parametrize("suffix", ["nlm", "arpa"])
@pytest.mark.parametrize(
    ("name", "text", "tokens"),
    [
        ("raw", "Am 3. Mai kam er. Ja, gut!", "am 3 . mai kam er . </s> ja , gut ! </s>"),
        ("ccnet", "Crème 12\tx", "creme 00x </s>"),
        ("space", "ab c", "a b | c </s>"),
        ("offset", "0 1 2", "d e f </s>"),
        ("uppercase", "Straße b", "STRASSE B </s>"),
        ("alphabet", QUOTATION, "DON'T HE SAID </s>"),
        ("raw-1-tr", TURKISH, f"{TURKISH_VERSION_1} </s>"),
        ("raw-2-tr", TURKISH, f"{TURKISH_VERSION_2} </s>"),
    ],
)
def test_golden_model_applies_stored_text_options(name, text, tokens, suffix):
    table = ngramlm.load(GOLDEN_DIRECTORY / f"{name}.{suffix}").token_scores([text])
    assert " ".join(table["word"]) == tokens
    sentences = [sentence.split() for sentence in tokens.split("</s>")[:-1]]
    expected = reference.KneserNey(list(map(" ".join, sentences)), 2)
    bigrams = [bigram for words in sentences for bigram in itertools.pairwise(["<s>", *words, "</s>"])]
    assert 10 ** table["log10_prob"] == pytest.approx(
        [expected.probability(word, (previous,)) for previous, word in bigrams], rel=1e-5
    )


def test_golden_model_retains_pruning_metadata():
    model = ngramlm.load(GOLDEN_DIRECTORY / "pruned.nlm")
    assert (sum(model.info()["ngrams"]), model.info()["pruning"]["size"]) == (400, 400)
    assert ngramlm.check(GOLDEN_DIRECTORY / "pruned.nlm").ok


@pytest.mark.parametrize(
    ("name", "options", "text", "sentences"),
    [
        ("0.2.0.bin", {}, "a b a c", ["a b a c"]),
        ("0.2.0.trie", {}, "a b a c", ["a b a c"]),
        ("raw.trie", {}, "Am 3. Mai kam er. Ja, gut!", ["am 3 . mai kam er .", "ja , gut !"]),
        ("required-space.bin", {"chars": True, "space": "<sp>"}, "ab c", ["a b <sp> c"]),
        ("uppercase.trie", {}, "Straße b", ["STRASSE B"]),
        ("alphabet.trie", {"alphabet": WAV2VEC2_LABELS}, QUOTATION, ["DON'T HE SAID"]),
        ("raw-1-tr.trie", {}, TURKISH, [TURKISH_VERSION_1]),
        ("raw-2-tr.trie", {}, TURKISH, [TURKISH_VERSION_2]),
    ],
)
def test_golden_kenlm_file_matches_reference(name, options, text, sentences):
    expected = reference.KneserNey(sentences, 2)
    bigrams = [bigram for line in sentences for bigram in itertools.pairwise(["<s>", *line.split(), "</s>"])]
    log10_prob = sum(math.log10(expected.probability(word, (previous,))) for previous, word in bigrams)
    assert ngramlm.load(GOLDEN_DIRECTORY / name, **options).score(text) == pytest.approx(log10_prob, abs=1e-5)
