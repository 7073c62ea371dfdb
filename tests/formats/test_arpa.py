"""Reading and writing ARPA files."""

import gzip
import json
import random
import re
from pathlib import Path

import pytest
import reference
from helpers import (
    CASES,
    CLEAN,
    corpora,
    generate_zipf_lines,
    lines,
    load_from_bytes,
    run_cli,
    save_to_bytes,
    to_reference,
)
from hypothesis import given
from hypothesis import strategies as st

import ngramlm
from ngramlm.io import outputs
from ngramlm.readers import block_reader

EXPECTED_ROWS = [line.split("\t") for line in (CASES / "expected.tsv").read_text().splitlines()]
EXPECTED_SCORES = {name: [float(total) for total in totals] for name, *totals in EXPECTED_ROWS if totals[0] != "refuse"}
EXPECTED_ERROR_LINES = {name: fields[1] for name, *fields in EXPECTED_ROWS if fields[0] == "refuse"}
ERROR_PATTERNS = {
    "count-too-high": "declares 6 2-grams, but the file has 5",
    "count-too-low": "declares 4 2-grams, but the file has 5",
    "decimal-comma": "decimal comma",
    "empty": "is empty",
    "huge-count": "declares 1000000000000 3-grams",
    "iarpa-header": "iARPA",
    "large-positive-logprob": "is above 0",
    "nan-backoff": "back-off .* is not a number",
    "nan-logprob": "log probability .* is not a number",
    "no-eos": "no </s>",
    "plus-inf-backoff": "back-off .* is infinite",
    "truncated-mid-entry": "truncated",
    "truncated-no-end": "truncated",
    "word-not-in-unigrams": "'2001' is not among the unigrams",
}


def format_arpa(entries, order):
    """Returns ARPA text that lists the (n-gram, log probability, back-off) `entries` in input order."""
    sections = [
        [f"{log_prob}\t{' '.join(ngram)}\t{backoff}" for ngram, log_prob, backoff in entries if len(ngram) == n]
        for n in range(1, order + 1)
    ]
    counts = [f"ngram {n}={len(section)}" for n, section in enumerate(sections, 1)]
    body = [line for n, section in enumerate(sections, 1) for line in (f"\n\\{n}-grams:", *section)]
    return "\n".join(["\\data\\", *counts, *body, "\n\\end\\\n"])


@pytest.mark.parametrize("name", EXPECTED_SCORES)
@pytest.mark.parametrize("intermediate_file", [None, "m.arpa", "m.nlm"])
def test_accepted_case_has_expected_scores(name, intermediate_file):
    model = ngramlm.load(CASES / name)
    if intermediate_file:
        model = load_from_bytes(save_to_bytes(model, intermediate_file))
    assert list(model.scores(CASES / "sentences.txt").log10_prob) == pytest.approx(EXPECTED_SCORES[name], abs=1e-5)


@pytest.mark.parametrize("name", EXPECTED_ERROR_LINES)
def test_rejected_case_reports_cause_and_line(name):
    with pytest.raises(ngramlm.NgramError, match=ERROR_PATTERNS[(CASES / name).stem]) as error_info:
        ngramlm.load(CASES / name).scores(["a"])
    assert str(getattr(error_info.value, "line", None) or "-") == EXPECTED_ERROR_LINES[name]


@given(corpora, st.integers(2, 5), st.randoms(use_true_random=False), st.lists(lines, max_size=5))
def test_shuffled_file_with_missing_ngrams_scores_by_backoff_rule(corpus, order, rng, held_out):
    full_arpa = to_reference(ngramlm.estimate(corpus, order))
    entries = [
        (ngram, max(log_prob, -99), full_arpa.backoffs[ngram])
        for ngram, log_prob in full_arpa.log_probs.items()
        if len(ngram) == 1 or rng.random() < 0.7
    ]
    rng.shuffle(entries)
    text = format_arpa(entries, order)
    expected = [reference.Arpa(text).score(line) for line in corpus + held_out]
    model = load_from_bytes(text)
    assert list(model.scores(corpus + held_out).log10_prob) == pytest.approx(expected, abs=1e-4)
    rewritten = to_reference(model)
    assert all(ngram[:-1] in rewritten.log_probs for ngram in rewritten.log_probs if len(ngram) > 1)
    assert [rewritten.score(line) for line in corpus + held_out] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("ngram_order", ["context-sorted", "suffix-sorted", "shuffled"])
