"""Static and dynamic linear interpolation of models."""

import json
import math

import pytest
from helpers import ROOT, TEST, TRAIN, assert_sums_to_one, corpora, generate_zipf_lines, run_cli, to_reference
from hypothesis import given
from hypothesis import strategies as st

import ngramlm


def compute_mixture_probability(arpas, weights, word, context):
    """Returns the interpolated p(word | context) over the union vocabulary.

    Each component splits its <unk> mass evenly among <unk> and its OOV words. An OOV word's unigram probability is
    capped at that of the component's rarest word.
    """
    union_vocabulary = {word for arpa in arpas for word in arpa.vocabulary}
    total = 0
    for arpa, weight in zip(arpas, weights, strict=True):
        *history, mapped_word = (w if w in arpa.vocabulary or w == "<s>" else "<unk>" for w in (*context, word))
        oov_count = len(union_vocabulary) - len(arpa.vocabulary)
        oov_fraction = min(1 / (oov_count + 1), arpa.unknown_word_share())
        fraction = 1 - oov_count * oov_fraction if word == "<unk>" else oov_fraction if mapped_word == "<unk>" else 1
        total += weight * arpa.probability(mapped_word, tuple(history)) * fraction
    return total


@given(st.lists(st.tuples(corpora, st.integers(1, 4), st.booleans()), min_size=1, max_size=3), corpora)
def test_static_and_dynamic_mixtures_match_formula(configs, text):
    models = [ngramlm.estimate([*corpus, f"unique{order}"], order) for corpus, order, _ in configs]
    models = [model.prune(0.01) if config[2] else model for model, config in zip(models, configs, strict=True)]
    weights = [[1], [0.7, 0.3], [0.2, 0.5, 0.3]][len(models) - 1]
    arpas, merged = [to_reference(model) for model in models], to_reference(ngramlm.mix(models, weights))
    assert set(merged.log_probs) == {ngram for arpa in arpas for ngram in arpa.log_probs}
    assert_sums_to_one(merged)
    for *context, word in merged.log_probs:
        if not all((*context, other) in merged.log_probs for other in merged.vocabulary) or not context:
            expected = compute_mixture_probability(arpas, weights, word, context)
            assert merged.probability(word, tuple(context)) == pytest.approx(expected, rel=2e-5)

    dynamic_mixture = models[0].mixed_with(dict(zip(models[1:], weights[1:], strict=True)))
    for line in [*text[:3], "unique1 unique2 unique3"]:
        tokens = ["<s>", *(word if word in merged.vocabulary else "<unk>" for word in line.split()), "</s>"]
        probabilities = [
            compute_mixture_probability(arpas, weights, tokens[position], tokens[:position])
            for position in range(1, len(tokens))
        ]
        assert dynamic_mixture.score(line) == pytest.approx(sum(map(math.log10, probabilities)), abs=1e-4)
        next_log_probs = dict(dynamic_mixture.predict(line, 99, allow_unk=True))
        assert sum(10**log_prob for log_prob in next_log_probs.values()) == pytest.approx(1, abs=1e-5)
        assert 10 ** next_log_probs["</s>"] == pytest.approx(probabilities[-1], rel=1e-4)


def test_fitted_weights_are_local_optimum():
    models = [ngramlm.estimate(generate_zipf_lines(200, seed=seed), order) for seed, order in [(1, 1), (2, 2), (3, 3)]]
    text = generate_zipf_lines(100, seed=9) + generate_zipf_lines(200, seed=3)[:30]

    def compute_perplexity(second_weight, third_weight):
        return models[0].mixed_with({models[1]: second_weight, models[2]: third_weight}).perplexity(text).perplexity

    _, second_weight, third_weight = ngramlm.fit_weights(models, text)
    deltas = [(0.01, 0), (-0.01, 0), (0, 0.01), (0, -0.01)]
    assert all(
        compute_perplexity(second_weight, third_weight)
        < compute_perplexity(second_weight + second_delta, third_weight + third_delta)
        for second_delta, third_delta in deltas
    )


def test_mix_rejects_different_text_options():
    with pytest.raises(ngramlm.NgramError, match="different text options"):
        ngramlm.mix([ngramlm.estimate(["a"]), ngramlm.estimate(["a"], lowercase=True)], [0.5, 0.5])


def test_mix_command_and_with_flag_match_api(recipes):
    ngramlm.estimate(ROOT / "sample_corpora/fables.train.txt", 2).quantize().save("fables.nlm")
    weights = json.loads(run_cli("mix", recipes, "fables.nlm", "--tune", TEST, "--weights-only", "--format", "json")[0])
    assert weights["weights"][0] > 0.9
    arpa, report = run_cli("mix", recipes, "fables.nlm", "--weights", "0.75,0.25")
    assert (arpa.startswith("\\data\\"), report.split()) == (True, ["weights", "0.75,0.25"])
    dynamic_mixture = ngramlm.load(recipes).mixed_with({ngramlm.load("fables.nlm"): 0.25})
    assert (
        run_cli("perplexity", recipes, TEST, "--with", "fables.nlm=0.25")[0] == f"{dynamic_mixture.perplexity(TEST)}\n"
    )
    assert run_cli("generate", recipes, "--with", "fables.nlm=0.25")[0].splitlines() == dynamic_mixture.generate()
    for invalid_flags in (["--weights", "1"], ["--weights", "0.9,0.9"], []):
        run_cli("mix", recipes, "fables.nlm", *invalid_flags, status=2)


def test_mix_and_prune_warn_about_unnormalized_input(recipes):
    ngramlm.estimate(TRAIN, smoothing="stupid-backoff").save("stupid.arpa")
    warning = "ngramlm: warning: stupid.arpa: model 2 does not sum to 1, so mixing also rescales its probabilities\n"
    assert run_cli("mix", recipes, "stupid.arpa", "--weights", ".5,.5", "-o", "m.nlm")[1] == warning
    assert run_cli("mix", recipes, recipes, "--weights", ".5,.5", "-o", "m.nlm")[1] == ""
    assert "so pruning also rescales" in run_cli("prune", "stupid.arpa", "--size", 400)[1]


def test_mix_error_lists_different_text_options_as_flags(recipes):
    ngramlm.estimate(TRAIN, lowercase=True, eos=False).save("lower.nlm")
    error = run_cli("mix", recipes, "lower.nlm", "--weights", ".5,.5", status=1)[1]
    assert error.endswith("cannot be mixed: model 1 has none; model 2 has --no-eos, --lowercase\n")


def test_mix_rejects_dict_of_models(recipes):
    with pytest.raises(TypeError, match="`models` must be a list"):
        ngramlm.mix({recipes: 1.0}, [1.0])
