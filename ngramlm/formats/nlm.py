"""The .nlm format: a model's arrays in a container that can be memory-mapped."""

from functools import partial
from typing import Any, BinaryIO

import numpy as np

from ngramlm.io import mapping
from ngramlm.io.files import InputFile
from ngramlm.model.backoff import BackoffModel
from ngramlm.model.base import ArrayModel, LanguageModel
from ngramlm.model.storage import ModelFile
from ngramlm.model.traits import ModelConfig
from ngramlm.model.tries import ArrayTrieModel, PackedTrieModel, TrieColumns, TrieModel, list_ngrams
from ngramlm.storage import container
from ngramlm.storage.container import Container
from ngramlm.storage.policy import StoragePolicy
from ngramlm.text.vocabulary import SPECIALS, Vocabulary
from ngramlm.trie.packing import PackedColumn
from ngramlm.trie.trie import MAX_ORDER
from ngramlm.util import threads
from ngramlm.util.errors import InputError, NgramError
from ngramlm.util.parameters import validate_options
from ngramlm.util.types import Array
lazy from ngramlm.neural.config import NetworkConfig
lazy from ngramlm.neural.model import NeuralModel

_INTEGER_DTYPES: dict[str, list[Any]] = {"keys": [np.uint32], "children": [np.uint32, np.int64]}


def write(model: LanguageModel, file: BinaryIO, jobs: int) -> None:
    if not isinstance(model, ArrayModel):
        kind = model.describe()["kind"]
        raise NgramError(f"{kind} exists only at scoring time; `ngramlm mix` makes a model that can be saved")
    model.vocabulary.require_word_strings(model.storage.file.name)
    if isinstance(model, BackoffModel) and not isinstance(model, TrieModel):
        model = list_ngrams(model, jobs)
    model.storage.verify(jobs)
    named_arrays = model.get_arrays()
    if tokenizer := model.traits.text.tokenizer:
        named_arrays["tokenizer"] = np.frombuffer(tokenizer.require_content(), np.uint8)
    # On disk, `find_nesting` uses the whole memory budget, so it cannot run concurrently with the write.
    metadata_jobs, is_packed = 1 if model.storage.workspace else jobs, isinstance(model, PackedTrieModel)
    with threads.run_in_background(partial(_build_metadata, model, jobs), metadata_jobs) as get_metadata:
        container.write_container(file, named_arrays, get_metadata, is_packed, model.storage.get_workspace(jobs))


def _build_metadata(model: ArrayModel, jobs: int) -> dict[str, Any]:
    metadata = {"traits": model.traits.to_dict(), "history": model.provenance}
    if not isinstance(model, TrieModel):
        assert isinstance(model, NeuralModel)
        return metadata | {"kind": "neural", "shape": model.config._asdict()}
    nested = model.nested
    if isinstance(model, ArrayTrieModel) and not all(nested):  # Stored nesting flags speed up scoring.
        nested = model.trie.find_nesting(model.storage.get_workspace(jobs))
    kind = "packed" if isinstance(model, PackedTrieModel) else "backoff"
    return metadata | {"kind": kind, "sizes": model.sizes, "nested": nested}


def read(file: InputFile, encoding: str | None, policy: StoragePolicy) -> ArrayModel:
    model = from_bytes(policy.read_content(file, _has_valid_checksums), file.label)
    stored = model.storage.file.container
    if isinstance(model, TrieModel) and stored and (workspace := policy.choose_disk_workspace(model.sizes)):
        stored.arrays.update({name: workspace.unmap(array) for name, array in stored.arrays.items()})
        return model.with_columns(workspace, workspace.unmap)
    return model


def _has_valid_checksums(mapped: mapping.MappedFile) -> bool:
    return not container.read_container(mapped, mapped.name).find_corrupt_arrays(1)


