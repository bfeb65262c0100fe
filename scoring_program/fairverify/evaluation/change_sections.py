"""Who got worse with a new release, in words and as a table."""

from collections.abc import Sequence

from ..errors import in_series
from ..report.document import FULL, NOTEBOOK, SCREEN, Blocks, Table, Wording, only
from ..report.finding import quoted
from ..report.formats import share, span_of
from ..stats.changes import Change
from .choice_sections import Candidates, share_points, troubles
from .study import Study


def _listed(rows: Sequence[Change]) -> str:
    """The highest rates first, since only a few fit."""
    parts = (
        f"the {row.error.upper()} {f'of {quoted(row.group)}' if row.group else 'overall'} "
        f"(from {share(row.before)} to {share(row.after)})"
        for row in sorted(rows, key=lambda row: -(row.after or 0))
    )
    return in_series(parts, len(rows))


def _is_notable(row: Change) -> bool:
    """A small group's rate can double with no test to confirm it, and must still be seen."""
    return row.rose or (row.after or 0) > 2 * (row.before or 0)


def _where(study: Study) -> str:
    if (point := study.systems[0].points[study.main_point]).target is None:
        return f"Each is measured at the threshold {point.typed_threshold}."
    return (
        f"Each has its own threshold, for an overall FMR of {share(point.target)}; if one "
        "threshold is deployed, give it with --threshold."
    )


def changes_in_words(study: Study, candidates: Candidates) -> Wording:
    worse, unsure = [], []
    for name in candidates:
        rows = [row for row in study.changes or () if row.system == name]
        if clear := [row for row in rows if row.worse]:
            worse.append(f"{name} is clearly worse than {study.against} in {_listed(clear)}")
        if risen := [row for row in rows if _is_notable(row) and not row.worse]:
            unsure.append(f"with {name}, {_listed(risen)}")
    headline = f"No regression from {study.against} was shown, which does not rule one out"
    if study.regressions is None:
        headline = f"Regressions from {study.against} cannot be counted, since a release fails"
    sentences = [
        f"{'; '.join(worse) or headline}.",
        f"Also risen, though no test confirms it: {'; '.join(unsure)}." * bool(unsure),
        _where(study),
        f"Note that {trouble}." if (trouble := troubles(candidates)) else "",
    ]
    return Wording.of(study.regressions != 0, sentences)


def changes_blocks(study: Study, changes: Sequence[Change]) -> Blocks:
    header = ["System", "Group", "Rate", "Before", "After", "Change, in points", ""]
    caption = (
        "The 95% intervals are paired over people, and hold one at a time. A row is worse only if "
        "it also passes a test that allows for all the rows."
    )

    def cells(row: Change) -> list[str]:
        rates = share(row.before), share(row.after), span_of(row.interval, share_points)
        return [row.system, row.group or "Overall", row.error.upper(), *rates, "worse" * row.worse]

    brief = [cells(row) for row in changes if row.group is None or _is_notable(row)]
    whole = f"Changes from {study.against}. {_where(study)} {caption}"
    return [
        only(SCREEN | NOTEBOOK, Table(header, brief, caption, labels=3)),
        only(FULL, Table(header, list(map(cells, changes)), whole, labels=3, name="changes")),
    ]
