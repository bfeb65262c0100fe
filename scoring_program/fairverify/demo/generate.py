"""The generator of the demo's simulated data: python -m fairverify.demo.generate NEW_FOLDER."""

import sys
from pathlib import Path

import numpy as np
from numpy.random import RandomState

from ..encoding import to_json
from ..io.outputs import write_csv, write_json
from ..io.paths import BASELINE, IMAGES, PAIRS, PROTOCOL, Kit
from ..io.protocol import Protocol
from ..io.reference import Reference
from ..io.template import PAIR_COLUMNS, write_pairs
from ..metrics.arrays import Array, rank_within
from ..metrics.scores import measure
from .simulate import Verifier, simulate_images

_BLOCK, _RUN = 8, 6  # images to a block, and of one person together
NAMES = {
    "GENDER": {"0": "male", "1": "female"},
    "SKIN_COLOUR": {"0": "bright", "1": "dark"},
    "AGE": {"0": "young", "1": "middle-aged", "2": "old"},
    "HEAD_POSE": {"0": "frontal", "1": "turned"},
    "SOURCE": {"0": "photo", "1": "video"},
    "GLASSES": {"0": "no glasses", "1": "glasses"},
    "BOUNDING_BOX_SIZE": {"0": "small face", "1": "large face"},
}


def _block_pairs(subject: Array, group: Array, pairs: int, rng: RandomState) -> Array:
    """Every pair within blocks of one size, as `build` lists them. The shape shows no label."""
    run = 2 * subject + rank_within(subject) // _RUN
    order = np.lexsort((rng.permutation(run.max() + 1)[run], group))
    blocks = order[: len(order) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    blocks = rng.permutation(blocks[np.ptp(group[blocks], axis=1) == 0])
    places = np.triu_indices(_BLOCK, 1)
    ends = np.array([blocks[: pairs // len(side), side].ravel() for side in places])
    ends = np.where(rng.random_sample(ends.shape[1]) < 0.5, ends, ends[::-1])
    return ends[:, rng.permutation(ends.shape[1])]


def write_phase(
    kit: Kit, phase: str, people: int, pairs: int, seed: int, first_id: int = 0
) -> None:
    rng = RandomState(seed)
    images = simulate_images(people, rng)
    for column in ("TEMPLATE_ID", "SUBJECT_ID"):
        images[column] += first_id
    group = 2 * images["GENDER"] + images["SKIN_COLOUR"]
    first, second = _block_pairs(images["SUBJECT_ID"], group, pairs, rng)
    folder = kit.reference(phase)
    write_csv(folder / IMAGES, list(images), zip(*images.values(), strict=True))
    ids = images["TEMPLATE_ID"]
    write_csv(folder / PAIRS, PAIR_COLUMNS, zip(ids[first], ids[second], strict=True))
    write_json(folder / PROTOCOL, Protocol(names=NAMES).to_dict())

    reference = Reference.load(folder)
    write_pairs(kit.template(phase), reference.template, rng.random_sample(len(first)).round(3))
    hardship = 0.25 * images["GLASSES"] + 0.15 * images["HEAD_POSE"]
    conditions = hardship[first] + hardship[second]
    planted = group[first] == 3
    scores = Verifier(2.4).scores(reference.people, conditions + 0.8 * planted, rng)
    baseline = measure(reference.design, np.round(scores, 4))
    write_json(folder / BASELINE, {"format": 1, "simulated": True, **to_json(baseline.scores)})
    if phase == "dev":
        scores = Verifier(3.0).scores(reference.people, conditions + 0.55 * planted, rng)
        write_pairs(kit.sample_submission, reference.template, np.round(scores, 4))


def write_demo(folder: Path) -> None:
    kit = Kit(folder)
    write_phase(kit, "dev", people=1050, pairs=28_000, seed=2020)
    write_phase(kit, "test", people=1050, pairs=28_000, seed=2021, first_id=10_000)


if __name__ == "__main__":
    write_demo(Path(sys.argv[1]))
