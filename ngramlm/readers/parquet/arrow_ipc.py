"""Reads and writes Arrow IPC files (Feather 2) and streams."""

import io
import itertools
from collections.abc import Iterable, Iterator
from typing import IO, Any, BinaryIO

from ngramlm.io import files
from ngramlm.io.files import InputFile
from ngramlm.readers.parquet import batches, writer
from ngramlm.readers.parquet.rows import KeptRows
from ngramlm.util import extras
from ngramlm.util.errors import InputError

pa = extras.require("pyarrow", "parquet")

_READ_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)


def open_file(source: IO[bytes]) -> tuple[Any, int, Iterator[Any]]:
    """Returns the schema, the row count and the record batches of an Arrow file."""
    reader = pa.ipc.open_file(source, options=_READ_OPTIONS)
    return reader.schema, reader.count_rows(), map(reader.get_batch, range(reader.num_record_batches))


def open_stream(file: InputFile) -> tuple[Any, Iterator[Any]]:
    """Returns the schema and the record batches of an Arrow stream, or of several that were concatenated."""
    source = _StreamSource(file)
    first = pa.ipc.open_stream(source, options=_READ_OPTIONS)

    def iter_batches() -> Iterator[Any]:
        yield from first
        while source.has_data():
            reader = pa.ipc.open_stream(source, options=_READ_OPTIONS)
            if reader.schema != first.schema:
                raise InputError(file.label, None, "the concatenated Arrow streams have different columns")
            yield from reader

    return first.schema, iter_batches()


class _StreamSource(io.RawIOBase):
    """Converts the errors of a decompressor, which pyarrow would pass on."""

    def __init__(self, file: InputFile) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        with files.wrap_read_errors(self._file.label):
            return self._file.read(size)

    def has_data(self) -> bool:
        with files.wrap_read_errors(self._file.label):
            return bool(self._file.peek(1))


def read_batches(stored_batches: Iterator[Any], columns: list[str] | None) -> Iterator[Any]:
    """Yields record batches of about `BLOCK_SIZE` bytes. `columns` are top-level names, or None for all."""

    def validate_batch(batch: Any) -> Any:
        batch = batch if columns is None else batch.select(columns)
        batch.validate(full=True)  # The reader maps buffers without checking their offsets.
        return batch

    return batches.resize_batches(map(validate_batch, stored_batches))


def write_rows(blocks: Iterable[KeptRows], file: BinaryIO) -> None:
    """Writes one uncompressed Arrow file or stream, as the first of `blocks` was stored."""
    blocks = writer.check_same_columns(blocks)
    first = next(blocks)
    open_writer = pa.ipc.new_file if first.layout.is_arrow_file else pa.ipc.new_stream
    options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=first.layout.is_arrow_file)
    ipc_writer, previous = open_writer(pa.PythonFile(writer.Sink(file), "w"), first.schema, options=options), None
    for rows in itertools.chain([first], blocks):
        if not len(batch := rows.batch):
            continue
        try:
            if first.layout.is_arrow_file and previous is not None:
                # A file's dictionaries can grow but not change. Concatenation appends the new entries to the old.
                batch = pa.concat_batches([previous[:0], batch])
            ipc_writer.write_batch(previous := batch)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            cause = f"cannot merge these rows with the previous ones ({error})"
            raise InputError(rows.layout.name, None, cause, "use `output_dir`") from None
    ipc_writer.close()
