"""The recommended threshold, in words and as a table."""

from ...errors import in_series
from ...report.document import Cell, Noted, Table
from ...report.finding import quoted
from ...report.formats import INTERVAL, share, with_range
from ...stats.recommended import Recommendation


def _not_covered(row: Recommendation) -> str:
    lacking = [group for group in row.groups if group.more_people]
    needs = in_series((f"{g.more_people:,} for {quoted(g.group)}" for g in lacking), len(lacking))
    text = f" To cover every group takes more people with usable photos: about {needs}."
    if misfits := [quoted(group.group) for group in lacking if group.misfit]:
        text += (
            f" The highest scores of {in_series(misfits, len(misfits))} are too few, tied or far "
            "apart to be modelled, so give raw scores if these are not."
        )
    return text * bool(lacking)


def recommended_text(row: Recommendation, system: str = "") -> str:
    whose, target, lacking = system and f" for {system}", share(row.target), _not_covered(row)
    if row.threshold is None:
        why = "no group is covered"
        if row.set_by:
            why = f"the margin that {quoted(row.set_by)} needs would reject every mated pair"
        return f"No threshold can be recommended{whose} at an FMR of {target}: {why}.{lacking}"
    is_wide = any(group.group == row.set_by and group.basis != "count" for group in row.groups)
    is_modelled = any(group.basis == "model" for group in row.groups)
    worst = max(row.groups, key=lambda group: group.fnmr or 0)
    return (
        f"Recommended threshold{whose}: {row.typed_threshold}. With 95% confidence, it holds "
        f"every {'covered ' * bool(lacking)}group's FMR on new people to {target}"
        + " (unless a small group has look-alikes that these people do not show)" * is_modelled
        + f". It rejects {share(row.fnmr)} of true matches"
        + (f" ({share(worst.fnmr)} for {quoted(worst.group)})" if worst.fnmr else "")
        + f", and is set by {quoted(str(row.set_by))}"
        + ", whose margin more people would narrow" * is_wide
        + f".{lacking}"
    )


def recommended_block(row: Recommendation) -> Table | str:
    if row.threshold is None:
        return recommended_text(row)
    rows: list[list[Cell]] = [
        [
            group.group,
            share(group.fmr),
            f"{share(group.fmr_upper)}, by {group.basis}" if group.basis else "not covered",
            with_range(group.fnmr, group.fnmr_interval, share),
        ]
        for group in row.groups
    ]
    header = "At that threshold", "FMR here", "On new people, at most", Noted("FNMR", INTERVAL)
    return Table(header, rows, recommended_text(row), name=f"recommended-{row.target:g}")
