"""The choice of the field that error messages advise."""

import pytest

from ngramlm.readers.text_field import choose_text_field

AUDIO_PATH = "/data/corpus/train/speaker/utterance.wav"


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([{"audio": AUDIO_PATH, "text": "yes"}], "text"),
        ([{"audio": "recording.flac", "text": "yes"}], "text"),
        ([{"client": "0a1b" * 32, "text": "我有3个苹果"}], "text"),
        ([{"id": "c0", "supervisions": [{"id": AUDIO_PATH, "text": "a cat"}]}], "supervisions.0.text"),
        ([{"url": "https://example.org/a/long/path", "body": {"tokens": ["a", "cat"]}}], "body.tokens"),
        ([{"id": "7", "input_ids": [5, 90, 17]}], "input_ids"),
        ([{"accent": "United States English", "text": f"the {animal} sat"} for animal in ("cat", "dog")], "text"),
        ([{"title": "A cat", "text": None}, {"title": "", "text": "the cat sat down"}], "text"),
        ([{"duration": 1.5}], None),
        ([], None),
    ],
)
def test_choose_text_field_prefers_prose(records, expected):
    assert choose_text_field(records) == expected
