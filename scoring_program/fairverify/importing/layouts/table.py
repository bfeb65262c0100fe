"""Any table whose header says what its columns hold, in the names that are in common use."""

from collections.abc import Iterable
from dataclasses import replace

from ..roles import Roles, attribute_columns, side_columns
from ..sheet import Sheet
from ..source import Fit, Source
from .tabular import by_roles

_SAMPLES = ("img", "image", "file", "filename", "path", "photo", "sample", "template", "utt")
_ENDS = (("a", "b"), ("left", "right"), ("gallery", "probe"), ("enroll", "test"))
_PEOPLE = ("person", "subject", "subject_id", "identity", "speaker")


def _both_sides(sheet: Sheet, stems: Iterable[str]) -> tuple[str, ...]:
    found = [own for stem in stems if (own := side_columns(sheet, stem))]
    return found[0] if len(found) == 1 else ()


def _named(source: Source) -> tuple[Roles, list[str]] | None:
    """The roles that the header gives, and the columns that are left."""
    if not source.is_text or not (sheet := source.sheet).has_header:
        return None
    hints = source.hints
    taken = {*map(sheet.find, hints.named)}
    taken |= {own for name in hints.attributes for own in attribute_columns(sheet, name)}
    free = [name for name in sheet.names if name not in taken]
    labels = [n for n in free if sheet.named(n) == "label" and sheet.kinds[n] != "text"]
    scores = tuple(name for name in free if sheet.named(name) == "score")
    # One column of numbers with no title is pandas' index. Two may be ids.
    untitled = [name for name in free if not sheet.has_title(name) and sheet.kinds[name] == "whole"]
    others = [
        name
        for name in free
        if name not in labels and sheet.named(name) in (None, "label")
        if [name] != untitled and sheet.kinds[name] != "counter"
    ]
    if len(labels) > 1 and not hints.label:
        return None
    label, code = labels[0] if labels else None, sheet.titled("returnCode")
    return Roles((), label, scores, code=code, is_generic=True), others


def _with_ids(source: Source) -> Roles | None:
    if not (found := _named(source)):
        return None
    (roles, others), sheet = found, source.sheet
    is_told = roles.label or roles.scores or source.hints.label or source.hints.scores
    titled = (tuple(filter(None, map(sheet.titled, own))) for own in _ENDS)
    if samples := _both_sides(sheet, _SAMPLES) or next(
        (own for own in titled if len(own) == 2), ()
    ):
        # A column that is left may be the label or the score, under a name that is not known.
        kinds = {sheet.kinds[name] for name in others if name not in samples}
        lacks_label = "label" in kinds and not (roles.label or source.hints.label)
        lacks_score = kinds & {"decimal", "whole"} and not (roles.scores or source.hints.scores)
        if len(sheet.names) <= 4 and (lacks_label or (lacks_score and source.hints.needs_scores)):
            return None
        return replace(roles, samples=samples, people=_both_sides(sheet, _PEOPLE))
    is_ids = len(others) == 2 and all(sheet.kinds[name] in ("text", "whole") for name in others)
    return replace(roles, samples=tuple(others)) if is_told and is_ids else None


def _without_ids(source: Source) -> Roles | None:
    if not source.is_text:
        return None
    sheet, hints = source.sheet, source.hints
    if not sheet.has_header:
        place = {kind: str(n) for n, kind in enumerate(sheet.kinds.values(), 1)}
        is_two = len(sheet.names) == 2 and set(place) == {"decimal", "label"}
        return Roles((), place["label"], (place["decimal"],), width=2) if is_two else None
    if not (found := _named(source)):
        return None
    roles, others = found
    has_both = (roles.label or hints.label) and (roles.scores or hints.scores)
    return roles if has_both and (hints.format or not others) else None


LAYOUT = by_roles(
    "table",
    "table",
    "a header that names two samples, and the label or the score",
    _with_ids,
    Fit.NAMED,
)
SCORES = by_roles("scores", "scores", "a label and a score, with no ids", _without_ids, Fit.NAMED)
