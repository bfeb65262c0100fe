"""Running a step under limits, and leaving none of its processes behind."""

import contextlib
import os
import re
import signal
import stat
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import psutil

from fairverify.encoding import IfAny
from fairverify.io.terminal import progress

_BLOCK = 4096  # even an empty file takes room, as an inode and a name
MARK = "FAIRVERIFY_RUN"
TEMPORARY = ("/tmp", "/dev/shm")
MB = 10**6
_POLL = 0.1
_NORMAL = None, ""  # no verdict, and no reason
_NO_ROOM = re.compile("No space left on device|File too large|File size limit exceeded")
_OUT_OF_MEMORY = re.compile(r"MemoryError|out of memory|bad_alloc|can(no|')t allocate memory", re.I)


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


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_mb: int
    processes: int  # threads count, as they do for the kernel
    output_mb: int  # all that is written, temporary files and the log included

    @property
    def fits_in_memory(self) -> bool:
        """If so, temporary folders are in memory, where the kernel caps their size.

        Polling can miss a small limit, but a large one takes many seconds to pass.
        """
        return 4 * self.output_mb <= self.memory_mb


@dataclass(frozen=True)
class Step:
    """What one command may see and use. The maps go from the path inside to the folder outside."""

    name: str
    mounts: dict[str, Path]
    writable: dict[str, Path]  # some of the mounts
    limits: Limits
    network: bool = False
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class StepRun:
    step: str
    command: str
    log: str
    verdict: str | None  # None: it ended normally
    reason: str
    seconds: float
    peak_mb: float | None  # None: its processes could not be seen
    wrote: IfAny[list[str]] = None  # by training


@dataclass(frozen=True)
class Launch:
    command: list[str]
    environment: dict[str, str]
    # For a step that does not descend from the command: its first process, once it can be found.
    find_root: Callable[[], psutil.Process | None] | None = None
    kernel_holds_memory: bool = False


def _is_alive(process: psutil.Process) -> bool:
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def _end(child: subprocess.Popen[bytes], seen: set[psutil.Process], mark: str | None) -> None:
    """Under bubblewrap, ending the first process ends all. Elsewhere, a mark shows daemons."""
    with contextlib.suppress(OSError):
        os.killpg(child.pid, signal.SIGKILL)
    for process in psutil.process_iter() if mark else ():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(MARK) == mark:
                seen.add(process)
    for process in seen:
        with contextlib.suppress(psutil.Error):
            process.kill()
    child.wait()
    deadline = time.monotonic() + 10
    while total(seen, _is_alive) and time.monotonic() < deadline:
        time.sleep(_POLL)


def tail(log: Path, size: int) -> str:
    with log.open("rb") as stream:
        stream.seek(max(log.stat().st_size - size, 0))
        return stream.read().decode(errors="replace")


def supervise(launch: Launch, step: Step, script: str, log: Path) -> StepRun:
    """`script` is the step's command as the record shows it."""
    start, peak, next_disk_check = time.monotonic(), 0, 0.0
    limits, written = step.limits, list(step.writable.values())
    most_memory, most_output = limits.memory_mb * MB, limits.output_mb * MB
    allowance = bytes_below(written) + most_output
    too_large = "invalid_output", f"it wrote more than {limits.output_mb:,} MB"
    too_many = "crashed", f"it started more than {limits.processes:,} processes and threads"
    stop: tuple[str | None, str] = _NORMAL
    with (
        log.open("wb") as stream,
        progress(None, step.name.capitalize(), bar_format="{desc}: {elapsed}") as bar,
    ):
        child = subprocess.Popen(
            launch.command,
            cwd=step.mounts["/entry"],
            env=launch.environment,
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            start_new_session=True,
        )
        root, seen = None, set[psutil.Process]()
        # Popen's own timed wait sleeps in steps, which adds up over a final's many short runs.
        (waiter := threading.Thread(target=child.wait, daemon=True)).start()
        try:
            while stop is _NORMAL and waiter.is_alive():
                processes = []
                with contextlib.suppress(psutil.Error):
                    root = root or (launch.find_root or partial(psutil.Process, child.pid))()
                    processes = [root, *root.children(recursive=True)] if root else []
                seen.update(processes)
                in_memory, deleted = nameless_bytes(processes)
                # Not their sum: a file in memory may be mapped too.
                memory = max(resident_bytes(processes, most_memory), in_memory)
                peak, now = max(peak, memory), time.monotonic()
                if memory > most_memory and not launch.kernel_holds_memory:
                    stop = "out_of_memory", f"it used more than {limits.memory_mb:,} MB"
                elif now - start > limits.seconds:
                    stop = "timed_out", f"it ran for more than {limits.seconds:g} s"
                elif total(processes, psutil.Process.num_threads) > limits.processes:
                    stop = too_many
                elif capped_bytes(processes, TEMPORARY, most_output) >= most_output:
                    stop = too_large
                elif now > next_disk_check:
                    if bytes_below(written) + deleted + log.stat().st_size > allowance:
                        stop = too_large
                    next_disk_check = now + 20 * (time.monotonic() - now)  # a twentieth of the time
                bar.update(0)
                waiter.join(_POLL)
        finally:
            _end(child, seen, launch.environment.get(MARK))
    if stop is _NORMAL and bytes_below(written) + log.stat().st_size >= allowance:
        stop = too_large
    if stop is _NORMAL and (status := child.returncode):
        said = tail(log, 1000)
        if status in (-signal.SIGKILL, 128 + signal.SIGKILL):  # the kernel's way
            stop = "out_of_memory", f"it was killed, as for using over {limits.memory_mb:,} MB"
        elif _NO_ROOM.search(said):
            stop = too_large
        else:
            verdict = "out_of_memory" if _OUT_OF_MEMORY.search(said) else "crashed"
            stop = verdict, f"it ended with status {status}"
    seconds, peak_mb = time.monotonic() - start, peak / MB if root else None
    return StepRun(step.name, script, log.name, *stop, seconds, peak_mb)
