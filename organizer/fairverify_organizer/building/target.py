"""The worst-group rule's target FMR: which one a phase can show, and which groups count at it."""

from dataclasses import replace

import numpy as np

from fairverify import Reference
from fairverify.errors import FaultyReferenceError, Notice, few_quoted
from fairverify.io.rules import WORST_GROUP, PhaseRules
from fairverify.metrics.ranked import FEWEST_FALSE_MATCHES, USUAL_FMR, can_show, rank_listed
from fairverify.metrics.scores import Measurement
from fairverify.metrics.worst_group import WorstGroup, worst_group
from fairverify.stats.worst_group import USUAL_TARGETS


class EveryGroup:
    """The groups that count at a target FMR. It depends on no submission."""

    def __init__(self, reference: Reference, fmr: float) -> None:
        design, self.fmr = reference.design, fmr
        sizes = design.negatives_by_group()
        if not can_show(sizes.max(initial=0), fmr):
            raise FaultyReferenceError(
                f"At an FMR of {fmr:g}, a group needs {FEWEST_FALSE_MATCHES / fmr:,.0f} negative "
                f"pairs. The largest has {sizes.max(initial=0):,}. Give a higher --fmr, or use "
                "more pairs."
            )
        codes = np.flatnonzero(np.bincount(design.group + 1)[1:])
        present = {design.group_names[code]: code for code in codes}
        small = [name for name, code in present.items() if not can_show(sizes[code], fmr)]
        self.left_out = small if reference.rules.drops_small_groups else []
        self.names = present.keys() - self.left_out
        text = (
            f"An FMR of {fmr:g} allows under {FEWEST_FALSE_MATCHES} false matches in "
            f"{few_quoted(small)}, so a few pairs there can decide the order."
        )
        self.warnings = [Notice("target-too-strict", text)] if small != self.left_out else []

    def mean_auc(self, measured: Measurement) -> float:
        """Of each group on its own pairs. Unlike the overall AUC, no shift of a group raises it."""
        aucs = [auc for name, auc in measured.own_aucs().items() if name in self.names]
        return float(np.mean(aucs or 0))

    def worst(self, measured: Measurement) -> WorstGroup:
        groups = rank_listed(measured, None).groups
        return worst_group([group for group in groups if group.name in self.names], self.fmr)


def strictest_target(reference: Reference) -> float:
    """That every group can show, so that no group's one or two false matches decide."""
    sizes = reference.design.negatives_by_group()
    fewest = sizes[sizes > 0].min(initial=sizes.sum())
    return next((fmr for fmr in USUAL_TARGETS if can_show(fewest, fmr)), USUAL_TARGETS[-1])


def with_target(
    rules: PhaseRules, reference: Reference, phase: str
) -> tuple[PhaseRules, list[Notice]]:
    """The worst-group rule with a target FMR that the phase can show, and warnings."""
    if rules.rule != WORST_GROUP:
        return rules, []
    rules, strictest = replace(rules, small_groups="counted"), strictest_target(reference)
    if phase == "dev":  # it decides nothing, and is often too small for the organizer's target
        return replace(rules, fmr=strictest), []
    fmr = rules.fmr or strictest
    warnings = EveryGroup(reference, fmr).warnings
    if not rules.is_shortlist and not rules.fmr and fmr > USUAL_FMR:
        text = (
            f"The smallest group has too few negative {phase} pairs, so the rule's FMR is "
            f"{fmr:g}. So loose a threshold hardly tells strong models apart. For {USUAL_FMR:g}, "
            "give it more people with --split or --reserve, or merge small groups."
        )
        warnings.append(Notice("target-loosened", text))
    return replace(rules, fmr=fmr), warnings
