"""The choice between systems: in five sentences at most, and as the table that comes first."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from ..errors import in_series
from ..io.failures import FailedComparisons
from ..io.provenance import Provenance
from ..report.document import Cell, Chart, Noted, Row, Table, Wording
from ..report.drawing import Dot, Panel, dot_chart
from ..report.finding import (
    CHECK_SYSTEM,
    UNTESTABLE,
    Writer,
    failures_text,
    quoted,
    sentence,
)
from ..report.formats import ratio_range, share, significant, span_of, times, with_range
from ..report.provenance import SETTLE, causes, remarks
from ..scoring.local.frames import estimate
from ..stats.choice import Against, Choice, Contest
from ..stats.worst_group import EveryGroupPoint


class Candidate(NamedTuple):
    point: EveryGroupPoint
    writer: Writer | None  # of its finding. None: nothing could be tested
    provenance: Provenance | None
    failed: Sequence[FailedComparisons] = ()

    @property
    def fails(self) -> bool:
        return self.writer is not None and not self.writer.finding.works

    @property
    def is_open(self) -> bool:
        return self.writer is not None and self.writer.finding.advice == "close"


Candidates: TypeAlias = Mapping[str, Candidate]  # by name


def share_points(value: float | None) -> str:
    """A difference between two shares, in percentage points."""
    return "undefined" if value is None else significant(100 * value, 2 + (abs(value) >= 0.01))


def _remarks(candidates: Candidates) -> str:
    """What holds for all the systems is said once."""
    said = {name: remarks(system.provenance) for name, system in candidates.items()}
    if len(set(said.values())) == 1:
        return next(iter(said.values()))
    return "; ".join(f"for {name}, {text}" for name, text in said.items() if text)


def _with_margins(rivals: Sequence[Against]) -> str:
    parts = []
    for rival in rivals:
        ends = f", 95% interval {span_of(rival.interval, share_points)}" if rival.interval else ""
        parts.append(
            f"{rival.name} (a difference of {share_points(rival.difference)} points{ends})"
        )
    return in_series(parts, len(parts))


def _overall(choice: Choice, unclear: Sequence[Against]) -> str:
    """What the overall FNMR adds about the systems that the worst group leaves level."""
    overall, names = choice.overall, {choice.best, *(rival.name for rival in unclear)}
    beaten = [rival for rival in overall.against if rival.clear and rival.name in names]
    if overall.best not in names or not beaten:
        return ", nor by its misses overall" if overall.best == choice.best else ""
    return f"; but overall, {overall.best} has clearly fewer misses than {_with_margins(beaten)}"


def troubles(candidates: Candidates) -> str:
    """Of the systems whose figures cannot be taken as the model's own."""
    parts = []
    for name, system in candidates.items():
        cause = causes(system.provenance)
        if system.is_open and system.writer:
            parts.append(f"{name} accepts {share(system.writer.fmr)} of non-mated pairs here")
        elif system.fails:
            parts.append(f"{name} hardly works" + f" ({cause})" * bool(cause))
        elif cause:
            parts.append(f"the figures of {name} may not be the model's own, since {cause}")
    return "; ".join(parts)


def _standing(choice: Choice) -> str:
    if choice.rivals:
        rivals = in_series(choice.rivals, len(choice.rivals))
        return f"{choice.best} comes out best, but is not clearly better than {rivals}"
    return f"{choice.best} comes out best"


def _reason(choice: Choice, candidates: Candidates) -> str:
    point = candidates[choice.best].point
    who = f", {quoted(point.worst_group)}," if point.worst_group else ""
    others = (
        f"{share(candidates[rival.name].point.worst_fnmr)} for {rival.name}"
        for rival in choice.against
    )
    return (
        f"with every group held to {share(choice.target)} false matches, its worst-served "
        f"group{who} has {share(point.worst_fnmr)} of its true matches rejected, against "
        f"{in_series(others, len(choice.against))}"
    )


