"""Several systems side by side: as text, as a page, and as files for a paper."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ..kit.terminal import wrapped
from ..metric.rates import Curve
from ..metric.scores import Measurement
from ..results.common import BIAS_OF
from ..results.comparison import SideBySide, System
from .comparison_tables import csv_files, tables
from .finding import in_words
from .formats import TITLES
from .latex import Drawing, write_paper
from .markup import grid, join, page, tag, warning_notes


def _headline(system: System) -> str:
    """Where no gap was shown, the detail says what that is worth."""
    worded = map(in_words, system.assessment.findings)
    return " ".join(own.headline if own.gap else f"{own.headline} {own.detail}" for own in worded)


def _headlines(found: SideBySide) -> dict[str, str]:
    return {
        system.name: _headline(system) for system in found.systems if system.assessment.findings
    }


def summarize_comparison(found: SideBySide) -> str:
    parts = [f"{wrapped(table.caption)}\n{table.text()}" for table in tables(found).values()]
    parts += [wrapped(f"{name}: {text}") for name, text in _headlines(found).items()]
    if found.head_to_head:
        a, b = found.systems
        parts.append(f"A: {a.name}\nB: {b.name}\n{found.head_to_head.verdict}")
    return "\n\n".join([*parts, f"Signature: {found.signature}"])


def _drawings(found: SideBySide, measured: Mapping[str, Measurement]) -> dict[str, Drawing]:
    from .figures import Marker, draw_det, draw_trade_off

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
    lead: str = "",
) -> str:
    from .drawing import as_image, canvas

    pictures = []
    for caption, draw in _drawings(found, measured).values():
        with canvas(4.4, 4.4) as figure:
            draw(figure)
            pictures.append(as_image(figure, caption, caption))
    lines = [tag("p", tag("strong", f"{name}: "), text) for name, text in _headlines(found).items()]
    first, *others = (join([tag("p", own.caption), own.html()]) for own in tables(found).values())
    return page(
        title,
        tag("p", lead) if lead else "",
        tag("div", *lines, cls="finding") if lines else "",
        warning_notes(found.warnings),
        first,
        grid(pictures),
        *others,
        tag("p", f"Signature: {found.signature}", cls="small"),
    )


def write_comparison_paper(
    found: SideBySide, measured: Mapping[str, Measurement], folder: Path
) -> None:
    write_paper(folder, tables(found), csv_files(found), _drawings(found, measured), found.warnings)
