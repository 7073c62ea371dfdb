"""Compares the `ngramlm.kenlm` shim with the real kenlm module."""

import itertools
import pickle
from pathlib import Path

import kenlm_calls as calls
import numpy as np
import pytest
from helpers import TEST, TRAIN

import ngramlm
from ngramlm import kenlm as kenlm_shim

LINES = [*TEST.read_text().splitlines(), "", " the\tpan\n", "the <unk> pan", "the </s> pan", "café\u00a0x", b"the pan"]


MODELS = {
    "unpruned": lambda: ngramlm.estimate(TRAIN, 4),
    "pruned": lambda: ngramlm.estimate(TRAIN, 4, prune=[0, 1], smoothing="katz"),
    "quantized": lambda: ngramlm.estimate(TRAIN, 4).quantize(4, to="kenlm-trie"),
}


@pytest.fixture(params=itertools.product(MODELS, ["arpa", "kenlm-probing", "kenlm-trie"]), ids=" ".join)
def model_path(request):
    name, file_format = request.param
    model_path = "m.arpa" if file_format == "arpa" else "m.bin"
    MODELS[name]().save(model_path, to=file_format)
    return model_path


def call_shim_and_kenlm(call, *arguments):
    return call(kenlm_shim, *arguments), calls.call_real_kenlm(call, *arguments)


@pytest.mark.parametrize(("bos", "eos"), list(itertools.product([True, False], repeat=2)))
def test_score_and_full_scores_match_kenlm(model_path, bos, eos):
    actual, expected = call_shim_and_kenlm(calls.score_lines, model_path, LINES, bos, eos)
    assert actual == pytest.approx(expected, abs=1e-4)
    for actual, expected in zip(*call_shim_and_kenlm(calls.get_full_scores, model_path, LINES, bos, eos), strict=True):
        assert np.array(actual) == pytest.approx(np.array(expected), abs=1e-5)


def test_perplexity_matches_kenlm(model_path):
    actual, expected = call_shim_and_kenlm(calls.compute_perplexities, model_path, LINES)
    assert actual == pytest.approx(expected, rel=1e-5)


def test_attributes_match_kenlm_and_model_pickles(model_path):
    actual, expected = call_shim_and_kenlm(
        calls.get_attributes, model_path, ["pan", "zebra", "<s>", "</s>", "<unk>", b"pan", ""]
    )
    assert actual == expected
    model = kenlm_shim.Model(Path(model_path))
    assert pickle.loads(pickle.dumps(model)).score("the pan") == model.score("the pan")


def test_module_matches_kenlm_names_and_load_error():
    actual, expected = call_shim_and_kenlm(calls.get_public_names)
    assert expected - {"os"} <= actual
    with pytest.raises(OSError, match="Cannot read model"):
        kenlm_shim.Model("absent")


@pytest.mark.parametrize("start_method", ["BeginSentenceWrite", "NullContextWrite"])
def test_stateful_scoring_matches_kenlm(model_path, start_method):
    actual, expected = call_shim_and_kenlm(calls.trace_states, model_path, LINES[:8], start_method)
    assert actual[:2] == expected[:2]
    assert np.array(actual[2]) == pytest.approx(np.array(expected[2]), abs=1e-5)


@pytest.mark.filterwarnings("ignore:`NBitBase` is deprecated:DeprecationWarning:pyctcdecode")
def test_pyctcdecode_beams_match_kenlm(model_path):
    logits = np.random.default_rng(0).normal(size=(24, len(calls.LETTERS)))
    logits[range(24), [calls.LETTERS.index(letter) for letter in "heat the oil in a pan   "]] += 5
    beam_lists = call_shim_and_kenlm(
        calls.decode_beams, model_path, logits.tolist(), {"unigrams": TRAIN.read_text().split()}
    )
    actual, expected = ({text: score for text, _, score in beams} for beams in beam_lists)
    assert actual == pytest.approx(expected, abs=1e-4)
