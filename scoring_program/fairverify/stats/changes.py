"""Who got worse: a new release's error rates against the old one's, on the same people."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..encoding import Hidden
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
    chance: Hidden[float | None]  # by the sign test. None: too few moved for it to show anything
    worse: bool = False

    @property
    def rose(self) -> bool:
        """By more than chance, were it the only row."""
        return bool(self.interval and self.interval.low > 0)


def _chance(moves: Any, kind: ErrorName) -> float | None:
    """That so many more people got worse than better, were the releases alike: a sign test.

    Everyone has one vote, however many photos. For false matches, every two people have one.
    """
    from scipy.special import betainc

    signs = moves.sign() if kind == "fmr" else np.sign(moves)
    worse, better, effect = (signs > 0).sum(), (signs < 0).sum(), 1
    if not is_clear(0.5 ** (moved := worse + better)):
        return None
    if kind == "fmr":  # couples that share a person move together
        lead = (worse - better) / moved
        residuals = person_sums(signs) - lead * person_sums(abs(signs))
        effect = max(residuals @ residuals / moved - (1 - lead**2), 1)
    return float(betainc(worse / effect, better / effect + 1, 0.5)) if worse else 1.0


def _interval(change: float, moves: Any, pairs: float, effect: float) -> Interval:
    """From the intervals of the errors that were gained and lost (Zou and Donner, 2008)."""
    errors = (abs(moves).sum() + np.array([1, -1]) * moves.sum()).clip(max=2 * pairs) / 2
    low, high = binomial_interval(errors / effect, np.full(2, pairs / effect)) - errors / pairs
    down, up = np.hypot(low, high[::-1]).tolist()
    return Interval(max(change - down, -1), min(change + up, 1))


def changes(name: str, old: Performance, new: Performance, systems: int) -> list[Change]:
    """Each at its operating threshold. `worse` allows for the rows of so many new `systems`."""

    def rows(kind: ErrorName, was: list[RankedPairs], now: list[RankedPairs]) -> Iterator[Change]:
        rates = [
            (a.rate(kind, old.cut), b.rate(kind, new.cut)) for a, b in zip(was, now, strict=True)
        ]
        moves = [
            (errors_of(b, kind, new.cut) - errors_of(a, kind, old.cut)) * (None not in both)
            for a, b, both in zip(was, now, rates, strict=True)
        ]
        counts = [count_of(b, kind, abs(moved)) for b, moved in zip(now, moves, strict=True)]
        tally = Tally.of([group.name for group in now], counts)
        for group, (before, after), moved, pairs, effect in zip(
            tally.names, rates, moves, tally.pairs, tally.design_effects(), strict=True
        ):
            ends = None
            if before is not None and after is not None:
                ends = _interval(after - before, moved, pairs, effect)
            yield Change(name, group or None, kind, before, after, ends, _chance(moved, kind))

    parts = ([old.system.everyone], [new.system.everyone]), (old.system.groups, new.system.groups)
    every = [row for part in parts for kind in ERRORS for row in rows(kind, *part)]
    tests = systems * sum(row.chance is not None for row in every)
    return [
        replace(row, worse=is_clear(float(sidak(row.chance, tests))))
        if row.rose and row.chance is not None
        else row
        for row in every
    ]
