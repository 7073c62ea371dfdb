"""Assigns word ids in parallel, with a result that is independent of thread scheduling."""

import threading
from collections.abc import Callable, Iterator

import numpy as np

from ngramlm.corpus import diagnostics
from ngramlm.corpus.selection import VocabularyOptions
from ngramlm.corpus.word_lists import WordList
from ngramlm.storage import _arrays
from ngramlm.text import fields
from ngramlm.text.vocabulary import SPECIALS, UNK, Vocabulary, find_unk_strings
from ngramlm.tokenization.options import TextOptions
from ngramlm.tokenization.unencodable import UnencodableStats
from ngramlm.util import threads
from ngramlm.util.types import Array


class LocalVocabulary:
    """One thread's words, in order of first occurrence, and their counts."""

    def __init__(self, unk: str | None) -> None:
        self.vocabulary = Vocabulary.from_special_tokens(unk)
        self._counts = np.zeros(0, np.int64)
        self.unk_strings: set[str] = set()
        self.unencodable = UnencodableStats()
        self.added_marker_counts = np.zeros(2, np.int64)  # Under a dialect, the BOS and EOS that are not in the text.
        self.final_ids = np.empty(0, np.uint32)  # Set by `VocabularyBuilder.build_vocabulary`.

    @property
    def counts(self) -> Array:
        if len(self._counts) < len(self.vocabulary):
            self._counts = np.concatenate([self._counts, np.zeros(len(self.vocabulary), np.int64)])
        return self._counts[: len(self.vocabulary)]

    def release(self) -> None:
        """Frees all but the final ids."""
        del self.vocabulary, self._counts

    def add_unencodable(self, stats: UnencodableStats) -> None:
        self.unencodable = self.unencodable.merge(stats)

    def count_tokens(self, ids: Array, text: bytes) -> None:
        """Counts the word `ids` of `text`, and records which `<unk>` strings it uses."""
        previous_unk_count = self.counts[UNK]
        _arrays.count_keys(ids, self.counts)
        if self.counts[UNK] > previous_unk_count:
            self.unk_strings |= find_unk_strings(text)


class VocabularyBuilder:
    def __init__(self, unk: str | None) -> None:
        self.unk = unk
        self._merged = LocalVocabulary(unk)
        self._by_thread: dict[int, LocalVocabulary] = {}
        self._merged_ids: dict[LocalVocabulary, Array] = {}
        self._is_merged = False

    def get_local_vocabulary(self) -> LocalVocabulary:
        """Returns the calling thread's vocabulary, or the shared one after merging."""
        if self._is_merged:
            return self._merged
        thread = threading.get_ident()
        return self._by_thread.get(thread) or self._by_thread.setdefault(thread, LocalVocabulary(self.unk))

    @property
    def has_copies(self) -> bool:
        return len(self._by_thread) > 1

    def get_sizes(self) -> tuple[int, int]:
        """Returns the word count and the word strings' byte size, summed over all threads."""
        sizes = [local.vocabulary.get_sizes() for local in [self._merged, *list(self._by_thread.values())]]
        return sum(words for words, _ in sizes), sum(size for _, size in sizes)

    def map_blocks[Item, Result](
        self, work: Callable[[Item], Result], items: Iterator[Item], jobs: int, fits: Callable[[int, int], bool]
    ) -> Iterator[Result]:
        """Maps `work` over `items`: in parallel while `fits(*get_sizes())` holds, then on one thread."""
        if not self._is_merged:
            within_budget = iter(lambda: next(items, None) if fits(*self.get_sizes()) else None, None)
            yield from threads.imap_ordered(work, within_budget, jobs)
            if fits(*self.get_sizes()):
                return
            self._merge_locals()
        yield from threads.imap_ordered(work, items, 1)

    def add_counts(self, local: LocalVocabulary, ids: Array, counts: Array) -> None:
        """Adds `counts` to the words with these `ids`. Must not run while another thread assigns ids."""
        local, ids = self.resolve_ids(local, ids)
        np.add.at(local.counts, ids, counts)

    def resolve_ids(self, local: LocalVocabulary, ids: Array) -> tuple[LocalVocabulary, Array]:
        """Translates `ids` to the merged vocabulary if `local` has been merged. Returns the vocabulary and the ids."""
        return (self._merged, self._merged_ids[local][ids]) if local in self._merged_ids else (local, ids)

    def rewrite_words(self, rewrite: Callable[[list[str]], list[str]]) -> None:
        """Applies `rewrite` to the words, before any is counted. Words that become equal are merged."""
        self._merge_locals()
        old, self._merged = self._merged, LocalVocabulary(self.unk)
        words = list(old.vocabulary)
        words[len(SPECIALS) :] = rewrite(words[len(SPECIALS) :])
        ids = self._merged.vocabulary.add(fields.from_words(words))
        self._merged_ids = {local: ids[old_ids] for local, old_ids in self._merged_ids.items()} | {old: ids}
        self._merged.unk_strings = old.unk_strings
        self._merged.unencodable = old.unencodable
        old.release()
        self._is_merged = False

    def _merge_locals(self) -> None:
        if self._by_thread and not (self._is_merged or self._merged_ids):
            self._merged = self._by_thread.popitem()[1]
        self._is_merged = True
        while self._by_thread:
            local = self._by_thread.popitem()[1]
            ids = self._merged_ids[local] = self._merged.vocabulary.add(local.vocabulary.get_spans(), is_verbatim=True)
            self._merged.counts[ids] += local.counts
            self._merged.unk_strings |= local.unk_strings
            self._merged.add_unencodable(local.unencodable)
            self._merged.added_marker_counts += local.added_marker_counts
            local.release()

    def build_vocabulary(
        self,
        vocabulary_options: VocabularyOptions,
        word_list: WordList | None,
        options: TextOptions,
        warns: bool = True,
    ) -> tuple[Vocabulary, Array]:
        """Assigns the final ids. Returns the vocabulary and the word counts. `warns` enables the diagnostics."""
        self._merge_locals()
        self._merged.unencodable.check_trainable()
        merged = self._merged.vocabulary
        listed_ids = None if word_list is None else word_list.extend_vocabulary(merged)
        counts = self._merged.counts
        by_frequency = merged.sort_by_frequency(counts)
        if warns and not options.splits_words:
            diagnostics.check_tokens(merged, counts, by_frequency[len(SPECIALS) :])
        if warns and word_list is not None:
            word_list.check_coverage(merged, counts, "the text's tokens")
        selected_ids = vocabulary_options.select_ids(by_frequency, counts, listed_ids)
        final_ids = self._merged.final_ids = np.full(len(merged), UNK, np.uint32)
        final_ids[selected_ids] = np.arange(len(selected_ids))
        counts[UNK] = counts[final_ids == UNK].sum()
        while self._merged_ids:
            local, ids = self._merged_ids.popitem()
            local.final_ids = final_ids[ids]
        self._merged.release()
        vocabulary = merged.select(selected_ids)
        if self.unk is None:
            # The word list's `<unk>` string takes precedence, because a decoder looks words up in that list.
            if unk := word_list and word_list.bracketed_unk:
                vocabulary = vocabulary.rename_unk(unk)
            elif ((word_list and word_list.unk_strings) or self._merged.unk_strings) == {"<UNK>"}:
                vocabulary = vocabulary.rename_unk("<UNK>")
        return vocabulary, counts[selected_ids]
