"""Directories as text, and the trees that `output_dir` mirrors."""

import errno
import json
import os
import tempfile
from pathlib import Path

import pytest
from helpers import CLEAN, run_cli, save_to_bytes

import ngramlm
from ngramlm.cli.main import invoke
from ngramlm.distributed import file_parts
from ngramlm.readers import sources
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.readers.dialects import LMPLZ
from ngramlm.readers.record_reader import read_records
from ngramlm.util import progress


def write_tree(root, contents):
    for name, content in contents.items():
        Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        Path(root, name).write_text(content)


def read_tree(root):
    return {path.relative_to(root).as_posix(): path.read_text() for path in Path(root).rglob("*") if path.is_file()}


def list_names(root):
    return [Path(path).relative_to(root).as_posix() for path in sources.list_paths(root)]


@pytest.fixture
def model():
    return ngramlm.estimate(["a b", "a b", "c"])


@pytest.mark.parametrize("shows_progress", [False, True])
def test_directory_is_read_in_byte_order_without_hidden_names(shows_progress, monkeypatch):
    monkeypatch.setattr(progress, "enabled", shows_progress)
    expected = ["10", "9", "Z", "a/b/c", "a/z", "a.txt", "ж"]
    write_tree("_in", {name: name for name in [*expected[::-1], ".hidden", "_SUCCESS", ".git/x", "a/_tmp/x"]})
    Path("_in/empty").mkdir()
    for source in ("_in", "_in/", [Path("_in")], iter([Path("_in")])):
        assert list(ngramlm.tokenize(source)) == expected


def test_held_out_text_may_be_directory(model):
    write_tree("in", {"x/1": "a b\n", "y/1": "c a\n"})
    lines, models = ["a b", "c a"], [model, ngramlm.estimate(["c a"])]
    assert model.perplexity("in").log10_prob == pytest.approx(model.perplexity(lines).log10_prob)
    assert ngramlm.fit_weights(models, "in") == ngramlm.fit_weights(models, lines)
    tuned = [ngramlm.estimate(["a b c", "a b"], smoothing="jelinek-mercer", tune=text) for text in ("in", lines)]
    assert save_to_bytes(tuned[0]) == save_to_bytes(tuned[1])


def test_cluster_splits_directory_into_its_files():
    write_tree("in", {"x/1": "a\n", "y/1": "b\n"})
    splits = file_parts.split_files("in", ReaderConfig())
    assert [list(ngramlm.tokenize(split)) for split in splits] == [["a"], ["b"]]


def test_dialects_and_word_lists_do_not_expand_directory():
    write_tree("in", {"x": "a\n"})
    with pytest.raises(ngramlm.InputError, match=r"^in: Is a directory"):
        list(read_records("in", ReaderConfig(dialect=LMPLZ)))
    with pytest.raises(ngramlm.InputError, match=r"^in: "):
        ngramlm.count(["a"], vocab="in")


def test_directory_without_files_is_rejected():
    write_tree("in", {"a/.keep": ""})
    with pytest.raises(ngramlm.InputError, match="in: the directory has no data files"):
        ngramlm.count("in")


@pytest.mark.linux
def test_links_are_followed_and_each_directory_is_read_once():
    write_tree(".", {"in/a/x": "", "other/y": "", "z": ""})
    for link, target in {"a/loop": "..", "b": "a", "c": "../other", "d": "../z", "up": ".."}.items():
        Path("in", link).symlink_to(target)
    assert list_names("in") == ["a/x", "c/y", "d"]


@pytest.mark.linux
@pytest.mark.parametrize("target", ["missing", "link"])
def test_broken_link_is_rejected(target):
    write_tree("in", {"x": "a\n"})
    Path("in/link").symlink_to(target)
    with pytest.raises(ngramlm.InputError, match=r"^in/link: "):
        ngramlm.count("in")


def test_unreadable_subdirectory_is_rejected(monkeypatch):
    def scan_directory(path, scandir=os.scandir):
        if Path(path).name == "private":  # File modes do not restrict root.
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    write_tree("in", {"x": "a\n", "private/y": "b\n"})
    monkeypatch.setattr(os, "scandir", scan_directory)
    with pytest.raises(ngramlm.InputError, match="private: Permission denied"):
        ngramlm.count("in")


