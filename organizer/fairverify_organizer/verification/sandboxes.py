"""The command lines that confine a step: bubblewrap, a container engine, or nothing."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fairverify import FairverifyError

from .supervision import MARK, Limits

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
_PYTHON = ("bin", "lib", "lib64", "include", "pyvenv.cfg")
_WITHOUT = "To run the code unconfined, with all your rights, add --no-sandbox."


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

    def path(self, step: Step, inside: str) -> str:
        return str(step.mounts[inside])

    def variables(self, step: Step) -> dict[str, str]:
        """The step's whole environment. None of the organizer's is in it."""
        temporary = self.path(step, "/tmp")
        found = {
            "PATH": f"{self.path(step, '/env')}/bin:/usr/local/bin:/usr/bin:/bin",
            "HOME": temporary,
            "TMPDIR": temporary,
            "USER": "entry",
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        if step.network and Path(_CERTIFICATES).exists():
            found["PIP_CERT"] = _CERTIFICATES
        return found | ({} if self.gpu else {"CUDA_VISIBLE_DEVICES": ""}) | step.variables

    def launch(self, step: Step, script: str) -> tuple[list[str], dict[str, str]]:
        """The command to start, and the environment to start it in."""
        return ["/bin/sh", "-ec", script], self.variables(step) | {MARK: self.mark}

    def clean_up(self) -> None:
        pass


class Bubblewrap(Sandbox):
    name = "bubblewrap"
    confines = True

    def __init__(self, limits: Limits, gpu: bool, secrets: Sequence[Path]) -> None:
        super().__init__(limits, gpu)
        self.secrets = [path.resolve() for path in secrets]
        self.program = shutil.which("bwrap") or ""
        if not self.program:
            raise FairverifyError(
                "There is no sandbox. On Linux, install bubblewrap (apt install bubblewrap). "
                f"{_WITHOUT}"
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
                f"unprivileged user namespaces, or use another machine. {_WITHOUT}"
            )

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
            words += ["--bind" if inside in step.writable else "--ro-bind", str(outside), inside]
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

    def launch(self, step: Step, script: str) -> tuple[list[str], dict[str, str]]:
        # The kernel's own limits, for whatever happens between two of the supervisor's looks.
        hard = [
            "/usr/bin/prlimit",
            "--core=0",
            f"--nproc={2 * self.limits.processes}",
            f"--fsize={self.limits.output_mb * 10**6}",
            "--",
        ]
        inner = [*(hard if Path(hard[0]).exists() else []), "/bin/sh", "-ec", script]
        return [*self._base(step), "--chdir", "/entry", "--", *inner], self.variables(step)


class Container(Sandbox):
    confines = True
    has_own_python = True

    def __init__(self, limits: Limits, gpu: bool, image: str, engine: str) -> None:
        super().__init__(limits, gpu)
        self.image, self.name = image, engine

    @classmethod
    def find(cls, limits: Limits, gpu: bool, image: str) -> "Container":
        def works(*words: str) -> bool:
            return (
                subprocess.run(
                    words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
                ).returncode
                == 0
            )

        for engine in ("podman", "docker"):
            if shutil.which(engine) and works(engine, "info"):
                # Pulled first, so that the download does not count as the entry's time.
                if not works(engine, "image", "inspect", image) and not works(
                    engine, "pull", image
                ):
                    raise FairverifyError(
                        f"{engine} cannot get the image {image}. Ask the team for it, and load it."
                    )
                return cls(limits, gpu, image, engine)
        raise FairverifyError(
            "The entry names an image, but neither Podman nor Docker is running. Install one. "
            f"{_WITHOUT}"
        )

    def path(self, step: Step, inside: str) -> str:
        return inside

    def launch(self, step: Step, script: str) -> tuple[list[str], dict[str, str]]:
        limits, podman = self.limits, self.name == "podman"
        words = [
            self.name,
            "run",
            "--rm",
            "--name",
            self.mark,
            "--read-only",
            "--cap-drop",
            "ALL",
            "--security-opt",
            "no-new-privileges",
        ]
        words += [
            "--memory",
            str(limits.memory_mb * 10**6),
            "--memory-swap",
            str(limits.memory_mb * 10**6),
            "--pids-limit",
            str(limits.processes),
        ]
        words += (
            ["--userns", "keep-id", "--http-proxy=false"]
            if podman
            else ["--user", f"{os.getuid()}:{os.getgid()}"]
        )
        if not step.network:
            words += ["--network", "none"]
        if self.gpu:
            words += ["--device", "nvidia.com/gpu=all"] if podman else ["--gpus", "all"]
        for inside, outside in step.mounts.items():
            words += ["--volume", f"{outside}:{inside}:{'rw' if inside in step.writable else 'ro'}"]
        for key, value in (self.variables(step) | {"PYTHONUSERBASE": "/env"}).items():
            if key not in ("PATH", "PIP_CERT"):  # the image has its own
                words += ["--env", f"{key}={value}"]
        # The engine's client needs the organizer's settings; the container does not get them.
        return [
            *words,
            "--workdir",
            "/entry",
            "--entrypoint",
            "/bin/sh",
            self.image,
            "-ec",
            script,
        ], dict(os.environ)

    def clean_up(self) -> None:
        """Ending the client does not end its container."""
        subprocess.run([self.name, "rm", "--force", self.mark], capture_output=True)
