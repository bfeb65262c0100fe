"""What `evaluate` found, as a page and as files for a paper."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..labels.thumbnails import thumbnail
from ..metrics.shapes import PerError
from ..report.group_rates import every_group_text
from ..report.latex import Drawing, write_paper
from ..report.markup import Html, fragment, grid, join, page, tag, warning_notes
from ..report.opening import finding_box, picture, rates_drawing
from ..report.provenance import provenance_section
from . import tables as tables
from .choice_sections import choice_drawing, margins_table
from .results import StudiedSystem, Study, WrongPair
from .rows import study_rows
from .sections import (
    candidates,
    extent,
    group_rows,
    overall_text,
    study_in_words,
    systems_table,
    writer,
)

HOLDS_FACES = "This page holds photos of people's faces. To leave them out, use --no-photos."
_FEW_GROUPS = 5  # a heat map of more takes the page's width
_METHOD = (
    "Every two images make a pair. A false match is a pair of strangers that is accepted, and its "
    "rate is the FMR. A miss, or false non-match, is a pair of one person that is rejected, and "
    "its rate is the FNMR. A group's rates are over the pairs with both images in it.",
    "Systems are chosen by the worst-group FNMR: the threshold is tightened until no group's FMR "
    "is over the target, and the highest group's FNMR is read there. It puts both kinds of error "
    "on one scale, and gives no credit for levelling down.",
    "People, and not pairs, are the sample behind every interval. The finding's intervals and "
    "p-values allow for every comparison that was made. Those in the tables of rates hold one at "
    "a time. None allows for wrong labels, or says anything of groups that were not labelled.",
)


def _rates_drawing(study: Study, system: StudiedSystem) -> Drawing:
    point = system.points[study.main_point]
    return rates_drawing(group_rows(point), PerError(point.fmr, point.fnmr), system.gaps)


def _cross_drawing(study: Study, system: StudiedSystem) -> Drawing:
    from .figures import draw_cross

    every = (own.points[study.main_point].cross for own in study.systems)
    rates = [rate for cross in every for row in cross.values() for rate in row.values() if rate]
    limits = min(rates, default=1e-6) / 1.5, max(rates, default=1e-3) * 1.5
    point = system.points[study.main_point]
    caption = (
        f"The FMR between each two groups, at {tables.where(study, point)}. Darker is worse, and "
        "a white cell has no false match."
    )
    side = min(3.6 + 0.25 * len(study.groups), 9)
    return Drawing(caption, partial(draw_cross, cross=point.cross, limits=limits), (side + 1, side))


def _photo_pairs(title: str, pairs: Sequence[WrongPair], photos: Mapping[str, Path]) -> Html:
    def one(pair: WrongPair) -> Html:
        strip = (thumbnail(name, photos.get(name), name.rpartition("/")[2]) for name in pair.ids)
        people = " and ".join(dict.fromkeys(pair.people))
        return join([tag("p", f"{people}: {pair.score:.3g}"), tag("div", *strip, cls="photos")])

    return join([tag("h3", title), grid(map(one, pairs))]) if pairs else Html()


def _worst_errors(system: StudiedSystem, photos: Mapping[str, Path]) -> Html:
    table, worst = tables.wrong_pairs_table(system), system.worst_pairs
    if not (photos and table.rows):
        return table.captioned_html()
    return join(
        [
            tag("p", table.caption),
            _photo_pairs("Strangers who were accepted", worst.false_matches, photos),
            _photo_pairs("True matches that were rejected", worst.false_non_matches, photos),
        ]
    )


def _system(study: Study, system: StudiedSystem, photos: Mapping[str, Path]) -> Html:
    point, parts = system.points[study.main_point], list[str]()
    if study.choice:
        parts += [tag("h2", system.name), finding_box(writer(study, system).wording())]
        parts += [picture(_rates_drawing(study, system), "wide")] if study.groups else []
    rates = tables.point_table(study, point).captioned_html()
    others = [tables.point_table(study, own) for own in system.points if own is not point]
    searches = zip(system.points, system.identification, strict=True)
    others += [tables.search_table(study, *own) for own in searches]
    folded = tag("summary", "Other thresholds, and the searches' intervals")
    size = "wide" if len(study.groups) > _FEW_GROUPS else ""
    cross = picture(_cross_drawing(study, system), size) if len(study.groups) > 1 else ""
    sections: dict[str, list[str]] = {
        "Who gets more errors?": [tag("p", overall_text(study, point)), rates, cross],
        "What would it cost to protect every group?": [
            tag("p", every_group_text(system.every_group[0], study.is_distance)),
            tables.every_group_table(study, system).captioned_html(),
        ],
        "What happens in a search?": [tables.searches_table(system).captioned_html()],
        "Whose faces were not found?": [tables.failures_table(system).captioned_html()],
        "Which errors are worst?": [_worst_errors(system, photos)],
        "More figures": [
            tables.summaries_table(system).captioned_html(),
            tables.scores_table(study, system).captioned_html(),
            tag("details", folded, *(own.captioned_html() for own in others)),
        ],
    }
    for title, own in sections.items():
        if any(own):
            parts += [tag("h3" if study.choice else "h2", title), *own]
    return join(parts)


def _opening_drawing(study: Study) -> Drawing | None:
    if study.choice:
        return choice_drawing(study.choice, candidates(study))
    return _rates_drawing(study, study.systems[0]) if study.groups else None


def _opening(study: Study) -> Html:
    drawing = _opening_drawing(study)
    parts = [finding_box(study_in_words(study)), picture(drawing, "wide") if drawing else ""]
    if study.choice:
        parts.append(systems_table(study, study.choice).captioned_html())
    return join([*parts, warning_notes(study.warnings)])


def study_page(study: Study, photos: Mapping[str, Path]) -> str:
    """`photos` has the files to show, by their images' ids."""
    return page(
        "Which system to choose" if study.choice else f"Errors by group: {study.systems[0].name}",
        tag("p", HOLDS_FACES, cls="small") if photos else "",
        _opening(study),
        margins_table(study.choice).captioned_html() if study.choice else "",
        *(_system(study, system, photos) for system in study.systems),
        tag("h2", "Who was tested?"),
        tag("p", extent(study)),
        tables.groups_table(study).captioned_html(),
        provenance_section({own.name: own.embedding for own in study.systems}),
        tag("h2", "Method"),
        *(tag("p", text) for text in _METHOD),
        tag("p", f"Metric: {study.metric}; seed {study.seed}", cls="small"),
    )


def study_in_notebook(study: Study) -> str:
    return fragment(_opening(study))


def write_study_paper(study: Study, folder: Path) -> None:
    """A system's files go by its place, since its name may not suit a file."""
    named, drawings = {"groups": tables.groups_table(study)}, {}
    if study.choice:
        own = candidates(study)
        named = {
            "systems": systems_table(study, study.choice),
            "choice": margins_table(study.choice),
        } | named
        drawings["choice"] = choice_drawing(study.choice, own)
    for place, system in enumerate(study.systems, 1):
        for name, table in tables.system_tables(study, system).items():
            named[f"system-{place}-{name}"] = replace(
                table, caption=f"{system.name}. {table.caption}"
            )
        for name, draw in (
            (("rates", _rates_drawing), ("cross", _cross_drawing)) if study.groups else ()
        ):
            drawing = draw(study, system)
            drawings[f"system-{place}-{name}"] = drawing._replace(
                caption=f"{system.name}. {drawing.caption}"
            )
    write_paper(folder, named, study_rows(study), drawings, study.warnings)
