"""Sending a submission to Codabench exactly once, and waiting for its scores."""

import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from fairverify import FairverifyError, SubmissionError
from fairverify.encoding import Inline
from fairverify.errors import Notice, quote, warn
from fairverify.io.documents import check_keys, read_json
from fairverify.io.embeddings import Embeddings
from fairverify.io.ids import IdIndex
from fairverify.io.paths import PHASES
from fairverify.io.tables import TableReader
from fairverify.io.template import COLUMNS, Template
from fairverify.io.terminal import note
from fairverify.metrics.shapes import SCORES, PerScore
from fairverify.report import formats
from fairverify.report.document import Document, Paragraph, Table
from fairverify.report.result import Reported
from fairverify.scoring.job import RECEIVED
from fairverify.scoring.submission import (
    clean_zip,
    find_submission,
    predictions_layout,
    read_predictions,
)

from . import codabench
from .codabench import Codabench, NoAnswerError

Row = dict[str, Any]  # of Codabench's JSON
_DEAD = ("Failed", "Cancelled")
_POLLS_FOR_SCORES = 15
_BYTES_WITHOUT_TEMPLATE = 1 << 30
_UNCHECKED = Notice(
    "pairs-unchecked", "without --template, nothing checks the pairs before a submission is spent."
)


@dataclass(frozen=True)
class Upload(Reported):
    id: int
    status: str
    held: bool  # until the organizers run it
    blind: bool
    scores: Inline[PerScore[float | None]]
    phase: str
    resumed: bool
    position: int | None  # on the leaderboard

    def document(self) -> Document:
        title = f"Submission {self.id}"
        if self.blind:
            return Document(title, [Paragraph(f"{title}: {RECEIVED}", wrap=False)])
        if self.scores.accuracy is None:
            later = " The organizers will run it later." if self.held else ""
            return Document(title, [f"{title} is in.{later}"])
        rows = [[formats.TITLES[key], formats.number(self.scores[key], 10)] for key in SCORES]
        place = f"Row {self.position} of the leaderboard." if self.position else None
        return Document(title, [Table([title, "Score"], rows), place])


def _implied_template(submission: Path) -> Template:
    """The pairs or the images that a submission itself lists."""
    content = find_submission(submission, _BYTES_WITHOUT_TEMPLATE)
    if isinstance(content, Embeddings):
        ids = sorted(set(content.ids))
        return Template(IdIndex(ids), np.arange(len(ids)), np.arange(len(ids)), images_only=True)
    layout = predictions_layout(is_id=lambda _: False)
    return Template.of(TableReader(*content, COLUMNS, error=SubmissionError, layout=layout).read())


def upload_for(submission: Path, template: Path | None) -> bytes:
    """The checked predictions alone. Codabench takes a `metadata` file for code."""
    pairs = Template.load(template) if template else _implied_template(submission)
    predictions = read_predictions(submission, pairs)
    warn(([] if template else [_UNCHECKED]) + predictions.warnings)
    return clean_zip(predictions, pairs)


def _open_phase(competition: Row, name: str | None) -> Row:
    phases: list[Row] = competition["phases"]
    # The API would accept a submission to a closed phase, and count it.
    for phase in phases:
        if phase["status"] == "Current" and phase["name"].lower().startswith((name or "").lower()):
            return phase
    listed = ", ".join(
        f"{quote(phase['name'])} is {str(phase['status']).lower()}" for phase in phases
    )
    raise FairverifyError(f"No {'such ' if name else ''}phase is open: {listed}.")


def _check_template(template: Path, phase: Row) -> None:
    """A blind phase takes the other phase's entry without a word, so go by the template's name."""
    for name, other in permutations(PHASES):
        if phase["name"].lower().startswith(name) and template.stem == f"template_{other}":
            raise SubmissionError(
                f"The open phase is {quote(phase['name'])}, but this entry fits {template.name}. "
                f"Make one for template_{name}.csv."
            )


def _checked_answers(competition: Row, answers: Row, where: Path | None) -> Row:
    """An answer to every question. Codabench skips its own checks if it gets none at all."""
    sheet: Row = competition.get("fact_sheet") or {}
    if answers and not sheet:
        raise FairverifyError("This competition has no fact sheet. Leave out --answers.")
    check_keys(answers, sheet, where)
    complete, problems = {}, []
    for key, question in sheet.items():
        choices, is_box = question.get("selection") or [], question.get("type") == "checkbox"
        complete[key] = value = answers.get(key, False if is_box else "")
        name = f"{quote(key)} ({quote(question.get('title', ''))})"
        if question.get("is_required") == "true" and (key not in answers or value in ("", None)):
            problems.append(f"{name} needs an answer.")
        elif answers and choices and value not in choices:
            problems.append(f"{name} must be one of {json.dumps(choices)[:300]}.")
    if problems:
        raise FairverifyError(
            "The fact sheet is not complete, so nothing was sent. Answer it in "
            f"{where or 'a JSON file, for --answers'}:"
            + "".join(f"\n- {problem}" for problem in problems)
        )
    return complete if answers else {}


def _latest(site: Codabench, phase: Row, user: str) -> Row:
    """The user's newest submission that uses quota; empty if there is none."""
    rows = site.rows(f"submissions/?phase={phase['id']}")
    mine = (row for row in rows if row["owner"] == user and not row.get("parent"))
    spent = (row for row in mine if row["status"] != "Failed")
    return max(spent, key=lambda row: row["id"], default={})


