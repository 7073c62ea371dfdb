"""The .nlm format: round trips, corruption, and files modified while open."""

import gzip
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import COMMAND, TEST, TRAIN, load_from_bytes, run_cli, save_to_bytes

import ngramlm
from ngramlm import kenlm
from ngramlm.storage import container


def test_model_round_trips(recipes):
    estimated, loaded = ngramlm.estimate(TRAIN), ngramlm.load(recipes)
    assert loaded.perplexity(TEST) == estimated.perplexity(TEST)
    assert save_to_bytes(loaded) == save_to_bytes(estimated)
    assert save_to_bytes(loaded, "again.nlm") == recipes.read_bytes()


def test_load_opens_gzip_file(recipes):
    assert load_from_bytes(gzip.compress(recipes.read_bytes())).perplexity(TEST) == ngramlm.load(recipes).perplexity(
        TEST
    )


@pytest.mark.parametrize("size", [4, 8, 100, -1])
def test_load_rejects_truncated_file(recipes, size):
    with pytest.raises(ngramlm.InputError, match="truncated"):
        load_from_bytes(recipes.read_bytes()[:size])


def test_load_rejects_newer_format_version(recipes):
    content = bytearray(recipes.read_bytes())
    content[8] += 1
    with pytest.raises(ngramlm.InputError, match="upgrade ngramlm"):
        load_from_bytes(content)


def test_load_rejects_corrupt_directory(recipes):
    with pytest.raises(ngramlm.InputError, match="directory is corrupt"):
        load_from_bytes(recipes.read_bytes().replace(b"kneser-ney", b"kneser-nay"))


def test_only_lazy_load_and_info_skip_checksums(recipes):
    content = bytearray(recipes.read_bytes())
    content[len(content) // 2] ^= 1
    Path("m.nlm").write_bytes(content)
    assert "checksum is wrong" in run_cli("perplexity", "m.nlm", TEST, status=1)[1]
    with pytest.raises(OSError, match="checksum is wrong"):
        kenlm.Model("m.nlm")
    run_cli("perplexity", "m.nlm", TEST, "--lazy")
    run_cli("info", "m.nlm")
    with pytest.raises(ngramlm.InputError, match="checksum is wrong"):
        ngramlm.load("m.nlm", lazy=True).save("copy.nlm")


OPERATIONS = {
    "score": lambda model: model.score("heat the oil"),
    "perplexity": lambda model: model.with_cache(5).perplexity(TEST),
    "generate": lambda model: model.generate(),
    "predict": lambda model: model.predict("a"),
    "save": save_to_bytes,
}


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
@pytest.mark.parametrize("options", [{"smoothing": "katz"}, {"order": 1}, {"order": 5}], ids=str)
def test_open_model_fails_after_overwrite_but_survives_atomic_replace(operation, options, recipes):
    other_model = ngramlm.estimate(TRAIN, **options)
    other_model.save("other.nlm")
    replaced, overwritten = (ngramlm.load(shutil.copy(recipes, name)) for name in ("replaced.nlm", "rewritten.nlm"))
    expected = operation(overwritten)
    other_model.save("replaced.nlm")
    shutil.copy("other.nlm", "rewritten.nlm")
    assert operation(replaced) == expected
    with pytest.raises(ngramlm.InputError, match=r"rewritten\.nlm: the file was changed while it was in use"):
        operation(overwritten)


def test_query_process_exits_when_model_is_overwritten(recipes):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "query", shutil.copy(recipes, "m.nlm")], bufsize=0, **pipes) as process:
        process.stdin.write(b"a\n")
        assert process.stdout.readline()
        Path("m.nlm").write_bytes(save_to_bytes(ngramlm.estimate(["a"]), "m.nlm"))
        stdout, stderr = process.communicate(b"a\n")
    assert (process.returncode, stdout, b"was changed" in stderr) == (1, b"", True)


def test_open_model_survives_mtime_change(recipes):
    model = ngramlm.load(shutil.copy(recipes, "m.nlm"))
    os.utime("m.nlm", (0, 0))
    assert model.perplexity(TEST) == ngramlm.load(recipes).perplexity(TEST)


@pytest.mark.parametrize(
    ("metadata", "array_name", "message"),
    [
        ({"kind": "future"}, None, "kind 'future' is not supported"),
        ({"traits": None}, None, "directory is corrupt"),
        ({"sizes": []}, None, "invalid n-gram counts"),
        ({}, "vocabulary.offsets", "corrupt vocabulary"),
    ],
)
def test_load_rejects_inconsistent_content_with_valid_checksums(recipes, metadata, array_name, message):
    stored = container.read_container(recipes.read_bytes(), "recipes.nlm")
    arrays = {name: array[:1] if name == array_name else array for name, array in stored.arrays.items()}
    with Path("bad.nlm").open("wb") as file:
        container.write_container(file, arrays, lambda: stored.metadata | metadata)
    with pytest.raises(ngramlm.InputError, match=message):
        ngramlm.load("bad.nlm")
