"""One submission's assessment as text."""

from ..kit.terminal import wrapped
from ..results.assessment import Assessment, SideScores
from ..results.common import ERRORS, SIDES, SideName
from ..results.rates import Rates
from . import score_tables as tables
from .finding import UNTESTABLE, UNTESTED, in_words, threshold_text

_DEFINITION = (
    "A group's discrimination is how far its AUC falls below the best group's under the same\n"
    "conditions, on average. The bias is the largest discrimination less the smallest."
)


def _side(name: SideName, side: SideScores) -> str:
    cover = side.coverage
    return (
        f"{name.capitalize()} pairs: groups are compared in the {cover.complete_strata:,} of "
        f"{cover.strata:,} combinations of conditions that hold them all "
        f"({cover.pairs_in_complete_strata:,} of {cover.pairs:,} pairs).\n"
        + tables.group_table(side.groups).text()
    )


def _rates(rates: Rates) -> list[str]:
    parts = [tables.overall_table(rates).text(), wrapped(threshold_text(rates.shared_threshold))]
    if len(rates.groups) < 2:
        return parts
    by_group = [tables.rate_table(rates.groups, kind) for kind in ERRORS]
    by_group.append(tables.decisions_table(rates))
    if rates.by_threshold:
        by_group += [tables.sweep_table(rates, kind) for kind in ERRORS]
    by_group.append(tables.summary_table(rates))
    return parts + [table.text() for table in by_group]


def summarize(found: Assessment) -> str:
    worded = map(in_words, found.findings)
    parts = [f"{wrapped(own.headline)}\n{wrapped(own.detail)}" for own in worded]
    parts.append(tables.scores_table(found).text())
    if found.has_groups:
        parts += [*(_side(name, found.sides[name]) for name in SIDES), _DEFINITION]
        if not found.uncertainty:
            parts.append(wrapped(UNTESTABLE if found.rates else UNTESTED))
    if found.folds:
        parts.append(tables.fold_table(found.folds).text())
    if found.rates:
        parts += _rates(found.rates)
    if found.breakdown:
        for side in SIDES:
            own = found.breakdown[side]
            parts.append(tables.sources_table(found, side, own).text())
            more = tables.conditions_table(own), tables.strata_table(side, own)
            parts += [table.text() for table in more if table.rows]
    return "\n\n".join([*parts, f"Signature: {found.signature}"])
