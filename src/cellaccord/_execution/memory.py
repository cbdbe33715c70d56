"""Memory limits of the machine, the process and its control groups."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

CGROUP_MEMBERSHIP_PATH = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")


def get_available_memory() -> int:
    """Return the number of bytes that this process can still allocate."""
    process = psutil.Process()
    usage = process.memory_info()
    available_bytes = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        available_bytes.append(limit - usage.vms)
    available_bytes += [limit - max(used, usage.rss) for limit, used in _read_cgroup_limits()]
    return max(min(available_bytes), 0)


def check_available_memory(byte_count: float, operation: str, remedy: str) -> None:
    """Raise MemoryError, with the estimate and `remedy`, if `byte_count` exceeds the available memory."""
    if byte_count > (available_bytes := get_available_memory()):
        raise MemoryError(
            f"{operation} needs about {byte_count / 1e9:.1f} GB, and {available_bytes / 1e9:.1f} GB are available. "
            + remedy
        )


def _read_cgroup_limits() -> Iterator[tuple[int, int]]:
    """Yield the limit and the anonymous memory, in bytes, of each control group that contains this process.

    Slurm limits an ancestor of the process's group, and containers limit the root. The page cache is not counted,
    because the kernel reclaims it.
    """
    if not CGROUP_MEMBERSHIP_PATH.exists():
        return
    for line in CGROUP_MEMBERSHIP_PATH.read_text().splitlines():
        _, controllers, group_name = line.split(":", 2)
        if not controllers:
            mount_point, limit_name = CGROUP_ROOT, "memory.max"
        elif "memory" in controllers.split(","):
            mount_point, limit_name = CGROUP_ROOT / controllers, "memory.limit_in_bytes"
        else:
            continue
        group_path = PurePosixPath(group_name.lstrip("/"))
        for directory in (mount_point / path for path in (group_path, *group_path.parents)):
            if (limit := _read_control_file(directory / limit_name)).isdigit():
                usage = re.search(r"^(?:anon|total_rss) (\d+)", _read_control_file(directory / "memory.stat"), re.M)
                yield int(limit), int(usage[1]) if usage else 0


def _read_control_file(path: Path) -> str:
    """Return "" for a file that is absent or unreadable: a container mounts only part of the hierarchy."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""
