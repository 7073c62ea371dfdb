"""The flags of the `ngram` shim that transform a model, and `change-lm-vocab`."""

import math
from pathlib import Path

import pytest
import reference_pruning as expected
from helpers import assert_sums_to_one, generate_zipf_lines, save_to_bytes
from reference import Arpa
from reference_pruning import assert_same_model

import ngramlm
from ngramlm.shims.main import invoke

# No context lists all of these, which would leave its back-off undefined.
WORDS = ["w0", "w1", "w3", "w4", "w7", "w9", "w11", "w12", "w13", "w15", "w16", "w17"]


@pytest.fixture(scope="module")
def contents():
    def estimate(seed, size, order, **options):
        lines = [*generate_zipf_lines(60, size, seed), *["<unk> w0"] * (not options.get("closed_vocab"))]
        return save_to_bytes(ngramlm.estimate(lines, order, **options), options_line=False).decode()

    return {
        "a": estimate(0, 25, 3),
        "b": estimate(1, 40, 2, smoothing="witten-bell"),
        "closed": estimate(2, 30, 4, closed_vocab=True),
    }


@pytest.fixture
def models(contents):
    """Writes the models and a word list, and returns the models by file name."""
    for name, content in contents.items():
        Path(name).write_text(content)
    Path("words").write_text("\n".join([*WORDS, "new1", "new2"]))
    return {name: Arpa(content) for name, content in contents.items()}


@pytest.fixture
def transform(models, capfd):
    """Returns a function that runs a shim with `-write-lm -`, and returns the model."""

    def run(flags, program="ngram"):
        status = invoke(program, [*flags.split(), "-write-lm", "-"])
        output, errors = capfd.readouterr()
        assert (status, errors) == (0, "")
        return Arpa(output)

    return run


def write_arpa(name, probabilities):
    """Writes a bigram model of `probabilities`, by n-gram string, with back-off weights of 1."""
    entries = [[f"{math.log10(p)}\t{g}\n" for g, p in probabilities.items() if g.count(" ") == n] for n in (0, 1)]
    header = "".join(f"ngram {n}={len(lines)}\n" for n, lines in enumerate(entries, 1))
    sections = "".join(f"\n\\{n}-grams:\n{''.join(lines)}" for n, lines in enumerate(entries, 1))
    Path(name).write_text(f"\\data\\\n{header}{sections}\n\\end\\\n")


def test_order_defaults_to_three(models, transform):
    log_probs = models["closed"].log_probs
    assert transform("-lm closed").log_probs.keys() == {ngram for ngram in log_probs if len(ngram) <= 3}
    assert_same_model(transform("-lm closed -order 5"), models["closed"])


@pytest.mark.parametrize(
    ("listed_unk", "flags", "oov_count"),
    [("<UNK>", "-map-unk <UNK>", 0), ("<UNK>", "", 1), ("[x]", "-map-unk [x]", 0), ("<unk>", "-map-unk [x]", 1)],
)
def test_only_the_word_of_map_unk_is_the_unknown_word(contents, transform, capfd, listed_unk, flags, oov_count):
    Path("model").write_text(content := contents["a"].replace("<unk>", listed_unk))
    assert_same_model(transform(f"-lm model -unk {flags}"), Arpa(content))
    Path("text").write_text(f"w0 {listed_unk} absent\n")
    assert invoke("ngram", f"-lm model -ppl text -unk {flags}".split()) == 0
    words = capfd.readouterr().out.split()
    assert int(words[words.index("OOVs") - 1]) + int(words[words.index("zeroprobs,") - 1]) == oov_count


@pytest.mark.parametrize(
    ("flags", "min_order", "history"), [("", 2, None), ("-minprune 3", 3, None), ("-prune-history-lm b", 2, "b")]
)
def test_prune_matches_reference(models, transform, flags, min_order, history):
    pruned = expected.prune_by_threshold(models["closed"], 3e-4, min_order, models.get(history))
    assert_same_model(transform(f"-lm closed -order 4 -prune 3e-4 {flags}"), pruned)


@pytest.mark.parametrize("min_order", [2, 3])
def test_prune_lowprobs_matches_reference(models, transform, min_order):
    ngramlm.estimate(generate_zipf_lines(200, 60), smoothing="katz").save("katz")
    source = transform("-lm katz -mix-lm a")
    assert {len(ngram) for ngram in expected.find_low_ngrams(source)} == {2, 3}
    pruned = transform(f"-lm katz -mix-lm a -prune-lowprobs -minprune {min_order}")
    assert_same_model(pruned, expected.prune_low_probabilities(source, min_order), 1e-4)
    assert all(len(ngram) < min_order for ngram in expected.find_low_ngrams(pruned))


@pytest.mark.parametrize(
    ("flags", "weights"),
    [
        ("-lm a -mix-lm b", {"a": 0.5, "b": 0.5}),
        ("-lm closed -lambda 0.6 -mix-lm a -mix-lm2 b -mix-lambda2 0.1", {"closed": 0.6, "a": 0.3, "b": 0.1}),
        ("-read-mix-lms -lm list", {"a": 0.25, "closed": 0.75}),
    ],
)
def test_static_mixture_matches_reference(models, transform, flags, weights):
    Path("list").write_text("a -weight 1 -order 3\n\nclosed -weight 3\n")
    mixed = transform(f"{flags} -order 4")
    assert_same_model(mixed, expected.mix_statically([models[name] for name in weights], weights.values()))
    assert_sums_to_one(mixed)


