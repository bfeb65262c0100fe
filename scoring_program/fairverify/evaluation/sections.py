"""The sections of what `evaluate` found."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ..labels.thumbnails import thumbnail
from ..metrics.shapes import PerError
from ..report.document import (
    DETAILS,
    FULL,
    HTML,
    PAGE,
    PAPER,
    SCREEN,
    TEXT,
    Blocks,
    Chart,
    Paragraph,
    Section,
    Table,
    Warnings,
    Wording,
    leaves,
    only,
    tight,
)
from ..report.drawing import label, log_ticks
from ..report.finding import Writer
from ..report.formats import share, significant
from ..report.provenance import provenance_section
from ..scoring.local.group_rates import (
    GroupRow,
    decisions_text,
    every_group_text,
    failures_table,
    rates_chart,
    rates_table,
)
from ..scoring.local.recommended import recommended_block, recommended_text
from . import tables
from .change_sections import changes_blocks, changes_in_words
from .checking import Checked
from .choice_sections import Candidate, choice_chart, choice_in_words, choice_table, margins_table
from .points import Point, WrongPair
from .study import StudiedSystem, Study
from .suspect_sections import labels_text, suspects_table, turned_in_words

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Photos: TypeAlias = Mapping[str, Path | None]  # the files to show, by their images' ids

_WRITTEN_CELLS = 10  # groups. With more, a cell has no room for its figure
_HOLDS_FACES = "This page holds photos of people's faces. To leave them out, use --no-photos."
_METHOD = (
    "Every two images make a pair. A false match is a pair of strangers that is accepted, and its "
    "rate is the FMR. A miss, or false non-match, is a pair of one person that is rejected, and "
    "its rate is the FNMR. A group's rates are over the pairs with both images in it.",
    "Systems are chosen by the worst-group FNMR: the threshold is tightened until no group's FMR "
    "is over the target, and the highest group's FNMR is read there. It puts both kinds of error "
    "on one scale, and gives no credit for levelling down. Where luck could give the lead, the "
    "overall FNMR decides.",
    "The recommended threshold is stricter than that, since it must hold on new people. A large "
    "group's margin is counted. A small group's comes from a model of its highest scores, which "
    "cannot foresee look-alikes of a kind that these people do not show.",
    "People, and not pairs, are the sample behind every interval. The finding's intervals and "
    "p-values allow for every comparison that was made. The intervals in the tables of rates hold "
    "one at a time. None says anything of groups that were not labelled.",
)


def _writer(study: Study, system: StudiedSystem) -> Writer:
    return Writer(
        system.gaps,
        system.recommended[0],
        system.points[study.main_point].fmr,
        system.points[study.main_point].fnmr,
        accuracy=system.scores.accuracy,
        provenance=system.embedding,
    )


def _candidates(study: Study) -> dict[str, Candidate]:
    return {
        system.name: Candidate(system.every_group[0], _writer(study, system), system.embedding)
        for system in study.systems
    }


def study_in_words(checked: Checked) -> Wording:
    if checked.is_withheld:
        return turned_in_words(checked)
    if (study := checked.study).changes:
        return changes_in_words(study, _candidates(study))
    if study.choice:
        return choice_in_words(study.choice, _candidates(study))
    return _writer(study, study.systems[0]).wording()


def _group_rows(point: Point) -> list[GroupRow]:
    return [
        GroupRow(g.group, PerError(g.fmr, g.fnmr), PerError(g.fmr_interval, g.fnmr_interval))
        for g in point.groups
    ]


def _rates_chart(study: Study, system: StudiedSystem) -> Chart | None:
    point = system.points[study.main_point]
    overall = PerError(point.fmr, point.fnmr)
    return rates_chart(_group_rows(point), overall, system.gaps) if study.groups else None


def _draw_cross(figure: "Figure", study: Study, system: StudiedSystem) -> None:
    """All the systems share one scale of colours."""
    every = (other.points[study.main_point].cross for other in study.systems)
    rates = [rate for cross in every for row in cross.values() for rate in row.values() if rate]
    least, most = min(rates, default=1e-6) / 1.5, max(rates, default=1e-3) * 1.5
    cross = system.points[study.main_point].cross
    names, axes = list(cross), figure.subplots()
    cells = np.array([[cross[a][b] or np.nan for b in names] for a in names], float)
    mesh = axes.pcolormesh(
        cells, cmap="YlOrBr", norm="log", vmin=least, vmax=most, edgecolors="white", linewidth=0.5
    )
    for row, column in np.ndindex(cells.shape) if len(names) <= _WRITTEN_CELLS else ():
        if (rate := cross[names[row]][names[column]]) is not None:
            colour = "white" if rate > least * (most / least) ** 0.65 else "black"
            look = {"ha": "center", "va": "center", "size": min(9, 52 / len(names))}
            axes.text(column + 0.5, row + 0.5, significant(100 * rate, 2), look, color=colour)
    ticks, size = np.arange(len(names)) + 0.5, min(9, 200 / len(names))
    axes.set_yticks(ticks, [label(name, 24) for name in names], size=size)
    axes.set_xticks(ticks, [label(n, 24) for n in names], rotation=40, ha="right", size=size)
    axes.set(ylim=(len(names), 0), title="Strangers accepted (FMR), in %")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    bar = figure.colorbar(mesh, shrink=0.8)
    log_ticks(bar.ax.yaxis, share, sparse=True)


def _cross_chart(study: Study, system: StudiedSystem, table: Table) -> Chart | None:
    caption = f"{table.caption} Darker is worse, and a white cell has no false match."
    side = min(3.6 + 0.25 * len(study.groups), 9)
    draw = partial(_draw_cross, study=study, system=system)
    return Chart(caption, draw, (side + 1, side), name="cross") if study.groups else None


def _overall_text(point: Point) -> str:
    return (
        f"At the threshold {point.typed_threshold}, {share(point.fmr)} of all pairs "
        f"of strangers are accepted and {share(point.fnmr)} of true matches are rejected."
    ) + decisions_text(point.decisions)


def _opening(study: Study) -> Blocks:
    points = {system.name: system.points[study.main_point] for system in study.systems}
    first, point = study.systems[0], points[study.systems[0].name]
    advised = {s.name: recommended_text(s.recommended[0], s.name) for s in study.systems}
    if study.changes:
        new = (text for name, text in advised.items() if name != study.against)
        return [*changes_blocks(study, study.changes), *new]
    if not study.choice:
        table = rates_table(_group_rows(point), first.gaps)
        worst = every_group_text(first.every_group[0])
        text = only(TEXT, tight(_overall_text(point), table))
        advice = only(TEXT | HTML, recommended_block(first.recommended[0]))
        return [only(HTML, _rates_chart(study, first)), text, advice, only(TEXT, worst)]
    is_deployed = point.target is None
    where = "the threshold that was given" if is_deployed else "that overall FMR"
    deployed = (f"{name}: {_overall_text(at)}" for name, at in points.items() if is_deployed)
    return [
        choice_chart(study.choice, _candidates(study)),
        choice_table(study.choice, _candidates(study), where, "systems"),
        only(TEXT, tight(*deployed)),
        advised[study.choice.best],
    ]


def _photo_pairs(title: str, pairs: Sequence[WrongPair], photos: Photos) -> Section:
    def one(pair: WrongPair) -> Section:
        strip = [thumbnail(name, photos.get(name), name.rpartition("/")[2]) for name in pair.ids]
        people = " and ".join(dict.fromkeys(pair.people))
        return tight(f"{people}: {pair.score:.3g}", Section("", strip, layout="photos"))

    return Section(title, list(map(one, pairs)), layout="columns")


def _worst_errors(system: StudiedSystem, photos: Photos) -> Blocks:
    table, worst = tables.wrong_pairs_table(system), system.worst_pairs
    if not (photos and table.rows):
        return [table]
    accepted = _photo_pairs("Strangers who were accepted", worst.false_matches, photos)
    rejected = _photo_pairs("True matches that were rejected", worst.false_non_matches, photos)
    return [only(TEXT, table), only(PAGE, table.caption, accepted, rejected)]


def _system(study: Study, system: StudiedSystem, photos: Photos, concludes: bool) -> Blocks:
    point, places = system.points[study.main_point], range(len(system.points))
    rates = [tables.point_table(system, place) for place in places]
    cross = tables.cross_table(point)
    errors: Blocks = [
        only(PAGE, _overall_text(point)),
        rates.pop(study.main_point),
        only(PAGE | PAPER if len(study.groups) > 1 else PAPER, _cross_chart(study, system, cross)),
        only(DETAILS | PAPER, cross),
    ]
    first, *stricter = map(recommended_block, system.recommended) if concludes else [""]
    protection: Blocks = [
        only(FULL if len(study.systems) > 1 else PAPER, first),  # or the opening has it
        Section("Other targets", stricter, layout="folded"),
        tables.every_group_table(system),
    ]
    # At every threshold, since one that suits a pair is far too loose for a search.
    searches = [tables.search_table(system, place) for place in places]
    failed = {row.group: row.decisions for row in point.groups} | {"Overall": point.decisions}
    more: Blocks = [
        tables.summaries_table(system),
        tables.scores_table(study, system),
        Section("Other thresholds", rates, layout="folded"),
    ]
    return [
        only(PAGE | PAPER if len(study.systems) > 1 else PAPER, _rates_chart(study, system)),
        Section("Who gets more errors?", errors),
        Section("What would it cost to protect every group?", protection),
        Section("What happens in a search?", searches, layout="columns"),
        Section("Whose faces were not found?", [failures_table(failed, "images")]),
        Section("Which errors are worst?", _worst_errors(system, photos)),
        Section("More figures", more),
    ]


def _systems(study: Study, photos: Photos, concludes: bool) -> Blocks:
    """In a paper, a system's files go by its place, since its name may not suit a file."""
    sections: Blocks = []
    for place, system in enumerate(study.systems, 1):
        blocks, name = _system(study, system, photos, concludes), system.name
        filed = (
            replace(block, name=f"system-{place}-{block.name}", caption=f"{name}. {block.caption}")
            for block in leaves(PAPER, blocks)
            if isinstance(block, Table | Chart) and block.name
        )
        sections.append(only(PAPER, *filed))
        if len(study.systems) > 1:
            heading = only(TEXT, Paragraph(f"== {name} ==", wrap=False))
            wording = _writer(study, system).wording() if concludes else None
            blocks = [Section(name, [tight(heading, wording), *blocks])]
        sections.append(only(DETAILS | PAGE, *blocks))
    return sections


