"""Result order and error propagation in the thread pool."""

import itertools
import threading

import pytest

from ngramlm.util import threads


@pytest.mark.parametrize("live", [False, True])
def test_parallel_map_preserves_order_and_raises_at_failing_item(live):
    results = threads.imap_ordered(lambda number: 1 / (50 - number), itertools.count(), 4, live=live)
    assert list(itertools.islice(results, 50)) == [1 / (50 - number) for number in range(50)]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_parallel_map_consumes_input_on_calling_thread():
    thread_ids = (threading.get_ident() for _ in range(20))
    assert set(threads.imap_ordered(lambda thread_id: thread_id, thread_ids, 3)) == {threading.get_ident()}


@pytest.mark.parametrize("jobs", [1, 3])
def test_stop_iteration_in_worker_raises_runtime_error(jobs):
    with pytest.raises(RuntimeError, match="StopIteration"):
        threads.map_parallel(next, [iter("a"), iter(""), iter("c")], jobs)
