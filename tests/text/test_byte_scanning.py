"""The whitespace splitting and UTF-8 validation kernels, compared with Python's built-ins."""

import codecs
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ngramlm.text import _fields, fields

EDGE_BYTES = bytes.fromhex("00 41 7f 80 8f 90 9f a0 bb bf c0 c1 c2 df e0 e1 ec ed ee ef f0 f1 f4 f5 ff")


@given(st.text(" \t\n\r\v\f\x01\x1f!a\u00a0\u2003é", max_size=200))
def test_split_matches_bytes_split(text):
    spans = fields.split(text.encode() + b"\n")
    assert [spans.get_bytes(index) for index in spans.lengths.nonzero()[0]] == text.encode().split()


@pytest.mark.parametrize("padding", [0, 1, 236, 237, 238, 239, 240])
def test_utf8_validation_matches_python_decoder(padding):
    rng = random.Random(padding)
    characters = [
        chr(code_point).encode() for code_point in (0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFEFF, 0x10000, 0x10FFFF)
    ]
    for _ in range(5000):
        word = bytearray(b"".join(rng.choices(characters, k=rng.randint(1, 2))))
        index = rng.randrange(len(word))
        word[index : index + rng.randint(0, 2)] = rng.choices(EDGE_BYTES, k=rng.randint(0, 2))
        text = b"a" * padding + word + b"b" * rng.choice([0, 300]) + b"\n"
        is_clean = text.decode(errors="ignore").encode() == text and b"\0" not in text and codecs.BOM_UTF8 not in text
        assert _fields.inspect_lines(text) == (1, is_clean), word
