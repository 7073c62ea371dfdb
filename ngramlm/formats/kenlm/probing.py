"""Reads KenLM's probing layout: a hash table per order. It stores only n-gram hashes, so it supports only scoring."""

from functools import cached_property
from typing import Any

import numpy as np

from ngramlm.formats.foreign_file import ForeignModelFile
from ngramlm.formats.kenlm import _probing, words
from ngramlm.formats.kenlm.header import PROBING_WITH_REST_COSTS, ByteCursor, KenlmHeader
from ngramlm.model.backoff import BackoffModel
from ngramlm.storage import container
from ngramlm.storage.arrays import Column
from ngramlm.text.vocabulary import Vocabulary
from ngramlm.util import threads
from ngramlm.util.types import Array

_WORD_BUCKET = np.dtype([("key", "<u8"), ("id", "<u4")])
_TOP_BUCKET = np.dtype([("key", "<u8"), ("log_prob", "<f4")])
_BYTES_PER_TASK = 1 << 24


class _ProbingFile(ForeignModelFile):
    """A file without stored checksums. `verify` reads it sequentially, which is faster than random page faults."""

    def __init__(self, name: str, size: int, unigrams: words.Unigrams, arrays: list[Array]) -> None:
        super().__init__(name, size, unigrams.word_ids, unigrams.bos_log_prob)
        self.arrays = arrays
        self.checksums: list[int] = []

    def verify(self, jobs: int) -> None:
        if not self.checksums:
            chunks = [array[rows] for array in self.arrays for rows in threads.split_range(len(array), _BYTES_PER_TASK)]
            self.checksums = threads.map_parallel(container.compute_checksum, chunks, jobs)


class ProbingModel(BackoffModel):
    searches_by_words = True

    def __init__(self, unigrams: words.Unigrams, tables: list[Array], counts: list[int], name: str, size: int) -> None:
        self.unigrams, self.tables, self.vocabulary = unigrams, tables, unigrams.vocabulary
        self.sizes = [len(unigrams.vocabulary), *counts[1:]]
        self._file = _ProbingFile(name, size, unigrams, [array[:] for array in self.get_arrays().values()])
        super().__init__(unigrams.vocabulary, unigrams.traits, {"layout": "KenLM's probing"}, self._file)

    def renumber_words(self, vocabulary: Vocabulary, old_ids: Array) -> ProbingModel:
        """Returns the same tables under an open `vocabulary`, whose word i had the id `old_ids[i]`."""
        unigrams = self.unigrams._replace(
            vocabulary=vocabulary,
            traits=self.traits._replace(closed_vocabulary=False),
            **{name: getattr(self.unigrams, name)[old_ids] for name in ("file_ids", "log_probs", "backoffs")},
        )
        return self.with_unigrams(unigrams)

    def with_unigrams(self, unigrams: words.Unigrams) -> ProbingModel:
        return ProbingModel(unigrams, self.tables, self.sizes, self._file.name, self.storage.size_in_bytes)

    def create_search(self) -> _probing.ProbingSearch:
        unigrams = self.unigrams
        return _probing.ProbingSearch(unigrams.file_ids, unigrams.log_probs, unigrams.backoffs, self.tables)

    @cached_property
    def node_limits(self) -> Array:
        return np.array([len(self.vocabulary), *map(len, self.tables)], np.int64)

    def get_arrays(self) -> dict[str, Column]:
        unigrams = self.unigrams
        arrays = {"1.ids": unigrams.file_ids, "1.log_probs": unigrams.log_probs, "1.backoffs": unigrams.backoffs}
        arrays |= {f"{order}.table": table.view(np.uint8) for order, table in enumerate(self.tables, 2)}
        return super().get_arrays() | arrays

    @cached_property
    def fingerprint(self) -> str:
        self.storage.verify(1)
        return container.compute_fingerprint([self._file.checksums, self.traits.to_dict()])


def read(cursor: ByteCursor, header: KenlmHeader) -> ProbingModel:
    values = [("log_prob", "<f4"), ("backoff", "<f4")]
    if header.kind == PROBING_WITH_REST_COSTS:
        values.append(("rest", "<f4"))

    def read_table(bucket_dtype: Any, entry_count: int) -> Array:
        table = cursor.read_array(bucket_dtype, header.compute_bucket_count(entry_count))
        keys = table["key"]  # A valid table almost always has an empty bucket in its first 1024, which avoids a scan.
        cursor.require(not (keys[:1024].all() and keys.all()), "a hash table has no empty bucket")
        return table

    version, word_count = cursor.read_array(np.uint32, 2).tolist()
    cursor.require(version == 0 and 0 < word_count <= header.counts[0] + 1, f"vocabulary {version=}, {word_count=}")
    word_buckets = read_table(_WORD_BUCKET, header.counts[0])
    records = cursor.read_array(values, header.counts[0] + 1)[:word_count]
    tables = [read_table([("key", "<u8"), *values], count) for count in header.counts[1:-1]]
    tables.append(read_table(_TOP_BUCKET, header.counts[-1]))

    word_buckets = word_buckets[word_buckets["key"] != 0]
    hashes = np.zeros(word_count, np.uint64)
    hashes[np.minimum(word_buckets["id"], word_count - 1)] = word_buckets["key"]
    has_valid_ids = len(word_buckets) == word_count - 1 == word_buckets["id"].max(initial=0) and hashes[1:].all()
    cursor.require(has_valid_ids, "the vocabulary has invalid word ids")
    unigrams = words.read_unigrams(cursor, header, hashes[1:], -np.abs(records["log_prob"]), records["backoff"])
    return ProbingModel(unigrams, tables, header.counts, cursor.name, len(cursor.content))
