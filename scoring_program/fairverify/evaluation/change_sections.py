"""Who got worse with a new release, in words and as a table."""

from collections.abc import Sequence

from ..errors import in_series
from ..report.document import FULL, NOTEBOOK, SCREEN, Cell, Section, Table, Wording, only
from ..report.finding import quoted, sentence
from ..report.formats import share, span_of
from ..stats.changes import Change
from .choice_sections import Candidates, share_points, troubles
from .study import Study


def _listed(rows: Sequence[Change]) -> str:
    parts = (
        f"the {row.error.upper()} {f'of {quoted(row.group)}' if row.group else 'overall'} "
        f"({share(row.before)} to {share(row.after)})"
        for row in rows
    )
    return in_series(parts, len(rows))


def _rose(row: Change) -> bool:
    """By more than chance, were it the only row."""
    return bool(row.interval and row.interval.low > 0)


def changes_in_words(study: Study, candidates: Candidates) -> Wording:
    point, worse, unsure = study.systems[0].points[study.main_point], [], []
    for name in (name for name in candidates if name != study.against):
        rows = [row for row in study.changes or () if row.system == name]
        if clear := [row for row in rows if row.worse]:
            worse.append(f"{name} is clearly worse than {study.against} in {_listed(clear)}")
        if risen := [row for row in rows if _rose(row) and not row.worse]:
            unsure.append(f"with {name}, {_listed(risen)} may have risen, but no test confirms it")
    where = f"Each is measured at the threshold {point.typed_threshold}."
    if point.target:
        where = (
            f"Each has its own threshold, for an overall FMR of {share(point.target)}; if one "
            "threshold is deployed, give it with --threshold."
        )
    headline = (
        f"No regression from {study.against} was shown, which does not show that there is none"
    )
    sentences = [f"{'; '.join(worse) or headline}.", sentence(*unsure), where]
    return Wording.of(bool(worse), [*sentences, sentence(troubles(candidates))])


def _table(changes: Sequence[Change]) -> Table:
    rows: list[list[Cell]] = [
        [
            row.system,
            row.group or "Overall",
            row.error.upper(),
            share(row.before),
            share(row.after),
            span_of(row.interval, share_points),
            "worse" * row.worse,
        ]
        for row in changes
    ]
    header = ["System", "Group", "Rate", "Before", "After", "Change, in points", ""]
    caption = (
        "The 95% intervals are paired over people, and hold one at a time. A row is worse only if "
        "it also passes a test that allows for all the rows."
    )
    return Table(header, rows, caption, labels=3, name="changes")


def changes_section(changes: Sequence[Change]) -> Section:
    brief = [row for row in changes if row.group is None or _rose(row)]
    return Section("", [only(SCREEN | NOTEBOOK, _table(brief)), only(FULL, _table(changes))])
