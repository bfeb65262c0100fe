"""The times that organizers and platforms write."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time

from fairverify import FairverifyError
from fairverify.errors import quote

_DAY = r"\d{4}-?\d\d-?\d\d"
# Python takes any character between a date and a time, and so reads 2027-03-02-12:00 as noon.
# It also reads 12.30 as 0.3 seconds past twelve.
_DAY_AND_TIME = re.compile(rf"{_DAY}[Tt _]\d\d(?![.,]|:?\d\d[.,]).*")
_DAY_AND_OFFSET = re.compile(rf"(?P<day>{_DAY}) ?(?P<offset>[-+]\d\d(:?\d\d)?|Z)")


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
