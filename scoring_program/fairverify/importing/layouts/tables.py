"""Which roles the columns of a plain table have, with a row for each pair."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ...labels.namesakes import with_several
from ..column_pairs import Roles, attribute_columns, side_columns
from ..source import Source

_SAMPLES = ("img", "image", "file", "filename", "path", "photo", "sample", "template", "utt")
_ENDS = (("a", "b"), ("left", "right"), ("gallery", "probe"), ("enroll", "test"))
_PEOPLE = ("person", "subject", "subject_id", "identity", "speaker")


def _free(source: Source) -> list[str]:
    """The columns that no option names."""
    sheet, options = source.sheet, source.options
    taken = {*map(sheet.find, options.named)}
    taken |= {column for name in options.attributes for column in attribute_columns(sheet, name)}
    return [name for name in sheet.names if name not in taken]


def _from_header(source: Source, roles: Roles) -> Roles:
    """With the scores that have usual titles, or are titled as its `models`; and the label.

    Where a tool has a title for that, another such column may be the system's decisions.
    """
    sheet, free, models = source.sheet, _free(source), roles.models
    labels = [n for n in free if sheet.named(n) == "label" and sheet.kinds[n] != "text"]
    scores = [n for n in free if sheet.named(n) == "score" or re.fullmatch(models, n, re.I)]
    usual = labels[0] if len(labels) == 1 else None
    label = sheet.titled(roles.label) if roles.label else usual
    return replace(roles, label=label, scores=roles.scores or tuple(scores))


def titles(roles: Roles) -> list[str]:
    names = (*roles.samples, *roles.people, *roles.scores, roles.code or "")
    return [part for name in names for part in name.split("+") if part]


def _overlap(first: Sequence[str], second: Sequence[str]) -> float:
    return len(set(first) & set(second)) / max(len({*first, *second}), 1)


def _has_moved(source: Source, roles: Roles) -> bool:
    """Do the cells show that columns of one kind have changed places, or that one was added?"""
    sheet = source.sheet
    first, second, *others = (sheet.cells(sheet.column(place)) for place in titles(roles))
    if not roles.people:  # scores that are much the same as one side's ids are the other side's
        most = max(_overlap(first, second), 0.5)
        return any(_overlap(other, side) > most for other in others for side in (first, second))
    real, claimed, _ = others  # of bob's probes, which are `first`
    with_two_real, with_two_claimed = (with_several(zip(first, c, strict=True)) for c in others[:2])
    return (
        bool(with_two_real and not with_two_claimed)
        or 2 * len(set(real) & set(claimed)) < min(len(set(real)), len(set(claimed)))
        or "counter" in map(sheet.kinds.get, sheet.names[:-2])  # only a probe is new on each row
    )


def _suits(source: Source, roles: Roles) -> bool:
    """Nothing in the cells or the titles rules these positions out."""
    name = source.sheet.column
    return (
        len(source.sheet.names) == roles.width
        and all(source.may_hold(name(place), None) for place in (*roles.samples, *roles.people))
        and all(source.may_hold(name(place), "score") for place in roles.scores)
        and (not roles.label or source.may_hold(name(roles.label), "label"))
        and (not roles.code or source.sheet.kinds[name(roles.code)] in ("label", "whole"))
        and not _has_moved(source, roles)
    )


def form_of(source: Source, forms: Sequence[Roles]) -> Roles | None:
    for form in forms:
        if form.width and _suits(source, form):
            return form
        if not form.width and all(map(source.sheet.titled, titles(form))):
            return _from_header(source, form)
    return None


def _both_sides(source: Source, stems: tuple[str, ...]) -> tuple[str, ...]:
    named = [ends for stem in stems if (ends := side_columns(source.sheet, stem))]
    return named[0] if len(named) == 1 else ()


def with_ids(source: Source) -> Roles | None:
    ends = (names for names in _ENDS if all(map(source.sheet.titled, names)))
    samples = _both_sides(source, _SAMPLES) or next(ends, ())
    if not samples or (source.options.columns and not source.options.format):
        return None
    people = _both_sides(source, _PEOPLE)
    return _from_header(source, Roles(samples, people=people, is_generic=True))


def without_ids(source: Source) -> Roles | None:
    sheet, options = source.sheet, source.options
    roles = _from_header(source, Roles(is_generic=True))
    index = sheet.names[0] if not sheet.titles[0] else None  # as pandas writes it
    may_be_ids = [name for name in _free(source) if name != index and not sheet.named(name)]
    has_both = (roles.label or options.label) and (roles.scores or options.score)
    return (
        roles if has_both and not options.columns and (options.format or not may_be_ids) else None
    )
