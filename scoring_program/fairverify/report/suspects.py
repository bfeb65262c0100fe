"""The suspected labels as text, and as a contact sheet for a person to judge."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..kit.photos import UnreadablePhotoError, open_photo
from ..kit.terminal import text_table, wrapped
from ..metric.scores import SCORES
from ..result import Facts
from .formats import TITLES, number
from .markup import Html, grid, image, join, page, table, tag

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
_THUMBNAIL = 160


def _share(value: float | None) -> str:
    return "undefined" if value is None else f"{value:z.0%}"


def _effects(entry: Facts) -> tuple[list[str], list[list[str]]]:
    rows = [["As labelled", "", *(number(entry["scores"][key]) for key in SCORES)]]
    for kind, found in entry["without"].items():
        values = [
            f"{number(found['scores'][key])} ({_share(found['share'][key])})"
            if found["scores"]
            else "undefined"
            for key in SCORES
        ]
        rows.append(
            [
                f"Without {'all of them' if kind == 'all' else 'these ' + kind}",
                f"{found['pairs']:,}",
                *values,
            ]
        )
    return [entry["name"], "Pairs left out", *(TITLES[key] for key in SCORES)], rows


_SHARES = "In brackets is the share of each bias, and of 1 - AUC, that rests on those pairs."


def describe_suspects(found: Facts) -> str:
    tables = {
        "images": (
            ["Image", "Labelled as", "Likeness", "Pairs", "Share of loss", "Looks like"],
            [
                [
                    r["id"],
                    r["person"],
                    f"{r['likeness']:.2f}",
                    r["pairs"],
                    _share(r["share_of_loss"]),
                    r["looks_like"] or "",
                ]
                for r in found["images"]
            ],
        ),
        "people": (
            ["Person", "Person", "Likeness", "Pairs", "Share of loss"],
            [
                [*r["people"], f"{r['likeness']:.2f}", r["pairs"], _share(r["share_of_loss"])]
                for r in found["people"]
            ],
        ),
        "duplicates": (
            ["Image", "Image", "Likeness", "Labelled as"],
            [
                [
                    *r["ids"],
                    f"{r['likeness']:.2f}",
                    "one person" if r["same_person"] else "two people",
                ]
                for r in found["duplicates"]
            ],
        ),
    }
    parts = [
        f"{_KINDS[kind]}:" + (f"\n{text_table(header, rows)}" if rows else " none")
        for kind, (header, rows) in tables.items()
    ]
    parts += [text_table(*_effects(entry)) for entry in found["submissions"]]
    if found["searched"] == "listed pairs":
        parts.append(
            "Only the listed pairs were searched. Embeddings would show more doubled people."
        )
    return "\n\n".join([*parts, wrapped(f"{_SHARES} {_SCALE}")])


def _cases(found: Facts) -> Iterator[tuple[str, str, list[tuple[str, str]]]]:
    """Each case's kind, its heading, and its photos with their roles."""
    for row in found["images"]:
        photos = [
            (row["id"], "Suspect"),
            *((other, "Same label") for other in row["compared_with"]),
        ]
        if row["looks_like"]:
            photos.append((row["looks_like"], "Looks like"))
        yield "images", f"{row['person']}: likeness {row['likeness']:.2f}", photos
    for row in found["people"]:
        title = f"{' and '.join(row['people'])}: likeness {row['likeness']:.2f}"
        yield "people", title, [(name, "") for name in row["ids"]]
    for row in found["duplicates"]:
        yield "duplicates", f"Likeness {row['likeness']:.2f}", [(name, "") for name in row["ids"]]


def pictured(found: Facts) -> list[str]:
    return sorted({name for _, _, photos in _cases(found) for name, _ in photos})


def _thumbnail(name: str, role: str, path: Path | None) -> Html:
    caption = f"{role}: {name.rpartition('/')[2]}" if role else name
    if path is None:
        return tag("figure", tag("figcaption", f"{caption} (no such photo)"))
    try:
        photo = open_photo(path)
    except UnreadablePhotoError:
        return tag("figure", tag("figcaption", f"{caption} (not readable)"))
    photo.thumbnail((_THUMBNAIL, _THUMBNAIL))
    buffer = io.BytesIO()
    photo.save(buffer, "JPEG", quality=85)
    return image(buffer.getvalue(), "jpeg", name, caption, "suspect" if role == "Suspect" else "")


def contact_sheet(found: Facts, paths: Mapping[str, Path | None]) -> str:
    cases: dict[str, list[Html]] = {kind: [] for kind in _KINDS}
    for kind, title, photos in _cases(found):
        strip = tag(
            "div", *(_thumbnail(name, role, paths[name]) for name, role in photos), cls="photos"
        )
        cases[kind].append(join([tag("h3", f"{len(cases[kind]) + 1}. {title}"), strip]))
    return page(
        "Labels to check",
        tag("p", "This page shows photos and labels. Keep it from participants.", cls="warning"),
        tag("p", _SCALE),
        *(
            join(
                [
                    tag("h2", _KINDS[kind]),
                    (join if kind == "images" else grid)(parts or [tag("p", "None.")]),
                ]
            )
            for kind, parts in cases.items()
        ),
        tag("h2", "What rests on them?"),
        tag("p", _SHARES),
        *(table(*_effects(entry)) for entry in found["submissions"]),
    )
