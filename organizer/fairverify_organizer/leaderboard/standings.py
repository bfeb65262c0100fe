"""The ranking rules, as functions of scores."""

from dataclasses import replace

import numpy as np

from fairverify.io.baseline import Baseline
from fairverify.metrics.arrays import Array
from fairverify.metrics.shapes import NO_SCORES, SCORES, PerScore, Scores

from ..verification.probe import FINDINGS, PASSING
from ..verification.records import SUMMARY, Record
from .firmness import resampled_positions
from .levelling import leavers, outclassed_by
from .results import Standing
from .rule import Rule, order
from .teams import Contender

# Without a baseline, something must still keep random scores, which have no bias, from winning.
FALLBACK_ACCURACY = 0.6


def is_ranked(scores: Scores, baseline: Baseline | None) -> bool:
    return baseline.beaten(scores).accuracy if baseline else scores.accuracy > FALLBACK_ACCURACY


def _baseline_reasons(scores: Scores, baseline: Baseline | None, rule: Rule) -> list[str]:
    if baseline is None:
        return ["no baseline to compare with"]
    if rule.fmr:  # a bar on the gaps would bring back the reward for levelling down
        return []
    beaten = baseline.beaten(scores)
    return [f"{key} is not below the baseline's" for key in SCORES if not beaten[key]]


def _failures(entry: Contender, record: Record | None) -> list[str]:
    reasons = list(entry.failures)
    if record and record.verdict != "reproduced":
        reasons.append(f"verification failed: {record.verdict}")
    if record and record.probe and record.probe not in PASSING:
        reasons.append(f"failed the independence probe: {FINDINGS[record.probe]}")
    return reasons


def in_the_running(
    entries: list[Contender], records: dict[str, Record], rule: Rule
) -> list[Contender]:
    """Those that fail are out. Once an entry has sent a fact sheet, or passed verification, so are
    those that have not: an entry that cannot win must not decide between others.
    """
    sound = [entry for entry in entries if not _failures(entry, records.get(entry.team))]
    if rule.is_shortlist:  # code and fact sheets come after it
        return sound
    sent = [entry for entry in sound if entry.fact_sheet and entry.scores] or sound
    return [entry for entry in sent if entry.team in records] or sent


def _reasons(
    entry: Contender, record: Record | None, baseline: Baseline | None, rule: Rule
) -> list[str]:
    """What stands in the way of a prize."""
    failures = _failures(entry, record)
    if entry.scores is None:
        return list(dict.fromkeys(entry.barred)) + failures or ["no valid submission"]
    if not is_ranked(entry.scores, baseline):
        bar = "the baseline's" if baseline else FALLBACK_ACCURACY
        return [f"accuracy is not above {bar}"]
    if rule.is_shortlist:
        return (failures or ["the final decides"]) + ["no fact sheet"] * (not entry.fact_sheet)
    reasons = _baseline_reasons(entry.scores, baseline, rule) + failures
    if rule.bars_levelling and not entry.group_areas:
        reasons.append("the terms' condition on levelling down needs its submission")
    return reasons + ["no verification"] * (not record) + ["no fact sheet"] * (not entry.fact_sheet)


def _unranked(
    entry: Contender, record: Record | None, baseline: Baseline | None, rule: Rule
) -> Standing:
    """All that does not depend on the other entries."""
    reasons = _reasons(entry, record, baseline, rule)
    if record and record.verdict != "reproduced":  # the reason can quote what the code printed
        entry.notes.append(f"The reason is in {record.path.with_name(SUMMARY)}.")
    elif record and not record.probe:
        entry.notes.append("Its record has no probe, so nothing shows that it is independent.")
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


def _outclassed(row: Standing, better: list[str], causes: list[str] | None) -> Standing:
    if causes:
        reason = f"clearly worse than {' and '.join(causes)} for some group, and better for none"
        row = replace(row, eligible=False, reasons=[*row.reasons, reason])
    return replace(row, worse_for_every_group_than=better)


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
    running = in_the_running(entries, records, rule)
    ranked = [entry for entry in running if entry.scores and is_ranked(entry.scores, baseline)]
    better = outclassed_by({entry.team: entry.group_areas for entry in ranked if entry.group_areas})
    left = leavers(better) if rule.bars_levelling else {}
    rows |= {team: _outclassed(rows[team], better[team], left.get(team)) for team in better}
    ranked = [entry for entry in ranked if entry.team not in left]
    places = rule.positions({entry.team: entry.merit for entry in ranked if entry.merit})
    placed = [
        replace(rows[team], position=place, rerun_position=place) for team, place in places.items()
    ]
    if placed and not rule.fmr:
        placed = _with_ranks(placed, rule.ties)
    if drawn := resampled_positions(ranked, rule, seed):
        placed = _with_ranges(placed, list(places.values()), drawn)
    rows |= {row.team: row for row in placed}
    return sorted(
        rows.values(),
        key=lambda row: (row.position or len(rows) + 1, -(row.scores.accuracy or 0), row.team),
    )
