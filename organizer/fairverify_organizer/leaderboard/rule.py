"""The two ways to put entries in order."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairverify import FairverifyError, Reference
from fairverify.io.paths import RULES
from fairverify.io.rules import MEAN_RANK, WORST_GROUP, PhaseRules
from fairverify.metrics.arrays import Array
from fairverify.metrics.ranked import USUAL_FMR

from ..building.target import check_target
from .results import Merit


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
        check_target(name, fmr)
        return cls(ties, (fmr or USUAL_FMR) if name == WORST_GROUP else None, *stage)

    @property
    def name(self) -> str:
        return WORST_GROUP if self.fmr else MEAN_RANK

    def positions(self, merits: dict[str, Merit]) -> dict[str, int]:
        if not merits:
            return {}
        if self.fmr:
            by_group = filter(None, (merit.by_group for merit in merits.values()))
            table = np.array([(merit.worst_fnmr, merit.mean_group_auc) for merit in by_group])
            places = order_by_worst_group(*table.T)
        else:
            _, places = order(np.array([m.scores.values() for m in merits.values()]), self.ties)
        return dict(zip(merits, places.tolist(), strict=True))
