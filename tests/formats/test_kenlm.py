"""Reading and writing KenLM binary files. Those in tests/data/kenlm were written by `build_binary`."""

import json
import math
import pickle
import struct
import warnings
from pathlib import Path

import numpy as np
import pytest
import reference
from helpers import CASES, ROOT, TEST, TRAIN, generate_zipf_lines, load_from_bytes, run_cli, save_to_bytes, to_reference

import ngramlm
from ngramlm import kenlm

KENLM_DIRECTORY = ROOT / "tests/data/kenlm"
LINES = (KENLM_DIRECTORY / "text.txt").read_text().splitlines()
LAYOUTS = [path.stem for path in sorted(KENLM_DIRECTORY.glob("*.bin"))]
MODEL_FACTORIES = {
    "unpruned": lambda: ngramlm.estimate(generate_zipf_lines(400), 5),
    "bigram": lambda: ngramlm.estimate(generate_zipf_lines(400), 2),
    "pruned-katz": lambda: ngramlm.estimate(generate_zipf_lines(900), 5, smoothing="katz").prune(size=700),
    "empty-orders": lambda: ngramlm.estimate(["w0", "w1"], 5),
    "quantized": lambda: ngramlm.estimate(generate_zipf_lines(400), 4).quantize(3),
}


def compute_token_scores(model, lines):
    """Returns each token's log10 probability, and asserts that batch and incremental scoring agree."""
    rows = b"".join(model.query(lines, words=True, format="json")).splitlines()
    batch_scores = [word["log10_prob"] for row in rows for word in json.loads(row)["words"]]
    kenlm_model, incremental_scores = kenlm.Model(model), []
    for line in lines:
        kenlm_model.BeginSentenceWrite(state := kenlm.State())
        incremental_scores += [kenlm_model.BaseScore(state, word, state) for word in [*line.split(), "</s>"]]
    assert incremental_scores == pytest.approx(batch_scores, abs=1e-5)
    return batch_scores


@pytest.mark.parametrize("layout", LAYOUTS)
def test_scores_match_kenlm_for_every_layout(layout):
    expected = [float(score) for score in (KENLM_DIRECTORY / f"{layout}.scores").read_text().split()]
    assert compute_token_scores(ngramlm.load(KENLM_DIRECTORY / f"{layout}.bin"), LINES) == pytest.approx(
        expected, abs=1e-5
    )


def test_trie_converts_to_source_arpa():
    actual, expected = (
        to_reference(ngramlm.load(KENLM_DIRECTORY / "split.bin")),
        reference.Arpa((KENLM_DIRECTORY / "m.arpa").read_text()),
    )
    assert actual.log_probs == pytest.approx(expected.log_probs | {("<s>",): -math.inf}, abs=1e-6)
    assert actual.backoffs == pytest.approx(expected.backoffs, abs=1e-6)


def test_trie_writer_matches_build_binary_bytes():
    """Compares all bytes except the probability of `<s>`, which is never used."""
    content = save_to_bytes(ngramlm.load(KENLM_DIRECTORY / "m.arpa"), "m.trie")
    assert content.replace(struct.pack("<f", -99), bytes(4), 1) == (KENLM_DIRECTORY / "split.bin").read_bytes()


@pytest.mark.parametrize("output_format", ["kenlm-probing", "kenlm-trie"])
@pytest.mark.parametrize("name", MODEL_FACTORIES)
def test_writer_preserves_scores(name, output_format):
    model, lines = MODEL_FACTORIES[name](), generate_zipf_lines(100, seed=1)
    content = save_to_bytes(model, to=output_format, jobs=1)
    assert content == save_to_bytes(model, to=output_format, jobs=3)
    assert compute_token_scores(load_from_bytes(content), lines) == pytest.approx(
        compute_token_scores(model, lines), abs=1e-5
    )


def test_writer_preserves_scores_of_multi_chunk_model():
    model = ngramlm.estimate(generate_zipf_lines(40_000, vocabulary=5000), 4)
    lines = generate_zipf_lines(3000, 5000, seed=1)
    for name in ("m.bin", "m.trie.gz"):
        model.save(name)
        assert ngramlm.load(name).scores(lines).log10_prob == pytest.approx(model.scores(lines).log10_prob, abs=1e-5)


def read_model_type(content):
    assert content.startswith(b"mmap lm http://kheafield.com/code format version 5\n")
    return struct.unpack_from("<I", content, 96)[0]


def test_extension_or_to_option_selects_format(recipes):
    model = ngramlm.load(recipes)
    assert [read_model_type(save_to_bytes(model, f"m.{suffix}")) for suffix in ("bin", "binary", "klm", "trie")] == [
        0,
        0,
        0,
        4,
    ]
    assert read_model_type(save_to_bytes(model.quantize(), "m.bin")) == 5
    assert save_to_bytes(model, "m.bin", to="arpa") == save_to_bytes(model)
    for command in (["convert", recipes], ["prune", recipes, "--size", 500], ["estimate", TRAIN]):
        run_cli(*command, "--to", "kenlm-trie", "-o", "m.arpa")
        assert read_model_type(Path("m.arpa").read_bytes()) == 4


