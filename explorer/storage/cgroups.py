"""The memory and processors that Linux control groups allow, as on Binder. psutil sees only the host's."""

import functools
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_ROOT, _OWN = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_VERSIONS = {  # by controller: the files of the limit and the usage, and how memory.stat names a subtree's totals
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
_UNLIMITED = 2**60


def allowance() -> float:
    """Bytes, under the tightest limit. Cached files count as free."""
    least = math.inf
    for folder, controller, limit in _limits():
        _, usage, prefix = _VERSIONS[controller]
        with suppress(OSError, ValueError):
            stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            cached = sum(int(stat.get(f"{prefix}{state}_file", 0)) for state in ("active", "inactive"))
            least = min(least, max(limit - int((folder / usage).read_text()) + cached, 0))
    return least


@functools.cache
def _limits() -> list[tuple[Path, str, int]]:
    found = []
    for folder, controller in _groups():
        with suppress(OSError, ValueError, KeyError):  # No such group, or its limit is "max".
            if (limit := int((folder / _VERSIONS[controller][0]).read_text())) < _UNLIMITED:
                found.append((folder, controller, limit))
    return found


@functools.cache
def processors() -> float:
    """How many can be kept busy under the tightest quota."""
    least = math.inf
    for folder, controller in _groups():
        with suppress(OSError, ValueError):
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controller else ("cpu.max",)
            quota, period = (int(word) for name in files for word in (folder / name).read_text().split())
            least = min(least, quota / period) if quota > 0 else least
    return least


def _groups() -> Iterator[tuple[Path, str]]:
    """This process's groups and those above them. In a container, a group is mounted as the root."""
    with suppress(OSError, ValueError):
        for _, controller, group in (line.split(":", 2) for line in _OWN.read_text().splitlines()):
            own = PurePosixPath(group.lstrip("/"))
            yield from ((_ROOT / controller / path, controller) for path in (own, *own.parents))
