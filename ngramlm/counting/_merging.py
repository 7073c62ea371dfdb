"""Sums the counts of the nodes that several shards share."""

import cython
from cython.cimports.ngramlm.util.native import BitFieldBuffer, Bits, IdBuffer, Index, IndexBuffer, Indexes


def merge_runs(keys: BitFieldBuffer, rows: IndexBuffer, counts: Indexes, totals: IndexBuffer, nodes: IdBuffer) -> int:
    """Merges each run of equal sorted `keys` into a node, and returns the number of nodes.

    keys, rows: (n,), input and output. `rows` is the original row of each key. The start of both is overwritten with
    each node's key and one of its rows.
    counts: (n,), by row. totals: (n,), output, by node. nodes: (n,), output, the node of each row.
    """
    node: Index = -1
    total: Index = 0
    previous: Bits = keys[0] + 1 if keys.shape[0] else 0
    i: Index
    with cython.nogil:
        for i in range(keys.shape[0]):
            row: Index = rows[i]
            is_new: Index = keys[i] != previous
            previous = keys[i]
            node += is_new
            total = (total & (is_new - 1)) + counts[row]
            keys[node] = previous
            rows[node] = row
            totals[node] = total
            nodes[row] = node
    return int(node + 1)
