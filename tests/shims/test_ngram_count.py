"""The `ngram-count` shim, compared with the reference implementation."""

import gzip
from pathlib import Path

import pytest
import reference
from helpers import assert_sums_to_one, corpora, generate_zipf_lines, limit_memory
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_backoff import SrilmModel

from ngramlm.shims.main import invoke

ZIPF_LINES = generate_zipf_lines(250, vocabulary=60)
KNESER_NEY = ("kndiscount", None)
METHODS = [
    KNESER_NEY,
    ("ukndiscount", None),
    ("wbdiscount", None),
    ("cdiscount", 0.3),
    ("cdiscount", 1),
    ("addsmooth", 0.5),
    ("good-turing", 0),
    ("good-turing", 3),
    ("good-turing", 12),
]


def run_ngram_count(flags, status=0):
    assert invoke("ngram-count", flags.split()) == status


def estimate_arpa(lines, flags=""):
    Path("text").write_text("".join(f"{line}\n" for line in lines))
    run_ngram_count(f"-text text -lm lm {flags}")
    return reference.Arpa(Path("lm").read_text())


def read_counts(path):
    return {tuple(words): int(c) for *words, c in map(str.split, Path(path).read_text().splitlines())}


def assert_matches_reference(arpa, expected):
    assert set(arpa.log_probs) == expected.listed
    for context in {*arpa.contexts(), *expected.successors}:
        actual = [arpa.probability(word, context) for word in expected.vocabulary]
        assert actual == pytest.approx([expected.probability(word, context) for word in expected.vocabulary], rel=3e-5)


@settings(max_examples=150)
@given(
    corpora,
    st.lists(st.tuples(st.sampled_from(METHODS), st.integers(0, 3), st.booleans()), min_size=1, max_size=4),
    st.booleans(),
    st.sampled_from([None, ["a", "c", "unseen"]]),
    st.booleans(),
)
def test_per_order_methods_match_reference(corpus, orders, unk, vocab, fits_raw_counts):
    flags = [f"-order {len(orders)}", "-unk" * unk, "-kn-modify-counts-at-end" * fits_raw_counts]
    for n, ((method, parameter), min_count, interpolates) in enumerate(orders, 1):
        flags += [f"-gt{n}max {parameter}" if method == "good-turing" else f"-{method}{n} {parameter or ''}"]
        flags += [f"-gt{n}min {min_count}", f"-interpolate{n}" * interpolates]
    if vocab:
        Path("vocab").write_text("\n".join(vocab))
        flags.append("-vocab vocab")
    arpa = estimate_arpa(corpus, " ".join(flags))
    assert_matches_reference(arpa, SrilmModel(corpus, *zip(*orders, strict=True), unk, vocab, fits_raw_counts))
    assert_sums_to_one(arpa)


GOOD_TURING = [("good-turing", 1), ("good-turing", 7), ("good-turing", 7)]


@pytest.mark.parametrize(
    ("flags", "methods", "interpolates"),
    [
        ("", GOOD_TURING, False),
        ("-interpolate -sort -debug 0 -limit-vocab -gtmin 5", GOOD_TURING, False),
        ("-kndiscount", [KNESER_NEY] * 3, False),
        ("-kndiscount -interpolate -order 4", [KNESER_NEY] * 4, True),
        ("-kndiscount -interpolate -addsmooth1 0.5", [("addsmooth", 0.5), KNESER_NEY, KNESER_NEY], True),
        ("-kndiscount2", [GOOD_TURING[0], KNESER_NEY, GOOD_TURING[2]], False),
    ],
)
def test_defaults_are_order_3_closed_vocabulary_and_singleton_cutoff(flags, methods, interpolates):
    expected = SrilmModel(ZIPF_LINES, methods, [1, 1, 2, 2], [interpolates] * 4, unk=False)
    assert_matches_reference(estimate_arpa(ZIPF_LINES, flags), expected)


def test_witten_bell_backoff_matches_manual_computation():
    arpa = estimate_arpa(["a b", "a b", "a c"], "-order 2 -wbdiscount")
    # Four unigram types have 9 tokens, and share the remaining 4/13 evenly. After `a`, two types have 3 tokens.
    assert arpa.probability("a", ()) == pytest.approx(4 / 13, rel=1e-5)
    assert arpa.probability("b", ("a",)) == pytest.approx(2 / 5, rel=1e-5)
    assert 10 ** arpa.backoffs["a",] == pytest.approx((2 / 5) / (1 - 3 / 13 - 2 / 13), rel=1e-5)


def test_map_unk_renames_oov_token():
    Path("vocab").write_text("a\n<UNK>\n")
    arpa = estimate_arpa(["a b <UNK>"], "-vocab vocab -unk -map-unk <UNK> -order 2 -wbdiscount")
    assert sorted(arpa.vocabulary) == ["</s>", "<UNK>", "a"]
    assert ("<UNK>", "<UNK>") in arpa.log_probs


