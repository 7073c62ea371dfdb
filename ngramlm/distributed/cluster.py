"""Runs a workspace's tasks on a Dask cluster, which schedules them and reruns those of a lost worker."""

import operator
import os
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any, BinaryIO

import numpy as np

from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column
from ngramlm.storage.disk import DiskWorkspace
from ngramlm.storage.disk_columns import Extent, delete_files, spill_chunks
from ngramlm.storage.workspace import FileSection, Workspace
from ngramlm.util import extras, progress, threads
from ngramlm.util.errors import NgramError, warn
from ngramlm.util.types import Array, Path

_SCHEDULER = "the scheduler"
_SECONDS_BETWEEN_CHECKS = 5
_SECONDS_WITHOUT_WORKERS = 10  # Dask can restart a lost worker in this time.
_SECONDS_TO_SCALE_UP = 3600  # An adaptive cluster's workers may wait in a batch queue.
_SECONDS_TO_RECONNECT = 3
_MAX_INLINE_BYTES = 1 << 12  # Bytes. Dask serializes the function for each task, so a larger one uses a file.
_BLOCKS_PER_TASK = 128  # About 100 MB of text, since each task must first load all word strings.
_TASKS_PER_ROUND = 64  # A round's text waits in temporary files until its output offset is known.
_BYTES_PER_COPY = 1 << 26


class ClusterWorkspace(DiskWorkspace):
    """Tasks exchange columns through files in `temp_dir`, and return only their extents.

    While it is not connected, it is a workspace on this machine, with `jobs` threads.
    """

    # Workers may be other users. They can use files by their random names, but cannot list the directory.
    directory_mode = 0o733

    def __init__(self, address: str, temp_dir: Path | None, jobs: int) -> None:
        super().__init__(temp_dir, jobs)
        self._address = address
        self._distributed = extras.require("distributed", "cluster")
        self._write_lock = threading.Lock()  # Threads may share a model, but there is one connection.
        self._deletions = _DeletionQueue()
        self._discard = self._deletions.add
        self._connect()

    def _connect(self, wait_for_scale_up: bool = True, **options: object) -> None:
        try:
            self._client: Any = self._distributed.Client(self._address, set_as_default=False, **options)
        except (OSError, ValueError) as error:
            raise NgramError(f"cannot reach a Dask scheduler at {self._address}: {error}") from error
        self.is_local, self.jobs, self._deletions.is_deferred = False, 1, True
        try:
            self._check_cluster(wait_for_scale_up)
        except BaseException:
            self.disconnect()
            raise

    def with_jobs(self, jobs: int) -> Workspace:
        """Sets the thread count only while disconnected, since a worker's task has one thread."""
        return super().with_jobs(jobs) if self.is_local else self

    def disconnect(self) -> None:
        if not self.is_local:
            self.is_local, self.jobs, self._deletions.is_deferred = True, self.max_jobs, False
            delete_files(*self._deletions.drain())
            self._client.close()

    @contextmanager
    def open_write_session(self) -> Iterator[None]:
        """Reconnects for one write. If the cluster has shut down, this machine writes the file."""
        with self._write_lock:
            with suppress(NgramError):
                self._connect(wait_for_scale_up=False, timeout=_SECONDS_TO_RECONNECT)
            try:
                yield
            finally:
                self.disconnect()

    def write[Item](self, file: BinaryIO, work: Callable[[Item], Array], chunks: Sequence[Item], label: str) -> None:
        if self.is_local:
            return super().write(file, work, chunks, label)
        tasks = [chunks[task] for task in threads.split_range(len(chunks), _BLOCKS_PER_TASK)]
        rounds, render = threads.split_range(len(tasks), _TASKS_PER_ROUND), partial(_spill_text, self.directory, work)
        texts = (self.join_extents(self.run(render, tasks[batch], 1), np.uint8) for batch in rounds)
        for text in progress.track(texts, label, "B", len):
            byte_ranges = threads.split_range(len(text), _BYTES_PER_COPY)
            self.write_sections(
                file,
                [FileSection(chunk.stop - chunk.start, partial(_copy_range, text, chunk)) for chunk in byte_ranges],
            )

    def write_sections(self, file: BinaryIO, sections: Sequence[FileSection]) -> list[Any]:
        """Has the workers write directly to a new, uncompressed file, if they can all open it."""
        if self.is_local or getattr(file, "mode", None) != "xb":
            return super().write_sections(file, sections)
        file.flush()
        offsets = np.cumsum([file.tell(), *(section.size for section in sections)]).tolist()
        write_section = partial(_write_section, os.path.abspath(file.name), sections, offsets)
        results = self.run(write_section, range(len(sections)), 1)
        if not all(results):
            return super().write_sections(file, sections)
        file.seek(offsets[-1])
        return [result for (result,) in results]

    def run[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item], max_concurrency: int
    ) -> list[Result]:
        if self.is_local:
            return super().run(work, items, max_concurrency)
        if self.temp_dir is not None and len(pickled := import_module("cloudpickle").dumps(work)) > _MAX_INLINE_BYTES:
            work = partial(_run_pickled, self.store_array(np.frombuffer(pickled, np.uint8)))
        # Dask searches lists and tuples for tasks of its own, but it does not look inside a `partial`.
        tasks = [partial(delete_files, *self._deletions.drain()), *(partial(work, item) for item in items)]
        futures = self._client.map(operator.call, tasks, pure=False)
        try:
            return list(map(self._wait_for_result, futures))[1:]
        except self._distributed.KilledWorker as error:
            hint = "Dask counts mapped files as memory, so start workers with --memory-limit 0"
            raise NgramError(f"a task was lost with each worker that tried it; {hint}") from error
        except (CancelledError, OSError) as error:
            raise NgramError(f"the cluster could not finish a task: {error}") from error
        finally:
            self._client.cancel(futures)

    def _wait_for_result(self, future: Any) -> Any:
        """Returns a task's result. Polls the cluster, because Dask waits forever if no worker can run the task."""
        while True:
            try:
                return future.result(timeout=_SECONDS_BETWEEN_CHECKS)
            except TimeoutError:
                if future.status == "error":
                    raise
                self._check_cluster()

    def _check_cluster(self, wait_for_scale_up: bool = True) -> None:
        """Waits for a worker and checks versions. `wait_for_scale_up` gives an adaptive cluster a longer timeout."""
        has_worker = self._wait_for_worker(_SECONDS_WITHOUT_WORKERS)
        self._check_versions()
        if has_worker:
            return
        if not (wait_for_scale_up and self._is_adaptive()):
            raise NgramError(f"the cluster has had no worker for {_SECONDS_WITHOUT_WORKERS} seconds")
        warn(
            f"the adaptive cluster at {self._address} has no worker; waiting up to {_SECONDS_TO_SCALE_UP} seconds",
            subject="",
        )
        if not self._wait_for_worker(_SECONDS_TO_SCALE_UP):
            raise NgramError(f"the adaptive cluster started no worker in {_SECONDS_TO_SCALE_UP} seconds")
        self._check_versions()

    def _wait_for_worker(self, timeout: float) -> bool:
        """Returns whether a worker is running within `timeout` seconds."""
        pending_task = self._client.submit(int, pure=False)  # An adaptive cluster scales up only for pending tasks.
        try:
            self._client.wait_for_workers(1, timeout=timeout)
        except TimeoutError:
            return False
        finally:
            pending_task.release()
        return True

    def _is_adaptive(self) -> bool:
        """Returns whether an autoscaler has polled the scheduler's `adaptive_target`. Dask has no direct query."""

        def has_been_polled(dask_scheduler: Any) -> bool:
            return any("adaptive_target" in counts for counts in dask_scheduler.counters["op"].components)

        return bool(self._client.run_on_scheduler(has_been_polled))

    def _check_versions(self) -> None:
        """Raises NgramError unless the scheduler and all workers have the client's versions of Python and ngramlm."""
        versions = self._client.get_versions()
        machines = {_SCHEDULER: versions["scheduler"], **versions["workers"]}
        pythons = {name: _get_python_version(reported) for name, reported in machines.items()}
        _check_same_version("Python", _get_python_version(versions["client"]), pythons)

        # A nested function is pickled by value, so it runs even where ngramlm is missing.
        def get_ngramlm_version() -> str:
            try:
                return str(import_module("ngramlm").__version__)
            except ImportError:
                return "missing"

        reported = {_SCHEDULER: self._client.run_on_scheduler(get_ngramlm_version)}
        _check_same_version(
            "ngramlm", get_ngramlm_version(), reported | self._client.run(get_ngramlm_version, on_error="ignore")
        )


