"""Detection of input files in the wrong format."""

import gzip
import re
import shutil
import subprocess
import sys
import tarfile
import wave
import zipfile
from pathlib import Path

import pytest
from helpers import CLEAN, ROOT, TEST, TRAIN, run_cli, save_to_bytes

import ngramlm
from ngramlm.readers import block_reader
from ngramlm.readers.dialects import LMPLZ

INPUT_CASES = ROOT / "tests/data/input-cases"
PLAIN = INPUT_CASES / "plain.txt"
SENTENCES = PLAIN.read_text().splitlines()


@pytest.mark.parametrize(
    ("build_content", "message"),
    [
        (CLEAN.read_bytes, "this is a model"),
        (lambda: save_to_bytes(ngramlm.load(CLEAN), "m.nlm"), "this is a model"),
        (lambda: save_to_bytes(ngramlm.count(TEST)), "--counts -"),
        (lambda: save_to_bytes(ngramlm.count(TEST, bos=False, eos=False)), "--counts -"),
        (lambda: b'{"id": "7", "body": "a b c"}\n', "--field 'body'"),
    ],
)
def test_estimate_identifies_non_text_input(build_content, message):
    assert message in run_cli("estimate", stdin=build_content(), status=1)[1]


def test_text_resembling_counts_or_json_is_read_as_text():
    Path("labels").write_text("good film\t1\nbad film\t0\nfine film\t1\n")
    assert ngramlm.count("labels")["film 1"] == 2
    Path("code").write_text('{ " a " : 1 }\n')
    assert ngramlm.count("code")["{"] == 1


@pytest.mark.parametrize("option", ["--vocab", "--counts"])
def test_estimate_identifies_model_passed_as_vocab_or_counts(option, recipes):
    for model in (CLEAN, recipes):
        assert "this is a model" in run_cli("estimate", TRAIN, option, model, status=1)[1]


@pytest.mark.parametrize(
    ("header", "format_name"),
    [
        (b"Trie Language Model\3\n", "Sphinx"),
        (b"\x11\0\0\0Darpa Trigram LM\0", "Sphinx"),
    ],
)
def test_readers_identify_sphinx_binary_files(header, format_name):
    Path("file").write_bytes(header)
    for read in (ngramlm.load, ngramlm.count, lambda path: ngramlm.count(counts=path)):
        with pytest.raises(ngramlm.InputError, match=f"this is a {format_name}"):
            read("file")


def write_lines(line_format, line_count=20):
    """Writes `line_format` for each of the numbers from 1 and a sentence, and returns the file's path."""
    lines = [line_format.format(number, text) + "\n" for number, text in enumerate(SENTENCES[:line_count], 1)]
    Path("lines").write_text("".join(lines))
    return "lines"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("voice.tsv", "this is TSV.*`field='sentence'`"),
        ("clips.csv", "this is CSV.*`field='transcript'`"),
        ("kaldi.text", "starts with an id.*`ids`"),
        ("numbered.txt", "starts with an id.*`ids`"),
        ("sphinx.transcription", r"trailing id, such as '\(utt000-spk\)'"),
        ("sphinx-marked.transcription", r"trailing id, such as '\(utt000-spk\)'"),
        ("array.json", "this is JSON,"),
        ("tree.conllu", "this is CoNLL-U"),
        ("film.srt", "this is a subtitle file"),
        ("nemo.json", "this is JSONL.*`field='text'`"),
        ("wenet.list", "this is JSONL.*`field='txt'`"),
        ("lhotse.jsonl", "this is JSONL.*`field='supervisions.0.text'`"),
        ("lm.binary", "this is a Git LFS pointer"),
    ],
)
def test_markup_is_rejected_in_training_and_scoring(name, message):
    model = ngramlm.load(CLEAN)
    Path(f"{name}.gz").write_bytes(gzip.compress((INPUT_CASES / name).read_bytes()))
    for read in (ngramlm.estimate, model.perplexity, model.scores, model.filter_scores):
        for path in (INPUT_CASES / name, f"{name}.gz"):
            with pytest.raises(ngramlm.InputError, match=message):
                read(path, skip_bad=True)


