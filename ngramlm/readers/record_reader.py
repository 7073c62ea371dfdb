"""Selects the record reader for each input."""

import itertools
from collections.abc import Iterable, Iterator

from ngramlm.readers import block_reader, merging, record_formats, sources
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.readers.lines import Lines, Records
from ngramlm.readers.sources import OpenFile, SingleInput, Source, StringLines, TokenLists
from ngramlm.util.errors import UsageError
lazy from ngramlm.readers import paragraphs, values
lazy from ngramlm.readers.json_lines import JsonLines
lazy from ngramlm.readers.parquet import reader as columnar_reader
lazy from ngramlm.readers.tables import reader as table_reader

_SAMPLE_LINE_COUNT = 3


class PreloadedRecords:
    """Replaces a `Source` whose records the caller already reads."""

    def __init__(self, records: Iterable[Records]) -> None:
        self.records = records


def read_records(
    source: Source | PreloadedRecords, reader_config: ReaderConfig, whole_records: bool = False
) -> Iterator[Records]:
    """Yields the records of `source`. With `whole_records`, no record spans blocks, and a pipe is not buffered."""
    if isinstance(source, PreloadedRecords):
        return iter(source.records)
    input_numbers = itertools.count()

    def read_input(single_input: SingleInput) -> Iterator[Records]:
        index = next(input_numbers)
        for records in _read_input(single_input, reader_config, whole_records):
            records.input_index = index
            yield records

    batches = sources.read_inputs(source, read_input)
    # Merging reads ahead, which would delay the response to a line from a pipe.
    can_merge = reader_config.merges_files and reader_config.dialect is None and sources.is_on_disk(source)
    return merging.merge_small_files(batches) if can_merge else batches


def read_numbered_records(source: Source, reader_config: ReaderConfig) -> PreloadedRecords:
    """Returns the whole records of `source`, with `first_record_index` set."""

    def number_records() -> Iterator[Records]:
        index = 0
        for records in read_records(source, reader_config, whole_records=True):
            records.first_record_index = index
            index += len(records)
            yield records

    return PreloadedRecords(number_records())


def _read_input(single_input: SingleInput, reader_config: ReaderConfig, whole_records: bool) -> Iterator[Records]:
    options = reader_config.options
    if isinstance(single_input, TokenLists):
        if options.field is not None or options.paragraphs:
            raise UsageError("`field` and `paragraphs` do not apply to lists of tokens")
        return values.read_token_lists(single_input.lists, reader_config)
    if isinstance(single_input, OpenFile):
        if reader_config.dialect is None and not single_input.range.start:
            match record_format := record_formats.detect_format(single_input.file, options):
                case "table":
                    return table_reader.read_file(single_input.file, reader_config, whole_records)
                case "Parquet" | "Arrow":
                    return columnar_reader.read_rows(single_input, record_format, reader_config)
    elif options.field is not None:
        sample = list(itertools.islice(single_input.strings, _SAMPLE_LINE_COUNT))
        single_input = StringLines(itertools.chain(sample, single_input.strings))
        if record_formats.is_table("\n".join(sample), "", options):
            return table_reader.read_strings(single_input.strings, reader_config)
    blocks = block_reader.iter_blocks(single_input, reader_config, whole_records)
    if options.field is not None:
        return (JsonLines(lines, reader_config) for lines in blocks)
    return paragraphs.group_paragraphs(blocks, reader_config) if options.paragraphs else map(Lines, blocks)
