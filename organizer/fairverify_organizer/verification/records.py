"""Reading verification records, each of which speaks for one submission only."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fairverify import FairverifyError
from fairverify.io.documents import check_format, read_json
from fairverify.io.outputs import sha256_of
from fairverify.io.signature import comparable
from fairverify.metrics.shapes import SCORES, PerScore, Scores

from .agreement import Tolerances
from .probe import FINDINGS, PASSING
from .results import ProbeFinding, WorstFnmr

RECORD, SUMMARY = "verification.json", "summary.txt"
RERUNS = ("rerun.npz", "rerun.csv")  # what a verified entry wrote, beside its record
_TEN_DECIMALS = 0.6e-10


def _scores(part: dict[str, Any] | None) -> Scores | None:
    return PerScore.of(lambda key: float(part["scores"][key])) if part else None


def _finding(probe: dict[str, Any] | None) -> ProbeFinding | None:
    if not probe:
        return None
    # The first release wrote only this key.
    older = {False: "independent", True: "dependent", None: "failed"}
    finding = probe.get("finding") or older[probe["depends_on_other_images"]]
    if finding not in FINDINGS:
        raise ValueError(finding)
    return finding


def _worst_change(record: dict[str, Any]) -> WorstFnmr | None:
    before, after = ((record.get(key) or {}).get("worst_group") for key in ("submission", "rerun"))
    if not (before and after):
        return None
    return WorstFnmr(float(after["fmr"]), after["fnmr"] - before["fnmr"])


@dataclass(frozen=True)
class Record:
    """What the ranking needs of a stored record, from any release."""

    path: Path
    team: str | None
    fingerprint: str | None  # None: a sealed run that wrote nothing
    sha256: str | None
    scores: Scores | None
    rerun: Scores | None
    rerun_sha256: str | None
    signature: str
    finished: str
    verdict: str
    probe: ProbeFinding | None
    doubts: list[str]
    is_sealed: bool
    is_exact: bool  # the re-run gave every pair the submitted score
    worst_change: WorstFnmr | None  # the re-run's less the submission's

    @classmethod
    def load(cls, path: Path) -> "Record":
        data = read_json(path)
        check_format(data, path)
        try:
            doubts = [
                f"nothing held its limit on {name}"
                for name, how in data.get("enforced", {}).items()
                if how == "nothing"
            ]
            allowed = Tolerances(**data["tolerances"])
            if allowed.pair > Tolerances.pair or allowed.share < Tolerances.share:
                doubts.append("it was probed with wider tolerances than the default")
            probe = data.get("probe") or {}  # only earlier probes wrote the second key
            if _finding(probe) in PASSING and ("sign" not in probe or "rounding" in probe):
                doubts.append(
                    "its probe is an earlier one that misses small cheats, so verify again"
                )
            if data["environment"]["sandbox"] == "none":
                doubts.append("the code ran without a sandbox")
            return cls(
                path,
                data.get("team"),
                data["submission"] and data["submission"]["fingerprint"],
                data["submission"] and data["submission"].get("sha256"),
                _scores(data["submission"]),
                _scores(data.get("rerun")),
                (data.get("rerun") or {}).get("sha256"),
                str(data["reference"]["signature"]),
                str(data["finished"]),
                str(data["verdict"]),
                _finding(data.get("probe")),
                [f"{path}: {doubt}." for doubt in doubts],
                bool(data.get("sealed")),
                bool(data.get("sealed")) or (data.get("agreement") or {}).get("identical") == 1,
                _worst_change(data),
            )
        except (AttributeError, KeyError, TypeError, ValueError):
            raise FairverifyError(
                f"{path} is not a record from `fairverify verify` or `run`. Run that again."
            ) from None

    @property
    def rerun_file(self) -> Path | None:
        files = filter(Path.is_file, map(self.path.with_name, RERUNS))
        return next((file for file in files if sha256_of(file) == self.rerun_sha256), None)

    def change_at(self, fmr: float) -> float | None:
        """What the re-run did to the worst-group FNMR, if it was measured at this target."""
        change = self.worst_change
        return change.fnmr if change and change.fmr == fmr else None

    def is_about(
        self, team: str, scores: Scores | None, prints: Mapping[str, str], sha256: str | None
    ) -> bool:
        """`prints` has the submission's fingerprint under each of the reference's signatures.

        A table of scores has none, and can only match by the scores.
        """
        if self.team not in (None, team):
            return False
        if self.scores is None or scores is None:
            return (
                self.scores is None
                and scores is None
                and team in (self.team, self.path.parent.name)
            )
        if not prints:
            return all(abs(self.scores[key] - scores[key]) < _TEN_DECIMALS for key in SCORES)
        # The last bit of a cosine depends on the processor, so one file can have two fingerprints.
        is_same_file = sha256 is not None and sha256 == self.sha256
        return any(
            comparable(self.signature, signature) and (is_same_file or found == self.fingerprint)
            for signature, found in prints.items()
        )


def read_records(places: Sequence[Path]) -> list[Record]:
    """Records come only from where the organizer points: a team's own upload could forge one."""
    files = [
        file
        for place in places
        for file in (sorted(place.rglob(RECORD)) if place.is_dir() else [place])
    ]
    return sorted(map(Record.load, files), key=lambda record: record.finished)


def deciding(records: list[Record]) -> Record:
    """The latest. If that was not probed, the latest probe of this submission stands."""
    latest = records[-1]
    findings = [r.probe for r in records if r.probe]
    return replace(latest, probe=findings[-1] if findings else None)
