"""An entry's steps in its sandbox: install, train and predict."""

import os
import re
import shlex
import shutil
import site
import venv
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil

from fairverify import FairverifyError
from fairverify.errors import quote
from fairverify.io.outputs import write_text
from fairverify.io.paths import EMBEDDINGS, PREDICTIONS
from fairverify.io.template import Template, write_pairs
from fairverify.io.terminal import note
from fairverify.scoring.submission import Predictions

from .entry import Entry, fill
from .inputs import Disguise
from .sandboxes import STARTED, Sandbox
from .supervision import MB, TEMPORARY, Step, StepRun, supervise, tail

_LOG_BYTES = 4 << 20
_LISTED_FILES = 100
_INSTALL_MB = 30_000  # a CUDA build of PyTorch alone is over 5 GB
_INSTALL_SECONDS = 3600
_NO_NETWORK = re.compile("NewConnectionError|NameResolutionError|ProxyError|SSLError|TimeoutError")
_FULL_DISK = 50 << 20
# A new environment that can import the image's packages. Installing into
# the image's own fails where that is a virtual one, or is managed by the system (PEP 668).
_OWN_ENVIRONMENT = "python3 -c " + shlex.quote(
    "import glob, os, site, venv\n"
    "venv.create('/env', symlinks=True)\n"
    "places = [os.path.realpath(site.getusersitepackages()), *site.getsitepackages()]\n"
    "with open(glob.glob('/env/lib/python*/site-packages')[0] + '/image.pth', 'w') as file:\n"
    "    file.writelines('import site; site.addsitedir(%r)\\n' % place for place in places)"
)


class StepFailedError(Exception):
    def __init__(self, verdict: str, reason: str) -> None:
        super().__init__(reason)
        self.verdict = verdict


def _last_changes(folder: Path) -> dict[str, int]:
    """By time and not by content, since exact training writes the same weights again."""
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {os.path.relpath(path, folder): os.lstat(path).st_ctime_ns for path in paths}


