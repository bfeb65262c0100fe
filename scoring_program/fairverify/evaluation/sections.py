"""What `evaluate` found, as text: one screen, and the details."""

from ..io.terminal import wrapped
from ..report.finding import Wording, Writer
from ..report.formats import share
from ..report.group_rates import GroupRow, every_group_text, rates_table
from ..report.opening import shown_groups
from ..report.table import Table
from ..stats.choice import Choice
from . import tables as tables
from .choice_sections import Candidate, choice_in_words, choice_table, margins_table
from .results import Point, StudiedSystem, Study


def writer(study: Study, system: StudiedSystem) -> Writer:
    fnmr = system.points[study.main_point].fnmr
    return Writer(
        system.gaps,
        system.every_group[0],
        fnmr,
        study.is_distance,
        accuracy=system.scores.accuracy,
        origin=system.embedding,
    )


def candidates(study: Study) -> list[Candidate]:
    return [
        Candidate(own.name, own.every_group[0], own.gaps, own.embedding) for own in study.systems
    ]


def systems_table(study: Study, choice: Choice) -> Table:
    is_deployed = study.systems[0].points[study.main_point].target is None
    where = "the threshold that was given" if is_deployed else "that overall FMR"
    return choice_table(choice, candidates(study), where)


def study_in_words(study: Study) -> Wording:
    if not (choice := study.choice):
        return writer(study, study.systems[0]).wording()
    best = next(own for own in study.systems if own.name == choice.best)
    return choice_in_words(choice, candidates(study), writer(study, best))


def group_rows(point: Point) -> list[GroupRow]:
    return [GroupRow(own.group, own.rates, own.intervals) for own in point.groups]


def extent(study: Study) -> str:
    pairs = study.positive_pairs + study.negative_pairs
    return (
        f"All {pairs:,} pairs of {study.images:,} images of {study.people:,} people were counted."
    )


def overall_text(study: Study, point: Point) -> str:
    return (
        f"At the threshold {tables.threshold_of(study, point)}, {share(point.fmr)} of all pairs "
        f"of strangers are accepted and {share(point.fnmr)} of true matches are rejected."
    )


def _screen(study: Study) -> list[str]:
    if study.choice:
        deployed = [
            wrapped(f"{own.name}: {overall_text(study, point)}")
            for own in study.systems
            if (point := own.points[study.main_point]).target is None
        ]
        return [
            systems_table(study, study.choice).captioned(),
            *filter(None, ["\n".join(deployed)]),
        ]
    (system,) = study.systems
    point = system.points[study.main_point]
    rows = group_rows(point)
    table = rates_table(shown_groups(rows, system.gaps), len(rows))
    return [
        wrapped(overall_text(study, point)) + (f"\n{table.text()}" if rows else ""),
        wrapped(every_group_text(system.every_group[0], study.is_distance)),
    ]


def summarize_study(study: Study, details: bool) -> str:
    parts = [wrapped(str(study_in_words(study))), *_screen(study)]
    if not details:
        return "\n\n".join([*parts, wrapped(f"{extent(study)} --details gives the rest.")])
    if study.choice:
        parts.append(margins_table(study.choice).captioned())
    parts.append(f"{extent(study)}\n{tables.groups_table(study).captioned()}")
    for system in study.systems:
        if study.choice:
            parts.append(f"== {system.name} ==\n{wrapped(str(writer(study, system).wording()))}")
        own = [*tables.system_tables(study, system).values(), tables.wrong_pairs_table(system)]
        parts += [table.captioned() for table in own if table.rows]
    return "\n\n".join(parts)
