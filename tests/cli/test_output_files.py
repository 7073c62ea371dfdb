"""Output files: no input is overwritten, and replacement preserves links, permissions and ownership."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from cli_helpers import run_shell
from helpers import CLEAN, COMMAND, TRAIN, run_cli, save_to_bytes

import ngramlm

pytestmark = pytest.mark.usefixtures("input_files")


def read_directory_files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    "command",
    [
        "estimate text -o text",
        "estimate text -o ./link",
        "count hard_link -o text",
        "estimate -o text < text",
        "estimate --counts counts -o counts",
        "estimate counts --pretokenized --vocab text -o text",
        "filter m.nlm text --annotate p -o m.nlm",
        "filter m.nlm text --annotate p >> text",
        "filter m.nlm text --annotate p -o /dev/stdout >> text",
        "query m.nlm < text >> text",
        "convert m.nlm >> m.nlm",
        "mix m.nlm m.nlm --tune text -o text",
        "quantize m.nlm --eval text -o text",
    ],
)
def test_cli_rejects_output_path_equal_to_input(command):
    original_files, result = read_directory_files(), run_shell(f"ngramlm {command}")
    assert (result.returncode, "same file as the input" in result.stderr, read_directory_files()) == (
        2,
        True,
        original_files,
    )


@pytest.mark.parametrize("output", ["m.nlm", "link"])
def test_filter_api_rejects_output_path_equal_to_input(output):
    with pytest.raises(ngramlm.UsageError, match="same file as the input"):
        ngramlm.load("m.nlm").with_cache(5).filter([Path("text")], output, annotate="p")


def test_iterator_filter_and_save_reject_output_path_equal_to_input():
    model, original_files = ngramlm.estimate("text"), read_directory_files()
    with open("text") as lines:
        for text in (lines, Path().glob("tex*")):
            with pytest.raises(ngramlm.UsageError, match="same file as the input"):
                model.filter(text, "text", annotate="p")
    for model_or_counts in (model, ngramlm.count("text")):
        with pytest.raises(ngramlm.UsageError, match="same file as the input"):
            model_or_counts.save("link")
    assert read_directory_files() == original_files


def test_quantize_and_count_allow_in_place_update():
    expected = save_to_bytes(ngramlm.load("m.nlm").quantize(), "m.nlm")
    run_cli("quantize", "m.nlm", "-o", "m.nlm")
    run_cli("count", "text", "--counts", "counts", "-o", "counts")
    assert Path("m.nlm").read_bytes() == expected
    assert Path("counts").read_bytes() == save_to_bytes(ngramlm.count([TRAIN, TRAIN]))


@pytest.mark.parametrize(
    ("output", "message"),
    [("new/", "directory"), ("no/../text", "does not exist"), ("counts/", "directory"), ("counts", "protected")],
)
def test_count_rejects_unwritable_output_path(output, message):
    Path("counts").chmod(0o444)
    original_files = read_directory_files()
    assert message in run_cli("count", "text", "-o", output, status=1)[1]
    with pytest.raises(ngramlm.NgramError, match=message):
        ngramlm.count(["a"]).save(output)
    assert read_directory_files() == original_files


def test_save_preserves_owner_and_fsyncs_before_rename(monkeypatch):
    if os.geteuid() == 0:  # Only root can change a file's owner.
        os.chown("counts", 1234, 5678)
    old_stat, fsync_calls = os.stat("counts"), []
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: fsync_calls.append((os.fstat(descriptor).st_size, os.stat("counts").st_ino))
    )
    ngramlm.count(["a"]).save("counts")
    new_stat = os.stat("counts")
    assert (new_stat.st_uid, new_stat.st_gid, fsync_calls) == (
        old_stat.st_uid,
        old_stat.st_gid,
        [(new_stat.st_size, old_stat.st_ino)],
    )


@pytest.mark.parametrize("command", ["convert x.bin", "prune x.bin --size 400", "mix m.nlm x.bin --weights .5,.5"])
def test_in_place_conversion_to_probing_requires_explicit_format(command):
    ngramlm.load("m.nlm").save("x.bin", to="arpa")
    original_files = read_directory_files()
    error = run_cli(*command.split(), "-o", "x.bin", status=2)[1]
    assert re.search("is irreversible.*--to kenlm-probing", error)
    assert read_directory_files() == original_files
    run_cli(*command.split(), "-o", "x.bin", "--to", "kenlm-probing")
    assert ngramlm.load("x.bin").info()["layout"] == "KenLM's probing"


def test_in_place_conversion_to_trie_is_allowed_unless_renormalizing():
    ngramlm.load("m.nlm").save("x.bin", to="arpa")
    for command in ("quantize", "convert"):
        run_cli(command, "x.bin", "-o", "x.bin")
        assert ngramlm.load("x.bin").info()["layout"] == "KenLM's trie"
    assert "is irreversible" in run_cli("convert", "x.bin", "--renormalize", "-o", "x.bin", status=2)[1]


def test_save_and_filter_reject_empty_output_path():
    model = ngramlm.load("m.nlm")
    for write_output in (
        model.save,
        ngramlm.count(["a"]).save,
        lambda path: model.filter("text", path, annotate="p"),
        lambda path: model.filter("text", output_dir=path, annotate="p"),
    ):
        with pytest.raises(ngramlm.UsageError, match="the path is empty"):
            write_output("")


@pytest.mark.parametrize(
    "arguments",
    [
        "text -o kept.jsonl",
        "text -o kept.csv",
        "text -o kept.parquet",
        "text -o kept.zip",
        "empty.jsonl --field text -o kept.parquet",
        "empty.jsonl --field text -o kept.tsv",
        "- --field text -o kept.parquet",
    ],
)
def test_filter_rejects_output_suffix_of_another_format(arguments):
    Path("empty.jsonl").touch()
    output = arguments.split()[-1]
    assert f"cannot write {output}" in run_cli("filter", "m.nlm", "--keep", "1", *arguments.split(), status=2)[1]
    assert not Path(output).exists()


def test_output_dir_accepts_regular_file_under_dev():
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as directory:
        run_cli("filter", "m.nlm", shutil.copy("text", directory), "--keep", "1", "--output-dir", "best")
    assert len(Path("best/text").read_text().splitlines()) == 1


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_output_is_compressed_by_suffix_and_deterministic(suffix):
    for name in ("one", "other"):
        run_cli("convert", CLEAN, "-o", f"{name}.{suffix}")
    assert (
        Path(f"one.{suffix}").read_bytes() == Path(f"other.{suffix}").read_bytes() != save_to_bytes(ngramlm.load(CLEAN))
    )
    assert save_to_bytes(ngramlm.load(f"one.{suffix}")) == save_to_bytes(ngramlm.load(CLEAN))


def test_output_is_written_through_symlink_fifo_and_dev_stdout():
    expected = save_to_bytes(ngramlm.load(CLEAN))
    Path("target").write_text("old")
    Path("target").chmod(0o640)
    Path("target_link").symlink_to("target")
    run_cli("convert", CLEAN, "-o", "target_link")
    assert Path("target_link").is_symlink()
    assert (Path("target").read_bytes(), Path("target").stat().st_mode & 0o777) == (expected, 0o640)
    assert run_cli("convert", CLEAN, "-o", "/dev/stdout")[0].encode() == expected
    os.mkfifo("fifo")
    with subprocess.Popen([*COMMAND, "convert", CLEAN, "-o", "fifo"]):
        assert Path("fifo").read_bytes() == expected