@pytest.mark.parametrize("name", ["voice.tsv", "kaldi.text", "sphinx.transcription", "array.json", "film.srt"])
def test_pretokenized_and_dialects_bypass_detection(name):
    path = INPUT_CASES / name
    assert ngramlm.count(path, pretokenized=True)["</s>"] == sum(map(bool, path.read_text().splitlines()))
    assert list(block_reader.read_blocks(path, block_reader.ReaderConfig(dialect=LMPLZ)))


@pytest.mark.parametrize("name", ["kaldi.text", "numbered.txt"])
def test_ids_option_gives_model_of_plain_text(name):
    expected = save_to_bytes(ngramlm.estimate(PLAIN))
    assert save_to_bytes(ngramlm.estimate(shutil.copy(INPUT_CASES / name, "text"), ids=True)) == expected
    assert save_to_bytes(ngramlm.estimate(shutil.copy(INPUT_CASES / name, "text.tsv"), ids=True)) == expected


def test_advice_for_table_without_header_is_to_prepend_one():
    Path("metadata.csv").write_text("LJ001-0001|Printing, in the only sense\nLJ001-0002|in being modern\n")
    with pytest.raises(ngramlm.InputError, match=r"'Printing, in the only sense'.*prepend a header"):
        ngramlm.count("metadata.csv")


def test_feather_1_is_named():
    Path("old.feather").write_bytes(b"FEA1\0\0\0\0")
    with pytest.raises(ngramlm.InputError, match="this is a Feather 1 file"):
        ngramlm.count("old.feather", field="text")


def test_ids_option_does_not_admit_table_with_more_columns():
    with pytest.raises(ngramlm.InputError, match="this is TSV"):
        ngramlm.count(INPUT_CASES / "voice.tsv", ids=True)


@pytest.mark.linux
@pytest.mark.parametrize("name", ["sphinx.transcription", "sphinx-marked.transcription", "tree.conllu"])
def test_advised_sed_command_extracts_plain_text(name):
    with pytest.raises(ngramlm.InputError) as error:
        ngramlm.count(INPUT_CASES / name)
    command = re.search(r"sed (-n )?'.*?'", error.value.cause)[0]
    lines = subprocess.check_output(command, shell=True, input=(INPUT_CASES / name).read_text(), text=True).splitlines()
    assert save_to_bytes(ngramlm.count(lines)) == save_to_bytes(ngramlm.count(SENTENCES[: len(lines)]))


@pytest.mark.parametrize(("name", "message"), [("kaldi.text", "--ids"), ("voice.tsv", "cut -f")])
def test_id_column_is_rejected_on_pipe(name, message):
    output, errors = run_cli("query", CLEAN, stdin=(INPUT_CASES / name).read_bytes(), status=1)
    assert (output, message in errors) == ("", True)


def test_id_column_is_rejected_if_each_block_has_one_line(monkeypatch):
    monkeypatch.setattr(block_reader, "BLOCK_SIZE", 16)
    with pytest.raises(ngramlm.InputError, match="starts with an id"):
        ngramlm.load(CLEAN).scores(INPUT_CASES / "kaldi.text")


@pytest.mark.parametrize(
    "line_format",
    [
        "1272-128104-{0:04} {1}",
        "19-198-{0:04} {1}",
        "BAC009S0002W{0:04} 而 对 楼市",
        "sp0.9-sw02001-A_{0:06} <s> {1} </s>",
        "utt{0} {0} 90 17",
        "{0:06} {1}",
        "{0:6}\t{1}",
        "clips/{0}.wav\t{1}\r",
        "LJ001-{0:04}|{1}|{1}",
        "wavs/{0}.wav|{1}",
        "{1}\tutt{0}",
        "{1} (fash-an{0}-b)",
    ],
)
def test_id_column_is_rejected(line_format):
    with pytest.raises(ngramlm.InputError, match=r"each line .* id, such as"):
        ngramlm.count(write_lines(line_format))


