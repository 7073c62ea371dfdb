"""`generate` and `predict`, compared with a brute-force ranking of the vocabulary."""

import itertools
import json
import math
from collections import Counter

import pytest
from helpers import CASES, generate_zipf_lines, load_from_bytes, run_cli, save_to_bytes, to_reference

import ngramlm

CORPUS = [line.replace("w7", "<unk>") for line in generate_zipf_lines(600, vocabulary=60)]


def build_model_with_missing_suffixes():
    """Builds an unnormalized model with missing suffix n-grams and a back-off weight above 1."""
    lines = save_to_bytes(ngramlm.estimate(CORPUS, 3)).decode().split("\n")
    kept_lines = [line for line in lines if "\tw1 w" not in line or line.count("\t") == 1]
    text = "\n".join(line[: line.rindex("\t")] + "\t0.4" if "\tw0 w1\t" in line else line for line in kept_lines)
    bigram_count = sum(line.count(" ") == 1 and "\t" in line for line in kept_lines)
    return load_from_bytes(text.replace(lines[2], f"ngram 2={bigram_count}"))


MODEL_BUILDERS = {
    "kneser-ney": lambda: ngramlm.estimate(CORPUS, 4),
    "pruned-katz": lambda: ngramlm.estimate(CORPUS, 3, smoothing="katz", prune=[0, 1]),
    "quantized": lambda: ngramlm.estimate(CORPUS, 4).quantize(2),
    "missing-suffixes": build_model_with_missing_suffixes,
    "quantized-missing-suffixes": lambda: build_model_with_missing_suffixes().quantize(3),
}


@pytest.fixture(params=[*MODEL_BUILDERS, "dense"])
def model(request, monkeypatch):
    if request.param == "dense":
        monkeypatch.setattr("ngramlm.model.sampling.pool.TrieModel", ())  # Forces the dense sampler.
    return MODEL_BUILDERS.get(request.param, MODEL_BUILDERS["quantized"])()


def rank_next_words(arpa, context, allow_unk=False):
    history = tuple(
        ["<s>", *(word if word in arpa.vocabulary else "<unk>" for word in context.split())][1 - arpa.order :]
    )
    scored = [(word, arpa.log_prob(word, history)) for word in arpa.vocabulary if allow_unk or word != "<unk>"]
    return sorted(scored, key=lambda pair: -round(pair[1], 9))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"allow_unk": True, "temperature": 2},
        {"temperature": 0.5},
        {"top_k": 5},
        {"top_p": 0.8},
        {"top_p": 0.7, "temperature": 1.5},
        {"top_k": 9, "top_p": 0.9},
    ],
    ids=str,
)
@pytest.mark.parametrize("prompt", ["w0 w1", "w20 zebra"])
def test_sample_frequencies_pass_chi_square_test(model, prompt, options):
    top_words = rank_next_words(to_reference(model), prompt, options.get("allow_unk"))[: options.get("top_k")]
    weights = {word: 10 ** (log_prob / options.get("temperature", 1)) for word, log_prob in top_words}
    nucleus, min_mass = {}, options.get("top_p", 1) * sum(weights.values())
    for word, weight in weights.items():
        if sum(nucleus.values()) < min_mass:
            nucleus[word] = weight
    sample_count = 3000
    observed = Counter(
        [*line.split()[2:], "</s>"][0] for line in model.generate(sample_count, prompt=prompt, max_words=1, **options)
    )
    assert set(observed) <= set(nucleus)
    expected = {word: sample_count * weight / sum(nucleus.values()) for word, weight in nucleus.items()}
    bins = [(observed[word], expected_count) for word, expected_count in expected.items() if expected_count >= 5]
    bins.append(
        (
            sample_count - sum(count for count, _ in bins),
            sample_count - sum(expected_count for _, expected_count in bins),
        )
    )
    chi_square = sum(
        (count - expected_count) ** 2 / expected_count for count, expected_count in bins if expected_count > 1
    )
    # The bound is the chi-square quantile at 1 - 3e-5, by the Wilson-Hilferty approximation.
    degrees_of_freedom = len(bins) - 1
    assert (
        chi_square
        < degrees_of_freedom * (1 - 2 / (9 * degrees_of_freedom) + 4 * math.sqrt(2 / (9 * degrees_of_freedom))) ** 3
    )


def test_sentence_frequencies_match_sentence_probabilities():
    model = ngramlm.estimate(["a b", "a", "b a b", "b b a"], 3)
    observed = Counter(model.generate(50_000, allow_unk=True))
    for sentence in ("", "a b", "b a b", "a a a", "b <unk>"):
        expected_count = 50_000 * 10 ** model.score(sentence)
        assert abs(observed[sentence] - expected_count) < 4 * math.sqrt(expected_count)


