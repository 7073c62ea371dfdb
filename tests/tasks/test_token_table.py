"""`token_scores` and `query --format table`."""

import csv
import io
import math

import pytest
from helpers import TRAIN, run_cli, to_reference

import ngramlm
from ngramlm.readers import block_reader


def test_token_scores_has_one_row_per_token(monkeypatch):
    monkeypatch.setattr(block_reader, "LINES_PER_BLOCK", 2)
    model, lines = ngramlm.estimate(TRAIN), ["heat the oil", "", 'the " zebra"s']
    table, arpa = model.token_scores(lines), to_reference(model)
    assert list(table) == ["record", "position", "word_index", "word", "log10_prob", "bits", "order", "oov"]
    assert table["word"].tolist() == ["heat", "the", "oil", "</s>", "</s>", "the", '"', 'zebra"s', "</s>"]
    assert table["record"].tolist() == [0, 0, 0, 0, 1, 2, 2, 2, 2]
    assert table["position"].tolist() == [0, 1, 2, 3, 0, 0, 1, 2, 3]
    assert table["word_index"].tolist() == [0, 1, 2, -1, -1, 0, 1, 2, -1]
    assert table["oov"].tolist() == [False] * 6 + [True, True, False]
    expected = [score for line in lines for score in arpa.token_scores(line)]
    assert table["log10_prob"] == pytest.approx(expected, abs=1e-5)
    assert table["bits"] == pytest.approx([-score / math.log10(2) for score in expected], abs=1e-4)
    model.save("m.nlm")
    output = run_cli("query", "m.nlm", "--format", "table", stdin="\n".join(lines))[0]
    rows = list(csv.DictReader(io.StringIO(output), delimiter="\t"))
    assert [row["word"] for row in rows] == table["word"].tolist()
    for name in table.keys() - {"word"}:
        assert [float(row[name]) for row in rows] == pytest.approx(table[name].astype(float), abs=1e-6)
    assert run_cli("query", "m.nlm", "--format", "table")[0] == "\t".join(table) + "\n"
    assert model.token_scores(["u1 the"], ids=True)["record"].tolist() == ["u1", "u1"]
    assert all(len(column) == 0 for column in model.token_scores([]).values())


def test_word_column_preserves_input_strings():
    words = ["<UNK>", "the", "<unk>", "zèbre", "<UNK>", "zèbre"]
    table = ngramlm.estimate(TRAIN).token_scores([" ".join(words)])
    assert table["word"].tolist() == [*words, "</s>"]
    assert table["order"].dtype == "int64"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"chars": True}, [0, 0, 0, 1, 1, 1, 1, 2, 2, -1]),
        ({"chars": True, "space": ""}, [0, 0, 0, 1, 1, 1, 2, -1]),
        ({"raw": True}, [0, 0, 1, 1, -1, 2, -1]),
        ({"raw": True, "chars": True}, [0, 0, 0, 1, 1, 1, 1, -1, 2, -1]),
        ({"lowercase": True}, [0, 1, 2, -1]),
    ],
    ids=str,
)
def test_word_index_maps_tokens_to_input_words(options, expected):
    table = ngramlm.estimate(["a"], **options).token_scores(["Oh, go! I"] * 2)
    assert table["word_index"].tolist() == expected * 2


@pytest.mark.parametrize(
    ("line", "options", "expected"),
    [
        ("Oh!--It is", {"raw": True}, ["Oh!--It", "is"]),
        ("晴れ。雨 です。", {"raw": True, "chars": True, "space": ""}, ["晴れ。雨", "です。"]),
        ("a <unk> bc d", {"chars": True, "space": ""}, ["a", "<unk>", "bc", "d"]),
    ],
)
def test_tokens_with_same_word_index_concatenate_to_word(line, options, expected):
    table = ngramlm.estimate(["a"], **options).token_scores([line] * 2)
    for record in (0, 1):
        record_mask = table["record"] == record
        assert [
            "".join(table["word"][record_mask & (table["word_index"] == index)]) for index in range(len(expected))
        ] == expected
