"""The choice between systems: in five sentences at most, and as the table that comes first."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from ..errors import in_series
from ..io.failures import FailedComparisons
from ..io.provenance import Provenance
from ..report.document import Cell, Chart, Noted, Row, Table, Wording
from ..report.finding import (
    CHECK_SYSTEM,
    UNTESTABLE,
    Writer,
    capitalised,
    failures_text,
    groups_held,
    quoted,
)
from ..report.formats import ratio_range, share, span_of, times, with_range
from ..report.provenance import SETTLE, causes, remarks
from ..scoring.local.frames import ends
from ..stats.choice import Against, Choice, Contest
from ..stats.finding import Finding
from ..stats.worst_group import EveryGroupPoint
from .figures import draw_choice


class Candidate(NamedTuple):
    name: str
    every_group: EveryGroupPoint
    finding: Finding | None
    provenance: Provenance | None
    failed: Sequence[FailedComparisons] = ()

    @property
    def fails(self) -> bool:
        return self.finding is not None and not self.finding.works


def share_points(value: float | None) -> str:
    """A difference between two shares, in percentage points."""
    if value is None:
        return "undefined"
    return f"{Decimal(f'{100 * value:z.{3 if abs(value) >= 0.01 else 2}g}'):f}"


def _remarks(candidates: Sequence[Candidate]) -> str:
    """What holds for all the systems is said once."""
    said = {system.name: remarks(system.provenance) for system in candidates}
    if len(set(said.values())) == 1:
        return next(iter(said.values()))
    return "; ".join(f"for {name}, {text}" for name, text in said.items() if text)


def _margin(rival: Against) -> str:
    interval = f", 95% interval {span_of(rival.interval, share_points)}" if rival.interval else ""
    return f"{share_points(rival.difference)} points apart{interval}"


def _with_margins(rows: Sequence[Against]) -> str:
    return in_series((f"{rival.name} ({_margin(rival)})" for rival in rows), len(rows))


def _overall(choice: Choice, unclear: Sequence[Against]) -> str:
    """What the overall FNMR adds about the systems that the worst group leaves level."""
    overall, names = choice.overall, {choice.best, *(rival.name for rival in unclear)}
    beaten = [rival for rival in overall.against if rival.clear and rival.name in names]
    if overall.best not in names or not beaten:
        return ", nor by its misses overall" if overall.best == choice.best else ""
    return f"; but overall, {overall.best} has clearly fewer misses than {_with_margins(beaten)}"


def _reversal(choice: Choice) -> str:
    if not (reversal := choice.reversal):
        return ""
    lower, higher = (share(reversal.worst_fnmr[name]) for name in (reversal.best, choice.best))
    return (
        f"Were {quoted(reversal.group)} counted, {reversal.best} would be best, with {lower} "
        f"against {higher}; so prefer it, or test that group on more people."
    )


def _troubles(candidates: Sequence[Candidate]) -> str:
    """Of the systems whose figures cannot be taken as the model's own."""
    parts = []
    for system in candidates:
        cause = causes(system.provenance)
        if system.fails:
            parts.append(f"{system.name} hardly works" + f" ({cause})" * bool(cause))
        elif cause:
            parts.append(f"the figures of {system.name} may not be the model's own, since {cause}")
    return "; ".join(parts)


def _standing(choice: Choice) -> str:
    if reversal := choice.reversal:
        return (
            f"{choice.best} comes out best only by leaving out {quoted(reversal.group)}, which it "
            "clearly harms"
        )
    if choice.rivals:
        rivals = in_series(choice.rivals, len(choice.rivals))
        return f"{choice.best} comes out best, but is not clearly better than {rivals}"
    return f"{choice.best} comes out best"


def _no_choice(choice: Choice, candidates: Sequence[Candidate], reason: str) -> Wording:
    """A model that is fed wrongly loses to one that it would beat."""
    failing = [system.name for system in candidates if system.fails]
    has_cause = any(causes(system.provenance) for system in candidates)
    rest = _remarks(candidates)
    standing = f"As they stand, {_standing(choice)}: {reason}"
    if reversal := _reversal(choice):
        standing = f"{standing.removesuffix('.')}; {reversal[0].lower()}{reversal[1:]}"
    sentences = [
        f"Do not choose yet: {_troubles(candidates)}.",
        SETTLE if has_cause else CHECK_SYSTEM,
        standing * (choice.best not in failing),
        f"There is no verdict on the fairness of {in_series(failing, len(failing))}."
        * bool(failing),
        rest and f"{capitalised(rest)}.",
    ]
    return Wording.of(True, sentences)


