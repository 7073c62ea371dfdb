"""Reading and writing compressed files, and detecting corruption through checksums."""

import bz2
import gzip
import lzma
import random
import struct
import subprocess
import time
from compression import zstd
from pathlib import Path

import pytest
from helpers import COMMAND, TEST, TRAIN, generate_zipf_lines, run_cli, save_to_bytes

import ngramlm
from ngramlm.io import outputs

COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}


def read_vocabulary(content):
    Path("file").write_bytes(content)
    return ngramlm.estimate("file", 1).vocabulary()[3:]


def generate_bit_flips(content, count):
    rng = random.Random(0)
    for bit in rng.sample(range(8 * len(content)), count):
        corrupt_content = bytearray(content)
        corrupt_content[bit // 8] ^= 1 << bit % 8
        yield corrupt_content


def assert_bit_flips_raise_or_leave_result_unchanged(content, read):
    Path("file").write_bytes(content)
    expected, error_count = read("file"), 0
    for corrupt_content in generate_bit_flips(content, 200):
        Path("file").unlink()
        Path("file").write_bytes(corrupt_content)
        try:
            assert read("file") == expected
        except ngramlm.InputError:
            error_count += 1
    assert error_count > 100


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_bit_flips_in_concatenated_archives_never_change_counts(suffix):
    lines, content = TRAIN.read_bytes().splitlines(True), b""
    for start in range(0, len(lines), 20):
        outputs.write_chunks(lines[start : start + 20], f"part.{suffix}")
        content += Path(f"part.{suffix}").read_bytes()
    assert_bit_flips_raise_or_leave_result_unchanged(content, lambda path: save_to_bytes(ngramlm.count(path)))


@pytest.mark.parametrize("name", ["m.nlm", "small.nlm", "m.nlm.zst", *(f"m.arpa.{suffix}" for suffix in COMPRESSORS)])
def test_bit_flips_in_model_file_never_change_perplexity(name):
    model = ngramlm.estimate(TRAIN)
    content = save_to_bytes(model.quantize(4) if "small" in name else model, name)
    assert_bit_flips_raise_or_leave_result_unchanged(content, lambda path: ngramlm.load(path).perplexity(TRAIN))


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
def test_reader_accepts_zero_padding_between_streams_and_rejects_trailing_text(compress):
    assert read_vocabulary(compress(b"a\n") + bytes(4) + compress(b"") + compress(b"b\n") + bytes(1 << 19)) == [
        "a",
        "b",
    ]
    with pytest.raises(ngramlm.InputError, match="truncated or corrupt"):
        read_vocabulary(compress(b"a\n") + b"b c d e f g h i j k l m\n")


def test_reader_accepts_zstd_skippable_frames():
    frames = [zstd.compress(line) for line in (b"a\n", b"b\n")]
    assert read_vocabulary(b"".join(struct.pack("<3I", 0x184D2A50, 4, len(frame)) + frame for frame in frames)) == [
        "a",
        "b",
    ]


@pytest.mark.parametrize("word", ["BZh", "BZh9", "BZhello"])
def test_text_with_bzip2_magic_prefix_is_read_uncompressed(word):
    assert read_vocabulary(f"{word}\n".encode()) == [word]


@pytest.mark.parametrize(
    "content",
    [*(compress(b"heat the oil\n") for compress in COMPRESSORS.values()), "heat the oil\n".encode("utf-32")],
    ids=[*COMPRESSORS, "utf-32"],
)
def test_detection_works_when_pipe_delivers_single_bytes(content, recipes):
    expected = run_cli("query", recipes, stdin="heat the oil\n")[0].encode()
    with subprocess.Popen(
        [*COMMAND, "query", recipes], bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        for i, delay_seconds in enumerate([0.5, 0.02, 0.02]):
            process.stdin.write(content[i : i + 1])
            time.sleep(delay_seconds)
        assert process.communicate(content[3:])[0] == expected


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_empty_output_is_valid_archive(suffix, recipes):
    ngramlm.load(recipes).filter(TEST, f"out.{suffix}", max_perplexity=1)
    library = {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd}[suffix]
    content = Path(f"out.{suffix}").read_bytes()
    assert content
    assert library.decompress(content) == b""


@pytest.mark.parametrize("name", ["m.bin", "m.trie", "m.nlm"])
def test_compressed_binary_model_decompresses_to_same_bytes(name):
    model = ngramlm.estimate(generate_zipf_lines(120, vocabulary=30))
    assert gzip.decompress(save_to_bytes(model, f"{name}.gz")) == save_to_bytes(model, name)
