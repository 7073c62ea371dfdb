"""The distribution step of reversing a trie."""

import cython
from cython.cimports.ngramlm.util.native import IdBuffer, Ids, Index, Indexes, NaturalBuffer, Naturals, prefetch


def distribute_nodes(
    parents: Naturals,
    starts: Indexes,
    stops: Indexes,
    words: Ids,
    cursors: NaturalBuffer,
    indexes: NaturalBuffer,
    out: IdBuffer,
) -> None:
    """Assigns each node, run by run, the next index of its new parent, and writes the run's word there.

    parents: (nodes,). starts, stops, words: (runs,). cursors: (parent_count + 1,), input and output. indexes: (nodes,),
    output, the new index of each node. out: (nodes,), output, the words in the new order.
    """
    last: Index = parents.shape[0] - 1
    run: Index
    node: Index
    with cython.nogil:
        for run in range(starts.shape[0]):
            for node in range(starts[run], stops[run]):
                prefetch(cython.address(cursors[parents[min(node + 48, last)]]))
                prefetch(cython.address(out[0]) + cursors[parents[min(node + 16, last)]])
                index: Index = cursors[parents[node]]
                cursors[parents[node]] = index + 1
                indexes[node] = index
                out[index] = words[run]
