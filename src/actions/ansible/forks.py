"""Prints how many forks Ansible may use here, for the number of hosts that it is given. docs/ansible.md has the rule."""

from __future__ import annotations

import os
import sys
from pathlib import Path, PurePosixPath
from typing import Iterator

MIB = 1024 * 1024
ANSIBLES_DEFAULT = 5
MOST = 50
# A task costs the controller well under a tenth of a second, and its fork then waits for the host.
PER_PROCESSOR = 25
CONTROLLER_BYTES = 512 * MIB
FORK_BYTES = 100 * MIB
# A fork ends up with its own copy of much that the controller knows about every host.
FORK_BYTES_PER_HOST = MIB // 10
# Other attempts may start on the same machine, and see the same free memory.
SHARE_OF_FREE_MEMORY = 0.25


def cgroups(controller: str) -> Iterator[Path]:
    """Yields the folders of this process's control group and of those above it, in either version of the hierarchy."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            yield from (Path("/sys/fs/cgroup", controllers, each) for each in (own, *own.parents))


def numbers_in(folder: Path, *names: str) -> list[int]:
    """Leaves out "max" and -1, which mean no limit."""
    texts = [(folder / name).read_text() for name in names if (folder / name).exists()]
    return [int(word) for text in texts for word in text.split() if word.isdigit()]


def processors() -> float:
    quotas = [numbers_in(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us") for folder in cgroups("cpu")]
    return min([len(os.sched_getaffinity(0)), *(each[0] / each[1] for each in quotas if len(each) == 2)])


def memory() -> float:
    limits = [limit for each in cgroups("memory") for limit in numbers_in(each, "memory.max", "memory.limit_in_bytes")]
    free = int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]) * 1024
    # Outside a pod, the limit is that of the service with all of its attempts.
    if os.environ.get("CLUSTEROPS_ATTEMPT") or min(limits, default=free) >= free:
        return min([free, *limits]) * SHARE_OF_FREE_MEMORY
    return min(limits)


def forks_for(hosts: int) -> int:
    by_memory = (memory() - CONTROLLER_BYTES) / (FORK_BYTES + hosts * FORK_BYTES_PER_HOST)
    return max(ANSIBLES_DEFAULT, int(min(hosts, MOST, processors() * PER_PROCESSOR, by_memory)))


print(forks_for(int(sys.argv[1])))
