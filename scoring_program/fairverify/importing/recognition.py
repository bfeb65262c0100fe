"""Which layout a list has. One is chosen only on evidence, and only if no other has as much."""

from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from ..errors import FairverifyError
from .cells import Role
from .column_pairs import read_columns
from .layouts import LAYOUTS, pyeer
from .pair_list import PairList
from .roles import Roles
from .source import Fit, Hints, Layout, Source

_HEADERS = [names for layout in LAYOUTS.values() for names in layout.headers]
_AS_GIVEN = Layout(
    "", "as given", "", lambda _: Fit.NO, lambda own: read_columns(own, Roles((), scores=()))
)


def _by_columns(source: Source) -> str:
    """With the columns that the header names filled in."""
    names = source.sheet.names if source.is_text else []

    def named(role: Role) -> str:
        found = [name for name in names if source.sheet.named(name) == role]
        return source.sheet.option(found[0]) if len(found) == 1 else role.upper()

    form, label = ",".join(["A,B", *[named("score")] * source.hints.needs_scores]), named("label")
    form = f"{form} or {form},LABEL" if label == "LABEL" else f"{form},{label}"
    return (
        f"give --columns {form}, where A and B are the two samples' columns, by name or by number"
    )


def _refuse(source: Source, problem: str, fix: str) -> NoReturn:
    raise FairverifyError(f"{source.path}: {problem}. {fix} {source.preview()}".strip())


def _could_fit(source: Source) -> list[Layout]:
    """Were the user to name them."""
    return [own for own in LAYOUTS.values() if own.fits(source.asked_as(own.name))]


def _refuse_unknown(source: Source) -> NoReturn:
    if could := _could_fit(source):
        options = "; ".join(f"--format {own.name} if it has {own.requires}" for own in could)
        _refuse(source, "too little shows its layout", f"Give {options}. Or {_by_columns(source)}.")
    if pyeer.has_scores_alone(source):
        fix = (
            "If they are of one kind, put genuine or impostor in the file's name. If they follow a "
            "list of pairs, give that, and this with --scores."
        )
        _refuse(source, "it holds scores alone", fix)
    no_ids = "If it has no ids, give --format scores --score SCORE --label-column LABEL. "
    fix = (
        f"If it has a row for each pair, {_by_columns(source)}. "
        f"{no_ids * source.hints.needs_scores}Otherwise, write it again with a row for each pair "
        "and a column for each sample."
    )
    _refuse(source, "it fits no known layout", fix)


def _choose(source: Source) -> Layout:
    hints = source.hints
    if hints.format:
        layout = LAYOUTS[hints.format]
        if hints.named and not layout.has_columns:
            raise FairverifyError(
                f"The layout {layout.name} has no columns to name. Leave them out."
            )
        return layout
    is_told = bool(hints.samples) and source.is_text
    fits = {
        own.name: own.fits(source) for own in LAYOUTS.values() if own.has_columns or not is_told
    }
    if fits["rfw"]:  # its lists are LFW's, under names that give the race
        fits.pop("lfw", None)
    best = max(fits.values())
    if is_told and best < Fit.PROVEN:
        return _AS_GIVEN
    rivals = [
        LAYOUTS[name] for name, fit in fits.items() if fit and (fit == best or best == Fit.SHAPE)
    ]
    if len(rivals) != 1 or best == Fit.COULD:
        _refuse_unknown(source)
    return rivals[0]


def read_list(path: Path, hints: Hints) -> PairList:
    source = Source(path, hints, _HEADERS)
    layout = _choose(source)
    if (pairs := layout.read(source)) is None:
        fix = f"That has {layout.requires}. Leave out --format, and perhaps {_by_columns(source)}."
        _refuse(source, f"it does not have the layout {layout.name}", fix)
    if hints.needs_scores and not pairs.scores:
        has_header = source.is_text and pairs.read_as.header
        problem = (
            "its header names no score" if has_header else f"it has no scores, as {layout.name}"
        )
        fix = "Give their file with --scores, or use `fairverify import pairs`."
        fix = (
            f"Name their column with --score. Or {fix[0].lower()}{fix[1:]}"
            if pairs.read_as.unused
            else fix
        )
        _refuse(source, problem, fix)
    read_as = replace(pairs.read_as, format=layout.name or None)
    return replace(pairs, layout=pairs.layout or layout.title, read_as=read_as)
