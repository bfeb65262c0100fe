"""One submission's assessment as text."""

from ..io.terminal import wrapped
from ..metrics.shapes import ERRORS, SIDES, SideName
from ..report.finding import UNTESTABLE, UNTESTED, threshold_text
from ..report.group_rates import every_group_text, rates_table, rows_of
from ..report.opening import shown_groups
from ..stats.error_rates import Rates
from . import tables as tables
from .results import Assessment, SideScores
from .sections import in_words

_DEFINITION = (
    "A group's discrimination is how far its AUC falls below the best group's{}. The bias is the "
    "largest discrimination less the smallest."
)


def _side(name: SideName, side: SideScores, has_conditions: bool) -> str:
    cover, where = side.coverage, "on"
    pairs = f"{cover.pairs_in_complete_strata:,} of {cover.pairs:,} pairs"
    if has_conditions:
        where = (
            f"in the {cover.complete_strata:,} of {cover.strata:,} combinations of conditions that "
            "hold them all:"
        )
    table = tables.group_table(side.groups).text()
    return f"{name.capitalize()} pairs: groups are compared {where} {pairs}.\n{table}"


def _rates(rates: Rates, has_conditions: bool) -> list[str]:
    parts = [tables.overall_table(rates).text(), wrapped(threshold_text(rates))]
    if len(rates.groups) < 2:
        return parts
    by_group = [tables.rate_table(rates.groups, kind, has_conditions) for kind in ERRORS]
    by_group.append(tables.decisions_table(rates))
    if rates.by_threshold:
        by_group += [tables.sweep_table(rates, kind) for kind in ERRORS]
    by_group.append(tables.summary_table(rates))
    return parts + [table.text() for table in by_group]


def _screen(found: Assessment, rates: Rates) -> list[str]:
    rows = rows_of(rates)
    table = rates_table(shown_groups(rows, found.gaps), len(rows))
    return [
        f"{wrapped(threshold_text(rates))}\n{table.text()}",
        wrapped(every_group_text(found.every_group)),
    ]


def summarize(found: Assessment, details: bool = True) -> str:
    """Without `details`, a finding with its error rates takes one screen."""
    words = in_words(found)
    parts = [wrapped(str(words))] if words else []
    if words and found.rates and not details:
        parts += [*_screen(found, found.rates), tables.scores_table(found, brief=True).text()]
        return "\n\n".join([*parts, f"--details gives the rest. Signature: {found.signature}"])
    if found.worst_group:
        parts.append(wrapped(every_group_text(found.every_group)))
    parts.append(tables.scores_table(found).text())
    if found.has_groups:
        parts += [_side(name, found.sides[name], found.has_conditions) for name in SIDES]
        like = " under the same conditions, on average" * found.has_conditions
        parts.append(wrapped(_DEFINITION.format(like)))
        if not found.uncertainty:
            parts.append(wrapped(UNTESTABLE if found.rates else UNTESTED))
    if found.folds:
        parts.append(tables.fold_table(found.folds).text())
    if found.rates:
        parts += _rates(found.rates, found.has_conditions)
    if found.breakdown:
        for side in SIDES:
            own = found.breakdown[side]
            more = [tables.sources_table(found, side, own)]
            if found.has_conditions:
                more += [tables.conditions_table(own), tables.strata_table(side, own)]
            parts += [table.text() for table in more if table.rows]
    return "\n\n".join([*parts, f"Signature: {found.signature}"])
