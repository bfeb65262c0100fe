"""What a step may see, and the command line that confines it under bubblewrap."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fairverify import FairverifyError
from fairverify.io.outputs import write_text

from .control_groups import MemoryGroup
from .supervision import MARK, TEMPORARY, Launch, Limits

_SYSTEM = (
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/fonts",
    "/sys/devices/system/cpu",
)
_NETWORK = (
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/nsswitch.conf",
    "/etc/ssl/certs",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust",
)
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
STARTED = "fairverify: the step has started"
_PYTHON = ("bin", "lib", "lib64", "include", "pyvenv.cfg")
WITHOUT = "To run the code unconfined, with all your rights, add --no-sandbox."


def write_own_etc(folder: Path) -> dict[str, Path]:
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


@dataclass(frozen=True)
class Step:
    """What one command may see. Both maps go from the path inside to the folder outside."""

    name: str
    readable: dict[str, Path]
    writable: dict[str, Path]
    network: bool = False
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def mounts(self) -> dict[str, Path]:
        return self.readable | self.writable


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
        return str(step.mounts[inside])

    def variables(self, step: Step) -> dict[str, str]:
        """The step's whole environment. None of the organizer's is in it."""
        temporary = self.path(step, "/tmp")
        found = {
            # A required package that the organizer has already keeps its commands there.
            "PATH": f"{self.path(step, '/env')}/bin:{sys.prefix}/bin:/usr/local/bin:/usr/bin:/bin",
            "HOME": temporary,
            "TMPDIR": temporary,
            "USER": "entry",
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        if step.network and not self.has_own_python and Path(_CERTIFICATES).exists():
            found["PIP_CERT"] = _CERTIFICATES
        return found | ({} if self.gpu else {"CUDA_VISIBLE_DEVICES": ""}) | step.variables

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
        self.etc = write_own_etc(scratch / "etc")
        self.secrets = [path.resolve() for path in secrets]
        self.program = shutil.which("bwrap") or ""
        self.group: MemoryGroup | None = None
        if not self.program:
            raise FairverifyError(
                "There is no sandbox. On Linux, install bubblewrap (apt install bubblewrap). "
                f"{WITHOUT}"
            )
        trial = subprocess.run(
            [*self._base(Step("trial", {}, {})), "/bin/sh", "-c", "true"],
            capture_output=True,
            text=True,
            env={},
        )
        if trial.returncode:
            raise FairverifyError(
                f"bubblewrap cannot make a sandbox here ({trial.stderr.strip()}). Allow "
                f"unprivileged user namespaces, or use another machine. {WITHOUT}"
            )
        self.has_size = "--size" in subprocess.check_output([self.program, "--help"], text=True)

    def path(self, step: Step, inside: str) -> str:
        return inside

    def _base(self, step: Step) -> list[str]:
        words = [
            self.program,
            "--unshare-all",
            "--die-with-parent",
            "--new-session",
            "--cap-drop",
            "ALL",
            "--hostname",
            "sandbox",
        ]
        if step.network:
            words.append("--share-net")
        words += ["--proc", "/proc", "--dev", "/dev"]
        for inside, outside in step.mounts.items():
            if inside in TEMPORARY and self.limits.fits_in_memory and self.has_size:
                words += ["--size", str(self.limits.output_mb * 10**6), "--tmpfs", inside]
            else:
                words += [
                    "--bind" if inside in step.writable else "--ro-bind",
                    str(outside),
                    inside,
                ]
        python = dict.fromkeys(
            f"{prefix}/{part}" for prefix in (sys.base_prefix, sys.prefix) for part in _PYTHON
        )
        shown = [*_SYSTEM, *python]
        if step.network:
            shown += _NETWORK
        if self.gpu:
            shown.append("/sys")
        for path in shown:
            words += ["--ro-bind-try", path, path]
        for inside, file in self.etc.items():
            if inside not in shown:
                words += ["--ro-bind", str(file), inside]
        # The labels may lie inside one of those folders, as in /usr/src/app.
        for path in shown:
            real = Path(path).resolve()
            for secret in self.secrets:
                if (
                    secret.exists()
                    and secret != real
                    and secret.is_relative_to(real)
                    and not any(
                        secret.parent.is_relative_to(other) and other.is_relative_to(real)
                        for other in self.secrets
                    )
                ):
                    there = str(Path(path) / secret.relative_to(real))
                    words += (
                        ["--tmpfs", there, "--remount-ro", there]
                        if secret.is_dir()
                        else ["--ro-bind", "/dev/null", there]
                    )
        if self.gpu:
            devices = [
                path for pattern in ("nvidia*", "dri", "kfd") for path in Path("/dev").glob(pattern)
            ]
            if not devices:
                raise FairverifyError("This machine has no GPU device in /dev. Leave out --gpu.")
            words += [word for path in devices for word in ("--dev-bind", str(path), str(path))]
        return [*words, "--remount-ro", "/dev", "--remount-ro", "/"]

    def launch(self, step: Step, script: str) -> Launch:
        # The kernel's own limits, for whatever happens between two of the supervisor's looks.
        hard = [
            "/usr/bin/prlimit",
            "--core=0",
            f"--nproc={2 * self.limits.processes}",
            f"--fsize={self.limits.output_mb * 10**6}",
            "--",
        ]
        inner = [*(hard if Path(hard[0]).exists() else []), *self.shell(script)]
        self.group = group = MemoryGroup(self.mark, self.limits.memory_mb * 10**6)
        self.enforced["memory"] = "kernel" if group.prefix else "polling"
        command = [*group.prefix, *self._base(step), "--chdir", "/entry", "--", *inner]
        return Launch(command, self.variables(step), kernel_holds_memory=bool(group.prefix))

    def clean_up(self) -> None:
        if self.group:
            self.group.remove()
