"""Runs the manual's examples."""

import doctest
import functools
import gzip
import json
import math
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import reference
from helpers import ENVIRONMENT, ROOT, TEST, TRAIN, run_cli, run_recipe

import ngramlm
from ngramlm.cli.main import main


def extract_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def link_sample_corpora():
    Path("sample_corpora").symlink_to(ROOT / "sample_corpora")


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/smoothing.md"])
def test_python_examples_pass_doctest(page):
    examples = doctest.DocTestParser().get_doctest("\n".join(extract_code_blocks(page, "pycon")), {}, page, page, 0)
    failure_count, example_count = doctest.DocTestRunner().run(examples)
    assert example_count
    assert not failure_count


def test_package_docstring_passes_doctest():
    assert doctest.testmod(ngramlm) == (0, 3)


def compute_reference_perplexity(lines, order=3, smoothing="kneser-ney"):
    """Computes the perplexity of `lines` with the reference implementation, trained on `TRAIN`."""
    model, log_probs = reference.METHODS[smoothing](TRAIN.read_text().splitlines(), order), []
    model.probability = functools.cache(model.probability)  # Katz would otherwise take hours.
    for line in lines:
        tokens = ["<s>", *(word if word in model.vocabulary else "<unk>" for word in line.split()), "</s>"]
        for index in range(1, len(tokens)):
            log_probs.append(
                math.log(model.probability(tokens[index], tuple(tokens[max(0, index - order + 1) : index])))
            )
    return math.exp(-sum(log_probs) / len(log_probs))


def test_gate_example_reports_reference_perplexity():
    report = json.loads(run_recipe("A perplexity gate"))
    assert report["perplexity"] == pytest.approx(compute_reference_perplexity(TEST.read_text().splitlines()), rel=1e-5)


def test_book_example_generates_detokenized_sentences():
    sentences, words = run_recipe("From a book").splitlines(), set(re.findall(r"\w+", Path("book.txt").read_text()))
    assert len(sentences) == 5
    assert any(re.fullmatch(r"[A-Z].*\w\.", sentence) for sentence in sentences)
    for sentence in sentences:
        assert not re.search(" [.,;:!?]", sentence)
        assert words.issuperset(re.findall(r"\w+", sentence))


def test_authorship_example_classifies_both_texts():
    assert run_recipe("Telling authors").split() == ["recipes", "fables"]


def test_count_update_example_equals_counting_all_text():
    run_recipe("Updating counts")
    options = [TRAIN, "sample_corpora/fables.train.txt", "--lowercase", "-n", 4]
    counts = gzip.decompress(Path("total.counts.gz").read_bytes()).decode()
    assert sorted(counts.splitlines()) == sorted(run_cli("count", *options)[0].splitlines())
    assert sorted(Path("lm.arpa").read_text().splitlines()) == sorted(run_cli("estimate", *options)[0].splitlines())


def test_rescoring_example_selects_best_hypothesis():
    totals = {
        text: acoustic
        - 0.5 * (len(text.split()) + 1) * math.log(compute_reference_perplexity([text]))
        + len(text.split())
        for text, acoustic in [
            ("heat the oil in a pan .", -23),
            ("eat the oil in a pan .", -22),
            ("heat the oil .", -25),
        ]
    }
    name, total, text = run_recipe("N-best rescoring").strip().split(" ", 2)
    assert (name, text) == ("utt1", max(totals, key=totals.get))
    assert float(total) == pytest.approx(totals[text], abs=1e-3)


def test_hot_words_example_boosts_oov_word():
    before, after = (line.split() for line in run_recipe("Hot words").splitlines())
    assert (before[2], after[2]) == ("1", "0")
    assert float(after[0]) > float(before[0]) + 1


def test_filtering_example_keeps_and_annotates_record():
    record = json.loads(run_recipe("Filtering a JSONL corpus"))
    assert (record["id"], record["ppl"]) == (
        1,
        pytest.approx(compute_reference_perplexity([record["text"].lower()]), rel=1e-5),
    )


def test_adaptation_example_interpolates_kenlm_trie():
    shutil.copy(ROOT / "tests/data/kenlm/trie.bin", "general.bin")
    weights = json.loads(run_recipe("Adapting a KenLM trie"))["weights"]
    run_cli("convert", "general.bin", "-o", "general.arpa")
    components = [reference.Arpa(Path(name).read_text()) for name in ("general.arpa", "fables.arpa")]
    expected = sum(
        weight * component.probability("the", ("<s>",)) for weight, component in zip(weights, components, strict=True)
    )
    assert 10 ** ngramlm.load("adapted.trie").score("the", eos=False) == pytest.approx(expected, rel=1e-4)


def test_sweep_example_matches_reference_under_parallel_make():
    Path("Makefile").write_text(*extract_code_blocks("docs/recipes.md", "make"))
    subprocess.run(["make", "-j8"], env=ENVIRONMENT, check=True)
    rows = [line.split() for line in Path("results.txt").read_text().splitlines()[1:]]
    assert len(rows) == 9
    for name, _, _, actual, *_ in rows:
        order, smoothing, _ = name.split(".")
        assert float(actual) == pytest.approx(
            compute_reference_perplexity(TEST.read_text().splitlines(), int(order), smoothing), abs=0.006
        )


def test_readme_commands_succeed():
    commands = [
        line for block in extract_code_blocks("README.md", "sh") for line in block.splitlines() if "ngramlm " in line
    ]
    assert commands
    subprocess.run(["bash", "-euo", "pipefail", "-c", "\n".join(commands)], env=ENVIRONMENT, check=True)


@pytest.mark.parametrize("command", main.list_commands(None))
def test_command_has_help_example_and_manual_entry(command):
    help_text, _ = run_cli(command, "--help", env=ENVIRONMENT)  # A new interpreter also checks the command's imports.
    assert re.search(rf"Example:\n.*ngramlm {command} ", help_text)
    assert f"`{command} " in (ROOT / "docs/commands.md").read_text()


def test_version_flag_and_shell_completion_work():
    assert ngramlm.__version__ in run_cli("--version")[0]
    completion_variables = {
        "_NGRAMLM_COMPLETE": "bash_complete",
        "COMP_WORDS": "ngramlm estimate --smoothing w",
        "COMP_CWORD": "3",
    }
    assert run_cli(env=os.environ | completion_variables)[0].split() == ["plain,witten-bell"]