@pytest.mark.linux
def test_named_pipe_is_skipped_with_one_warning():
    write_tree("in", {"x": "a\n"})
    os.mkfifo("in/pipe")
    assert run_cli("count", "in")[1].count("in/pipe: skipped as not a regular file") == 1


def test_saved_dataset_stands_for_its_listed_shards():
    state = json.dumps({"_data_files": [{"filename": "data-0.arrow"}]})
    split = {"state.json": state, "dataset_info.json": "{}", "data-0.arrow": "", "cache-1f.arrow": ""}
    write_tree("in", {"dataset_dict.json": "{}"} | {f"train/{name}": content for name, content in split.items()})
    assert list_names("in") == ["train/data-0.arrow"]
    Path("in/train/data-0.arrow").unlink()
    with pytest.raises(ngramlm.InputError, match=r"incomplete or corrupt.*data-0\.arrow"):
        list_names("in")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["README.md", "LICENSE", "dataset_infos.json", "data/0.jsonl.gz"], ["data/0.jsonl.gz"]),
        (["README.md", ".gitattributes", "train.txt"], ["train.txt"]),
        (["README.md", "guide.md"], ["README.md", "guide.md"]),
    ],
)
def test_documentation_is_skipped_only_in_dataset(names, expected):
    write_tree("in", dict.fromkeys(names, ""))
    assert list_names("in") == expected


@pytest.mark.parametrize(
    "arguments",
    [
        ["estimate", ".", "-o", "m.arpa"],
        ["tokenize", "in", "-o", "in/a/tokens"],
        ["filter", CLEAN, "in", "--keep", 1, "--output-dir", "in/best"],
        ["filter", CLEAN, "in", "--keep", 1, "--output-dir", "."],
    ],
)
def test_output_inside_input_directory_is_rejected(arguments):
    write_tree(".", contents := {"in/a/x": "a\n", "in/in/y": "b\n"})
    assert "is inside the input directory" in run_cli(*arguments, status=2)[1]
    assert read_tree(".") == contents


def test_api_does_not_write_into_input_directory(model):
    write_tree("in", {"x": "a\n"})
    with pytest.raises(ngramlm.UsageError, match="is inside the input directory"):
        model.filter(iter(["a", Path("in")]), "in/kept", keep=1)
    with pytest.raises(ngramlm.UsageError, match="same file as the input"):
        ngramlm.estimate("in").save("in/x")


def test_standard_output_redirected_into_input_directory_is_rejected(capfd):
    write_tree("in", {"x": "a\n"})
    descriptor = os.dup(1)
    with open("in/scores", "wb") as file:
        os.dup2(file.fileno(), 1)
    try:
        status = invoke(["query", str(CLEAN), "in"])
    finally:
        os.dup2(descriptor, 1)
        os.close(descriptor)
    assert (status, "same file as the input" in capfd.readouterr().err) == (2, True)


@pytest.mark.linux
def test_output_dir_accepts_directory_under_dev(model):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        write_tree(directory, {"a/x": "a b\n"})
        model.filter(directory, output_dir="out", keep=1)
    assert read_tree("out") == {"a/x": "a b\n"}


def test_hidden_output_directory_is_not_read_by_second_run(model):
    write_tree("in", {"x": "a b\nz\n"})
    assert [model.filter("in", output_dir="in/_best", keep=1).read for _ in range(2)] == [2, 2]


@pytest.mark.parametrize(
    "names",
    [
        ["in"],
        ["in/lang=de", "in/lang=en"],
        ["in/lang=de/x", "in/lang=en/x"],
        ["in/lang=de/x/part", "in/lang=en/x/part"],
    ],
)
def test_output_dir_mirrors_tree_and_keeps_best_of_whole_corpus(model, names):
    write_tree("in", {"lang=de/x/part": "y z\nz\n", "lang=en/x/part": "a b\nz z\nc\n"})
    model.filter(list(map(Path, names)), output_dir="out", keep=2)
    assert read_tree("out") == {"lang=de/x/part": "", "lang=en/x/part": "a b\nc\n"}
