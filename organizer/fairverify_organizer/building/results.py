"""What `fairverify build` and `fairverify check` report."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from fairverify.encoding import Inline
from fairverify.errors import Notice, count
from fairverify.metrics.shapes import SIDES, PerSide, SideName
from fairverify.report.document import DETAILS, Block, Document, Paragraph, Table, only, tight
from fairverify.report.formats import times
from fairverify.report.result import Reported
from fairverify.stats.significance import POWER

from .leaks import Exposure, LeakProbe

EXAMPLE_RATE = 0.01
_SMALLEST_GAP = (
    f"The smallest gap is about the least that `score` would find {POWER:.0%} of the time: a shift "
    "of the group's scores in standard deviations, and its effect where other groups' error rate "
    f"is {EXAMPLE_RATE:.0%}."
)
_WHY_NO_LEAK = {
    "nothing": "`split` made this reference for your own use, so it has no one to leak to. Do not "
    "run a challenge on it: `fairverify build` makes lists for that.",
    "ids": "Participants are given no list of pairs, so only the ids and the photos can leak.",
}


def _listed(heading: str, lines: Iterable[str]) -> Paragraph:
    return Paragraph("\n- ".join([heading, *lines]), wrap=False)


@dataclass(frozen=True)
class PhasePairs:
    pairs: int
    complete_strata: PerSide[int]
    probes: dict[str, LeakProbe]


@dataclass(frozen=True)
class SplitSize:
    people: int
    images: int
    phase: Inline[PhasePairs | None]  # None: the training split

    def cells(self) -> Iterator[str]:
        yield from (f"{self.people:,}", f"{self.images:,}")
        if self.phase:
            yield f"{self.phase.pairs:,}"
            yield " / ".join(map(str, self.phase.complete_strata.values()))


@dataclass(frozen=True)
class Build(Reported):
    kit: Path
    splits: dict[str, SplitSize]
    left_out: dict[str, int]  # photos, by reason
    photo_size: tuple[int, int] | None  # None: there are no photos, or each kept its size
    rule: str
    fmr: float | None
    warnings: list[Notice]

    def document(self) -> Document:
        header = ["Split", "People", "Images", "Pairs", "Complete strata (positive / negative)"]
        rows = [[name, *split.cells()] for name, split in self.splits.items()]
        blocks: list[Block] = [Table(header, rows)]
        if self.left_out:
            total = count(sum(self.left_out.values()), "photo")
            heading = f"Left out, {total}. private/left_out.csv lists the annotated ones."
            blocks.append(_listed(heading, (f"{n:,}: {why}" for why, n in self.left_out.items())))
        if size := self.photo_size:
            blocks.append(f"Every photo was scaled and cut to {size[0]} by {size[1]} pixels.")
        if self.fmr:
            blocks.append(f"The terms rank by the worst-group FNMR at an FMR of {self.fmr:g}.")
        steps = (
            f"Wrote {self.kit}. Keep its private/ and reference_data/ secret.\n"
            "Next: edit its competition.yaml and pages/, then run `fairverify bundle`."
        )
        return Document("A new kit", [*blocks, Paragraph(steps, wrap=False)])


@dataclass(frozen=True)
class SmallestGap:
    """A shift of the scores, and what it would do to an error rate if scores were normal."""

    shift: float
    times_the_errors: float


@dataclass(frozen=True)
class GroupCoverage:
    """The last three are about people, and so are None where there can be no inference."""

    group: str
    pairs: int
    strata: int
    effective_people: float | None
    largest_share: float | None
    smallest_gap: SmallestGap | None

    def cells(self) -> list[str]:
        people, gap = ["", ""], "none"
        if self.effective_people is not None:
            people = [f"{self.effective_people:.0f}", f"{self.largest_share:.0%}"]
        if least := self.smallest_gap:
            gap = f"{least.shift:.2f} sd, or {times(least.times_the_errors)} times the errors"
        return [self.group, f"{self.pairs:,}", str(self.strata), *people, gap]


@dataclass(frozen=True)
class StratumCoverage:
    stratum: str
    complete: bool
    pairs: dict[str, int]  # by group


@dataclass(frozen=True)
class SideCoverage:
    complete_strata: int
    groups: list[GroupCoverage]
    strata: list[StratumCoverage]

    def blocks(self, side: SideName) -> Iterator[Block]:
        people = ["Effective people", "Top person's share of a cell", "Smallest gap"]
        yield tight(
            f"{side.capitalize()} pairs: {self.complete_strata:,} of {len(self.strata):,} strata "
            "hold every group",
            Table(["Group", "Pairs", "Strata", *people], [row.cells() for row in self.groups]),
        )
        strata = [[*map(str, row.pairs.values()), row.stratum] for row in self.strata]
        yield only(DETAILS, Table([*(row.group for row in self.groups), "Stratum"], strata))


@dataclass(frozen=True)
class Oddity:
    kind: str
    count: int
    message: str


@dataclass(frozen=True)
class Check(Reported):
    pairs: int
    sides: PerSide[SideCoverage]
    oddities: list[Oddity]
    exposure: Inline[Exposure]
    fault: str | None  # why it cannot be scored
    signature: str
    warnings: list[Notice]

    def document(self) -> Document:
        blocks = [block for side in SIDES for block in self.sides[side].blocks(side)]
        oddities, exposure = [oddity.message for oddity in self.oddities], self.exposure
        blocks += [_SMALLEST_GAP, _listed("Oddities:", oddities) if oddities else "Oddities: none"]
        if exposure.given_out != "nothing":
            probes = [
                [name, f"{probe.auc:.3f}", "LEAK" if probe.leak else "ok"]
                for name, probe in exposure.probes.items()
            ]
            blocks.append(Table(["Leak probe", "AUC", ""], probes))
        blocks.append(_WHY_NO_LEAK.get(exposure.given_out, ""))
        if exposure.fix:
            leaks = _listed("What participants get gives labels away:", exposure.leaks)
            blocks.append(tight(leaks, exposure.fix))
        if self.fault:
            blocks.append(Paragraph(f"Its bias cannot be scored. {self.fault}", wrap=False))
        return Document("Check of a reference", blocks)
