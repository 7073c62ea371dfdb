"""Record types (text, token lists and id lists), and their division into blocks."""

import itertools
import json
import operator
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import save_to_bytes

import ngramlm
from ngramlm.readers import block_reader
from ngramlm.readers.record_reader import read_records
from ngramlm.readers.sources import FileRange

LINES = ["a b c", "b a"]


def to_json_lines(*values):
    return list(map(json.dumps, values))


def test_token_and_id_lists_match_text_lines():
    expected = save_to_bytes(ngramlm.estimate(LINES))
    assert save_to_bytes(ngramlm.estimate([["a", "b", "c"], ("b", "a"), []])) == expected
    assert save_to_bytes(ngramlm.estimate(line.split() for line in LINES)) == expected
    assert (
        save_to_bytes(ngramlm.estimate(to_json_lines(*({"t": line.split()} for line in LINES)), field="t")) == expected
    )
    assert (
        save_to_bytes(ngramlm.estimate(to_json_lines({"t": [line.split() for line in LINES]}), field="t")) == expected
    )
    expected = save_to_bytes(ngramlm.estimate(["1 20", "3 1"]))
    for ids in ([[1, 20], [3, 1]], np.array([[1, 20], [3, 1]]), [list(np.array([1, 20])), np.array([3, 1], np.uint16)]):
        assert save_to_bytes(ngramlm.estimate(ids)) == expected
    model = ngramlm.estimate(LINES)
    assert model.score(["b", "a"]) == model.score("b a")


def test_token_lists_are_not_retokenized():
    assert ngramlm.count([["Mr.", "A"]], raw=True, lowercase=True)["mr.", "a"] == 1
    with pytest.raises(ngramlm.InputError, match="give `pretokenized`"):
        ngramlm.count([["ab", "c"]], chars=True)
    assert ngramlm.count([["a", "<space>", "b"]], chars=True, pretokenized=True)["a <space> b"] == 1


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (["New York", "b"], "'New York' is empty or has white space"),
        (["a", "\n"], "is empty or has white space"),
        (["a\tb", ""], "is empty or has white space"),
        (["a", None], "only strings"),
        ([1, -100], "non-negative integers"),
        ([1.5], "non-negative integers"),
        ([True], "non-negative integers"),
        ([1, "a"], "non-negative integers"),
        ([{"role": "user"}], "non-negative integers"),
        ([["a"], "b"], "only lists"),
        ([[1], ["a"]], "only tokens, or only ids"),
        (7, "is not a string"),
    ],
)
def test_invalid_field_value_reports_line_or_is_skipped(value, cause):
    text = to_json_lines({"t": ["a"]}, {"t": value})
    with pytest.raises(ngramlm.InputError, match=f":2: .*{cause}"):
        ngramlm.count(text, field="t")
    assert ngramlm.count(text, field="t", skip_bad=True)["</s>"] == 1


def test_skip_bad_still_rejects_mixed_record_types():
    with pytest.raises(ngramlm.InputError, match=":2: this record holds text, but those before it hold ids"):
        ngramlm.count(to_json_lines({"t": [1]}, {"t": "a"}), field="t", skip_bad=True)


def test_text_argument_rejects_tables_and_counts():
    for function in (ngramlm.estimate, ngramlm.estimate(LINES).scores):
        with pytest.raises(ngramlm.UsageError, match="one of its columns"):
            function({"text": LINES})
    with pytest.raises(ngramlm.UsageError, match="pass it as `counts`"):
        ngramlm.estimate(ngramlm.count(LINES))


@pytest.mark.parametrize(("first_type", "second_type"), list(itertools.permutations(["text", "tokens", "ids"], 2)))
@pytest.mark.parametrize("jobs", [1, 2])
def test_mixed_record_types_are_rejected_across_blocks_and_files(first_type, second_type, jobs, monkeypatch):
    monkeypatch.setattr(block_reader, "LINES_PER_BLOCK", 2)
    values = {"text": "a", "tokens": ["a"], "ids": [1]}
    lines = to_json_lines(*({"t": value} for value in [values[first_type], "", [], " ", "", values[second_type]]))
    Path("first").write_text("\n".join(lines[:3]))
    Path("second").write_text("\n".join(lines[3:]))
    model = ngramlm.estimate(LINES, lowercase=True)
    cause = f"this record holds {second_type}, but those before it hold {first_type}"
    for read in (ngramlm.count, model.scores, model.perplexity, partial(model.filter, output="out", keep=1)):
        for source, location in [(lines, "<strings>:6"), ([Path("first"), Path("second")], "second:3")]:
            with pytest.raises(ngramlm.InputError, match=f"{location}: {cause}"):
                read(source, field="t", skip_bad=True, jobs=jobs)


def test_count_rejects_mixed_strings_and_id_lists():
    with pytest.raises(ngramlm.InputError, match="<lists>:1: this record holds ids, but those before it hold text"):
        ngramlm.count(["a b", [1, 2]])


def test_mixed_record_types_across_byte_ranges_report_offset():
    Path("in").write_bytes(b'{"t": "a"}\n{"t": [1]}\n')
    with pytest.raises(ngramlm.InputError, match="in: the first record after byte 11 holds ids"):
        ngramlm.count([FileRange("in", 0, 11), FileRange("in", 11)], field="t")


@pytest.mark.parametrize("record", ["猫" * 100, ["猫" * 100], [10**9] * 27], ids=["string", "tokens", "ids"])
def test_python_iterables_are_split_into_blocks_by_bytes(record, monkeypatch):
    monkeypatch.setattr(block_reader, "BLOCK_SIZE", 1000)
    items = iter([record] * 14)  # Each has about 300 bytes, so the fourth one fills a block.
    blocks = read_records(items, block_reader.ReaderConfig())
    assert (len(next(blocks)), operator.length_hint(items)) == (4, 10)
    assert [(records.block.first_line, len(records)) for records in blocks] == [(5, 4), (9, 4), (13, 2)]


def test_string_longer_than_block_is_split_for_counting(monkeypatch):
    lines = ["a", "a b c " * 100 + "\nb a " * 50, "b"]
    expected = save_to_bytes(ngramlm.count(lines))
    monkeypatch.setattr(block_reader, "BLOCK_SIZE", 50)
    assert save_to_bytes(ngramlm.count(lines)) == expected
    assert (
        max(
            len(records.block.text)
            for records in read_records(lines, block_reader.ReaderConfig(splits_long_lines=True))
        )
        <= 100
    )


@pytest.mark.parametrize("source", [["a", "b" * 101], [["a"], ["b" * 101]]])
def test_python_record_over_memory_limit_is_rejected(source):
    with pytest.raises(ngramlm.InputError, match=":2: a line this long needs more `memory`"):
        list(read_records(source, block_reader.ReaderConfig(max_line_bytes=100)))
