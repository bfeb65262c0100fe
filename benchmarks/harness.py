"""What the benchmarks share: the real annotations, simulated phases and process timing."""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import RandomState

from fairverify import Reference
from fairverify.demo.simulate import Verifier
from fairverify.evaluation.comparing import compare_systems
from fairverify.io.annotations import Annotations
from fairverify.io.ids import IdIndex
from fairverify.io.protocol import Protocol
from fairverify.io.template import Template, write_pairs
from fairverify.metrics.arrays import Array, factorize, unordered_key

SHARED = Path(__file__).resolve().parents[2] / "shared"
ANNOTATIONS = Path(os.environ.get("ANNOTATIONS", SHARED / "data/fairfacerec/train_annotations.csv"))
FAIRVERIFY = [sys.executable, "-m", "fairverify"]

# A small process starts the measured one: a child's peak memory includes its parent's at the fork.
_WATCH = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
seconds = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
peak *= 1 if sys.platform == "darwin" else 1024
print(json.dumps([seconds, peak / 1e6, done.returncode, done.stderr[-2000:]]))
"""


def run_once(command, status=0):
    """Seconds and peak megabytes of a whole process."""
    watched = subprocess.check_output([sys.executable, "-c", _WATCH, *map(str, command)])
    seconds, megabytes, code, errors = json.loads(watched)
    if code != status:
        raise SystemExit(f"{command} ended with {code}:\n{errors}")
    return seconds, megabytes


def race(commands, rounds=5):
    """Median seconds and peak megabytes. Commands take turns, so that drift hits all alike."""
    runs = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            runs[name].append(run_once(command))
    return {
        name: (statistics.median(s for s, _ in found), max(m for _, m in found))
        for name, found in runs.items()
    }


class Targets:
    def __init__(self):
        self.missed = 0

    def check(self, name, value, *, at_most=None, at_least=None):
        met = value <= at_most if at_least is None else value >= at_least
        bound = f"at most {at_most}" if at_least is None else f"at least {at_least}"
        print(f"{name:<58}{value:>10.3f}  {bound:<16}{'ok' if met else 'MISSED'}", flush=True)
        self.missed += not met

    def check_shares(self, shares):
        for name, share in shares.items():
            if "false alarms" in name:
                self.check(name, share, at_most=0.075)
            elif "power" in name:
                self.check(name, share, at_least=0.85)
            elif name.startswith("clean"):
                self.check(name, share, at_least=0.95)
            elif "withholds" in name:
                self.check(name, share, at_most=0.1)
            elif "coverage" in name:
                self.check(name, share, at_least=0.92)
            else:
                print(f"{name:<58}{share:>10.3f}")

    def finish(self):
        sys.exit(1 if self.missed else 0)


def covers(interval, value):
    return interval[0] - 1e-12 <= value <= interval[1] + 1e-12


def _partners(images: Array, key: Array, rng: RandomState) -> Array:
    """For each of `images`, a random image with the same key."""
    order = np.argsort(key, kind="stable")
    sizes = np.bincount(key)
    starts = np.cumsum(sizes) - sizes
    return order[starts[key[images]] + rng.randint(0, sizes[key[images]])]


def random_pairs(subject: Array, group: Array, pairs: int, rng: RandomState) -> tuple[Array, Array]:
    """Distinct same-group pairs, half of them positive, with every image equally likely."""
    usable = np.flatnonzero(group >= 0)
    subject, group = subject[usable], group[usable]
    _, person = factorize(subject.astype(np.int64) * (group.max() + 1) + group)
    chosen = []
    for positive, wanted in ((True, pairs // 2), (False, pairs - pairs // 2)):
        keys = np.empty(0, np.int64)
        for _ in range(40):
            first = rng.randint(0, len(usable), 2 * wanted)
            second = _partners(first, person if positive else group, rng)
            keep = (first != second) & ((subject[first] == subject[second]) == positive)
            keys = np.sort(np.append(keys, unordered_key(first[keep], second[keep], len(usable))))
            keys = keys[np.diff(keys, prepend=-1) > 0]
            if len(keys) >= wanted:
                break
        chosen.append(rng.permutation(keys)[:wanted])
    low, high = np.divmod(rng.permutation(np.concatenate(chosen)), len(usable))
    swap = rng.random_sample(len(low)) < 0.5
    return usable[np.where(swap, high, low)], usable[np.where(swap, low, high)]


def real_annotations(source=ANNOTATIONS):
    if not source.exists():
        raise SystemExit("Set ANNOTATIONS to the 2020 challenge's training annotation file.")
    return Annotations.load(source, Protocol())


def write_predictions(path, reference, scores, order=slice(None)):
    ids = np.array(reference.images.ids, object)
    columns = ids[reference.template.first], ids[reference.template.second], scores
    with path.open("w") as stream:
        stream.write("TEMPLATE_ID1,TEMPLATE_ID2,SCORE\n")
        rows = zip(*(column[order].tolist() for column in columns), strict=True)
        stream.writelines(f"{a},{b},{score:.17f}\n" for a, b, score in rows)


def write_phase(folder, pairs, seed=0, source=ANNOTATIONS):
    """Random pairs over the real annotations, with simulated scores written as in 2020."""
    rng = RandomState(seed)
    images = real_annotations(source)
    groups = images.classes(images.protocol.protected).codes
    first, second = random_pairs(images.subjects.codes, groups, pairs, rng)
    write_pairs(folder / "pairs.csv", Template(IdIndex(images.ids), first, second))
    (folder / "images.csv").write_bytes(source.read_bytes())
    reference = Reference.load(folder)
    scores = Verifier().scores(reference.people, 0.0, rng) / 8
    write_predictions(folder / "predictions.csv", reference, scores)
    write_predictions(folder / "shuffled.csv", reference, scores, rng.permutation(len(scores)))
    return reference


def write_text_phase(folder):
    """A million pairs whose ids are paths."""
    real_annotations()
    images = pd.read_csv(ANNOTATIONS, dtype=str)
    images["TEMPLATE_ID"] = "person_" + images.SUBJECT_ID + "/photo_" + images.TEMPLATE_ID + ".jpg"
    folder.mkdir()
    images.to_csv(folder / "images.csv", index=False)
    return write_phase(folder, 1_000_000, source=folder / "images.csv")


def write_wide_phase(folder):
    """A million pairs over 35,000 images, the size of the 2020 test phase."""
    real_annotations()
    header, *rows = ANNOTATIONS.read_text().splitlines()
    folder.mkdir(exist_ok=True)
    rows.sort(key=lambda row: row.split(",")[1])  # by person, to keep people whole
    (folder / "images.csv").write_text("\n".join([header, *rows[:35_000]]))
    return write_phase(folder, 1_000_000, source=folder / "images.csv")


def score_command(folder, *options, file="predictions.csv"):
    return [*FAIRVERIFY, "score", folder / file, "--reference", folder, "--json", *options]


def differences(first, second, reference):
    """Of each score, between two systems' predictions."""
    compared = compare_systems({"A": first, "B": second}, reference)
    return compared.comparisons[0].differences