class Runner:
    def __init__(self, entry: Entry, sandbox: Sandbox, scratch: Path, logs: Path) -> None:
        self.entry, self.sandbox, self.scratch, self.logs = entry, sandbox, scratch, logs
        self.steps: list[StepRun] = []
        self._renamed: dict[int, str] = {}
        self.python = scratch / "env"
        self.python.mkdir()
        if not sandbox.has_own_python:
            # The entry's own Python. It can import this one's packages, but not change them.
            needs_pip = bool(entry.requirements) and not find_spec("pip")
            venv.create(self.python, symlinks=True, with_pip=needs_pip)
            packages = next(self.python.glob("lib/python*/site-packages"))
            write_text(packages / "host.pth", "\n".join(site.getsitepackages()) + "\n")

    def _step(self, name: str, writable: dict[str, Path], readable: dict[str, Path]) -> Step:
        temporary = {inside: self.scratch / name / Path(inside).name for inside in TEMPORARY}
        writable = temporary | writable
        for folder in writable.values():
            folder.mkdir(parents=True, exist_ok=True)
        mounts = {"/entry": self.entry.folder, "/env": self.python} | readable | writable
        return Step(name, mounts, writable, self.sandbox.limits)

    def _rule_out_the_machine(self, verdict: str, log: Path) -> None:
        """A step that failed through no fault of the team's gets no verdict."""
        with log.open("rb") as stream:
            has_started = STARTED.encode() in stream.read(1 << 16)
        if verdict == "crashed" and not has_started:
            raise FairverifyError(
                f"{self.sandbox.name} could not start the step, so there is no verdict. It "
                f"said:\n{tail(log, 600)}"
            )
        import resource  # Windows has none, and `--help` must work there

        caps = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
        room = min([psutil.virtual_memory().total, *(cap for cap in caps if cap > 0)]) // MB
        if verdict == "out_of_memory" and room < self.sandbox.limits.memory_mb:
            raise FairverifyError(
                f"The entry ran out of memory, but this machine or its ulimit allows only {room:,} "
                "MB, so there is no verdict. Use a larger one, or lower --memory to that."
            )
        if shutil.disk_usage(self.scratch).free < _FULL_DISK:
            raise FairverifyError(
                f"The disk under {self.scratch.parent} is full, so there is no verdict. Free some "
                "space, set TMPDIR to a larger disk, or lower --output-size."
            )

    def _run(self, step: Step, script: str, prelude: str = "") -> None:
        note(f"Running the entry's {step.name} step.")
        log = self.scratch / f"{step.name}.log"
        log.touch()
        try:
            run = supervise(self.sandbox.launch(step, prelude + script), step, script, log)
        finally:
            self.sandbox.clean_up()
            write_text(self.logs / log.name, text := tail(log, _LOG_BYTES))
        self.steps.append(run)
        if run.verdict:
            self._rule_out_the_machine(run.verdict, log)
            lines = text.replace(STARTED, "").strip().splitlines()
            last = lines[-1] if lines and run.verdict == "crashed" else ""
            said = f", and last said {quote(last, 200)}" if last else ""
            if "Read-only file system" in last:
                said += ". An entry may write only to {output} and $TMPDIR"
            raise StepFailedError(run.verdict, f"{step.name}: {run.reason}{said}")

    def install(self, variables: dict[str, str]) -> None:
        """The only step with a network, and the only one without data."""
        settings = self.scratch / "settings"
        settings.mkdir()
        writable = {"/env": self.python, "/entry": self.entry.folder}
        step = self._step("install", writable, {"/settings": settings})
        room = max(step.limits.output_mb, _INSTALL_MB)
        seconds = max(step.limits.seconds, _INSTALL_SECONDS)
        limits = replace(step.limits, output_mb=room, seconds=seconds)
        step = replace(step, limits=limits, network=True)
        for name, value in variables.items():
            # A file that a variable names, such as PIP_CERT, must come along.
            if is_file := os.path.isfile(value):
                shutil.copyfile(value, settings / name)
            inside = f"{self.sandbox.path(step, '/settings')}/{name}"
            step.variables[name] = inside if is_file else value
        python = f"{self.sandbox.path(step, '/env')}/bin/python3"
        words = [python, "-m", "pip", "install", "--no-input", "--no-cache-dir"]
        prelude = f"{_OWN_ENVIRONMENT}\n" if self.sandbox.has_own_python else ""
        try:
            self._run(step, shlex.join([*words, *self.entry.requirements]), prelude)
        except StepFailedError:
            log = tail(self.logs / "install.log", 3000)
            if _NO_NETWORK.search(log):  # not the team's fault
                raise FairverifyError(
                    "pip could not reach its index, so there is no verdict. Pass your proxy or "
                    f"index settings with --install-env.\n{log[-600:]}"
                ) from None
            raise

    def train(self, images: Path, annotations: Path) -> None:
        """Training may write in the entry's folder, where prediction then finds its weights."""
        labels = self.scratch / "labels"
        labels.mkdir()
        shutil.copyfile(annotations, labels / "annotations.csv")
        readable = {"/images": images.resolve(), "/labels": labels}
        step = self._step("train", {"/entry": self.entry.folder}, readable)
        photos, inside = (self.sandbox.path(step, mount) for mount in readable)
        script = fill(self.entry.train, images=photos, annotations=f"{inside}/annotations.csv")
        before = _last_changes(self.entry.folder)
        # sh takes `python train.py | tee log` for a success, and not every sh has pipefail.
        strict = shlex.join(["bash", "-eo", "pipefail", "-c", script])
        self._run(step, script, f"if command -v bash >/dev/null; then exec {strict}; fi\n")
        after = _last_changes(self.entry.folder)
        written = sorted(name for name in after if after[name] != before.get(name))
        self.steps[-1] = replace(self.steps[-1], wrote=written[:_LISTED_FILES])
        if not written:
            raise StepFailedError(
                "invalid_output", "train: it wrote nothing in the entry's folder for predict to use"
            )

    def answer(self, name: str, pairs: Template, photos: dict[int, Path]) -> Predictions:
        """Run the entry's own command. An `embed` entry is given no pairs, and nor is a batch."""
        is_safe, is_batch = self.sandbox.confines, pairs.images_only
        data = self.scratch / name / "data"
        disguise = Disguise(pairs, self._renamed or photos, data, is_safe)
        if not (self.entry.embeds or is_batch):
            write_pairs(data / "template.csv", disguise.template, np.zeros(len(pairs)))
        if is_safe and not is_batch:  # the first run has every image, and later ones link to those
            self._renamed = self._renamed or disguise.files
        output = self.scratch / name / "output"
        file = EMBEDDINGS if self.entry.embeds else PREDICTIONS
        step = self._step(name, {"/output": output}, {"/data": data})
        inside, target = self.sandbox.path(step, "/data"), self.sandbox.path(step, "/output")
        paths = {"images": f"{inside}/images", "template": f"{inside}/template.csv"}
        self._run(step, fill(self.entry.command, **paths, output=f"{target}/{file}"))
        try:
            return disguise.read(output / file, self.entry.embeds)
        except FairverifyError as problem:
            raise StepFailedError("invalid_output", f"{name}: {problem}") from None
