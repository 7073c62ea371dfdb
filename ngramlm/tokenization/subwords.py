"""Adapters for SentencePiece and Hugging Face subword tokenizers."""

import re
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple
lazy import hashlib
lazy import json

from ngramlm.io import files
from ngramlm.text.vocabulary import MARKERS
from ngramlm.util import extras
from ngramlm.util.errors import InputError, NgramError
from ngramlm.util.types import Array, Path

WORD_START_PREFIXES = ("\u0120", "\u2581")  # How GPT-2 and SentencePiece mark a leading space.
_RESERVED = {*MARKERS, "<UNK>"}
_ADDED_UNK = "\0<unk>"  # Input never contains NUL, so it cannot match this piece.
# The word boundary marks of SentencePiece, byte-level BPE, WordPiece and suffix BPE.
_BOUNDARY_MARK = re.compile("[\u2581\u0120]|^##|</w>$")


class _Backend(NamedTuple):
    pieces: list[str | None]  # By id; None for the unknown piece.
    size: int  # The piece count of the file. An added unknown piece may follow.
    unk_id: int | None  # The id of the file's unknown piece, if it has one.
    encode: Callable[[list[str]], list[list[int]]]
    decode: Callable[[list[list[int]]], list[str]]
    encode_as_strings: Callable[[list[str]], list[list[str]]] | None = None  # Keeps the text of unknown pieces.


class Tokenizer:
    """A tokenizer, identified by its file's SHA-256. An ARPA or counts file stores only that, so `content` is None."""

    def __init__(self, digest: str, content: bytes | None = None, name: str = "the stored tokenizer") -> None:
        self.digest = digest
        self.content = content
        self.name = name

    @classmethod
    def read(cls, path: Path) -> Tokenizer:
        name = files.get_display_name(path)
        with files.open_input(path) as file, files.wrap_read_errors(name):
            content = file.read()
        return cls(hashlib.sha256(content).hexdigest(), content, name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tokenizer) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, (self.digest, self.content, self.name)

    def require_content(self) -> bytes:
        if self.content is None:
            raise NgramError(f"the tokenizer file with the SHA-256 {self.digest} is required; give `tokenizer`")
        return self.content

    @cached_property
    def word_strings(self) -> list[str]:
        """Each piece as a vocabulary word, which has no whitespace and is never a sentence marker."""
        return list(map(escape_piece, self._backend.pieces))

    @property
    def size(self) -> int:
        return self._backend.size

    @property
    def unk_id(self) -> int | None:
        return self._backend.unk_id

    @cached_property
    def words_by_id(self) -> list[str]:
        """Like `word_strings`, but with the sentence markers, which a dataset's token ids may include."""
        pieces = ((piece or "").removeprefix("\0") for piece in self._backend.pieces)
        return [piece if piece in MARKERS else word for piece, word in zip(pieces, self.word_strings, strict=True)]

    @cached_property
    def unknown_ids(self) -> list[int]:
        return [i for i, piece in enumerate(self._backend.pieces) if piece is None]

    @cached_property
    def recoverable_unk_id(self) -> int:
        """The unknown piece's id if the backend supports `recover_unknown_text`, and otherwise -1."""
        return self.unknown_ids[0] if self._backend.encode_as_strings else -1

    def recover_unknown_text(self, lines: list[str], indexes: Array) -> list[str]:
        """Returns the original text of the unknown pieces at `indexes` in the concatenated pieces of `lines`."""
        assert self._backend.encode_as_strings
        pieces = [*line for line in self._backend.encode_as_strings(lines)]
        oov_pieces = [pieces[index] for index in indexes.tolist()]
        return list(map(cache(escape_piece), oov_pieces))

    def encode(self, lines: list[str]) -> list[list[int]]:
        backend = self._backend
        try:
            return backend.encode(lines)
        except Exception as error:  # Both libraries raise generic exceptions.
            raise InputError(self.name, None, f"it cannot encode this text: {error}") from error

    def count_unencodable_characters(self, words: list[str]) -> list[int]:
        """Returns for each word how many characters its unknown pieces replace: those that no other piece covers."""
        counts = []
        for word, ids in zip(words, self.encode(words), strict=True):
            pieces = [self._backend.pieces[piece_id] for piece_id in ids]
            if count := pieces.count(None):
                covered_count = sum(len(_BOUNDARY_MARK.sub("", piece)) for piece in pieces if piece)
                count = min(max(len(word) - covered_count, count), len(word))
            counts.append(count)
        return counts

    def decode(self, lines: list[str]) -> list[str]:
        """Converts lines of space-separated pieces to text."""
        ids = self._ids_by_word
        decoded = self._backend.decode([[ids[word] for word in line.split(" ") if word in ids] for line in lines])
        return [re.sub("[\r\n]", " ", line) for line in decoded]

    @cached_property
    def _ids_by_word(self) -> dict[str, int]:
        ids = {word: i for i, word in enumerate(self.word_strings) if word != "<unk>"}
        if self.unknown_ids:
            ids["<unk>"] = self.unknown_ids[0]
        return ids

    @cached_property
    def _backend(self) -> _Backend:
        content = self.require_content()
        is_json = re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', content)
        module = extras.require("tokenizers" if is_json else "sentencepiece", "subwords")
        try:
            return (_load_huggingface if is_json else _load_sentencepiece)(module, content)
        except Exception as error:
            cause = "neither a tokenizer.json nor a SentencePiece model"
            if is_json:
                cause = f"tokenizers {module.__version__} cannot read it"
            raise InputError(self.name, None, f"{cause}: {error}") from error


