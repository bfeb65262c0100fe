"""The public page of corrections. It names only withdrawn images, which count in no score."""

import re
from collections import Counter
from datetime import UTC, datetime

import yaml

from fairverify.errors import count
from fairverify.io.documents import read_text
from fairverify.io.paths import Kit

from .labels import SplitLabels

_TOP = """# Errata

The organizers have corrected some labels. Ids, splits and templates are unchanged, so every
submission stays valid, and all are scored under the same corrected labels. A withdrawn image
counts in no score, and may be left out of a submission.
"""
_SPLITS = {"train": "Training set", "dev": "Development phase", "test": "Test phase"}
_CHANGES = {
    "withdraw": ("image was withdrawn", "images were withdrawn"),
    "move": ("image was given to another person", "images were given to other people"),
    "merge": ("person was merged with another", "people were merged with others"),
    "set": ("attribute was corrected", "attributes were corrected"),
}


def _as_text(name: str) -> str:
    return re.sub(r"[^\w ./-]|_", lambda match: f"&#{ord(match[0])};", name)


def errata_page(kit: Kit, number: int, changed: list[SplitLabels]) -> str:
    """Reasons are left out: they are free text, and often name a person."""
    lines = []
    for labels in changed:
        kinds = Counter(correction.action for correction in labels.applied)
        line = "; ".join(count(kinds[kind], *_CHANGES[kind]) for kind in _CHANGES if kinds[kind])
        gone = sorted(str(labels.image(c.image)) for c in labels.applied if c.action == "withdraw")
        line += f". Withdrawn: {', '.join(map(_as_text, gone))}." if gone else "."
        line += " Download the starting kit again." if labels.split == "train" else ""
        lines.append(f"- {_SPLITS.get(labels.split) or _as_text(labels.split)}: {line}\n")
    before = read_text(kit.errata) if kit.errata.exists() else _TOP
    return f"{before}\n## Erratum {number}, {datetime.now(UTC).date()}\n\n{''.join(lines)}"


def manifest_with_errata(kit: Kit) -> str | None:
    """The manifest's text with the page listed and all else kept; None if that cannot be done."""
    text, name = read_text(kit.manifest), kit.errata.relative_to(kit.root).as_posix()
    if name in text:
        return text
    pages = re.search(r"(?m)^pages:.*\n( *)- .*\n(?:(?: +\S|- ).*\n)*", text)
    if not pages:
        return None
    page = {"title": "Errata", "file": name}
    line = f"{pages[1]}- {{title: Errata, file: {name}}}\n"
    added = text[: pages.end()] + line + text[pages.end() :]
    try:
        before, after = map(yaml.safe_load, (text, added))
    except yaml.YAMLError:
        return None
    return added if after == before | {"pages": [*before["pages"], page]} else None