class _DeletionQueue:
    """Queues files for a worker to delete while `is_deferred`, since deleting large files is slow."""

    def __init__(self) -> None:
        self.is_deferred = False
        self._paths: list[str] = []

    def add(self, path: str) -> None:
        if self.is_deferred:
            self._paths.append(path)
        else:
            delete_files(path)

    def drain(self) -> list[str]:
        paths, self._paths = self._paths, []
        return paths


def _run_pickled(pickled_work: Column, item: object) -> Any:
    return pickle.loads(pickled_work[:].data)(item)


def _spill_text[Item](directory: str, work: Callable[[Item], Array], chunks: Sequence[Item]) -> list[Extent]:
    return spill_chunks(directory, map(work, chunks))


def _copy_range(column: Column, chunk: slice, file: BinaryIO) -> None:
    for start in range(chunk.start, chunk.stop, arrays.LARGE_CHUNK_SIZE):
        file.write(column[start : min(start + arrays.LARGE_CHUNK_SIZE, chunk.stop)].data)


def _write_section(path: str, sections: Sequence[FileSection], offsets: list[int], index: int) -> list[Any]:
    """Writes one section, and returns its result in a list, which is empty if this worker cannot open the file."""
    try:
        with open(path, "r+b") as file:
            file.seek(offsets[index])
            return [sections[index].write(file)]
    except FileNotFoundError, PermissionError:
        return []


def _get_python_version(versions: dict[str, Any]) -> str:
    return ".".join(versions["host"]["python"].split(".")[:2])


def _check_same_version(program: str, expected: str, by_machine: dict[str, str]) -> None:
    for machine, version in by_machine.items():
        if version != expected:
            raise NgramError(f"{program} is {version} on {machine}, but {expected} here; install the same everywhere")
