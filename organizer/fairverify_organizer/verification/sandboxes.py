"""The command line that confines a step under bubblewrap, or leaves it unconfined."""

import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from fairverify import FairverifyError
from fairverify.io.outputs import write_text

from .supervision import MARK, MB, TEMPORARY, Launch, Limits, Step

_CGROUPS = Path("/sys/fs/cgroup")
_PROGRAMS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives")
_SYSTEM = (*_PROGRAMS, "/etc/ld.so.cache", "/etc/fonts", "/sys/devices/system/cpu")
_TRUST = ("/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust")
_NETWORK = ("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", *_TRUST)
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
_PYTHON = ("bin", "lib", "lib64", "include", "pyvenv.cfg")
_PRLIMIT = "/usr/bin/prlimit"
_GPU_DEVICES = ("nvidia*", "dri", "kfd")
STARTED = "fairverify: the step has started"
WITHOUT = "To run the code unconfined, with all your rights, add --no-sandbox."


class MemoryGroup:
    """The kernel's own memory limit. Where this user may set none, `prefix` is empty."""

    def __init__(self, name: str, limit: int) -> None:
        self.folder: Path | None = None
        self.prefix: list[str] = []
        with contextlib.suppress(OSError, subprocess.SubprocessError, ValueError):
            if (_CGROUPS / "cgroup.controllers").exists():
                self._through_systemd(limit)
            else:
                self._directly(name, limit)

    def _directly(self, name: str, limit: int) -> None:
        """Version 1. The group lies inside this process's own, whose limits still hold."""
        lines = Path("/proc/self/cgroup").read_text().splitlines()
        (ours,) = (line.split(":", 2)[2] for line in lines if ":memory:" in line)
        folder = _CGROUPS / "memory" / ours.lstrip("/") / name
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
        read_back = f"cat {_CGROUPS}`cut -d: -f3 /proc/self/cgroup`/memory.max"
        held = subprocess.check_output(
            [*words, "/bin/sh", "-c", read_back], env={}, stderr=subprocess.DEVNULL, timeout=20
        )
        if int(held) <= limit:
            self.prefix = [*words, "/usr/bin/env", "-u", "XDG_RUNTIME_DIR"]

    def remove(self) -> None:
        if self.folder:
            with contextlib.suppress(OSError):
                self.folder.rmdir()


