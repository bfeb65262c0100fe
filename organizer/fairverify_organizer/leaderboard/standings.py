"""The ranking rules, as functions of scores."""

from typing import Any

import numpy as np

from fairverify.inputs.baseline import Baseline
from fairverify.metric.scores import SCORES

from ..verification.probe import FINDINGS, PASSING
from ..verification.records import Record
from .firmness import resampled_positions
from .rule import GROUP_AUC, WORST_FNMR, Rule, order
from .teams import Contender

# Without a baseline, something must still keep random scores, which have no bias, from winning.
FALLBACK_ACCURACY = 0.6
_VERDICTS = {
    "differs": "On renamed images, its code gives other scores than it submitted.",
    "invalid_output": "On renamed images, its code wrote no valid result.",
    "crashed": "Its code ended with an error.",
}


def is_ranked(scores: dict[str, float], baseline: Baseline | None) -> bool:
    return (
        baseline.beaten(scores)["accuracy"] if baseline else scores["accuracy"] > FALLBACK_ACCURACY
    )


def score_reasons(scores: dict[str, float], baseline: Baseline | None, rule: Rule) -> list[str]:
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


def standings(
    entries: list[Contender],
    baseline: Baseline | None,
    records: dict[str, Record],
    rule: Rule,
    seed: int,
) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    ranked, running = [], {entry.team for entry in in_the_running(entries)}
    for entry in entries:
        counts, reasons = False, list(dict.fromkeys(entry.barred)) or ["no valid submission"]
        if entry.scores:
            counts = is_ranked(entry.scores, baseline)
            reasons = score_reasons(entry.scores, baseline, rule)
        record = records.get(entry.team)
        if counts or not entry.scores:
            reasons += _record_reasons(entry, record)
        if counts and not entry.fact_sheet:
            reasons.append("no fact sheet")
        if counts and entry.team in running:
            ranked.append(entry)
        rows[entry.team] = {
            "team": entry.team,
            **dict.fromkeys(
                (
                    "position",
                    "average_rank",
                    "ranks",
                    "rank_interval",
                    "chance_first",
                    "position_shares",
                    *SCORES,
                    WORST_FNMR,
                    GROUP_AUC,
                )
            ),
            **(entry.scores or {}),
            "worst_group": entry.worst_group,
            "near_copies": entry.near_copies,
            "submission": entry.submission,
            "verification": record.verdict if record else None,
            "probe": record.probe if record else None,
            "eligible": not reasons,
            "reasons": reasons,
            "notes": entry.notes,
        }
    for team, place in rule.positions({e.team: e.scores for e in ranked if e.scores}).items():
        rows[team]["position"] = place
    if ranked and not rule.fmr:
        table = np.array([[rows[entry.team][key] for key in SCORES] for entry in ranked])
        for entry, own in zip(ranked, order(table, rule.ties)[0].tolist(), strict=True):
            ranks = dict(zip(SCORES, own, strict=True))
            rows[entry.team] |= {"average_rank": sum(own) / 3, "ranks": ranks}
    if drawn := resampled_positions(ranked, rule, seed):
        both = np.hstack(drawn)
        first = (both == 1) / (both == 1).sum(axis=0)  # a shared first place is split
        for entry, own, wins in zip(ranked, both, first, strict=True):
            row = rows[entry.team]
            ends = np.quantile(np.split(own, len(drawn)), [0.025, 0.975], axis=1, method="nearest")
            row["rank_interval"] = [
                min(int(ends.min()), row["position"]),
                max(int(ends.max()), row["position"]),
            ]
            row["chance_first"] = float(wins.mean())
            row["position_shares"] = (
                np.bincount(own, minlength=len(ranked) + 1)[1:] / len(own)
            ).tolist()
    return sorted(
        rows.values(),
        key=lambda row: (row["position"] or len(rows) + 1, -(row["accuracy"] or 0), row["team"]),
    )
