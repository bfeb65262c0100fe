"""A verification or sealed run. Its JSON is the record, and its text is the summary."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from fairverify.encoding import IfAny, Inline
from fairverify.errors import few_quoted
from fairverify.metrics.shapes import SCORES, Scores
from fairverify.report.document import Block, Document, Paragraph, Table, tight
from fairverify.report.formats import TITLES, number
from fairverify.report.result import Reported

from .agreement import Agreement, Tolerances
from .changes import SIGNS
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
class EntryDigest:
    name: str
    sha256: str
    retrained: bool


@dataclass(frozen=True)
class ReferenceDigest:
    signature: str
    sha256: str


@dataclass(frozen=True)
class Environment:
    sandbox: str
    image: str | None
    gpu: bool
    fairverify: str
    python: str
    system: str


@dataclass(frozen=True, kw_only=True)
class Verification(Reported):
    format: Literal[1] = 1
    team: str | None
    sealed: bool
    judgement: Inline[Judgement]
    entry: EntryDigest
    reference: ReferenceDigest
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
