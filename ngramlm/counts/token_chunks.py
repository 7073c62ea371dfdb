"""A training text as chunks of word ids."""

from typing import NamedTuple

import numpy as np

from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column
from ngramlm.util import threads
from ngramlm.util.types import Array


class TokenChunk(NamedTuple):
    """One or more tokens, as ids local to the thread or worker that read them."""

    ids: Column
    id_maps: tuple[Column, ...]  # Applied in order, these give the ids of the final vocabulary.


def concatenate_chunks(chunks: list[TokenChunk], jobs: int) -> Array:
    """Returns the tokens of all `chunks` as final ids, and clears the list."""
    offsets = np.cumsum([0, *(len(chunk.ids) for chunk in chunks)])
    tokens = np.empty(offsets[-1], np.uint32)
    # Many chunks share their last id map, which is as long as a vocabulary, so each is read only once.
    last_maps = {id(chunk.id_maps[-1]): chunk.id_maps[-1] for chunk in chunks}
    in_memory = {key: id_map[:] for key, id_map in last_maps.items()}

    def map_ids(i: int) -> None:
        ids, (*earlier, last) = chunks[i].ids[:], chunks[i].id_maps
        for id_map in earlier:
            ids = arrays.gather(id_map[:], ids)
        arrays.gather(in_memory[id(last)], ids, out=tokens[offsets[i] : offsets[i + 1]])

    threads.map_parallel(map_ids, range(len(chunks)), jobs)
    chunks.clear()
    return tokens
