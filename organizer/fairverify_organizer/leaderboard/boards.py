"""Entries from a table of scores: our own CSV, or an export of Codabench or CodaLab."""

import ast
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from fairverify import FairverifyError
from fairverify.errors import quote
from fairverify.io.documents import read_json
from fairverify.io.headers import header_key
from fairverify.io.numbers import parse_decimal
from fairverify.io.tables import TableReader, read_bytes
from fairverify.metrics.shapes import SCORES, PerScore, ScoreName

from .admission import Admission
from .receipts import Receipt
from .results import Merit
from .teams import Contender
from .times import is_bare_date, parse_time

_TEAM_COLUMNS = ("team", "Username", "User")
_NO_SCORE = ("", "-", "nan", "n/a", "na", "none", "null")
_YES, _NO = ("1", "yes", "y", "true"), (*_NO_SCORE, "0", "no", "n", "false")
_TIMES = ("submitted_at", "created_when", "Date")
_WORDS = PerScore("accuracy|auc", "positive", "negative")


@dataclass(frozen=True)
class _Row:
    where: str
    cells: list[tuple[str, str]]  # title and text; Codabench can repeat a title

    def get(self, *titles: str) -> str:
        keys = set(map(header_key, titles))
        return next((text for title, text in self.cells if text and header_key(title) in keys), "")


def _plain(text: str) -> str:
    """CodaLab writes text as Python bytes literals."""
    if re.fullmatch(r"""b(['"]).*\1""", text):
        try:
            return str(ast.literal_eval(text).decode())
        except (ValueError, SyntaxError, AttributeError):
            pass
    return text


def _score(row: _Row, key: ScoreName) -> float | None:
    def named(title: str) -> bool:
        title = re.sub(r"^.*\(\d+\)-", "", title).lower()  # Codabench puts the task's name first
        return bool(re.search(_WORDS[key], title)) and ("bias" in title) == (key != "accuracy")

    found = [text for title, text in row.cells if header_key(title) == header_key(key)]
    found = found or [text for title, text in row.cells if named(title)]
    if len(found) != 1:
        raise FairverifyError(
            f"{row.where}: {len(found)} columns could be {key}. Give exactly one that name."
        )
    text = re.sub(r"\s*\(\d+\)$", "", found[0])  # CodaLab appends the rank
    if text.lower() in _NO_SCORE:
        return None
    value = parse_decimal(text)
    if math.isnan(value) or not 0 <= value <= 1:
        raise FairverifyError(
            f"{row.where}: {key} is {quote(text)}. Write a number from 0 to 1, or nothing for a "
            "failed submission."
        )
    return value


def _time(row: _Row) -> datetime:
    return parse_time(row.get(*_TIMES), row.where)


def _has_fact_sheet(row: _Row) -> bool:
    """A yes in our own column, or any answer in Codabench's, which is a Python dict."""
    own, answers = row.get("fact_sheet").lower().removesuffix(".0"), row.get("fact_sheet_answers")
    if own not in (*_YES, *_NO):
        raise FairverifyError(f"{row.where}: fact_sheet is {quote(own)}. Write yes or no.")
    try:
        answered = any(
            str(value).strip() not in ("", "False", "None")
            for value in ast.literal_eval(answers).values()
        )
    except (ValueError, SyntaxError, AttributeError, TypeError, RecursionError, MemoryError):
        answered = answers.lower() not in _NO_SCORE
    return answered or own in _YES


def exported_phase(names: list[str], phase: str | None, where: Path) -> str:
    """Never by default: an export leaves out a phase with an empty board, such as a blind test."""
    found = [name for name in names if phase and phase.lower() in name.lower()]
    if len(found) != 1:
        raise FairverifyError(
            f"{where} holds {', '.join(map(repr, names)) or 'no results'}. Name exactly one of "
            "these with --phase. A phase with an empty board may be absent: rank its downloaded "
            "submissions instead."
        )
    return found[0]