def escape_piece(piece: str | None) -> str:
    """Returns `piece` as one ordinary token, with whitespace escaped as in <0x20>."""
    if not piece or piece in _RESERVED:
        return "<unk>"
    return re.sub(r"[\0\t-\r ]", lambda match: f"<0x{ord(match[0]):02X}>", piece)


def _load_huggingface(tokenizers: Any, content: bytes) -> _Backend:
    def load_tokenizer() -> Any:
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(config))
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # Required by version 1.

    config = json.loads(content.decode("utf-8-sig"))
    model = config["model"]
    # A file made for a neural model may truncate or pad every line to one length, or add tokens around it.
    config |= {"truncation": None, "padding": None, "post_processor": None}
    model.pop("dropout", None)  # The only kind of sampling that the file format can enable.
    _disable_marker_pieces(config)
    if "merges" in model and not model.get("unk_token"):  # Such a BPE would silently drop unencodable text.
        # The library numbers added tokens from the vocabulary size, so their ids are pinned before that size changes.
        if any(token["content"] not in model["vocab"] for token in config["added_tokens"]):
            model["vocab"] |= load_tokenizer().get_vocab()
        model["unk_token"] = _ADDED_UNK
        model["vocab"][_ADDED_UNK] = max(model["vocab"].values(), default=-1) + 1
    tokenizer = load_tokenizer()
    pieces = [tokenizer.id_to_token(i) for i in range(max(tokenizer.get_vocab().values()) + 1)]
    unk_id = tokenizer.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")
    if unk_id is not None:
        pieces[unk_id] = None
    is_unk_added = model.get("unk_token") == _ADDED_UNK
    return _Backend(
        pieces,
        len(pieces) - 1 if is_unk_added else len(pieces),
        None if is_unk_added else unk_id,
        lambda lines: [line.ids for line in tokenizer.encode_batch(lines, add_special_tokens=False)],
        lambda lines: [tokenizer.decode(line, skip_special_tokens=False) for line in lines],
    )


def _disable_marker_pieces(config: dict[str, Any]) -> None:
    """Edits a tokenizer.json so that a sentence marker inside a line is ordinary characters. No id changes."""
    model = config["model"]
    vocabulary = dict(model.get("vocab", ()))
    # An added token outside the model's vocabulary takes the next free id, so removing it would shift later ids.
    config["added_tokens"] = [
        token | {"content": f"\0{token['content']}", "normalized": False} if token["content"] in MARKERS else token
        for token in config.get("added_tokens", ())
        if not (token["content"] in MARKERS and token["content"] in vocabulary)
    ]
    if isinstance(model.get("vocab"), list):
        model["vocab"] = [[f"\0{piece}" if piece in MARKERS else piece, score] for piece, score in model["vocab"]]


def _load_sentencepiece(sentencepiece: Any, content: bytes) -> _Backend:
    processor = sentencepiece.SentencePieceProcessor(model_proto=content or b"?")
    return _Backend(
        [None if processor.is_unknown(i) else processor.id_to_piece(i) for i in range(len(processor))],
        len(processor),
        processor.unk_id(),
        lambda lines: processor.encode(lines, num_threads=1),
        lambda lines: [processor.decode(line) if line else "" for line in lines],
        lambda lines: processor.encode(lines, out_type=str, num_threads=1),
    )
