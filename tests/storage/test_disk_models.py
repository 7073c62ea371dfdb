"""`convert` and `quantize` under a memory budget give the same results as in memory."""

import random
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import CASES, corpora, generate_zipf_lines, limit_memory, load_from_bytes, save_to_bytes
from hypothesis import given, settings
from hypothesis import strategies as st

import ngramlm
from ngramlm.storage.disk import DiskWorkspace

LINES = generate_zipf_lines(120, vocabulary=30)
OUTPUT_NAMES = ["m.arpa", "m.nlm", "m.trie"]


def save_in_all_formats(model):
    """Returns the bytes of `model` and of two quantized copies, in each output format."""
    names = OUTPUT_NAMES if model.order > 1 else OUTPUT_NAMES[:2]
    variants = [model, model.quantize(3), model.quantize(levels=5, method="binning", to="kenlm-trie")]
    return [save_to_bytes(variant, name) for variant in variants for name in names]


def assert_disk_matches_memory(path, memory=1500):
    """Asserts that converting and quantizing `path` under a budget writes temporary files, and changes no output."""
    temp_dir = Path(tempfile.mkdtemp(dir="."))
    with limit_memory(memory), pytest.MonkeyPatch.context() as patch:
        expected = save_in_all_formats(ngramlm.load(path, temp_dir=temp_dir))
        assert not any(temp_dir.iterdir())
        # The smallest generated models would otherwise fit in `memory`.
        patch.setattr("ngramlm.storage.budget_policy.BudgetedStoragePolicy._fits_in_memory", lambda *_: False)
        model = ngramlm.load(path, memory="1G", temp_dir=temp_dir)
        assert save_in_all_formats(model) == expected
        assert any(temp_dir.iterdir()) == (model.order > 1)  # Unigrams always stay in memory.


def shuffle_arpa(arpa, seed, drop_probability=0.0):
    """Returns `arpa` with entries above order 1 shuffled, partly duplicated with other values, and partly dropped."""
    rng, sections = random.Random(seed), re.findall(r"-grams:\n(.*?)\n?\n(?=\\)", arpa, re.DOTALL)
    entries = [section.splitlines() for section in sections]
    for lines in entries[1:]:
        lines += ["-0.5\t" + line.split("\t", 1)[1] for line in lines[::7]]
        lines[:] = [line for line in rng.sample(lines, len(lines)) if rng.random() >= drop_probability]
    counts = "".join(f"ngram {order}={len(lines)}\n" for order, lines in enumerate(entries, 1))
    body = "".join(f"\n\\{order}-grams:\n" + "\n".join([*lines, ""]) for order, lines in enumerate(entries, 1))
    return f"\\data\\\n{counts}{body}\n\\end\\\n"


@settings(max_examples=12)
@given(corpora, st.integers(1, 5), st.sampled_from([0, 0.3]), st.sampled_from([60, 600]))
def test_disk_matches_memory_for_shuffled_arpa_with_duplicates_and_gaps(corpus, order, drop_probability, memory):
    Path("in.arpa").write_text(
        shuffle_arpa(save_to_bytes(ngramlm.estimate(corpus, order)).decode(), order, drop_probability)
    )
    assert_disk_matches_memory("in.arpa", memory)


@pytest.mark.parametrize("name", ["a14-missing-context", "a15-missing-suffix", "a20-empty-top-order", "a02-no-unk"])
def test_disk_matches_memory_for_irregular_arpa(name):
    assert_disk_matches_memory(CASES / "accept" / f"{name}.arpa", memory=60)


@pytest.mark.parametrize("path", sorted((CASES / "refuse").iterdir()), ids=lambda path: path.stem)
def test_invalid_arpa_raises_same_error_on_disk(path):
    def get_error_message(**arguments):
        try:
            ngramlm.load(path, **arguments).score("a")
        except ngramlm.NgramError as error:
            return str(error)

    with limit_memory(60):
        assert get_error_message(memory="1G") == get_error_message() is not None


@pytest.mark.parametrize("name", ["in.nlm", "in.nlm.gz", "in.arpa"])
@pytest.mark.parametrize("bits", [None, 4])
def test_disk_matches_memory_for_saved_models(name, bits):
    model = ngramlm.estimate(LINES, 4)
    (model.quantize(bits) if bits else model).save(name)
    assert_disk_matches_memory(name, 3000)


def test_disk_matches_memory_with_64_bit_node_indexes():
    Path("in.arpa").write_text(
        shuffle_arpa(save_to_bytes(ngramlm.estimate(LINES, 4)).decode(), 0, drop_probability=0.1)
    )
    expected = save_to_bytes(ngramlm.load("in.arpa").quantize(3))
    with limit_memory(3000, max_32_bit_value=20):
        assert save_to_bytes(ngramlm.load("in.arpa", memory="1G").quantize(3)) == expected


@pytest.mark.parametrize("seed", range(8))
def test_probing_tables_built_on_disk_have_same_entries(seed):
    lines = generate_zipf_lines(40, vocabulary=12, seed=seed)
    ngramlm.estimate(lines, 4).save("in.nlm")
    expected = save_to_bytes(ngramlm.load("in.nlm"), "m.bin")
    with limit_memory():
        content = save_to_bytes(ngramlm.load("in.nlm", memory="1G"), "m.bin")
    assert sorted(content) == sorted(expected)
    text = [*lines, *generate_zipf_lines(40, vocabulary=14, seed=99)]
    assert list(load_from_bytes(content).scores(text).log10_prob) == list(
        load_from_bytes(expected).scores(text).log10_prob
    )


def test_disk_model_supports_info_scoring_generation_and_pruning():
    (model := ngramlm.estimate(LINES, 3)).save("in.nlm")
    with limit_memory():
        disk_model = ngramlm.load("in.nlm", memory="1G")
        assert disk_model.info() == ngramlm.load("in.nlm").info()
        assert (disk_model.perplexity(LINES), disk_model.generate(5)) == (model.perplexity(LINES), model.generate(5))
        assert save_to_bytes(disk_model.prune(size=200)) == save_to_bytes(model.prune(size=200))


@given(st.lists(st.integers(0, 2**63), max_size=300), st.integers(0, 62))
def test_disk_sort_is_stable(keys, shift):
    keys = np.array(keys, np.uint64) >> np.uint64(shift)
    with limit_memory():
        workspace = DiskWorkspace(".", 2)
        workspace.memory = 2000
        sorted_keys, indexes = workspace.sort_by_keys(
            workspace.store_array(keys), workspace.store_array(np.arange(len(keys)))
        )
        assert list(zip(sorted_keys[:], indexes[:], strict=True)) == sorted(zip(keys, range(len(keys)), strict=True))
