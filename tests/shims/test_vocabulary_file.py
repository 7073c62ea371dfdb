"""Tests of the word list that `-write-vocab` writes."""

import pytest

from ngramlm.shims.vocabulary_file import write_vocabulary
from ngramlm.text import fields
from ngramlm.text.vocabulary import Vocabulary


@pytest.mark.parametrize(
    ("unk", "words", "expected"),
    [
        (None, [], "-pau- </s> <s> <unk>"),  # The published output of `ngram-count -write-vocab -`.
        ("[oov]", ["é", "b", "-pau-", "'s", "B"], "'s -pau- </s> <s> B [oov] b é"),
    ],
)
def test_write_vocabulary_sorts_words_and_special_tokens_by_bytes(tmp_path, unk, words, expected):
    vocabulary = Vocabulary.from_special_tokens(unk)
    vocabulary.add(fields.from_words(words))
    write_vocabulary(vocabulary, tmp_path / "vocab")
    assert (tmp_path / "vocab").read_bytes() == f"{expected} ".replace(" ", "\n").encode()
