"""Model options stored in the padding bytes of a KenLM header."""

import itertools
import random

import pytest
from helpers import ROOT, TRAIN, load_from_bytes, save_to_bytes

import ngramlm

PADDING_OFFSETS = [89, 90, 91, 101, 102, 103]


@pytest.mark.parametrize("file_name", ["m.bin", "m.trie"])
@pytest.mark.parametrize(
    "options",
    [
        {"lowercase": True},
        {"uppercase": True},
        {"uppercase": True, "language": "tr"},
        {"bos": False, "normalize": "nfkc"},
        {"eos": False, "normalize": "ccnet"},
        {"raw": True, "language": "de", "lowercase": True},
        {"raw": True, "language": "pam", "normalize": "nfc"},
        {"chars": True},
        {"chars": True, "space": "\u2581"},
        {"chars": True, "space": ""},
        {"smoothing": "stupid-backoff"},
    ],
    ids=str,
)
def test_options_round_trip_through_kenlm_file(file_name, options):
    model = ngramlm.estimate(TRAIN, **options)
    reloaded = load_from_bytes(save_to_bytes(model, file_name))
    lines = [line if "smoothing" in options else line.title() for line in TRAIN.read_text().splitlines()]
    assert reloaded.scores(lines).log10_prob == pytest.approx(model.scores(lines).log10_prob, abs=1e-4)
    assert (reloaded.info()["text"], reloaded.info()["normalized"]) == (
        model.info()["text"],
        model.info()["normalized"],
    )


def test_options_change_only_padding_bytes():
    arpa = save_to_bytes(ngramlm.estimate(TRAIN))
    default_bytes, lowercase_bytes = (
        save_to_bytes(load_from_bytes(arpa, lowercase=flag), "m.trie") for flag in (False, True)
    )
    changed_offsets = [
        offset for offset, pair in enumerate(zip(default_bytes, lowercase_bytes, strict=True)) if pair[0] != pair[1]
    ]
    assert changed_offsets
    assert set(changed_offsets) <= set(PADDING_OFFSETS)


@pytest.mark.parametrize("file_names", [["m.bin"], ["m.trie", "m.arpa", "m.nlm", "m.trie"]])
def test_option_too_large_for_padding_is_required_at_load(file_names):
    options = {"chars": True, "space": "<sp>"}
    model = reloaded = ngramlm.estimate(TRAIN, lowercase=True, **options)
    for file_name in file_names:
        reloaded = load_from_bytes(content := save_to_bytes(reloaded, file_name))
    with pytest.raises(ngramlm.NgramError, match="made with `space`"):
        reloaded.score("Heat the")
    with pytest.raises(ngramlm.NgramError, match="another `space`"):
        load_from_bytes(content, chars=True, space="<blank>")
    expected = pytest.approx(model.score("Heat the"), abs=1e-4)
    assert load_from_bytes(content, **options).score("Heat the") == expected
    assert reloaded.score("h e a t <sp> t h e", pretokenized=True) == expected


def test_reader_ignores_padding_bytes():
    content = bytearray((ROOT / "tests/data/kenlm/trie.bin").read_bytes())
    rng = random.Random(0)
    for padding in itertools.chain([b"\xff" * 6, b"\x01" * 6], (rng.randbytes(6) for _ in range(8))):
        for offset, byte in zip(PADDING_OFFSETS, padding, strict=True):
            content[offset] = byte
        assert load_from_bytes(bytes(content)).info()["text"] == {}
