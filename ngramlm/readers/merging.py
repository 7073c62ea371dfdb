"""Merges small text files into one block, since tokenizing and scoring a block has a fixed cost."""

import itertools
from collections.abc import Iterator

from ngramlm.readers import block_reader
from ngramlm.readers.block_reader import Block
from ngramlm.readers.lines import Lines, Records
from ngramlm.util.errors import NgramError


def merge_small_files(batches: Iterator[Records]) -> Iterator[Records]:
    """Yields `batches` in order, with consecutive small files merged. A merged batch has no valid `input_index`."""
    pending, pending_bytes = list[Block](), 0
    try:
        for records in batches:
            is_mergeable = type(records) is Lines and _is_mergeable(records.block)
            if pending and (not is_mergeable or pending_bytes + len(records.block.text) > block_reader.BLOCK_SIZE):
                yield _merge_blocks(pending)
                pending, pending_bytes = [], 0
            if is_mergeable:
                pending.append(records.block)
                pending_bytes += len(records.block.text)
            else:
                yield records
    except NgramError:  # The files before an invalid one are processed first.
        if pending:
            yield _merge_blocks(pending)
        raise
    if pending:
        yield _merge_blocks(pending)


def _is_mergeable(block: Block) -> bool:
    """Returns whether `block` is a short start of a file, with only valid lines that end in LF or CRLF."""
    if len(block.text) > block_reader.BLOCK_SIZE // 4 or block.cr_mask is not None:
        return False
    return block == Block(block.text, block.name, 1) and block.text.count(b"\r") == block.text.count(b"\r\n")


def _merge_blocks(blocks: list[Block]) -> Lines:
    first_lines = itertools.accumulate((block.text.count(b"\n") for block in blocks), initial=1)
    file_starts = list(zip(first_lines, (block.name for block in blocks), strict=False))
    return Lines(Block(b"".join([block.text for block in blocks]), blocks[0].name, 1, file_starts=file_starts))