def test_quantize_adds_missing_suffixes_and_reserves_signed_zeros():
    MODEL_FACTORIES["pruned-katz"]().save("m.nlm")
    run_cli("quantize", "m.nlm", "--bits", 3, "-o", "m.bin")
    content = Path("m.bin").read_bytes()
    vocabulary_size = struct.unpack_from("<Q", content, 108)[0]
    codebook_offset = 152 + 8 + 8 * vocabulary_size
    assert list(content[codebook_offset : codebook_offset + 3]) == [2, 3, 3]
    assert content[codebook_offset + 8 + 4 * 8 :][:8] == struct.pack("<2f", -0.0, 0.0)


def test_quantized_model_is_not_requantized():
    MODEL_FACTORIES["quantized"]().save("m.nlm")
    run_cli("quantize", "m.nlm", "--bits", 3, "-o", "m.bin")
    run_cli("convert", "m.bin", "-o", "again.bin")
    run_cli("convert", "again.bin", "-o", "again.nlm")
    assert to_reference(ngramlm.load("again.nlm")).log_probs == to_reference(ngramlm.load("m.nlm")).log_probs


def test_probing_model_supports_operations_that_need_only_scores():
    probing, arpa_model = ngramlm.load(KENLM_DIRECTORY / "probing.bin"), ngramlm.load(KENLM_DIRECTORY / "m.arpa")
    assert dict(probing.predict("heat the", top=3)) == pytest.approx(
        dict(arpa_model.predict("heat the", top=3)), abs=1e-5
    )
    assert probing.generate(1, top_k=1, max_words=4) == arpa_model.generate(1, top_k=1, max_words=4)
    assert sorted(probing.vocabulary()) == sorted(arpa_model.vocabulary())
    assert pickle.loads(pickle.dumps(probing)).score(LINES[0]) == pytest.approx(arpa_model.score(LINES[0]), abs=1e-5)
    assert probing.info()["ngrams"] == arpa_model.info()["ngrams"]


@pytest.mark.parametrize(
    ("layout", "message"), [("probing", "only their hashes"), ("trie-unspelled", "without word strings")]
)
@pytest.mark.parametrize("command", [["convert"], ["prune", "--size", 99], ["quantize"]])
@pytest.mark.parametrize("output_path", ["out.arpa", "out.nlm"])
def test_command_reports_why_ngrams_cannot_be_enumerated(layout, message, command, output_path):
    stderr = run_cli(*command, KENLM_DIRECTORY / f"{layout}.bin", "-o", output_path, status=1)[1]
    assert message in stderr
    assert f"{layout}.bin" in stderr
    assert not Path(output_path).exists()


def test_cache_model_reports_missing_word_strings():
    with pytest.raises(ngramlm.NgramError, match="this KenLM file was built without"):
        ngramlm.load(KENLM_DIRECTORY / "trie-unspelled.bin").with_cache(5).vocabulary()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reader_rejects_truncated_file(layout):
    content = (KENLM_DIRECTORY / f"{layout}.bin").read_bytes()
    for size in [*range(40, len(content), 97), len(content) - 1]:
        with pytest.raises(ngramlm.InputError, match="truncated"):
            load_from_bytes(content[:size])


def test_reader_rejects_incomplete_file_and_unsupported_version():
    content = (KENLM_DIRECTORY / "probing.bin").read_bytes()
    with pytest.raises(ngramlm.InputError, match="is incomplete"):
        load_from_bytes(content.replace(b"format version 5\n", b"incomplete\n".ljust(17, b"\0")))
    with pytest.raises(ngramlm.InputError, match="not of format version 5"):
        load_from_bytes(content.replace(b"version 5", b"version 4"))


def test_reader_rejects_hash_table_without_empty_bucket():
    content = bytearray((KENLM_DIRECTORY / "probing-unspelled.bin").read_bytes())
    bucket_count = int(1.5 * struct.unpack_from("<Q", content, 124)[0])
    np.frombuffer(content, [("key", "<u8"), ("value", "<f4")], bucket_count, len(content) - 12 * bucket_count)[
        "key"
    ] |= 1
    with pytest.raises(ngramlm.InputError, match="no empty bucket"):
        load_from_bytes(bytes(content))


