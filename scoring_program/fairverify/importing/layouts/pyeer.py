"""pyeer's files: the genuine scores in one, and the impostors' in another, perhaps as counts."""

import re
from dataclasses import replace
from itertools import islice

import numpy as np

from ...errors import FairverifyError, quote
from ...metrics.arrays import Array
from ..cells import is_number_or_nan, role_named
from ..pair_list import PairList, nameless
from ..results import ReadAs
from ..roles import holds
from ..source import NPY, Fit, Layout, Source, read_numbers, read_scores

_GENUINE = re.compile(
    r"(?<![a-z])(true|gen(uine)?s?|(?<!non.)(mated|targets?)|clients?)(?![a-z])", re.I
)
_IMPOSTOR = re.compile(r"(?<![a-z])(false|imp(ost[eo]r)?s?|non.?(mated|targets?))(?![a-z])", re.I)
MOST_COUNTED = 3_000_000
_SMOOTH = 0.7  # the correlation of each line with the next, which scores in no order lack


def _is_genuine(source: Source) -> bool | None:
    is_genuine = bool(_GENUINE.search(source.path.stem))
    return None if is_genuine == bool(_IMPOSTOR.search(source.path.stem)) else is_genuine


def has_scores_alone(source: Source) -> bool:
    if not source.is_text:
        return source.start.startswith(NPY)
    lines = [line.strip(' \t\n",;') for _, line in islice(source.sheet.reader.lines(), 200)]
    return 2 * sum(map(is_number_or_nan, lines)) > sum(map(bool, lines))


def _numbers(source: Source) -> tuple[Array, Array]:
    if not has_scores_alone(source):  # pyeer takes the last column
        last = source.sheet.names[-1]
        if not holds(source, last, "score"):
            raise FairverifyError(
                f"{source.path}: its last column must be the scores. {source.preview()}"
            )
        table = source.sheet.read([last], [last])
        return read_scores(table, last, source.hints.failed), table.lines
    values, lines = read_numbers(source)
    above = (
        [line.strip() for line in source.sheet.reader.head if line.strip()]
        if source.is_text
        else []
    )
    if odd := [
        own
        for own in above
        if not (role_named(own) or _GENUINE.search(own) or _IMPOSTOR.search(own))
    ]:
        raise FairverifyError(
            f"{source.path}: {quote(odd[0])}, on its first lines, is no number. Correct or remove "
            "it."
        )
    top = len(source.sheet.reader.head) * source.sheet.has_header if source.is_text else 0
    steps = np.diff(lines, prepend=top)
    # With one column, nothing tells a row that lost its number from a blank line.
    if len(gaps := np.flatnonzero(steps > max(steps[1:].min(initial=len(lines)), 1))):
        raise FairverifyError(
            f"{source.path}: line {lines[gaps[0]] - 1} has no number. Remove the line, or write "
            "nan for a comparison that failed."
        )
    return values, lines


def _pairs(source: Source, scores: Array, lines: Array, numbers: Array, how: str) -> PairList:
    return PairList(
        PairList.in_file(source.path, len(scores)),
        lines,
        nameless(source.path.stem, numbers),
        ReadAs(score=how, label="each file's name"),
        np.full(len(scores), _is_genuine(source)),
        scores={"score": scores} if source.hints.scores != () else {},
        has_ids=False,
    )


def _are_counts(values: Array) -> bool:
    return bool(((values >= 0) & (values % 1 == 0)).all())


def _is_smooth(values: Array) -> bool:
    steps, heights = np.diff(values), np.log1p(values)
    if (
        (steps >= 0).all() or (steps <= 0).all() or len(set(values[1:-1])) < 3
    ):  # sorted scores are too
        return False
    return bool(np.corrcoef(heights[1:], heights[:-1])[0, 1] > _SMOOTH)


def _read(source: Source) -> PairList | None:
    if _is_genuine(source) is None or source.path.is_dir():
        return None
    scores, lines = _numbers(source)
    pairs = _pairs(source, scores, lines, lines, "each line's number")
    if not source.hints.format and not _is_genuine(source) and _are_counts(scores):
        text = (
            "give --format pyeer-histogram if line n, from 0, counts the scores equal to n, or "
            "--format pyeer if each line is a score."
        )
        if _is_smooth(scores):
            raise FairverifyError(
                f"{source.path} looks like a histogram, so {text} {source.preview()}"
            )
        pairs.warnings.append(
            f"{source.path} has whole numbers, which were read as scores. To be sure, {text}"
        )
    return pairs


def _read_histogram(source: Source) -> PairList | None:
    """As in pyeer, only the impostors' file is one."""
    if _is_genuine(source) is None or source.path.is_dir():
        return None
    counts, lines = _numbers(source)
    how = "each line of the genuine file; line n of the impostors', from 0, counts the score n"
    if _is_genuine(source):
        return _pairs(source, counts, lines, lines, how)
    if odd := [line for line, own in zip(lines, counts, strict=True) if not _are_counts(own)]:
        raise FairverifyError(
            f"{source.path}: line {odd[0]} is no count. If the lines are scores, give --format "
            "pyeer."
        )
    if not 0 < counts.sum() <= MOST_COUNTED:
        raise FairverifyError(
            f"{source.path} counts {counts.sum():,.0f} pairs, and a histogram may have 1 to "
            f"{MOST_COUNTED:,}. If the lines are scores, give --format pyeer."
        )
    scores = np.arange(len(counts)).repeat(counts.astype(int))
    pairs = _pairs(source, scores.astype(float), lines[scores], np.arange(len(scores)) + 1, how)
    return replace(pairs, rows=len(counts))


_NAMES = "with genuine or impostor in each file's name"
LAYOUT = Layout(
    "pyeer",
    "pyeer",
    f"one score to a line, {_NAMES}",
    lambda source: (
        Fit.PROVEN if _is_genuine(source) is not None and has_scores_alone(source) else Fit.NO
    ),
    _read,
)
HISTOGRAM = Layout(
    "pyeer-histogram",
    "pyeer-histogram",
    f"genuine scores, and a count for each impostor score from 0, {_NAMES}",
    lambda _: Fit.NO,
    _read_histogram,
)
