"""`LogitsProcessor` with the GPT-2 and Whisper tokenizers, and the shallow fusion recipe."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, TRAIN, run_recipe
from transformers import AutoTokenizer

import ngramlm
from ngramlm.transformers import LogitsProcessor

LINES = TRAIN.read_text().splitlines()


@pytest.fixture(scope="module")
def gpt2():
    return AutoTokenizer.from_pretrained("distilbert/distilgpt2")


@pytest.fixture(scope="module")
def whisper():
    return AutoTokenizer.from_pretrained("openai/whisper-tiny")


def estimate_subword_model(tokenizer, lines=LINES, **options):
    tokenizer.save_pretrained("saved")
    return ngramlm.estimate(lines, tokenizer="saved/tokenizer.json", keep_spaces=True, **options)


def recover_log10_probs(processor, sequences, vocabulary_size=50_300):
    """Returns the model's log10 probabilities, minus that of the last token, for a weight of 0.5."""
    fused = processor(torch.tensor(sequences), torch.ones(len(sequences), vocabulary_size)).numpy()
    return (fused - fused[:, -1:]) / (0.5 * math.log(10))


@pytest.mark.parametrize("token_format", ["pieces", "offset", "ids"])
def test_processor_adds_log_probs_regardless_of_padding_and_beam_order(gpt2, token_format):
    model = estimate_subword_model(gpt2, token_offset=100 if token_format == "offset" else 0)
    fusion_model = ngramlm.estimate(gpt2(LINES)["input_ids"]) if token_format == "ids" else model
    processor, eos_id = LogitsProcessor(fusion_model, gpt2, 0.5), gpt2.eos_token_id
    heat, the, oil, pan = gpt2.encode("heat the oil pan")
    steps = [
        [[eos_id, heat], [heat, the]],
        [[heat, the, pan], [eos_id, heat, the], [heat, the, oil]],
        [[oil, eos_id, heat]],
    ]
    for sequences in steps:
        for sequence, row in zip(sequences, recover_log10_probs(processor, sequences), strict=True):
            context = gpt2.decode(sequence).rpartition(gpt2.eos_token)[2]
            expected = [model.token_scores([context + word])["log10_prob"][-2] for word in (" oil", " the", " Paris")]
            row += expected[-1]  # The last token is OOV, like " Paris".
            assert row[[oil, the, *gpt2.encode(" Paris")]] == pytest.approx(expected, abs=1e-4)
            assert row[eos_id] == pytest.approx(model.token_scores([context])["log10_prob"][-1], abs=1e-4)


def test_oov_token_penalty_matches_filter(gpt2):
    model = estimate_subword_model(gpt2, min_count=3)
    model.filter(["heat Paris"], "out", annotate="p", eos=False)
    filter_log10_prob = -2 * math.log10(float(Path("out").read_text().split()[-1])) - model.score("heat", eos=False)
    assert filter_log10_prob < model.token_scores(["heat Paris"])["log10_prob"][1] - 0.1
    row = recover_log10_probs(LogitsProcessor(model, gpt2, 0.5), [gpt2.encode("heat")])[0]
    expected = filter_log10_prob - model.token_scores(["heat the"])["log10_prob"][1]
    assert row[gpt2.encode(" Paris")] - row[gpt2.encode(" the")] == pytest.approx([expected], abs=1e-4)


def test_whisper_special_tokens_keep_probabilities_and_are_excluded_from_context(whisper):
    model = estimate_subword_model(whisper, [" And so, my  fellow"])
    text_ids = whisper.encode(" And so", add_special_tokens=False)
    special_ids = whisper.convert_tokens_to_ids(["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|0.00|>"])
    expected = torch.zeros(51_865)
    expected[special_ids] = 0.1
    scores = expected.index_fill(0, torch.tensor(text_ids), 0.3).log()[None]
    weights = torch.tensor([10 ** (0.5 * model.score(word, eos=False)) for word in (" And", " so")])
    expected[text_ids] = 0.6 * weights / weights.sum()
    fused = LogitsProcessor(model, whisper, 0.5)(torch.tensor([special_ids]), scores)
    torch.testing.assert_close(fused[0].exp(), expected)
    assert model.predict("", 1)[0][0] == "ĠAnd"