def test_writer_reports_unsupported_text_options_and_orders():
    stderr = run_cli("estimate", TRAIN, "--lowercase", "--normalize", "nfc", "-o", "m.bin")[1]
    (line,) = [line for line in stderr.splitlines() if "apply no text options" in line]
    assert "--lowercase" in line
    assert "--normalize" in line
    assert "order of 2 or more" in run_cli("estimate", TRAIN, "-n", 1, "-o", "one.bin", status=2)[1]
    assert "up to 6" in run_cli("estimate", TRAIN, "-n", 7, "-o", "m.bin")[1]
    assert not Path("one.bin").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"smoothing": "stupid-backoff"}, "not normalized"),
        ({"vocab_pad": 9999}, "padded"),
        ({"unk": "OOV"}, "OOV token 'OOV'"),
        ({"smoothing": "mle"}, "probability of zero"),
    ],
)
def test_writer_warns_about_lost_model_properties(options, message):
    with pytest.warns(ngramlm.NgramWarning, match=message):
        ngramlm.estimate(TRAIN, **options).save("m.bin")


@pytest.mark.parametrize("name", ["m.bin", "m.trie"])
def test_no_eos_model_is_not_scored_with_eos(name):
    run_cli("estimate", TRAIN, "--no-eos", "-o", name)
    report = ngramlm.load(name).perplexity(TEST)
    assert report.tokens == report.words
    content = bytearray(Path(name).read_bytes())
    content[89:92] = content[101:104] = bytes(3)  # Clear the options, as in a file from an earlier release.
    Path(name).write_bytes(content)
    assert "--no-eos" in run_cli("perplexity", name, TEST, status=1)[1]


def test_check_fails_on_unnormalized_quantized_trie():
    assert ngramlm.check(KENLM_DIRECTORY / "trie.bin").ok
    assert not ngramlm.check(KENLM_DIRECTORY / "quantized.bin").ok


def test_trie_is_not_overwritten_in_place_without_to_option():
    Path("m.bin").write_bytes((KENLM_DIRECTORY / "trie.bin").read_bytes())
    assert "same file" in run_cli("prune", "m.bin", "--size", 200, "-o", "m.bin", status=2)[1]
    run_cli("prune", "m.bin", "--size", 200, "-o", "m.bin", "--to", "kenlm-trie")
    assert sum(ngramlm.load("m.bin").info()["ngrams"]) == 200


def test_writer_warns_if_added_suffix_probability_exceeds_one():
    arpa = (CASES / "accept/a15-missing-suffix.arpa").read_text()
    lines = [line.rsplit("\t", 1)[0] + "\t3" if line.count("\t") == 2 else line for line in arpa.split("\n")]
    with pytest.warns(ngramlm.NgramWarning, match="above 1"):
        save_to_bytes(load_from_bytes("\n".join(lines)), "m.bin")


def test_kenlm_model_accepts_mixture():
    with warnings.catch_warnings(action="ignore"):
        components = [ngramlm.estimate(TRAIN, order) for order in (2, 4)]
    lines = TEST.read_text().splitlines()
    pairs = zip(*(compute_token_scores(component, lines) for component in components), strict=True)
    expected = [math.log10(0.75 * 10**first + 0.25 * 10**second) for first, second in pairs]
    mixture = components[0].mixed_with({components[1]: 0.25})
    assert compute_token_scores(mixture, lines) == pytest.approx(expected, abs=1e-5)
    assert sum(map(kenlm.Model(mixture).score, lines)) == pytest.approx(sum(expected), abs=1e-3)


@pytest.mark.parametrize("layout", ["probing", "trie"])
def test_state_is_valid_across_loads_of_same_file(layout):
    first_model, second_model, state = (
        kenlm.Model(KENLM_DIRECTORY / f"{layout}.bin"),
        kenlm.Model(KENLM_DIRECTORY / f"{layout}.bin"),
        kenlm.State(),
    )
    first_model.BeginSentenceWrite(state)
    total = first_model.BaseScore(state, "heat", state) + second_model.BaseScore(state, "the", state)
    assert total == pytest.approx(first_model.score("heat the", eos=False), abs=1e-6)
    with pytest.raises(ValueError, match="another model"):
        kenlm.Model(KENLM_DIRECTORY / "quantized.bin").BaseScore(state, "oil", state)


@pytest.mark.parametrize("name", ["m.bin", "m.trie"])
def test_no_word_strings_clears_the_header_flag_and_omits_the_last_section(name):
    model = ngramlm.load(KENLM_DIRECTORY / "m.arpa")
    complete = save_to_bytes(model, name)
    run_cli("convert", KENLM_DIRECTORY / "m.arpa", "--no-word-strings", "-o", name)
    assert Path(name).read_bytes() == complete[:100] + b"\0" + complete[101 : complete.index(b"<unk>\0")]


@pytest.mark.parametrize("name", ["m.arpa", "m.nlm"])
def test_no_word_strings_is_rejected_for_other_formats(name):
    with pytest.raises(ngramlm.NgramError, match=f"KenLM's binary files, but the output format is {name[2:]}"):
        ngramlm.load(KENLM_DIRECTORY / "m.arpa").save(name, word_strings=False)
    assert not Path(name).exists()