def write_etc(folder: Path) -> dict[str, Path]:
    """The files by which code looks up its own user and host. They show nothing of this machine."""
    texts = {
        "passwd": f"entry:x:{os.getuid()}:{os.getgid()}:entry:/tmp:/bin/sh\n",
        "group": f"entry:x:{os.getgid()}:\n",
        "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    }
    for name, text in texts.items():
        write_text(folder / name, text)
    return {f"/etc/{name}": folder / name for name in texts}


class Sandbox:
    """No confinement, and the interface of the two that have some."""

    name = "none"
    confines = False
    has_own_python = False

    def __init__(self, limits: Limits, gpu: bool) -> None:
        self.limits, self.gpu, self.mark = limits, gpu, f"fairverify-{os.urandom(6).hex()}"
        # What holds each limit: the "kernel", our own "polling", or "nothing".
        self.enforced = dict.fromkeys(("memory", "processes", "output"), "polling")

    def path(self, step: Step, inside: str) -> str:
        return inside if self.confines else str(step.mounts[inside])

    def variables(self, step: Step) -> dict[str, str]:
        """The step's whole environment. None of the organizer's is in it."""
        temporary = self.path(step, "/tmp")
        variables = {
            # A required package that the organizer has already keeps its commands there.
            "PATH": f"{self.path(step, '/env')}/bin:{sys.prefix}/bin:/usr/local/bin:/usr/bin:/bin",
            "HOME": temporary,
            "TMPDIR": temporary,
            "USER": "entry",
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        if step.network and not self.has_own_python and Path(_CERTIFICATES).exists():
            variables["PIP_CERT"] = _CERTIFICATES
        return variables | ({} if self.gpu else {"CUDA_VISIBLE_DEVICES": ""}) | step.variables

    def shell(self, script: str, prelude: str = "") -> list[str]:
        """Its first words show that the sandbox worked, so a failure after them is the entry's."""
        return ["/bin/sh", "-c", f'{prelude}echo {STARTED}; exec /bin/sh "$@"', "sh", "-ec", script]

    def launch(self, step: Step, script: str) -> Launch:
        return Launch(self.shell(script), self.variables(step) | {MARK: self.mark})

    def clean_up(self) -> None:
        pass


class Bubblewrap(Sandbox):
    name = "bubblewrap"
    confines = True

    def __init__(self, limits: Limits, gpu: bool, secrets: Sequence[Path], scratch: Path) -> None:
        super().__init__(limits, gpu)
        self.etc = write_etc(scratch / "etc")
        self.secrets = [path.resolve() for path in secrets]
        self.program = shutil.which("bwrap") or ""
        self.group: MemoryGroup | None = None
        if not self.program:
            raise FairverifyError(
                "There is no sandbox. On Linux, install bubblewrap (apt install bubblewrap). "
                f"{WITHOUT}"
            )
        command = [*self._confinement(Step("trial", {}, {}, limits)), "/bin/sh", "-c", "true"]
        if (trial := subprocess.run(command, capture_output=True, text=True, env={})).returncode:
            raise FairverifyError(
                f"bubblewrap cannot make a sandbox here ({trial.stderr.strip()}). Allow "
                f"unprivileged user namespaces, or use another machine. {WITHOUT}"
            )
        self.has_size = "--size" in subprocess.check_output([self.program, "--help"], text=True)

    def _covers(self, shown: str) -> Iterator[str]:
        """Hide the secrets that lie inside a folder which the step sees, as in /usr/src/app."""
        real = Path(shown).resolve()
        within = [secret for secret in self.secrets if real in secret.parents]
        for secret in within:
            is_covered = any(map(secret.parent.is_relative_to, within))
            if secret.exists() and not is_covered:
                there = str(shown / secret.relative_to(real))
                if secret.is_dir():
                    yield from ("--tmpfs", there, "--remount-ro", there)
                else:
                    yield from ("--ro-bind", "/dev/null", there)

    def _confinement(self, step: Step) -> list[str]:
        words = [self.program, "--unshare-all", "--die-with-parent", "--new-session"]
        words += ["--cap-drop", "ALL", "--hostname", "sandbox"]
        prefixes = dict.fromkeys((sys.base_prefix, sys.prefix))
        shown = [*_SYSTEM, *(f"{prefix}/{part}" for prefix in prefixes for part in _PYTHON)]
        if step.network:
            words.append("--share-net")
            shown += _NETWORK
        words += ["--proc", "/proc", "--dev", "/dev"]
        for inside, outside in step.mounts.items():
            if inside in TEMPORARY and step.limits.fits_in_memory and self.has_size:
                words += ["--size", str(step.limits.output_mb * MB), "--tmpfs", inside]
            else:
                access = "--bind" if inside in step.writable else "--ro-bind"
                words += [access, str(outside), inside]
        if self.gpu:
            shown.append("/sys")
        for path in shown:
            words += ["--ro-bind-try", path, path]
        for inside, file in self.etc.items():
            if inside not in shown:
                words += ["--ro-bind", str(file), inside]
        for path in shown:
            words += self._covers(path)
        if self.gpu:
            devices = [file for pattern in _GPU_DEVICES for file in Path("/dev").glob(pattern)]
            if not devices:
                raise FairverifyError("This machine has no GPU device in /dev. Leave out --gpu.")
            words += [word for path in map(str, devices) for word in ("--dev-bind", path, path)]
        return [*words, "--remount-ro", "/dev", "--remount-ro", "/"]

    def launch(self, step: Step, script: str) -> Launch:
        limits, inner = step.limits, self.shell(script)
        if Path(_PRLIMIT).exists():  # for whatever happens between two of the supervisor's looks
            caps = f"--nproc={2 * limits.processes}", f"--fsize={limits.output_mb * MB}"
            inner = [_PRLIMIT, "--core=0", *caps, "--", *inner]
        self.group = group = MemoryGroup(self.mark, limits.memory_mb * MB)
        self.enforced["memory"] = "kernel" if group.prefix else "polling"
        command = [*group.prefix, *self._confinement(step), "--chdir", "/entry", "--", *inner]
        return Launch(command, self.variables(step), kernel_holds_memory=bool(group.prefix))

    def clean_up(self) -> None:
        if self.group:
            self.group.remove()
