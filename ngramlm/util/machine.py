"""The memory and the processors that this process may use, within the limits of its container."""

import functools
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def get_available_memory(root: Path = Path("/")) -> int:
    """Returns the bytes that can be allocated now, within all cgroup limits. `root` contains proc/ and sys/."""
    try:
        meminfo = (root / "proc/meminfo").read_text()
    except OSError:  # Other systems than Linux are assumed to have half of their memory free.
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2 if hasattr(os, "sysconf") else 8 << 30
    amounts = [1024 * int(size) for size in re.findall(r"Mem(?:Available|Total):\s*(\d+)", meminfo)]
    for directory, _ in _iter_cgroups(root, "memory"):
        amounts += _compute_cgroup_headrooms(directory)
    return max(min(amounts), 0)


def _compute_cgroup_headrooms(directory: Path) -> list[int]:
    """Returns the unused bytes under each memory limit of the cgroup (v1 or v2) in `directory`."""
    statistics, limits = {}, []
    with suppress(OSError):
        lines = re.findall(r"(?m)^(\w+) (\d+)$", (directory / "memory.stat").read_text())
        statistics = {key: int(value) for key, value in lines}
    for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # Without this limit, the file is absent or contains "max".
            limits.append(int((directory / name).read_text()))
    if "hierarchical_memory_limit" in statistics:  # In v1, this includes ancestors that a container does not mount.
        limits.append(statistics["hierarchical_memory_limit"])
    # The kernel can reclaim the page cache, except for tmpfs pages (shmem).
    used_keys = ("total_rss", "total_shmem") if "total_rss" in statistics else ("anon", "shmem")
    used_bytes = sum(statistics.get(key, 0) for key in used_keys)
    return [limit - used_bytes for limit in limits]


def count_available_cores() -> int:
    cores = os.process_cpu_count() or 1
    return min(cores, get_cpu_quota() or cores)


@functools.cache
def get_cpu_quota(root: Path = Path("/")) -> int | None:
    """Returns the container's CPU quota in cores, rounded up, or None if it has no limit."""
    quotas = []
    for directory, is_unified in _iter_cgroups(root, "cpu"):
        names = ["cpu.max"] if is_unified else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(OSError, ValueError):  # A group with no limit has no file, or says "max" or -1.
            quota, period = map(int, " ".join((directory / name).read_text() for name in names).split())
            if quota > 0:
                quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)


def _iter_cgroups(root: Path, controller: str) -> Iterator[tuple[Path, bool]]:
    """Yields the directory of each cgroup of this process and of its ancestors, and whether it is cgroup v2."""
    with suppress(OSError):
        for controllers, group in re.findall(r"(?m)^\d+:([^:]*):/(.*)$", (root / "proc/self/cgroup").read_text()):
            if not controllers or controller in controllers.split(","):
                for ancestor in (Path(group), *Path(group).parents):
                    yield root / "sys/fs/cgroup" / controllers / ancestor, not controllers
