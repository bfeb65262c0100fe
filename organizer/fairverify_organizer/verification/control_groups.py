"""The kernel's own memory limit for a command, where this user may set one."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

_ROOT = Path("/sys/fs/cgroup")


class MemoryGroup:
    """Wraps a command in a control group. Where none can be made, `prefix` is empty."""

    def __init__(self, name: str, limit: int) -> None:
        self.folder: Path | None = None
        self.prefix: list[str] = []
        with contextlib.suppress(OSError, subprocess.SubprocessError, ValueError):
            if (_ROOT / "cgroup.controllers").exists():
                self._through_systemd(limit)
            else:
                self._directly(name, limit)

    def _directly(self, name: str, limit: int) -> None:
        """Version 1. The group lies inside this process's own, whose limits still hold."""
        lines = Path("/proc/self/cgroup").read_text().splitlines()
        (ours,) = (line.split(":", 2)[2] for line in lines if ":memory:" in line)
        folder = _ROOT / "memory" / ours.lstrip("/") / name
        folder.mkdir()
        self.folder = folder
        (folder / "memory.limit_in_bytes").write_text(str(limit))
        if (with_swap := folder / "memory.memsw.limit_in_bytes").exists():
            with_swap.write_text(str(limit))
        self.prefix = ["/bin/sh", "-ec", 'echo $$ >"$0"; exec "$@"', str(folder / "cgroup.procs")]

    def _through_systemd(self, limit: int) -> None:
        """Version 2 belongs to systemd, which may accept a limit that it cannot apply."""
        if not (program := shutil.which("systemd-run")):
            return
        runtime = f"XDG_RUNTIME_DIR={os.environ.get('XDG_RUNTIME_DIR', '')}"
        words = ["/usr/bin/env", runtime, program, "--scope", "--quiet", "--collect"]
        words.append("--expand-environment=no")  # systemd 254 or newer
        words += ["--user"] if os.getuid() else []
        words += [f"--property=MemoryMax={limit}", "--property=MemorySwapMax=0", "--"]
        read_back = f"cat {_ROOT}`cut -d: -f3 /proc/self/cgroup`/memory.max"
        held = subprocess.check_output(
            [*words, "/bin/sh", "-c", read_back], env={}, stderr=subprocess.DEVNULL, timeout=20
        )
        if int(held) <= limit:
            self.prefix = [*words, "/usr/bin/env", "-u", "XDG_RUNTIME_DIR"]

    def remove(self) -> None:
        if self.folder:
            with contextlib.suppress(OSError):
                self.folder.rmdir()
