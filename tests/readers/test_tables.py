"""Reading and filtering CSV and TSV files."""

import codecs
import csv
import gzip
import io
import json
import math
from pathlib import Path

import pytest
from helpers import CLEAN, ROOT, run_cli, save_to_bytes
from hypothesis import given
from hypothesis import strategies as st

import ngramlm
from ngramlm.distributed import file_parts
from ngramlm.readers.block_reader import ReaderConfig, ReadOptions
from ngramlm.readers.record_reader import read_records

INPUT_CASES = ROOT / "tests/data/input-cases"
TEXTS = ["a café", 'she said "no", twice; or not', "two\nlines", "", '"yes"', "007", "a\tb", "=1+1"]
ROWS = [["id", "text", "votes"], *([f"r{index}", text, "2"] for index, text in enumerate(TEXTS))]


@pytest.fixture(scope="module")
def model():
    return ngramlm.estimate(["a b c", "a b", "b c a"], 2, smoothing="witten-bell")


@pytest.fixture(params=[64, 1 << 19])
def block_size(request, monkeypatch):
    monkeypatch.setattr("ngramlm.readers.block_reader.BLOCK_SIZE", request.param)


def format_rows(rows, **options):
    csv.writer(output := io.StringIO(), **options).writerows(rows)
    return output.getvalue()