def _csv_rows(path: Path) -> Iterator[_Row]:
    data, failures = read_bytes(path), []
    for title in _TEAM_COLUMNS:
        try:
            reader = TableReader(data, str(path), [title])
        except FairverifyError as problem:
            failures.append(problem)
            continue
        for line, row in reader.rows():
            cells = zip(reader.header.titles, row, strict=True)
            yield _Row(f"{path}, line {line}", [(_plain(k), _plain(v.strip())) for k, v in cells])
        return
    raise failures[0]


def _rows(path: Path, phase: str | None) -> Iterator[_Row]:
    if path.suffix.lower() != ".json":
        yield from _csv_rows(path)
        return
    boards = read_json(path)
    try:
        for user, cells in boards[exported_phase(list(boards), phase, path)].items():
            yield _Row(
                f"{path}, {quote(user)}",
                [("Username", user), *((k, str(v)) for k, v in cells.items())],
            )
    except AttributeError:
        raise FairverifyError(f"{path} is not Codabench's results.json. Export it again.") from None


def read_board(path: Path, phase: str | None, admission: Admission) -> list[Contender]:
    teams: dict[str, list[tuple[Receipt, _Row]]] = {}
    for row in _rows(path, phase) if path.stat().st_size else ():
        team, number = row.get(*_TEAM_COLUMNS), row.get("submission_pk")
        if not row.get("team") and row.get("Username"):
            # Codabench writes USER-ID, and newer releases may append _QUEUE.
            if not (match := re.fullmatch(r"(.+)-(\d+)(_.*)?", team)):
                raise FairverifyError(
                    f"{row.where}: {quote(team)} is not Codabench's USER-ID. If it is a team, "
                    "name the column team."
                )
            team, number = match[1], match[2]
        if not team:
            raise FairverifyError(f"{row.where}: the team is blank. Fill it in, or remove the row.")
        receipt = Receipt(int(number) if number.isdecimal() and len(number) < 19 else None)
        if admission.deadline and row.get(*_TIMES):
            receipt = receipt.sent(row.get(*_TIMES), row.where)
        teams.setdefault(team, []).append((receipt, row))
    admission.survey([receipt for numbered in teams.values() for receipt, _ in numbered])
    entries = []
    for team, numbered in teams.items():
        entry = Contender(team)
        rows = [
            row
            for receipt, row in sorted(numbered, key=lambda pair: pair[0].number or 0)
            if admission.admits(entry, row.where.rpartition(", ")[2], receipt)
        ]
        dated = any(row.get(*_TIMES) for row in rows)
        if len(rows) > 1 and dated:
            rows.sort(key=_time)
            that_day = [row for row in rows if _time(row).date() == _time(rows[-1]).date()]
            if len(that_day) > 1 and any(is_bare_date(row.get(*_TIMES)) for row in that_day):
                entry.notes.append(
                    f"{that_day[0].where} has no time of day, so there is no telling which of that "
                    "day's rows is the last. It was taken for the earliest."
                )
        doubts = list(entry.notes)
        if rows:  # said only if none of them is valid
            entry.barred.insert(0, "no valid submission")
        for row in rows:
            scores = [value for key in SCORES if (value := _score(row, key)) is not None]
            if len(scores) == len(SCORES):
                entry.merit, entry.notes = Merit(PerScore(*scores)), list(doubts)
                entry.submission = row.where.rpartition(", ")[2]
            else:
                entry.notes.append(f"{row.where} lacks a score, so it does not count.")
            entry.fact_sheet |= _has_fact_sheet(row)
        if len(rows) > 1 and not dated and not numbered[0][0].number:
            entry.notes.append(
                f"It has {len(rows)} rows and no submitted_at, so the last valid row counts."
            )
        entries.append(entry)
    if not entries:
        raise FairverifyError(f"{path}: it has no rows. Export a phase that has submissions.")
    return entries
