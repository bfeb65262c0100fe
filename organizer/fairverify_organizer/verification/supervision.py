"""Running a command under limits, and leaving none of its processes behind."""

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from fairverify.kit.terminal import progress

MARK = "FAIRVERIFY_RUN"
_POLL = 0.1
_OUT_OF_MEMORY = re.compile(r"MemoryError|out of memory|bad_alloc|can(no|')t allocate memory", re.I)


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_mb: int
    processes: int  # threads count, as they do for the kernel
    output_mb: int  # all that is written, temporary files and the log included


@dataclass(frozen=True)
class Outcome:
    verdict: str | None  # None: it ended normally
    reason: str
    seconds: float
    peak_mb: float


def _bytes_below(paths: Sequence[Path]) -> int:
    total = 0
    for path in paths:
        for folder, _, names in os.walk(path):
            for name in names:
                with contextlib.suppress(OSError):
                    total += os.lstat(os.path.join(folder, name)).st_size
    return total


def _total(processes: list[psutil.Process], measure: Callable[[psutil.Process], int]) -> int:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += measure(process)
    return total


def _shared_memory(process: psutil.Process) -> int:
    try:
        return int(process.memory_full_info().pss)
    except (psutil.AccessDenied, AttributeError):
        return int(process.memory_info().rss)


def _family(root: psutil.Process) -> list[psutil.Process]:
    try:
        return [root, *root.children(recursive=True)]
    except psutil.Error:
        return []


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
    while (
        _total(list(seen), lambda p: p.is_running() and p.status() != psutil.STATUS_ZOMBIE)
        and time.monotonic() < deadline
    ):
        time.sleep(_POLL)


def tail(log: Path, size: int) -> str:
    with log.open("rb") as stream:
        stream.seek(max(log.stat().st_size - size, 0))
        return stream.read().decode(errors="replace")


def supervise(
    command: Sequence[str],
    *,
    name: str,
    folder: Path,
    environment: dict[str, str],
    log: Path,
    written: Sequence[Path],
    limits: Limits,
) -> Outcome:
    start, peak, next_disk_check = time.monotonic(), 0, 0.0
    allowance = _bytes_below(written) + limits.output_mb * 10**6
    too_large = ("invalid_output", f"it wrote more than {limits.output_mb:,} MB")
    stop: tuple[str | None, str] | None = None
    with (
        log.open("wb") as stream,
        progress(None, name.capitalize(), bar_format="{desc}: {elapsed}") as bar,
    ):
        child = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            start_new_session=True,
        )
        root = psutil.Process(child.pid)
        seen = {root}
        try:
            while stop is None and child.poll() is None:
                seen.update(family := _family(root))
                memory = _total(family, lambda process: process.memory_info().rss)
                if (
                    memory > limits.memory_mb * 10**6
                ):  # workers share pages, so count again, exactly
                    memory = _total(family, _shared_memory)
                peak, now = max(peak, memory), time.monotonic()
                if memory > limits.memory_mb * 10**6:
                    stop = "out_of_memory", f"it used more than {limits.memory_mb:,} MB"
                elif now - start > limits.seconds:
                    stop = "timed_out", f"it ran for more than {limits.seconds:g} s"
                elif _total(family, psutil.Process.num_threads) > limits.processes:
                    stop = (
                        "crashed",
                        f"it started more than {limits.processes:,} processes and threads",
                    )
                elif now > next_disk_check:
                    stop = (
                        too_large
                        if _bytes_below(written) + log.stat().st_size > allowance
                        else None
                    )
                    next_disk_check = now + 20 * (time.monotonic() - now)  # a twentieth of the time
                bar.update(0)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL)
        finally:
            _end(child, seen, environment.get(MARK))
    if stop is None and _bytes_below(written) + log.stat().st_size >= allowance:
        stop = too_large
    if stop is None and child.returncode:
        killed = child.returncode in (-signal.SIGKILL, 128 + signal.SIGKILL)  # the kernel's way
        starved = killed or _OUT_OF_MEMORY.search(tail(log, 1000))
        stop = "out_of_memory" if starved else "crashed", f"it ended with status {child.returncode}"
    return Outcome(*(stop or (None, "")), time.monotonic() - start, peak / 10**6)
