"""The query shim."""

import numpy as np
import pytest
from kenlm_shim_helpers import ENTRIES, KENLM_DIRECTORY, query_log_probs, run_shim, write_arpa

from ngramlm.shims import _float32
from ngramlm.shims.main import invoke

WORDS = b"a=3 2 -0.5\tb=4 3 -0.125\tz=0 1 -3.125\t</s>=2 1 -1\t"
SENTENCE = b"Total: -4.75 OOV: 1\n"
SUMMARY = (
    f"Perplexity including OOVs:\t{10 ** (4.75 / 4)}\nPerplexity excluding OOVs:\t{10 ** (1.625 / 3)}\n"
    "OOVs:\t1\nTokens:\t4\n"
).encode()


@pytest.fixture
def capture(capfdbinary):
    write_arpa(ENTRIES)
    return capfdbinary


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-b -l lazy", WORDS + SENTENCE + SUMMARY),
        ("-v word", WORDS),
        ("-v sentence -v word", WORDS + SENTENCE),
        ("-v 1", SENTENCE + SUMMARY),
        ("-v word -v 0", SUMMARY),
    ],
)
def test_verbosity_selects_the_sections(capture, flags, expected):
    assert run_shim(capture, f"query {flags} m.arpa", b"a b z\n") == expected


def test_empty_input_has_nan_perplexities(capture):
    expected = b"Perplexity including OOVs:\tNaN\nPerplexity excluding OOVs:\tNaN\nOOVs:\t0\nTokens:\t0\n"
    assert run_shim(capture, "query m.arpa") == expected


def test_no_markers_are_added_with_n(capture):
    assert run_shim(capture, "query -n -v word -v sentence m.arpa", b"a\n\n<s> a b </s>\n").splitlines() == [
        b"a=3 1 -0.75\tTotal: -0.75 OOV: 0",
        b"Total: 0 OOV: 0",
        b"<s>=1 1 0\ta=3 2 -0.5\tb=4 3 -0.125\t</s>=2 2 -1.375\tTotal: -2 OOV: 0",
    ]


@pytest.mark.parametrize("bos_log_prob", [0, -99])
@pytest.mark.parametrize("layout", ["arpa", "probing", "trie"])
def test_literal_bos_has_its_stored_log_prob_and_the_backoffs(capture, layout, bos_log_prob):
    write_arpa([ENTRIES[0], f"{bos_log_prob} <s> -0.5", *ENTRIES[2:]])
    if layout != "arpa":
        run_shim(capture, f"build_binary {layout} m.arpa m.{layout}")
    expected = [bos_log_prob - 0.5, -0.5, -0.125, bos_log_prob - 1.125, -1.5]
    assert query_log_probs(capture, f"m.{layout}", b"<s> a b <s>\n") == expected


def test_text_is_bytes_split_at_ascii_whitespace(capture):
    output = run_shim(capture, "query -v word m.arpa", b"a\vb\r\xff\0a <UNK>\n")
    assert output == b"a=3 2 -0.5\tb=4 3 -0.125\t\xff\0a=0 1 -3.125\t<UNK>=0 1 -2\t</s>=2 1 -1\t"


def test_ids_follow_file_order_and_minus_99_is_a_number(capture):
    write_arpa(["-1 </s>", "-99 <s> -0.5", "-99 b", "-2 <unk>", "-0.75 a", "-0.5 <s>_a"])
    expected = b"b=3 1 -99.5\ta=4 1 -0.75\t</s>=1 1 -1\t"
    assert run_shim(capture, "query -v word m.arpa", b"b a\n") == expected


def test_added_suffix_counts_toward_the_matched_length(capture):
    write_arpa([*ENTRIES, "-0.5 <s>_a_a"])
    assert run_shim(capture, "query -n -v word m.arpa", b"a a\n") == b"a=3 1 -0.75\ta=3 2 -1\t"


def test_ngrams_of_a_duplicate_oov_token_are_reported(capture):
    write_arpa([*ENTRIES[:5], "-3 <UNK>", "-1 a_<unk>"])
    assert invoke("build_binary", ["m.arpa", "out"]) == 0
    assert b"<UNK> is the OOV token, so the 1 n-grams with <unk> are ignored" in capture.readouterr().err


@pytest.mark.parametrize("path", sorted(KENLM_DIRECTORY.glob("*.bin")), ids=lambda path: path.stem)
def test_scores_match_kenlm(capture, path):
    expected = [float(score) for score in path.with_suffix(".scores").read_text().split()]
    with open("m.bin", "wb") as file:
        file.write(path.read_bytes())
    text = (KENLM_DIRECTORY / "text.txt").read_bytes()
    assert query_log_probs(capture, "m.bin", text) == pytest.approx(expected, abs=1e-6)


def test_sentence_total_accumulates_in_float32(capture):
    write_arpa([*ENTRIES[:3], "-0.1 a", "-1 <s>_a"])
    expected = np.cumsum(np.full(5000, -0.1, np.float32))[-1]
    assert run_shim(capture, "query -n -v sentence m.arpa", b"a " * 5000) == f"Total: {expected!s} OOV: 0\n".encode()


def test_shortest_decimals_match_numpy():
    values = np.append(-(10 ** np.random.default_rng(0).uniform(-9, 5.9, 5000)), [-0.1, -1, -10, 0]).astype(np.float32)
    _float32.find_shortest_decimals(values, decimals := np.empty(len(values)))
    assert [float(f"{decimal:.9g}") for decimal in decimals] == [float(str(value)) for value in values]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("-w m.arpa", "option -w"), ("-v 3 m.arpa", "-v: invalid choice: '3'"), ("-", "only one input can be standard")],
)
def test_invalid_arguments_are_rejected(capture, arguments, message):
    assert message in run_shim(capture, f"query {arguments}", status=2)