def write_file(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def read_texts(source, field="text", **options):
    """Returns each record's text, with LF for a line end; None for a skipped record."""
    texts = []
    for records in read_records(source, ReaderConfig(ReadOptions(field=field, **options)), whole_records=True):
        lines = records.block.text.decode().split("\n")[:-1]
        assert len(lines) == len(records)
        texts += [None if i in records.block.skipped else line.replace("\r", "\n") for i, line in enumerate(lines)]
    return texts


def format_as_r_table(rows):
    """Returns the output of R's `write.table(sep="\\t")`, which has row names and escapes quotes with a backslash."""
    rows = [rows[0], *([str(number), *row] for number, row in enumerate(rows[1:], 1))]
    return "".join("\t".join('"' + cell.replace('"', '\\"') + '"' for cell in row) + "\n" for row in rows)


EXCEL_TSV = format_rows(ROWS, delimiter="\t")
SAVED_FILES = {
    "excel.csv": format_rows(ROWS),
    "excel-semicolon.csv": format_rows(ROWS, delimiter=";"),
    "excel-declared.csv": "sep=;\r\n" + format_rows(ROWS, delimiter=";"),
    "excel-utf8.csv": "\ufeff" + format_rows(ROWS),
    "excel-unicode.txt": codecs.BOM_UTF16_LE + EXCEL_TSV.encode("utf-16-le"),
    "big-endian.tsv": codecs.BOM_UTF16_BE + EXCEL_TSV.encode("utf-16-be"),
    "excel-mac.csv": format_rows(ROWS, lineterminator="\r"),
    "unnamed-columns.csv": format_rows([[*row, "", ""] for row in ROWS[:5]] + ROWS[5:]),
    "trailing-delimiter.csv": format_rows([ROWS[0], *([*row, ""] for row in ROWS[1:])]),
    "double-cr.csv": format_rows(ROWS, lineterminator="\r\r\n"),
    "r.csv": format_rows([["", *ROWS[0]], *(["1", *row] for row in ROWS[1:])], quoting=csv.QUOTE_ALL),
    "r.tsv": format_as_r_table(ROWS),
    "pandas.tsv": format_rows(
        [["", *ROWS[0]], *(["0", *row] for row in ROWS[1:])], delimiter="\t", lineterminator="\n"
    ),
    "last-column.tsv": format_rows([row[:2] for row in ROWS], delimiter="\t", lineterminator="\n"),
    "first-column.tsv": format_rows([row[1:] for row in ROWS], delimiter="\t", lineterminator="\n"),
    "single-column.csv": format_rows([row[1:2] for row in ROWS]),
    "padded-names.csv": format_rows([["x", " text ", "x"], *ROWS[1:]]),
    "multiline-name.csv": format_rows([["id", "text", "up\nvotes"], *ROWS[1:]]),
    "no-suffix": format_rows(ROWS, delimiter="|"),
}


@pytest.mark.parametrize("name", SAVED_FILES)
@pytest.mark.usefixtures("block_size")
def test_saved_file_gives_its_cells_and_filter_keeps_its_bytes(name, model):
    path = write_file(name, SAVED_FILES[name])
    assert read_texts(path) == TEXTS
    assert read_texts(write_file(name + ".gz", gzip.compress(path.read_bytes()))) == TEXTS
    model.filter(path, output_dir="all", field="text", keep="100%")
    assert read_texts(Path("all", name)) == list(filter(None, TEXTS))
    content, kept = path.read_bytes(), Path("all", name).read_bytes()
    prefix = kept[
        : next(index for index, byte in enumerate(kept) if byte != content[index])
    ]  # Only the row with the empty text is removed.
    assert len(prefix) > len("".join(TEXTS[:3]))
    assert content.endswith(kept[len(prefix) :])
    model.filter(path, output_dir="annotated", field="text", annotate="scoré, x")
    assert read_texts(Path("annotated", name)) == TEXTS
    scores = [float(cell or "nan") for cell in read_texts(Path("annotated", name), "scoré, x")]
    assert scores == pytest.approx(model.filter_scores(TEXTS).tolist(), abs=1e-5, nan_ok=True)


@pytest.mark.parametrize(("name", "field"), [("voice.tsv", "sentence"), ("clips.csv", "transcript")])
def test_column_gives_the_model_of_plain_text(name, field):
    expected = save_to_bytes(ngramlm.estimate(INPUT_CASES / "plain.txt", smoothing="witten-bell"))
    lines = (INPUT_CASES / name).read_text().splitlines()
    for source in (INPUT_CASES / name, lines):
        assert save_to_bytes(ngramlm.estimate(source, field=field, smoothing="witten-bell")) == expected


@pytest.mark.parametrize("layout", ["{0}\t{1}\t2", "{0}\t{1}", "{1}\t{0}", "{0}|{1}|{1}2", "{0}|{1}"])
@pytest.mark.usefixtures("block_size")
def test_unquoted_table_keeps_every_quote_and_row(layout):
    texts = ['"open', "plain", 'close"', '"whole"', '"Hi," she said', '"a, b"', 'a "b" c', '"', '"', '"x', *["y"] * 40]
    lines = [layout.format(*row) for row in [("id", "text"), *enumerate(texts)]]
    assert read_texts(write_file("in.tsv", "\n".join(lines))) == texts


@given(
    st.lists(st.lists(st.text('ab ,;"\n\\é', max_size=6), min_size=2, max_size=2), max_size=30),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_reader_inverts_csv_writer(rows, delimiter, line_end, quoting):
    rows = [["id", "other", "text"], *(["1", *row] for row in rows)]
    content = format_rows(rows, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    assert read_texts(write_file("in", content)) == [row[2] for row in rows[1:]]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("in.csv", "id,text\r\n1,a\r\n,\r\n\r\n2,b\r\n,\r\n,\r\n\r\n", ["a", "", "b"]),
        ("in.csv", 'id,text\n1,"a\n\n,\n"', ["a\n\n,\n"]),
        ("in.csv", "text\r\na, b\r\n\r\nc; d", ["a, b", "", "c; d"]),
        ("in.csv", 'id, text\n1, "a, b"\n', ["a, b"]),
        ("in.csv", 'id,text\n1,a 5" nail\n', ['a 5" nail']),
        ("in.csv", "size, kb, x;text\n1,5;a, b\n", ["a, b"]),
        ("in.csv", "id,text", []),
        ("in.csv", "", []),
        ("in.csv", '{"text": "a"}\n', ["a"]),
        ("in.txt", 'id\ttext\r\n1\t"a, b"\r\n', ["a, b"]),
        ("in.tsv", 'id\ttext\r\n1\ta, b\r\n2\t"c, d"', ["a, b", '"c, d"']),
        ("in.tsv", 'text\n"a" b\n"c"\nd, e\n', ['"a" b', '"c"', "d, e"]),
        ("in.tsv", "text\tn\n1\ta\t5\n2\tb\t6\n", ["a", "b"]),
        ("in.tsv", "id\ttext\n1\ta\rb\n", ["a\nb"]),
        ("duckdb.tsv", 'id\ttext\n1\t"a #b"\n2\tc\n', ["a #b", "c"]),
        ("in.tsv", 'id\ttext\n1\ta #b\n2\t"c #d"\n', ["a #b", '"c #d"']),
        ("in.tsv", 'id\ttext\n1\t"a\nb"\n2\t"if c:\n\td"\n', ["a\nb", "if c:\n\td"]),
        ("in.csv", 'id| text\n1| "a| b"\n', ["a| b"]),
    ],
)
@pytest.mark.usefixtures("block_size")
def test_edge_case_gives_expected_texts(name, content, expected):
    assert read_texts(write_file(name, content)) == expected


def test_long_cell_is_read_without_changing_the_global_field_limit():
    text, limit = "a b\n" * 400_000, csv.field_size_limit()
    assert read_texts(write_file("in.csv", f'id,text\n1,"{text}"\n2,c\n')) == [text, "c"]
    assert csv.field_size_limit() == limit < len(text)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"2,b, c,0", "has 4 cells, but the header has 3"),
        (b"2,b", "has 2 of the header's 3 columns"),
        (b'2,"b,0', "no closing quote"),
        (b'2,"b" c,0', "inner quote"),
        (b"2,caf\xe9,0", "not valid UTF-8"),
        (b"2,b\0,0", "NUL"),
        (b"id,text,n", "repeats the header"),
    ],
)
@pytest.mark.usefixtures("block_size")
def test_bad_row_is_reported_by_physical_line_or_skipped(row, cause):
    path = write_file("in.csv", b'id,text,n\n1,"a\nb",0\n' + row + b"\n" + b"3,c,0\n" * 20)
    with pytest.raises(ngramlm.InputError, match=f"in.csv:4: .*{cause}"):
        read_texts(path)
    assert read_texts(path, skip_bad=True) == ["a\nb", None, *["c"] * 20]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.csv", "id;sentence\n1;a\n", "in.csv:1: the field 'text' is missing; .*'id, sentence'"),
        ("in", "id\tsentence\n1\ta\n", "in:1: the field 'text' is missing; .*'id, sentence'"),
        ("in.tsv", "1.wav\ta b\n2.wav\tc\n", "in.tsv:1: .*if that row is data, prepend a header"),
        ("in.csv", "text,text\na,b\n", "more than one column is named 'text'"),
        ("in.csv", 'id,"text\n1,a\n', "in.csv:1: "),
        ("in.tsv", 'text\n"a\nb"\n', "in.tsv:2: a quote at the start of a line may be text"),
        ("in.csv", 'id,text\n1,"a\nb"\n2,c <s> d\n', "in.csv:4: the sentence marker"),
    ],
)
def test_invalid_table_error_names_line_and_cause(name, content, message):
    with pytest.raises(ngramlm.InputError, match=message):
        ngramlm.count(write_file(name, content), field="text")


