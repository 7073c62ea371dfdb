"""The `tokenize` command and function."""

import gzip
import subprocess
from pathlib import Path

import pytest
from helpers import COMMAND, run_cli, to_reference
from hypothesis import given
from hypothesis import strategies as st

import ngramlm

WORDS = ["a", "B", "É", "e\u0301", "don't", "No.", "so!", "<unk>", "<UNK>", "ﬁn", "\u00a0", "</s> <s>", "\r", "\t"]
OPTIONS = [
    {},
    {"lowercase": True},
    {"raw": True, "lowercase": True},
    {"raw": True, "paragraphs": True},
    {"chars": True, "normalize": "nfkc"},
    {"normalize": "ccnet"},
    {"ids": True, "skip_bad": True},
]


@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join), max_size=12), st.sampled_from(OPTIONS))
def test_estimating_from_output_gives_same_ngrams_and_values(lines, options):
    lines = ["first line of text", *lines]
    expected = to_reference(ngramlm.estimate(lines, unk="<unk>", **options))
    actual = to_reference(ngramlm.estimate(ngramlm.tokenize(lines, **options), unk="<unk>"))
    assert (actual.log_probs, actual.backoffs) == (expected.log_probs, expected.backoffs)


def test_output_has_one_sentence_per_line_without_markers_or_blank_lines():
    output, errors = run_cli("tokenize", stdin=" a\t b \n\n<s> c </s> <s> d </s>\r\ne")
    assert (output, errors) == ("a b\nc\nd\ne\n", "")


def test_model_supplies_text_options_but_not_vocabulary():
    model = ngramlm.estimate(["Hello, world."], raw=True, lowercase=True)
    model.save("m.arpa")
    assert list(ngramlm.tokenize(["It rains. We STAY!"], model)) == ["it rains .", "we stay !"]
    run_cli("tokenize", "--model", "m.arpa", "-o", "out.gz", stdin="It rains. We STAY!")
    assert gzip.decompress(Path("out.gz").read_bytes()) == b"it rains .\nwe stay !\n"
    with pytest.raises(ngramlm.UsageError, match="`chars` contradicts the stored text options"):
        ngramlm.tokenize(["a"], "m.arpa", chars=True)


def test_invalid_line_is_rejected_or_skipped_as_in_training():
    assert "<stdin>:2: the sentence marker" in run_cli("tokenize", stdin="a\nb <s> c\n", status=1)[1]
    output, errors = run_cli("tokenize", "--skip-bad", stdin="a\nb <s> c\n")
    assert output == "a\n"
    assert "skipped 1 bad line" in errors


def test_output_must_not_be_input():
    Path("text").write_text("a\n")
    assert "same file as the input" in run_cli("tokenize", "text", "-o", "text", status=2)[1]


def test_each_line_is_answered_before_input_ends():
    command = [*COMMAND, "tokenize", "--lowercase"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"A B\n")
        assert process.stdout.readline() == b"a b\n"


@pytest.mark.parametrize("line_index", [0, 1])
def test_token_equal_to_byte_order_mark_survives_at_line_start(line_index):
    sentences = [[5, 6], [5, 6]]
    sentences[line_index][0] = 0xFEFF - 100
    Path("ids.jsonl").write_text("".join(f'{{"ids": {ids}}}\n' for ids in sentences))
    run_cli("tokenize", "ids.jsonl", "--field", "ids", "--token-offset", "100", "-o", "tokens")
    assert ngramlm.count("tokens", 2)["<s>", "\ufeff"] == 1


@pytest.mark.parametrize("options", [{"raw": True}, {"uppercase": True}, {"chars": True, "space": ""}])
def test_unk_token_is_not_rewritten(options):
    lines = ["A [unk] B"]
    model = ngramlm.estimate(lines, 2, unk="[unk]", **options)
    assert list(ngramlm.tokenize(lines, unk="[unk]", **options)) == ["A <unk> B"]
    assert list(ngramlm.tokenize(lines, model)) == ["A <unk> B"]


def test_invalid_unk_is_rejected():
    assert "invalid --unk '<s>'" in run_cli("tokenize", "--unk", "<s>", stdin="a", status=2)[1]


def test_output_for_subwords_triggers_no_word_diagnostics():
    # U+2126 is the ohm sign, whose NFC form is U+03A9. U+0120 is the space of byte-level BPE.
    ids = [[0x2126 - 100, 0x3A9 - 100]]
    for lines in (ngramlm.tokenize(ids, token_offset=100), ["\u0120, \u0120 a"] * 10):
        assert run_cli("count", stdin="\n".join(lines))[1] == ""
