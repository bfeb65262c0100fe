"""The public page of corrections. It names only withdrawn images, which count in no score."""

import re
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime

from fairverify.errors import FairverifyError, Notice, count
from fairverify.io.documents import read_text
from fairverify.io.local.yaml_files import read_yaml
from fairverify.io.outputs import write_text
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
        withdrawn = (change.image for change in labels.applied if change.action == "withdraw")
        gone = sorted(labels.image(image) or image for image in withdrawn)
        line += f". Withdrawn: {', '.join(map(_as_text, gone))}." if gone else "."
        line += " Download the starting kit again." if labels.name == "train" else ""
        lines.append(f"- {_SPLITS.get(labels.name) or _as_text(labels.name)}: {line}\n")
    before = read_text(kit.errata) if kit.errata.exists() else _TOP
    return f"{before}\n## Erratum {number}, {datetime.now(UTC).date()}\n\n{''.join(lines)}"


def list_errata(kit: Kit, draft: Kit) -> list[Notice]:
    """Add the page to the manifest as text, so that it keeps its comments; or else warn."""
    before, text = read_yaml(kit.manifest), read_text(kit.manifest)
    if (name := kit.errata.relative_to(kit.root).as_posix()) in text:
        return []
    if pages := re.search(r"(?m)^pages:.*\n( *)- .*\n(?:(?: +\S|- ).*\n)*", text):
        line = f"{pages[1]}- {{title: Errata, file: {name}}}\n"
        write_text(draft.manifest, text[: pages.end()] + line + text[pages.end() :])
        wanted = before | {"pages": [*before["pages"], {"title": "Errata", "file": name}]}
        with suppress(FairverifyError):
            if read_yaml(draft.manifest) == wanted:
                return []
        draft.manifest.unlink()
    return [Notice("errata-not-listed", f"Add {name} to the pages in {kit.manifest}.")]
