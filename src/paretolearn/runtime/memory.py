"""Refuse work that cannot fit in memory before it starts."""

import sys
from contextlib import suppress
from pathlib import Path

import psutil

_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


class TooLittleMemory(MemoryError):
    """Unlike another library's `MemoryError`, it names what needs the memory, and the cure."""


def available_bytes() -> int:
    """What this process may still allocate: free memory, under any container or `ulimit` cap."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        for limit, held in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (cap := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                room.append(cap - held)
        with suppress(OSError, ValueError):  # no container, or a limit of "max"
            room.append(int(_CGROUP_LIMIT.read_text()) - used.rss)
    return max(0, min(room))


def require_memory(n_bytes: float, purpose: str, cure: str) -> None:
    """Raise `MemoryError`, naming the need and the cure, unless `n_bytes` can be allocated."""
    available = available_bytes()
    if n_bytes > available:
        raise TooLittleMemory(
            f"{purpose} would need about {_in_units(n_bytes)} of memory, "
            f"and {_in_units(available)} is available. {cure}"
        )


def _in_units(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.0f} MB"
