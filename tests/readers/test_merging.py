"""Small files that share a block."""

from pathlib import Path

import pytest
from helpers import save_to_bytes

import ngramlm
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.readers.record_reader import read_records


def write_files(*contents):
    Path("in").mkdir()
    for index, content in enumerate(contents):
        Path("in", str(index)).write_bytes(content)
    return sorted(Path("in").iterdir())


def test_small_files_share_block_up_to_block_size(monkeypatch):
    monkeypatch.setattr("ngramlm.readers.block_reader.BLOCK_SIZE", 16)
    write_files(*[b"a b"] * 6)
    assert list(map(len, read_records("in", ReaderConfig(merges_files=True)))) == [4, 2]


def test_merged_files_give_results_of_separate_files():
    paths = write_files(b"a b\n\nb", b"", b"c a\r\n", b"a\rb\r", b"b\ra\n", b"\xef\xbb\xbfc\n", b"b\n")
    model = ngramlm.estimate("in")
    assert save_to_bytes(model) == save_to_bytes(ngramlm.estimate(iter(paths)))
    for scoring_model in (model, model.with_cache(10)):
        expected = [score for path in paths for score in scoring_model.scores(path).log10_prob]
        assert list(scoring_model.scores("in").log10_prob) == expected
    model.filter("in", "merged", keep=4, annotate="p")
    model.filter("in", output_dir="out", keep=4, annotate="p")
    assert Path("merged").read_bytes() == b"".join(Path("out", path.name).read_bytes() for path in paths)


@pytest.mark.parametrize("options", [{}, {"raw": True}, {"lowercase": True}])
def test_first_error_names_original_file_and_line(options):
    write_files(b"a\nb\n", b"a\r\n\r\nb <s> c\r\n", b"\xff\n")
    with pytest.raises(ngramlm.InputError) as error:
        ngramlm.count("in", **options)
    assert (Path(error.value.name), error.value.line) == (Path("in/1"), 3)