def test_zero_temperature_selects_argmax_word(model):
    arpa, words = to_reference(model), ["w3"]
    while len(words) < 7 and (word := rank_next_words(arpa, " ".join(words))[0][0]) != "</s>":
        words.append(word)
    for temperature in (0, 1e-9):
        assert model.generate(prompt="w3", temperature=temperature, max_words=6)[0].split()[:2] == words[:2]
    assert model.generate(prompt="w3", temperature=0, max_words=6) == [" ".join(words)]


def test_generate_depends_on_seed_but_not_on_jobs(model):
    text = model.generate(200, seed=5, jobs=1)
    assert model.generate(300, seed=5, jobs=3)[:200] == text != model.generate(200, seed=6)
    assert not {"<s>", "</s>", "<unk>"} & set(" ".join(text).split())


@pytest.mark.parametrize(
    "path", [*sorted((CASES / "accept").iterdir()), CASES / "refuse/no-eos.arpa"], ids=lambda path: path.stem
)
def test_generate_terminates_on_edge_case_arpa_files(path):
    sentences = ngramlm.load(path).generate(50, max_words=30)
    assert len(sentences) == 50
    assert all(len(line.split()) <= 30 and "<s>" not in line for line in sentences)


@pytest.mark.parametrize("top", [1, 10, 1000])
def test_predict_matches_brute_force_ranking(model, top):
    arpa = to_reference(model)
    for context in ["", "zebra", *CORPUS[:30], *generate_zipf_lines(30, 60, seed=3)]:
        expected = rank_next_words(arpa, context)
        actual = model.predict(context, top)
        assert [log_prob for _, log_prob in actual] == pytest.approx(
            [log_prob for _, log_prob in expected[:top]], abs=1e-5
        )
        assert dict(actual) == pytest.approx({word: dict(expected)[word] for word, _ in actual}, abs=1e-5)
        assert len(dict(actual)) == len(actual)


@pytest.mark.parametrize("prefix", ["w", "w1", "w12", "x", ""])
def test_predict_completes_prefix(model, prefix):
    expected = [pair for pair in rank_next_words(to_reference(model), "w0 w1") if pair[0].startswith(prefix)][:4]
    actual = model.predict(f"w0 w1 {prefix}", 4, prefix=True)
    assert all(word.startswith(prefix) for word, _ in actual)
    assert [log_prob for _, log_prob in actual] == pytest.approx([log_prob for _, log_prob in expected], abs=1e-5)


@pytest.mark.parametrize("options", [{"lowercase": True}, {"lowercase": True, "raw": True}, {"normalize": "ccnet"}])
def test_prefix_with_capital_sigma_matches_final_and_medial_sigma(options):
    model = ngramlm.estimate(["προς προσοχη προτου"], **options)

    def get_completions(prefix):
        return {word for word, _ in model.predict(prefix, prefix=True)}

    assert get_completions("ΠΡΟΣ") == {"προς", "προσοχη"}
    assert (get_completions("προς"), get_completions("προσ")) == ({"προς"}, {"προσοχη"})


def test_generate_and_predict_commands_match_api(recipes):
    model = ngramlm.load(recipes)
    assert run_cli("generate", recipes, "--sentences", 9, "--seed", 3)[0].splitlines() == model.generate(9, seed=3)
    assert len({run_cli("generate", recipes, "--sentences", 9, "--seed", "random")[0] for _ in range(2)}) == 2
    predictions = model.predict("heat the", 2)
    assert (
        run_cli("predict", recipes, "--top", 2, stdin="heat the\n")[0]
        == "\t".join(f"{word} {log_prob:.6f}" for word, log_prob in predictions) + "\n"
    )
    record = json.loads(run_cli("predict", recipes, "--prefix", "--ids", "--format", "json", stdin="u heat the ov")[0])
    assert (record["id"], [item["word"] for item in record["next"]]) == ("u", ["oven", "over"])


@pytest.mark.parametrize("bits", [None, 8])
def test_prefix_completion_matches_filtered_ranking_for_large_vocabulary(bits):
    model = ngramlm.estimate(generate_zipf_lines(20_000, 3000))
    model = model.quantize(bits) if bits else model
    for context, prefix in itertools.product(["", "w0", "w1 w0", "w900"], ["w", "w1", "w2", "w10", "w299", "x"]):
        expected = [pair for pair in model.predict(context, 3000) if pair[0].startswith(prefix)]
        assert model.predict(f"{context} {prefix}", 20, prefix=True) == expected[:20]


def test_generate_rejects_prompt_with_lone_surrogate(model):
    with pytest.raises(ngramlm.UsageError, match="`prompt` is not valid UTF-8"):
        model.generate(prompt="caf\udce9")
