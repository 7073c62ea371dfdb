"""Reads and writes KenLM's trie layout. A child extends its n-gram to the left, and word ids are in hash order."""

from typing import BinaryIO

import numpy as np

from ngramlm.formats.foreign_file import ForeignModelFile
from ngramlm.formats.kenlm import words, writing
from ngramlm.formats.kenlm.header import QUANTIZED_SPLIT_TRIE, QUANTIZED_TRIE, SPLIT_TRIE, TRIE, ByteCursor, KenlmHeader
from ngramlm.formats.kenlm.records import RecordLayout, SplitPointers
from ngramlm.formats.kenlm.values import CodebookCodec, FloatCodec
from ngramlm.model.base import LanguageModel
from ngramlm.model.quantization import QuantizationRecord, is_quantized
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.storage import arrays, memory
from ngramlm.storage.arrays import Column
from ngramlm.storage.policy import StoragePolicy
from ngramlm.storage.workspace import Workspace
from ngramlm.text.vocabulary import UNK
from ngramlm.trie.builder import are_siblings_sorted
from ngramlm.trie.reversing import MissingSuffixError, reverse_levels
from ngramlm.trie.trie import Trie
from ngramlm.util import progress, threads
from ngramlm.util.errors import warn
from ngramlm.util.types import Array

type _Codec = FloatCodec | CodebookCodec

_UNIGRAM = np.dtype([("log_prob", "<f4"), ("backoff", "<f4"), ("first_child", "<i8")])
_MAX_NGRAMS = 1 << 56  # A pointer is read with one 8-byte load.


def read(cursor: ByteCursor, header: KenlmHeader, policy: StoragePolicy) -> ArrayTrieModel:
    """Reads a KenLM trie and reverses it, so that children extend n-grams to the right."""
    counts = header.counts
    cursor.require(counts[0] < 1 << 30 and max(counts) < _MAX_NGRAMS, f"invalid n-gram counts {counts}")
    policy.require_memory(counts, f"{cursor.name}, since a KenLM trie is loaded entirely into memory")
    jobs = policy.jobs
    hashes = cursor.read_array(np.uint64, 1 + counts[0])
    cursor.require(hashes[0] < counts[0], f"invalid vocabulary size {hashes[0]} for {counts[0]} unigrams")
    hashes = hashes[1 : 1 + int(hashes[0])]
    cursor.require((hashes[1:] >= hashes[:-1]).all(), "the word hashes are not sorted")
    is_quantized = header.kind in (QUANTIZED_TRIE, QUANTIZED_SPLIT_TRIE)
    codec = CodebookCodec.read(cursor, len(counts)) if is_quantized else FloatCodec()
    records = cursor.read_array(_UNIGRAM, counts[0] + 2)[: len(hashes) + 2]
    reversed_trie, values = _read_levels(cursor, header, codec, records["first_child"].copy(), jobs)
    is_used = np.diff(reversed_trie.children[0][:]) > 0
    is_used[reversed_trie.words[1][:]] = True
    unigrams = words.read_unigrams(cursor, header, hashes, records["log_prob"][:-1], records["backoff"][:-1], is_used)

    size = len(unigrams.vocabulary)
    trie = Trie([np.arange(size, dtype=np.uint32)], [], [True] * len(counts))
    log_probs, backoffs = [np.minimum(unigrams.log_probs, 0)], [unigrams.backoffs]
    try:
        for children, last_words, permute in reverse_levels(reversed_trie, unigrams.model_ids, size, Workspace(jobs)):
            trie.children.append(children[:])
            trie.words.append(last_words[:])
            for columns, column in zip((log_probs, backoffs), values.pop(0), strict=False):
                columns.append(permute(column)[:])
    except MissingSuffixError:
        cursor.require(False, "an n-gram's context is missing")
    provenance: dict[str, object] = {"layout": "KenLM's trie"}
    if isinstance(codec, CodebookCodec):
        record = QuantizationRecord("KenLM", 1 << codec.log_prob_bits, 1 << codec.backoff_bits, [], [], None)
        provenance |= record.to_provenance()
    cursor.check_unchanged()
    file = ForeignModelFile(cursor.name, len(cursor.content), unigrams.word_ids, unigrams.bos_log_prob)
    return ArrayTrieModel.from_trie(unigrams.vocabulary, trie, log_probs, backoffs, unigrams.traits, provenance, file)


