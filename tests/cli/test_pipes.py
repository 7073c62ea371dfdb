"""Commands in pipelines: standard input, standard output and closed pipes."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest
from cli_helpers import PIPES
from helpers import COMMAND, TEST, TRAIN, run_cli, save_to_bytes

import ngramlm


def test_commands_chain_through_pipes():
    counts, _ = run_cli("count", "-n", 2, stdin=gzip.compress(TRAIN.read_bytes()))
    arpa, _ = run_cli("estimate", "--counts", "-", "-n", 2, stdin=counts)
    assert arpa.encode() == save_to_bytes(ngramlm.estimate(TRAIN, 2))
    run_cli("convert", "-", "-o", "m.nlm", stdin=arpa)
    report, _ = run_cli("perplexity", "-", TEST, "--format", "json", stdin=Path("m.nlm").read_bytes())
    assert json.loads(report) == ngramlm.load("m.nlm").perplexity(TEST).to_dict()


def test_quantize_omits_report_when_output_links_to_stdout(recipes):
    Path("link.arpa").symlink_to("/dev/stdout")
    assert run_cli("quantize", recipes, "-o", "link.arpa")[0] == run_cli("quantize", recipes)[0]


def test_query_exits_zero_silently_when_stdout_closes(recipes):
    Path("text").write_text(TEST.read_text() * 20_000)
    with subprocess.Popen([*COMMAND, "query", recipes, "text"], **PIPES) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_query_flushes_output_after_each_input_line(recipes, jobs):
    with subprocess.Popen([*COMMAND, "query", recipes, "-j", jobs], bufsize=0, **PIPES) as process:
        for word_count in range(4):
            process.stdin.write(b"the " * word_count + b"\n")
            assert process.stdout.readline().split(b"\t")[1] == b"%d" % (word_count + 1)
