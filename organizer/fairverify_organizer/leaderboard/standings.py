"""The ranking rules, as functions of scores."""

from dataclasses import replace

import numpy as np

from fairverify.inputs.baseline import Baseline
from fairverify.metric.arrays import Array
from fairverify.results.common import NO_SCORES, SCORES, PerScore, Scores

from ..verification.probe import FINDINGS, PASSING
from ..verification.records import Record
from .firmness import resampled_positions
from .results import Standing
from .rule import Rule, order
from .teams import Contender

# Without a baseline, something must still keep random scores, which have no bias, from winning.
FALLBACK_ACCURACY = 0.6
_VERDICTS = {
    "differs": "On renamed images, its code gives other scores than it submitted.",
    "invalid_output": "On renamed images, its code wrote no valid result.",
    "crashed": "Its code ended with an error.",
}


def is_ranked(scores: Scores, baseline: Baseline | None) -> bool:
    return baseline.beaten(scores).accuracy if baseline else scores.accuracy > FALLBACK_ACCURACY


def score_reasons(scores: Scores, baseline: Baseline | None, rule: Rule) -> list[str]:
    """What in an entry's scores stands in the way of a prize."""
    if not is_ranked(scores, baseline):
        bar = "the baseline's" if baseline else FALLBACK_ACCURACY
        return [f"accuracy is not above {bar}"]
    if baseline is None:
        return ["no baseline to compare with"]
    if rule.fmr:  # a bar on the gaps would bring back the reward for levelling down
        return []
    beaten = baseline.beaten(scores)
    return [f"{key} is not below the baseline's" for key in SCORES if not beaten[key]]


def in_the_running(entries: list[Contender]) -> list[Contender]:
    """Once a valid entry has a fact sheet, one without is not ranked, and shifts no other."""
    return [entry for entry in entries if entry.fact_sheet and entry.scores] or entries


def _record_reasons(entry: Contender, record: Record | None) -> list[str]:
    if record is None:
        return ["no verification"] if entry.scores else []
    reasons = []
    if record.verdict != "reproduced":
        reasons.append(f"verification failed: {record.verdict}")
        entry.notes += [_VERDICTS[record.verdict]] if record.verdict in _VERDICTS else []
    elif record.probe is None:
        entry.notes.append(
            "Its record has no probe, so nothing shows that its scores are independent."
        )
    if record.probe and record.probe not in PASSING:
        reasons.append(f"failed the independence probe: {FINDINGS[record.probe]}")
    return reasons


def _unranked(
    entry: Contender, record: Record | None, baseline: Baseline | None, rule: Rule
) -> Standing:
    """All that does not depend on the other entries."""
    if entry.scores is None:
        reasons = list(dict.fromkeys(entry.barred)) or ["no valid submission"]
        reasons += _record_reasons(entry, record)
    else:
        reasons = score_reasons(entry.scores, baseline, rule)
        if is_ranked(entry.scores, baseline):
            reasons += _record_reasons(entry, record)
            reasons += [] if entry.fact_sheet else ["no fact sheet"]
    by_group = entry.merit.by_group if entry.merit else None
    return Standing(
        team=entry.team,
        merit=entry.merit,
        scores=entry.scores or NO_SCORES,
        worst_fnmr=by_group.worst_fnmr if by_group else None,
        mean_group_auc=by_group.mean_group_auc if by_group else None,
        worst_group=by_group.worst_group if by_group else None,
        near_copies=entry.near_copies,
        submission=entry.submission,
        verification=record.verdict if record else None,
        probe=record.probe if record else None,
        eligible=not reasons,
        reasons=reasons,
        notes=entry.notes,
    )


def _with_ranks(rows: list[Standing], ties: str) -> list[Standing]:
    table, _ = order(np.array([row.scores.values() for row in rows]), ties)
    return [
        replace(row, ranks=PerScore(*ranks), average_rank=sum(ranks) / len(ranks))
        for row, ranks in zip(rows, table.tolist(), strict=True)
    ]


def _with_ranges(rows: list[Standing], places: list[int], drawn: list[Array]) -> list[Standing]:
    """A range covers 95% of each way of drawing, and always the official position."""
    every = np.hstack(drawn)
    first = (every == 1) / (every == 1).sum(axis=0)  # a shared first place is split
    found = []
    for row, place, own, wins in zip(rows, places, every, first, strict=True):
        ends = np.quantile(np.split(own, len(drawn)), [0.025, 0.975], axis=1, method="nearest")
        interval = min(int(ends.min()), place), max(int(ends.max()), place)
        shares = (np.bincount(own, minlength=len(rows) + 1)[1:] / len(own)).tolist()
        chance = float(wins.mean())
        found.append(
            replace(row, rank_interval=interval, chance_first=chance, position_shares=shares)
        )
    return found


def standings(
    entries: list[Contender],
    baseline: Baseline | None,
    records: dict[str, Record],
    rule: Rule,
    seed: int,
) -> list[Standing]:
    """The ranked entries in order, and then the others by accuracy."""
    rows = {e.team: _unranked(e, records.get(e.team), baseline, rule) for e in entries}
    ranked = [e for e in in_the_running(entries) if e.scores and is_ranked(e.scores, baseline)]
    places = rule.positions({entry.team: entry.merit for entry in ranked if entry.merit})
    placed = [replace(rows[team], position=place) for team, place in places.items()]
    if placed and not rule.fmr:
        placed = _with_ranks(placed, rule.ties)
    if drawn := resampled_positions(ranked, rule, seed):
        placed = _with_ranges(placed, list(places.values()), drawn)
    rows |= {row.team: row for row in placed}
    return sorted(
        rows.values(),
        key=lambda row: (row.position or len(rows) + 1, -(row.scores.accuracy or 0), row.team),
    )
