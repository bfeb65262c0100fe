"""One group's bound on its FMR for new people: counted where it can be, and else modelled.

No step depends on the target but the last, so a stricter target never gives a looser cut.
"""

import math
from bisect import bisect
from typing import Literal, TypeAlias

import numpy as np

from ..metrics.ranked import RankedPairs, RankedSystem, allowed_matches
from .tail_model import COUNTED_COUPLES, MODELLED_COUPLES, MODELLED_PEOPLE, TailModel
from .tallies import Tally, binomial_interval, count_by_couple

Basis: TypeAlias = Literal["count", "model"]
_USUAL_HEAVINESS, _USUAL_PEOPLE = 1.03, 30  # a real model's, and how many people that counts for


class GroupBound:
    def __init__(self, system: RankedSystem, group: RankedPairs, loosest: float) -> None:
        sample, self._exact = system.sample(group) if system.sample else group, system.exact
        self.group, self.model = group, TailModel.of(sample)
        self.cuts, self.rates, self.fits = np.empty(0), np.empty(0), False  # the model's bound
        self._people = int(np.count_nonzero(group.pairs_by_person))
        if sample.negatives == group.negatives:  # it has what the sweep may not have kept
            group, self._exact = sample, np.asarray
        self._scores = group.non_mated[: int(allowed_matches(group.negatives, loosest)) + 1].copy()
        self._reach = COUNTED_COUPLES / max(group.couples, 1)  # the lowest FMR that can be counted
        # Among few errors, the people who make many may not show. So the design effect is measured
        # from the reach on, in steps, and never falls.
        steps = 1 + int(2 * math.log2(max(loosest / self._reach, 1)))
        errors = group.negatives * self._reach * 2 ** (np.arange(steps) / 2)
        self._steps = np.unique([group.untied(int(top)) for top in errors])
        counts = (Tally.of([""], [count_by_couple(group, group.by_couple(n))]) for n in self._steps)
        self._effects = np.maximum.accumulate([count.design_effects()[0] for count in counts])

    def _counted(self, errors: int) -> float:
        effect = self._effects[np.searchsorted(self._steps[1:], errors, "right")]
        return float(binomial_interval(errors / effect, self.group.negatives / effect)[1])

    def basis(self, target: float) -> Basis | None:
        if target >= max(self._reach, self._counted(0)):
            return "count"
        return "model" if self.fits and target >= self.rates[-1] else None

    def cut(self, target: float) -> float:
        """A group that is not covered is held as far as its pairs and its model reach."""
        most, scores = int(allowed_matches(self.group.negatives, target)), self._scores
        allowed = bisect(range(1, most + 1), max(target, self._reach), key=self._counted)
        cut = self._exact(scores[[allowed]])[0] if allowed < len(scores) else -math.inf
        if len(self.cuts) and self.basis(target) != "count":
            cut = max(cut, np.interp(-math.log(target), -np.log(self.rates), self.cuts))
        return float(cut)

    def upper(self, target: float, cut: float, errors: int) -> float | None:
        """At a cut that meets the target."""
        if self.basis(target) != "model":
            return min(self._counted(errors), target) if self.basis(target) else None
        modelled = math.exp(np.interp(cut, self.cuts, np.log(self.rates)))
        # An error that was seen there speaks against a model that foresees none.
        return min(max(modelled, self._counted(errors) if errors else 0), target)

    @property
    def misfit(self) -> bool:
        """It has people enough for a model, but not the scores."""
        return not self.fits and self._people >= MODELLED_PEOPLE

    def more_people(self, target: float) -> int:
        """Couples grow as the square of the people. Where no model fits, they must be counted."""
        people, due = self._people, COUNTED_COUPLES if self.misfit else MODELLED_COUPLES
        density = self.group.couples / math.comb(people, 2) if people else 1
        needed = max(0.5 + math.sqrt(0.25 + 2 * due / target / density), MODELLED_PEOPLE)
        if target >= self._reach:
            needed = people * math.sqrt(self._counted(0) / target)
        return 0 if self.basis(target) else max(math.ceil(needed) - people, 1)


def group_bounds(system: RankedSystem, loosest: float) -> list[GroupBound]:
    bounds = [GroupBound(system, group, loosest) for group in system.groups]
    models = {bound: bound.model for bound in bounds if bound.model}
    # A few people's own heaviness is mostly luck, and low just where their scores are.
    heaviness = [_USUAL_HEAVINESS, *(model.heaviness for model in models.values())]
    people = [_USUAL_PEOPLE, *(model.people for model in models.values())]
    usual = float(np.average(heaviness, weights=people))
    for bound, model in models.items():
        bound.cuts, bound.rates, bound.fits = model.bound(usual)
    return bounds
