"""The batched decoder API: `begin`, `advance`, `next_log10_probs` and `word_ids`."""

import itertools
import pickle

import numpy as np
import pytest
from helpers import (
    CASES,
    ROOT,
    assert_document_steps_equal_scores,
    assert_steps_equal_scores,
    generate_zipf_lines,
    load_from_bytes,
    save_to_bytes,
)

import ngramlm

TRAIN_LINES, TEST_LINES = (
    generate_zipf_lines(300, 25),
    [line for line in generate_zipf_lines(400, 30, seed=1) if line.count(" ") == 7],
)


def estimate_model(order=4, **options):
    return ngramlm.estimate(TRAIN_LINES, order, **options)


MODEL_BUILDERS = {
    "kneser-ney": estimate_model,
    "unigram": lambda: estimate_model(1),
    "katz": lambda: estimate_model(smoothing="katz", prune=[0, 0, 1]),
    "mle": lambda: estimate_model(smoothing="mle"),
    "closed-vocab": lambda: estimate_model(closed_vocab=True),
    "no-bos-eos": lambda: estimate_model(bos=False, eos=False),
    "pruned": lambda: estimate_model().prune(size=200),
    "quantized": lambda: estimate_model().quantize(4),
    "probing": lambda: load_from_bytes(save_to_bytes(estimate_model(), "m.bin")),
    "trie": lambda: load_from_bytes(save_to_bytes(estimate_model(), "m.trie")),
    "mixture": lambda: estimate_model().mixed_with(
        {ngramlm.estimate(generate_zipf_lines(99, 28, seed=2), 2, min_count=3): 0.3}
    ),
    "cache": lambda: estimate_model().mixed_with({estimate_model(2): 0.5}).with_cache(3),
}


@pytest.mark.parametrize("bos", [True, False])
@pytest.mark.parametrize("model_type", MODEL_BUILDERS)
def test_advance_matches_token_scores(model_type, bos):
    assert_steps_equal_scores(MODEL_BUILDERS[model_type](), TEST_LINES, bos)


@pytest.mark.parametrize(
    "path",
    [*sorted((CASES / "accept").iterdir()), ROOT / "tests/data/kenlm/trie.bin", ROOT / "tests/data/kenlm/probing.bin"],
    ids=lambda path: path.name,
)
def test_advance_matches_token_scores_for_third_party_models(path):
    model = ngramlm.load(path)
    words = [word for word in model.vocabulary() if word.isalnum()][:4]
    assert_steps_equal_scores(model, list(map(" ".join, itertools.product([*words, "zebra"], repeat=3))))


@pytest.mark.parametrize("model_type", ["kneser-ney", "pruned", "quantized", "probing", "mixture"])
def test_states_are_equal_iff_next_word_distributions_are_equal(model_type):
    model = MODEL_BUILDERS[model_type]()
    states, ids = model.begin(), model.word_ids(["w0", "w1", "w9", "w20", "zebra"])
    for _ in range(5):  # 5**5 states exceed one lookup batch.
        states = model.advance(np.repeat(states, len(ids)), np.tile(ids, len(states)))[1]
    unique_states, first_indexes, inverse = np.unique(states, return_index=True, return_inverse=True)
    rows = model.next_log10_probs(states)
    assert (rows == rows[first_indexes][inverse]).all()
    assert len(unique_states) == len(np.unique(rows, axis=0)) < 5**3
    indexes = np.array([7, 7, 0, 3000])
    assert (model.next_log10_probs(pickle.loads(pickle.dumps(states))[indexes]) == rows[indexes]).all()
    assert (model.next_log10_probs(states[::500]) == rows[::500]).all()


@pytest.mark.parametrize("model_type", ["kneser-ney", "mixture", "cache"])
def test_advance_preserves_document_context_across_sentences(model_type):
    assert_document_steps_equal_scores(MODEL_BUILDERS[model_type](), TEST_LINES)


def test_word_ids_applies_text_options_and_maps_oov_words():
    model = ngramlm.estimate(["The pan"], lowercase=True)
    words = model.vocabulary()
    ids = model.word_ids(["THE", "</s>", "zebra", "", "the pan", "the\npan", "\ud800"])
    assert [words[word_id] for word_id in ids] == ["the", "</s>", *["<unk>"] * 5]
    closed_vocab_model = ngramlm.estimate(["a"], closed_vocab=True)
    assert closed_vocab_model.word_ids(["a", "zebra"]).tolist() == [closed_vocab_model.vocabulary().index("a"), -1]


@pytest.mark.parametrize("model_type", ["kneser-ney", "probing", "cache"])
def test_advance_accepts_empty_batch_and_resets_state_on_bos(model_type):
    model = MODEL_BUILDERS[model_type]()
    log_probs, states = model.advance(model.begin(0), [])
    assert (len(log_probs), model.next_log10_probs(states).shape) == (0, (0, len(model.vocabulary())))
    log_probs, states = model.advance(model.begin(bos=False), model.word_ids(["<s>"]))
    assert (log_probs[0], states[0]) == (-np.inf, model.begin()[0])


def test_decoder_api_rejects_invalid_ids_and_states():
    model = estimate_model()
    states = model.begin(2)
    for ids in ([3], [3, -1], [3, 10**6], [3.0, 4.0], ["w0", "w1"], [[3, 4]]):
        with pytest.raises(ngramlm.UsageError, match="`ids` must"):
            model.advance(states, ids)
    with pytest.raises(ngramlm.UsageError, match="belong to another model"):
        estimate_model(smoothing="katz").next_log10_probs(states)
    with pytest.raises(ngramlm.UsageError, match="array of states"):
        model.next_log10_probs(states[0])


@pytest.mark.parametrize("model_type", ["kneser-ney", "quantized", "probing"])
def test_corrupt_states_cause_no_out_of_bounds_read(model_type):
    model = MODEL_BUILDERS[model_type]()
    states = model.begin(200)
    states.view(np.int64)[:] = np.random.default_rng(0).choice([-(2**62), -2, 5, 300, 2**31, 2**62], states.nbytes // 8)
    assert not (model.advance(states, np.full(200, 3))[0] > 50).any()
    assert model.next_log10_probs(states).shape[0] == 200
