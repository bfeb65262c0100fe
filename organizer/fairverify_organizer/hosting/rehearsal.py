"""Running a bundle's own scoring command as the platform's worker does."""

import html
import math
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairverify import FairverifyError, SubmissionError
from fairverify.encoding import Inline
from fairverify.errors import Notice, quote
from fairverify.io.local.unpacking import extra_folder, unpack
from fairverify.io.local.yaml_files import read_yaml
from fairverify.io.zips import is_zip
from fairverify.report.document import Document, Paragraph, Table
from fairverify.report.result import Reported
from fairverify.scoring.job import RECEIVED

_DESCRIPTORS = ("metadata.yaml", "metadata")
_PLACES = {"$program": "program", "$input": "input", "$output": "output"}
_PLACES |= {"$predictions": "input/res", "$hidden": "input/ref"}
_AGAIN = " Make the bundle again with `fairverify bundle`."


@dataclass(frozen=True)
class Rehearsal(Reported):
    phase: str
    blind: bool
    scores: Inline[dict[str, float | None]]  # by the keys of the bundle's columns
    row: dict[str, str]  # as the leaderboard shows it
    seconds: float
    outputs: list[str]
    warnings: list[Notice]

    def document(self) -> Document:
        receipt = Paragraph(RECEIVED, wrap=False) if self.blind else None
        board = Table(["Phase", *self.row], [[self.phase, *self.row.values()]])
        return Document("A rehearsal", [receipt, board])


@dataclass(frozen=True)
class _Phase:
    name: str
    program: str
    reference: str
    seconds: int
    columns: list[tuple[str, str, int]]  # each score's key, title and decimals
    on_codabench: bool


def _phases(definition: dict[str, Any]) -> Iterator[_Phase]:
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
    for node in nodes:
        parts = node["name"], node["scoring_program"], node["reference_data"]
        yield _Phase(*parts, node.get("execution_time_limit", 600), columns, on_codabench)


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


def _run(root: Path, words: list[str], python: str, seconds: int) -> tuple[str, str]:
    """What it wrote to stdout and to stderr, with the paths as they are on the worker."""
    for variable, place in _PLACES.items():
        words = [word.replace(variable, str(root / place)) for word in words]
    if words[0] in ("python", "python3"):
        words[0] = os.path.abspath(python) if os.sep in python else python
    passed = (key for key in os.environ if not key.startswith(("PYTHON", "CODABENCH")))
    try:
        done = subprocess.run(
            words,
            cwd=root / "program",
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
    log = html.unescape(done.stderr).strip().replace(str(root), "/app")
    if done.returncode:
        error = SubmissionError if done.returncode == 1 else FairverifyError
        raise error(f"The platform would show this submission as Failed, with:\n{log}")
    return done.stdout, log


def _open_bundle(bundle: Path, folder: Path, wanted: str) -> _Phase:
    """Unpack it, and find the first phase whose name starts as `wanted`."""
    unpack(bundle, folder)
    try:
        phases = list(_phases(read_yaml(folder / "competition.yaml")))
    except (FairverifyError, LookupError, TypeError, AttributeError):
        advice = extra_folder(folder, "competition.yaml")
        raise FairverifyError(f"{bundle} is not a competition bundle.{advice or _AGAIN}") from None
    for phase in phases:
        if phase.name.lower().startswith(wanted.lower()):
            return phase
    names = ", ".join(phase.name for phase in phases)
    raise FairverifyError(f"{bundle} has no phase {quote(wanted)}. Choose from: {names}.")


def _read_scores(path: Path, keys: list[str], is_blind: bool) -> dict[str, float]:
    try:
        written = read_yaml(path)
        scores = {key: float(written[key]) for key in keys}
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
        chosen = _open_bundle(bundle, root / "bundle", phase or "")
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
        printed, log = _run(root, command, python or sys.executable, chosen.seconds)
        keys, is_blind = [key for key, _, _ in chosen.columns], RECEIVED in printed
        scores = _read_scores(root / "output/scores.txt", keys, is_blind)
        seconds = time.perf_counter() - start
        outputs = sorted(path.name for path in (root / "output").iterdir())
    row = {title: f"{scores[k]:.{n}f}" if scores else "n/a" for k, title, n in chosen.columns}
    messages = (line.removeprefix("Warning: ") for line in log.splitlines())
    warnings = [Notice("scorer-message", text) for text in messages]
    by_key = {key: scores.get(key) for key in keys}
    return Rehearsal(chosen.name, is_blind, by_key, row, seconds, outputs, warnings)
