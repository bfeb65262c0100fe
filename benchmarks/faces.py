"""Real face models' embeddings of LFW photos, and references made from them in memory."""

import os
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from fairverify import Reference
from fairverify.importing.lfw import import_lfw
from fairverify.io.annotations import Annotations
from fairverify.io.columns import Column
from fairverify.io.ids import IdIndex
from fairverify.io.protocol import Protocol
from fairverify.io.template import Template, write_pairs
from harness import SHARED

DATA = Path(os.environ.get("FACE_DATA", SHARED / "data"))
MODELS = ("edgeface_xs", "mobilefacenet", "mobilefacenet_casia")


@cache
def lfw():
    if not (DATA / "lfw").is_dir():
        raise SystemExit("Set FACE_DATA to a folder with lfw/, embeddings/ and scores/.")
    with tempfile.TemporaryDirectory() as scratch:
        import_lfw(DATA / "lfw", Path(scratch, "lfw"), binary_race=True)
        return Annotations.load(Path(scratch, "lfw/annotations.csv"))


@cache
def vectors(model):
    """Unit vectors in the order of `lfw()`. A model is a name in embeddings/, or a path."""
    with np.load(model if model.endswith(".npz") else DATA / f"embeddings/{model}.npz") as file:
        row = {name: place for place, name in enumerate(file["ids"].tolist())}
        rows = file["embeddings"][[row[name] for name in lfw().ids]].astype(float)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@cache
def cosines(model):
    return vectors(model) @ vectors(model).T


def column(codes):
    return Column(np.asarray(codes, np.int32), [str(code) for code in range(max(codes) + 1)])


def reference_of(subject, group, first, second, conditions=None, ids=None):
    """`subject`, `group` and each condition have one value for each image."""
    ids, conditions = ids or lfw().ids, conditions or {}
    attributes = {"GROUP": column(group), **conditions}
    images = Annotations(
        ids, column(subject), attributes, Protocol(("GROUP",), tuple(conditions)), []
    )
    return Reference(images, Template(IdIndex(ids), first, second))


def same_group_pairs(subject, group, negatives, rng):
    """All positive pairs, and a random choice of negative ones. Group -1 is left out."""
    first, second = np.nonzero(np.triu((group[:, None] == group) & (group >= 0), 1))
    positive = subject[first] == subject[second]
    chosen = rng.choice(np.flatnonzero(~positive), negatives, replace=False)
    rows = np.append(np.flatnonzero(positive), chosen)
    return first[rows], second[rows]


def write_lfw_phase(folder, negatives=200_000, seed=0):
    """`import lfw`'s own groups and conditions, with a CSV of scores for each model."""
    import_lfw(DATA / "lfw", folder, binary_race=True)
    (folder / "annotations.csv").rename(folder / "images.csv")
    images = lfw()
    group = images.classes(images.protocol.protected).codes
    pairs = same_group_pairs(images.subjects.codes, group, negatives, np.random.default_rng(seed))
    template = Template(IdIndex(images.ids), *pairs)
    write_pairs(folder / "pairs.csv", template)
    for model in MODELS:
        write_pairs(folder / f"{model}.csv", template, cosines(model)[pairs])
    return folder