def _read_levels(
    cursor: ByteCursor, header: KenlmHeader, codec: _Codec, pointers: Array, jobs: int
) -> tuple[Trie, list[list[Array]]]:
    """Returns the trie in file order, given the unigram `pointers`, and the values of each level from 1."""
    counts, word_count = header.counts, len(pointers) - 1
    trie, values = Trie([np.arange(word_count, dtype=np.uint32)], [], [True] * len(counts)), []
    for level, count in enumerate(counts[1:], 1):
        is_top = level == len(counts) - 1
        is_sorted = pointers[0] == 0 and pointers[-1] == count and (pointers[1:] >= pointers[:-1]).all()
        cursor.require(is_sorted, f"the pointers to the {level + 1}-grams are not sorted")
        children = pointers.astype(arrays.choose_index_dtype(count), copy=False)
        bits, split = [counts[0].bit_length(), *codec.get_field_bits(is_top)], None
        if not is_top:
            if header.kind >= SPLIT_TRIE:
                split, table = SplitPointers.read(cursor, count, counts[level + 1])
            bits.append(split.low_bits if split else counts[level + 1].bit_length())
        records = RecordLayout(count, bits)
        fields = records.read(data := cursor.read_array(np.uint8, records.total_bytes), jobs)
        memory.release_pages(data)
        if not is_top:
            pointers = split.join_pointers(table, fields.pop(), counts[level + 1]) if split else fields.pop()
        first_words, *columns = fields[0][:-1], *codec.decode(level, [field[:-1] for field in fields[1:]])
        cursor.require(first_words.max(initial=0) < word_count, f"a {level + 1}-gram has a word id >= {word_count}")
        cursor.require(all(column.max(initial=0) < np.inf for column in columns), "a value is NaN or infinite")
        if not are_siblings_sorted(children, first_words, jobs):  # The source ARPA file had duplicate entries.
            is_first = np.append(True, first_words[1:] != first_words[:-1])
            is_first[children[children < count]] = True
            if any((column[1:] != column[:-1])[~is_first[1:]].any() for column in columns):
                message = f"the model repeats {level + 1}-grams with different values; the first entry of each is used"
                warn(message, cursor.name)
            children = arrays.compute_offsets(is_first)[children]
            pointers = pointers if is_top else pointers[np.append(is_first, True)]
            first_words, columns = first_words[is_first], [column[is_first] for column in columns]
            cursor.require(are_siblings_sorted(children, first_words, jobs), f"the {level + 1}-grams are not sorted")
        if columns[0].max(initial=0) > 1e-5:
            warn(f"the model has {level + 1}-grams with a probability above 1, which is read as 1", cursor.name)
        np.minimum(columns[0], 0, out=columns[0])
        trie.children.append(children)
        trie.words.append(first_words)
        values.append(columns)
    return trie, values


def write(source: LanguageModel, file: BinaryIO, jobs: int, options: writing.KenlmOptions) -> None:
    """Writes `source` in the trie layout, with codebooks if it is quantized."""
    model = writing.prepare_model(source, jobs)
    listed_ids = options.get_listed_ids(model)
    size, codec, workspace = len(listed_ids) + 1, _select_codec(model), model.storage.get_workspace(jobs)
    word_spans = model.vocabulary.get_spans().select(listed_ids)
    hashes = words.hash_words(word_spans)
    hash_order = np.argsort(hashes)
    model_ids = np.append(UNK, listed_ids[hash_order])
    file_ids = writing.assign_file_ids(model, model_ids[1:])
    kinds = (TRIE, QUANTIZED_TRIE) if options.max_high_bits is None else (SPLIT_TRIE, QUANTIZED_SPLIT_TRIE)
    kind, counts = kinds[isinstance(codec, CodebookCodec)], [size, *model.sizes[1:]]
    header = KenlmHeader(kind, counts, has_word_strings=options.word_strings, traits=model.traits)
    stored_hashes = np.concatenate([[size - 1], hashes[hash_order], [0]], dtype=np.uint64, casting="unsafe")
    position = file.write(header.to_bytes() + stored_hashes.tobytes() + codec.to_bytes())

    levels = reverse_levels(model.trie, file_ids, size, workspace)
    current = next(levels)
    unigrams = np.zeros(size + 2, _UNIGRAM)
    log_probs, backoffs = writing.get_values(model, 0, slice(0, model.sizes[0]))
    unigrams["log_prob"][:size], unigrams["backoff"][:size] = log_probs[model_ids], backoffs[model_ids]
    unigrams["first_child"][: size + 1] = current.children[:]
    position += file.write(unigrams.tobytes())
    for level in progress.track_steps(range(1, model.order), "reversing", " orders", model.order - 1):
        count, is_top = model.sizes[level], level == model.order - 1
        fields = [current.words, *map(current.permute, _encode_values(model, level, codec, workspace))]
        bits = [size.bit_length(), *codec.get_field_bits(is_top)]
        if not is_top:
            current, split = next(levels), SplitPointers.choose(count, counts[level + 1], options.max_high_bits or 0)
            if options.max_high_bits is not None:
                position += sum(map(file.write, split.encode_table(current.children, position)))
            fields.append(current.children)
            bits.append(split.low_bits)
        records = RecordLayout(count, bits)
        records.write(fields, file, jobs)
        position += records.total_bytes
    if options.word_strings:
        file.write(words.encode_word_strings(word_spans.select(hash_order)))


def _encode_values(model: ArrayTrieModel, level: int, codec: _Codec, workspace: Workspace) -> list[Column]:
    outputs = [(np.uint32, model.sizes[level]) for _ in codec.get_field_bits(is_top=level == model.order - 1)]
    chunks = threads.split_range(model.sizes[level], arrays.CHUNK_SIZE)
    return workspace.build(lambda nodes: codec.encode(level, writing.get_values(model, level, nodes)), chunks, *outputs)


def _select_codec(model: ArrayTrieModel) -> _Codec:
    if not is_quantized(model):
        return FloatCodec()
    stored = QuantizationRecord.from_provenance(model.provenance)
    codebooks = [_find_distinct_values(model, level) for level in range(1, model.order)]
    return CodebookCodec.from_distinct_values(codebooks, stored.levels, stored.backoff_levels) or FloatCodec()


def _find_distinct_values(model: ArrayTrieModel, level: int) -> list[Array]:
    codebooks = writing.get_values(model, level, slice(0, 0))
    for nodes in threads.split_range(model.sizes[level], 4 * arrays.CHUNK_SIZE):
        codebooks = list(map(np.union1d, codebooks, writing.get_values(model, level, nodes), strict=True))
    return codebooks
