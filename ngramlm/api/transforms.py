"""Argument validation and setup for `Model.quantize` and `Model.prune`."""

from ngramlm.corpus.word_lists import read_word_list
from ngramlm.formats.registry import FormatName
from ngramlm.model.base import ArrayModel, LanguageModel
from ngramlm.model.normalization import renormalize
from ngramlm.model.quantization import QuantizationRecord, is_quantized
from ngramlm.model.tries import ArrayTrieModel, PackedTrieModel, list_ngrams
from ngramlm.readers.block_reader import ReaderConfig, ReadOptions
from ngramlm.readers.sources import Source
from ngramlm.storage.policy import StoragePolicy
from ngramlm.transform import closure, rescaling
from ngramlm.transform.pruning import prune
from ngramlm.transform.quantization import codebooks
from ngramlm.transform.quantization.quantize import QuantizationConfig, quantize_trie
from ngramlm.util.errors import UsageError


def build_quantization_config(
    bits: int | None, levels: int | None, backoff_bits: int | None, method: str, to: FormatName | None
) -> QuantizationConfig:
    if bits is not None and levels is not None:
        raise UsageError("specify `bits` or `levels`, not both")
    levels = levels or 2 ** (bits or 8)
    backoff_levels = 2**backoff_bits if backoff_bits else levels
    return QuantizationConfig(method, levels, backoff_levels, to in ("kenlm-probing", "kenlm-trie"))


def is_already_quantized(model: LanguageModel, config: QuantizationConfig) -> bool:
    """Returns whether the model already has few enough levels; reserving KenLM's entries would round it twice."""
    if not (config.for_kenlm and isinstance(model, ArrayModel) and is_quantized(model)):
        return False
    record = QuantizationRecord.from_provenance(model.provenance)
    return record.levels <= config.levels and record.backoff_levels <= config.backoff_levels


def quantize_model(
    model: LanguageModel, config: QuantizationConfig, policy: StoragePolicy, jobs: int, consume: bool
) -> PackedTrieModel:
    unpacked = list_ngrams(model, jobs)
    max_distinct = codebooks.get_max_distinct(max(config.levels, config.backoff_levels))
    policy.require_memory([unpacked.sizes[0], min(max_distinct, max(unpacked.sizes))], "codebooks of this size")
    jobs = policy.limit_jobs(jobs)
    may_consume = consume or unpacked is not model
    if config.for_kenlm:
        original, unpacked = unpacked, closure.add_missing_suffixes(unpacked, jobs)
        if may_consume:  # The copy shares these columns, which could otherwise not be freed.
            original.log_probs.clear()
            original.backoffs.clear()
    return quantize_trie(unpacked, config, jobs, may_consume)


def prune_model(
    source: LanguageModel,
    threshold: float | None,
    size: int | None,
    order: int | None,
    vocab: Source | None,
    vocab_size: int | None,
    method: str,
    encoding: str | None,
    jobs: int,
) -> ArrayTrieModel:
    if threshold is not None and size is not None:
        raise UsageError("specify `threshold` or `size`, not both")
    has_limit = any(limit is not None for limit in (threshold, size, order))
    if not has_limit and vocab is None and vocab_size is None:
        raise UsageError("specify at least one of `threshold`, `size`, `order`, `vocab` and `vocab_size`")
    model = list_ngrams(source, jobs)
    if rescaling.warn_if_rescaled(model, "the model", "pruning") and method == "stolcke":
        model = renormalize(model, jobs)
    if vocab is not None or vocab_size is not None:
        reader_config = ReaderConfig(ReadOptions(encoding=encoding))
        word_list = None if vocab is None else read_word_list(vocab, model.traits.text, reader_config)
        model = prune.prune_to_vocabulary(model, word_list, vocab_size, jobs)
        del word_list
    if has_limit:
        model = prune.prune_to_limits(model, order, size, threshold, method, jobs)
    return model
