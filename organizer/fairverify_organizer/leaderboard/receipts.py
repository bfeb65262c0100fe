"""What a platform says about each submission: its id, its phase, its time and its status."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from operator import attrgetter
from pathlib import Path

from fairverify import FairverifyError
from fairverify.errors import Notice, quote
from fairverify.io.tables import open_table, read_table
from fairverify.io.text import loose_spelling

_DAY = r"\d{4}-?\d\d-?\d\d"
# Python takes any character between a date and a time, and so reads 2027-03-02-12:00 as noon.
# It also reads 12.30 as 0.3 seconds past twelve.
_DAY_AND_TIME = re.compile(rf"{_DAY}[Tt _]\d\d(?![.,]|:?\d\d[.,]).*")
_DAY_AND_OFFSET = re.compile(rf"(?P<day>{_DAY}) ?(?P<offset>[-+]\d\d(:?\d\d)?|Z)")
# The names under which the platforms hand out submitted zips. Codabench's lack the hour.
_CODABENCH = re.compile(
    r"(?P<id>\d{1,18})_(?P<owner>.+?)_PhaseId(?P<phase>\d+)_(?P<day>\d{4}-\d\d-\d\d)?.*"
)
_CODALAB = re.compile(r"(?P<owner>.+) - \d+ submission\.zip")
_COLUMNS = ("Submission ID", "Owner", "Created When", "Status", "Phase")
_UNDER_WAY = ("none", "submitting", "submitted", "preparing", "running", "scoring")
_STATUSES = (*_UNDER_WAY, "finished", "failed", "cancelled")
_CLOCK_SLACK = timedelta(minutes=1)


def _plain(text: str) -> str:
    return re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", text.strip()).removesuffix(" UTC")


def is_bare_date(text: str) -> bool:
    return bool(re.fullmatch(_DAY, _plain(text)))


def parse_time(text: str, where: object, day_ends: bool = False) -> datetime:
    """ISO 8601, in UTC unless it has an offset. With `day_ends`, a bare date means all that day."""
    plain = _plain(text)
    with suppress(ValueError, OverflowError):
        if is_bare_date(text):
            clock = time(23, 59, 59) if day_ends else time()
            return datetime.combine(date.fromisoformat(plain), clock, UTC)
        if _DAY_AND_TIME.fullmatch(plain):
            moment = datetime.fromisoformat(plain)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    fix = "Write it like 2027-04-30 23:59:59, in UTC or with an offset."
    if match := _DAY_AND_OFFSET.fullmatch(plain):
        fix = (
            f"It has no time of day. For the end of that day at that offset, write '{match['day']} "
            f"23:59:59{match['offset']}'. A time of day follows the date after a space."
        )
    raise FairverifyError(f"{where}: the time {quote(text)} is unclear. {fix}")


def show_time(moment: datetime) -> str:
    return f"{moment.isoformat(' ', 'seconds')[:19]} UTC"


@dataclass(frozen=True)
class Receipt:
    """Whatever is not known is None or blank."""

    number: int | None = None
    owner: str = ""
    time: datetime | None = None
    day: date | None = None
    phase: str = ""  # its name
    phase_id: str = ""
    status: str = ""

    def sent(self, text: str, where: str) -> "Receipt":
        """With the time that a table gives. A bare date does not say that it came at midnight."""
        moment = parse_time(text, where)
        return replace(self, time=None if is_bare_date(text) else moment, day=moment.date())

    @property
    def dated(self) -> str:
        return show_time(self.time) if self.time else str(self.day)

    def is_dated_before(self, other: "Receipt") -> bool:
        if self.time and other.time:
            return other.time - self.time > _CLOCK_SLACK
        return bool(self.day and other.day and self.day < other.day)

    @classmethod
    def of_file(cls, name: str) -> "Receipt":
        if match := _CODABENCH.fullmatch(name):
            day = None
            with suppress(ValueError):
                day = date.fromisoformat(match["day"] or "")
            return cls(int(match["id"]), match["owner"], day=day, phase_id=match["phase"])
        return cls(owner=match["owner"] if (match := _CODALAB.fullmatch(name)) else "")


def is_submission_list(path: Path) -> bool:
    if path.suffix.lower() != ".csv" or Receipt.of_file(path.name).owner or not path.is_file():
        return False
    with suppress(FairverifyError):
        return path.stat().st_size < 16 << 20 and bool(open_table(path, _COLUMNS[:2]))
    return False


def read_receipts(path: Path) -> dict[int, Receipt]:
    """Codabench's list of submissions, by id."""
    table = read_table(path, _COLUMNS)
    receipts, spellings = {}, dict[str, str]()
    for row, text in enumerate(table.unique(_COLUMNS[0])):
        if not re.fullmatch(r"\d{1,18}(\.0)?", text, re.ASCII):
            raise FairverifyError(
                f"{path}: line {table.lines[row]} has no number as its id. Export the list again."
            )
        number = int(text.removesuffix(".0"))
        owner, created, status, phase = (table.text(name, row) for name in _COLUMNS[1:])
        where = f"{path}, line {table.lines[row]}"
        status = loose_spelling(status).replace("canceled", "cancelled")
        if status not in _STATUSES:
            raise FairverifyError(
                f"{where}: {quote(status)} is not one of Codabench's statuses. Export the list "
                "again."
            )
        phase = spellings.setdefault(loose_spelling(phase), phase)
        receipts[number] = Receipt(number, owner, phase=phase, status=status).sent(created, where)
    return receipts


def out_of_order(receipts: Iterable[Receipt]) -> dict[int | None, Notice]:
    """The server gives ids in order, but a client can set a date. So say where the two disagree."""
    notices, latest = {}, Receipt()
    for receipt in sorted((r for r in receipts if r.number and r.day), key=attrgetter("number")):
        if receipt.is_dated_before(latest):
            notices[receipt.number] = Notice(
                "date-out-of-order",
                f"Submission {receipt.number} is dated {receipt.dated}, but was sent after "
                f"submission {latest.number}, which is dated {latest.dated}. One date is false. "
                "Ids cannot be forged: cut off with --last-id.",
            )
        else:
            latest = receipt
    return notices
