"""`check` and `convert --renormalize`: probability sums, checksums and ARPA portability."""

import json
import math
from pathlib import Path

import pytest
from helpers import CASES, TRAIN, assert_sums_to_one, generate_zipf_lines, run_cli, to_reference

import ngramlm

UNNORMALIZED_CASES = {"a08-tiny-positive-logprob", "a14-missing-context"}


@pytest.mark.parametrize("path", sorted((CASES / "accept").iterdir()), ids=lambda path: path.stem)
def test_sum_error_matches_brute_force_and_renormalize_removes_it(path):
    report, arpa = ngramlm.check(path), to_reference(ngramlm.load(path))
    contexts = [context for context in arpa.contexts() if context[-1:] != ("</s>",)]
    max_error = max(abs(sum(arpa.probability(word, context) for word in arpa.vocabulary) - 1) for context in contexts)
    assert report.largest_sum_error == pytest.approx(max_error, abs=1e-5)
    assert report.ok == (path.stem not in UNNORMALIZED_CASES)
    assert_sums_to_one(to_reference(ngramlm.load(path).renormalize()))


@pytest.mark.parametrize("smoothing", ["kneser-ney", "katz", "mle"])
def test_renormalize_preserves_scores_of_normalized_model(smoothing):
    model, text = ngramlm.estimate(generate_zipf_lines(500), 4, smoothing=smoothing), generate_zipf_lines(50, seed=1)
    assert model.renormalize().scores(text).log10_prob == pytest.approx(model.scores(text).log10_prob, abs=1e-2)


@pytest.mark.parametrize(
    "build_model",
    [lambda: ngramlm.estimate(TRAIN, smoothing="stupid-backoff"), lambda: ngramlm.estimate(TRAIN).quantize(1)],
)
def test_check_fails_on_unnormalized_model_until_renormalized(build_model):
    build_model().save("m.nlm")
    assert "not normalized" in run_cli("check", "m.nlm", status=3)[1]
    run_cli("check", "m.nlm", "--allow-unnormalized")
    run_cli("convert", "m.nlm", "--renormalize", "-o", "repaired.arpa")
    assert json.loads(run_cli("check", "repaired.arpa", "--format", "json")[0])["largest_sum_error"] < 1e-5


def test_checksum_detects_bit_flip_in_array(recipes):
    content = bytearray(recipes.read_bytes())
    content[70] ^= 1
    Path("corrupt.nlm").write_bytes(content)
    assert "checksum is wrong" in run_cli("check", "corrupt.nlm", status=3)[1]
    for name in ("out.arpa", "out.nlm"):
        assert "checksum is wrong" in run_cli("convert", "corrupt.nlm", "-o", name, status=1)[1]


def test_only_canonical_arpa_layout_is_portable():
    ngramlm.estimate(TRAIN, lowercase=True).save("canonical.arpa", unk="<UNK>")
    text = Path("canonical.arpa").read_text()
    lines = text.split("\n")
    lines[-5], lines[-4] = lines[-4], lines[-5]
    assert ngramlm.check("canonical.arpa").portable is True
    for variant in ["\n".join(lines), text.replace("\t", " "), "\ufeff" + text, text.replace("\n", "\r\n")]:
        Path("variant.arpa").write_bytes(variant.encode())
        assert "`ngramlm convert` to ARPA repairs it" in run_cli("check", "variant.arpa")[0]
        ngramlm.load("variant.arpa").save("repaired.arpa")
        assert ngramlm.check("repaired.arpa").portable is True


def test_check_passes_model_spanning_many_chunks():
    ngramlm.estimate(generate_zipf_lines(40_000, vocabulary=5000), 4, smoothing="katz").save("m.arpa")
    report = ngramlm.check("m.arpa", tolerance=1e-5)
    assert report.ok
    assert report.contexts > 100_000


def test_sums_of_context_with_unlisted_suffix_follow_backoff_rule():
    # "a b c" is listed without its suffix "b c", so it backs off to "c", whose probabilities sum to 1.1.
    sections = [
        [(0.2, "<unk>", 1), (1e-99, "<s>", 1), (0.2, "</s>", 1), (0.2, "a", 1), (0.2, "b", 1), (0.2, "c", 1)],
        [(0.2, "a b", 1), (0.3, "c a", 1)],
        [(0.2, "a b c", 2)],
        [(0.5, "a b c a", 1)],
    ]
    lines = ["\\data\\", *(f"ngram {order}={len(rows)}" for order, rows in enumerate(sections, 1))]
    for order, rows in enumerate(sections, 1):
        lines += ["", f"\\{order}-grams:"]
        for probability, ngram, backoff in rows:
            lines.append(f"{math.log10(probability)}\t{ngram}" + (f"\t{math.log10(backoff)}" if order < 4 else ""))
    Path("gaps.arpa").write_text("\n".join([*lines, "", "\\end\\", ""]))
    report = ngramlm.check("gaps.arpa")
    assert report.worst_context == "a b c"
    assert report.largest_sum_error == pytest.approx(0.5 + 2 * (1.1 - 0.3) - 1, abs=1e-5)
    ngramlm.load("gaps.arpa").renormalize().save("normalized.arpa")
    assert_sums_to_one(to_reference(ngramlm.load("normalized.arpa")))
