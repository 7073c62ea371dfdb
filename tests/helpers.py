"""Paths, Hypothesis strategies and helper functions shared by the tests."""

import itertools
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import reference
from fork_server import ForkServer
from hypothesis import strategies as st

import ngramlm
from ngramlm.storage import budget

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests/data/arpa-cases"
CLEAN = CASES / "clean.arpa"
TRAIN = ROOT / "sample_corpora/recipes.train.txt"
TEST = ROOT / "sample_corpora/recipes.test.txt"
COMMAND = [sys.executable, "-P", "-m", "ngramlm"]
ENVIRONMENT = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}

words = st.sampled_from(["a", "a", "a", "b", "b", "c", "d", "é", "<unk>"])
lines = st.lists(words, min_size=1, max_size=7).map(" ".join)
corpora = st.lists(lines, min_size=1, max_size=25)
cutoffs = st.lists(st.integers(0, 2), min_size=1, max_size=3).map(sorted)


def drops_every_word(corpus, cutoff):
    """Returns whether a corpus has words other than <unk>, and none of them occurs more than `cutoff` times."""
    word_counts = Counter(word for line in corpus for word in line.split() if word != "<unk>")
    return 0 < max(word_counts.values(), default=0) <= cutoff


def generate_zipf_lines(count, vocabulary=300, seed=0):
    """Returns `count` lines of 1 to 12 words, drawn from a Zipf distribution over `vocabulary` words."""
    rng = random.Random(seed)
    word_strings = [f"w{rank}" for rank in range(vocabulary)]
    weights = [1 / (rank + 1) ** 1.3 for rank in range(vocabulary)]
    tokens = rng.choices(word_strings, weights, k=count * 12)
    return [" ".join(tokens[i * 12 : i * 12 + rng.randint(1, 12)]) for i in range(count)]


def save_to_bytes(model_or_counts, name="file", **arguments):
    with tempfile.TemporaryDirectory() as directory:
        model_or_counts.save(Path(directory) / name, **arguments)
        return (Path(directory) / name).read_bytes()


def load_from_bytes(content, **arguments):
    with tempfile.TemporaryDirectory() as directory:
        (Path(directory) / "model").write_bytes(content.encode() if isinstance(content, str) else content)
        return ngramlm.load(Path(directory) / "model", **arguments)


def to_reference(model):
    return reference.Arpa(save_to_bytes(model).decode())


def assert_sums_to_one(arpa, tolerance=2e-5):
    for context in arpa.contexts():
        total = sum(arpa.probability(word, context) for word in arpa.vocabulary)
        assert total == pytest.approx(1, abs=tolerance), context


def assert_steps_equal_scores(model, lines, bos=True):
    """Asserts that `advance` and `next_log10_probs` match `token_scores` on a batch of equal-length `lines`."""
    ids = np.array([model.word_ids([*line.split(), "</s>"]) for line in lines])
    expected = np.array([model.token_scores([line], bos=bos)["log10_prob"] for line in lines])
    states, words = model.begin(len(lines), bos=bos), model.vocabulary()
    for step, scores in enumerate(expected.T):
        distributions, states_before = model.next_log10_probs(states), states.copy()
        log_probs, next_states = model.advance(states, ids[:, step])
        assert (states == states_before).all()
        assert log_probs == pytest.approx(scores, abs=1e-5)
        assert (distributions.dtype, distributions.shape) == (np.float32, (len(lines), len(words)))
        per_word_log_probs = model.advance(np.repeat(states[:1], len(words)), np.arange(len(words)))[0]
        assert distributions[0] == pytest.approx(per_word_log_probs, abs=1e-5)
        assert (distributions[:, words.index("<s>")] == -np.inf).all()
        in_vocabulary = ids[:, step] >= 0
        assert distributions[in_vocabulary, ids[in_vocabulary, step]] == pytest.approx(scores[in_vocabulary], abs=1e-5)
        states = next_states


def assert_document_steps_equal_scores(model, lines):
    """Asserts that `advance` matches `token_scores` when one state is carried across all `lines`."""
    states, step_scores = model.begin(), []
    for word in " </s> <s> ".join(lines).split():
        log_probs, states = model.advance(states, model.word_ids([word]))
        step_scores += [log_probs[0]] if word != "<s>" else []
    assert step_scores == pytest.approx(model.token_scores(lines)["log10_prob"][:-1], abs=1e-5)


def get_startup_variables():
    """Returns the environment variables that Python reads only at startup."""
    return {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LANG", "LC_"))}


_STARTUP_VARIABLES = get_startup_variables()
# Forks share their server's hash seed. Two servers alternate, so that consecutive commands have different seeds.
_FORK_SERVERS = itertools.cycle([ForkServer(dict(os.environ)) for _ in range(2)])


def run_cli(*arguments, stdin=b"", status=0, **options):
    """Runs `ngramlm`, asserts that its exit code is `status`, and returns its stdout and stderr as text.

    With `options`, which go to `subprocess.run`, the command runs in a new interpreter instead of a fork.
    """
    arguments, stdin = list(map(str, arguments)), stdin.encode() if isinstance(stdin, str) else stdin
    if options or sys.platform != "linux" or get_startup_variables() != _STARTUP_VARIABLES:
        process = subprocess.run([*COMMAND, *arguments], input=stdin, capture_output=True, **options)
    else:
        process = next(_FORK_SERVERS).run_command(arguments, stdin)
    output, errors = process.stdout.decode(), process.stderr.decode()
    assert process.returncode == status, errors
    assert "Traceback" not in errors
    return output, errors


@contextmanager
def limit_memory(memory=1500, max_32_bit_value=None):
    """Limits working memory to `memory` bytes, so that a few lines produce many shards, tasks and windows.

    Counts and node indexes above `max_32_bit_value` are stored in 64 bits.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(budget.Budget, "get_working_bytes", lambda self, words, size=0: memory if words else 1 << 30)
        patch.setattr(budget.Budget, "check_fits", lambda *_: None)
        patch.setattr(budget.Budget, "get_reading_bytes", lambda self, words, size: 0)
        patch.setattr(budget.Budget, "fits_local_vocabularies", lambda self, words, size: words < 12)
        patch.setattr("ngramlm.readers.block_reader.LINES_PER_BLOCK", 4)
        patch.setattr("ngramlm.readers.block_reader.BLOCK_SIZE", 200)
        patch.setattr("ngramlm.storage.arrays.CHUNK_SIZE", 16)
        if max_32_bit_value:
            patch.setattr("ngramlm.storage.arrays._MAX_UINT32", max_32_bit_value)
        yield


def measure_peak_megabytes(*arguments, stdin):
    """Returns the peak RSS of an `ngramlm` command in MiB."""
    # A child inherits its parent's peak RSS, so a small intermediate process starts the command.
    script = "import os, subprocess, sys; print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)"
    with stdin.open() as input_file:
        output = subprocess.check_output([sys.executable, "-c", script, *COMMAND, *arguments], stdin=input_file)
    return int(output.split()[-1]) / 1024


def run_recipe(heading):
    """Runs the shell commands under `heading` in docs/recipes.md, and returns the content of results.txt."""
    (section,) = [part for part in (ROOT / "docs/recipes.md").read_text().split("\n## ") if part.startswith(heading)]
    (script,) = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    subprocess.run(["bash", "-euo", "pipefail", "-c", script], env=ENVIRONMENT, check=True)
    return Path("results.txt").read_text()
