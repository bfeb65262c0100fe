"""What `build`'s pairs give away, and what their design costs, on real annotations.

The attacks see the template alone, and are told one bit for each group.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import RandomState
from scipy.sparse import csr_matrix
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from fairverify import Reference
from fairverify.demo.simulate import Verifier
from fairverify.io.ids import IdIndex
from fairverify.io.template import Template
from fairverify.metrics.arrays import unordered_key
from fairverify.metrics.cosines import pair_dots
from fairverify.metrics.sampling import same_group_pairs
from fairverify.scoring.assessment import assess_entry, with_intervals
from fairverify.scoring.submission import Predictions
from fairverify_organizer.building.leaks import shared_partners, two_colouring
from fairverify_organizer.building.pairing import choose_pairs
from harness import (
    ANNOTATIONS,
    FAIRVERIFY,
    SHARED,
    Targets,
    random_pairs,
    real_annotations,
)
from ranking import MODELS, lfw

DRAWS = 20
SAMPLED = 50_000


def build(source, out, *options):
    command = [*FAIRVERIFY, "build", source, "--out", out, *options]
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return Reference.load(out / "reference_data/test")


def features(reference):
    """For a sample of the pairs: their ids, their place, and their surroundings in the list."""
    pairs, size = reference.template, len(reference.template.ids)
    a, b = pairs.first, pairs.second
    rows = np.random.default_rng(0).permutation(len(pairs))[:SAMPLED]
    graph = csr_matrix((np.ones(2 * len(a)), (np.r_[a, b], np.r_[b, a])), (size, size))
    degree, ids = graph.sum(axis=1).A1, np.array(pairs.ids, float)
    as_first = np.bincount(a, minlength=size)
    mean_row = np.bincount(np.r_[a, b], np.tile(np.arange(len(a)), 2), size) / degree.clip(1)
    per_image = (degree, graph @ degree, ids, graph @ ids, as_first, mean_row)
    columns = [f(trait[a], trait[b])[rows] for trait in per_image for f in (np.add, np.subtract)]
    return np.column_stack([*columns, rows, shared_partners(pairs, rows)]), rows


def best_with_bits(guess, positive, group):
    """Try every way of turning the groups round."""
    guess, groups = guess - np.median(guess) + 1e-12, group.max() + 1
    signs = ([1 - 2 * (n >> bit & 1) for bit in range(groups)] for n in range(2**groups))
    return max(roc_auc_score(positive, guess * np.take(sign, group)) for sign in signs)


def attack(title, reference, others, targets):
    learnt = [(*features(other), other.design.positive) for other in others]
    learner = HistGradientBoostingClassifier(random_state=0).fit(
        np.vstack([table for table, _, _ in learnt]),
        np.concatenate([positive[rows] for _, rows, positive in learnt]),
    )
    (table, rows), pairs = features(reference), reference.template
    colours = two_colouring(pairs.first, pairs.second, len(pairs.ids), np.random.default_rng(0))
    guesses = {
        "two-colouring": colours[rows],
        "learner": learner.predict_proba(table)[:, 1],
        "the bits alone": np.zeros(len(rows)),
    }
    for name, guess in guesses.items():
        auc = best_with_bits(guess, reference.design.positive[rows], reference.design.group[rows])
        targets.check(f"{title}, {len(reference):,} pairs: {name}", auc, at_most=0.6)


def precision(reference, scores):
    """The widths of the three intervals, and the two noise floors."""
    uncertainty = with_intervals(
        assess_entry(Predictions(scores, []), reference), 0
    ).assessment.uncertainty
    widths = [np.ptp(interval) for interval in uncertainty.intervals.values()]
    return [*widths, uncertainty.noise_floor.bias_positive, uncertainty.noise_floor.bias_negative]


def describe(title, references, figures):
    def counts(reference):
        people, design = reference.people, reference.design
        meetings = unordered_key(people.first, people.second, people.size)[~design.positive]
        strata = [len(cells.grid) for cells in design.sides]
        return [len(reference), design.positive.sum(), len(np.unique(meetings)), *strata]

    sizes = np.mean(list(map(counts, references)), axis=0).round().astype(int)
    print(f"{title}\n    pairs, positive, pairs of people, complete strata: {sizes.tolist()}")
    print(f"    widths of intervals, noise floors: {np.mean(figures, axis=0).round(5).tolist()}")


def with_pairs(images, ends):
    return Reference(images, Template(IdIndex(images.ids), *ends))


def simulated_cost(built, kit):
    """Against as many random pairs, half of them positive, of all the same people's images."""
    images, key = real_annotations(), pd.read_csv(kit / "private/key.csv", dtype=str)
    is_test = np.isin(images.ids, key.ORIGINAL_TEMPLATE_ID[key.SPLIT == "test"].tolist())
    group = np.where(is_test, images.classes(images.protocol.protected).codes, -1)
    ends = random_pairs(images.subjects.codes, group, len(built), RandomState(0))
    for title, reference in {"blocks": built, "random pairs": with_pairs(images, ends)}.items():
        draws = (Verifier().scores(reference.people, 0.0, RandomState(n)) for n in range(DRAWS))
        figures = [precision(reference, scores) for scores in draws]
        describe(f"2020 annotations, simulated scores, {title}", [reference], figures)


def real_cost():
    rng, (images, models) = np.random.default_rng(0), lfw()
    group, everyone = (
        images.classes(images.protocol.protected).codes,
        np.ones(len(images.ids), bool),
    )
    designs = {
        "blocks": lambda: choose_pairs(images, everyone, 1_000_000, rng),
        "as `split` draws": lambda: same_group_pairs(images.subjects.codes, group, 1_000_000, rng),
    }
    for title, draw in designs.items():
        references = [with_pairs(images, draw()) for _ in range(3)]
        for name, vectors in zip(MODELS, models, strict=True):
            figures = [
                precision(ref, pair_dots(vectors, ref.template.first, ref.template.second))
                for ref in references
            ]
            describe(f"All of LFW, {name}, {title}", references, figures)


def main():
    targets = Targets()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command = [*FAIRVERIFY, "import", "lfw", SHARED / "data/lfw", "--out", folder / "lfw"]
        subprocess.run(command, check=True, capture_output=True)
        photos = folder / "lfw/annotations.csv"
        cases = [("LFW", photos, "20/30/50", n) for n in (5000, 20_000, 1_000_000)]
        cases += [("LFW", photos, "70/10/20", 1_000_000)]
        cases += [("2020", ANNOTATIONS, "70/10/20", n) for n in (5000, 50_000, 400_000, 1_000_000)]
        for number, (title, source, split, pairs) in enumerate(cases):
            options = ["--split", split, "--pairs", pairs, "--seed"]
            built, *others = (
                build(source, folder / f"{number}-{n}", *options, n) for n in range(3)
            )
            attack(title, built, others, targets)
        simulated_cost(built, folder / f"{number}-0")
    real_cost()
    targets.finish()


if __name__ == "__main__":
    main()