def test_renorm_changes_only_backoffs(transform):
    write_arpa("model", {"</s>": 0.5, "x": 0.3, "y": 0.19995, "x y": 0.6})
    arpa = transform("-lm model -renorm")
    assert arpa.log_probs["y",] == pytest.approx(math.log10(0.19995), abs=1e-6)
    assert arpa.backoffs["x",] == pytest.approx(math.log10(0.4 / 0.8), abs=1e-6)


def test_limit_vocab_keeps_values_and_adds_no_word(models, transform):
    log_probs = expected.select_words(models["a"], [*WORDS, "<unk>"]) | {("<s>",): -math.inf}
    assert transform("-lm a -vocab words -limit-vocab").log_probs == pytest.approx(log_probs, abs=1e-6)


def test_renorm_gives_missing_mass_to_new_words(models, transform):
    changed = expected.change_vocabulary(models["closed"], WORDS, ["new1", "new2"])
    assert_same_model(transform("-lm closed -order 4 -vocab words -limit-vocab -renorm"), changed)


def test_vocab_word_without_probability_is_a_zeroprob(models, capfd):
    Path("text").write_text("new1 absent w0\n")
    assert invoke("ngram", ["-lm", "closed", "-vocab", "words", "-ppl", "text"]) == 0
    assert "3 words, 1 OOVs\n1 zeroprobs" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-order 3", "-lm is required"),
        ("-lm a -order 0", "-order: expected an integer of at least 1"),
        ("-lm a -prune nan", "-prune: expected a number of at least 0"),
        ("-lm a -limit-vocab", "-limit-vocab requires -vocab"),
        ("-lm a -mix-lm b -lambda 1.5", "sums to 1.5"),
        ("-lm a -mix-lm b -mix-lambda3 0.1", "-mix-lambda3 requires -mix-lm3"),
        ("-lm list -read-mix-lms", "list:2: ngramlm does not implement the option -classes"),
    ],
)
def test_invalid_flags_are_rejected(models, capfd, flags, message):
    Path("list").write_text("a\nb -classes c\n")
    assert invoke("ngram", flags.split()) != 0
    assert message in capfd.readouterr().err


@pytest.mark.parametrize("flags", ["", "-subset"])
@pytest.mark.parametrize("unk_words", [[], ["<unk>"]])
def test_change_lm_vocab_matches_reference(models, transform, flags, unk_words):
    Path("words").write_text("\n".join([*WORDS, "new1", "new2", *unk_words]))
    changed = transform(f"-lm a -vocab words -unk {flags}", "change-lm-vocab")
    new_words = [word for word in [*WORDS, "new1", "new2"] if not flags and word not in models["a"].vocabulary]
    assert_same_model(changed, expected.change_vocabulary(models["a"], WORDS + unk_words, new_words))
    assert_sums_to_one(changed)


def test_change_lm_vocab_gives_new_words_a_probability_if_none_is_removed(transform):
    write_arpa("model", {"</s>": 0.75, "x": 0.25, "x x": 0.5})
    Path("words").write_text("x\ny\n<unk>\n")
    arpa = transform("-lm model -vocab words -unk", "change-lm-vocab")
    assert [arpa.probability(word, ()) for word in ("x", "y", "<unk>")] == pytest.approx([0.25 / 1.5] * 3, rel=1e-5)


def test_change_lm_vocab_with_kaldi_flags_ignores_case(contents, models, transform):
    Path("upper").write_text(contents["closed"].replace("w", "W"))
    Path("words").write_text("<eps> 0\n#0 1\n" + "\n".join(WORDS).replace("w1", "W1"))
    changed = transform("-lm upper -vocab words -subset -prune-lowprobs -unk -tolower -order 4", "change-lm-vocab")
    assert_same_model(changed, expected.prune_low_probabilities(expected.change_vocabulary(models["closed"], WORDS)))


def test_tolower_merges_variants_by_context_probability(transform):
    write_arpa("model", {"</s>": 0.4, "X": 0.1, "x": 0.3, "y": 0.2, "X y": 0.8, "x y": 0.4, "y X": 0.1, "y x": 0.2})
    Path("words").write_text("x\ny\n")
    arpa = transform("-lm model -vocab words -tolower", "change-lm-vocab")
    probabilities = [arpa.probability("x", ()), arpa.probability("y", ("x",)), arpa.probability("x", ("y",))]
    assert probabilities == pytest.approx([0.4, 0.25 * 0.8 + 0.75 * 0.4, 0.3], rel=1e-5)
    assert_sums_to_one(arpa)


def test_change_lm_vocab_rescales_context_that_lists_every_remaining_word(models, transform):
    Path("words").write_text("w0\nw1\n")
    changed = transform("-lm closed -vocab words -prune-lowprobs", "change-lm-vocab")
    assert {("w0", "w0"), ("w0", "w1"), ("w0", "</s>")} <= changed.log_probs.keys()
    assert_sums_to_one(changed)
