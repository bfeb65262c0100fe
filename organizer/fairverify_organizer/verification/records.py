"""Reading verification records, each of which speaks for one submission only."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairverify import FairverifyError
from fairverify.inputs.documents import check_format, read_json
from fairverify.inputs.signature import comparable
from fairverify.metric.scores import SCORES

from .agreement import Tolerances

RECORD = "verification.json"


@dataclass
class Record:
    path: Path
    team: str | None
    fingerprint: str
    scores: dict[str, float]
    signature: str
    finished: str
    verdict: str
    doubts: list[str]
    used: bool = False

    @classmethod
    def load(cls, path: Path) -> "Record":
        data = read_json(path)
        check_format(data, path)
        try:
            scores = {key: float(data["submission"]["scores"][key]) for key in SCORES}
            fields = (
                data["submission"]["fingerprint"],
                scores,
                data["reference"]["signature"],
                data["finished"],
                data["verdict"],
            )
            doubts = []
            if data["environment"]["sandbox"] == "none":
                doubts.append("the code ran without a sandbox")
            if Tolerances(**data["tolerances"]).is_loose:
                doubts.append("it was judged with wider tolerances than the default")
        except (KeyError, TypeError, ValueError):
            raise FairverifyError(
                f"{path} is not a record from `fairverify verify`. Run that again."
            ) from None
        return cls(path, data.get("team"), *fields, doubts)


def read_records(places: Sequence[Path]) -> list[Record]:
    """Records come only from where the organizer points: a team's own upload could forge one."""
    files = [
        file
        for place in places
        for file in (sorted(place.rglob(RECORD)) if place.is_dir() else [place])
    ]
    return sorted(map(Record.load, files), key=lambda record: record.finished)


def verdict_for(
    records: list[Record],
    team: str,
    scores: dict[str, float],
    fingerprint: str | None,
    signature: str | None,
) -> str | None:
    """The latest verdict on this very submission. A table of scores can only match by those."""
    verdict = None
    for record in records:
        same = (
            record.fingerprint == fingerprint
            if fingerprint
            else all(abs(record.scores[key] - scores[key]) < 0.6e-10 for key in SCORES)
        )
        if same and record.team in (None, team) and comparable(record.signature, signature):
            record.used, verdict = True, record.verdict
    return verdict
