"""Runs a filter locally or on a cluster, and writes its outputs."""

from collections.abc import Callable, Sequence
from functools import partial

from ngramlm.distributed.resources import Resources
from ngramlm.io import outputs
from ngramlm.readers import output_names, output_paths, sources, writing
from ngramlm.readers.sources import Source
from ngramlm.tasks.filtering import Filter
from ngramlm.tasks.selection import FilterReport
from ngramlm.util.errors import UsageError
from ngramlm.util.types import Path
lazy from ngramlm.distributed.remote_scoring import filter_on_cluster


def run_filter(
    build_filter: Callable[[int | None], Filter],
    text: Source,
    output: Path | None,
    output_dir: Path | None,
    model_files: Sequence[Path],
    resources: Resources,
    jobs: int | None,
) -> FilterReport:
    """Filters `text`. `build_filter` takes the thread count. No output may be one of `model_files`."""
    if (output is None) == (output_dir is None):
        raise UsageError("specify exactly one of `output` and `output_dir`")
    record_filter, text = build_filter(jobs), sources.materialize_paths(text)
    reader_config = record_filter.scorer.reader_config
    if output is not None:
        paths, text = [output], sources.expand_directories(sources.guard_against_output(output, text))
        write = partial(writing.write_records, path=output, options=reader_config.options)
    elif output_dir is not None:
        text, paths = output_paths.create_output_paths(output_dir, text)
        write = partial(writing.write_per_input, paths=paths, options=reader_config.options)
    outputs.check_not_inputs(paths, model_files)
    if output is not None:
        output_names.check_output_name(output, text, reader_config, record_filter.options.annotate is not None)
    if resources.scheduler is None:
        reader_config = reader_config._replace(merges_files=output is not None and not record_filter.keeps_order)
        record_filter.scorer = record_filter.scorer._replace(reader_config=reader_config)
        write(record_filter.apply(text, resources.temp_dir))
        return record_filter.stats.build_report()
    return filter_on_cluster(partial(build_filter, 1), text, write, resources).build_report()