@pytest.mark.parametrize(
    "line_format",
    [
        *("word{0}", "{0}", "{0} {1}", "{0}. {1}", "[{0}] {1}", "{0}th {1}", "{0}00ml {1}", "{0}-year-old {1}"),
        *("2020-01-{0:02} {1}", "{0}/1/2020\t{1}", "{0}-Jan-2020 {1}", "2020-01-01T10:{0:02}:00 {1}", "19{0:02}s {1}"),
        *("1:{0} {1}", "Ge1:{0} {1}", "Gen.1.{0}\t{1}", "v1.{0}.0 {1}", "{1} (John3:{0})", "{1} (19{0:02})"),
        *("{0} 90 17", "{0}\t90\t17", "unit{0} unit7 unit9", "{0:06} 000007"),
        *(
            "value{0} = 7",
            "0x{0:02X} {1}",
            "2020-W{0:02} {1}",
            "0 ||| {1} ||| -{0}.5",
            "{0} ||| {1}",
            "utt1\t-{0}.0\t{1}",
        ),
        *("{1} on flight BA{0:03}", "{1}\t{0}.25", "{1}\t1", "1\t{1}", "the|DT {1}", "{0}.|CD {1}"),
    ],
)
def test_text_with_numbers_is_accepted(line_format):
    assert ngramlm.count(write_lines(line_format))["</s>"] == 20


@pytest.mark.parametrize("start", ["BM", "MZ", "ID3", "RIFF", "GIF89a", "%PDF", "OggS", "fLaC", " " * 257 + "ustar"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1", "utf-16", "utf-16-le"])
def test_text_that_starts_with_signature_is_accepted(start, encoding):
    Path("text").write_text(f"{start} café\n", encoding)
    assert ngramlm.count("text", encoding=encoding)["café"] == 1


def test_invalid_text_that_starts_with_signature_gets_line_error():
    Path("text").write_bytes(b"ID3 tags hold a title\ncaf\xe9\n\0\n")
    with pytest.raises(ngramlm.InputError, match="text:2: not valid UTF-8"):
        ngramlm.count("text")
    assert ngramlm.count("text", skip_bad=True)["ID3"] == 1


def test_binary_formats_are_named():
    with tarfile.open("tar", "w:gz") as archive:
        archive.add(PLAIN, "plain.txt")
    with zipfile.ZipFile("zip", "w") as archive:
        archive.write(PLAIN, "plain.txt")
    with wave.open("wav", "w") as audio:
        audio.setparams((1, 2, 16000, 0, "NONE", ""))
        audio.writeframes(bytes(100))
    Path("pdf").write_bytes(b"%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n")
    Path("mp3").write_bytes(b"ID3\3\0\0\0\0\0\0\xff\xfb\x90\0")
    for name in ("tar", "zip", "wav", "pdf", "mp3"):
        for read in (ngramlm.load, lambda path: ngramlm.count(path, skip_bad=True)):
            with pytest.raises(ngramlm.InputError, match=f"this is a binary .{name} file"):
                read(name)


def test_plain_text_does_not_import_signature_library():
    script = f"import sys, ngramlm; ngramlm.load({str(CLEAN)!r}).scores({str(PLAIN)!r}); print(*sys.modules)"
    assert "puremagic" not in subprocess.check_output([sys.executable, "-Pc", script], text=True).split()


@pytest.mark.parametrize(("name", "message"), [("lm.binary", "Git LFS pointer"), ("cut.arpa", ":58: .* is truncated")])
def test_load_names_incomplete_download(name, message):
    with pytest.raises(ngramlm.InputError, match=message):
        ngramlm.load(INPUT_CASES / name)


def test_git_lfs_pointer_is_named_with_field():
    with pytest.raises(ngramlm.InputError, match="Git LFS pointer"):
        ngramlm.count(shutil.copy(INPUT_CASES / "lm.binary", "train.parquet"), field="text")


def test_arpa_file_cut_at_varying_offsets_is_named_as_truncated():
    content = (INPUT_CASES / "unnormalized.arpa").read_bytes().rstrip()
    for size in range(len(b"\\data\\"), len(content), 2):
        Path("cut").write_bytes(content[:size])
        with pytest.raises(ngramlm.InputError, match="the file is truncated"):
            ngramlm.load("cut")


def test_perplexity_gate_fails_for_unnormalized_model():
    errors = run_cli("perplexity", INPUT_CASES / "unnormalized.arpa", PLAIN, "--max", 2, status=3)[1]
    assert "failed: the model is not normalized" in errors


def test_vosk_word_list_names_unknown_word():
    vocabulary = ngramlm.estimate(PLAIN, vocab=INPUT_CASES / "vosk-words.txt").vocabulary()
    assert (vocabulary[0], "<unk>" in vocabulary) == ("[unk]", False)
