"""`Model`: thread safety, immutability and consistency of the scoring methods."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import TEST, TRAIN, generate_zipf_lines, save_to_bytes

import ngramlm
from ngramlm import kenlm

LINES = TEST.read_text().splitlines()


def test_concurrent_calls_match_serial_calls():
    model = ngramlm.estimate(generate_zipf_lines(3000))

    def run_queries(seed):
        text = generate_zipf_lines(300, seed=seed)
        return (
            model.score(" ".join(text)),
            list(model.scores(text)[0]),
            model.generate(9, seed=seed),
            model.predict(text[0]),
        )

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run_queries, range(24))) == list(map(run_queries, range(24)))


@pytest.mark.parametrize(
    "line", ["", " the  pan ", "<s> the pan </s>", "the <s> pan", "the\rpan", "the pan\n", "<UNK> é"]
)
def test_score_matches_batch_scores(recipes, line):
    model = ngramlm.load(recipes)
    assert model.score(line) == pytest.approx(model.scores([line]).log10_prob[0], abs=1e-9)


@pytest.mark.parametrize("bits", [None, 4])
def test_kenlm_stateful_scores_match_full_scores(bits):
    estimated_model = ngramlm.estimate(TRAIN, 4, lowercase=True)
    (estimated_model.quantize(bits) if bits else estimated_model).save("m.nlm")
    model, state = kenlm.Model("m.nlm"), kenlm.State()
    for line in LINES:
        model.BeginSentenceWrite(state)
        word_scores = [tuple(model.BaseFullScore(state, word, state)) for word in [*line.upper().split(), "</s>"]]
        assert word_scores == list(model.full_scores(line))
        assert model.score(line.upper()) == pytest.approx(ngramlm.load("m.nlm").score(line), abs=1e-9)


def test_quantize_does_not_modify_source_model():
    model = ngramlm.estimate(TRAIN)
    original_bytes = save_to_bytes(model)
    model.quantize(2)
    assert save_to_bytes(model) == original_bytes


def test_mixture_reports_total_parameters_and_rejects_save():
    unigram, bigram = (ngramlm.estimate(["a b"], order, smoothing="witten-bell") for order in (1, 2))
    mixture = unigram.mixed_with({bigram: 0.5})
    # Each model lists <unk>, <s>, </s>, a and b; the bigram model adds 3 bigrams.
    assert repr(mixture) == "<ngramlm.Model with 5 words and 13 parameters>"
    assert ("a" in mixture, 7 in mixture) == (True, False)
    with pytest.raises(ngramlm.NgramError, match="a mixture exists only at scoring time"):
        mixture.save("mixture.nlm")
    with pytest.raises(ngramlm.UsageError, match="sum to at most 1"):
        unigram.mixed_with({bigram: 1.5})
