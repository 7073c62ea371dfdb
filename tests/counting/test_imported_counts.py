"""Importing counts written by other tools."""

import math
from pathlib import Path

import pytest
import reference
from helpers import assert_sums_to_one, generate_zipf_lines, run_cli, save_to_bytes, to_reference

import ngramlm

CORPUS = generate_zipf_lines(300, vocabulary=40)
COUNTS = reference.count(CORPUS, 3)
COUNTS_WITH_CUTOFF = {ngram: count for ngram, count in COUNTS.items() if len(ngram) == 1 or count > 2}
WEB_1T_COUNTS = "<S>\t20\n</S>\t20\na\t100\nb\t10\n<S> a\t20\na b\t10\nb </S>\t10\n"


def write_counts(counts, name="counts", predicate=lambda ngram: True):
    """Writes a string, or the entries of a dict whose n-grams satisfy `predicate`, and returns the file name."""
    if not isinstance(counts, str):
        counts = "".join(f"{' '.join(ngram)}\t{count}\n" for ngram, count in counts.items() if predicate(ngram))
    Path(name).write_text(counts)
    return name


@pytest.fixture(params=[False, True], ids=["in-memory", "on-disk"])
def storage_mode(request, monkeypatch):
    if request.param:
        monkeypatch.setattr("ngramlm.counting.imported_counts._BYTES_PER_WORD", 1 << 40)


def test_context_count_is_taken_from_file_despite_cutoff():
    with pytest.warns(ngramlm.NgramWarning, match=r"cutoff: 69\.2% of the 2-grams are missing") as caught:
        model = ngramlm.estimate(order=2, counts=write_counts(WEB_1T_COUNTS), smoothing="stupid-backoff")
    assert len(caught) == 1
    assert to_reference(model).probability("b", ("a",)) == pytest.approx(0.1, rel=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"smoothing": "stupid-backoff"},
        {"smoothing": "mle"},
        {"smoothing": "dirichlet"},
        {"smoothing": "add-k"},
        {"smoothing": "absolute", "discount": 0.7},
        {"smoothing": "jelinek-mercer", "lambdas": [0.1, 0.2, 0.3, 0.4]},
    ],
    ids=lambda options: options["smoothing"],
)
def test_counts_with_cutoff_give_same_model_as_prune(options, storage_mode):
    actual = to_reference(ngramlm.estimate(counts=write_counts(COUNTS_WITH_CUTOFF), **options))
    expected = to_reference(ngramlm.estimate(CORPUS, prune=[0, 2, 2], **options))
    assert actual.log_probs == pytest.approx(expected.log_probs, abs=1e-5)
    assert actual.backoffs == pytest.approx(expected.backoffs, abs=1e-5)


@pytest.mark.parametrize("smoothing", ["katz", "witten-bell", "absolute", "jelinek-mercer"])
def test_counts_with_cutoff_give_perplexity_close_to_prune(smoothing):
    model, held_out = (
        ngramlm.estimate(counts=write_counts(COUNTS_WITH_CUTOFF), smoothing=smoothing),
        generate_zipf_lines(200, 40, seed=1),
    )
    assert_sums_to_one(to_reference(model))
    pruned = ngramlm.estimate(CORPUS, prune=[0, 2, 2], smoothing=smoothing)
    assert model.perplexity(held_out).perplexity < 1.1 * pruned.perplexity(held_out).perplexity


@pytest.mark.parametrize("smoothing", ["kneser-ney", "kneser-ney-original"])
def test_kneser_ney_rejects_counts_with_cutoff_even_after_merge(smoothing):
    merged = ngramlm.count(["new words"], counts=write_counts(COUNTS_WITH_CUTOFF))
    merged.save("merged")
    for counts in ("counts", "merged", merged):
        with pytest.raises(ngramlm.NgramError, match=r"cutoff.*katz, witten-bell"):
            ngramlm.estimate(counts=counts, smoothing=smoothing)


def test_cutoff_above_requested_order_is_ignored():
    write_counts(COUNTS, predicate=lambda ngram: len(ngram) < 3 or COUNTS[ngram] > 2)
    assert save_to_bytes(ngramlm.estimate(order=2, counts="counts")) == save_to_bytes(ngramlm.estimate(CORPUS, 2))


@pytest.mark.parametrize("order", [1, 2, 3])
def test_truncated_file_is_rejected_at_every_order(order):
    write_counts("".join(save_to_bytes(ngramlm.count(CORPUS)).decode().splitlines(True)[:-5]))
    with pytest.raises(ngramlm.InputError, match=r"counts: .* 3-grams are missing.*truncated"):
        ngramlm.estimate(order=order, counts=["counts", ngramlm.count(["a a"] * 2)], smoothing="witten-bell")


def test_counts_without_eos_give_same_model_as_text():
    write_counts(reference.count(CORPUS * 2, 3, eos=False))
    assert save_to_bytes(ngramlm.estimate(counts="counts", eos=False)) == save_to_bytes(
        ngramlm.estimate(CORPUS * 2, eos=False)
    )


def test_closed_vocabulary_is_not_treated_as_cutoff():
    options = {"vocab_size": 9, "closed_vocab": True}
    assert save_to_bytes(ngramlm.estimate(counts=write_counts(COUNTS), **options)) == save_to_bytes(
        ngramlm.estimate(CORPUS, **options)
    )