def _send(
    site: Codabench, phase: Row, content: bytes, answers: Row, again: bool
) -> tuple[int, bool]:
    """The submission's id, and whether an earlier try had already made it."""
    quota = site.call("GET", f"can_make_submission/{phase['id']}/")
    user = site.call("GET", "my_profile/")["username"]
    # The name carries the content's hash, so the server itself remembers what was sent.
    digest = hashlib.sha256(content + json.dumps(answers, sort_keys=True).encode())
    stem = f"fairverify-{digest.hexdigest()[:16]}"
    before = _latest(site, phase, user)
    if not again and before.get("filename", "").startswith(stem):
        if before["status"] == "Cancelled":
            raise FairverifyError(
                f"You sent this as submission {before['id']}, which was cancelled but still counts "
                "toward your quota. To spend another submission on it, add --again."
            )
        note(f"This is already your submission {before['id']}, so nothing was sent.")
        return before["id"], True
    if not quota["can"]:
        reason = str(quota["reason"])
        advice = " Join on the site, and wait for approval." if "approved" in reason else ""
        raise FairverifyError(f"You cannot submit now: {reason}.{advice} Nothing was uploaded.")
    file = {
        "type": "submission",
        "request_sassy_file_name": f"{stem}.zip",
        "file_name": f"{stem}.zip",
        "file_size": len(content),
    }
    dataset = site.call("POST", "datasets/", json=file)
    note(f"Uploading {len(content):,} bytes to the phase {quote(phase['name'])}")
    site.upload(dataset["sassy_url"], content)
    site.call("PUT", f"datasets/completed/{dataset['key']}/")
    request = {"data": dataset["key"], "phase": phase["id"]}
    if answers:
        request["fact_sheet_answers"] = answers
    try:
        return site.call("POST", "submissions/", json=request, repeatable=False)["id"], False
    except NoAnswerError:
        # Sending it again could spend a second submission. Look whether the first arrived.
        for _ in range(5):
            time.sleep(codabench.PAUSE)
            after = _latest(site, phase, user)
            if after.get("id") != before.get("id") and after.get("filename", "").startswith(stem):
                return after["id"], False
    raise FairverifyError(
        "The server did not confirm the submission. Run the same command later: it looks for "
        "this one before it sends another."
    )


def _wait_for(site: Codabench, phase: Row, number: int, resumed: bool, seconds: float) -> Upload:
    deadline, status, finished_polls = time.monotonic() + seconds, None, 0
    while True:
        row = site.call("GET", f"submissions/{number}/")
        if row["status"] != status:
            note(f"Submission {number}: {(status := row['status'])}")
        if status in _DEAD:
            reason = site.log(number, "stderr")[-4000:] or row.get("status_details")
            raise SubmissionError(
                f"Submission {number} ended as {status}:\n{reason or 'The server gives no reason.'}"
            )
        # Finished is set before the scores arrive, and can still turn into Failed.
        finished_polls = finished_polls + 1 if status == "Finished" else 0
        scores = {score["column_key"]: float(score["score"]) for score in row.get("scores") or []}
        held = row.get("auto_run") is False and status == "Submitting"
        blind = finished_polls > 1 and not scores and RECEIVED in site.log(number, "stdout")
        is_scored = finished_polls > 1 and set(SCORES) <= set(scores)
        if is_scored or blind or held or not seconds:
            position = None if blind else _board_position(site, phase, number)
            state = row["status"], held, blind, PerScore.of(scores.get)
            return Upload(number, *state, phase["name"], resumed, position)
        if finished_polls > _POLLS_FOR_SCORES:
            raise FairverifyError(
                f"Submission {number} finished without its scores. Unless the phase is blind, tell "
                "the organizers."
            )
        if time.monotonic() > deadline:
            raise FairverifyError(
                f"Submission {number} is still {status}. Run the same command to go on waiting; "
                "it will not submit again."
            )
        time.sleep(codabench.PAUSE)


def _board_position(site: Codabench, phase: Row, number: int) -> int | None:
    try:
        rows = site.rows(f"phases/{phase['id']}/get_leaderboard/", "submissions")
        return next((place for place, row in enumerate(rows, 1) if row["id"] == number), None)
    except FairverifyError:  # a hidden board is no reason to withhold the scores
        return None


def submit(
    site: Codabench,
    log_in: Callable[[], None],
    submission: Path,
    competition: int,
    *,
    template: Path | None,
    phase: str | None,
    secret_key: str | None,
    answers: Path | None,
    wait: float,
    again: bool,
) -> Upload:
    """The files are checked before anyone is asked to `log_in`."""
    content, sheet = upload_for(submission, template), read_json(answers) if answers else {}
    try:
        log_in()
        query = {"secret_key": secret_key}
        details = site.call("GET", f"competitions/{competition}/", params=query)
        chosen, sheet = _open_phase(details, phase), _checked_answers(details, sheet, answers)
        if template:
            _check_template(template, chosen)
        number, resumed = _send(site, chosen, content, sheet, again)
        return _wait_for(site, chosen, number, resumed, wait)
    except (KeyError, TypeError, AttributeError):
        raise FairverifyError(
            "The server's answer is not what Codabench sends. Check --server."
        ) from None
