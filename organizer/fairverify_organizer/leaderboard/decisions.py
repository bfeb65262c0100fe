"""An organizer's rulings, each with its reason."""

from dataclasses import dataclass
from pathlib import Path

from fairverify import FairverifyError
from fairverify.encoding import Hidden
from fairverify.errors import quote
from fairverify.io.headers import header_key
from fairverify.io.tables import open_table

_KINDS = {"exclude": "exclude", "accept": "accept", "acceptlate": "accept"}
_COLUMNS = ("team", "decision", "reason")


@dataclass(frozen=True)
class Ruling:
    team: str
    decision: str  # exclude, or accept although it is late
    submission: str | None  # an id or a file's name. None: all of the team's
    reason: str
    where: Hidden[str]

    def covers(self, team: str, name: str, number: int | None) -> bool:
        spellings = (None, name, name.rpartition("/")[2], str(number), f"{number}.0")
        return self.team == team and self.submission in spellings


def read_decisions(path: Path) -> list[Ruling]:
    reader = open_table(path, _COLUMNS)
    if next(reader.rows(), None) is None:
        return []
    table = reader.read(None)
    # Without that column a ruling covers the whole team, so it must not be lost to a misspelling.
    extra = [name for name in table.fields if name not in _COLUMNS and table[name].words != [""]]
    others = [name for name in extra if header_key(name).startswith("sub")]
    unclear = [name for name in extra if not header_key(name).startswith("unnamed")]
    if unclear and not others:
        raise FairverifyError(
            f"{path}: the column {quote(unclear[0])} is unknown. If it names a submission, call it "
            "submission; if not, remove it."
        )
    rulings = []
    for row, line in enumerate(table.lines):
        team, kind, reason = (table.text(name, row) for name in _COLUMNS)
        where = f"{path}, line {line}"
        if header_key(kind) not in _KINDS:
            raise FairverifyError(
                f"{where}: the decision is {quote(kind)}. Write exclude or accept."
            )
        if not (team and reason):
            raise FairverifyError(f"{where}: give the team, and the reason, which is published.")
        submission = table.text(others[0], row) if others else ""
        rulings.append(Ruling(team, _KINDS[header_key(kind)], submission or None, reason, where))
    return rulings
