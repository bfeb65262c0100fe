"""Running a bundle's own scoring command as the platform's worker does."""

import html
import math
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairverify import FairverifyError, SubmissionError
from fairverify.errors import Notice, quote
from fairverify.io.local.unpacking import extra_folder, unpack
from fairverify.io.local.yaml_files import read_yaml
from fairverify.io.zips import is_zip
from fairverify.scoring.job import RECEIVED

from .results import Rehearsal

_DESCRIPTORS = ("metadata.yaml", "metadata")
_AGAIN = " Make the bundle again with `fairverify bundle`."
_Columns = list[tuple[str, str, int]]  # each score's key, title and decimals


@dataclass(frozen=True)
class _Phase:
    name: str
    program: str
    reference: str
    seconds: int
    on_codabench: bool


def _describe(definition: dict[str, Any]) -> tuple[list[_Phase], _Columns]:
    if on_codabench := definition.get("version") == 2:
        tasks = {task["index"]: task for task in definition["tasks"]}
        nodes = [tasks[phase["tasks"][0]] | phase for phase in definition["phases"]]
        board = sorted(definition["leaderboards"][0]["columns"], key=lambda column: column["index"])
        scored = (column for column in board if "computation" not in column)
        columns = [(c["key"], c["title"], c.get("precision", 2)) for c in scored]
    else:
        nodes = [phase | {"name": phase["label"]} for phase in definition["phases"].values()]
        columns = [
            (key, column["label"], column.get("numeric_format", 2))
            for key, column in definition["leaderboard"]["columns"].items()
            if "computed" not in column
        ]
    phases = []
    for node in nodes:
        parts = node["name"], node["scoring_program"], node["reference_data"]
        phases.append(_Phase(*parts, node.get("execution_time_limit", 600), on_codabench))
    return phases, columns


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
        words[0] = os.path.abspath(python) if os.sep in python else python
    passed = (key for key in os.environ if not key.startswith(("PYTHON", "CODABENCH")))
    try:
        return subprocess.run(
            words,
            cwd=program,
            env={key: os.environ[key] for key in passed},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
        )
    except FileNotFoundError as problem:
        raise FairverifyError(f"There is no program {problem.filename}. Check --python.") from None
    except subprocess.TimeoutExpired:
        raise SubmissionError(f"Scoring passed the phase's limit of {seconds} s.") from None


def _open_bundle(bundle: Path, folder: Path, wanted: str) -> tuple[_Phase, _Columns]:
    """Unpack it, and find the first phase whose name starts as `wanted`."""
    unpack(bundle, folder)
    try:
        phases, columns = _describe(read_yaml(folder / "competition.yaml"))
    except (FairverifyError, LookupError, TypeError, AttributeError):
        advice = extra_folder(folder, "competition.yaml")
        raise FairverifyError(f"{bundle} is not a competition bundle.{advice or _AGAIN}") from None
    for phase in phases:
        if phase.name.lower().startswith(wanted.lower()):
            return phase, columns
    names = ", ".join(phase.name for phase in phases)
    raise FairverifyError(f"{bundle} has no phase {quote(wanted)}. Choose from: {names}.")


def _read_scores(path: Path, columns: _Columns, is_blind: bool) -> dict[str, float]:
    try:
        written = read_yaml(path)
        scores = {key: float(written[key]) for key, _, _ in columns}
    except (FairverifyError, KeyError, TypeError, ValueError):
        scores = {}
    if not (scores or is_blind) or not all(map(math.isfinite, scores.values())):
        raise FairverifyError(
            "The scorer did not write a finite number for every leaderboard column. Check the "
            "columns' keys."
        )
    return scores


def rehearse(bundle: Path, submission: Path, phase: str | None, python: str | None) -> Rehearsal:
    if not is_zip(submission):
        raise SubmissionError(
            f"{submission}: the platform takes only a zip. Make one with `fairverify pack`."
        )
    with tempfile.TemporaryDirectory(prefix="fairverify-") as scratch:
        root = Path(scratch)
        chosen, columns = _open_bundle(bundle, root / "bundle", phase or "")
        for part, place in ((chosen.program, "program"), (chosen.reference, "input/ref")):
            unpack(root / "bundle" / part, root / place, where=f"{bundle}/{part}")
        unpack(submission, entry := root / "input/res", SubmissionError)
        if chosen.on_codabench and any((entry / name).exists() for name in _DESCRIPTORS):
            raise SubmissionError(
                f"{submission}: Codabench takes a zip with a top-level metadata file for code. "
                "Remove that file."
            )
        (root / "output").mkdir()
        start = time.perf_counter()
        command = _command(root / "program", f"{bundle}/{chosen.program}")
        done = _run(root, command, python or sys.executable, chosen.seconds)
        log = html.unescape(done.stderr).strip().replace(scratch, "/app")  # as on the worker
        if done.returncode:
            error = SubmissionError if done.returncode == 1 else FairverifyError
            raise error(f"The platform would show this submission as Failed, with:\n{log}")
        is_blind = RECEIVED in done.stdout
        scores = _read_scores(root / "output/scores.txt", columns, is_blind)
        seconds = time.perf_counter() - start
        outputs = sorted(path.name for path in (root / "output").iterdir())
    row = {title: f"{scores[k]:.{digits}f}" if scores else "n/a" for k, title, digits in columns}
    messages = (line.removeprefix("Warning: ") for line in log.splitlines())
    return Rehearsal(
        phase=chosen.name,
        blind=is_blind,
        scores={key: scores.get(key) for key, _, _ in columns},
        row=row,
        seconds=seconds,
        outputs=outputs,
        warnings=[Notice("scorer-message", text) for text in messages],
    )
