"""The options for a job's memory budget, temporary directory and cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, NamedTuple

from ngramlm.util.errors import UsageError
from ngramlm.util.parameters import ParameterSpec
from ngramlm.util.types import Path
lazy from ngramlm.distributed.cluster import ClusterWorkspace
lazy from ngramlm.storage.disk import DiskWorkspace


class Resources(NamedTuple):
    memory: Annotated[
        int | str | None, ParameterSpec("Memory budget, such as 2G; by default, 30% of available memory.")
    ] = None
    temp_dir: Annotated[Path | None, ParameterSpec("Directory for temporary files; by default, TMPDIR.")] = None
    scheduler: Annotated[str | None, ParameterSpec("Dask scheduler address. All files must be on shared storage.")] = (
        None
    )


@contextmanager
def open_workspace(resources: Resources, jobs: int, needs_files: bool = True) -> Iterator[DiskWorkspace]:
    """Yields a disk workspace on this machine or on a cluster.

    An exception deletes its files immediately. Otherwise they are deleted when the workspace is garbage-collected.
    """
    _, temp_dir, scheduler = resources
    if scheduler is not None and temp_dir is None and needs_files:
        raise UsageError("`scheduler` needs a `temp_dir` on storage that the workers share")
    workspace = DiskWorkspace(temp_dir, jobs) if scheduler is None else ClusterWorkspace(scheduler, temp_dir, jobs)
    try:
        try:
            yield workspace
        finally:
            workspace.disconnect()
    except BaseException:
        workspace.close()
        raise
