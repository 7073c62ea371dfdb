"""Word id lookup in the vocabulary hash table."""

import random

import numpy as np
import pytest

from ngramlm.text import fields
from ngramlm.text.fields import TokenSpans
from ngramlm.text.vocabulary import BOS, EOS, MISSING, SPECIALS, Vocabulary


def generate_similar_words(word_count):
    """Returns words of 1 to 40 bytes, many of which differ only in their length or in their last bytes."""
    rng = random.Random(word_count)
    words = ("a" * rng.randint(0, 33) + "".join(rng.choices("abé", k=rng.randint(1, 4))) for _ in range(word_count))
    return list(dict.fromkeys(words))


@pytest.mark.parametrize("word_count", [2, 30, 5000])
def test_lookup_matches_dict(word_count):
    words = generate_similar_words(word_count)
    vocabulary_words = [*SPECIALS, *words[::2]]
    expected = {word: word_id for word_id, word in enumerate(vocabulary_words)}
    word_ids = Vocabulary.from_distinct(fields.from_words(vocabulary_words)).find(fields.from_words(words))
    assert word_ids.tolist() == [expected.get(word, MISSING) for word in words]


def test_lookup_of_empty_span_returns_start_as_special_token_id():
    vocabulary = Vocabulary.from_distinct(fields.from_words([*SPECIALS, "known"]))
    spans = TokenSpans(b"known other ", np.array([BOS, 0, 6, EOS] * 300), np.array([0, 5, 5, 0] * 300, np.uint32))
    assert vocabulary.find(spans).tolist() == [BOS, 3, MISSING, EOS] * 300


@pytest.mark.parametrize("corrupt_array", ["offsets", "slots"])
@pytest.mark.parametrize("upper_bound", [100, MISSING])
def test_corrupt_hash_table_returns_no_out_of_range_id(corrupt_array, upper_bound):
    words = fields.from_words([*SPECIALS, *generate_similar_words(2000)])
    table = Vocabulary.from_distinct(words).table
    arrays = {"text": table.text, "offsets": table.offsets, "slots": table.slots}
    arrays[corrupt_array] = np.random.default_rng(0).integers(0, upper_bound, len(arrays[corrupt_array]), np.uint32)
    word_ids = Vocabulary(**arrays).find(words)
    assert ((word_ids < table.size) | (word_ids == MISSING)).all()
