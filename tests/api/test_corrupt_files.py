"""Randomly corrupted model and counts files raise `NgramError` or load, and never crash."""

import random
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import CLEAN, TEST, assert_sums_to_one, generate_zipf_lines, load_from_bytes, save_to_bytes, to_reference

import ngramlm
from ngramlm import kenlm


def generate_corrupt_copies(content, copy_count):
    rng = random.Random(0)
    for _ in range(copy_count):
        copy = bytearray(content[: rng.randrange(len(content))] if rng.random() < 0.1 else content)
        for _ in range(rng.choice([1, 2, 30]) if copy else 0):
            copy[rng.randrange(len(copy))] = rng.choice([rng.randrange(256), 255, *b"\n\t 9-e\\"])
        yield bytes(copy)


MODEL_SERIALIZERS = {
    "arpa": CLEAN.read_bytes,
    "nlm": lambda: save_to_bytes(ngramlm.estimate(generate_zipf_lines(300, 40), 4), "m.nlm"),
    "quantized-nlm": lambda: save_to_bytes(
        ngramlm.estimate(generate_zipf_lines(900, 40), 4).quantize(levels=11), "m.nlm"
    ),
    "kenlm-probing": lambda: save_to_bytes(ngramlm.estimate(generate_zipf_lines(30, 12), 4), "m.bin"),
    "kenlm-trie": lambda: save_to_bytes(ngramlm.estimate(generate_zipf_lines(90, 12), 4), "m.trie"),
    "kenlm-quantized-trie": lambda: save_to_bytes(
        ngramlm.estimate(generate_zipf_lines(90, 12), 4).quantize(3), "m.trie"
    ),
}


@pytest.mark.parametrize("model_format", MODEL_SERIALIZERS)
def test_corrupt_model_raises_ngram_error_or_works(model_format):
    text, loaded_count = [*generate_zipf_lines(20, 40), *TEST.read_text().splitlines()], 0
    operations = [
        lambda model: model.perplexity(text, jobs=1).render(),
        lambda model: list(model.query(text, words=True, jobs=1)),
        lambda model: model.generate(5, max_words=9, jobs=1),
        lambda model: model.generate(2, max_words=5, top_p=0.9, jobs=1),
        lambda model: model.predict("w0 w1 w", prefix=True),
        lambda model: model.info(),
        lambda model: list(kenlm.Model(model).full_scores("w0 w1 w0 w2 w0")),
        lambda model: save_to_bytes(model.renormalize(jobs=1).quantize(2, jobs=1), jobs=1),
    ]
    for content in generate_corrupt_copies(MODEL_SERIALIZERS[model_format](), 300):
        with suppress(ngramlm.NgramError):
            model = load_from_bytes(content, jobs=1)
            loaded_count += 1
            for operation in operations:
                with suppress(ngramlm.NgramError):
                    operation(model)
    assert loaded_count


def test_corrupt_counts_raise_ngram_error_or_give_normalized_model():
    estimated_count = 0
    for content in generate_corrupt_copies(save_to_bytes(ngramlm.count(["a b c", "a b", "b a c a"])), 400):
        Path("counts").write_bytes(content)
        with suppress(ngramlm.NgramError):
            assert_sums_to_one(to_reference(ngramlm.estimate(counts="counts", jobs=1)))
            estimated_count += 1
    assert estimated_count
