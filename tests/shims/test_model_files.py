"""The ARPA dialects of KenLM and SRILM."""

import gzip

import pytest

from ngramlm.shims.main import invoke
from ngramlm.shims.model_files import read_peer_model, write_kenlm_arpa, write_srilm_arpa

HEADER = b"\\data\\\nngram 1=4\nngram 2=2\n\n\\1-grams:\n"
BIGRAMS = b"\n\\2-grams:\n-0.250000\t<s> caf\xe9\n-99\tcaf\xe9 </s>\n\n\\end\\\n"
KENLM_UNIGRAMS = b"-1.000000\t<unk>\t0\n0\t<s>\t-0.500000\n-0.500000\t</s>\t0\n-0.750000\tcaf\xe9\t0\n"
SRILM_UNIGRAMS = b"-1.000000\t<unk>\n-99\t<s>\t-0.500000\n-0.500000\t</s>\n-0.750000\tcaf\xe9\t0\n"


def test_kenlm_dialect_has_all_backoffs_and_is_never_compressed(tmp_path, recwarn):
    (tmp_path / "in").write_bytes(b'# ngramlm {"lowercase": true}\n' + HEADER + SRILM_UNIGRAMS + BIGRAMS)
    write_kenlm_arpa(read_peer_model(tmp_path / "in", 1), tmp_path / "out.nlm.gz", 1, preamble=b"# comment\n")
    assert (tmp_path / "out.nlm.gz").read_bytes() == b"# comment\n" + HEADER + KENLM_UNIGRAMS + BIGRAMS
    assert not recwarn


def test_srilm_dialect_has_backoffs_only_for_contexts_and_is_compressed_by_suffix(tmp_path):
    (tmp_path / "in").write_bytes(HEADER + KENLM_UNIGRAMS + BIGRAMS)
    write_srilm_arpa(read_peer_model(tmp_path / "in", 1), tmp_path / "out.bin.gz", 1)
    assert gzip.decompress((tmp_path / "out.bin.gz").read_bytes()) == b"\n" + HEADER + SRILM_UNIGRAMS + BIGRAMS


def test_srilm_dialect_keeps_backoff_of_leaf_that_affects_scores(tmp_path):
    (tmp_path / "in").write_bytes(HEADER + KENLM_UNIGRAMS.replace(b"<unk>\t0", b"<unk>\t-0.5") + BIGRAMS)
    write_srilm_arpa(read_peer_model(tmp_path / "in", 1), tmp_path / "out", 1)
    assert b"<unk>\t-0.500000\n" in (tmp_path / "out").read_bytes()


@pytest.mark.parametrize("declared_count", [b"0", b"1", b"7"])
def test_ngram_corrects_header_count_that_build_binary_rejects(tmp_path, declared_count):
    (tmp_path / "in").write_bytes(HEADER.replace(b"2=2", b"2=" + declared_count) + SRILM_UNIGRAMS + BIGRAMS)
    assert invoke("ngram", ["-lm", "in", "-write-lm", "out"]) == 0
    assert (tmp_path / "out").read_bytes() == b"\n" + HEADER + SRILM_UNIGRAMS + BIGRAMS
    assert invoke("build_binary", ["in", "out.bin"]) == 1
