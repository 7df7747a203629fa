"""The memory and cores that this process may really use, container limits included."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil


def free_memory(root: Path = Path("/")) -> int:
    """Bytes that could be taken without swapping or being killed."""
    free = [psutil.virtual_memory().available]
    for group in _cgroups(root, "memory"):
        for limit, used in (("max", "current"), ("limit_in_bytes", "usage_in_bytes")):
            with suppress(OSError, ValueError):  # No such version of cgroups, or no limit.
                room = _number(group / f"memory.{limit}") - _number(group / f"memory.{used}")
                free.append(room + _reclaimable(group))
    return int(min(free))


def cores(root: Path = Path("/")) -> int:
    counts = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        counts.append(len(os.sched_getaffinity(0)))
    for group in _cgroups(root, "cpu"):
        with suppress(OSError, ValueError):
            quota, period = (group / "cpu.max").read_text().split()
            counts.append(int(quota) // int(period))
        with suppress(OSError, ValueError):
            if (share := _number(group / "cpu.cfs_quota_us")) > 0:
                counts.append(share // _number(group / "cpu.cfs_period_us"))
    return max(1, min(counts))


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """This process's control group and those above it, any of which may set a limit."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                for group in (own, *own.parents):
                    yield root / "sys/fs/cgroup" / controllers / group


def _reclaimable(group: Path) -> int:
    """Bytes of page cache. The cgroup counts them as used, but the kernel frees them on demand."""
    stat = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    names = ("active_file", "inactive_file")
    return sum(int(stat.get(f"total_{name}", stat.get(name, 0))) for name in names)


def _number(file: Path) -> int:
    return int(file.read_text())
