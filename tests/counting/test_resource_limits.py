"""Memory limits and temporary file cleanup on a large corpus."""

import os
import resource
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, generate_zipf_lines, measure_peak_megabytes, run_cli, save_to_bytes

import ngramlm
from ngramlm.corpus.numbering import VocabularyBuilder
from ngramlm.counting.spill_buffer import SpillBuffer
from ngramlm.storage.budget import Budget
from ngramlm.storage.disk import DiskWorkspace
from ngramlm.text import fields
from ngramlm.util import threads


@pytest.fixture(scope="module")
def large_corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "large"
    path.write_text("\n".join(generate_zipf_lines(250_000, vocabulary=20_000)))
    return path


@pytest.mark.linux
@pytest.mark.parametrize("line_end", ["\n", " "])
def test_estimate_peak_memory_is_within_budget(large_corpus, line_end, tmp_path_factory):
    text = large_corpus.read_text().replace("\n", line_end)
    (input_path := tmp_path_factory.mktemp("text") / "large").write_text(text)
    assert measure_peak_megabytes("estimate", "-qn9", "-o", "unlimited.nlm", stdin=input_path) > 100
    assert (
        measure_peak_megabytes(
            "estimate", "-qn9", "-o", "limited.nlm", "--memory", "100M", "--temp-dir", ".", stdin=input_path
        )
        < 100
    )
    assert Path("limited.nlm").read_bytes() == Path("unlimited.nlm").read_bytes()
    assert sorted(os.listdir()) == ["limited.nlm", "unlimited.nlm"]


@pytest.mark.linux
def test_perplexity_runs_with_data_limit_below_model_size(large_corpus):
    model = ngramlm.estimate([large_corpus.read_text().replace("\n", " ")], 10)
    model.save("m.nlm")
    max_bytes = 150 << 20
    assert os.path.getsize("m.nlm") > max_bytes
    limit_data_segment = partial(resource.setrlimit, resource.RLIMIT_DATA, (max_bytes, max_bytes))
    output, _ = run_cli("perplexity", "m.nlm", large_corpus, "-j1", preexec_fn=limit_data_segment)
    assert output.strip() == str(model.perplexity(large_corpus))


def test_vocabulary_file_counts_toward_budget():
    Path("words").write_text("\n".join(map(str, range(10**6))))
    errors = run_cli("count", "--vocab", "words", "--memory", "100M", stdin="<s> <s> never read", status=1)[1]
    assert "too small for the vocabulary" in errors


def test_vocabulary_fits_budget_with_multiple_threads():
    text = "\n".join(str(number % 300_000) for number in range(1_500_000))
    assert run_cli("count", "-n1", "-j4", "--memory", "256M", stdin=text) == run_cli("count", "-n1", "-j1", stdin=text)


def prepare_spilling_command(input_path):
    """Creates the output file m.arpa, and returns the arguments of an `estimate` that spills and overwrites it."""
    Path("m.arpa").write_text("old")
    return ["estimate", input_path, "-qn9", "--memory", "100M", "--temp-dir", ".", "-o", "m.arpa"]


def assert_directory_unchanged():
    assert (os.listdir(), Path("m.arpa").read_text()) == (["m.arpa"], "old")


def test_full_disk_reports_temp_dir_and_cleans_up(large_corpus):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "--temp-dir" in run_cli(*prepare_spilling_command(large_corpus), status=1, preexec_fn=limit_file_size)[1]
    assert_directory_unchanged()


@pytest.mark.parametrize(
    "signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU]
)
def test_repeated_signals_do_not_interrupt_cleanup(large_corpus, signal_number):
    command = [*COMMAND, *prepare_spilling_command(large_corpus)]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL)
    ) as process:
        while not list(Path().glob("ngramlm-*/*")) and process.poll() is None:
            time.sleep(0.005)
        while process.poll() is None:
            process.send_signal(signal_number)
            time.sleep(0.0005)
        assert (process.wait(), len(process.stderr.read().splitlines())) == (128 + signal_number, 1)
    assert_directory_unchanged()


@pytest.mark.parametrize(
    ("generate_text", "options", "message"),
    [
        (lambda: "\n".join(map(str, range(10**6))), [], "too small for the vocabulary"),
        (lambda: "a " * 10**7, ["--skip-bad"], ":1: a line this long"),
    ],
)
def test_insufficient_budget_reports_cause_and_cleans_up(generate_text, options, message):
    assert message in run_cli(*prepare_spilling_command("-"), *options, stdin=generate_text(), status=1)[1]
    assert_directory_unchanged()


def test_forked_child_does_not_delete_parent_temp_files(large_corpus):
    script = f"""if True:
        import os, sys, ngramlm
        model = ngramlm.estimate({str(large_corpus)!r}, 5, memory="90M", temp_dir=".", jobs=1)
        assert os.listdir()
        if not os.fork():
            del model
            sys.exit()
        os.wait()
        model.save("m.nlm")
    """
    subprocess.run([sys.executable, "-Pc", script], check=True)
    assert os.listdir() == ["m.nlm"]
    assert Path("m.nlm").read_bytes() == save_to_bytes(ngramlm.estimate(large_corpus, 5), "m.nlm")


def test_per_thread_vocabulary_copies_do_not_exceed_budget():
    numbering, words = VocabularyBuilder(None), fields.from_words(list(map(str, range(300_000))))
    barrier = threading.Barrier(4)
    threads.map_parallel(
        lambda _: (numbering.get_local_vocabulary().vocabulary.add(words), barrier.wait()), range(4), 4
    )
    store = SpillBuffer(numbering, Budget("256M", 4), DiskWorkspace(".", 1))
    assert store.add(np.arange(3), 0)[:].tolist() == [0, 1, 2]
