"""The suspected labels as text, and as a contact sheet for a person to judge."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..encoding import Hidden, Inline
from ..metrics.shapes import SCORES
from ..report.document import PAGE, TEXT, Blocks, Document, Paragraph, Section, Table, only, tight
from ..report.formats import TITLES, number
from ..report.result import Reported
from .corrections import LabelCorrection
from .photos import find_photos, require_photos
from .suspects import DoubledPerson, Suspects, Witness, WrongPhoto
from .thumbnails import strip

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
_SHARES = "In brackets is the share of each bias, and of 1 - AUC, that rests on those pairs."
_ONLY_LISTED = "Only the listed pairs were searched. Embeddings would show more doubled people."
_SECRET = "This page shows photos and labels. Keep it from participants."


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


def _tables(suspects: Suspects) -> dict[str, Table]:
    figures = ["Likeness", "Pairs", "Share of loss"]

    def cells(row: WrongPhoto | DoubledPerson) -> list[str]:
        return [f"{row.likeness:.2f}", str(row.pairs), _share(row.share_of_loss)]

    photos = [[row.id, row.person, *cells(row), row.looks_like or ""] for row in suspects.images]
    people = [[*row.people, *cells(row)] for row in suspects.people]
    duplicates = [
        [*row.ids, f"{row.likeness:.2f}", "one person" if row.same_person else "two people"]
        for row in suspects.duplicates
    ]
    return {
        "images": Table(["Image", "Labelled as", *figures, "Looks like"], photos),
        "people": Table(["Person", "Person", *figures], people),
        "duplicates": Table(["Image", "Image", "Likeness", "Labelled as"], duplicates),
    }


def _cases(suspects: Suspects) -> Iterator[tuple[str, str, list[tuple[str, str]]]]:
    """Each case's kind, its heading, and its photos with their roles."""
    for photo in suspects.images:
        photos = [(photo.id, "Suspect"), *((other, "Same label") for other in photo.compared_with)]
        if photo.looks_like:
            photos.append((photo.looks_like, "Looks like"))
        yield "images", f"{photo.person}: likeness {photo.likeness:.2f}", photos
    for person in suspects.people:
        title = f"{' and '.join(person.people)}: likeness {person.likeness:.2f}"
        yield "people", title, [(name, "") for name in person.ids]
    for copy in suspects.duplicates:
        yield "duplicates", f"Likeness {copy.likeness:.2f}", [(name, "") for name in copy.ids]


@dataclass(frozen=True)
class ContactSheet(Reported):
    suspects: Inline[Suspects]
    paths: Hidden[Mapping[str, Path | None]] = field(default_factory=dict)

    def with_photos(self, folder: Path) -> "ContactSheet":
        ids = sorted({name for _, _, photos in _cases(self.suspects) for name, _ in photos})
        paths = find_photos(folder, ids)
        if ids and not any(paths):
            require_photos(folder, ids)
        return replace(self, paths=dict(zip(ids, paths, strict=True)))

    def corrections(self) -> Iterator[LabelCorrection]:
        yield from (LabelCorrection.of_photo(row.id, row.person) for row in self.suspects.images)
        yield from (LabelCorrection.of_names(*row.people) for row in self.suspects.people)
        yield from (LabelCorrection.of_copy(*row.ids) for row in self.suspects.duplicates)

    def document(self) -> Document:
        cases: dict[str, Blocks] = {kind: [] for kind in _KINDS}
        for kind, title, photos in _cases(self.suspects):
            cases[kind].append(strip(f"{len(cases[kind]) + 1}. {title}", photos, self.paths))
        blocks = [only(PAGE, Paragraph(_SECRET, "warning"), _SCALE)]
        for kind, table in _tables(self.suspects).items():
            listed = only(TEXT, tight(f"{_KINDS[kind]}:" + " none" * (not table.rows), table))
            strips = cases[kind] or ["None."]
            pictured = Section("", strips, PAGE, "" if kind == "images" else "columns")
            blocks.append(Section(_KINDS[kind], [listed, pictured]))
        effects: Blocks = [
            only(PAGE, _SHARES),
            *map(_effects, self.suspects.submissions),
            _ONLY_LISTED * (self.suspects.searched == "listed pairs"),
            only(TEXT, f"{_SHARES} {_SCALE}"),
        ]
        return Document("Labels to check", [*blocks, Section("What rests on them?", effects)])
