"""Several systems side by side: as text, as a page, and as files for a paper."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ..io.terminal import wrapped
from ..metrics.rates import Curve
from ..metrics.scores import Measurement
from ..metrics.shapes import BIAS_OF
from ..report.finding import Wording
from ..report.formats import TITLES
from ..report.latex import Drawing, write_paper
from ..report.markup import Html, grid, page, tag, warning_notes
from ..report.opening import finding_box, picture
from ..report.provenance import provenance_section
from ..scoring.sections import in_words, writer_for
from .choice_sections import choice_drawing, choice_in_words
from .comparison_results import SideBySide
from .comparison_tables import candidates, csv_files, tables


def comparison_in_words(found: SideBySide) -> Wording | None:
    """None: no group has pairs enough for a choice."""
    if not (choice := found.choice):
        return None
    best = next(own.assessment for own in found.systems if own.name == choice.best)
    return choice_in_words(choice, candidates(found), writer_for(best))


def _findings(found: SideBySide) -> dict[str, Wording]:
    return {own.name: words for own in found.systems if (words := in_words(own.assessment))}


def summarize_comparison(found: SideBySide, details: bool = True) -> str:
    """Without `details`, a choice and its table take one screen."""
    words, named = comparison_in_words(found), tables(found)
    parts = [wrapped(str(words))] if words else []
    if words and not details:
        parts += [named[name].captioned() for name in ("choice", "systems")]
        return "\n\n".join([*parts, f"--details gives the rest. Signature: {found.signature}"])
    parts += [table.captioned() for table in named.values()]
    parts += [wrapped(f"{name}: {own}") for name, own in _findings(found).items()]
    if found.head_to_head:
        a, b = found.systems
        parts.append(f"A: {a.name}\nB: {b.name}\n{wrapped(found.head_to_head.verdict)}")
    return "\n\n".join([*parts, f"Signature: {found.signature}"])


def _drawings(found: SideBySide, measured: Mapping[str, Measurement]) -> dict[str, Drawing]:
    from ..scoring.figures import Marker, draw_det, draw_trade_off

    placed = {name: own.placements for name, own in measured.items()}
    curves = {name: Curve.of(own.positives, own.negatives) for name, own in placed.items()}
    negatives = next(iter(placed.values())).opponents(True)
    caption = "Each curve runs through all thresholds. Nearer the lower left is better."
    drawings = {"det": Drawing(caption, partial(draw_det, curves=curves, negatives=negatives))}
    if not found.systems[0].assessment.has_groups:
        return drawings
    markers = []
    for system in found.systems:
        tests = system.assessment.uncertainty
        intervals = tests.intervals if tests else None
        markers.append(Marker(system.name, measured[system.name].scores, intervals))
    bars = " The bars are 95% intervals." if markers[0].intervals else ""
    for key in BIAS_OF.values():
        caption = f"{TITLES[key]} against accuracy. Nearer the lower left is better.{bars}"
        drawings[key] = Drawing(caption, partial(draw_trade_off, systems=markers, key=key))
    return drawings


def comparison_page(
    found: SideBySide,
    measured: Mapping[str, Measurement],
    title: str = "Systems compared",
    lead: Wording | None = None,
    *more: Html,
) -> str:
    """A `lead` takes the place of the choice, and `more` follows the first picture."""
    pictures = map(picture, _drawings(found, measured).values())
    lines = [tag("p", tag("strong", f"{n}: "), str(own)) for n, own in _findings(found).items()]
    first, *others = (own.captioned_html() for own in tables(found).values())
    return page(
        title,
        finding_box(lead or comparison_in_words(found)),
        picture(choice_drawing(found.choice, candidates(found)), "wide") if found.choice else "",
        *more,
        first,
        warning_notes(found.warnings),
        *lines,
        grid(pictures),
        *others,
        provenance_section({own.name: own.assessment.embedding for own in found.systems}),
        tag("p", f"Signature: {found.signature}", cls="small"),
    )


def write_comparison_paper(
    found: SideBySide, measured: Mapping[str, Measurement], folder: Path
) -> None:
    drawings = _drawings(found, measured)
    if found.choice:
        drawings = {"choice": choice_drawing(found.choice, candidates(found))} | drawings
    write_paper(folder, tables(found), csv_files(found), drawings, found.warnings)
