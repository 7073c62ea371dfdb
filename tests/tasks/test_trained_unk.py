"""A trained `<unk>` has the total probability of all OOV words, so a single OOV word gets a fraction of it."""

import json
import math
from pathlib import Path

import pytest
from helpers import TEST, TRAIN, assert_sums_to_one, generate_zipf_lines, run_cli, to_reference

import ngramlm

OOV_LINE = "xqz vvv kkk zzz qqq"
IN_DOMAIN_LINES = generate_zipf_lines(40, seed=5)


def compute_annotations(model, lines, **options):
    model.filter(lines, "out", annotate="score", **options)
    return [float(line.split("\t")[-1]) for line in Path("out").read_text().splitlines()]


def compute_penalized_scores(arpa, line):
    oov_penalty = math.log10(arpa.unknown_word_share())
    words = [*line.split(), "</s>"]
    return [
        score + oov_penalty * (word not in arpa.vocabulary)
        for word, score in zip(words, arpa.token_scores(line), strict=True)
    ]


@pytest.fixture
def limited_vocab_model():
    return ngramlm.estimate(generate_zipf_lines(3000), vocab_size=30)


@pytest.mark.parametrize("wrap_model", [lambda model: model, lambda model: model.mixed_with({model: 0.5})])
def test_filter_penalizes_oov_as_rarest_vocabulary_word(limited_vocab_model, wrap_model):
    arpa, lines = to_reference(limited_vocab_model), [OOV_LINE, "w0 w1 w0", *IN_DOMAIN_LINES]
    expected = [10 ** (-sum(scores := compute_penalized_scores(arpa, line)) / len(scores)) for line in lines]
    assert compute_annotations(wrap_model(limited_vocab_model), lines) == pytest.approx(expected, rel=1e-4)
    assert expected[0] > expected[1]


def test_oov_penalty_applies_only_to_filter_with_trained_unk(limited_vocab_model):
    assert limited_vocab_model.scores([OOV_LINE]).log10_prob[0] == pytest.approx(
        to_reference(limited_vocab_model).score(OOV_LINE), abs=1e-5
    )
    default_model = ngramlm.estimate(TRAIN)
    assert compute_annotations(default_model, [OOV_LINE]) == pytest.approx(
        default_model.scores([OOV_LINE]).perplexity, rel=1e-9
    )


def test_moore_lewis_clamps_difference_of_in_domain_oov_at_zero():
    small_model, large_model = (
        ngramlm.estimate(generate_zipf_lines(30, seed=1)),
        ngramlm.estimate(generate_zipf_lines(5000, vocabulary=3000)),
    )
    in_domain_arpa, general_arpa = to_reference(small_model), to_reference(large_model)
    expected = []
    for line in [OOV_LINE, *IN_DOMAIN_LINES]:
        token_scores = zip(
            [*line.split(), "</s>"],
            compute_penalized_scores(in_domain_arpa, line),
            compute_penalized_scores(general_arpa, line),
            strict=True,
        )
        differences = [
            general_score - in_domain_score
            if word in in_domain_arpa.vocabulary
            else max(general_score - in_domain_score, 0)
            for word, in_domain_score, general_score in token_scores
        ]
        expected.append(sum(differences) / len(differences) * math.log2(10))
    assert compute_annotations(small_model, [OOV_LINE, *IN_DOMAIN_LINES], against=large_model) == pytest.approx(
        expected, abs=1e-4
    )


def test_moore_lewis_clamps_oov_difference_when_tokenization_differs():
    small_model = ngramlm.estimate(["a"], eos=False)
    large_model = ngramlm.estimate(generate_zipf_lines(5000), eos=False, normalize="nfkc")
    assert compute_annotations(small_model, ["xqz\u00a0vvv kkk", "zzz"], against=large_model) == [0, 0]


def test_filter_warns_once_on_high_oov_rate(recipes):
    errors = run_cli("filter", recipes, "--against", recipes, "--annotate", "d", stdin=f"{OOV_LINE}\n" * 50_000)[1]
    assert errors.count(f"<stdin>: 100% of the words are unknown to {recipes}") == 1


@pytest.mark.parametrize("options", [{"vocab_size": 10}, {"vocab_size": 10, "chars": True}])
def test_bits_per_character_includes_oov_character_cost(options):
    model, text = ngramlm.estimate(TRAIN, **options), [*TEST.read_text().splitlines(), "naïve"]
    tokens = [token for line in text for word in line.split() for token in (word if "chars" in options else [word])]
    oov_byte_count = sum(len(token.encode()) + 1 for token in tokens if token not in model.vocabulary())
    report = model.perplexity(text)
    bits = -report.log10_prob * math.log2(10) + 8 * oov_byte_count
    assert report.bits_per_character == pytest.approx(bits / sum(len(line) + 1 for line in text))
    assert report.bits_per_byte == pytest.approx(bits / sum(len(line.encode()) + 1 for line in text))
    assert report.cross_entropy_bits == pytest.approx(math.log2(report.perplexity))
    assert ngramlm.compare([model], text)[0].bits_per_character == report.bits_per_character


def test_mixture_caps_new_word_probability_at_rarest_unigram(limited_vocab_model):
    limited_vocab_model.save("big.nlm")
    ngramlm.estimate(["zebra"]).save("one.nlm")
    arpa = to_reference(limited_vocab_model)
    min_probability = min(arpa.probability(word, ()) for word in arpa.vocabulary)
    run_cli("mix", "big.nlm", "one.nlm", "--weights", "0.999999,0.000001", "-o", "mixed.arpa")
    assert_sums_to_one(to_reference(ngramlm.load("mixed.arpa")))
    for model in (["mixed.arpa"], ["big.nlm", "--with", "one.nlm=0.000001"]):
        record = json.loads(run_cli("query", *model, "--no-bos", "--no-eos", "--format", "json", stdin="zebra")[0])
        assert 10 ** record["log10_prob"] == pytest.approx(min_probability, rel=1e-3)


def test_add_k_with_uniform_unigrams_ranks_oov_text_last():
    oov_score, *in_domain_scores = compute_annotations(
        ngramlm.estimate(generate_zipf_lines(3000), vocab_size=30, smoothing="add-k"), [OOV_LINE, *IN_DOMAIN_LINES]
    )
    assert oov_score > max(in_domain_scores)