def study_blocks(checked: Checked, photos: Photos) -> Blocks:
    study, concludes = checked.study, not checked.is_withheld
    pairs = study.positive_pairs + study.negative_pairs
    extent = (
        f"All {pairs:,} pairs of {study.images:,} images of {study.people:,} people were counted."
    )
    decisive = [suspect for suspect in checked.suspects if suspect.decisive]
    choice = study.choice if concludes and not study.changes else None
    settings = Paragraph(f"Metric: {study.metric}; seed {study.seed}", "small")
    return [
        only(PAGE, Paragraph(_HOLDS_FACES, "small") if photos else None),
        study_in_words(checked),
        *(
            _opening(study)
            if concludes
            else [only(SCREEN | HTML, suspects_table(decisive, 8, "decisive"))]
        ),
        labels_text(checked),
        Warnings(study.warnings),
        only(SCREEN, f"{extent} --details gives the rest."),
        only(
            FULL,
            margins_table(choice, "choice") if choice else None,
            *_systems(study, photos, concludes),
            Section("Suspect labels", [suspects_table(checked.suspects, 100)], layout="folded"),
            Section("Who was tested?", [tight(extent, tables.groups_table(study))]),
            provenance_section({system.name: system.embedding for system in study.systems}),
            Section("Method", [*_METHOD, settings], PAGE),
        ),
    ]
