"""Do two halves of LFW's people choose the same winner? Eight systems, from three real models.

Each half gets the pairs that `build` would give it. Nothing here is simulated but the noise that
makes some of the systems worse.
"""

import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from fairverify import FaultyReferenceError, Reference
from fairverify.io.annotations import Annotations
from fairverify.io.embeddings import Embeddings
from fairverify.io.ids import IdIndex
from fairverify.io.template import Template
from fairverify.io.terminal import progress
from fairverify.metrics.cosines import pair_dots, unit_rows
from fairverify.metrics.sampling import deal_people
from fairverify.metrics.scores import measure
from fairverify_organizer.building.pairing import choose_pairs
from fairverify_organizer.building.target import EveryGroup
from fairverify_organizer.leaderboard.results import Merit
from fairverify_organizer.leaderboard.standings import Rule
from harness import FAIRVERIFY, SHARED

TRIES = 200
MODELS = ("edgeface_xs", "mobilefacenet", "mobilefacenet_casia")
# Two fields of eight. In the second, a system that is as good as the best replaces a poor one.
RIVAL, SPARE = "EdgeFace + MobileFaceNet", "CASIA, noise in three groups"
FIELDS = {"one system is best": RIVAL, "two are about equal": SPARE}  # the system that is left out
RULES = {
    "2020": Rule("dense"),
    "worst-group at 0.01": Rule("dense", 0.01),
    "worst-group at 0.001": Rule("dense", 0.001),
}


def lfw():
    """The annotations, and each model's unit vectors in their order."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [*FAIRVERIFY, "import", "lfw", SHARED / "data/lfw", "--out", scratch]
        subprocess.run(command, check=True, capture_output=True)
        images = Annotations.load(Path(scratch, "annotations.csv"))
    files = (Embeddings.load(SHARED / f"data/embeddings/{name}.npz") for name in MODELS)
    return images, [unit_rows(file.select(images.ids).vectors) for file in files]


def systems(models, group, rng):
    edge, mobile, casia = models
    noise = unit_rows(rng.normal(size=edge.shape))
    is_spared = (group == np.bincount(group[group >= 0]).argmin())[:, None]
    made = {
        "EdgeFace": edge,
        "MobileFaceNet": mobile,
        "CASIA": casia,
        RIVAL: np.hstack([edge, mobile]),
        "MobileFaceNet + CASIA": np.hstack([mobile, casia]),
        "EdgeFace, 64 numbers": edge[:, :64],
        "MobileFaceNet, 64 numbers": mobile[:, :64],
        "EdgeFace, noise in three groups": edge + np.where(is_spared, 0, 1.2 * noise),
        SPARE: casia + np.where(is_spared, 0, 0.8 * unit_rows(rng.normal(size=casia.shape))),
    }
    return {name: unit_rows(vectors) for name, vectors in made.items()}


def winners(images, chosen, vectors, rng):
    first, second = choose_pairs(images, chosen, 1_000_000, rng)
    reference = Reference(images, Template(IdIndex(images.ids), first, second))
    design = reference.design
    design.require_defined()
    scores = {name: pair_dots(units, first, second) for name, units in vectors.items()}
    measured = {name: measure(design, cosines) for name, cosines in scores.items()}
    table = {name: Merit(system.scores) for name, system in measured.items()}
    leaders = {}
    by_default = Rule.choose("worst-group", None, "dense", reference)
    for title, rule in (RULES | {"worst-group by default": by_default}).items():
        if rule.fmr:
            groups = EveryGroup(reference, rule.fmr)
            for name, system in measured.items():
                by_group = groups.worst(system).fnmr, groups.mean_auc(system)
                table[name] = Merit(table[name].scores, *by_group)
        for field, absent in FIELDS.items():
            places = rule.positions(
                {name: merit for name, merit in table.items() if name != absent}
            )
            leaders[f"{field}; {title}"] = [name for name in places if places[name] == 1]
    return leaders


def main():
    rng, (images, models) = np.random.default_rng(0), lfw()
    group = images.classes(images.protocol.protected).codes
    vectors, tries = systems(models, group, rng), []
    for _ in progress(range(TRIES), "Halving"):
        half = deal_people(images.subjects.codes, group, rng) < 0.5
        try:
            tries.append([winners(images, chosen, vectors, rng) for chosen in (half, ~half)])
        except FaultyReferenceError as problem:
            print(f"One try was left out: {problem}")
    for title in sorted(tries[0][0]):
        same = np.mean([one[title] == other[title] for one, other in tries])
        wins = Counter(" = ".join(half[title]) for both in tries for half in both)
        print(f"{title}: the same winner in {same:.0%} of {len(tries)} tries")
        for name, times in wins.most_common(5):
            print(f"    {name}: {times / len(tries) / 2:.0%} of halves")


if __name__ == "__main__":
    main()