def test_query_prints_one_line_per_row_of_a_pipe():
    arguments = ["query", CLEAN, "--field", "text", "--id-field", "id", "--format", "json"]
    expected = run_cli(
        *arguments, stdin="".join(json.dumps({"id": i, "text": t}) + "\n" for i, t, _ in ROWS[1:]).encode()
    )
    assert len(expected[0].splitlines()) == len(TEXTS)
    assert run_cli(*arguments, stdin=SAVED_FILES["excel-unicode.txt"])[0] == expected[0]


def test_filter_of_a_pipe_keeps_header_and_best_row(model):
    model.save("m.nlm")
    content = b'id;text\r\n1;x y\r\n2;"a b\nb c a"'
    run_cli("filter", "m.nlm", "--field", "text", "--keep", "1", "-o", "out.csv", stdin=content)
    assert Path("out.csv").read_bytes() == b'id;text\r\n2;"a b\nb c a"\r\n'


@pytest.mark.parametrize(("content", "encoding"), [(b"text;n\r\na \x80;1\r\n", "cp1252"), (b"text\na\n", "utf-8-sig")])
def test_filter_keeps_the_encoding(content, encoding, model):
    model.filter(write_file("in.csv", content), "out.csv", field="text", encoding=encoding, keep=1)
    assert Path("out.csv").read_bytes() == content


