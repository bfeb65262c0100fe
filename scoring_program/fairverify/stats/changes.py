"""Who got worse: a new release's error rates against the old one's, on the same people."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..metrics.ranked import RankedPairs
from ..metrics.shapes import ERRORS, ErrorName, Interval
from .performance import Performance
from .significance import is_clear, sidak
from .tallies import Tally, binomial_interval, count_of, errors_of, person_sums


@dataclass(frozen=True)
class Change:
    system: str
    group: str | None  # None: everyone
    error: ErrorName
    before: float | None
    after: float | None
    interval: Interval | None  # of after less before
    worse: bool


def _chance(moves: Any, kind: ErrorName) -> float:
    """That so many more people got worse than better, were the releases alike: a sign test.

    Everyone has one vote, however many photos. For false matches, every two people have one.
    """
    from scipy.special import betainc

    signs = moves.sign() if kind == "fmr" else np.sign(moves)
    worse, better, effect = (signs > 0).sum(), (signs < 0).sum(), 1
    if not worse:
        return 1.0
    if kind == "fmr":  # couples that share a person move together
        lead = (worse - better) / (moved := worse + better)
        residuals = person_sums(signs) - lead * person_sums(abs(signs))
        effect = max(residuals @ residuals / moved - (1 - lead**2), 1)
    return float(betainc(worse / effect, better / effect + 1, 0.5))


def _interval(change: float, moves: Any, pairs: int, effect: float) -> Interval:
    """From the intervals of the errors that were gained and lost (Zou and Donner, 2008)."""
    errors = (abs(moves).sum() + np.array([1, -1]) * moves.sum()).clip(max=2 * pairs) / 2
    low, high = binomial_interval(errors / effect, np.full(2, pairs / effect)) - errors / pairs
    down, up = np.hypot(low, high[::-1]).tolist()
    return Interval(max(change - down, -1), min(change + up, 1))


def changes(name: str, old: Performance, new: Performance, systems: int) -> list[Change]:
    """Each at its operating threshold. `worse` allows for the rows of so many new `systems`."""
    tests = systems * len(ERRORS) * (1 + len(new.system.groups))

    def rows(
        kind: ErrorName, befores: list[RankedPairs], afters: list[RankedPairs]
    ) -> list[Change]:
        moves = [
            errors_of(after, kind, new.cut) - errors_of(before, kind, old.cut)
            for before, after in zip(befores, afters, strict=True)
        ]
        counts = [count_of(a, kind, abs(moved)) for a, moved in zip(afters, moves, strict=True)]
        effects = Tally.of([after.name for after in afters], counts).design_effects()
        changed = []
        for before, after, moved, count, effect in zip(
            befores, afters, moves, counts, effects, strict=True
        ):
            was, now, ends = before.rate(kind, old.cut), after.rate(kind, new.cut), None
            if was is not None and now is not None:
                ends = _interval(now - was, moved, int(count.pairs), effect)
            is_worse = ends and ends.low > 0 and is_clear(float(sidak(_chance(moved, kind), tests)))
            changed.append(Change(name, after.name or None, kind, was, now, ends, bool(is_worse)))
        return changed

    whole = [old.system.everyone], [new.system.everyone]
    parts = whole, (old.system.groups, new.system.groups)
    return [row for part in parts for kind in ERRORS for row in rows(kind, *part)]
