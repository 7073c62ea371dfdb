"""Flags match their help text, and conflicting flags are rejected."""

import os
import re

import click
import pytest
from helpers import TEST, TRAIN, run_cli

import ngramlm
from ngramlm.cli.main import main
from ngramlm.io import compression


@pytest.mark.parametrize(
    ("command", "token_option"),
    [
        ("query m.nlm", "eos"),
        ("perplexity m.nlm", "bos"),
        ("generate m.nlm", "bos"),
        ("convert m.nlm", "eos"),
        ("estimate --counts counts", "eos"),
        ("count --counts counts", "bos"),
    ],
)
def test_bos_eos_flag_is_rejected_when_stored_option_disables_it(command, token_option):
    ngramlm.estimate(TRAIN, **{token_option: False}).save("m.nlm")
    ngramlm.count(TRAIN, **{token_option: False}).save("counts")
    text = TEST.read_text()
    output, error = run_cli(*command.split(), f"--{token_option}", stdin=text, status=2)
    assert (output, f"--{token_option} contradicts --no-{token_option}, which is stored in" in error) == ("", True)
    assert run_cli(*command.split(), stdin=text)[0] == run_cli(*command.split(), f"--no-{token_option}", stdin=text)[0]


def test_bos_flag_is_accepted_when_model_has_bos():
    ngramlm.estimate(TRAIN, eos=False).save("m.nlm")
    assert run_cli("query", "m.nlm", TEST, "--bos") == run_cli("query", "m.nlm", TEST)


def test_api_bos_eos_true_defers_to_stored_options():
    model = ngramlm.estimate(TRAIN, bos=False, eos=False)
    assert model.score("the oil", bos=True, eos=True) == model.score("the oil", bos=False, eos=False)
    assert model.scores(["the oil"], bos=True, eos=True).tokens.tolist() == [2]


def get_help_text(*command):
    return " ".join(run_cli(*command, "--help")[0].split())


def test_help_does_not_truncate_command_summaries():
    assert "..." not in run_cli("--help", env=os.environ | {"COLUMNS": "80"})[0].partition("Commands:")[2]


@pytest.mark.parametrize("name", main.list_commands(None))
def test_help_documents_repeatable_options_compression_and_defaults(name):
    command = main.get_command(None, name)
    for option in command.params:
        if isinstance(option, click.Option):
            flags, text = option.get_help_record(click.Context(command, show_default=True))
            assert ("Repeatable" in text) == option.multiple, flags
            assert "default: (" not in text, flags
            if option.name == "output" and not option.required:
                assert all(phrase in text for phrase in [*compression.SUFFIXES, "standard output"]), flags


def test_train_help_lists_only_nlm_file_output():
    assert "--to [nlm]" in get_help_text("train")
    assert "standard output" not in get_help_text("train")
    assert "Missing option '-o'" in run_cli("train", TRAIN, "--valid", TEST, status=2)[1]


def test_default_cache_weight_matches_help(recipes):
    (documented_weight,) = re.findall(r"Cache weight; by default ([\d.]+)\. \[0", get_help_text("query"))
    query_arguments = ["query", recipes, TEST, "--cache", 50]
    assert run_cli(*query_arguments) == run_cli(*query_arguments, "--cache-weight", documented_weight)


def test_messages_convert_parameter_names_to_flags_but_not_input_text(recipes):
    assert "--vocab-size must be at least 1" in run_cli("count", "--vocab-size", 0, status=2)[1]
    assert (
        "use --no-eos"
        in run_cli("query", "-", TEST, stdin="\\data\\\nngram 1=1\n\\1-grams:\n0 a\n\\end\\\n", status=1)[1]
    )
    assert "such as '`jobs`'" in run_cli("perplexity", recipes, stdin="`jobs` b c")[1]
