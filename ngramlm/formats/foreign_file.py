"""The details of an ARPA or KenLM file that a model discards, but that KenLM's programs expose."""

from ngramlm.model.storage import ModelFile
from ngramlm.util.types import Array


class ForeignModelFile(ModelFile):
    """An ARPA or KenLM file.

    Attributes:
        word_ids: KenLM's id of each word, indexed by model id. It is 0 for the OOV token and for an unlisted marker.
        bos_log_prob: The stored log probability of `<s>`, which is -inf in the model.
        unk: The OOV token in KenLM, which takes the later unigram if an ARPA file lists both `<unk>` and `<UNK>`.
    """

    def __init__(self, name: str, size: int | None, word_ids: Array, bos_log_prob: float, unk: str = "<unk>") -> None:
        super().__init__(name, size)
        self.word_ids, self.bos_log_prob, self.unk = word_ids, bos_log_prob, unk
