"""Perplexity reports and `query` output formats."""

import csv
import json
import math

import pytest
from helpers import CASES, CLEAN, TEST, TRAIN, generate_zipf_lines, load_from_bytes, save_to_bytes

import ngramlm

# The log10 probabilities that KenLM's `query` prints for "a b z" on `toy_model`.
A, B, Z, EOS, TOTAL = -0.33881855, -0.19836766, -1.6020601, -0.60206, -2.7413063


@pytest.fixture(scope="module")
def toy_model():
    return ngramlm.estimate(["a b c", "a b", "b a c a"])


def run_query(model, text, **arguments):
    return b"".join(model.query(text, **arguments)).decode()


def test_perplexity_report_matches_kenlm(toy_model):
    bits = -TOTAL * math.log2(10)
    expected = {
        "sentences": 1,
        "words": 3,
        "tokens": 4,
        "oovs": 1,
        "oov_rate": 1 / 3,
        "zero_probabilities": 0,
        "log10_prob": TOTAL,
        "perplexity": 4.845365873929824,
        "perplexity_excluding_oovs": 2.3974454914037118,
        "cross_entropy_bits": bits / 4,
        "bits_per_character": (bits + 8 * len("é ".encode())) / 6,
        "bits_per_byte": (bits + 8 * len("é ".encode())) / 7,
    }
    report = toy_model.perplexity(["", " a b  é ", ""]).to_dict()
    assert list(report) == [*expected, "model", "signature"]
    assert {key: report[key] for key in expected} == pytest.approx(expected, abs=1e-5)


def test_report_renders_kenlm_and_srilm_formats(toy_model):
    report = toy_model.perplexity(["a b z"])
    labels, values = zip(*(line.split("\t") for line in report.render("kenlm").split("\n")), strict=True)
    assert labels == ("Perplexity including OOVs:", "Perplexity excluding OOVs:", "OOVs:", "Tokens:")
    assert list(map(float, values)) == pytest.approx([4.8453659, 2.3974455, 1, 4])
    in_vocabulary_log_prob = A + B + EOS
    assert report.render("srilm", "t") == (
        "file t: 1 sentences, 3 words, 1 OOVs\n"
        f"0 zeroprobs, logprob= {in_vocabulary_log_prob:g} "
        f"ppl= {10 ** (-in_vocabulary_log_prob / 3):g} ppl1= {10 ** (-in_vocabulary_log_prob / 2):g}"
    )


def test_query_renders_default_words_and_kenlm_formats(toy_model):
    totals = f"{TOTAL:.6f}\t4\t1\t4.845366"
    assert run_query(toy_model, ["a b z"]) == totals + "\n"
    words = f"a {A:.6f} 2\tb {B:.6f} 3\tz {Z:.6f} 1\t</s> {EOS:.6f} 1"
    assert run_query(toy_model, ["u1 a b z"], words=True, ids=True) == f"u1\t{totals}\t{words}\n"
    kenlm_output = f"a=3 2 {A:.6f}\tb=4 3 {B:.6f}\tz=0 1 {Z:.6f}\t</s>=2 1 {EOS:.6f}\tTotal: {TOTAL:.6f} OOV: 1\n"
    assert run_query(toy_model, ["a b z"], format="kenlm") == kenlm_output


def test_query_json_escapes_special_characters(toy_model):
    special_words = ['"', "\\", "\\n", "\x1b[31m", "\u2028", "😀", "x" * 100_000]
    lines = run_query(toy_model, ['"id\\ ' + " ".join(special_words), ""], format="json", words=True, ids=True).split(
        "\n"
    )
    first_record, blank_record = map(json.loads, lines[:-1])
    assert (first_record["id"], blank_record["id"]) == ('"id\\', "")
    assert [(word["word"], word["oov"]) for word in first_record["words"]] == [
        *((token, True) for token in special_words),
        ("</s>", False),
    ]


def test_scores_returns_one_record_per_line(toy_model):
    scores = toy_model.scores(["a b", "", "c", "a b\rc", "a b </s> <s> c", "a b\nc\n"])
    ab_score, empty_score, c_score, *two_sentence_scores = scores.log10_prob
    assert two_sentence_scores == pytest.approx([ab_score + c_score] * 3)
    assert empty_score == pytest.approx(-0.30103 + EOS)
    assert list(scores.tokens) == [3, 1, 2, 5, 5, 5]


def test_misplaced_special_tokens_and_literal_unk_are_oov(toy_model):
    scores = toy_model.scores(["a z b", "a <s> b", "a </s> b", "a <unk> b", "a <UNK> b", "a <EOS> b"])
    assert len(set(scores.log10_prob)) == 1
    assert set(scores.oovs) == {1}


