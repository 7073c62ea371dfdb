"""Compatibility of saved models with third-party decoders."""

import math
import subprocess
import sys
from pathlib import Path

import kenlm_calls as calls
import numpy as np
import pocketsphinx
import pytest
import reference
from helpers import CASES, ROOT, TEST, TRAIN, run_recipe

import ngramlm

LINES = TEST.read_text().splitlines()
MODELS = {
    "kneser-ney": lambda: ngramlm.estimate(TRAIN, 4),
    "pruned katz with a header line": lambda: ngramlm.estimate(
        TRAIN, smoothing="katz", prune=[0, 0, 1], lowercase=True
    ),
    "add-k": lambda: ngramlm.estimate(TRAIN, 2, smoothing="add-k", min_count=2),
    "quantized": lambda: ngramlm.estimate(TRAIN).quantize(4),
}


@pytest.fixture(params=MODELS)
def model(request):
    estimated_model = MODELS[request.param]()
    estimated_model.save("m.arpa")
    return estimated_model


@pytest.mark.parametrize("name", ["m.arpa", "m.bin", "m.trie"])
def test_kenlm_scores_match_model(model, name):
    model.save(name)
    assert calls.call_real_kenlm(calls.score_lines, name, LINES) == pytest.approx(
        list(model.scores(LINES).log10_prob), abs=1e-4
    )


@pytest.mark.parametrize("path", sorted((CASES / "accept").iterdir()), ids=lambda path: path.stem)
def test_kenlm_loads_repaired_arpa(path):
    model = ngramlm.load(path)
    model.save("m.arpa")
    assert ngramlm.check("m.arpa").portable
    if model.order > 1:
        assert calls.call_real_kenlm(calls.score_lines, "m.arpa", ["a b"]) == pytest.approx(
            [model.score("a b")], abs=1e-4
        )


@pytest.mark.parametrize("name", ["m.bin", "m.trie"])
def test_flashlight_score_matches_model(model, name):
    script = """
import sys
from flashlight.lib.text.decoder.kenlm import KenLM
from flashlight.lib.text.dictionary import Dictionary
words = sys.argv[2].split()
model, total = KenLM(sys.argv[1], Dictionary(words)), 0
state = model.start(False)
for word_id in range(len(words)):
    state, score = model.score(state, word_id)
    total += score
print(total + model.finish(state)[1])
"""
    model.save(name)
    process = subprocess.run(
        [calls.DECODERS_PYTHON, "-c", script, name, "heat the oil in a pan"], capture_output=True, check=True
    )
    assert float(process.stdout) == pytest.approx(model.score("heat the oil in a pan"), abs=1e-4)


def score_with_fst(fst_text, words, lines, unk):
    """Returns the log10 probability of each line in a grammar in OpenFst's text format, whose symbols are `words`."""
    rows = [row for line in fst_text.splitlines() if (row := line.split())]
    arcs = {(row[0], words[int(row[2])]): (row[1], float([*row, 0][4])) for row in rows if len(row) > 2}
    arcs |= {(row[0], "</s>"): (None, float([*row, 0][1])) for row in rows if len(row) <= 2}
    scores = []
    for line in lines:
        state, cost = rows[0][0], 0
        for word in [*(word if word in words else unk for word in line.split()), "</s>"]:
            while (state, word) not in arcs:
                state, arc_cost = arcs[state, "#0"]
                cost += arc_cost
            state, arc_cost = arcs[state, word]
            cost += arc_cost
        scores.append(-cost / math.log(10))
    return scores


def test_kaldilm_fst_costs_match_model_scores(model):
    words = ["<eps>", *model.vocabulary(), "#0"]
    Path("words.txt").write_text("".join(f"{word} {word_id}\n" for word_id, word in enumerate(words)))
    arguments = ["--read-symbol-table=words.txt", "--disambig-symbol=#0", f"--max-order={model.order}", "m.arpa"]
    process = subprocess.run([sys.executable, "-m", "kaldilm", *arguments], capture_output=True, text=True, check=True)
    assert score_with_fst(process.stdout, words, LINES, "<unk>") == pytest.approx(
        list(map(model.score, LINES)), abs=1e-3
    )


def test_kaldi_recipe_grammar_matches_reference_model():
    Path("sample_corpora").symlink_to(ROOT / "sample_corpora")
    fst_text = run_recipe("A Kaldi grammar")
    words = Path("words.txt").read_text().split()[::2]

    def map_tokens(line):
        return [word if word in words else "<unk>" for word in line.upper().split()]

    model = reference.METHODS["kneser-ney"]([" ".join(map_tokens(line)) for line in TRAIN.read_text().splitlines()], 3)
    sentences = [("<s>", *map_tokens(line), "</s>") for line in LINES]
    expected = [
        sum(math.log10(model.probability(tokens[i], tokens[max(0, i - 2) : i])) for i in range(1, len(tokens)))
        for tokens in sentences
    ]
    assert any("<unk>" in tokens for tokens in sentences)
    assert score_with_fst(fst_text, words, map(str.upper, LINES), "<UNK>") == pytest.approx(expected, abs=1e-3)
    assert b"vector" in Path("G.fst").read_bytes()[:16]  # The FST type, in OpenFst's header.


def test_pocketsphinx_scores_match_model(model):
    model.save("m.lm", unk="<UNK>")
    log_math, vocabulary = pocketsphinx.LogMath(), set(model.vocabulary())
    sphinx_model = pocketsphinx.NGramModel(pocketsphinx.Config(), log_math, "m.lm")
    for line in LINES:
        tokens = ["<s>", *(word if word in vocabulary else "<UNK>" for word in line.split()), "</s>"]
        total = sum(
            log_math.log_to_log10(sphinx_model.prob(tokens[i::-1][: model.order])) for i in range(1, len(tokens))
        )
        assert total == pytest.approx(model.score(line), abs=5e-3)


def test_pyctcdecode_adds_model_score_to_acoustic_score(model):
    labels = calls.LETTERS
    frames = np.full((12, len(labels)), 1e-9)
    frames[range(12), [labels.index(letter) for letter in "heat the oil"]] = 1
    frames[9, [labels.index("o"), labels.index("a")]] = 0.4, 0.6
    logits = np.log(frames).tolist()
    assert calls.call_real_kenlm(calls.decode_beams, None, logits, {})[0][0] == "heat the ail"
    text, acoustic, combined = calls.call_real_kenlm(calls.decode_beams, "m.arpa", logits, {"alpha": 1, "beta": 0})[0]
    assert text == "heat the oil"
    assert (combined - acoustic) / math.log(10) == pytest.approx(model.score(text), abs=1e-4)


def test_arpa_sections_are_sorted_by_unigram_index_for_irstlm(model):
    sections = Path("m.arpa").read_text().split("-grams:\n")[1:]
    ngrams = [[line.split("\t")[1].split(" ") for line in section.split("\n") if "\t" in line] for section in sections]
    unigram_indexes = {words[0]: index for index, words in enumerate(ngrams[0])}
    for section in ngrams:
        assert section == sorted(section, key=lambda words: [unigram_indexes[word] for word in words])