def choice_in_words(
    choice: Choice, candidates: Sequence[Candidate], best: Writer | None
) -> Wording:
    """`best` writes the finding on the best system."""
    points = {system.name: system.every_group for system in candidates}
    groups = groups_held(points[choice.best])
    who = f", {quoted(worst)}," if (worst := points[choice.best].worst_group) else ""
    others = (
        f"{share(points[rival.name].worst_fnmr)} for {rival.name}" for rival in choice.against
    )
    reason = (
        f"with {groups} held to {share(choice.target)} false matches, its worst-served group{who} "
        f"has {share(points[choice.best].worst_fnmr)} of its true matches rejected, against "
        f"{in_series(others, len(choice.against))}."
    )
    failing = [system.name for system in candidates if system.fails]
    if choice.best in failing or any(causes(system.provenance) for system in candidates):
        return _no_choice(choice, candidates, reason)
    rest = _remarks(candidates)
    leader = next(system for system in candidates if system.name == choice.best)
    if choice.failures_dropped:
        sentences = [
            f"Do not choose yet: for {choice.best}, {failures_text(leader.failed[0])}.",
            f"On the other pairs, {_standing(choice)}: {reason}",
            "To count the failures, import the list again without --failed drop.",
        ]
        return Wording.of(True, sentences)
    rest = "; ".join(filter(None, [*map(failures_text, leader.failed), rest]))
    if best is None:
        sentences = [f"{choice.best} comes out best: {reason}", UNTESTABLE]
        return Wording.of(False, [*sentences, rest and f"{capitalised(rest)}."])
    verdict = _standing(choice) if choice.reversal or choice.rivals else f"Choose {choice.best}"
    sentences = [f"{verdict}: {reason}"]
    if clear := [rival for rival in choice.against if rival.clear]:
        sentences.append(f"Clearly worse on that: {_with_margins(clear)}.")
    if unclear := [rival for rival in choice.against if not rival.clear]:
        sentences.append(
            f"On that alone, {choice.best} cannot be told apart from {_with_margins(unclear)}"
            f"{_overall(choice, unclear)}."
        )
    claim, advice = best.claims(), _reversal(choice) or best.advice()
    if failing:
        its = "hardly works, so there is no verdict on its"
        its = its if len(failing) == 1 else "hardly work, so there is no verdict on their"
        advice = _reversal(choice) or (
            f"{in_series(failing, len(failing))} {its} fairness; check the preprocessing before "
            "you rule a model out."
        )
    claim = f"{claim.removesuffix('.')}; also, {rest}." if rest else claim
    sentences += [f"With {choice.best}, {claim[0].lower()}{claim[1:]}", advice]
    return Wording.of(bool(best.finding.found), sentences)


def _gap_cells(finding: Finding | None) -> list[Cell]:
    if finding and not finding.works:
        return ["no verdict", ""]
    if not (finding and (ratio := finding.fmr)):
        return ["", ""]
    between = f"{ratio.group} / {ratio.against}"
    if ratio.times is None:
        return [f"{times(ratio.interval[0])} or more", between]
    return [Noted(times(ratio.times), ratio_range(ratio.interval)), between]


def choice_table(choice: Choice, candidates: Sequence[Candidate], gaps_at: str) -> Table:
    """The best comes first. `gaps_at` says at which threshold the findings were made."""
    by_name = {system.name: system for system in candidates}
    has_gaps, rows = any(system.finding for system in candidates), []
    for name in (choice.best, *(rival.name for rival in choice.against)):
        point, finding = by_name[name].every_group, by_name[name].finding
        worst = with_range(point.worst_fnmr, point.worst_fnmr_interval, share)
        row: list[Cell] = [name, worst, share(choice.overall.fnmr[name])]
        rows.append(row + _gap_cells(finding) * has_gaps)
    header = ["System", "Worst-group FNMR", "Overall"] + ["FMR gap, times", "Between"] * has_gaps
    caption = (
        "Lower is better. The worst-group FNMR decides, and is read with each group's FMR held to "
        f"{share(choice.target)}. The overall FNMR is read with only the overall FMR held there."
    )
    gaps = (
        f" The gap, at {gaps_at}, is the clear one or else the highest group's. Ranges are 95% "
        "intervals."
    )
    return Table(header, rows, caption + gaps * has_gaps, name="choice")


def _contests(choice: Choice) -> Mapping[str, Choice | Contest]:
    return {"Worst-group FNMR": choice, "Overall FNMR": choice.overall}


def margins_table(choice: Choice) -> Table:
    rows = [
        [
            title,
            rival.name,
            contest.best,
            share_points(rival.difference),
            span_of(rival.interval, share_points),
            "clearly worse" if rival.clear else "not told apart" if rival.interval else "no test",
        ]
        for title, contest in _contests(choice).items()
        for rival in contest.against
    ]
    caption = (
        "Each system against the best, in percentage points. The 95% intervals are paired over "
        "people, and hold for all the differences at once."
    )
    header = ["Measure", "System", "Best", "Difference", "Interval", ""]
    return Table(header, rows, caption, labels=3, name="margins")


def margin_rows(choice: Choice | None) -> list[Row]:
    return [
        {
            "measure": title,
            "system": rival.name,
            "best": contest.best,
            "difference": rival.difference,
            **ends("difference", rival.interval),
            "clear": rival.clear,
        }
        for title, contest in (_contests(choice) if choice else {}).items()
        for rival in contest.against
    ]


def choice_drawing(choice: Choice, candidates: Sequence[Candidate]) -> Chart:
    points = {system.name: system.every_group for system in candidates}
    caption = "Shorter is better."
    if left_out := points[choice.best].left_out:
        names = in_series(map(quoted, left_out), len(left_out))
        caption += f" Left out, with too few pairs: {names}."
    if choice.against[0].interval:
        caption += (
            " The lines are 95% intervals. Two systems can differ clearly though their lines "
            "overlap, since they are compared on the same people."
        )
    alt = "; ".join(f"{name}: {share(point.worst_fnmr)}" for name, point in points.items())
    caveat = "with a harmed group left out" if choice.reversal else ""
    if choice.failures_dropped:
        caveat = "with its failures left out"
    size = 7.5, 1.0 + 0.4 * len(points)
    draw = partial(draw_choice, choice=choice, points=points, caveat=caveat)
    return Chart(caption, draw, size, f"Worst-group FNMR. {alt}", "choice")