def test_filter_writes_one_header_for_several_inputs(model):
    paths = [
        write_file("a.csv", "id,text"),
        write_file("b.csv", "\ufeffid,text\n1,a"),
        write_file("c.csv", "id,text\n2,b"),
    ]
    assert model.filter(paths, "out.csv", field="text", max_perplexity=math.inf).read == 2
    assert Path("out.csv").read_text() == "id,text\n1,a\n2,b\n"
    model.filter(paths[2], "out.csv", field="text", max_perplexity=1, annotate="p")
    assert Path("out.csv").read_text() == "id,text,p\n"


@pytest.mark.parametrize("content", ["text,id\na,1\n", "id;text\n1;a\n", ",id,text\n0,1,a\n", '{"text": "a"}\n'])
def test_filter_rejects_inputs_with_different_headers(content, model):
    paths = [write_file("a.csv", "id,text\n1,a\n"), write_file("b", content)]
    with pytest.raises(ngramlm.NgramError, match="output_dir"):
        model.filter(paths, "out", field="text", keep=2)
    assert not Path("out").exists()


def test_annotate_rejects_existing_column(model):
    with pytest.raises(ngramlm.InputError, match="has the column 'id' already"):
        model.filter(write_file("in.csv", "id,text\n1,a\n"), "out.csv", field="text", annotate="id")


@pytest.mark.parametrize(
    ("name", "output"),
    [("excel.csv", "out.tsv"), ("r.tsv", "out.csv.gz"), ("r.csv", "out.jsonl"), ("r.csv", "out.parquet")],
)
def test_filter_rejects_output_suffix_of_another_format(name, output, model):
    with pytest.raises(ngramlm.UsageError, match=f"cannot write {output}"):
        model.filter(write_file(name, SAVED_FILES[name]), output, field="text", keep=1)
    assert not Path(output).exists()


def test_cluster_splits_keep_header_and_rows_whole(monkeypatch):
    monkeypatch.setattr(file_parts, "SPLIT_SIZE", 10)
    path = write_file("in.csv", SAVED_FILES["excel.csv"])
    splits = file_parts.split_files(path, ReaderConfig(ReadOptions(field="text")))
    assert [text for split in splits for text in read_texts(split)] == TEXTS


def test_field_path_indexes_a_json_list():
    expected = (INPUT_CASES / "plain.txt").read_text().splitlines()[:5]
    assert read_texts(INPUT_CASES / "lhotse.jsonl", "supervisions.0.text") == expected
    lines = ['{"a": [["x"], ["y", "z"]]}', '{"a": [["x"]]}', '{"a": {"1": ["y", "w"]}}', '{"a": "xyz"}']
    assert read_texts(lines, "a.1.1", skip_bad=True) == ["z", None, "w", None]


@pytest.mark.parametrize("first_line", ["not, JSON", 'xt": "a", "id": 1}', "[1, 2]"])
def test_json_lines_with_a_bad_first_line_is_not_a_table(first_line):
    lines = [first_line, '{"text": "b"}']
    assert (
        read_texts(lines, skip_bad=True) == read_texts(write_file("in", "\n".join(lines)), skip_bad=True) == [None, "b"]
    )
