"""Sending a submission to Codabench exactly once, and waiting for its scores."""

import hashlib
import html
import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairverify import FairverifyError, SubmissionError
from fairverify.errors import quote
from fairverify.io.archives import find_submission
from fairverify.io.documents import check_keys
from fairverify.io.embeddings import Embeddings
from fairverify.io.headers import predictions_layout
from fairverify.io.pair_files import COLUMNS, EMBEDDINGS
from fairverify.io.tables import TableReader
from fairverify.io.template import Template
from fairverify.io.terminal import note
from fairverify.io.zips import zipped_file
from fairverify.metrics.shapes import SCORES, PerScore
from fairverify.scoring.job import RECEIVED
from fairverify.scoring.submission import clean_zip, read_predictions

from . import codabench
from .codabench import Codabench, NoAnswerError
from .results import Progress

Row = dict[str, Any]  # of Codabench's JSON
_DEAD = ("Failed", "Cancelled")
_POLLS_FOR_SCORES = 15
_BYTES_WITHOUT_TEMPLATE = 1 << 30


def upload_for(submission: Path, template: Path | None) -> tuple[bytes, list[str]]:
    """The checked predictions alone, and warnings. Codabench takes a `metadata` file for code."""
    warnings = []
    if template:
        pairs = Template.load(template)
    else:
        warnings.append(
            "without --template, nothing checks the pairs before a submission is spent."
        )
        found = find_submission(submission, _BYTES_WITHOUT_TEMPLATE)
        if isinstance(found, Embeddings):
            own = found.select(sorted(set(found.ids)))
            return zipped_file(EMBEDDINGS, replace(own, about={}).to_bytes()), warnings
        reader = TableReader(
            *found,
            COLUMNS,
            error=SubmissionError,
            layout=predictions_layout(is_id=lambda _: False),
        )
        pairs = Template.of(reader.read())
    predictions = read_predictions(submission, pairs)
    return clean_zip(predictions, pairs), warnings + predictions.warnings


def open_phase(competition: Row, name: str | None) -> Row:
    phases: list[Row] = competition["phases"]
    # The API would accept a submission to a closed phase, and count it.
    for phase in phases:
        if phase["status"] == "Current" and phase["name"].lower().startswith((name or "").lower()):
            return phase
    listed = ", ".join(
        f"{quote(phase['name'])} is {str(phase['status']).lower()}" for phase in phases
    )
    raise FairverifyError(f"No {'such ' if name else ''}phase is open: {listed}.")


def check_template(template: Path, phase: Row) -> None:
    """A blind phase takes the other phase's entry without a word, so go by the template's name."""
    names = [name for name in ("dev", "test") if phase["name"].lower().startswith(name)]
    if (
        names
        and template.stem in ("template_dev", "template_test")
        and template.stem != f"template_{names[0]}"
    ):
        raise SubmissionError(
            f"The open phase is {quote(phase['name'])}, but this entry fits {template.name}. "
            f"Make one for template_{names[0]}.csv."
        )


def checked_answers(competition: Row, answers: Row, where: Path | None) -> Row:
    """An answer to every question. Codabench skips its own checks if it gets none at all."""
    sheet: Row = competition.get("fact_sheet") or {}
    if answers and not sheet:
        raise FairverifyError("This competition has no fact sheet. Leave out --answers.")
    check_keys(answers, sheet, where)
    found, problems = {}, []
    for key, question in sheet.items():
        choices, is_box = question.get("selection") or [], question.get("type") == "checkbox"
        found[key] = value = answers.get(key, False if is_box else "")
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
    return found if answers else {}


def _latest(site: Codabench, phase: Row, user: str) -> Row:
    """The user's newest submission that uses quota; empty if there is none."""
    rows = site.rows(f"submissions/?phase={phase['id']}")
    own = [
        row
        for row in rows
        if row["owner"] == user and not row.get("parent") and row["status"] != "Failed"
    ]
    return max(own, key=lambda row: row["id"], default={})


def send(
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
        return before["id"], True
    if not quota["can"]:
        advice = (
            " Join on the site, and wait for approval."
            if "approved" in str(quota["reason"])
            else ""
        )
        raise FairverifyError(
            f"You cannot submit now: {quota['reason']}.{advice} Nothing was uploaded."
        )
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
    request = {"data": dataset["key"], "phase": phase["id"]} | (
        {"fact_sheet_answers": answers} if answers else {}
    )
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


def _logs(site: Codabench, number: int, stream: str) -> str:
    try:
        logs = site.call("GET", f"submissions/{number}/get_details/").get("logs") or []
        texts = [site.download(log["data_file"]) for log in logs if log["name"].endswith(stream)]
    except FairverifyError:
        return ""
    return html.unescape("\n".join(text.strip() for text in texts if text.strip()))


def _failure(site: Codabench, row: Row) -> SubmissionError:
    message = _logs(site, row["id"], "stderr")[-4000:]
    return SubmissionError(
        f"Submission {row['id']} ended as "
        f"{row['status']}:\n{message or row.get('status_details') or 'The server gives no reason.'}"
    )


def wait_for(site: Codabench, number: int, seconds: float) -> Progress:
    deadline, status, finished_polls = time.monotonic() + seconds, None, 0
    while True:
        row = site.call("GET", f"submissions/{number}/")
        if row["status"] != status:
            note(f"Submission {number}: {(status := row['status'])}")
        if status in _DEAD:
            raise _failure(site, row)
        scores = {score["column_key"]: float(score["score"]) for score in row.get("scores") or []}
        held = row.get("auto_run") is False and status == "Submitting"
        # Finished is set before the scores arrive, and can still turn into Failed.
        finished_polls = finished_polls + 1 if status == "Finished" else 0
        blind = finished_polls > 1 and not scores and RECEIVED in _logs(site, number, "stdout")
        if held or blind or not seconds or (finished_polls > 1 and set(SCORES) <= set(scores)):
            return Progress(number, row["status"], held, blind, PerScore.of(scores.get))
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


def board_position(site: Codabench, phase: Row, number: int) -> int | None:
    try:
        rows = site.rows(f"phases/{phase['id']}/get_leaderboard/", "submissions")
        return next((place for place, row in enumerate(rows, 1) if row["id"] == number), None)
    except FairverifyError:  # a hidden board is no reason to withhold the scores
        return None
