"""Counts a corpus in memory, or by shards if it was spilled to disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ngramlm.corpus.numbering import VocabularyBuilder
from ngramlm.counting.corpus import CountingConfig, EncodedCorpus, read_corpus
from ngramlm.counting.spill_buffer import SpillBuffer
from ngramlm.counts import induced_sort
from ngramlm.counts.batches import build_levels
from ngramlm.counts.counts import Level, NgramCounts, drop_words
from ngramlm.counts.token_chunks import concatenate_chunks
from ngramlm.distributed.resources import Resources, open_workspace
from ngramlm.storage.budget import Budget
from ngramlm.storage.disk import DiskWorkspace
from ngramlm.storage.workspace import Workspace
from ngramlm.util import progress
lazy from ngramlm.counting.shards import count_by_shards


@contextmanager
def open_counts(config: CountingConfig, resources: Resources, budget: Budget) -> Iterator[NgramCounts]:
    """Yields the counts. A cluster stays connected until the block exits; an exception removes the temporary files."""
    if resources == Resources() and (reused := config.reuse_counts(budget.jobs)):
        yield reused
        return
    with open_workspace(resources, budget.jobs) as workspace:
        buffer = SpillBuffer(VocabularyBuilder(config.reader_config.unk), budget, workspace)
        counts = count_corpus(read_corpus(config, buffer), budget, workspace)
        del buffer
        yield counts


def count_corpus(corpus: EncodedCorpus, budget: Budget, disk: DiskWorkspace) -> NgramCounts:
    imported, order = corpus.imported, corpus.order
    checked_order = max(order, imported.order) if imported else order
    disk.memory = budget.get_working_bytes(len(corpus.vocabulary), len(corpus.vocabulary.table.text))
    disk.max_jobs = budget.jobs  # A large vocabulary may have reduced the thread count.
    disk.with_jobs(budget.jobs)
    if corpus.is_spilled:
        levels = count_by_shards(corpus, checked_order, disk, budget.jobs)
    else:
        levels = _count_in_memory(corpus, checked_order, budget.jobs)
    workspace = disk if corpus.is_spilled else Workspace(budget.jobs)
    create = partial(NgramCounts, corpus.vocabulary, corpus.word_counts, options=corpus.options, workspace=workspace)
    if imported is None:
        return create(levels)
    imported.check(create(levels), bool(corpus.dropped_ids))
    return create(levels[: order - 1], has_cutoff=any(cutoff_order <= order for cutoff_order in imported.min_counts))


def _count_in_memory(corpus: EncodedCorpus, order: int, jobs: int) -> list[Level]:
    """Counts a corpus that was not spilled, which has either text or imported counts, never both."""
    size, dropped = len(corpus.vocabulary), corpus.dropped_ids
    if corpus.imported is None:
        levels = induced_sort.count_levels(partial(concatenate_chunks, corpus.token_chunks, jobs), size, order, jobs)
        return list(progress.track_steps(drop_words(levels, dropped), "counting", " orders", order - 1))
    # If there are gaps, `ImportedCounts.check` reports a missing n-gram.
    return list(drop_words(build_levels(corpus.batches, order, size, may_have_gaps=False, jobs=jobs), dropped))
