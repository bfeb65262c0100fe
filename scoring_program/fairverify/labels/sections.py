"""The suspected labels as text, and as a contact sheet for a person to judge."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ..io.terminal import wrapped
from ..metrics.shapes import SCORES
from ..report.formats import TITLES, number
from ..report.markup import Html, grid, join, page, tag
from ..report.table import Table
from .suspects import DoubledPerson, Suspects, Witness, WrongPhoto
from .thumbnails import thumbnail

_KINDS = {
    "images": "Photos that may show someone else",
    "people": "Two ids that may be one person",
    "duplicates": "Photos that may be near-duplicates",
}
_SCALE = (
    "Likeness is 0 for typical strangers and 1 for a typical pair of one person. These are leads "
    "for a person to judge, and nothing was changed. Hard photos with right labels are listed "
    "too, and leaving those out flatters a system."
)


def _share(value: float | None) -> str:
    return "undefined" if value is None else f"{value:z.0%}"


def _effects(entry: Witness) -> Table:
    rows = [["As labelled", "", *map(number, entry.scores.values())]]
    for kind, effect in entry.without.items():
        values = ["undefined"] * len(SCORES)
        if (scores := effect.scores) and (share := effect.share):
            values = [f"{number(scores[key])} ({_share(share[key])})" for key in SCORES]
        title = "Without all of them" if kind == "all" else f"Without these {kind}"
        rows.append([title, f"{effect.pairs:,}", *values])
    return Table([entry.name, "Pairs left out", *TITLES.values()], rows)


_SHARES = "In brackets is the share of each bias, and of 1 - AUC, that rests on those pairs."


def describe_suspects(found: Suspects) -> str:
    figures = ["Likeness", "Pairs", "Share of loss"]

    def cells(row: WrongPhoto | DoubledPerson) -> list[str]:
        return [f"{row.likeness:.2f}", str(row.pairs), _share(row.share_of_loss)]

    photos = [[row.id, row.person, *cells(row), row.looks_like or ""] for row in found.images]
    people = [[*row.people, *cells(row)] for row in found.people]
    duplicates = [
        [*row.ids, f"{row.likeness:.2f}", "one person" if row.same_person else "two people"]
        for row in found.duplicates
    ]
    tables = {
        "images": Table(["Image", "Labelled as", *figures, "Looks like"], photos),
        "people": Table(["Person", "Person", *figures], people),
        "duplicates": Table(["Image", "Image", "Likeness", "Labelled as"], duplicates),
    }
    parts = [
        f"{_KINDS[kind]}:" + (f"\n{table.text()}" if table.rows else " none")
        for kind, table in tables.items()
    ]
    parts += [_effects(entry).text() for entry in found.submissions]
    if found.searched == "listed pairs":
        parts.append(
            "Only the listed pairs were searched. Embeddings would show more doubled people."
        )
    return "\n\n".join([*parts, wrapped(f"{_SHARES} {_SCALE}")])


def _cases(found: Suspects) -> Iterator[tuple[str, str, list[tuple[str, str]]]]:
    """Each case's kind, its heading, and its photos with their roles."""
    for photo in found.images:
        photos = [(photo.id, "Suspect"), *((other, "Same label") for other in photo.compared_with)]
        if photo.looks_like:
            photos.append((photo.looks_like, "Looks like"))
        yield "images", f"{photo.person}: likeness {photo.likeness:.2f}", photos
    for person in found.people:
        title = f"{' and '.join(person.people)}: likeness {person.likeness:.2f}"
        yield "people", title, [(name, "") for name in person.ids]
    for copy in found.duplicates:
        yield "duplicates", f"Likeness {copy.likeness:.2f}", [(name, "") for name in copy.ids]


def pictured(found: Suspects) -> list[str]:
    return sorted({name for _, _, photos in _cases(found) for name, _ in photos})


def _thumbnail(name: str, role: str, path: Path | None) -> Html:
    caption = f"{role}: {name.rpartition('/')[2]}" if role else name
    return thumbnail(name, path, caption, "suspect" if role == "Suspect" else "")


def contact_sheet(found: Suspects, paths: Mapping[str, Path | None]) -> str:
    cases: dict[str, list[Html]] = {kind: [] for kind in _KINDS}
    for kind, title, photos in _cases(found):
        strip = tag(
            "div", *(_thumbnail(name, role, paths[name]) for name, role in photos), cls="photos"
        )
        cases[kind].append(join([tag("h3", f"{len(cases[kind]) + 1}. {title}"), strip]))
    sections = []
    for kind, parts in cases.items():
        lay_out = join if kind == "images" else grid
        sections += [tag("h2", _KINDS[kind]), lay_out(parts or [tag("p", "None.")])]
    return page(
        "Labels to check",
        tag("p", "This page shows photos and labels. Keep it from participants.", cls="warning"),
        tag("p", _SCALE),
        *sections,
        tag("h2", "What rests on them?"),
        tag("p", _SHARES),
        *(_effects(entry).html() for entry in found.submissions),
    )
