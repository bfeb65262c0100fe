"""Reading the stored records of verifications and sealed runs."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fairverify import FairverifyError
from fairverify.errors import Notice
from fairverify.io.documents import check_format, read_json
from fairverify.io.outputs import sha256_of
from fairverify.metrics.shapes import PerScore

from .agreement import Tolerances
from .results import FINDINGS, PASSING, ProbeFinding, Submitted, WorstFnmr

RECORD, SUMMARY = "verification.json", "summary.txt"
RERUNS = ("rerun.npz", "rerun.csv")  # what a verified entry wrote, beside its record
_FIRST_FINDINGS = {False: "independent", True: "dependent", None: "failed"}  # of the first release


def _submitted(part: dict[str, Any] | None) -> Submitted | None:
    """Earlier releases wrote only the scores and the fingerprint of a re-run."""
    if not part:
        return None
    name, sha256, rates = part.get("name", ""), part.get("sha256", ""), part.get("worst_group")
    scores = PerScore.of(lambda key: float(part["scores"][key]))
    worst = WorstFnmr(float(rates["fmr"]), float(rates["fnmr"])) if rates else None
    return Submitted(name, sha256, scores, part["fingerprint"], worst)


def _finding(probe: dict[str, Any]) -> ProbeFinding:
    finding = probe.get("finding") or _FIRST_FINDINGS[probe["depends_on_other_images"]]
    if finding not in FINDINGS:
        raise ValueError(finding)
    return finding


def _caveats(data: dict[str, Any]) -> Iterator[Notice]:
    for name, how in data.get("enforced", {}).items():
        if how == "nothing":
            yield Notice("limit-not-held", f"nothing held its limit on {name}.")
    allowed = Tolerances(**data["tolerances"])
    if allowed.pair > Tolerances.pair or allowed.share < Tolerances.share:
        yield Notice("wide-tolerances", "it was probed with wider tolerances than the default.")
    probe = data.get("probe")  # only earlier probes lack a sign, or have a rounding
    if probe and _finding(probe) in PASSING and ("sign" not in probe or "rounding" in probe):
        text = "its probe is an earlier one that misses small cheats, so verify again."
        yield Notice("earlier-probe", text)
    if data["environment"]["sandbox"] == "none":
        yield Notice("no-sandbox", "the code ran without a sandbox.")


class Record:
    """What the ranking needs of a stored record, from any release."""

    def __init__(self, path: Path) -> None:
        check_format(data := read_json(path), path)
        self.path, self.team, self.is_sealed = path, data.get("team"), bool(data.get("sealed"))
        try:
            self.submission = _submitted(data["submission"])  # None: a sealed run wrote nothing
            self.rerun = _submitted(data.get("rerun"))
            self.signature = str(data["reference"]["signature"])
            self.verdict, self.finished = str(data["verdict"]), str(data["finished"])
            self.probe = _finding(data["probe"]) if data.get("probe") else None
            self.caveats = [caveat.about(path) for caveat in _caveats(data)]
            # The re-run gave every pair the submitted score.
            self.is_exact = self.is_sealed or (data.get("agreement") or {}).get("identical") == 1
        except (AttributeError, KeyError, TypeError, ValueError):
            raise FairverifyError(
                f"{path} is not a record from `fairverify verify` or `run`. Run that again."
            ) from None

    def file_of(self, rerun: Submitted) -> Path | None:
        files = filter(Path.is_file, map(self.path.with_name, RERUNS))
        return next((file for file in files if sha256_of(file) == rerun.sha256), None)


def read_records(places: Sequence[Path]) -> list[Record]:
    """Records come only from where the organizer points: a team's own upload could forge one."""
    files = [
        file
        for place in places
        for file in (sorted(place.rglob(RECORD)) if place.is_dir() else [place])
    ]
    return sorted(map(Record, files), key=lambda record: record.finished)
