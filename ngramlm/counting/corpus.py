"""Reads the training text and imported counts, and assigns final word ids."""

from collections.abc import Sequence
from typing import NamedTuple

from ngramlm.corpus.selection import VocabularyOptions
from ngramlm.counting.imported_counts import DEFAULT_ORDER, DefaultOrder, ImportedCounts, import_counts
from ngramlm.counting.spill_buffer import SpillBuffer
from ngramlm.counting.text import read_text
from ngramlm.counts.batches import NgramBatch
from ngramlm.counts.counts import Level, NgramCounts
from ngramlm.counts.induced_sort import MAX_TOKENS
from ngramlm.counts.token_chunks import TokenChunk
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.readers.sources import Source
from ngramlm.storage.workspace import Workspace
from ngramlm.text.vocabulary import BOS, EOS, SPECIALS, UNK, Vocabulary
from ngramlm.tokenization.options import TextOptions
from ngramlm.util.errors import NgramError, warn
from ngramlm.util.types import Array, Path


class CountingConfig(NamedTuple):
    """The inputs and options of counting."""

    text: Source | None
    counts: Sequence[Path | NgramCounts]
    order: int | DefaultOrder
    options: TextOptions
    reader_config: ReaderConfig
    vocabulary_options: VocabularyOptions
    closed_vocab: bool = False

    def reuse_counts(self, jobs: int) -> NgramCounts | None:
        """Returns the result without recounting if it is the lower orders of one in-memory input; otherwise None."""
        source = self.counts[0] if len(self.counts) == 1 else None
        if self.text is not None or not isinstance(source, NgramCounts) or source.workspace.is_on_disk:
            return None
        trie, order = source.trie, self.order
        if isinstance(order, DefaultOrder):
            order = trie.order if order is DefaultOrder.KEEP_ALL else min(trie.order, DEFAULT_ORDER)
        changes_words = self.closed_vocab or self.reader_config.unk is not None or self.options != TextOptions()
        if changes_words or self.vocabulary_options != VocabularyOptions() or source.has_cutoff or trie.order < order:
            return None
        columns = trie.children[: order - 1], trie.words[1:order], source.counts[1:order], source.suffixes[1:order]
        levels = map(Level, *columns, strict=True)
        return NgramCounts(source.vocabulary, source.counts[0][:], levels, source.options, Workspace(jobs))


class EncodedCorpus(NamedTuple):
    """All the input, as ids of the final vocabulary. Counting clears its lists, to free memory early."""

    vocabulary: Vocabulary
    word_counts: Array
    order: int
    options: TextOptions
    dropped_ids: list[int]  # The special tokens whose n-grams are excluded.
    token_chunks: list[TokenChunk]
    batches: list[NgramBatch]  # The imported n-grams, from bigrams on.
    imported: ImportedCounts | None
    is_spilled: bool


def read_corpus(config: CountingConfig, buffer: SpillBuffer) -> EncodedCorpus:
    builder, reader_config = buffer.vocabulary_builder, config.reader_config
    imported = import_counts(config.counts, config.order, config.options, reader_config, buffer)
    options, batches = (imported.options, imported.batches) if imported else (config.options, [])
    order = imported.requested_order if imported else config.order if isinstance(config.order, int) else DEFAULT_ORDER
    word_list = config.vocabulary_options.read_vocab(options, reader_config, buffer.budget.get_reading_bytes)
    reader_config = word_list.apply_unk(reader_config) if word_list else reader_config
    pending = [] if config.text is None else read_text(config.text, order, options, reader_config, buffer)
    # Only the shard merge can combine text with imported counts, or count more than MAX_TOKENS.
    if (pending and imported) or sum(len(chunk.ids) for chunk, _ in pending) > MAX_TOKENS:
        buffer.spill()

    for batch in batches:
        if batch.order == 1:
            builder.add_counts(batch.words, batch.rows[:], batch.counts[:])
    batches[:] = [batch for batch in batches if batch.order > 1]
    warns = reader_config.dialect is None
    vocabulary, word_counts = builder.build_vocabulary(config.vocabulary_options, word_list, options, warns)
    final_ids = {words: buffer.store_column(words.final_ids) for words in {words for _, words in pending}}
    chunks = [TokenChunk(ids, (*id_maps, final_ids[words])) for (ids, id_maps), words in pending]

    if reader_config.dialect:
        added_counts = builder.get_local_vocabulary().added_marker_counts
        options = _keep_literal_markers(options, order, word_counts, added_counts)
    if warns and config.closed_vocab and word_counts[UNK]:
        warn(f"dropped the n-grams of {word_counts[UNK]:,} tokens that are not in the closed vocabulary")
    is_kept = {UNK: not config.closed_vocab, BOS: options.bos, EOS: options.eos}
    dropped = [word for word, keep in is_kept.items() if not keep]
    word_counts[dropped] = 0
    if not word_counts.any():
        message = "the input is empty: it has no sentences"
        if not reader_config.dialect:
            raise NgramError(message)
        warn(message)
    return EncodedCorpus(vocabulary, word_counts, order, options, dropped, chunks, batches, imported, buffer.is_spilled)


def _keep_literal_markers(options: TextOptions, order: int, word_counts: Array, added_counts: Array) -> TextOptions:
    """Returns `options` with `bos` and `eos` turned on if the input itself has that marker.

    `added_counts` has the number of BOS and of EOS that parsing added. If the marker's option is off, they are
    subtracted from `word_counts` in place. Only unigram counts can be corrected like that, so at a higher `order` it is
    an error if just some sentences have the marker.
    """
    is_kept = {BOS: options.bos, EOS: options.eos}
    for marker, added_count in zip((BOS, EOS), added_counts, strict=True):
        if is_kept[marker] or added_count == word_counts[marker]:
            continue
        if order > 1 and added_count > 0:
            raise NgramError(
                f"{added_count:,} of {word_counts[marker]:,} sentences lack {SPECIALS[marker]}; if it is not added"
                " automatically, either every sentence or none must have it, unless the order is 1"
            )
        word_counts[marker] -= added_count
        is_kept[marker] = True
    return options._replace(bos=is_kept[BOS], eos=is_kept[EOS])
