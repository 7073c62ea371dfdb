"""How a model was quantized, as its provenance records it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ngramlm.model.base import ArrayModel, LanguageModel


class QuantizationRecord(NamedTuple):
    """Quantization settings and errors. Stored as a list to keep tiny models small, so the field order is fixed."""

    method: str
    levels: int
    backoff_levels: int
    log_prob_rms_errors: Sequence[float]
    backoff_rms_errors: Sequence[float]
    sum_error: float | None  # KenLM's files record no errors.

    @classmethod
    def from_provenance(cls, provenance: Mapping[str, Any]) -> QuantizationRecord:
        return cls(*provenance["quantization"])

    def to_provenance(self) -> dict[str, Any]:
        return {"quantization": list(self)}


def is_quantized(model: LanguageModel) -> bool:
    return isinstance(model, ArrayModel) and "quantization" in model.provenance
