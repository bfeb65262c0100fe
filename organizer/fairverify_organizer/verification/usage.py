"""What a step's processes hold, as far as can be seen from outside."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import psutil

_BLOCK = 4096  # even an empty file takes room, as an inode and a name


def _room(facts: os.stat_result) -> int:
    return max(facts.st_size, 512 * facts.st_blocks, _BLOCK)


def bytes_below(paths: Sequence[Path]) -> int:
    amount = 0
    for path in paths:
        for folder, folders, names in os.walk(path):
            for name in (*folders, *names):
                with contextlib.suppress(OSError):
                    amount += _room(os.lstat(os.path.join(folder, name)))
    return amount


def total(processes: Iterable[psutil.Process], measure: Callable[[psutil.Process], int]) -> int:
    amount = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            amount += measure(process)
    return amount


def family(root: psutil.Process | None) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        return [root, *root.children(recursive=True)] if root else []
    return []


def nameless_bytes(processes: Sequence[psutil.Process]) -> tuple[int, int]:
    """Open files that no folder lists: those in memory, and those deleted from a disk."""
    in_memory: dict[tuple[int, int], int] = {}
    on_disk: dict[tuple[int, int], int] = {}
    for process in processes:
        with contextlib.suppress(OSError):
            for link in list(Path(f"/proc/{process.pid}/fd").iterdir()):
                with contextlib.suppress(OSError):
                    facts = link.stat()
                    if stat.S_ISREG(facts.st_mode) and not facts.st_nlink:
                        kind = in_memory if os.readlink(link).startswith("/memfd:") else on_disk
                        kind[facts.st_dev, facts.st_ino] = 512 * facts.st_blocks
    return sum(in_memory.values()), sum(on_disk.values())


def _proportional_bytes(process: psutil.Process) -> int:
    try:
        return int(process.memory_full_info().pss)
    except (psutil.AccessDenied, AttributeError):
        return int(process.memory_info().rss)


def resident_bytes(processes: Sequence[psutil.Process], limit: int) -> int:
    """Workers share pages, so a sum that passes the limit is counted again, exactly."""
    rough = total(processes, lambda process: process.memory_info().rss)
    return total(processes, _proportional_bytes) if rough > limit else rough


def capped_bytes(processes: Sequence[psutil.Process], folders: Sequence[str], size: int) -> int:
    """What is in the step's own folders in memory. They are known from the host's by their size."""
    amount = 0
    for folder in folders:
        with contextlib.suppress(OSError, IndexError):
            facts = os.statvfs(f"/proc/{processes[-1].pid}/root{folder}")
            if abs(facts.f_blocks * facts.f_frsize - size) < 1 << 16:
                blocks, files = facts.f_blocks - facts.f_bfree, facts.f_files - facts.f_ffree
                amount += max(blocks * facts.f_frsize, files * _BLOCK)
    return amount
