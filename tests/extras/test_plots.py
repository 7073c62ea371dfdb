"""Plots written by `compare --plot`."""

import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import TEST, TRAIN, run_cli

import ngramlm


def test_svg_plot_is_reproducible_and_keeps_labels_literal():
    model_names = ["_$a^$ <b>.nlm", "two.nlm"]
    for order, name in enumerate(model_names, 1):
        ngramlm.estimate(TRAIN, order).save(name)
    for plot_path in ("one.svg", "other.svg"):
        run_cli("compare", *model_names, "--text", TEST, "--plot", plot_path)
    assert Path("one.svg").read_bytes() == Path("other.svg").read_bytes()
    assert "_$a^$ &lt;b&gt;.nlm" in Path("one.svg").read_text()
    assert ".png, .svg or .pdf" in run_cli("compare", *model_names, "--text", TEST, "--plot", "plot.txt", status=2)[1]


@pytest.mark.parametrize("suffix", ["svg", "png"])
def test_plot_accepts_non_utf8_model_name(suffix, recipes):
    name = shutil.copy(recipes, os.fsdecode(b"\xff\x1b[31m.nlm"))
    run_cli("compare", name, "--text", TEST, "--plot", f"plot.{suffix}")
    if suffix == "svg":
        assert ElementTree.parse("plot.svg").getroot().tag.endswith("svg")
