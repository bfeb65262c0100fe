"""The tables of `evaluate`, for its text, its page and a paper."""

from ..metrics.shapes import ERRORS, SCORES
from ..report.formats import TITLES, number, share, span, strict_threshold, times, with_range
from ..report.table import Cell, Noted, Table
from .results import GroupPoint, Identification, Point, StudiedSystem, Study

_INTERVAL = "95% interval"


def threshold_of(study: Study, point: Point) -> str:
    if point.target is None:
        return f"{point.threshold:.10g}"
    return strict_threshold(point.threshold, study.is_distance)


def where(study: Study, point: Point) -> str:
    threshold = f"the threshold {threshold_of(study, point)}"
    return threshold if point.target is None else f"an FMR of {share(point.target)} ({threshold})"


def groups_table(study: Study) -> Table:
    rows = [
        [
            own.group,
            *(f"{n:,}" for n in (own.people, own.images, own.positive_pairs, own.negative_pairs)),
            f"about {own.more_people:,}" if own.more_people else "",
        ]
        for own in study.groups
    ]
    totals = study.people, study.images, study.positive_pairs, study.negative_pairs
    rows.append(["Overall", *(f"{n:,}" for n in totals), ""])
    header = [
        "Group",
        "People",
        "Images",
        "Same-person pairs",
        "Strangers' pairs",
        "More people needed",
    ]
    caption = "A group's pairs have both images in it. Overall, mixed pairs count too."
    return Table(header, rows, caption)


def point_table(study: Study, point: Point) -> Table:
    named: list[tuple[str, GroupPoint | Point]] = [(own.group, own) for own in point.groups]
    named.append(("Overall", point))
    rows: list[list[Cell]] = [
        [
            name,
            with_range(own.fmr, own.fmr_interval, share),
            f"{own.false_matches:,}",
            with_range(own.fnmr, own.fnmr_interval, share),
            f"{own.false_non_matches:,}",
        ]
        for name, own in named
    ]
    header: list[Cell] = [
        "Group",
        Noted("FMR", _INTERVAL),
        "False matches",
        Noted("FNMR", _INTERVAL),
        "Misses",
    ]
    return Table(header, rows, f"Error rates at {where(study, point)}.")


def cross_table(study: Study, point: Point) -> Table:
    rows = [
        [f"{place}. {name}", *map(share, own.values())]
        for place, (name, own) in enumerate(point.cross.items(), 1)
    ]
    header = ["Group", *(f"{place + 1}." for place in range(len(rows)))]
    return Table(header, rows, f"The FMR between each two groups, at {where(study, point)}.")


def summaries_table(system: StudiedSystem) -> Table:
    rows = [
        [
            "the threshold" if point.target is None else f"FMR {share(point.target)}",
            kind.upper(),
            times(point.highest_over_lowest[kind]),
            times(point.highest_over_geomean[kind]),
            number(point.gini[kind], 2),
        ]
        for point in system.points
        for kind in ERRORS
    ]
    caption = (
        "NIST's summaries of the groups' rates. They have no intervals, and one small group can "
        "sway them. A ratio is undefined where a group has no errors, and could have had some."
    )
    header = ["At", "Rate", "Highest over lowest", "Over the geometric mean", "Gini"]
    return Table(header, rows, caption, labels=2)


def every_group_table(study: Study, system: StudiedSystem) -> Table:
    rows: list[list[Cell]] = [
        [
            share(own.target),
            "" if own.threshold is None else strict_threshold(own.threshold, study.is_distance),
            own.set_by or "",
            with_range(own.worst_fnmr, own.worst_fnmr_interval, share),
            own.worst_group or "",
            share(own.fnmr),
            f"{len(own.left_out)} of {len(study.groups)}" if own.left_out else "",
        ]
        for own in system.every_group
    ]
    header = ["FMR", "Threshold", "Set by", "Worst-group FNMR", "For", "FNMR", "Left out"]
    caption = (
        "The loosest threshold that holds each group to the FMR, and what it costs. Groups with "
        "too few pairs are left out, so a row that leaves out more can look better."
    )
    return Table(header, rows, caption, labels=3)


