"""Path validation, exit statuses and error messages, which all shims share."""

import os
from pathlib import Path

import pytest

from ngramlm.io import temp_files
from ngramlm.shims import lmplz, ngram_count
from ngramlm.shims.main import invoke

ARPA = "\\data\\\nngram 1=3\n\n\\1-grams:\n-99\t<s>\n-0.30103\t</s>\n-0.30103\ta\n\n\\end\\\n"
INPUTS = {"text": "a b\n", "vocab": "b\na\n", "model": ARPA, "counts": "a\t1\n", "list": "model\n"}


@pytest.fixture(autouse=True)
def input_files():
    for name, content in INPUTS.items():
        Path(name).write_text(content)


def run_shim(command):
    program, *arguments = command.split()
    return invoke(program, arguments)


@pytest.mark.parametrize(
    "command",
    [
        "lmplz -o 2 --text text --limit_vocab_file vocab --arpa vocab",
        "ngram-count -text text -vocab vocab -lm vocab",
        "ngram-count -text text -vocab vocab -write vocab",
        "ngram-count -read counts -lm counts",
        "ngram -lm model -vocab vocab -write-lm vocab",
        "ngram -lm model -write-vocab model",
        "ngram -lm other -mix-lm other -mix-lm2 model -write-vocab model",
        "ngram -read-mix-lms -lm list -write-vocab model",
        "ngram -read-mix-lms -lm list -write-lm list",
        "change-lm-vocab -lm model -vocab vocab -write-lm vocab",
        "filter single vocab:vocab vocab",
    ],
)
def test_output_cannot_replace_input_of_another_format(command, capfd):
    assert run_shim(command) == 2
    assert "is the same file as the input" in capfd.readouterr().err
    assert {name: Path(name).read_text() for name in INPUTS} == INPUTS


@pytest.mark.parametrize(
    ("command", "path", "expected"),
    [
        ("ngram-count -read counts -text text -order 1 -write counts", "counts", "a\t2\n"),
        ("ngram-count -text text -vocab vocab -write-vocab vocab", "vocab", "<unk>\na\nb\n"),
        ("ngram -lm model -write-lm model", "model", "\n\\data\\\n"),
    ],
)
def test_output_can_replace_input_of_same_format(command, path, expected):
    assert run_shim(command) == 0
    assert expected in Path(path).read_text()


@pytest.mark.parametrize(
    "command", ["ngram-count -text text -lm out -write ./out", "ngram -lm model -write-lm out -write-vocab out"]
)
def test_two_outputs_cannot_share_a_file(command, capfd):
    assert run_shim(command) == 2
    assert "two outputs would be written to" in capfd.readouterr().err
    assert run_shim(command.replace("./out", "out").replace("out", os.devnull)) == 0


@pytest.mark.parametrize(
    "command",
    [
        "ngram -lm - -ppl -",
        "ngram-count -text - -vocab - -lm out",
        "lmplz -o 2 --limit_vocab_file -",
        "compute-best-mix - -",
    ],
)
def test_two_inputs_cannot_share_standard_input(command, capfd):
    assert run_shim(command) == 2
    assert "only one input can be standard input" in capfd.readouterr().err


def test_closed_pipe_has_sigpipe_status(monkeypatch, capfd):
    def raise_broken_pipe(*_):
        raise BrokenPipeError

    monkeypatch.setattr(ngram_count, "write_vocabulary", raise_broken_pipe)
    assert run_shim("ngram-count -text text -write-vocab - -lm out") == 141
    assert capfd.readouterr().err == ""


def test_sort_failure_is_reported(monkeypatch, capfd):
    Path("sort").write_text("#!/bin/sh\nexit 2\n")
    Path("sort").chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd())
    Path("text").write_text(" ".join(map(str, range(20_000))))  # The counts exceed the pipe's buffer.
    assert run_shim("ngram-count -text text -write out -sort") == 1
    assert "`sort` failed with status 2" in capfd.readouterr().err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("lmplz -o 2 --prune 1 0", "error: --prune cutoffs must"),
        ("ngram-count -text text -map-unk <s> -lm out", "error: invalid -map-unk '<s>'"),
        ("ngram -lm model -mix-lm model -lambda 2", "error: -lambda and -mix-lambdaN must"),
    ],
)
def test_errors_name_flags_instead_of_api_parameters(command, expected, capfd):
    assert run_shim(command) == 2
    assert expected in capfd.readouterr().err


@pytest.mark.parametrize(
    ("module", "command", "expected"),
    [(lmplz, "lmplz -o 2 --text text", "with -T or TMPDIR"), (ngram_count, "ngram-count -text text", "with TMPDIR")],
)
def test_temp_directory_error_names_only_existing_flags(module, command, expected, monkeypatch, capfd):
    monkeypatch.setattr(module, "open_counts", lambda *_: temp_files.open_temporary_file("missing"))
    assert run_shim(command) == 1
    assert expected in capfd.readouterr().err


def test_empty_limit_vocab_file_path_keeps_all_words():
    assert invoke("lmplz", ["-o", "1", "--text", "text", "--arpa", "out", "--limit_vocab_file", ""]) == 0
    assert "ngram 1=5\n" in Path("out").read_text()


def test_empty_argument_is_ignored():
    assert invoke("ngram-count", ["-text", "text", "", "-write", "out"]) == 0
    assert "a b\t1\n" in Path("out").read_text()


def test_write_vocab_needs_no_text():
    assert run_shim("ngram-count -vocab vocab -write-vocab out") == 0
    assert Path("out").read_text().split() == ["-pau-", "</s>", "<s>", "<unk>", "a", "b"]


def test_debug_level_above_2_is_rejected_only_with_ppl(capfd):
    assert run_shim("ngram -lm model -debug 3 -write-lm out") == 0
    assert run_shim("ngram -lm model -debug 3 -ppl text") == 2
    assert "-debug 3" in capfd.readouterr().err