def from_bytes(content: bytes | mapping.MappedFile, name: str) -> ArrayModel:
    """Returns the model in `content`. Validates the dtypes and lengths of its arrays without reading their data."""
    stored = container.read_container(content, name)
    try:
        if (kind := stored.metadata["kind"]) not in _READERS_BY_KIND:
            raise ValueError(f"the model kind {kind!r} is not supported by this release")
        return _READERS_BY_KIND[kind](stored, ModelFile(name, len(content), stored))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(name, None, "the model file's directory is corrupt") from error
    except ValueError as error:
        raise InputError(name, None, str(error)) from error


def _read_neural_model(stored: Container, file: ModelFile) -> ArrayModel:
    names = [name for name in stored.arrays if name.startswith("weights.")]
    weights = {name.removeprefix("weights."): _read_array(stored, name, [np.float32]) for name in names}
    config = validate_options(NetworkConfig(**stored.metadata["shape"]))
    vocabulary, traits = _read_vocabulary(stored), _read_model_config(stored)
    return NeuralModel(vocabulary, config, weights, traits, dict(stored.metadata["history"]), file)


def _read_array(stored: Container, name: str, dtypes: list[Any], size: int | None = None) -> Array:
    array = stored.arrays[name]
    if array.dtype not in dtypes or size not in (None, len(array)):
        raise ValueError(f"corrupt model: array {name} has an invalid dtype ({array.dtype}) or length ({len(array)})")
    return array[:]


def _read_model_config(stored: Container) -> ModelConfig:
    traits = ModelConfig.from_dict(stored.metadata["traits"])
    if traits.text.tokenizer:
        traits.text.tokenizer.content = _read_array(stored, "tokenizer", [np.uint8]).tobytes()
    return traits


def _read_vocabulary(stored: Container) -> Vocabulary:
    offsets, buckets = (_read_array(stored, f"vocabulary.{name}", [np.uint32]) for name in ("offsets", "slots"))
    text = _read_array(stored, "vocabulary.text", [np.uint8])
    if not len(SPECIALS) < len(offsets) <= min(len(buckets), len(text)):
        raise ValueError(f"corrupt vocabulary: {len(offsets)} offsets, {len(buckets)} buckets and {len(text)} bytes")
    return Vocabulary(text, offsets, buckets)


def _read_trie_model(stored: Container, file: ModelFile) -> ArrayModel:
    metadata, is_packed = stored.metadata, stored.metadata["kind"] == "packed"
    vocabulary, sizes, nested = _read_vocabulary(stored), metadata["sizes"], [bool(flag) for flag in metadata["nested"]]
    if not (1 <= len(sizes) == len(nested) <= MAX_ORDER and sizes[0] == len(vocabulary)):
        raise ValueError(f"corrupt model: invalid n-gram counts {sizes} for a vocabulary of size {len(vocabulary)}")
    if is_packed and nested != sorted(nested, reverse=True):
        raise ValueError(f"corrupt model: a nested level follows one that is not nested (nested={nested})")

    def read_column(order: int, kind: str) -> Any:
        name, size, slope = f"{order}.{kind}", sizes[order - 1], 0
        if kind == "children":  # There is a final end offset, and offsets grow by about 1 per node.
            size, slope = size + 1, 1
        if name == "1.keys":
            return np.arange(size, dtype=np.uint32)
        if name in stored.arrays or not is_packed:
            return _read_array(stored, name, _INTEGER_DTYPES.get(kind, [np.float32]), size)
        table = _read_array(stored, f"{name}.table", [np.int32, np.int64] if kind in _INTEGER_DTYPES else [np.float32])
        return PackedColumn.from_arrays(size, _read_array(stored, f"{name}.bits", [np.uint32]), table, slope)

    orders = range(1, len(sizes) + 1)
    keys, log_probs = ([read_column(order, kind) for order in orders] for kind in ("keys", "log_probs"))
    children, backoffs = ([read_column(order, kind) for order in orders[:-1]] for kind in ("children", "backoffs"))
    traits, provenance = _read_model_config(stored), dict(metadata["history"])
    model_class = PackedTrieModel if is_packed else ArrayTrieModel
    return model_class(vocabulary, TrieColumns(keys, children, log_probs, backoffs), nested, traits, provenance, file)


_READERS_BY_KIND = {"backoff": _read_trie_model, "packed": _read_trie_model, "neural": _read_neural_model}
