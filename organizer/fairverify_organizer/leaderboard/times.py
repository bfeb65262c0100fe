"""The times that organizers and platforms write."""

import re
from datetime import UTC, date, datetime, time

from fairverify import FairverifyError
from fairverify.errors import quote


def parse_time(text: str, where: object, day_ends: bool = False) -> datetime:
    """ISO 8601, in UTC unless it has an offset. With `day_ends`, a bare date means all that day."""
    plain = re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", text.strip()).removesuffix(" UTC")
    try:
        if day_ends and len(plain) <= len("2027-04-30"):
            return datetime.combine(date.fromisoformat(plain), time(23, 59, 59), UTC)
        found = datetime.fromisoformat(plain)
        return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise FairverifyError(
            f"{where}: the time {quote(text)} is unclear. Write it like 2027-04-30 23:59:59, "
            "in UTC or with an offset."
        ) from None


def show_time(moment: datetime) -> str:
    return f"{moment.isoformat(' ', 'seconds')[:19]} UTC"
