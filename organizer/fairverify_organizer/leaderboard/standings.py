"""The two rules that put entries in order, and the range of positions each could take by chance."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairverify import FairverifyError, Reference
from fairverify.io.baseline import Baseline
from fairverify.io.paths import RULES
from fairverify.io.rules import MEAN_RANK, WORST_GROUP, PhaseRules
from fairverify.metrics.arrays import Array
from fairverify.metrics.ranked import USUAL_FMR
from fairverify.metrics.shapes import NO_SCORES, SCORES, PerScore, Scores

from ..building.target import strictest_target
from .levelling import leavers, outclassed_by
from .results import Contender, Merit, Standing

_REPLICATES = 2000
# Without a baseline, something must still keep random scores, which have no bias, from winning.
FALLBACK_ACCURACY = 0.6


def _ranks(values: Array, method: str) -> Array:
    ranks = pd.DataFrame(values.reshape(len(values), -1)).rank(method=method)
    return ranks.to_numpy().reshape(values.shape)


def order(scores: Array, ties: str) -> tuple[Array, Array]:
    """The 2020 rule: ranks by score, and positions, from teams by scores (by replicates)."""
    # Platforms store ten decimals, so a ranking from their export agrees with one from files.
    lower_is_better = np.round(scores, 10)
    lower_is_better[:, 0] *= -1
    ranks = _ranks(lower_is_better, ties)
    return ranks, _ranks(ranks.sum(axis=1), "min").astype(int)


def order_by_worst_group(fnmr: Array, auc: Array) -> Array:
    """Positions, from arrays of teams (by replicates). Rates are counts, and so often tie."""
    first, second = (_ranks(np.round(key, 10), "dense") for key in (fnmr, -auc))
    return _ranks(first * (len(fnmr) + 1) + second, "min").astype(int)


@dataclass(frozen=True)
class Rule:
    ties: str
    fmr: float | None = None  # the worst-group rule's target. None: the 2020 rule
    shortlist: bool = False  # the kit's final decides the prize
    bars_levelling: bool = False

    @classmethod
    def choose(
        cls, name: str | None, fmr: float | None, ties: str, reference: Reference | None
    ) -> "Rule":
        """A rule that participants were told of holds."""
        terms = reference.rules if reference else PhaseRules()
        # A cheat on the test photos must not push honest entries off a shortlist.
        stage = terms.is_shortlist, terms.bars_levelling and not terms.is_shortlist
        if terms.rule == WORST_GROUP:
            stated = terms.fmr or USUAL_FMR
            if name == MEAN_RANK or fmr not in (None, stated):
                raise FairverifyError(
                    f"This challenge's terms rank by the worst-group FNMR at an FMR of {stated:g}. "
                    "Leave out --rule and --fmr. To try another rule, copy the reference and "
                    f"change the copy's {RULES}."
                )
            return cls(ties, stated, *stage)
        if name != WORST_GROUP:
            return cls(ties, None, *stage)
        return cls(ties, fmr or (strictest_target(reference) if reference else USUAL_FMR), *stage)

    @property
    def name(self) -> str:
        return WORST_GROUP if self.fmr else MEAN_RANK

    def positions(self, merits: dict[str, Merit]) -> dict[str, int]:
        if not merits:
            return {}
        if self.fmr:
            table = np.array([(m.worst_fnmr, m.mean_group_auc) for m in merits.values()])
            places = order_by_worst_group(*table.T)
        else:
            _, places = order(np.array([m.scores.values() for m in merits.values()]), self.ties)
        return dict(zip(merits, places.tolist(), strict=True))


def _by_mean_rank(entries: list[Contender], ties: str, seed: int) -> list[Array]:
    """Positions, teams by replicates of the bootstrap. All teams share each replicate.

    Noise widens a range of groups, and a weaker system's most, so a bias score may be all noise.
    In the second array, each team's noise is either added or taken off, at random.
    """
    known = [
        (entry.scores.accuracy, entry.sensitivity)
        for entry in entries
        if entry.scores and entry.sensitivity
    ]
    rng = np.random.default_rng(seed)
    plain, sceptical = [], []
    for _ in range(_REPLICATES // 100):
        multipliers = rng.standard_normal((100, len(known[0][1].accuracy)))
        added, removed = [], []
        for accuracy, moves in known:
            change = multipliers @ moves.accuracy
            noises = [(side.mean, multipliers @ side.influence) for side in moves.sides]
            wider = [np.ptp(mean + noise, axis=1) for mean, noise in noises]
            narrower = [np.ptp(mean) - np.ptp(noise, axis=1) for mean, noise in noises]
            added.append([accuracy + change, *wider])
            removed.append([accuracy + change, *np.maximum(narrower, 0)])
        take_off = rng.random((len(known), 1, 100)) < 0.5
        plain.append(order(np.array(added), ties)[1])
        sceptical.append(order(np.where(take_off, removed, added), ties)[1])
    return [np.hstack(plain), np.hstack(sceptical)]


def with_stability(
    rows: list[Standing], entries: list[Contender], rule: Rule, seed: int
) -> list[Standing]:
    """The entries' rows, each with its range, unless the people are unknown or too few.

    A range covers 95% of each kind of replicate, and always the official position.
    """
    if not entries or not all(
        entry.sensitivity and all(side.estimable for side in entry.sensitivity.sides)
        for entry in entries
    ):
        return rows
    if rule.fmr:
        fnmr = np.array([entry.worst_fnmrs for entry in entries])
        # The tie-break is not resampled, so a tie is shared and claims no certainty.
        kinds = [order_by_worst_group(fnmr, np.zeros_like(fnmr))]
    else:
        kinds = _by_mean_rank(entries, rule.ties, seed)
    ends = np.quantile(kinds, [0.025, 0.975], axis=2, method="nearest")
    lows, highs, every = ends.min(axis=(0, 1)), ends.max(axis=(0, 1)), np.hstack(kinds)
    first = (every == 1) / (every == 1).sum(axis=0)  # a shared first place is split
    return [
        replace(
            row,
            rank_interval=(min(int(low), row.position), max(int(high), row.position)),
            chance_first=float(wins.mean()),
            position_shares=(np.bincount(places - 1, minlength=len(rows)) / len(places)).tolist(),
        )
        for row, low, high, places, wins in zip(rows, lows, highs, every, first, strict=True)
        if row.position
    ]


def is_ranked(scores: Scores, baseline: Baseline | None) -> bool:
    return baseline.beaten(scores).accuracy if baseline else scores.accuracy > FALLBACK_ACCURACY


def in_the_running(entries: list[Contender], rule: Rule) -> list[Contender]:
    """Those that fail are out. Once an entry has sent a fact sheet, or passed verification, so are
    those that have not: an entry that cannot win must not decide between others.
    """
    sound = [entry for entry in entries if not entry.failures]
    if rule.shortlist:  # code and fact sheets come after it
        return sound
    sent = [entry for entry in sound if entry.fact_sheet and entry.scores] or sound
    return [entry for entry in sent if entry.record] or sent


def _reasons(entry: Contender, baseline: Baseline | None, rule: Rule) -> list[str]:
    """What stands in the way of a prize."""
    failures, no_sheet = entry.failures, ["no fact sheet"] * (not entry.fact_sheet)
    if entry.scores is None:
        return list(dict.fromkeys(entry.barred)) + failures or ["no valid submission"]
    if not is_ranked(entry.scores, baseline):
        bar = "the baseline's" if baseline else FALLBACK_ACCURACY
        return [f"accuracy is not above {bar}"]
    if rule.shortlist:
        return (failures or ["the final decides"]) + no_sheet
    reasons = [] if baseline else ["no baseline to compare with"]
    if baseline and not rule.fmr:  # there, a bar on the gaps would reward levelling down again
        beaten = baseline.beaten(entry.scores)
        reasons = [f"{key} is not below the baseline's" for key in SCORES if not beaten[key]]
    reasons += failures
    if rule.bars_levelling and not entry.group_areas:
        reasons.append("the terms' condition on levelling down needs its submission")
    return reasons + ["no verification"] * (not entry.record) + no_sheet


def _unranked(entry: Contender, baseline: Baseline | None, rule: Rule) -> Standing:
    """All that does not depend on the other entries."""
    reasons, merit, record = _reasons(entry, baseline, rule), entry.merit, entry.record
    return Standing(
        team=entry.team,
        merit=merit,
        scores=entry.scores or NO_SCORES,
        worst_fnmr=merit.worst_fnmr if merit else None,
        mean_group_auc=merit.mean_group_auc if merit else None,
        worst_group=merit.worst_group if merit else None,
        near_copies=entry.near_copies,
        submission=entry.submission,
        verification=record.verdict if record else None,
        probe=record.probe if record else None,
        eligible=not reasons,
        reasons=reasons,
        notes=entry.notes,
    )


def rank_entries(
    entries: list[Contender], baseline: Baseline | None, rule: Rule, seed: int
) -> list[Standing]:
    """The ranked entries in order, and then the others by accuracy."""
    rows = {entry.team: _unranked(entry, baseline, rule) for entry in entries}
    running = in_the_running(entries, rule)
    ranked = [entry for entry in running if entry.scores and is_ranked(entry.scores, baseline)]
    better = outclassed_by({entry.team: entry.group_areas for entry in ranked if entry.group_areas})
    left = leavers(better) if rule.bars_levelling else {}
    rows |= {team: replace(rows[team], worse_for_every_group_than=better[team]) for team in better}
    for team, causes in left.items():
        reason = f"clearly worse than {' and '.join(causes)} for some group, and better for none"
        rows[team] = replace(rows[team], eligible=False, reasons=[*rows[team].reasons, reason])
    ranked = [entry for entry in ranked if entry.team not in left]
    places = rule.positions({entry.team: entry.merit for entry in ranked if entry.merit})
    placed = [replace(rows[team], position=place) for team, place in places.items()]
    if placed and not rule.fmr:
        table, _ = order(np.array([row.scores.values() for row in placed]), rule.ties)
        placed = [
            replace(row, ranks=PerScore(*ranks), average_rank=sum(ranks) / len(ranks))
            for row, ranks in zip(placed, table.tolist(), strict=True)
        ]
    rows |= {row.team: row for row in with_stability(placed, ranked, rule, seed)}
    return sorted(
        rows.values(),
        key=lambda row: (row.position or len(rows) + 1, -(row.scores.accuracy or 0), row.team),
    )


def winners(rows: list[Standing]) -> list[str]:
    """The first among those that can win a prize. The rows are in order."""
    hopefuls = [row for row in rows if row.position and row.eligible]
    return [row.team for row in hopefuls if row.position == hopefuls[0].position]
