"""The worst-group rule's target FMR: which one a phase can show, and which groups count at it."""

from dataclasses import replace

import numpy as np

from fairverify import Reference
from fairverify.errors import FairverifyError, FaultyReferenceError, Notice
from fairverify.io.rules import WORST_GROUP, PhaseRules
from fairverify.metrics.arrays import Array, rows_by_code
from fairverify.metrics.design import Design
from fairverify.metrics.placements import Placements
from fairverify.metrics.ranked import (
    FEWEST_FALSE_MATCHES,
    USUAL_FMR,
    RankedScores,
    allowed_matches,
    can_show,
)
from fairverify.metrics.worst_group import WorstGroup, left_out_warnings, worst_group

_TARGETS = (USUAL_FMR, 1e-2, 1e-1)


class EveryGroup:
    """The groups that count at a target FMR, and their pairs. It depends on no submission."""

    def __init__(self, design: Design, fmr: float) -> None:
        self.fmr, self.left_out = fmr, list[str]()
        self._groups = []  # each one's name, and the rows of its mated and its non-mated pairs
        names, sizes = design.group_names, design.negatives_by_group()
        for code, rows in enumerate(rows_by_code(design.group, len(names))):
            if can_show(sizes[code], fmr):
                is_mated = design.positive[rows]
                self._groups.append((names[code], rows[is_mated], rows[~is_mated]))
            elif len(rows):
                self.left_out.append(names[code])
        if not any(len(mated) for _, mated, _ in self._groups):
            raise FaultyReferenceError(
                f"At an FMR of {fmr:g}, a group needs {FEWEST_FALSE_MATCHES / fmr:,.0f} negative "
                f"pairs and a positive one. The largest has {sizes.max(initial=0):,} negative "
                "pairs. Give a higher --fmr, or use more pairs."
            )
        self.warnings = left_out_warnings(self.left_out, fmr)

    def mean_auc(self, scores: Array) -> float:
        """Of each group on its own pairs. Unlike the overall AUC, no shift of a group raises it."""
        aucs = []
        for _, mated, non_mated in self._groups:
            if len(mated):
                rows = np.concatenate([mated, non_mated])
                aucs.append(Placements.of(np.arange(len(rows)) < len(mated), scores[rows]).auc())
        return float(np.mean(aucs))

    def worst(self, scores: Array) -> WorstGroup:
        groups = []
        for name, mated, non_mated in self._groups:
            # Only the non-mated scores down to the group's own cut need sorting.
            lowest = max(len(non_mated) - 1 - int(allowed_matches(len(non_mated), self.fmr)), 0)
            tail = np.sort(np.partition(scores[non_mated], lowest)[lowest:])[::-1]
            groups.append(RankedScores(name, np.sort(scores[mated]), tail, len(non_mated)))
        return worst_group(groups, self.fmr)


def with_target(
    rules: PhaseRules, reference: Reference, phase: str
) -> tuple[PhaseRules, list[Notice]]:
    """The worst-group rule with a target FMR that the phase can show, and warnings."""
    if rules.rule != WORST_GROUP:
        return rules, []
    sizes = reference.design.negatives_by_group()
    fewest = sizes[sizes > 0].min()
    strictest = next((fmr for fmr in _TARGETS if can_show(fewest, fmr)), _TARGETS[-1])
    if phase == "dev":  # it decides nothing, and is often too small for the organizer's target
        return replace(rules, fmr=strictest), []
    fmr = rules.fmr or strictest
    warnings = EveryGroup(reference.design, fmr).warnings
    if not rules.is_shortlist and not rules.fmr and fmr > USUAL_FMR:
        text = (
            f"The smallest group has only {fewest:,} negative {phase} pairs, so the rule's FMR is "
            f"{fmr:g}. So loose a threshold hardly tells strong models apart. For {USUAL_FMR:g}, "
            "give it more people with --split or --reserve, or merge small groups."
        )
        warnings.append(Notice("target-loosened", text))
    return replace(rules, fmr=fmr), warnings


def check_target(rule: str | None, fmr: float | None) -> None:
    if fmr and rule != WORST_GROUP:
        raise FairverifyError("--fmr is the target of --rule worst-group. Add that.")
