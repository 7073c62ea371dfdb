"""The passes of induced sorting; `induced_sort` explains the method.

An entry is an occurrence of an n-gram. Its high 32 bits are the position of its first token, which may be omitted if it
will not be extended. Its low 32 bits hold, successively:

- its suffix's node, after `scatter_extended`;
- its own node, after `assign_nodes`;
- the previous word, after `read_previous_words`.

Each function processes one chunk of the entries, and chunks may run on different threads. V is the vocabulary size.
"""

import cython
from cython.cimports.ngramlm.counts._induce import AHEAD
from cython.cimports.ngramlm.util.native import (
    EOS,
    BitFieldBuffer,
    BitFields,
    Bits,
    Id,
    IdBuffer,
    Ids,
    Index,
    ItemBuffer,
    Items,
    prefetch,
)

# With a previous word, this bit marks the first entry of a node. With a suffix, it marks the first entry of a first
# word, so that it differs from the preceding entry.
FIRST_FLAG = 1 << 31


def scatter_positions(tokens: Ids, start: Index, stop: Index, cursors: IdBuffer, out: BitFieldBuffer) -> None:
    """Writes an entry for each position from `start` to `stop`, with its previous word, at its word's cursor.

    tokens: (token_count,). cursors: (V,), input and output. out: (token_count,), output.
    """
    indexes = cython.declare(Id[AHEAD])
    previous: Id = tokens[start - 1] if start else EOS
    i: Index
    with cython.nogil:
        for i in range(start - AHEAD, stop):
            ring_index: Index = i & (AHEAD - 1)
            if i >= start:
                out[indexes[ring_index]] = cython.cast(Bits, i) << 32 | previous
                previous = tokens[i]
            if i + AHEAD < stop:
                word: Id = tokens[i + AHEAD]
                indexes[ring_index] = cursors[word]
                cursors[word] = indexes[ring_index] + 1
                prefetch(cython.address(out[indexes[ring_index]]))


def read_previous_words(entries: BitFieldBuffer, tokens: Ids) -> None:
    """Stores the previous word in each entry. The value for position 0 is arbitrary and never used.

    entries: (n,), input and output, starting at the first entry of a node. tokens: (token_count,).
    """
    last: Index = entries.shape[0] - 1
    node: Id = 0xFFFFFFFF
    i: Index
    with cython.nogil:
        for i in range(entries.shape[0]):
            prefetch(cython.address(tokens[0]) + (entries[min(i + 384, last)] >> 32) - 1)
            position: Bits = entries[i] >> 32
            is_first: Id = cython.cast(Id, entries[i]) != node
            node = cython.cast(Id, entries[i])
            entries[i] = position << 32 | is_first << 31 | tokens[position - (position > 0)]


def count_previous_words(entries: BitFields, histogram: IdBuffer) -> int:
    """Counts the previous words of `entries` (n,), and returns the number of nodes that start among them.

    histogram: (V,), input and output.
    """
    node_count: Index = 0
    i: Index
    with cython.nogil:
        for i in range(entries.shape[0]):
            histogram[entries[i] & 0x7FFFFFFF] += 1
            node_count += entries[i] >> 31 & 1
    return int(node_count)


def scatter_extended(entries: BitFields, nodes_before: Index, cursors: IdBuffer, out: ItemBuffer) -> None:
    """Extends each entry by its previous word, and writes it at that word's cursor.

    entries: (n,). cursors: (V,), input and output. out: (entries of the next order,), output.
    """
    indexes = cython.declare(Id[AHEAD])
    node: Index = nodes_before - 1
    i: Index
    with cython.nogil:
        for i in range(-AHEAD, entries.shape[0]):
            ring_index: Index = i & (AHEAD - 1)
            if i >= 0:
                node += entries[i] >> 31 & 1
                out[indexes[ring_index]] = ((entries[i] >> 32) - 1) << 32 | node
            if i + AHEAD < entries.shape[0]:
                word: Id = entries[i + AHEAD] & 0x7FFFFFFF
                indexes[ring_index] = cursors[word]
                cursors[word] = indexes[ring_index] + 1
                prefetch(cython.address(out[indexes[ring_index]]))


def find_run_start(entries: Items, i: Index) -> int:
    """Returns the first index from `i` at which a new n-gram starts in `entries` (n,), or n."""
    while 0 < i < entries.shape[0] and cython.cast(Id, entries[i]) == entries[i - 1] & 0x7FFFFFFF:
        i += 1
    return int(i)


def count_runs(entries: Items) -> int:
    """Returns the number of distinct n-grams in `entries` (n,)."""
    run_count: Id = entries.shape[0] > 0
    i: Index
    with cython.nogil:
        for i in range(1, entries.shape[0]):
            run_count += cython.cast(Id, entries[i]) != cython.cast(Id, entries[i - 1]) & 0x7FFFFFFF
    return int(run_count)


def assign_nodes(entries: ItemBuffer, first_node: Index, suffixes: IdBuffer, sizes: IdBuffer) -> None:
    """Assigns a node to each run of equal n-grams, and stores it in the entries instead of the suffix.

    entries: (n,), input and output. suffixes, sizes: (nodes,), output.
    """
    node: Index = first_node - 1
    suffix: Id = 0xFFFFFFFF
    size: Id = 0
    i: Index
    with cython.nogil:
        for i in range(entries.shape[0]):
            entry: Bits = entries[i]
            is_new: Id = cython.cast(Id, entry) != suffix
            suffix = entry & 0x7FFFFFFF
            node += is_new
            size = (size & (is_new - 1)) + 1
            suffixes[node] = suffix
            sizes[node] = size
            entries[i] = entry >> 32 << 32 | node


def add_duplicates(entries: BitFields, duplicates: Ids, counts: IdBuffer) -> None:
    """Adds the duplicate count of each entry's position to the count of its node.

    entries: (n,). duplicates: (m,), for the first m positions. counts: (nodes,), input and output.
    """
    batch = cython.declare(Bits[512])
    duplicated_size: Bits = duplicates.shape[0]
    first: Index
    i: Index
    with cython.nogil:
        for first in range(0, entries.shape[0], 512):
            found: Index = 0
            for i in range(first, min(first + 512, entries.shape[0])):
                batch[found] = entries[i]
                found += entries[i] >> 32 < duplicated_size
            for i in range(found):
                prefetch(cython.address(duplicates[batch[i] >> 32]))
            for i in range(found):
                counts[cython.cast(Id, batch[i])] += duplicates[batch[i] >> 32]


def count_extensions(words: Ids, sizes: Ids) -> int:
    """Returns the number of next-order entries: one for each entry of a context that does not end in `</s>`.

    words, sizes: (contexts,).
    """
    total: Id = 0
    context: Index
    with cython.nogil:
        for context in range(words.shape[0]):
            total += sizes[context] * (words[context] != EOS)
    return int(total)


def link_children(words: Ids, sizes: Ids, entries: Items, node_count: Index, children: IdBuffer) -> None:
    """Finds the first child of each context.

    words, sizes: (contexts,). entries: (n,), from the first context's children to the end of the level. children:
    (contexts,), output.
    """
    entry: Index = 0
    context: Index
    with cython.nogil:
        for context in range(words.shape[0]):
            children[context] = cython.cast(Id, entries[entry]) if entry < entries.shape[0] else node_count
            entry += sizes[context] * (words[context] != EOS)
