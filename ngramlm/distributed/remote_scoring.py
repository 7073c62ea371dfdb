"""Scores on a cluster. Each worker builds a scorer from a model that pickles by path, and reads its split."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ngramlm.distributed import file_parts
from ngramlm.distributed.resources import Resources, open_workspace
from ngramlm.readers import sources, two_pass
from ngramlm.readers.record_reader import read_records
from ngramlm.readers.sources import Source
from ngramlm.readers.writing import SelectedRecords
from ngramlm.storage.disk_columns import DiskColumn, Extent, spill_array, spill_chunks
from ngramlm.tasks.filtering import Filter
from ngramlm.tasks.oov import OovStats
from ngramlm.tasks.perplexity import PerplexityStats, compute_stats
from ngramlm.tasks.scoring import TextScorer
from ngramlm.tasks.selection import FilterStats


def compute_stats_on_cluster(
    make_scorer: Callable[[], TextScorer], text: Source, resources: Resources
) -> PerplexityStats:
    scorer = make_scorer()
    splits = file_parts.split_files(text, scorer.reader_config, whole_files=scorer.keeps_order)
    with open_workspace(resources, 1, needs_files=False) as workspace:
        score_split = partial(_score_split, make_scorer)
        results = workspace.run(partial(file_parts.run_with_file_line_numbers, score_split), splits, 1)
    _report_oovs(scorer, [oov_stats for _, oov_stats in results])
    return sum((total for total, _ in results), PerplexityStats())


def filter_on_cluster(
    make_filter: Callable[[], Filter],
    text: Source,
    write: Callable[[Iterator[SelectedRecords]], None],
    resources: Resources,
) -> FilterStats:
    """Filters on the workers, which spill the kept records. This process then writes them in order."""
    local = make_filter()
    file_splits = [
        file_parts.split_files([item], local.scorer.reader_config, local.keeps_order)
        for item in sources.get_items(text)
    ]
    splits = [*group for group in file_splits]
    input_indexes = [index for index, group in enumerate(file_splits) for _ in group]
    signatures = [{path: two_pass.get_file_signature(path) for path in sources.list_paths(split)} for split in splits]
    with open_workspace(resources, 1) as workspace:
        filter_split = partial(_filter_split, make_filter, workspace.directory)
        results = workspace.run(partial(file_parts.run_with_file_line_numbers, filter_split), splits, 1)
        _report_oovs(local.scorer, [result.oov_stats for result in results])
        for result in results:
            local.stats.add(result.stats)
        spilled = [result.extents for result in results]
        if local.options.keep is not None:
            scores = [DiskColumn(extents, np.float64)[:] for extents in spilled]
            local.keep_best(merged := np.concatenate([np.empty(0), *scores]))
            by_split = np.split(merged, np.cumsum(list(map(len, scores))))
            jobs = zip(
                splits, signatures, (spill_array(workspace.directory, column) for column in by_split), strict=False
            )
            spilled = workspace.run(partial(_select_split, make_filter, workspace.directory), list(jobs), 1)
        write(
            SelectedRecords(index, pickle.loads(DiskColumn([item], np.uint8)[:].data))
            for index, extents in zip(input_indexes, spilled, strict=True)
            for item in extents
        )
        workspace.close()
    return local.stats


class _SplitResult(NamedTuple):
    extents: list[Extent]  # The kept records; under `keep`, the scores.
    oov_stats: OovStats
    stats: FilterStats


def _score_split(make_scorer: Callable[[], TextScorer], split: Source) -> tuple[PerplexityStats, OovStats]:
    oov_stats = OovStats()
    return compute_stats(make_scorer()._replace(oov_stats=oov_stats), split), oov_stats


def _filter_split(make_filter: Callable[[], Filter], directory: str, split: Source) -> _SplitResult:
    base, oov_stats = make_filter(), OovStats()
    worker_filter = Filter(base.scorer._replace(oov_stats=oov_stats), base.against, base.options)
    if base.options.keep is None:
        return _SplitResult(_spill_kept(directory, worker_filter.apply(split)), oov_stats, worker_filter.stats)
    blocks = read_records(split, base.scorer.reader_config._replace(needs_all_columns=False), whole_records=True)
    return _SplitResult(spill_array(directory, worker_filter.score_candidates(blocks)), oov_stats, worker_filter.stats)


def _select_split(
    make_filter: Callable[[], Filter], directory: str, job: tuple[Source, two_pass.FileSignatures, list[Extent]]
) -> list[Extent]:
    base, (split, signatures, scores) = make_filter(), job
    blocks = two_pass.reread_records(split, base.scorer.reader_config, signatures)
    return _spill_kept(directory, base.select_records(blocks, DiskColumn(scores, np.float64)[:]))


def _spill_kept(directory: str, items: Iterator[SelectedRecords]) -> list[Extent]:
    return spill_chunks(directory, (np.frombuffer(pickle.dumps(item.data), np.uint8) for item in items))


def _report_oovs(scorer: TextScorer, worker_stats: list[OovStats]) -> None:
    """Merges the workers' OOV statistics, and warns once for the whole text."""
    oov_stats = OovStats()
    for stats in worker_stats:
        oov_stats.add(stats)
    oov_stats.emit_warnings(scorer.model, scorer.warns_of_oovs)