def test_multi_block_file_round_trips_in_any_ngram_order(ngram_order):
    text = save_to_bytes(ngramlm.estimate(generate_zipf_lines(20_000, vocabulary=3000), 3)).decode()
    arpa = reference.Arpa(text)
    entries = [(ngram, max(log_prob, -99), arpa.backoffs[ngram]) for ngram, log_prob in arpa.log_probs.items()]
    ids = {ngram[0]: word_id for word_id, (ngram, _, _) in enumerate(entries) if len(ngram) == 1}
    higher_order_entries = entries[len(ids) :]
    if ngram_order == "shuffled":
        random.Random(0).shuffle(higher_order_entries)
    elif ngram_order == "suffix-sorted":
        higher_order_entries.sort(key=lambda entry: [ids[word] for word in reversed(entry[0])])
    assert (
        save_to_bytes(load_from_bytes(format_arpa(entries[: len(ids)] + higher_order_entries, 3), jobs=3)).decode()
        == text
    )


def test_writer_emits_canonical_dialect():
    text = save_to_bytes(ngramlm.estimate(generate_zipf_lines(300), 3, prune=[0, 1])).decode()
    header, *sections, footer = text.split("\n\n")
    assert footer == "\\end\\\n"
    entries = [[line.split("\t") for line in section.split("\n")[1:]] for section in sections]
    assert header.split("\n") == ["\\data\\", *(f"ngram {n}={len(rows)}" for n, rows in enumerate(entries, 1))]
    assert [{len(row) for row in rows} for rows in entries] == [{3}, {3}, {2}]
    assert all(re.fullmatch(r"-?\d+(\.\d+)?", field) for rows in entries for row in rows for field in row[::2])
    assert [row[1] for row in entries[0][:3]] == ["<unk>", "<s>", "</s>"]
    assert entries[0][1][0] == "-99"
    ids = {row[1]: word_id for word_id, row in enumerate(entries[0])}
    for rows in entries:
        keys = [[ids[word] for word in row[1].split(" ")] for row in rows]
        assert keys == sorted(keys)


@pytest.mark.parametrize("number", ["-1", "-1.", "-.5", "-0", "+0", "-15E-1", "-0.012e+2", "-1.2345678901234567890123"])
def test_reader_parses_numbers_like_float(number):
    model = load_from_bytes(format_arpa([(("</s>",), number, 0)], 1))
    assert model.score("") == pytest.approx(float(number), abs=1e-7)


@pytest.mark.parametrize("number", ["-", ".", "-1e", "-1.2.3", "-1x", "--1", "-infin", "0x1"])
def test_reader_rejects_malformed_number(number):
    with pytest.raises(ngramlm.InputError, match=r":5: .* is not a number"):
        load_from_bytes(format_arpa([(("</s>",), number, 0)], 1))


def test_reader_maps_only_minus_99_to_zero_probability():
    model = load_from_bytes(format_arpa([(("</s>",), 0, 0), (("a",), -99, 0), (("b",), -99.5, 0)], 1))
    assert [model.score("a"), model.score("b")] == [float("-inf"), -99.5]


def test_writer_preserves_unk_string():
    assert b"\t<UNK>\t" in save_to_bytes(ngramlm.load(CASES / "accept/a03-upper-unk.arpa"))


def test_bos_and_eos_options_round_trip():
    model = ngramlm.estimate(["a b", "b a a"], bos=False, eos=False)
    text = save_to_bytes(model).decode()
    assert text.startswith('# ngramlm {"bos": false, "eos": false}\n\\data\\\n')
    expected = reference.Arpa(text).score("a b a", bos=False, eos=False)
    for copy in (load_from_bytes(text), load_from_bytes(save_to_bytes(model, "m.nlm"))):
        assert copy.score("a b a") == pytest.approx(expected, abs=1e-5)


def test_reader_rejects_unknown_header_option():
    with pytest.raises(ngramlm.InputError, match=r":1: the option 'reversed' is unknown"):
        load_from_bytes('# ngramlm {"reversed": true}\n' + CLEAN.read_text())


