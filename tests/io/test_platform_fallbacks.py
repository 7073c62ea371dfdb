"""File access where system calls are missing or behave differently from Linux."""

import gzip
import io
import mmap
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ngramlm
from ngramlm.io import files
from ngramlm.io.mapping import MappedFile
from ngramlm.storage import memory


@pytest.fixture
def mapped_file():
    """Returns a mapped file that contains the int64 values 0 to 99,999."""
    np.arange(100_000, dtype=np.int64).tofile("values")
    with open("values", "rb") as file:
        return MappedFile.from_descriptor(file.fileno(), "values", None)


def test_threads_read_mapped_file_without_preadv(mapped_file, monkeypatch):
    monkeypatch.delattr(os, "preadv", raising=False)

    def read_values(start):
        values = np.empty(100, np.int64)
        mapped_file.read_into(values, 8 * start)
        return values

    with ThreadPoolExecutor(4) as pool:
        chunks = list(pool.map(read_values, range(0, 100_000, 100)))
    assert np.array_equal(np.concatenate(chunks), np.arange(100_000))
    with pytest.raises(ngramlm.InputError, match="changed"):
        read_values(99_950)


def test_mapped_file_is_readable_without_madvise_constants(mapped_file, monkeypatch):
    for name in ("MADV_DONTNEED", "MADV_HUGEPAGE"):
        monkeypatch.delattr(mmap, name, raising=False)
    values = np.frombuffer(mapped_file, np.int64)
    mapped_file.prefer_huge_pages()
    mapped_file.release()
    memory.release_pages(values[1000:])
    assert np.array_equal(values, np.arange(100_000))


@pytest.mark.parametrize("encode", [bytes, gzip.compress])
def test_pipe_that_reports_seekable_is_read_as_stream(encode, monkeypatch):
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, encode(b"a b\n"))
    os.close(write_descriptor)

    class WindowsPipe(io.FileIO):
        def __init__(self, _):
            super().__init__(read_descriptor)

        def seekable(self):
            return True

    monkeypatch.setattr(io, "FileIO", WindowsPipe)
    with files.open_input("pipe") as file:
        assert not file.is_mappable
        assert file.read() == b"a b\n"
        assert file.position() == len(encode(b"a b\n"))
