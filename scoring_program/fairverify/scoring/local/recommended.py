"""The recommended threshold, in words and as a table."""

from ...errors import in_series
from ...report.document import Cell, Noted, Section, Table, tight
from ...report.finding import quoted
from ...report.formats import INTERVAL, share, with_range
from ...stats.recommended import Recommendation


def recommended_text(row: Recommendation, system: str = "") -> str:
    whose, target = system and f" for {system}", share(row.target)
    lacking = [group for group in row.groups if group.more_people]
    needs = in_series((f"{g.more_people:,} for {quoted(g.group)}" for g in lacking), len(lacking))
    if row.threshold is None:
        why = f"no group has people enough. It would take about this many more: {needs}"
        if row.set_by:
            why = f"the margin that {quoted(row.set_by)} needs would reject every mated pair"
        return f"No threshold can be recommended{whose} at an FMR of {target}, since {why}."
    is_wide = any(group.group == row.set_by and group.basis != "count" for group in row.groups)
    worst = max(row.groups, key=lambda group: group.fnmr or 0)
    return (
        f"Recommended threshold{whose}: {row.typed_threshold}. With 95% confidence, it holds "
        f"every {'covered ' * bool(lacking)}group's FMR on new people to {target}. It rejects "
        f"{share(row.fnmr)} of true matches"
        + (f" ({share(worst.fnmr)} for {quoted(worst.group)})" if worst.fnmr else "")
        + f", and is set by {quoted(str(row.set_by))}."
        + " More people in that group would narrow its margin." * is_wide
        + f" Some groups are not covered, and need more people: about {needs}." * bool(lacking)
    )


def recommended_section(row: Recommendation) -> Section:
    rows: list[list[Cell]] = [
        [
            group.group,
            share(group.fmr),
            f"{share(group.fmr_upper)}, by {group.basis}" if group.basis else "not covered",
            with_range(group.fnmr, group.fnmr_interval, share),
        ]
        for group in row.groups
        if row.threshold is not None
    ]
    header = "At that threshold", "FMR here", "On new people, at most", Noted("FNMR", INTERVAL)
    return tight(recommended_text(row), Table(header, rows, name=f"recommended-{row.target:g}"))
