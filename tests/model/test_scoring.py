"""Scoring with back-off and cache models."""

import json
import re
from pathlib import Path

import pytest
from helpers import corpora, cutoffs, generate_zipf_lines, load_from_bytes, save_to_bytes, to_reference
from hypothesis import given
from hypothesis import strategies as st

import ngramlm


@given(corpora, corpora, st.integers(1, 6), cutoffs, st.booleans(), st.booleans())
def test_scores_match_reference_backoff(corpus, held_out, order, prune, bos, eos):
    # "a a a" keeps one word above every cutoff.
    model = ngramlm.estimate([*corpus, "a a a"], order, prune=prune[:order])
    arpa, text = to_reference(model), [*held_out, "zebra a", "", *corpus]
    expected = [arpa.score(line, bos, eos) for line in text]
    assert list(model.scores(text, bos=bos, eos=eos).log10_prob) == pytest.approx(expected, abs=1e-4)
    assert [model.score(line, bos=bos, eos=eos) for line in text] == pytest.approx(expected, abs=1e-4)


def test_token_scores_match_reference_in_long_sentence():
    corpus = [" ".join(generate_zipf_lines(2000, vocabulary=30))]
    model = ngramlm.estimate(corpus, 6)
    line = corpus[0][:20_000] + " ".join(generate_zipf_lines(500, vocabulary=30, seed=1))
    record = json.loads(b"".join(model.query([line], format="json", words=True)))
    scores = [word["log10_prob"] for word in record["words"]]
    assert scores == pytest.approx(to_reference(model).token_scores(line), abs=1e-5)


@pytest.mark.parametrize("has_missing_suffixes", [False, True])
@pytest.mark.parametrize("index_order", [2, 3, 4])
def test_scores_match_reference_with_and_without_hash_index(has_missing_suffixes, index_order, monkeypatch):
    model = ngramlm.estimate(generate_zipf_lines(1000), 4)
    if has_missing_suffixes:  # Remove bigrams that are suffixes of trigrams.
        lines = save_to_bytes(model).decode().split("\n")
        kept_lines = [line for line in lines if not re.search(r"\t\S+ w[1-5]\t", line)]
        kept_lines[2] = f"ngram 2={int(lines[2][8:]) - len(lines) + len(kept_lines)}"
        model = load_from_bytes("\n".join(kept_lines))
    arpa, text = to_reference(model), generate_zipf_lines(300, seed=1)
    expected = [arpa.score(line, True, True) for line in text]
    assert list(model.scores(text).log10_prob) == pytest.approx(expected, abs=1e-4)
    assert model._model._indexed_scorer is None

    model = load_from_bytes(save_to_bytes(model).decode())
    monkeypatch.setattr("ngramlm.trie._pairs.MAX_NODES", sum(model._model.sizes[:index_order]))
    assert list(model.scores(text * 10).log10_prob) == pytest.approx(expected * 10, abs=1e-4)
    assert model._model._indexed_scorer.search.index.order == index_order


def test_cache_model_scores_of_files_are_independent_of_thread_count(monkeypatch):
    monkeypatch.setattr("ngramlm.readers.block_reader.BLOCK_SIZE", 300)
    model = ngramlm.estimate(generate_zipf_lines(200)).with_cache(50)
    paths = [Path(str(i)) for i in range(30)]
    for i, path in enumerate(paths):
        path.write_text("\n".join(generate_zipf_lines(1 + 3 * i, seed=i)))
    expected = [score for path in paths for score in model.scores(path, jobs=1).log10_prob]
    assert model.scores(paths, jobs=4).log10_prob.tolist() == expected
