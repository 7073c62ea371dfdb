"""Pickling of `Model`."""

import multiprocessing
import pickle

import pytest
import reference
from helpers import ROOT, TEST, TRAIN

import ngramlm
from ngramlm import kenlm

GOLDEN = ROOT / "tests/data/golden"
LINES = TEST.read_text().splitlines()


def test_loaded_model_pickles_by_path(recipes):
    model = ngramlm.load(recipes, lowercase=True)
    assert len(pickle.dumps(model)) < 500
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(model.score, [line.upper() for line in LINES]) == list(map(model.score, LINES))


def test_in_memory_and_mixture_models_survive_pickle_round_trip(recipes):
    quantized_model = ngramlm.estimate(TRAIN, 2).quantize(3)
    for model in (quantized_model, quantized_model.mixed_with({ngramlm.load(recipes): 0.5}).with_cache(9)):
        assert pickle.loads(pickle.dumps(model)).perplexity(TEST) == model.perplexity(TEST)


def test_unpickle_rejects_modified_model_file():
    ngramlm.estimate(["a"]).save("m.nlm")
    pickled = pickle.dumps(ngramlm.load("m.nlm"))
    ngramlm.estimate(["b"]).save("m.nlm")
    with pytest.raises(ngramlm.InputError, match="has changed"):
        pickle.loads(pickled)


@pytest.mark.parametrize("name", ["m.arpa", "m.nlm"])
def test_unpickle_rejects_modified_file_of_mixture_and_kenlm_models(name):
    ngramlm.estimate(["a b"]).save(name)
    models = [ngramlm.load(name), ngramlm.estimate(["a c"]).mixed_with({name: 0.5}).with_cache(3), kenlm.Model(name)]
    pickles = list(map(pickle.dumps, models))
    assert [pickle.loads(pickled).score("a b") for pickled in pickles] == [model.score("a b") for model in models]
    ngramlm.estimate(["b a"]).save(name)
    for pickled in pickles:
        with pytest.raises((ngramlm.InputError, OSError), match="has changed since"):
            pickle.loads(pickled)


# ngramlm 0.2.0 wrote the golden pickles, which refer to private functions by module and name. Never regenerate them.
def test_in_memory_model_pickled_by_0_2_0_matches_reference():
    model = pickle.loads((GOLDEN / "0.2.0.in-memory.pickle").read_bytes())
    reference_model = reference.KneserNey(["a b c", "a b", "b a c a"], 2)
    bigrams = [("<s>", "a"), ("a", "c"), ("c", "b"), ("b", "</s>")]
    expected = [reference_model.probability(word, (context,)) for context, word in bigrams]
    assert 10 ** model.token_scores(["A c B"])["log10_prob"] == pytest.approx(expected, rel=1e-5)


def test_path_based_mixture_with_cache_pickled_by_0_2_0_matches_reference(monkeypatch):
    """The pickle is `load("v1.plain.nlm").mixed_with({unigram_model: 0.25}).with_cache(3, 0.3)`."""
    monkeypatch.chdir(GOLDEN)  # The absolute model path was edited to a relative one, which protocol 0 allows.
    model = pickle.loads((GOLDEN / "0.2.0.path-mixture-cache.pickle").read_bytes())
    train_lines = (ROOT / "sample_corpora/fables.train.txt").read_text().lower().splitlines()
    trigram_model, unigram_model = (reference.KneserNey(train_lines, order) for order in (3, 1))
    tokens = ("<s>", "the", "heron", "and", "the", "</s>")
    expected = [
        0.75 * trigram_model.probability(word, tokens[:index][-2:]) + 0.25 * unigram_model.probability(word, ())
        for index, word in enumerate(tokens[1:], 1)
    ]
    # The cache is empty at the first token. Its only hit is the second "the", which is 1 of the 3 cached words.
    for index, cache_probability in enumerate([0, 0, 1 / 3, 0], 1):
        expected[index] = 0.7 * expected[index] + 0.3 * cache_probability
    assert 10 ** model.token_scores(["The heron and the"])["log10_prob"] == pytest.approx(expected, rel=1e-5)
