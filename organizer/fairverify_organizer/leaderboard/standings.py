"""The ranking rules, as functions of scores."""

from typing import Any

import numpy as np

from fairverify.inputs.baseline import Baseline
from fairverify.metric.arrays import Array
from fairverify.metric.scores import SCORES

from ..verification.probe import FINDINGS, PASSING
from ..verification.records import Record
from .teams import Contender

# Without a baseline, something must still keep random scores, which have no bias, from winning.
FALLBACK_ACCURACY = 0.6
_DRAWS = 2000
_VERDICTS = {
    "differs": "On renamed images, its code gives other scores than it submitted.",
    "invalid_output": "On renamed images, its code wrote no valid result.",
    "crashed": "Its code ended with an error.",
}


def _ranks(values: Array, method: str) -> Array:
    from scipy.stats import rankdata

    return rankdata(values, method, axis=0)


def order(scores: Array, ties: str) -> tuple[Array, Array]:
    """Ranks by score, and positions, from an array of teams by scores (by draws)."""
    # Platforms store ten decimals, so a ranking from their export agrees with one from files.
    lower_is_better = np.round(scores, 10)
    lower_is_better[:, 0] *= -1
    ranks = _ranks(lower_is_better, ties)
    return ranks, _ranks(ranks.sum(axis=1), "min").astype(int)


def resampled_positions(entries: list[Contender], ties: str, seed: int) -> tuple[Array, Array]:
    """Positions, teams by draws, had other people been sampled. All teams share each draw.

    Noise widens a range of groups, and a weaker system's most, so a bias score may be all noise.
    In the second array, each team's noise is either added or taken off, at random.
    """
    known = [
        (entry.scores["accuracy"], entry.sensitivity)
        for entry in entries
        if entry.scores and entry.sensitivity
    ]
    rng = np.random.default_rng(seed)
    plain, doubted = [], []
    for _ in range(_DRAWS // 100):
        multipliers = rng.standard_normal((100, len(known[0][1].accuracy)))
        added, removed = [], []
        for accuracy, moves in known:
            change = multipliers @ moves.accuracy
            noises = [(side.mean, multipliers @ side.influence) for side in moves.sides]
            added.append(
                [accuracy + change, *(np.ptp(mean + noise, axis=1) for mean, noise in noises)]
            )
            removed.append(
                [
                    accuracy + change,
                    *(
                        np.maximum(np.ptp(mean) - np.ptp(noise, axis=1), 0)
                        for mean, noise in noises
                    ),
                ]
            )
        take_off = rng.random((len(known), 1, 100)) < 0.5
        plain.append(order(np.array(added), ties)[1])
        doubted.append(order(np.where(take_off, removed, added), ties)[1])
    return np.hstack(plain), np.hstack(doubted)


def _score_reasons(entry: Contender, baseline: Baseline | None) -> tuple[bool, list[str]]:
    """Is the entry ranked, and what in its scores stands in the way of a prize?"""
    if entry.scores is None:
        return False, list(dict.fromkeys(entry.barred)) or ["no valid submission"]
    if baseline is None:
        if entry.scores["accuracy"] <= FALLBACK_ACCURACY:
            return False, [f"accuracy is not above {FALLBACK_ACCURACY}"]
        return True, ["no baseline to compare with"]
    beaten = baseline.beaten(entry.scores)
    if not beaten["accuracy"]:
        return False, ["accuracy is not above the baseline's"]
    return True, [f"{key} is not below the baseline's" for key in SCORES if not beaten[key]]


def positions(scores: dict[str, dict[str, float]], ties: str) -> dict[str, int]:
    if not scores:
        return {}
    table = np.array([[own[key] for key in SCORES] for own in scores.values()])
    return dict(zip(scores, order(table, ties)[1].tolist(), strict=True))


def is_ranked(scores: dict[str, float], baseline: Baseline | None) -> bool:
    return _score_reasons(Contender("", scores), baseline)[0]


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
    ties: str,
    seed: int,
) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    ranked = []
    for entry in entries:
        counts, reasons = _score_reasons(entry, baseline)
        record = records.get(entry.team)
        if counts or not entry.scores:
            reasons += _record_reasons(entry, record)
        if counts:
            ranked.append(entry)
            if not entry.fact_sheet:
                reasons.append("no fact sheet")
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
                )
            ),
            **(entry.scores or {}),
            "submission": entry.submission,
            "verification": record.verdict if record else None,
            "probe": record.probe if record else None,
            "eligible": not reasons,
            "reasons": reasons,
            "notes": entry.notes,
        }
    if ranked:
        ranks, places = order(
            np.array([[rows[entry.team][key] for key in SCORES] for entry in ranked]), ties
        )
        for entry, own, position in zip(ranked, ranks.tolist(), places.tolist(), strict=True):
            rows[entry.team] |= {
                "position": position,
                "average_rank": sum(own) / 3,
                "ranks": dict(zip(SCORES, own, strict=True)),
            }
    if ranked and all(
        entry.sensitivity and all(side.estimable for side in entry.sensitivity.sides)
        for entry in ranked
    ):
        drawn, doubted = resampled_positions(ranked, ties, seed)
        both = np.hstack([drawn, doubted])
        first = (both == 1) / (both == 1).sum(axis=0)  # a shared first place is split
        for entry, own, wins in zip(ranked, both, first, strict=True):
            row = rows[entry.team]
            ends = np.quantile(np.split(own, 2), [0.025, 0.975], axis=1, method="nearest")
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
