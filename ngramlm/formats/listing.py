"""Writes the n-grams of one trie level as lines of text, for ARPA and counts files."""

from collections.abc import Callable, Sequence
from typing import BinaryIO

from ngramlm.storage.workspace import Workspace
from ngramlm.text.fields import Strings
from ngramlm.text.render import Cell, StringLookup, render_rows
from ngramlm.trie.trie import Trie
from ngramlm.util.types import Array

_WORDS_PER_BLOCK = 1 << 17
_BYTES_PER_BLOCK = 1 << 21
_FREQUENT_WORD_COUNT = 100

# Maps a range of nodes and the cells of their words to the cells of their lines.
Layout = Callable[[slice, Sequence[Cell | bytes]], Sequence[Cell | bytes]]


def write_level(
    file: BinaryIO, trie: Trie, words: Strings, level: int, ranges: list[slice], layout: Layout, workspace: Workspace
) -> None:
    """Writes a line for each node in `ranges`. `words` are the strings of the vocabulary."""
    # The subtrie is sent to cluster workers, so it has only the columns that this level needs.
    subtrie = Trie([trie.words[0][:0], *trie.words[1 : level + 1]], trie.children[:level], trie.nested[: level + 1])

    def render_lines(nodes: slice) -> Array:
        cells = [*(StringLookup(words, row), b" ") for row in subtrie.get_rows(level, nodes)]
        return render_rows(*layout(nodes, cells[:-1])).text

    # The most frequent words come first, and may be longer than the mean of the whole vocabulary.
    size = len(words.offsets) - 1
    mean_length = max(int(words.offsets[count]) // count for count in (size, min(size, _FREQUENT_WORD_COUNT)))
    step = max(1, min(_WORDS_PER_BLOCK, _BYTES_PER_BLOCK // mean_length) // (level + 1))
    blocks = [slice(i, min(i + step, nodes.stop)) for nodes in ranges for i in range(nodes.start, nodes.stop, step)]
    workspace.write(file, render_lines, blocks, f"writing {level + 1}-grams")