def test_reader_rejects_header_that_is_not_json():
    with pytest.raises(ngramlm.InputError, match=r":1: the `# ngramlm` line is not valid JSON"):
        load_from_bytes('# ngramlm {"bos": fal\n' + CLEAN.read_text())


@pytest.mark.parametrize("jobs", [1, 2])
def test_reader_reports_error_raised_during_prefetch(jobs, monkeypatch):
    monkeypatch.setattr(block_reader, "BLOCK_SIZE", 200)
    text = CLEAN.read_bytes()
    with pytest.raises(ngramlm.InputError, match="a NUL byte"):
        load_from_bytes(text.replace(b"\\end", b"\0\\end"), jobs=jobs)
    with pytest.raises(ngramlm.InputError, match="truncated or corrupt"):
        load_from_bytes(gzip.compress(text)[:-3], jobs=jobs)


@pytest.mark.parametrize("exponent", [0, -1, -2, -5, -8, -9, -10, -30])
@pytest.mark.parametrize("digits", [1, 1.23456, 9.99999, 9.9999999])
def test_writer_keeps_six_significant_digits_near_zero(digits, exponent):
    value = -digits * 10.0**exponent
    written = to_reference(load_from_bytes(format_arpa([(("</s>",), value, -value), (("</s>", "</s>"), 0, 0)], 2)))
    assert written.log_probs["</s>",] == pytest.approx(value, rel=5.1e-6, abs=0)
    assert written.backoffs["</s>",] == pytest.approx(-value, rel=5.1e-6, abs=0)
    assert written.log_probs["</s>", "</s>"] == 0


def test_writer_preserves_backoff_mass_when_probability_is_near_one():
    arpa = to_reference(ngramlm.estimate(["a b"] * 3000, 4))
    backoff_mass = 1 - arpa.probability("</s>", ("<s>", "a", "b"))
    assert backoff_mass == pytest.approx(
        sum(arpa.probability(word, ("<s>", "a", "b")) for word in ("a", "b", "<unk>")), rel=1e-4
    )


def format_one_word_sentence_arpa(first_word, second_word):
    """Returns the bigram ARPA file that lmplz estimates from two one-word sentences."""
    unigrams = [(("<unk>",), -0.90309, 0), (("<s>",), 0, -0.30103), (("</s>",), -0.42596874, 0)]
    entries = [((word,), -0.60206, -0.30103) for word in (first_word, second_word)]
    entries += [((word, "</s>"), -0.1627273, 0) for word in (first_word, second_word)]
    entries += [(("<s>", word), -0.42596874, 0) for word in (first_word, second_word)]
    return format_arpa(unigrams + entries, 2).encode(errors="surrogateescape")


@pytest.mark.parametrize("unusual_word", ["\fnaïve", "naïve\v", "\f", "caf\udce9", "\udc9b"])
def test_word_bytes_round_trip(unusual_word):
    Path("m.arpa").write_bytes(format_one_word_sentence_arpa(unusual_word, "naïve"))
    for model in (ngramlm.load("m.arpa"), load_from_bytes(save_to_bytes(ngramlm.load("m.arpa"), "m.nlm"))):
        assert model.score("naïve") == pytest.approx(-0.588696, abs=1e-6)
        assert b"\t%b\t" % unusual_word.encode(errors="surrogateescape") in save_to_bytes(model)
    for command in (["predict"], ["generate", "--sentences", 9], ["info", "--vocab"], ["check"]):
        assert all(map(json.loads, run_cli(*command, "m.arpa", "--format", "json", stdin="\n")[0].rstrip().split("\n")))


def test_non_utf8_word_warns_and_is_escaped_for_terminal():
    with pytest.warns(ngramlm.NgramWarning, match="not UTF-8.*convert --encoding"):
        load_from_bytes(format_one_word_sentence_arpa("caf\udce9", "a"))
    assert "café" in load_from_bytes(format_one_word_sentence_arpa("caf\udce9", "a"), encoding="latin-1")
    assert outputs.escape_controls(b"caf\xe9 \x9b") == rb"caf\xe9 \x9b"
