"""Text file input: encodings, line endings, compression and invalid lines."""

import bz2
import codecs
import gzip
import lzma
import pickle
from compression import zstd
from pathlib import Path

import pytest
from helpers import generate_zipf_lines, run_cli, save_to_bytes

import ngramlm
from ngramlm.distributed import file_parts
from ngramlm.readers import block_reader, decoding

TEXT = "the café is open\nnaïve 猫 sat\u00a0down\nthe end\n"
COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}


FILE_VARIANTS = {
    "CRLF": lambda: TEXT.replace("\n", "\r\n").encode(),
    "CR": lambda: TEXT.replace("\n", "\r").encode(),
    "no final newline": lambda: TEXT[:-1].encode(),
    "padded": lambda: TEXT.replace(" ", " \t\v\f").replace("\n", " \n \n\t").encode(),
    "BOM": lambda: TEXT.encode("utf-8-sig"),
    "BOM and padding": lambda: f" {TEXT}".encode("utf-8-sig"),
    "BOM on every line": lambda: b"".join(line.encode("utf-8-sig") for line in TEXT.splitlines(True)),
    "UTF-16": lambda: TEXT.encode("utf-16"),
    "UTF-16 BE": lambda: codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "UTF-32": lambda: TEXT.encode("utf-32"),
    "special tokens": lambda: "".join(f"<s> {line} </s>\n" for line in TEXT.splitlines()).encode(),
    "alternative special tokens": lambda: "".join(
        f"<BOS> {line} <EOS>\n<s> </s>\n" for line in TEXT.splitlines()
    ).encode(),
    "gzip": lambda: gzip.compress(TEXT[:9].encode()) + gzip.compress(TEXT[9:].encode()),
    "bzip2": lambda: bz2.compress(TEXT.encode()),
    "xz": lambda: lzma.compress(TEXT.encode()),
    "zstd": lambda: zstd.compress(TEXT.encode()),
}


def write_file(content, path="text"):
    Path(path).write_bytes(content)
    return path


@pytest.mark.parametrize("variant", FILE_VARIANTS)
@pytest.mark.parametrize("block_size", [7, block_reader.BLOCK_SIZE])
def test_file_variant_matches_clean_text(variant, block_size, monkeypatch):
    clean_lines = TEXT.split("\n")
    model = ngramlm.estimate(clean_lines)
    monkeypatch.setattr(block_reader, "BLOCK_SIZE", block_size)
    path = write_file(FILE_VARIANTS[variant]())
    assert save_to_bytes(ngramlm.estimate(path)) == save_to_bytes(model)
    assert model.perplexity(path) == model.perplexity(clean_lines)


def test_count_handles_inline_sentence_boundary_and_utterance_ids():
    expected = save_to_bytes(ngramlm.count(["a b", "c"]))
    assert save_to_bytes(ngramlm.count(["a b </s> <s> c"])) == expected
    assert save_to_bytes(ngramlm.count(["u1 <s> a b", "u2", "u3\tc"], ids=True)) == expected


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
def test_bom_removal_and_error_line_numbers_support_all_line_endings(line_ending):
    Path("concatenated").write_bytes(f"a{line_ending}\ufeffc x\ufeffy{line_ending}\ufeffc{line_ending}".encode())
    assert save_to_bytes(ngramlm.count("concatenated")) == save_to_bytes(ngramlm.count(["a", "c x\ufeffy", "c"]))
    Path("stray").write_bytes(f"a </s> <s> b{line_ending}{line_ending}c <S> d{line_ending}e{line_ending}".encode())
    with pytest.raises(ngramlm.InputError, match="stray:3: under the text options, the sentence marker '<s>'"):
        ngramlm.count("stray", lowercase=True)


def test_encoding_option_decodes_text_and_rejects_non_text_codec():
    assert ngramlm.count(write_file("café\n".encode("cp1252")), encoding="cp1252")["café"] == 1
    with pytest.raises(ngramlm.UsageError, match="unknown encoding"):
        ngramlm.count("text", encoding="hex")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\r\nb\rcaf\xe9\n", "text:3: not valid UTF-8.*`encoding`"),
        (b"a b c d\n" * 100_000 + b"\xff\n", "text:100001: not valid UTF-8"),
        (b"a" * 239 + b"\xc3" + b"a" * 240 + b"\xa9" + b" " * 500, "text:1: not valid UTF-8"),
        ("a\nb\n".encode("utf-16") + b"c", "text:3: not valid"),
        ("ab\n".encode("utf-16-le"), "text:1: a NUL byte.*utf-16-le"),
        (b"a\nb <s> c\n", "text:2: the sentence marker '<s>'"),
        (b"a </s> b\n", "text:1: the sentence marker '</s>'"),
        (b"a\nb " + b"x" * (2**20 + 1) + b" c\n", "text:2: a token is longer"),
        (b"a\n" + b"x" * 2**22, "text:2: a token is longer"),
    ],
    ids=range(9),
)
def test_invalid_text_reports_file_line_and_cause(content, message):
    with pytest.raises(ngramlm.InputError, match=message):
        ngramlm.count(write_file(content))


def test_token_of_max_length_is_accepted():
    token = "x" * 2**20
    assert f"a {token}\t1\n".encode() in save_to_bytes(ngramlm.count(write_file(f"a {token}".encode())))