def search_table(study: Study, point: Point, found: Identification) -> Table:
    rows: list[list[Cell]] = [
        [
            own.group,
            f"{own.searches:,}",
            with_range(own.fpir, own.fpir_interval, share),
            with_range(own.fnir, own.fnir_interval, share),
        ]
        for own in found.groups
    ]
    rows.append(["Overall", f"{found.searches:,}", share(found.fpir), share(found.fnir)])
    caption = (
        f"1:N search among {found.enrolled:,} people, at {where(study, point)}. FPIR is how often "
        "someone else's entry is accepted, and FNIR how often the searcher's own is not."
    )
    header: list[Cell] = [
        "Searcher",
        "Searches",
        Noted("FPIR", _INTERVAL),
        Noted("FNIR", _INTERVAL),
    ]
    return Table(header, rows, caption)


def searches_table(system: StudiedSystem) -> Table:
    """At every threshold, since one that suits a pair is far too loose for a search."""
    found = system.identification
    rows: list[list[Cell]] = [
        [own[0].group, *(Noted(share(at.fpir), share(at.fnir)) for at in own)]
        for own in zip(*(at.groups for at in found), strict=True)
    ]
    rows.append(["Overall", *(Noted(share(at.fpir), share(at.fnir)) for at in found)])
    titles = (f"At FMR {share(at.target)}" if at.target else "At the threshold" for at in found)
    caption = (
        f"Each of the {found[0].enrolled:,} people's first image is enrolled, and the others "
        "search. A cell says how often someone else's entry is accepted (FPIR) and, below that, "
        "how often the searcher's own is not (FNIR)."
    )
    return Table(["Searcher", *titles], rows, caption)


def failures_table(system: StudiedSystem) -> Table:
    """It has no rows where no image failed."""
    found = system.failures
    rows = [[own.group, f"{own.images:,}", share(own.rate)] for own in found.groups]
    rows.append(["Overall", f"{found.images:,}", share(found.rate)])
    caption = "Images with no face or no vector. Every pair with one counts as rejected."
    return Table(["Group", "Images", "Share"], rows if found.images else [], caption)


def scores_table(study: Study, system: StudiedSystem) -> Table:
    """It has no rows where there are not two groups to compare."""
    intervals = system.score_intervals
    rows = [[TITLES[k], number(system.scores[k]), span(intervals[k])] for k in SCORES if intervals]
    adjusted = f", adjusted for {', '.join(study.given)}" if study.given else ""
    caption = f"The challenge's scores, on a list of {study.listed_pairs:,} pairs{adjusted}."
    return Table(["", "Score", _INTERVAL], rows, caption)


def _last_parts(image: str) -> str:
    return "/".join(image.split("/")[-2:])


def wrong_pairs_table(system: StudiedSystem) -> Table:
    found = system.worst_pairs
    kinds = {"False match": found.false_matches, "Miss": found.false_non_matches}
    rows = [
        [kind, f"{own.score:.3g}", *map(_last_parts, own.ids)]
        for kind, pairs in kinds.items()
        for own in pairs
    ]
    caption = "The worst errors, one for each person or couple. Wrong labels show up here."
    return Table(["Error", "Score", "Image", "Image"], rows, caption, labels=4)


def system_tables(study: Study, system: StudiedSystem) -> dict[str, Table]:
    """All of them, each under the name of its file in a paper."""
    tables = {}
    for place, (point, found) in enumerate(
        zip(system.points, system.identification, strict=True), 1
    ):
        tables[f"rates-{place}"] = point_table(study, point)
        tables[f"search-{place}"] = search_table(study, point, found)
    tables |= {
        "cross": cross_table(study, system.points[study.main_point]),
        "every-group": every_group_table(study, system),
        "summaries": summaries_table(system),
        "failures": failures_table(system),
        "scores": scores_table(study, system),
    }
    return {name: table for name, table in tables.items() if table.rows}
