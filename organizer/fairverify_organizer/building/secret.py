"""The secret of a kit: its seed, the new ids that follow from it, and the key to the old ones."""

import hashlib
from collections import Counter
from dataclasses import replace

import numpy as np

from fairverify.errors import Notice
from fairverify.io.annotations import Annotations
from fairverify.io.columns import Column
from fairverify.io.outputs import write_csv
from fairverify.io.paths import SPLITS, Kit
from fairverify.metrics.arrays import Array

STRONG_SEED = 2**64
WEAK_SEED = Notice(
    "weak-seed",
    "Anyone who has the annotations and guesses the kit's small seed can rebuild the labels. For a "
    "real challenge, build without --seed.",
)


def seed_warnings(seed: int | None, digest: str) -> list[Notice]:
    """For a seed that the organizer chose."""
    if seed is None:
        return []
    text = (
        "A seed repeats a kit only from the very same file. If annotations_sha256 in the first "
        f"kit's build.json is not {digest[:12]}..., the ids and splits here are new, and its "
        "training people are among these test people. To correct a kit, use `fairverify amend`."
    )
    given = Notice("seed-given", text)
    return [WEAK_SEED, given] if seed < STRONG_SEED else [given]


def generator(secret: str, purpose: str) -> np.random.Generator:
    """Unrelated streams, so that a template's random scores say nothing about the ids."""
    digest = hashlib.sha256(f"{secret}/{purpose}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def renamed(images: Annotations, rng: np.random.Generator) -> tuple[Annotations, Array]:
    """The annotations under new ids, in their order, and the original row of each."""
    rows = rng.permutation(len(images.ids))
    people = len(images.subjects.words)
    subjects = Column(
        rng.permutation(people)[images.subjects.codes[rows]], [str(n + 1) for n in range(people)]
    )
    attributes = {name: Column(c.codes[rows], c.words) for name, c in images.attributes.items()}
    ids = [str(n + 1) for n in range(len(rows))]
    return replace(images, ids=ids, subjects=subjects, attributes=attributes), rows


def write_left_out(kit: Kit, images: Annotations, kept: Array) -> Counter[str]:
    """List the images that are in no split's folder, and count them by reason."""
    person = images.subjects.codes
    reasons = np.select(
        [images.classes(images.protocol.protected).codes < 0, np.isin(person, person[kept])],
        ["a protected attribute is blank", "enough of that person's photos are in"],
        "there was no room for that person",
    )
    rows = [(images.ids[row], str(reasons[row])) for row in np.delete(np.arange(len(person)), kept)]
    write_csv(kit.private / "left_out.csv", ["TEMPLATE_ID", "REASON"], rows)
    return Counter(reason for _, reason in rows)


def write_key(
    kit: Kit, images: Annotations, split: Array, original: Annotations, origin: Array
) -> None:
    old_subjects = original.subjects.tolist()
    rows = zip(images.ids, images.subjects.tolist(), split.tolist(), origin.tolist(), strict=True)
    write_csv(
        kit.key,
        ["TEMPLATE_ID", "SUBJECT_ID", "SPLIT", "ORIGINAL_TEMPLATE_ID", "ORIGINAL_SUBJECT_ID"],
        (
            [image, person, SPLITS[place], original.ids[row], old_subjects[row]]
            for image, person, place, row in rows
        ),
    )