def test_zero_probability_gives_infinite_perplexity_and_json_null():
    model = ngramlm.load(CASES / "accept/a11-minus-inf-logprob.arpa")
    report = model.perplexity(CASES / "sentences.txt")
    assert report.perplexity == report.perplexity_excluding_oovs == math.inf
    assert report.zero_probabilities > 0
    assert json.loads(report.render("json"))["perplexity"] is None
    assert "infinite" in report.failures(max_oov_rate=1)[0]
    record = json.loads(run_query(model, CASES / "sentences.txt", format="json").split("\n")[1])
    assert record["log10_prob"] is record["perplexity"] is None


def test_model_without_unk_warns_once():
    model = ngramlm.load(CASES / "accept/a02-no-unk.arpa")
    with pytest.warns(ngramlm.NgramWarning, match="-100") as caught:
        output = run_query(model, ["zebra"] * 5000)
    assert sum("-100" in str(warning.message) for warning in caught) == 1
    log10_prob, tokens, _, perplexity = map(float, output.split("\n")[0].split("\t"))
    assert perplexity == pytest.approx(10 ** (-log10_prob / tokens), rel=1e-5)


def test_failures_reports_empty_text_and_unnormalized_model():
    assert ngramlm.load(CLEAN).perplexity([]).failures(1e9) == ["the text is empty"]
    report = load_from_bytes('# ngramlm {"normalized": false}\n' + CLEAN.read_text()).perplexity(
        CASES / "sentences.txt"
    )
    assert report.failures() == report.failures(1e9, allow_unnormalized=True) == []
    assert "not normalized" in report.failures(1e9)[0]


def test_signature_depends_on_text_vocabulary_and_options():
    baseline_report = ngramlm.estimate(TRAIN, 2).perplexity(TEST)
    other_model = load_from_bytes(save_to_bytes(ngramlm.estimate(TRAIN, 4, smoothing="katz")))
    assert other_model.perplexity(TEST).signature == baseline_report.signature
    assert other_model.perplexity(TEST).model != baseline_report.model
    incomparable_reports = [
        other_model.perplexity(TRAIN),
        other_model.perplexity(TEST, bos=False),
        ngramlm.estimate(TRAIN, vocab_pad=5000).perplexity(TEST),
        ngramlm.estimate([TRAIN, "novel"]).perplexity(TEST),
    ]
    assert baseline_report.signature not in [report.signature for report in incomparable_reports]


def test_report_is_independent_of_blocks_and_jobs(tmp_path):
    text = generate_zipf_lines(60_000, seed=2)
    (tmp_path / "text").write_text("\n".join(text))
    model = ngramlm.estimate(generate_zipf_lines(500))
    assert model.perplexity(text, jobs=1) == model.perplexity("text", jobs=3)


def test_query_prints_id_without_words_for_skipped_line(toy_model, tmp_path):
    (tmp_path / "text").write_bytes(b"u1 caf\xe9\nu2 a\n")
    assert run_query(toy_model, "text", ids=True, words=True, skip_bad=True).startswith("u1\tnan\t0\t0\tnan\t\nu2\t-")


def test_table_escapes_spreadsheet_formulas(toy_model):
    formulas = ["=1+1", "+x", "-x", "@x", "-", '=T("a")', "\uff1d1", "'=1"]
    non_formulas = ["a=b", "'s", "'", '"=1"', "\uff0c"]
    text = [json.dumps({"id": " =A1", "t": formulas + non_formulas})]
    options = {"field": "t", "id_field": "id"}
    rows = list(csv.DictReader(run_query(toy_model, text, format="table", **options).splitlines(), delimiter="\t"))
    assert [row["word"] for row in rows] == [*(f"'{token}" for token in formulas), *non_formulas, "</s>"]
    assert {row["record"] for row in rows} == {"' =A1"}
    assert run_query(toy_model, ["@u1 a"], format="table", ids=True).splitlines()[1].startswith("'@u1\t")
    tokens = [*formulas, *non_formulas, "</s>"]
    table, record = (
        toy_model.token_scores(text, **options),
        json.loads(run_query(toy_model, text, format="json", words=True, **options)),
    )
    assert table["word"].tolist() == [word["word"] for word in record["words"]] == tokens
    assert table["record"][0] == record["id"] == " =A1"


def test_bits_per_byte_counts_detokenized_bytes():
    model = ngramlm.estimate(TRAIN, chars=True)
    assert (
        model.perplexity(["é b <space> c"], pretokenized=True).bits_per_byte == model.perplexity(["éb c"]).bits_per_byte
    )
