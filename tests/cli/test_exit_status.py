"""Exit statuses and error messages."""

import os
from pathlib import Path

import pytest
from cli_helpers import run_shell
from helpers import CLEAN, TEST, TRAIN, run_cli, save_to_bytes

import ngramlm


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["estimate", TRAIN, "-o", "5"], 2, "use -n 5"),
        (["estimate", TRAIN, "-n", "33"], 2, "from 1 to 32"),
        (["estimate", TRAIN, "--prune", "1e-7"], 2, "`prune` command"),
        (["estimate", TRAIN, "--prune", "a"], 2, "separated by commas"),
        (["query", "-"], 2, "only once"),
        (["estimate", "-o", "m.arpa"], 1, "the input is empty"),
        (["estimate", "absent\x1b.txt", "-o", "m.arpa"], 1, "absent\\x1b.txt: No such file"),
        (["estimate", "."], 1, ".: the directory has no data files"),
        (["estimate", ""], 2, "the path is empty"),
        (["estimate", TRAIN, "-o", ""], 2, "the path is empty"),
        (["estimate", TRAIN, "-o", "absent/m.arpa"], 1, "cannot write absent/m.arpa"),
        pytest.param(["convert", CLEAN, "-o", "/dev/full"], 1, "No space left", marks=pytest.mark.linux),
        (["query", TEST, CLEAN], 1, "not a model"),
        (["perplexity", CLEAN, TEST, "--max", "1", "-q"], 3, "above the limit of 1"),
        (["perplexity", CLEAN, TEST, "--max-oov-rate", "0.1", "-q"], 3, "OOV rate"),
        (["perplexity", CLEAN, "--max", "1e9"], 3, "the text is empty"),
    ],
)
def test_failure_sets_exit_status_and_prints_short_message(arguments, status, message):
    _, errors = run_cli(*arguments, status=status)
    assert message in errors
    assert len(errors.splitlines()) <= 2
    assert os.listdir() == []


def test_perplexity_within_limits_exits_zero_silently(recipes):
    assert run_cli("perplexity", recipes, TEST, "--max", 100, "--max-oov-rate", 0.1)[1] == ""


@pytest.mark.parametrize(
    "redirection", ["2>&1 | true", "2>&-", pytest.param("2>/dev/full", marks=pytest.mark.linux), "2>&- >&-"]
)
def test_unwritable_stderr_does_not_abort_estimate(redirection):
    assert run_shell(f"(sleep 0.1; echo a b) | ngramlm estimate -o new.arpa {redirection}").returncode == 0
    assert Path("new.arpa").read_bytes() == save_to_bytes(ngramlm.estimate(["a b"]))


@pytest.mark.parametrize("command", ["perplexity m.nlm --max 1", "check -"])
@pytest.mark.usefixtures("input_files")
def test_failed_gate_exits_3_when_pipe_is_closed(command):
    assert run_shell(f"(sleep 0.1; cat text) | ngramlm {command} 2>&1 | true").returncode == 3


@pytest.mark.usefixtures("input_files")
def test_conflicting_bom_and_huge_max_words_cause_no_traceback():
    text_with_bom = "\ufeff猫\n"
    assert (
        "omit --encoding"
        in run_cli("filter", "m.nlm", "--encoding", "latin-1", "--annotate", "p", stdin=text_with_bom, status=1)[1]
    )
    assert run_cli("generate", "m.nlm", "--max-words", 10**20)[0] == run_cli("generate", "m.nlm")[0]


def test_deleted_working_directory_fails_only_relative_output():
    command = f"mkdir deleted; cd deleted; rmdir ../deleted; ngramlm estimate -q {TEST}"
    assert run_shell(command).stdout.encode() == save_to_bytes(ngramlm.estimate(TEST))
    result = run_shell(f"{command} -o m.arpa")
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)


@pytest.mark.usefixtures("input_files")
def test_full_temp_dir_error_names_temp_dir():
    Path("spool").mkdir()
    result = run_shell("head -c 1500 text | (ulimit -f 1; ngramlm filter m.nlm --keep 1 --temp-dir spool -o kept)")
    assert result.returncode == 1
    assert "cannot use temporary files in spool" in result.stderr
