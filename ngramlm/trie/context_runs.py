"""The unit of parallel work over the contexts of a model."""

from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column
from ngramlm.util.types import Array


class ContextRun:
    """A range of `contexts` h of one level, and the range of `nodes` hw that are their children."""

    def __init__(self, children: Column, contexts: slice) -> None:
        window = children[contexts.start : contexts.stop + 1]
        self.contexts, self.nodes = contexts, slice(int(window[0]), int(window[-1]))
        self.offsets = window - window[0]  # Child offsets, relative to the run.
        self.groups = arrays.compute_group_ids(window, self.nodes)  # Each node's context, relative to the run.

    def broadcast(self, values: Array) -> Array:
        """Returns, for each node, the entry of `values` for its context."""
        return arrays.gather(values, self.groups)

    def gather_by_context(self, column: Array) -> Array:
        """Broadcasts from `column`, which covers the whole level of the contexts."""
        return self.broadcast(column[self.contexts])

    def sum(self, values: Array) -> Array:
        """Returns the sum of the per-node `values` for each context."""
        return arrays.sum_groups(values, self.groups, self.contexts.stop - self.contexts.start)
