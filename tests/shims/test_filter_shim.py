"""The filter shim."""

from pathlib import Path

import pytest
from kenlm_shim_helpers import run_shim, write_arpa

UNIGRAMS = ["-2 <unk>", "-99 <s> -0.5", "-1 </s>", "-0.75 a -0.25", "-1.5 \xe9 -1", "-3 <noise>", "-3 <b", "-3 b>"]
BIGRAMS = ["-0.5 <s>_a", "-0.25 a_\xe9", "-0.125 a_<b", "-1.25 b>_a", "-2.5 <noise>_</s>"]
EXPECTED = b"""
\\data\\
ngram 1=6
ngram 2=3

\\1-grams:
-2.000000\t<unk>\t0
-99.000000\t<s>\t-0.500000
-1.000000\t</s>\t0
-0.750000\ta\t-0.250000
-1.500000\t\xe9\t-1.000000
-3.000000\t<noise>\t0

\\2-grams:
-0.500000\t<s> a
-0.250000\ta \xe9
-2.500000\t<noise> </s>

\\end\\
"""


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [("single model:m.arpa", "words"), ("single m.arpa", "words"), ("arpa single threads:2 vocab:words", "m.arpa")],
)
def test_listed_words_and_tags_are_kept_with_their_values(capfdbinary, arguments, stdin):
    write_arpa(UNIGRAMS + BIGRAMS)
    Path("words").write_bytes(b"a\v\xe9\r\nunused")
    assert run_shim(capfdbinary, f"filter {arguments} out.gz", Path(stdin).read_bytes()) == b""
    assert Path("out.gz").read_bytes() == EXPECTED


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("union model:m.arpa", "does not implement the mode union"),
        ("single context model:m.arpa", "does not implement the mode context"),
        ("singel model:m.arpa", "unknown mode 'singel'"),
        ("arpa model:m.arpa", "the mode single is missing"),
        ("single model:-", "must name a file"),
    ],
)
def test_unsupported_arguments_are_rejected(capfdbinary, arguments, message):
    assert message in run_shim(capfdbinary, f"filter {arguments} out", status=2)
