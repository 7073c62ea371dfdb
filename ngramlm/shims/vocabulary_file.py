"""Writes the word list of SRILM's `-write-vocab`."""

from ngramlm.io import outputs
from ngramlm.text.vocabulary import PAUSE, Vocabulary
from ngramlm.util.types import Path


def write_vocabulary(vocabulary: Vocabulary, path: Path) -> None:
    """Writes one word per line in byte order, including the special tokens and SRILM's pause token."""
    words = vocabulary.get_spans().join(b"\n").text.tobytes().split(b"\n")[:-1]
    outputs.write_chunks([b"\n".join([*sorted({*words, PAUSE.encode()}), b""])], path)
