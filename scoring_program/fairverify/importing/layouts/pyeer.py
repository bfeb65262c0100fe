"""pyeer's files: the genuine scores in one, and the impostors' in another, perhaps as counts."""

import re

import numpy as np

from ...errors import FairverifyError, quote
from ...metrics.arrays import Array
from ..cells import names_a_distance, role_named
from ..pair_list import PairList, in_file, nameless
from ..results import ReadAs
from ..source import Source, read_numbers, score_columns

_GENUINE = re.compile(
    r"(?<![a-z])(true|gen(uine)?s?|(?<!non.)(mated|targets?)|clients?)(?![a-z])", re.I
)
_IMPOSTOR = re.compile(r"(?<![a-z])(false|imp(ost[eo]r)?s?|non.?(mated|targets?))(?![a-z])", re.I)
HISTOGRAM = "pyeer-histogram"
MOST_COUNTED = 3_000_000


def _is_genuine(source: Source) -> bool | None:
    is_genuine, is_impostor = (
        bool(kind.search(source.path.stem)) for kind in (_GENUINE, _IMPOSTOR)
    )
    return None if is_genuine == is_impostor or source.path.is_dir() else is_genuine


def is_shown(source: Source) -> bool:
    """A list with ids and a label says more than its name does."""
    if _is_genuine(source) is None or source.has_scores_alone:
        return _is_genuine(source) is not None
    kinds = list(source.sheet.kinds.values())
    return source.options.needs_scores and (len(kinds) == 2 or "label" not in kinds)


def _column(source: Source) -> str | None:
    """pyeer takes each line's last word, and knows no header. Under one, that may be anything."""
    if source.has_scores_alone:
        return None
    sheet, (_, line) = source.sheet, next(source.sheet.reader.lines(), (0, ""))
    if sheet.reader.header.separator == "," and re.search(r"[^,] -?\d+[.,]\d+\s*$", line):
        return None  # the commas are in ids, or decimal marks
    column, *others = score_columns(source, [] if sheet.has_header else sheet.names[-1:])
    if others:
        raise source.refusal("it has several columns of scores", "Name one with --score.")
    return column


def _one_to_a_line(source: Source) -> tuple[Array, Array]:
    values, lines = read_numbers(source)
    head = source.sheet.reader.head if source.is_text else []
    for text in filter(None, map(str.strip, head)):
        if not (role_named(text) or _GENUINE.search(text) or _IMPOSTOR.search(text)):
            raise FairverifyError(
                f"{source.path}: {quote(text)}, on its first lines, is no number. Correct or "
                "remove it."
            )
    steps = np.diff(lines, prepend=len(head) if head and source.sheet.has_header else 0)
    # With one column, nothing tells a row that lost its number from a blank line.
    if len(gaps := np.flatnonzero(steps > max(steps[1:].min(initial=len(lines)), 1))):
        raise FairverifyError(
            f"{source.path}: line {lines[gaps[0]] - 1} has no number. Remove the line, or write "
            "nan for a comparison that failed."
        )
    return values, lines


def _are_counts(values: Array) -> Array:
    return (values >= 0) & (values % 1 == 0)


def _counted(source: Source, counts: Array, lines: Array) -> Array:
    fix = "If the lines are scores, give --format pyeer."
    if len(odd := lines[~_are_counts(counts)]):
        raise FairverifyError(f"{source.path}: line {odd[0]} is no count. {fix}")
    if not 0 < counts.sum() <= MOST_COUNTED:
        raise FairverifyError(
            f"{source.path} counts {counts.sum():,.0f} pairs, and a histogram may have 1 to "
            f"{MOST_COUNTED:,}. {fix}"
        )
    return np.arange(len(counts)).repeat(counts.astype(int))


def read(source: Source) -> PairList | None:
    if (is_genuine := _is_genuine(source)) is None:
        return None
    options, column = source.options, _column(source)
    if options.score and not column:
        raise source.refusal("it has one score to a line", "Leave out --score.")
    scores, lines = read_numbers(source, column) if column else _one_to_a_line(source)
    how, numbers, rows = column or "each line's number", lines, len(lines)
    if options.format == HISTOGRAM:
        how = "each line of the genuine file; line n of the impostors', from 0, counts the score n"
        if not is_genuine:
            scores = _counted(source, scores, lines)
            lines, numbers = lines[scores], np.arange(len(scores)) + 1
    elif not options.format and not is_genuine and _are_counts(scores).all():
        raise source.refusal(
            "it has whole numbers",
            "Give --format pyeer-histogram if line n, from 0, counts the scores equal to n, or "
            "--format pyeer if each line is a score.",
        )
    unused = [name for name in source.sheet.names if name != column] if column else []
    return PairList(
        in_file(source.path, len(scores)),
        lines,
        nameless(source.path.stem, numbers),
        ReadAs(score=how, label="each file's name", unused=unused),
        label=np.full(len(scores), is_genuine),
        scores={"score": scores.astype(float)} if options.scored else {},
        distances={"score"} if column and names_a_distance(column) else set(),
        has_ids=False,
        extra_rows=rows - len(scores),
    )
