"""What an import made, how it read its source, and what it left out, as text."""

import shlex

from ..errors import count, first_few
from ..io.failures import FailedComparisons
from ..io.terminal import text_table, wrapped
from ..report.formats import share
from .results import Account, Census, ImportedList, ImportedPhotos, ImportedVectors, ReadAs


def _reading(found: ReadAs, account: Account) -> str:
    rows = {
        "Layout": found.format,
        "Files": first_few(found.files, len(found.files)),
        "Header": found.header,
        "Templates": found.templates,
        "Samples": found.samples,
        "Person": found.person,
        "Label": found.label,
        "Score": found.score,
        "Failed": found.failure and f"{found.failure} is not 0",
        "Folds": found.folds,
        "Vector": found.vector,
        "Key": found.key,
    }
    shown = [*((name, own) for name, own in rows.items() if own), *found.attributes.items()]
    shown += [("Not used", ", ".join(found.unused))] * bool(found.unused)
    reasons = "; ".join(f"{reason}: {size:,}" for reason, size in account.left_out.items())
    text = f"{count(account.read, account.unit)} read, {account.used:,} used, "
    text += (
        f"{account.read - account.used:,} left out ({reasons})." if reasons else "none left out."
    )
    return f"{wrapped(text)}\n\n{text_table(['What', 'Read from'], shown)}"


def _groups(census: Census) -> str:
    return text_table(["Group", "People"], census.people_by_group.items())


def _failed(found: FailedComparisons) -> str:
    rows = (
        [
            own.group or "mixed, or no group",
            f"{own.pairs:,}",
            f"{own.failed:,}",
            share(own.rate),
            f"{own.positive:,}",
        ]
        for own in found.groups
    )
    effect = "left out" if found.treatment == "drop" else "counted as rejections"
    table = text_table(["Group", "Pairs", "Failed", "Rate", "Of one person"], rows)
    return f"Failed comparisons of {found.system}, {effect}:\n{table}"


def photos_text(found: ImportedPhotos) -> str:
    step = ["evaluate", "embeddings.npz", "--images", found.image_folder]
    step += ["--labels", found.annotations, "--by", ",".join(found.protected)]
    step += ["--given", ",".join(found.legitimate)] if found.legitimate else []
    build = ["build", found.annotations, "--images", found.image_folder, "--out", "kit"]
    return (
        f"Imported {found.census.images:,} samples of {found.census.people:,} people.\n"
        f"{_reading(found.read_as, found.account)}\n\n{_groups(found.census)}\n\n"
        f"Next: fairverify {shlex.join(step)}\n"
        "In place of embeddings.npz, give your own vectors or models, one or several.\n"
        f"Or, for a challenge: fairverify {shlex.join(build)}"
    )


def list_text(found: ImportedList) -> str:
    entries = list(found.systems.values()) if found.systems else ["embeddings.npz"]
    step = ["score" if len(entries) == 1 else "compare", *entries, "--reference", found.reference]
    step += ["--details"] if len(entries) == 1 else []  # the scores alone give no finding
    steps = f"Next: fairverify {shlex.join(step)}"
    if found.image_folder:
        embed = [
            "embed",
            "model.onnx",
            found.image_folder,
            "--detector",
            "none",
            "--out",
            "embeddings.npz",
        ]
        steps = f"Next: fairverify {shlex.join(embed)}\nThen: fairverify {shlex.join(step)}"
    text = f"Imported {found.pairs:,} pairs"
    text += "" if "people" in found.unknown else f" of {found.census.people:,} people"
    text += f", in {found.folds} folds." if found.folds else "."
    parts = [f"{text}\n{_reading(found.read_as, found.account)}"]
    parts += [] if found.unknown else [_groups(found.census)]
    return "\n\n".join([*parts, *map(_failed, found.failed or ()), steps])


def vectors_text(found: ImportedVectors) -> str:
    return (
        f"Imported {count(found.images, 'vector')} of {found.dimensions:,} numbers.\n"
        f"{_reading(found.read_as, found.account)}\n\n"
        f"Next: give {shlex.quote(found.out)} to `fairverify evaluate` or `fairverify score`."
    )
