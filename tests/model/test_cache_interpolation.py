"""The cache model, compared with its formula."""

import json
import math
from pathlib import Path

import pytest
from helpers import TEST, corpora, run_cli, to_reference
from hypothesis import given
from hypothesis import strategies as st

import ngramlm


def compute_cache_scores(arpa, document, window, weight):
    scores, bigrams, previous = [], [], "</s>"
    for line in document:
        words = [*(word if word in arpa.vocabulary else "<unk>" for word in line.split()), "</s>"]
        for word, log_prob in zip(words, arpa.token_scores(line), strict=True):
            window_bigrams = [bigram for bigram in bigrams[-window:] if bigram[1] != "<unk>"]
            if window_bigrams:
                unigram_probability = sum(cached_word == word for _, cached_word in window_bigrams) / len(
                    window_bigrams
                )
                cache_probability = (window_bigrams.count((previous, word)) + 3 * unigram_probability) / (
                    sum(cached_context == previous for cached_context, _ in window_bigrams) + 3
                )
                log_prob = math.log10((1 - weight) * 10**log_prob + weight * cache_probability)
            scores.append(log_prob)
            bigrams.append((previous, word))
            previous = word
    return scores


@given(corpora, st.lists(corpora, min_size=1, max_size=3), st.integers(1, 30))
def test_cache_matches_formula_and_resets_per_file_and_document(corpus, documents, window):
    base_model = ngramlm.estimate(corpus, 2)
    model, arpa = base_model.with_cache(window, 0.3), to_reference(base_model)
    expected = [sum(compute_cache_scores(arpa, document, window, 0.3)) for document in documents]
    paths = [Path(f"{index}.txt") for index in range(len(documents))]
    for path, document in zip(paths, documents, strict=True):
        path.write_text("\n".join(document))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ngramlm.readers.block_reader.BLOCK_SIZE", 16)
        assert model.perplexity(paths).log10_prob == pytest.approx(sum(expected), abs=1e-3)
    records = [json.dumps({"text": "\n".join(document)}) for document in documents]
    assert list(model.scores(records, field="text").log10_prob) == pytest.approx(expected, abs=1e-3)
    next_log_probs = dict(model.predict(corpus[0], 99, allow_unk=True))
    assert sum(10**log_prob for log_prob in next_log_probs.values()) == pytest.approx(1, abs=1e-5)
    assert next_log_probs["</s>"] == pytest.approx(compute_cache_scores(arpa, corpus[:1], window, 0.3)[-1], abs=1e-5)


@pytest.mark.parametrize(("flags", "weight"), [([], 0.12), (["--cache-weight", 0.4], 0.4)])
def test_cache_weight_flag_sets_interpolation_weight(flags, weight, recipes):
    expected = sum(compute_cache_scores(to_reference(ngramlm.load(recipes)), TEST.read_text().splitlines(), 30, weight))
    report = json.loads(run_cli("perplexity", recipes, TEST, "--cache", 30, *flags, "--format", "json")[0])
    assert report["log10_prob"] == pytest.approx(expected, abs=1e-3)
    assert "requires --cache" in run_cli("perplexity", recipes, TEST, "--cache-weight", 0.4, status=2)[1]
