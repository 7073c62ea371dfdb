"""The properties that every model file records."""

from typing import Any, NamedTuple

from ngramlm.text.vocabulary import UNK
from ngramlm.tokenization.options import STORED_KEYS, TextOptions


class ModelConfig(NamedTuple):
    """The options that affect how a model must be queried. Every model file records them."""

    text: TextOptions = TextOptions()
    closed_vocabulary: bool = False
    normalized: bool = True
    vocab_pad: int = 0  # The vocabulary size assumed in estimation, if the actual size is smaller.

    @property
    def first_word_id(self) -> int:
        """The lowest id that the model lists. A closed vocabulary reserves an id for `<unk>`, but does not list it."""
        return UNK + 1 if self.closed_vocabulary else UNK

    def to_dict(self) -> dict[str, Any]:
        """Returns the options that differ from their defaults."""
        changed = {key: value for key, value in self._asdict().items() if value != self._field_defaults[key]}
        changed.pop("text", None)
        return self.text.to_dict() | changed

    @classmethod
    def from_dict(cls, options: dict[str, Any]) -> ModelConfig:
        """Parses stored options. Raises ValueError for an unsupported one, as ignoring it would give wrong scores."""
        defaults = STORED_KEYS | cls._field_defaults
        for key, value in options.items():
            if key not in defaults or type(value) is not type(defaults[key]):
                raise ValueError(f"the option {key!r} is unknown, or {value!r} is invalid; a newer ngramlm may read it")
        text = TextOptions.from_dict({key: value for key, value in options.items() if key in STORED_KEYS})
        return cls(text, **{key: value for key, value in options.items() if key in cls._fields})
