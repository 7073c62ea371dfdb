"""Fixtures for the command-line tests."""

import os
import shutil
from pathlib import Path

import pytest
from helpers import TRAIN

import ngramlm


@pytest.fixture
def input_files(recipes):
    """Creates a model, a text file with a symbolic and a hard link, and a counts file in the working directory."""
    shutil.copy(recipes, "m.nlm")
    shutil.copy(TRAIN, "text")
    ngramlm.count(TRAIN).save("counts")
    Path("link").symlink_to("text")
    os.link("text", "hard_link")
