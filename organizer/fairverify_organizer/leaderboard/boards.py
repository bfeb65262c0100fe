"""Entries from a table of scores: our own CSV, or an export of Codabench or CodaLab."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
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
from .receipts import Receipt, is_bare_date, parse_time
from .results import Contender, Merit

_NO_SCORE = ("", "-", "nan", "n/a", "na", "none", "null")
_YES, _NO = ("1", "yes", "y", "true"), (*_NO_SCORE, "0", "no", "n", "false")
_WORDS = PerScore("accuracy|auc", "positive", "negative")


def _could_be(key: ScoreName, title: str) -> bool:
    title = re.sub(r"^.*\(\d+\)-", "", title).lower()  # Codabench puts the task's name first
    return bool(re.search(_WORDS[key], title)) and ("bias" in title) == (key != "accuracy")


@dataclass(frozen=True)
class _BoardRow:
    """A cell is read only when it is needed, so a fault in a row that is left out stops nothing."""

    name: str
    where: str
    cells: list[tuple[str, str]]  # title and text; Codabench can repeat a title

    def get(self, *titles: str) -> str:
        keys = set(map(header_key, titles))
        return next((text for title, text in self.cells if text and header_key(title) in keys), "")

    @property
    def sent(self) -> str:
        return self.get("submitted_at", "created_when", "Date")

    def time(self) -> datetime:
        return parse_time(self.sent, self.where)

    def receipt(self) -> Receipt:
        team, number = self.get("team", "Username", "User"), self.get("submission_pk")
        if not self.get("team") and self.get("Username"):
            # Codabench writes USER-ID, and newer releases may append _QUEUE.
            if not (match := re.fullmatch(r"(.+)-(\d+)(_.*)?", team)):
                raise FairverifyError(
                    f"{self.where}: {quote(team)} is not Codabench's USER-ID. If it is a team, "
                    "name the column team."
                )
            team, number = match[1], match[2]
        if not team:
            raise FairverifyError(
                f"{self.where}: the team is blank. Fill it in, or remove the row."
            )
        return Receipt(int(number) if number.isdecimal() and len(number) < 19 else None, team)

    def score(self, key: ScoreName) -> float | None:
        texts = [text for title, text in self.cells if header_key(title) == header_key(key)]
        texts = texts or [text for title, text in self.cells if _could_be(key, title)]
        if len(texts) != 1:
            raise FairverifyError(
                f"{self.where}: {len(texts)} columns could be {key}. Give exactly one that name."
            )
        text = re.sub(r"\s*\(\d+\)$", "", texts[0])  # CodaLab appends the rank
        if text.lower() in _NO_SCORE:
            return None
        if not 0 <= (value := parse_decimal(text)) <= 1:  # nor is NaN
            raise FairverifyError(
                f"{self.where}: {key} is {quote(text)}. Write a number from 0 to 1, or nothing for "
                "a failed submission."
            )
        return value

    def has_fact_sheet(self) -> bool:
        """A yes in our own column, or any answer in Codabench's, which is a Python dict."""
        if (said := self.get("fact_sheet").lower().removesuffix(".0")) not in (*_YES, *_NO):
            raise FairverifyError(f"{self.where}: fact_sheet is {quote(said)}. Write yes or no.")
        text = self.get("fact_sheet_answers")
        try:
            answers = {str(value).strip() for value in ast.literal_eval(text).values()}
        except (ValueError, SyntaxError, AttributeError, TypeError, RecursionError, MemoryError):
            return said in _YES or text.lower() not in _NO_SCORE
        return said in _YES or bool(answers - {"", "False", "None"})


def _plain(text: str) -> str:
    """CodaLab writes text as Python bytes literals."""
    if re.fullmatch(r"""b(['"]).*\1""", text):
        with suppress(ValueError, SyntaxError, AttributeError):
            return str(ast.literal_eval(text).decode())
    return text


def exported_phase(names: list[str], admission: Admission, where: Path) -> str:
    """Never by default: an export leaves out a phase with an empty board, such as a blind test."""
    phase, admission.is_phase_found = admission.phase, True
    fitting = [name for name in names if phase and phase.lower() in name.lower()]
    if len(fitting) != 1:
        raise FairverifyError(
            f"{where} holds {', '.join(map(repr, names)) or 'no results'}. Name exactly one of "
            "these with --phase. A phase with an empty board may be absent: rank its downloaded "
            "submissions instead."
        )
    return fitting[0]


def _csv_rows(path: Path, shown: Path) -> Iterator[_BoardRow]:
    reader = TableReader(read_bytes(path), str(shown), ["team"], known=[["Username"], ["User"]])
    titles = list(map(_plain, reader.header.titles))
    for line, row in reader.rows():
        cells = zip(titles, (_plain(text.strip()) for text in row), strict=True)
        yield _BoardRow(f"line {line}", f"{shown}, line {line}", list(cells))


def _json_rows(path: Path, admission: Admission) -> Iterator[_BoardRow]:
    boards = read_json(path)
    try:
        for user, row in boards[exported_phase(list(boards), admission, path)].items():
            cells = [("Username", user), *((title, str(value)) for title, value in row.items())]
            yield _BoardRow(quote(user), f"{path}, {quote(user)}", cells)
    except AttributeError:
        raise FairverifyError(f"{path} is not Codabench's results.json. Export it again.") from None


def _last_valid(
    team: str, sent: list[tuple[Receipt, _BoardRow]], admission: Admission
) -> Contender:
    entry, by_id = Contender(team), sorted(sent, key=lambda pair: pair[0].number or 0)
    rows = [row for receipt, row in by_id if admission.admits(entry, row.name, receipt)]
    is_dated = any(row.sent for row in rows)
    if len(rows) > 1 and is_dated:
        rows.sort(key=_BoardRow.time)
        that_day = [row for row in rows if row.time().date() == rows[-1].time().date()]
        if len(that_day) > 1 and any(is_bare_date(row.sent) for row in that_day):
            entry.note(
                "last-unclear",
                f"{that_day[0].where} has no time of day, so there is no telling which of that "
                "day's rows is the last. It was taken for the earliest.",
            )
    caveats = list(entry.notes)
    if rows:  # said only if none of them is valid
        entry.barred.insert(0, "no valid submission")
    for row in rows:
        scores = [value for key in SCORES if (value := row.score(key)) is not None]
        if len(scores) == len(SCORES):
            entry.merit, entry.submission = Merit(PerScore(*scores)), row.name
            entry.notes = list(caveats)
        else:
            entry.note("row-lacks-score", f"{row.where} lacks a score, so it does not count.")
        entry.fact_sheet |= row.has_fact_sheet()
    if len(rows) > 1 and not is_dated and not sent[0][0].number:
        text = f"It has {len(rows)} rows and no submitted_at, so the last valid row counts."
        entry.note("last-unclear", text)
    return entry


def read_board(path: Path, admission: Admission, shown: Path) -> list[Contender]:
    """`shown` is its path as the user knows it, which may lie in a zip."""
    is_json, teams = path.suffix.lower() == ".json", defaultdict(list)
    rows = _json_rows(path, admission) if is_json else _csv_rows(path, shown)
    for row in rows if path.stat().st_size else ():
        receipt = row.receipt()
        if admission.deadline and row.sent:
            receipt = receipt.sent(row.sent, row.where)
        teams[receipt.owner].append((receipt, row))
    if not teams:
        raise FairverifyError(f"{shown}: it has no rows. Export a phase that has submissions.")
    admission.survey([receipt for sent in teams.values() for receipt, _ in sent])
    return [_last_valid(team, sent, admission) for team, sent in teams.items()]
