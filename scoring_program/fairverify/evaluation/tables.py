"""The tables of `evaluate`."""

from ..metrics.shapes import ERRORS, SCORES
from ..report.document import Cell, Noted, Table
from ..report.formats import (
    INTERVAL,
    TITLES,
    number,
    share,
    span,
    times,
    with_range,
)
from .points import GroupPoint, Point
from .study import GroupSize, StudiedSystem, Study


def _where(point: Point) -> str:
    threshold = f"the threshold {point.typed_threshold}"
    return threshold if point.target is None else f"an FMR of {share(point.target)} ({threshold})"


def groups_table(study: Study) -> Table:
    def sizes(part: GroupSize | Study) -> list[str]:
        counts = part.people, part.images, part.positive_pairs, part.negative_pairs
        return [f"{size:,}" for size in counts]

    rows = [
        [group.group, *sizes(group), f"about {group.more_people:,}" if group.more_people else ""]
        for group in study.groups
    ]
    rows.append(["Overall", *sizes(study), ""])
    pairs = "Same-person pairs", "Strangers' pairs"
    header = ["Group", "People", "Images", *pairs, "More people needed"]
    caption = "A group's pairs have both images in it. Overall, mixed pairs count too."
    return Table(header, rows, caption, name="groups")


def point_table(system: StudiedSystem, place: int) -> Table:
    point = system.points[place]
    named: list[tuple[str, GroupPoint | Point]] = [(part.group, part) for part in point.groups]
    named.append(("Overall", point))
    rows: list[list[Cell]] = [
        [
            name,
            with_range(part.fmr, part.fmr_interval, share),
            f"{part.false_matches:,}",
            with_range(part.fnmr, part.fnmr_interval, share),
            f"{part.false_non_matches:,}",
        ]
        for name, part in named
    ]
    header = "Group", Noted("FMR", INTERVAL), "False matches", Noted("FNMR", INTERVAL), "Misses"
    return Table(header, rows, f"Error rates at {_where(point)}.", name=f"rates-{place + 1}")


def cross_table(point: Point) -> Table:
    rows = [
        [f"{place}. {name}", *map(share, rates.values())]
        for place, (name, rates) in enumerate(point.cross.items(), 1)
    ]
    header = ["Group", *(f"{place + 1}." for place in range(len(rows)))]
    caption = f"The FMR between each two groups, at {_where(point)}."
    return Table(header, rows, caption, name="cross")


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
    return Table(header, rows, caption, labels=2, name="summaries")


def every_group_table(system: StudiedSystem) -> Table:
    rows: list[list[Cell]] = [
        [
            share(point.target),
            point.set_by or "",
            point.worst_group or "",
            with_range(point.worst_fnmr, point.worst_fnmr_interval, share),
            share(point.fnmr),
        ]
        for point in system.every_group
    ]
    header = "FMR", "Set by", "For", Noted("Worst-group FNMR", INTERVAL), "Overall FNMR"
    caption = "For comparing systems: the FNMRs with each group held to the FMR, with no margin."
    return Table(header, rows, caption, labels=3, name="every-group")


def search_table(system: StudiedSystem, place: int) -> Table:
    point, search = system.points[place], system.identification[place]
    rows: list[list[Cell]] = [
        [
            group.group,
            f"{group.searches:,}",
            with_range(group.fpir, group.fpir_interval, share),
            with_range(group.fnir, group.fnir_interval, share),
        ]
        for group in search.groups
    ]
    rows.append(["Overall", f"{search.searches:,}", share(search.fpir), share(search.fnir)])
    caption = (
        f"1:N search among {search.enrolled:,} people, at {_where(point)}. FPIR is how "
        "often someone else's entry is accepted, and FNIR how often the searcher's own is not."
    )
    header = "Searcher", "Searches", Noted("FPIR", INTERVAL), Noted("FNIR", INTERVAL)
    return Table(header, rows, caption, name=f"search-{place + 1}")


def scores_table(study: Study, system: StudiedSystem) -> Table:
    """It has no rows where there are not two groups to compare."""
    intervals = system.score_intervals
    rows = [[TITLES[k], number(system.scores[k]), span(intervals[k])] for k in SCORES if intervals]
    adjusted = f", adjusted for {', '.join(study.given)}" if study.given else ""
    caption = f"The challenge's scores, on a list of {study.listed_pairs:,} pairs{adjusted}."
    return Table(["", "Score", INTERVAL], rows, caption, name="scores")


def wrong_pairs_table(system: StudiedSystem) -> Table:
    worst = system.worst_pairs
    kinds = {"False match": worst.false_matches, "Miss": worst.false_non_matches}
    rows = [
        [kind, f"{pair.score:.3g}", *("/".join(image.split("/")[-2:]) for image in pair.ids)]
        for kind, pairs in kinds.items()
        for pair in pairs
    ]
    caption = "The worst errors, one for each person or couple. Wrong labels show up here."
    return Table(["Error", "Score", "Image", "Image"], rows, caption, labels=4)
