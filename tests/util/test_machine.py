"""Memory and CPU limits read from /proc and cgroups."""

from pathlib import Path

import pytest

from ngramlm.util import machine

CGROUP_V1, CGROUP_V2 = "4:memory:/", "0::/job"


def write_system_files(cgroup, contents):
    """Writes a mock /proc with 8 kB available, and `contents` to a mock /sys/fs/cgroup, in the working directory."""
    contents = {f"sys/fs/cgroup/{name}": content for name, content in contents.items()}
    contents |= {"proc/meminfo": "MemTotal: 99 kB\nMemAvailable: 8 kB\n", "proc/self/cgroup": cgroup}
    for name, content in contents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)


@pytest.mark.parametrize(
    ("cgroup", "contents", "expected"),
    [
        (CGROUP_V2, {"job/memory.max": "max", "job/memory.high": "5000", "job/memory.stat": "anon 100"}, 4900),
        (CGROUP_V2, {"job/memory.max": "6000", "job/memory.high": "5000", "job/memory.stat": "anon 100"}, 4900),
        (CGROUP_V2, {"job/memory.max": "4000", "job/memory.high": "5000", "job/memory.stat": "anon 100"}, 3900),
        (CGROUP_V2, {"memory.high": "5000", "memory.stat": "anon 700", "job/memory.stat": "anon 100"}, 4300),
        (CGROUP_V2, {"job/memory.max": "5000", "job/memory.stat": "anon 100\nfile 3000\nshmem 2000\n"}, 2900),
        (CGROUP_V2, {"job/memory.high": "5000", "job/memory.stat": "anon 6000"}, 0),
        (CGROUP_V2, {"job/memory.max": "5000"}, 5000),
        (
            CGROUP_V1,
            {
                "memory/memory.limit_in_bytes": "9223372036854771712",
                "memory/memory.stat": "hierarchical_memory_limit 5000\ntotal_rss 100\n",
            },
            4900,
        ),
        (
            CGROUP_V1,
            {
                "memory/memory.limit_in_bytes": "5000",
                "memory/memory.stat": "rss 10\nshmem 20\ntotal_cache 3000\ntotal_rss 100\ntotal_shmem 2000\n",
            },
            2900,
        ),
    ],
)
def test_available_memory_is_lowest_limit_minus_unreclaimable_pages(cgroup, contents, expected):
    write_system_files(cgroup, contents)
    assert machine.get_available_memory(Path()) == expected


@pytest.mark.parametrize(
    ("cgroup", "contents", "expected"),
    [
        (
            "0::/a/b",
            {"a/memory.max": "5000", "a/memory.stat": "anon 1000\n", "a/b/memory.max": "max", "a/b/memory.stat": ""},
            4000,
        ),
        ("4:memory:/docker/x", {"memory/memory.limit_in_bytes": "3000", "memory/memory.stat": "total_rss 500\n"}, 2500),
        ("0::/", {}, 8 * 1024),
    ],
)
def test_available_memory_respects_container_limit(cgroup, contents, expected):
    write_system_files(cgroup, contents)
    assert machine.get_available_memory(Path()) == expected


@pytest.mark.parametrize(
    ("cgroup", "contents", "expected"),
    [
        ("0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000"}, 2),
        ("3:cpu,cpuacct:/x", {"cpu,cpuacct/cpu.cfs_quota_us": "500", "cpu,cpuacct/cpu.cfs_period_us": "1000"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1000"}, None),
    ],
)
def test_cpu_quota_is_read_from_cgroup(cgroup, contents, expected):
    write_system_files(cgroup, contents)
    assert machine.get_cpu_quota(Path.cwd()) == expected
