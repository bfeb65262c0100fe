"""Which layout a list has.

The evidence is the user's options, a header, a file's name, or labels that agree with the people.
The look of the cells is none: a system's decisions look like labels, and folds like scores. It only
rules a layout out, and chooses the options that a refusal offers.
"""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..errors import FairverifyError
from .column_pairs import Roles, read_columns
from .layouts import HEADERS, LAYOUTS, Layout
from .pair_list import PairList
from .source import ListOptions, Source

_AS_GIVEN = Layout("", "", by_header=lambda _: Roles(title="as given"))
_IS_TRUTH = "is the truth, and not the system's own decision"


def _format_options(source: Source) -> Iterator[str]:
    offered = []
    for layout in LAYOUTS.values():
        roles = layout.roles(source)
        has_enough = roles and (roles.scores or not source.options.needs_scores)
        if (has_enough and roles not in offered) or layout.could_be(source):
            offered.append(roles)
            yield f"--format {layout.name} if it has {layout.requires}"


def _column_options(source: Source) -> Iterator[str]:
    sheet, options = source.sheet, source.options
    free = [name for name in sheet.names if name not in map(sheet.find, options.named)]
    scores = [name for name in reversed(free) if source.may_hold(name, "score")]
    scores.sort(key=lambda name: (not sheet.named(name), sheet.kinds[name] != "decimal"))
    score = scores[:1] if options.needs_scores and not options.score else []
    ids = [name for name in free if name not in score and source.may_hold(name, None)]
    ids.sort(key=lambda name: (sheet.kinds[name] == "counter", -len(set(sheet.cells(name)))))
    labels = [name for name in free if source.may_hold(name, "label") and not options.label]
    if len(ids) >= 2:
        given = "--columns " + ",".join(map(source.option, sorted(ids[:2], key=free.index) + score))
        yield f"{given} if those are the two samples{' and the score' * len(score)}"
    elif score:
        given = f"--score {source.option(score[0])}"
        file = shlex.quote(str(source.path))
        yield f"--scores {file} {given} if it follows a list of pairs, which you give in its place"
        given = f"--format scores {given}"
    else:
        return
    for name in labels:
        yield f"{given} --label-column {source.option(name)} if {name} {_IS_TRUTH}"


def _unknown(source: Source, problem: str) -> FairverifyError:
    if source.has_scores_alone:
        fix = (
            "If they are of one kind, put genuine or impostor in the file's name. If they follow a "
            "list of pairs, give that, and this with --scores."
        )
        return source.refusal("it holds scores alone", fix)
    offers = "".join(f"\n  {way}" for way in (*_format_options(source), *_column_options(source)))
    fix = f"Give the options that are true of it, or other columns in the same way:{offers}\n"
    rewrite = "Write it again with a row for each pair and a column for each sample."
    return source.refusal(problem, fix if offers else rewrite)


def _shown(source: Source) -> Layout | None:
    """By an option, a header or a file's name."""
    options = source.options
    if options.format:
        return LAYOUTS[options.format]
    for layout in LAYOUTS.values():
        if (roles := layout.roles(source)) and not roles.width:
            return layout
    if options.columns and source.is_text:
        return _AS_GIVEN
    return next((layout for layout in LAYOUTS.values() if layout.is_shown(source)), None)


def _unshown(source: Source) -> Layout | None:
    """Two ids alone, or with a label, which the people can confirm. No score is ever confirmed."""
    wants_score = source.options.scored and not source.options.score
    for layout in LAYOUTS.values():
        roles = layout.roles(source)
        if roles and (roles.label or not roles.scores) and not (roles.scores and wants_score):
            return layout
    return None


def _read(source: Source, layout: Layout) -> PairList:
    roles, options = layout.roles(source), source.options
    if (pairs := read_columns(source, roles) if roles else layout.read(source)) is None:
        problem = f"it does not have the layout {layout.name}, which has {layout.requires}"
        if source.is_text:
            raise _unknown(source, problem)
        raise source.refusal(problem, "Leave out --format.")
    if not roles and (options.columns or options.people or options.label_column):
        raise FairverifyError(f"The layout {layout.name} has no columns to name. Leave them out.")
    how = replace(pairs.read_as, format=layout.name or None)
    return replace(pairs, layout=pairs.layout or layout.title, read_as=how)


def read_labelled(path: Path) -> PairList | None:
    """The user says that it has labels, so no people need confirm them."""
    source = Source(path, ListOptions(), HEADERS)
    layout = _shown(source) or _unshown(source)
    return _read(source, layout) if layout else None


def read_list(path: Path, options: ListOptions) -> PairList:
    source = Source(path, options, HEADERS)
    shown = _shown(source)
    if not (layout := shown or _unshown(source)):
        raise _unknown(source, "no header or file name shows its layout")
    pairs = _read(source, layout)
    unused = pairs.read_as.unused
    if (options.needs_scores or options.score) and not pairs.scores:
        fix = "Give their file with --scores, or use `fairverify import pairs`."
        if columns := source.score_options(unused):
            fix = f"Name their column with {columns}."
        raise source.refusal("it names no score", fix)
    if not shown and pairs.label is not None:
        problem = "no header, file name or people who agree with its labels show its layout"
        return replace(pairs, if_no_people=_unknown(source, problem))
    if pairs.label is None and (flags := [n for n in unused if source.may_hold(n, "label")]):
        fix = f"Give --label-column {source.option(flags[0])} if {flags[0]} {_IS_TRUTH}. If not, "
        fix += "say where the people are, with --people, --person-depth or --samples."
        return replace(pairs, if_no_people=source.refusal("it names no label", fix))
    return pairs