@pytest.mark.parametrize("compress", [*COMPRESSORS.values(), zstd.compress])
@pytest.mark.parametrize("missing_byte_count", [1, 10, 200])
def test_count_rejects_truncated_compressed_file(compress, missing_byte_count):
    content = compress("".join(f"{number} {number**2}\n" for number in range(5000)).encode())
    with pytest.raises(ngramlm.InputError, match=r"text: .* truncated"):
        ngramlm.count(write_file(content[:-missing_byte_count]))


def test_skip_bad_reports_skipped_line_count():
    path = write_file(b"a b\ncaf\xe9\na <s> b\nc\n")
    with pytest.warns(ngramlm.NgramWarning, match="skipped 2 bad lines"):
        assert save_to_bytes(ngramlm.count(path, skip_bad=True)) == save_to_bytes(ngramlm.count(["a b", "c"]))
    model = ngramlm.estimate(["a b"])
    with pytest.warns(ngramlm.NgramWarning, match="skipped 1 bad line, starting with line 2$"):
        assert list(model.scores(path, skip_bad=True).tokens) == [3, 0, 4, 2]


@pytest.mark.parametrize("line_ending", [b"\r", b"\r\n", b"\n"])
def test_skip_bad_drops_only_invalid_line(line_ending):
    assert ngramlm.count(write_file(line_ending.join([b"a"] * 99 + [b"\xff"] + [b"a"] * 99)), skip_bad=True)["a"] == 198


def test_utf16_without_bom_requires_byte_order():
    with pytest.raises(ngramlm.InputError, match="utf-16-le"):
        ngramlm.count(write_file("a b\n".encode("utf-16-le")), encoding="utf-16")


EDGE_BYTES = bytes.fromhex("00 41 7f 80 8f 90 9f a0 bb bf c0 c1 c2 df e0 e1 ec ed ee ef f0 f1 f4 f5 ff")


@pytest.mark.parametrize("block_size", [5, block_reader.BLOCK_SIZE])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("final_line_ending", ["", "\r"])
def test_cr_file_has_one_record_per_line(block_size, encoding, final_line_ending, monkeypatch):
    monkeypatch.setattr(block_reader, "BLOCK_SIZE", block_size)
    lines = ["a b", "", "b ", "c a b"]
    model = ngramlm.estimate(lines)
    path = write_file(("\r".join(lines) + final_line_ending).encode(encoding))
    assert model.scores(path).tokens.tolist() == [3, 1, 2, 4]
    assert model.token_scores(path)["record"].tolist() == [0, 0, 0, 1, 2, 2, 3, 3, 3, 3]
    assert b"".join(model.query(path)) == b"".join(model.query(lines))
    models = [model, ngramlm.estimate(lines, 1)]
    assert ngramlm.compare(models, path)[1] == ngramlm.compare(models, lines)[1]


def test_predict_and_query_read_cr_lines_from_pipe():
    ngramlm.estimate(["a b", "b c"]).save("m.nlm")
    for command in (["predict", "--prefix"], ["query", "--ids"]):
        expected = run_cli(*command, "m.nlm", stdin="a \nb c\nb\n")[0]
        assert run_cli(*command, "m.nlm", stdin="a \rb c\rb\r")[0] == expected
        assert expected.count("\n") == 3


@pytest.mark.parametrize("block_size", [2, block_reader.BLOCK_SIZE])
def test_lone_cr_in_lf_file_ends_no_record(block_size, monkeypatch):
    monkeypatch.setattr(block_reader, "BLOCK_SIZE", block_size)
    assert ngramlm.estimate(["a"]).scores(write_file(b"a\ra\ra\na\r\na\ra")).tokens.tolist() == [6, 2, 4]


def test_byte_ranges_yield_same_records_as_whole_file(monkeypatch):
    monkeypatch.setattr(file_parts, "SPLIT_SIZE", 2)
    monkeypatch.setattr(decoding, "SAMPLE_SIZE", 4)
    model = ngramlm.estimate(["a"])
    for content, expected in [(b"a\na\na\ra", [2, 2, 4]), (b"a\ra\ra\na\ra\n", [2] * 5)]:
        byte_ranges = file_parts.split_files(write_file(content), block_reader.ReaderConfig())
        assert [count for byte_range in byte_ranges for count in model.scores(byte_range).tokens] == expected


def test_skip_bad_drops_one_line_of_cr_file():
    model, path = ngramlm.estimate(["a"]), write_file(b"a\r\xff\ra a\r")
    assert model.scores(path, skip_bad=True).tokens.tolist() == [2, 0, 3]
    assert model.scores(path, skip_bad=True, paragraphs=True).tokens.tolist() == [2, 3]
    with pytest.raises(ngramlm.InputError, match="text:2: not valid UTF-8"):
        model.scores(path)


def test_input_error_cause_ends_with_hint():
    with pytest.raises(ngramlm.InputError) as raised:
        ngramlm.count(["a", "b <s> c"])
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.hint == "`skip_bad` drops such lines"
    assert str(error) == f"<strings>:2: {error.cause}"
    assert error.cause == f"the sentence marker '<s>' occurs inside a sentence; {error.hint}"


def test_count_reads_line_spanning_multiple_blocks():
    line = " ".join(generate_zipf_lines(60_000))
    assert ngramlm.count(write_file(line.encode()), 2)["w0"] == line.split().count("w0")
