"""Runs kernels, which release the GIL, on several threads."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, Queue
from typing import Annotated
lazy from concurrent.futures import Future, ThreadPoolExecutor

from ngramlm.util import machine
from ngramlm.util.parameters import ParameterSpec

Jobs = Annotated[int | None, ParameterSpec("Number of threads; by default, one per core.", minimum=1, maximum=1024)]


def resolve_jobs(jobs: int | None) -> int:
    return machine.count_available_cores() if jobs is None else jobs


def split_range(size: int, step: int) -> list[slice]:
    """Splits 0..size into consecutive slices of at most `step`."""
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def map_parallel[Item, Result](work: Callable[[Item], Result], items: Iterable[Item], jobs: int) -> list[Result]:
    """Applies `work` to a known set of items on up to `jobs` threads."""
    items = list(items)
    return list(imap_ordered(work, items, min(jobs, len(items)), ahead=len(items)))


def imap_ordered[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int, *, ahead: int = 0, live: bool = False
) -> Generator[Result]:
    """Yields `work(item)` in order, computed on `jobs` threads with bounded lookahead.

    An exception, from `work` or from `items`, is raised at its item's position. With `live`, a separate thread
    consumes `items`, so that blocking on slow input never delays a finished result.
    """
    if jobs <= 1:
        for item in items:  # In `map`, a StopIteration from the work would end the iteration silently.
            yield work(item)
        return
    pool, pending = ThreadPoolExecutor(jobs), iter(items)
    futures: Queue[Future[Result] | None] = Queue(max(ahead, 2 * jobs))
    is_stopped = False

    def submit_next() -> bool:
        """Submits the next item, and returns False if there is none."""
        try:
            futures.put(pool.submit(work, next(pending)))
            return True
        except StopIteration:
            futures.put(None)
        except Exception as error:
            failure: Future[Result] = Future()
            failure.set_exception(error)
            futures.put(failure)
        return False

    def submit_all() -> None:
        while not is_stopped and submit_next():
            pass

    try:
        if live:  # A daemon, because it may be waiting for input that never comes.
            threading.Thread(target=submit_all, daemon=True).start()
        has_more = not live
        while True:
            while has_more and not futures.full():
                has_more = submit_next()
            if (future := futures.get()) is None:
                return
            yield future.result()
    finally:
        is_stopped = True
        pool.shutdown(cancel_futures=True)  # No work outlives this, so the caller may then free what the work uses.
        with suppress(Empty):  # Unblocks the daemon if it is waiting on a full queue.
            futures.get_nowait()


@contextmanager
def run_in_background[Result](work: Callable[[], Result], jobs: int) -> Iterator[Callable[[], Result]]:
    """Starts `work` on another thread, if `jobs` allows one. Yields a function that waits for its result."""
    if jobs <= 1:
        yield work
        return
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(work).result
