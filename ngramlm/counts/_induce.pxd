cdef enum:
    AHEAD = 256  # Prefetch distance: an entry's index is reserved this many steps before the write. A power of two.