def choice_in_words(choice: Choice, candidates: Candidates) -> Wording:
    best, reason, rest = candidates[choice.best], _reason(choice, candidates), _remarks(candidates)
    failing = [name for name, system in candidates.items() if system.fails]
    unjudged = in_series(failing, len(failing))
    # A model that is fed wrongly loses to one that it would beat.
    has_cause = any(causes(system.provenance) for system in candidates.values())
    if best.fails or has_cause or any(system.is_open for system in candidates.values()):
        standing = sentence(f"As they stand, {_standing(choice)}: {reason}")
        sentences = [
            f"Do not choose yet: {troubles(candidates)}.",
            SETTLE if has_cause else CHECK_SYSTEM,
            "" if best.fails else standing,
            unjudged and f"There is no verdict on the fairness of {unjudged}.",
            sentence(rest),
        ]
        return Wording.of(True, sentences)
    if choice.failures_dropped:
        sentences = [
            f"Do not choose yet: for {choice.best}, {failures_text(best.failed[0])}.",
            f"On the other pairs, {_standing(choice)}: {reason}.",
            "To count the failures, import the list again without --failed drop.",
        ]
        return Wording.of(True, sentences)
    rest = "; ".join(filter(None, [*map(failures_text, best.failed), rest]))
    if best.writer is None:
        headline = f"{choice.best} comes out best: {reason}."
        return Wording.of(False, [headline, UNTESTABLE, sentence(rest)])
    verdict = _standing(choice) if choice.rivals else f"Choose {choice.best}"
    sentences = [f"{verdict}: {reason}."]
    if clear := [rival for rival in choice.against if rival.clear]:
        sentences.append(f"Clearly worse on that: {_with_margins(clear)}.")
    if unclear := [rival for rival in choice.against if not rival.clear]:
        sentences.append(
            f"On that alone, {choice.best} cannot be told apart from {_with_margins(unclear)}"
            f"{_overall(choice, unclear)}."
        )
    advice = best.writer.advice()
    if failing:
        works, its = ("works", "its") if len(failing) == 1 else ("work", "their")
        advice = (
            f"{unjudged} hardly {works}, so there is no verdict on {its} fairness; check the "
            "preprocessing before you rule a model out."
        )
    claims = sentence(f"With {choice.best}, {best.writer.claims()}", rest and f"also, {rest}")
    sentences += [claims, advice]
    return Wording.of(bool(best.writer.finding.found), sentences)


def _gap_cells(system: Candidate) -> list[Cell]:
    if not (system.writer and (ratio := system.writer.finding.fmr)):
        return ["no verdict" * system.fails, ""]
    between = f"{ratio.group} / {ratio.against}"
    if ratio.times is None:
        return [f"{times(ratio.interval[0])} or more", between]
    return [Noted(times(ratio.times), ratio_range(ratio.interval)), between]


def choice_table(choice: Choice, candidates: Candidates, gaps_at: str, file: str) -> Table:
    """The best comes first. `gaps_at` says at which threshold the findings were made."""
    has_gaps, rows = any(system.writer for system in candidates.values()), []
    for name in (choice.best, *(rival.name for rival in choice.against)):
        point = candidates[name].point
        worst = with_range(point.worst_fnmr, point.worst_fnmr_interval, share)
        row: list[Cell] = [name, worst, share(choice.overall.fnmr[name])]
        rows.append(row + _gap_cells(candidates[name]) * has_gaps)
    header = ["System", "Worst-group FNMR", "Overall"] + ["FMR gap, times", "Between"] * has_gaps
    caption = (
        "Lower is better. The worst-group FNMR is read with each group's FMR held to "
        f"{share(choice.target)}, and decides unless luck could give the lead. Then the overall "
        "FNMR does, which is read with only the overall FMR held there."
    )
    gaps = (
        f" The gap, at {gaps_at}, is the clear one or else the highest group's. Ranges are 95% "
        "intervals."
    )
    return Table(header, rows, caption + gaps * has_gaps, name=file)


def _margins(choice: Choice) -> list[tuple[str, str, Against]]:
    """Each with its measure, and the system that is best by it."""
    by: dict[str, Choice | Contest] = {"Worst-group FNMR": choice, "Overall FNMR": choice.overall}
    return [(measure, by[measure].best, rival) for measure in by for rival in by[measure].against]


def margins_table(choice: Choice, file: str) -> Table:
    rows = []
    for measure, best, rival in _margins(choice):
        margin = share_points(rival.difference), span_of(rival.interval, share_points)
        verdict = "clearly worse" if rival.clear else "not told apart"
        rows.append([measure, rival.name, best, *margin, verdict if rival.interval else "no test"])
    caption = (
        "Each system against the best, in percentage points. The 95% intervals are paired over "
        "people, and hold for all the differences at once."
    )
    header = ["Measure", "System", "Best", "Difference", "Interval", ""]
    return Table(header, rows, caption, labels=3, name=file)


def margin_rows(choice: Choice | None) -> list[Row]:
    return [
        {"measure": measure, "system": rival.name, "best": best}
        | estimate("difference", rival.difference, rival.interval)
        | {"clear": rival.clear}
        for measure, best, rival in (_margins(choice) if choice else ())
    ]


def choice_chart(choice: Choice, candidates: Candidates) -> Chart:
    """With a caveat on the leader, no other system is marked as worse."""
    caveat = ", with its failures left out" if choice.failures_dropped else ""
    best, remark = candidates[choice.best].point, caveat or ", best"
    dots = [Dot(choice.best, best.worst_fnmr, best.worst_fnmr_interval, remark=remark)]
    for rival in choice.against:
        point, is_worse = candidates[rival.name].point, rival.clear and not caveat
        worst = point.worst_fnmr, point.worst_fnmr_interval
        dots.append(Dot(rival.name, *worst, is_worse, ", clearly worse" * is_worse))
    caption = "Further right is worse."
    if choice.against[0].interval:
        caption += (
            " The bars are 95% intervals. Two systems can differ clearly though their bars "
            "overlap, since they are compared on the same people."
        )
    held = f"With every group held to an FMR of {share(choice.target)}"
    panel = Panel("True matches rejected in the worst-served group", dots, share, held)
    return dot_chart(panel, width=7.5, caption=caption, name="choice")
