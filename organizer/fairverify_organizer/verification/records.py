"""The record of a verification or sealed run: as it is written, and as any release stored it."""

import platform
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from fairverify import Embeddings, FairverifyError
from fairverify.encoding import IfAny, Inline
from fairverify.errors import Notice, few_quoted
from fairverify.io.documents import check_format, read_json
from fairverify.io.outputs import sha256_of
from fairverify.io.signature import fingerprint
from fairverify.io.template import Template
from fairverify.metrics.cosines import pair_dots, unit_rows
from fairverify.metrics.shapes import SCORES, PerScore, Scores
from fairverify.report.document import Block, Document, Paragraph, Table, tight
from fairverify.report.formats import TITLES, number
from fairverify.report.result import Reported
from fairverify.version import __version__

from .agreement import SIGNS, Agreement, Tolerances
from .supervision import Limits, StepRun

ProbeFinding: TypeAlias = Literal["independent", "rescaled", "dependent", "random", "failed"]
FINDINGS: dict[ProbeFinding, str] = {
    "independent": "its scores stayed the same, apart from rounding, when many images and "
    "pairs were left out",
    "rescaled": "its scores were only shifted or scaled when many images and pairs were left "
    "out, which changes none of the three scores",
    "dependent": "its scores depend on the other pairs or the other images",
    "random": "its scores are random: two runs on all but the same input differ",
    "failed": "its code failed when many images and pairs were left out, so its independence "
    "is not shown",
}
PASSING = ("independent", "rescaled")
RECORD, SUMMARY = "verification.json", "summary.txt"
RERUNS = ("rerun.npz", "rerun.csv")  # what a verified entry wrote, beside its record
_FIRST_FINDINGS = {False: "independent", True: "dependent", None: "failed"}  # of the first release


@dataclass(frozen=True)
class WorstFnmr:
    fmr: float
    fnmr: float


@dataclass(frozen=True)
class Submitted:
    """An upload, or what a run wrote."""

    name: str
    sha256: str
    scores: Scores
    fingerprint: str
    worst_group: WorstFnmr | None  # None: no group has pairs enough


@dataclass(frozen=True)
class ProbeFigures:
    sign: str | None  # of dependence: a key of `SIGNS`
    moved: int
    seconds: float
    agreement: Inline[Agreement]


@dataclass(frozen=True)
class Probe:
    pairs: int
    finding: ProbeFinding
    # It has figures if all its runs ended, and else the reason why one did not.
    figures: Inline[ProbeFigures | None] = None
    reason: IfAny[str] = None

    def __str__(self) -> str:
        outcome = "passed" if self.finding in PASSING else "FAILED, so it is not ranked"
        text = f"The probe {outcome}: {FINDINGS[self.finding]}"
        if not (figures := self.figures):
            return f"{text} ({self.reason})."
        text += f" ({SIGNS[figures.sign]})." if figures.sign else "."
        text += f" It looked at {self.pairs:,} pairs, in {figures.seconds:.1f} s."
        return f"{text} The largest change was {figures.agreement.largest_difference:.2g}."


@dataclass(frozen=True)
class Judgement:
    verdict: str  # reproduced, differs, or how a step failed
    reasons: list[str]
    submission: Submitted | None  # None: a sealed run that wrote nothing
    rerun: Submitted | None = None
    agreement: Agreement | None = None
    probe: Probe | None = None

    def blocks(self, is_sealed: bool) -> list[Block | None]:
        verdict, columns = self.verdict.replace("_", " "), {}
        if not is_sealed:
            columns = {"Submitted": self.submission, "Re-run": self.rerun}
        elif self.rerun:
            verdict, columns = f"the sealed run wrote {self.rerun.name}", {"Score": self.rerun}
        rows = [
            [TITLES[key], *(number(f.scores[key], 10) if f else "none" for f in columns.values())]
            for key in SCORES
        ]
        blocks: list[Block | None] = [
            Paragraph("\n- ".join([f"Verdict: {verdict}", *self.reasons]), wrap=False),
            str(self.probe or ""),
            Table(["", *columns], rows) if columns else None,
        ]
        if agreement := self.agreement:
            blocks.append(
                f"{agreement.share:.2%} of pairs agree, and {agreement.identical:.2%} are "
                f"identical. The largest difference is {agreement.largest_difference:.3g}."
            )
        return blocks


@dataclass(frozen=True)
class Environment:
    sandbox: str
    image: str | None
    gpu: bool
    fairverify: str = __version__
    python: str = field(default_factory=platform.python_version)
    system: str = field(default_factory=platform.platform)


@dataclass(frozen=True, kw_only=True)
class Verification(Reported):
    """Its JSON is the record, and its text is the summary."""

    format: Literal[1] = 1
    team: str | None
    sealed: bool
    judgement: Inline[Judgement]
    entry: dict[str, str | bool]  # its name and sha256, and whether it was retrained
    reference: dict[str, str]  # its signature and sha256
    environment: Environment
    limits: Limits
    enforced: dict[str, str]  # what held each limit
    tolerances: Tolerances
    steps: list[StepRun]
    seconds: float
    finished: str
    out: IfAny[Path] = None  # the folder of the record, which does not itself hold this

    def document(self) -> Document:
        steps = [
            [s.step, f"{s.seconds:.1f}", f"{s.peak_mb:.0f}" if s.peak_mb else "unseen", s.log]
            for s in self.steps
        ]
        tolerances = ", ".join(f"{key} {value:g}" for key, value in asdict(self.tolerances).items())
        holders = ", ".join(f"{how} ({name})" for name, how in self.enforced.items())
        where = f"The record and the logs are in {self.out}."
        sandbox = f"Sandbox: {self.environment.sandbox}"
        if self.environment.sandbox == "none":
            sandbox = "NO SANDBOX: the code could have read the labels."
        blocks: list[Block | None] = [
            *self.judgement.blocks(self.sealed),
            Table(["Step", "Seconds", "Peak MB", "Log"], steps),
            *(f"Training wrote {few_quoted(step.wrote)}." for step in self.steps if step.wrote),
            tight(f"Tolerances: {tolerances}", f"Limits held by: {holders}", sandbox),
            Paragraph(where, wrap=False) if self.out else None,
        ]
        return Document("Verification", blocks)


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


def unrounded_fingerprint(embeddings: Embeddings, template: Template) -> str:
    """What a record holds if it is from before cosines were rounded. Every bit of it counts."""
    used = embeddings.select([template.ids[code] for code in template.used])
    ends = np.searchsorted(template.used, [template.first, template.second])
    scores = pair_dots(unit_rows(used.vectors), *ends)
    if used.offsets is not None:
        scores -= used.offsets.astype(float)[ends].sum(axis=0)
    return fingerprint(scores)


def read_records(places: Sequence[Path]) -> list[Record]:
    """Records come only from where the organizer points: a team's own upload could forge one."""
    files = [
        file
        for place in places
        for file in (sorted(place.rglob(RECORD)) if place.is_dir() else [place])
    ]
    return sorted(map(Record, files), key=lambda record: record.finished)