@pytest.mark.parametrize("logit_shift", [0, 200])
def test_default_is_normalized_product_of_distributions(gpt2, logit_shift):
    model, words = estimate_subword_model(gpt2), [" the", " oil", " Paris"]
    token_ids = [*gpt2.encode("".join(words)), gpt2.eos_token_id]
    log10_probs = [model.token_scores(["heat" + word])["log10_prob"][1] for word in [*words, ""]]
    network_probs = np.array([[0.1, 0.2, 0.3, 0.4], [0.7, 0.1, 0.1, 0.1]])
    product = network_probs * 10 ** (0.2 * np.array(log10_probs))
    scores = torch.full((2, 50_257), -math.inf)
    scores[:, token_ids] = torch.tensor(np.log(network_probs) + logit_shift).float()
    fused = LogitsProcessor(model, gpt2)(torch.tensor([gpt2.encode("heat")] * 2), scores)
    expected = np.log(product / product.sum(1, keepdims=True)) + logit_shift
    assert fused[:, token_ids].numpy() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "is_loop"),
    [
        (" the the the", True),
        (" heat the oil the oil the oil", True),
        (" oil the oil the oil the oil", True),
        (" the oil<|1.00|> the oil<|2.00|> the oil", True),
        (" heat the oil the oil", False),
        (" the the<|endoftext|> the", False),
    ],
)
def test_fourth_copy_of_phrase_is_penalized(whisper, text, is_loop):
    sequence, token_id = whisper.encode(text, add_special_tokens=False), whisper.convert_tokens_to_ids("Ġthe")
    scores = torch.full((1, 51_865), -math.inf)
    scores[0, token_id] = 0
    fused = LogitsProcessor(estimate_subword_model(whisper), whisper, 0.5)(torch.tensor([sequence]), scores)
    assert fused[0, token_id].item() == pytest.approx(-0.5 * math.log(51_865) if is_loop else 0, abs=1e-5)


def test_forced_token_has_no_cost(whisper):
    token_ids = whisper.convert_tokens_to_ids(["Ġthe", "ĠParis", "<|endoftext|>", "<|0.00|>"])
    scores = torch.full((4, 51_865), -math.inf)
    scores[range(4), token_ids] = 0
    fused = LogitsProcessor(estimate_subword_model(whisper), whisper)(torch.ones(4, 1, dtype=torch.int64), scores)
    torch.testing.assert_close(fused, scores)


def test_end_token_keeps_its_probability_if_model_has_no_eos(gpt2):
    scores = torch.zeros(1, 50_257)
    fused = LogitsProcessor(estimate_subword_model(gpt2, eos=False), gpt2)(torch.tensor([gpt2.encode("heat")]), scores)
    assert fused.softmax(1)[0, gpt2.eos_token_id].item() == pytest.approx(1 / 50_257, rel=1e-3)


def test_processor_preserves_dtype_and_device_and_validates_model(gpt2):
    processor, ids = LogitsProcessor(estimate_subword_model(gpt2), gpt2), torch.tensor([[1, 2]])
    for scores in (torch.zeros(1, 50_257, dtype=torch.bfloat16), torch.zeros(1, 50_257, device="meta")):
        fused = processor(ids, scores)
        assert (fused.dtype, fused.device) == (scores.dtype, scores.device)
    assert np.isfinite(processor(ids[:, :0], torch.zeros(1, 50_257)).numpy()).all()
    for options in ({}, {"vocab_size": 9}, {"chars": True}):
        with pytest.raises(ngramlm.UsageError, match="estimate it with that `tokenizer`"):
            LogitsProcessor(ngramlm.estimate(LINES, **options), gpt2)
    row = recover_log10_probs(LogitsProcessor(estimate_subword_model(gpt2), gpt2, 0.5, eos_token_id={198, 13}), [[1]])[
        0
    ]
    assert row[198] == row[13] != row[14]


def test_shallow_fusion_recipe_generates_in_vocabulary_words():
    Path("sample_corpora").symlink_to(ROOT / "sample_corpora")
    baseline, fused = run_recipe("Shallow fusion").splitlines()
    vocabulary = set(TRAIN.read_text().split())
    assert vocabulary.issuperset(fused.split())
    assert not vocabulary.issuperset(baseline.split())
