"""The ranking, and its sections. Its JSON is what `fairverify rank --json` prints."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

from fairverify.encoding import Hidden, Inline, to_json
from fairverify.errors import Notice, in_series, quote
from fairverify.metrics.shapes import SCORES, Scores
from fairverify.report.document import (
    HTML,
    PAPER,
    TEXT,
    Block,
    Document,
    Paragraph,
    Rows,
    Section,
    Warnings,
    Wording,
    only,
)
from fairverify.report.formats import number
from fairverify.report.paper import write_rows
from fairverify.report.result import Reported

from . import figures, tables
from .receipts import show_time
from .results import Admitted, GroupTreatment, Standing, resampled
from .standings import Rule

_COUNTS = "A team's last valid submission counts or, once it is verified, its code's own scores."
_IN_A_FINAL = "Each team's code was run on people whom no team has seen."
_LACKING = " Nor is one that lacks a fact sheet or a verification, once others have theirs."
_BIAS_BAR = " A prize also needs both biases below the baseline's."
_LEAVES = " An entry leaves if another is clearly better for a group, and clearly worse for none."


@dataclass(frozen=True, kw_only=True)
class Ranking(Reported):
    format: Literal[1] = 1
    rule: str
    terms: Inline[Rule]
    groups_left_out: list[str]
    sealed: bool
    baseline: Scores | None
    baseline_stale: bool
    signature: str | None
    people: int | None  # in the pairs
    teams: list[Standing]
    winners: list[str]
    too_close: list[str]  # leaders whom so few people cannot tell apart
    undecided: list[str] = field(default_factory=list)  # finalists that this machine could not run
    admitted: Inline[Admitted]
    groups: list[GroupTreatment]
    warnings: list[Notice]
    final_page: Hidden[Path | None] = None  # None: it is no final's

    def document(self) -> Document:
        conclusion = " ".join([self._winners(), *self._caveats(), self._cut_off()])
        order = f"Entries are ordered by {self._order()}." if self.terms.fmr else ""
        page = f"\n\nThe page is {self.final_page}." if self.final_page else ""
        blocks: list[Block | None] = [
            only(HTML, Wording.of(False, self._finding())),
            *tables.standings(self.teams, bool(self.terms.fmr), f"The ranking. {conclusion}"),
            Rows("ranking", [tables.csv_row(row, self.admitted) for row in self.teams]),
            only(PAPER, *figures.trade_offs(self.teams, self.baseline)),
            Section("How firm is this order?", [figures.ranges(self.teams)]),
            *tables.rulings(self.teams, self.admitted),
            Section("Who is treated worst?", [tables.groups(self.groups)], HTML | PAPER),
            only(PAPER, Rows("groups", to_json(self.groups)), figures.worst_groups(self.groups)),
            Section("Rules", self._rules(), HTML),
            only(TEXT, order, Paragraph(conclusion + page, wrap=False)),
            Warnings(self.warnings),
        ]
        return Document("Shortlist" if self.terms.shortlist else "Final ranking", blocks)

    def write_csv(self, path: Path, force: bool) -> None:
        write_rows(path, [tables.csv_row(row, self.admitted) for row in self.teams], force)

    def _winners(self) -> str:
        if self.terms.shortlist:
            return "This is a shortlist, with no winner. The final decides the prize."
        if self.undecided:
            return f"There is no winner until {' and '.join(self.undecided)} can be run."
        if not self.winners:
            return "No entry meets every condition for a prize yet."
        return f"First among those that can win a prize: {' and '.join(self.winners)}."

    def _caveats(self) -> Iterator[str]:
        """What a reader must know beside the winner's name."""
        for row in () if self.terms.shortlist or self.terms.bars_levelling else self.teams:
            better = " and ".join(row.worse_for_every_group_than)
            if better and (row.position == 1 or row.team in self.winners):
                yield (
                    f"{row.team} is clearly worse than {better} for some group, and better for "
                    "none. These terms have no condition against such levelling down."
                )
        if close := self.too_close:
            yield (
                f"With {self.people:,} people, the {'reserve' if self.final_page else 'phase'} is "
                f"too small to tell {in_series(close, len(close))} apart."
            )
        for row in self.teams:
            if others := row.winners_without:
                yield f"Without {row.team}, the lead would go to {' and '.join(others)}."
        if groups := " and ".join(map(quote, self.groups_left_out)):
            yield f"The order says nothing of {groups}, with too few pairs for this FMR."

    def _finding(self) -> list[str]:
        if not (leaders := [row for row in self.teams if row.position == 1]):
            return ["No entry is ranked."]
        measure = "worst-group FNMR" if self.terms.fmr else "mean rank"
        text = f"First by {measure}: {' and '.join(row.team for row in leaders)}."
        if len(leaders) == 1 and resampled(self.teams):
            share = leaders[0].chance_first
            text += f" With other people, it would lead the ranked entries {share:.0%} of the time."
        return [self._winners(), text, *self._caveats()]

    def _order(self) -> str:
        if not self.terms.fmr:
            return f"their mean rank over the three scores, with {self.terms.ties} ranks for ties"
        return (
            "the highest group's FNMR, at the loosest threshold that holds every group's FMR to "
            f"{self.terms.fmr:g}. The mean of the groups' own AUCs breaks a tie"
        )

    def _cut_off(self) -> str:
        deadline, last_id = self.admitted.deadline, self.admitted.last_id
        if self.sealed and not (self.final_page and deadline):
            return "Every entry is a sealed run, made by the organizers."
        text = "No deadline is known."
        if deadline:
            text = f"The deadline was {show_time(datetime.fromisoformat(deadline))}."
        if last_id is not None:
            return f"{text} The last submission id that counts is {last_id}."
        return text if deadline else f"{text} So late entries count."

    def _rules(self) -> list[Block]:
        terms, counts = self.terms, _IN_A_FINAL if self.final_page else _COUNTS
        text = (
            f"{self._cut_off()} {counts} Entries more accurate than the baseline are ordered by "
            f"{self._order()}. An entry that fails verification is not ranked."
        )
        if not terms.shortlist:
            text += _LACKING if terms.fmr else _LACKING + _BIAS_BAR
        text += _LEAVES if terms.bars_levelling else ""
        bar = self.baseline
        baseline = ", ".join(f"{key} {number(bar[key], 10)}" for key in SCORES) if bar else "none"
        footer = f"Baseline: {baseline}. Signature: {self.signature or 'unknown'}"
        return [text, Paragraph(footer, "small")]
