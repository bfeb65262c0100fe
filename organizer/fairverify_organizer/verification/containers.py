"""Confining a step in the entry's own image, under Podman or Docker."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import psutil

from fairverify import FairverifyError
from fairverify.errors import quote
from fairverify.io.terminal import note

from .sandboxes import WITHOUT, Sandbox, write_etc
from .supervision import MB, TEMPORARY, Launch, Limits, Step

# The limits as a container sees them, under either version of control groups.
_TRIAL = (
    "echo > /output/trial || exit 1; cd /sys/fs/cgroup 2>/dev/null || exit 0; "
    "echo memory $(cat memory.max memory/memory.limit_in_bytes 2>/dev/null); "
    "echo processes $(cat pids.max pids/pids.max 2>/dev/null)"
)
# HOME must be writable, but an image may keep weights in its own. So the new one links to those.
_LINK_HOME = (
    'mkdir -p "$HOME/.cache" "$HOME/.config"; for part in /.cache /.config ""; do '
    'for item in {home}"$part"/* {home}"$part"/.[!.]*; do new="$HOME$part/${{item##*/}}"; '
    '[ -e "$item" ] && [ ! -e "$new" ] && ln -s "$item" "$new"; done; done; '
)
# Docker gives a container these from ~/.docker/config.json, passwords and all.
_PROXIES = [
    name
    for kind in ("http", "https", "ftp", "all", "no")
    for name in (f"{kind}_proxy", f"{kind.upper()}_PROXY")
]


def _ask(*words: str, variables: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        words,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        env=variables,
    )


def _without_proxies() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key not in _PROXIES}


def _full_name(image: str) -> str:
    """A short name means Docker Hub to its author, but Podman would ask which registry."""
    first, slash, _ = image.partition("/")
    has_registry = slash and (first == "localhost" or "." in first or ":" in first)
    return image if has_registry else f"docker.io/{image}"


class Container(Sandbox):
    confines = True
    has_own_python = True

    def __init__(self, limits: Limits, gpu: bool, image: str, scratch: Path) -> None:
        super().__init__(limits, gpu)
        said = ""
        for self.name in filter(shutil.which, ("podman", "docker")):
            if not (answer := _ask(self.name, "info")).returncode:
                break
            said += f" {self.name} said {quote(answer.stderr.strip(), 300)}."
        else:
            raise FairverifyError(
                "The entry names an image, but neither Podman nor Docker is running. Install or "
                f"start one.{said} {WITHOUT}"
            )
        self.image, self.scratch, self.home, self.sets_limits = image, scratch, "", True
        security = "docker", "info", "--format", "{{json .SecurityOptions}}"
        self.runs_as_root = self.name == "podman" or "name=rootless" in _ask(*security).stdout
        self.etc = write_etc(scratch / "etc")
        self._fetch()
        self._try_out()

    def _no_proxies(self) -> list[str]:
        """For a client that is started with `_without_proxies`."""
        if self.name == "podman":
            return ["--http-proxy=false"]
        # A name that the client has no value for stays unset. An empty value would not do: to
        # Python, an empty https_proxy cancels the HTTPS_PROXY of --install-env.
        return [word for name in _PROXIES for word in ("--env", name)]

    def _fetch(self) -> None:
        """First, so that the download does not count as the entry's time."""
        if _ask(self.name, "image", "inspect", self.image).returncode:
            self.image = _full_name(self.image)
            note(f"Pulling {self.image}.")
            if (pulled := _ask(self.name, "pull", self.image)).returncode:
                raise FairverifyError(
                    f"{self.name} cannot get the image {self.image[:200]}. Ask the team for it, "
                    f"and load it. {self.name} said:\n{pulled.stderr.strip()[-600:]}"
                )

    def _try_out(self) -> None:
        """Run a container before any entry does, and see which limits really hold in it."""
        folders = {
            inside: self.scratch / "trial" / Path(inside).name
            for inside in (*TEMPORARY, "/output", "/entry", "/env")
        }
        for folder in folders.values():
            folder.mkdir(parents=True)
        # The trial must not fail for a limit that is too small for any program.
        asked = replace(self.limits, memory_mb=max(self.limits.memory_mb, 50))
        # An engine that has no control groups to use may refuse limits, or ignore them.
        for self.sets_limits in (True, False):
            launch = self.launch(Step("trial", folders, folders, asked), _TRIAL)
            try:
                done = _ask(*launch.command, variables=launch.environment)
            finally:
                self.clean_up()
            if not done.returncode:
                break
        else:
            raise FairverifyError(
                f"{self.name} cannot run /bin/sh in {self.image[:200]} and write to an output "
                "folder on this machine, so there is no verdict. It said:\n"
                + done.stderr.strip()[-600:]
            )
        seen = dict(line.partition(" ")[::2] for line in done.stdout.splitlines())
        for key, most in (("memory", asked.memory_mb * MB), ("processes", 2 * asked.processes)):
            if seen.get(key, "").isdecimal() and int(seen[key]) <= most:
                self.enforced[key] = "kernel"
        if self.name == "docker":  # it cannot be told to ignore an image's volumes
            shape = "{{json .Config.Volumes}}"
            volumes = _ask(self.name, "image", "inspect", "--format", shape, self.image).stdout
            if json.loads(volumes or "null"):
                self.enforced["output"] = "nothing"
        plain = [self.name, "run", "--rm", "--network", "none", "--read-only", "--cap-drop", "ALL"]
        plain += [*self._no_proxies(), "--entrypoint", "/bin/sh", self.image]
        home = _ask(*plain, "-c", 'echo "$HOME"', variables=_without_proxies()).stdout.strip()
        self.home = home if home not in ("/", "/tmp") else ""

    def _confinement(self, step: Step) -> list[str]:
        limits, is_podman = step.limits, self.name == "podman"
        words = ["--read-only", "--cap-drop", "ALL", "--security-opt", "no-new-privileges"]
        words += ["--log-driver", "none", *self._no_proxies()]
        if self.sets_limits:
            memory = str(limits.memory_mb * MB)
            words += ["--memory", memory, "--memory-swap", memory]
            words += ["--pids-limit", str(limits.processes)]
        if self.runs_as_root:
            # Rootless, 0 is the organizer's own user. It may read the files of the image's user.
            words += ["--user", "0:0", "--cap-add", "DAC_OVERRIDE"]
        else:
            words += ["--user", f"{os.getuid()}:{os.getgid()}"]
            for inside in ("/etc/passwd", "/etc/group"):  # the image's own do not know that user
                words += ["--volume", f"{self.etc[inside]}:{inside}:ro,z"]
        if is_podman:
            words += ["--read-only-tmpfs=false", "--image-volume", "ignore"]
        if not step.network:
            words += ["--network", "none"]
        if self.gpu:
            words += ["--device", "nvidia.com/gpu=all"] if is_podman else ["--gpus", "all"]
        mounts, size = step.mounts, limits.output_mb * MB
        if limits.fits_in_memory:
            mounts = {inside: path for inside, path in mounts.items() if inside not in TEMPORARY}
            words += ["--tmpfs", f"/tmp:rw,exec,mode=1777,size={size}", "--shm-size", str(size)]
        for inside, outside in mounts.items():
            access = "rw" if inside in step.writable else "ro"
            words += ["--volume", f"{outside}:{inside}:{access},z"]  # z: SELinux may share it
        return words

    def _first_process(self) -> psutil.Process | None:
        """The engine's client is not its parent. In a virtual machine, it cannot be seen at all."""
        number = _ask(self.name, "inspect", "--format", "{{.State.Pid}}", self.mark).stdout.strip()
        with contextlib.suppress(OSError, ValueError, psutil.Error):
            if os.fsencode(self.scratch.name) in Path(f"/proc/{number}/mountinfo").read_bytes():
                return psutil.Process(int(number))
        return None

    def launch(self, step: Step, script: str) -> Launch:
        words = [self.name, "run", "--rm", "--name", self.mark, *self._confinement(step)]
        for key, value in self.variables(step).items():
            if key in step.variables:  # by name, so that no proxy's password shows in `ps`
                words += ["--env", key]
            elif key != "PATH":
                words += ["--env", f"{key}={value}"]
        prelude = _LINK_HOME.format(home=shlex.quote(self.home)) if self.home else ""
        prelude += f"export PATH=/env/bin:$PATH; ulimit -f {step.limits.output_mb * MB // 512}; "
        shell, *arguments = self.shell(script, prelude)
        return Launch(
            [*words, "--workdir", "/entry", "--entrypoint", shell, self.image, *arguments],
            _without_proxies() | step.variables,  # the client's; the container gets those named
            self._first_process,
            self.enforced["memory"] == "kernel",
        )

    def clean_up(self) -> None:
        """Ending the client does not end its container."""
        _ask(self.name, "kill", self.mark)  # `rm` alone would first wait ten seconds
        _ask(self.name, "rm", "--force", "--volumes", self.mark)