def test_uppercase_bos_and_eos_are_recognized():
    write_counts("<S>\t2\nx\t2\n</S>\t2\n<S> x\t2\nx </S>\t2\n")
    # p(x) = (2 + 2/3) / 6, and p(x|<s>) = p(</s>|x) = (2 + p(x)) / 3.
    model = ngramlm.estimate(order=2, counts="counts", smoothing="witten-bell")
    assert model.score("x") == pytest.approx(2 * math.log10((2 + 4 / 9) / 3), abs=1e-6)


@pytest.mark.parametrize("special_tokens", [("<S>", "</S>"), ("<BOS>", "<EOS>")])
@pytest.mark.parametrize("orders", [[1, 2, 3], [3]])
def test_alternative_bos_and_eos_are_mapped_only_in_counts(special_tokens, orders, storage_mode):
    token_mapping = dict(zip(["<s>", "</s>"], special_tokens, strict=True))
    write_counts(
        {
            tuple(token_mapping.get(word, word) for word in ngram): count
            for ngram, count in COUNTS.items()
            if len(ngram) in orders
        }
    )
    assert save_to_bytes(ngramlm.estimate(["a <S> b"], counts="counts")) == save_to_bytes(
        ngramlm.estimate([*CORPUS, "a <S> b"])
    )


def test_uppercase_bos_and_eos_are_words_if_standard_tokens_occur():
    ngramlm.count(["<S> a </S>"]).save("own")
    assert save_to_bytes(ngramlm.estimate(counts="own")) == save_to_bytes(ngramlm.estimate(["<S> a </S>"]))
    with pytest.raises(ngramlm.InputError, match=r"own: .* a word here"):
        ngramlm.count(order=2, counts=["own", write_counts(WEB_1T_COUNTS)])


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("orders_by_file", [[[1], [2], [3]], [[3], [1, 2]], [[2, 3], [1]]])
def test_one_file_per_order_gives_same_model_as_text(orders_by_file, order):
    paths = [
        write_counts(COUNTS, str(orders), lambda ngram, orders=orders: len(ngram) in orders)
        for orders in orders_by_file
    ]
    model = ngramlm.estimate(order=order, counts=[*paths, ngramlm.count(["a b"])])
    assert save_to_bytes(model) == save_to_bytes(ngramlm.estimate([*CORPUS, "a b"], order))


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("missing_unigrams", [["</s>"], ["<s>"], ["<s>", "</s>"]])
def test_missing_bos_and_eos_unigrams_are_derived(missing_unigrams, order, storage_mode):
    write_counts(COUNTS, predicate=lambda ngram: len(ngram) > 1 or ngram[0] not in missing_unigrams)
    assert save_to_bytes(ngramlm.estimate(order=order, counts=["counts"] * 2)) == save_to_bytes(
        ngramlm.estimate(CORPUS * 2, order)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lamp\t1990\t400\t2\n", "counts:1: several columns of numbers"),
        ("a lamp\t400\t2\n", "counts:1: several columns of numbers"),
        ("lamp 1990 400 2\n", "counts:1: several columns of numbers"),
        ("a b c 2\n", "cannot be derived"),
        ("a\t1\nb\t5\na b\t2\n", "'a' occurs 1 times, but 2 times in 2-grams"),
    ],
)
def test_invalid_counts_are_rejected_at_order_1(text, message):
    with pytest.raises(ngramlm.InputError, match=message):
        ngramlm.estimate(order=1, counts=write_counts(text))


def test_text_options_apply_to_words_of_counts(storage_mode):
    output = run_cli("count", "--counts", write_counts("Red\t3\nred\t1\n"), "-n", 1, "--lowercase")[0]
    assert output == '# ngramlm {"lowercase": true}\nred\t4\n'
    corpus, options = ["The cafe\u0301", "the CAFÉ is", "THE"], {"lowercase": True, "normalize": "nfkc"}
    ngramlm.count(corpus).save("cased")
    sources = ["cased", ngramlm.count(corpus), ngramlm.count(corpus, **options)]
    assert save_to_bytes(ngramlm.estimate(corpus, counts=sources, **options)) == save_to_bytes(
        ngramlm.estimate(corpus * 4, **options)
    )
    with pytest.raises(ngramlm.NgramError, match="split the word"):
        ngramlm.count(counts=ngramlm.count(["a\u00a0b"]), **options)


@pytest.mark.parametrize("row_format", ["{0} {1}", "{0},{1}", "{1:7} {0}", "hot {0} {1}"])
def test_frequency_list_is_rejected_as_text(row_format):
    text = "".join(row_format.format(*entry) + "\n" for entry in [("tea", 90), ("milk", 10), ("rum", 4)])
    assert "these are counts" in run_cli("estimate", stdin=text, status=1)[1]


@pytest.mark.parametrize(
    "text", ["5 90\n17 10\n3 4\n", "page 1\npage 2\npage 3\n", "2 eggs\n3 leeks\n1 pan\n", "<s> 5\n<s> 6 7\n<s> 8\n"]
)
def test_token_ids_and_numbered_lines_are_accepted_as_text(text):
    assert ngramlm.count(write_counts(text))["</s>"] == 3


def test_truncated_file_with_cutoff_is_rejected(storage_mode):
    counts = reference.count(generate_zipf_lines(3000, vocabulary=40), 2)
    write_counts(counts, predicate=lambda ngram: len(ngram) == 1 or (counts[ngram] > 2 and ngram[0] < "w2"))
    with pytest.raises(ngramlm.InputError, match=r"frequent contexts have no 2-gram at all.*truncated"):
        ngramlm.estimate(order=2, counts="counts", smoothing="katz")