@pytest.mark.parametrize("flags", ["", "-kndiscount -order 4 -interpolate -unk", "-wbdiscount -gt2min 3 -prune 1e-4"])
def test_output_is_independent_of_memory_and_jobs(flags, monkeypatch):
    Path("vocab").write_text("".join(f"w{rank}\n" for rank in range(0, 70, 2)))
    estimate_arpa(ZIPF_LINES[:80], f"-vocab vocab {flags}")
    expected = Path("lm").read_bytes()
    monkeypatch.setattr("ngramlm.util.threads.resolve_jobs", lambda jobs: 3)
    with limit_memory(4000):
        estimate_arpa(ZIPF_LINES[:80], f"-vocab vocab {flags}")
    assert Path("lm").read_bytes() == expected


def test_written_counts_give_same_model_as_text():
    expected = estimate_arpa(ZIPF_LINES, "-kndiscount")
    run_ngram_count("-text text -order 4 -write counts")
    assert read_counts("counts") == reference.count(ZIPF_LINES, 4)
    run_ngram_count("-read counts -kndiscount -lm lm.gz")
    assert reference.Arpa(gzip.decompress(Path("lm.gz").read_bytes()).decode()).log_probs == expected.log_probs


def test_write_after_kneser_ney_has_adjusted_counts():
    arpa = estimate_arpa(ZIPF_LINES, "-kndiscount -write counts")
    assert read_counts("counts") == reference.adjust_counts(reference.count(ZIPF_LINES, 3), 3)
    assert_matches_reference(arpa, SrilmModel(ZIPF_LINES, [KNESER_NEY] * 3, [1, 1, 2], [False] * 3, unk=False))


def test_sort_writes_counts_in_lexicographic_order():
    Path("text").write_text("\n".join(ZIPF_LINES))
    run_ngram_count("-text text -sort -write counts")
    assert list(read_counts("counts").items()) == sorted(reference.count(ZIPF_LINES, 3).items())


def test_no_sos_and_no_eos_add_no_markers():
    Path("text").write_text("\n".join(ZIPF_LINES))
    run_ngram_count("-text text -no-sos -no-eos -write counts")
    assert read_counts("counts") == reference.count(ZIPF_LINES, 3, bos=False, eos=False)


def test_limit_vocab_drops_counts_that_are_read():
    Path("text").write_text("a b a\n")
    Path("vocab").write_text("a\n")
    run_ngram_count("-text text -order 2 -write counts")
    run_ngram_count("-read counts -order 2 -vocab vocab -limit-vocab -unk -write limited")
    assert read_counts("limited") == {ngram: c for ngram, c in read_counts("counts").items() if "b" not in ngram}


def test_kn_file_is_saved_without_lm():
    Path("text").write_text("\n".join(ZIPF_LINES))
    run_ngram_count("-text text -order 3 -kn2 bigram -kn3 trigram")
    model = reference.KneserNey(ZIPF_LINES, 3)
    for path, min_count, discounts in (("bigram", 1, model.discounts[1]), ("trigram", 2, model.discounts[2])):
        keys, values = zip(*map(str.split, Path(path).read_text().splitlines()), strict=True)
        assert keys == ("mincount", "discount1", "discount2", "discount3+")
        assert list(map(float, values)) == pytest.approx([min_count, *discounts])


def test_kn_file_is_read_with_lm():
    Path("parameters").write_text("mincount 1\ndiscount1 0.25\ndiscount2 0.75\ndiscount3+ 1\n")
    arpa = estimate_arpa(["a b", "a b", "a c"], "-kn parameters")
    assert arpa.probability("b", ("<s>", "a")) == pytest.approx((2 - 0.75) / 3, rel=1e-5)
    assert arpa.log_probs["<s>", "a", "c"] == pytest.approx(-0.60206, abs=1e-5)  # (1 - 0.25) / 3


def test_small_text_succeeds_with_warning(capfd):
    assert_sums_to_one(estimate_arpa(["a b"], "-kndiscount"))
    output, errors = capfd.readouterr()
    assert output == ""
    assert errors.startswith("ngram-count: warning: the counts of orders 1, 2, 3 give no usable discounts")


def test_no_arguments_succeeds_silently(capfd):
    run_ngram_count("")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("-maxent", 2, "does not implement the option -maxent"),
        ("-kndisc", 2, "does not implement the option -kndisc"),
        ("-kndiscount -wbdiscount", 2, "-kndiscount and -wbdiscount choose different methods"),
        ("-order 0", 2, "-order: expected an integer from 1 to 32, not '0'"),
        ("-cdiscount2 1.5", 2, "-cdiscount2: expected a number from 0 to 1, not '1.5'"),
        ("-gt2min -1", 2, "-gt2min: expected a number of at least 0, not '-1'"),
        ("-kn parameters", 1, "parameters:2: expected"),
        ("-write-vocab text", 2, "is the same file as the input"),
    ],
)
def test_invalid_flags_write_no_model(flags, status, message, capfd):
    Path("text").write_text("a b\n")
    Path("parameters").write_text("mincount 1\ndiscount1 2\n")
    run_ngram_count(f"-text text -lm lm {flags}", status)
    assert message in capfd.readouterr().err
    assert not Path("lm").exists()


def test_empty_text_gives_uniform_model_with_warning(capfd):
    Path("vocab").write_text("a\n")
    arpa = estimate_arpa([], "-vocab vocab")
    assert [arpa.probability(word, ()) for word in ("a", "</s>")] == pytest.approx([0.5, 0.5], rel=1e-5)
    assert "warning: the input is empty" in capfd.readouterr().err
