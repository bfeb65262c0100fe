"""Running a bundle's own scoring command as the platform's worker does."""

import html
import math
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairverify import FairverifyError, SubmissionError
from fairverify.errors import quote
from fairverify.io.documents import read_yaml
from fairverify.io.zips import extra_folder, unpack
from fairverify.scoring.job import RECEIVED

from .results import Rehearsal

_DESCRIPTORS = ("metadata.yaml", "metadata")
_AGAIN = " Make the bundle again with `fairverify bundle`."


@dataclass(frozen=True)
class _Phase:
    name: str
    program: str
    reference: str
    seconds: int


def _describe(definition: dict[str, Any]) -> tuple[list[_Phase], list[tuple[str, str, int]]]:
    """The phases, and each score column's key, title and decimals."""
    if definition.get("version") == 2:
        tasks = {task["index"]: task for task in definition["tasks"]}
        joined = [
            (phase["name"], tasks[phase["tasks"][0]] | phase) for phase in definition["phases"]
        ]
        board = sorted(definition["leaderboards"][0]["columns"], key=lambda column: column["index"])
        columns = [
            (c["key"], c["title"], c.get("precision", 2)) for c in board if "computation" not in c
        ]
    else:
        joined = [(phase["label"], phase) for phase in definition["phases"].values()]
        columns = [
            (key, c["label"], c.get("numeric_format", 2))
            for key, c in definition["leaderboard"]["columns"].items()
            if "computed" not in c
        ]
    return [
        _Phase(name, p["scoring_program"], p["reference_data"], p.get("execution_time_limit", 600))
        for name, p in joined
    ], columns


def _place(root: Path, part: str, target: str, bundle: Path) -> None:
    if (source := root / "bundle" / part).is_dir():
        shutil.copytree(source, root / target)
    else:
        unpack(source, root / target, where=f"{bundle}/{part}")


def _command(program: Path, where: str) -> list[str]:
    descriptor = next((program / name for name in _DESCRIPTORS if (program / name).exists()), None)
    if descriptor is None:
        advice = "".join(extra_folder(program, name) for name in _DESCRIPTORS)
        raise FairverifyError(f"{where} has no metadata file.{advice or _AGAIN}")
    try:
        words = shlex.split(str(read_yaml(descriptor).get("command", "")))
    except (FairverifyError, ValueError) as problem:
        reason = str(problem).replace(f"{descriptor}: ", "")
        raise FairverifyError(f"{where}/{descriptor.name}: {reason}") from None
    if not words:
        raise FairverifyError(f"{where} has no command.{_AGAIN}")
    return words


def _run(
    root: Path, words: list[str], python: str, seconds: int
) -> subprocess.CompletedProcess[str]:
    program, inputs = root / "program", root / "input"
    places = {
        "$program": program,
        "$input": inputs,
        "$output": root / "output",
        "$predictions": inputs / "res",
        "$hidden": inputs / "ref",
    }
    for variable, path in places.items():
        words = [word.replace(variable, str(path)) for word in words]
    if words[0] in ("python", "python3"):
        words[0] = python
    environment = {
        key: value
        for key, value in os.environ.items()
        if not key.startswith(("PYTHON", "CODABENCH"))
    }
    try:
        return subprocess.run(
            words,
            cwd=program,
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
        )
    except FileNotFoundError as problem:
        raise FairverifyError(f"There is no program {problem.filename}. Check --python.") from None
    except subprocess.TimeoutExpired:
        raise SubmissionError(f"Scoring passed the phase's limit of {seconds} s.") from None


def rehearse(
    bundle: Path, submission: Path, phase_name: str | None, python: str | None
) -> Rehearsal:
    if not zipfile.is_zipfile(submission):
        raise SubmissionError(
            f"{submission}: the platform takes only a zip. Make one with `fairverify pack`."
        )
    with tempfile.TemporaryDirectory(prefix="fairverify-") as scratch:
        root = Path(scratch)
        unpack(bundle, root / "bundle")
        try:
            definition = read_yaml(root / "bundle/competition.yaml")
            phases, columns = _describe(definition)
        except (FairverifyError, LookupError, TypeError, AttributeError):
            advice = extra_folder(root / "bundle", "competition.yaml")
            raise FairverifyError(
                f"{bundle} is not a competition bundle.{advice or _AGAIN}"
            ) from None
        phase = next(
            (p for p in phases if p.name.lower().startswith((phase_name or "").lower())), None
        )
        if phase is None:
            raise FairverifyError(
                f"{bundle} has no phase {quote(phase_name)}. Choose from: "
                f"{', '.join(p.name for p in phases)}."
            )
        _place(root, phase.program, "program", bundle)
        _place(root, phase.reference, "input/ref", bundle)
        unpack(submission, root / "input/res", SubmissionError)
        if "version" in definition and any(
            (root / "input/res" / name).exists() for name in _DESCRIPTORS
        ):
            raise SubmissionError(
                f"{submission}: Codabench takes a zip with a top-level metadata file for code. "
                "Remove that file."
            )
        (root / "output").mkdir()
        start = time.perf_counter()
        done = _run(
            root,
            _command(root / "program", f"{bundle}/{phase.program}"),
            os.path.abspath(python) if python and os.sep in python else python or sys.executable,
            phase.seconds,
        )
        log = html.unescape(done.stderr).strip().replace(scratch, "/app")  # as on the worker
        if done.returncode:
            error = SubmissionError if done.returncode == 1 else FairverifyError
            raise error(f"The platform would show this submission as Failed, with:\n{log}")
        try:
            written = read_yaml(root / "output/scores.txt")
            scores = {key: float(written[key]) for key, _, _ in columns}
        except (FairverifyError, KeyError, TypeError, ValueError):
            scores = {}
        is_blind = RECEIVED in done.stdout
        if not (scores or is_blind) or not all(map(math.isfinite, scores.values())):
            raise FairverifyError(
                "The scorer did not write a finite number for every leaderboard column. Check "
                "the columns' keys."
            )
        return Rehearsal(
            phase=phase.name,
            blind=is_blind,
            scores={key: scores.get(key) for key, _, _ in columns},
            row={
                title: f"{scores[key]:.{digits}f}" if scores else "n/a"
                for key, title, digits in columns
            },
            seconds=time.perf_counter() - start,
            outputs=sorted(path.name for path in (root / "output").iterdir()),
            warnings=[line.removeprefix("Warning: ") for line in log.splitlines()],
        )
