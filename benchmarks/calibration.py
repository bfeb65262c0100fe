"""False alarms, power and coverage of the intervals, by simulation over real annotations.

Each run draws new people, new pairs and new scores. Glasses and a turned head make pairs
harder for every group alike, so the fair systems do have unadjusted bias.
"""

import argparse
from collections import defaultdict

import numpy as np
from numpy.random import RandomState
from scipy.special import ndtr

from fairverify import Reference
from fairverify.demo.simulate import Verifier
from fairverify.io.ids import IdIndex
from fairverify.io.template import Template
from fairverify.io.terminal import progress
from fairverify.scoring.assessment import assess_entry, with_intervals
from fairverify.scoring.submission import Predictions
from harness import Targets, covers, differences, random_pairs, real_annotations

VERIFIER = Verifier(separation=2.8)
PLANTED = 0.62  # a handicap that gives a bias near 0.05


def true_scores(design, handicap):
    """What the scores would be with endless people, in closed form for normal scores."""
    mean = np.where(design.positive, VERIFIER.separation - handicap, handicap)
    truth = {}
    for cells in design.sides:
        others, counts = np.unique(mean[design.positive != cells.positive], return_counts=True)
        own, kind = np.unique(mean, return_inverse=True)
        lead = (own[:, None] - others) * (1 if cells.positive else -1)
        placement = (ndtr(lead / np.sqrt(2)) @ counts / counts.sum())[kind]
        table = (np.bincount(cells.cell, placement[cells.rows]) / cells.size)[cells.grid]
        truth[cells.name] = (table.max(axis=1, keepdims=True) - table).mean(axis=0)
        truth[f"bias_{cells.name}"] = np.ptp(truth[cells.name])
        truth["accuracy"] = placement[design.positive == cells.positive].mean()
    return truth


def one_run(images, index, people, pairs, seed):
    """Yield (measure, outcome) for one simulated challenge."""
    rng = RandomState(seed)
    subjects = images.subjects.codes
    chosen = np.isin(subjects, rng.choice(subjects.max() + 1, people, replace=False))
    groups = np.where(chosen, images.classes(images.protocol.protected).codes, -1)
    first, second = random_pairs(subjects, groups, pairs, rng)
    reference = Reference(images, Template(index, first, second))
    design = reference.design
    hardship = sum(0.1 * (images.attributes[name].codes == 1) for name in ("GLASSES", "HEAD_POSE"))
    fair = hardship[first] + hardship[second]

    def draw(handicap):
        return Predictions(VERIFIER.scores(reference.people, handicap, rng), [])

    for side in ("positive", "negative"):
        key = f"bias_{side}"
        harmed = (design.group == seed % 4) & (design.positive == (side == "positive"))
        systems = {"fair": fair, "biased": fair + PLANTED * harmed}
        entries = {name: draw(handicap) for name, handicap in systems.items()}
        for name, handicap in systems.items():
            truth = true_scores(design, handicap)
            found = with_intervals(assess_entry(entries[name], reference), seed).assessment
            tests = found.uncertainty
            yield (
                f"{side}: {'false alarms' if name == 'fair' else 'power'}",
                tests.p_value[side] <= 0.05,
            )
            yield f"{side}: true bias, {name}", truth[key]
            yield f"{side}: measured bias, {name}", found.scores[key]
            yield f"{side}: coverage of bias, {name}", covers(tests.intervals[key], truth[key])
            yield "coverage of accuracy", covers(tests.intervals.accuracy, truth["accuracy"])
            bounds = [group.test.interval for group in found.sides[side].groups]
            yield (
                f"{side}: coverage of every discrimination, {name}",
                all(map(covers, bounds, truth[side])),
            )
            if name == "fair":
                yield (
                    f"{side}: false alarms of the noise floor",
                    found.scores[key] > tests.noise_floor[side],
                )
            apart = differences(entries[name], draw(handicap), reference)
            yield (
                f"{side}: false alarms of compare, both {name}",
                apart[key].better is not None,
            )
            yield "false alarms of compare, accuracy", apart.accuracy.better is not None
        # One system with and without the planted harm, as when a team changes its method.
        shift = PLANTED * harmed * (-1 if side == "positive" else 1)
        changed = Predictions(entries["fair"].scores + shift, [])
        row = differences(entries["fair"], changed, reference)[key]
        yield f"{side}: compare finds the planted harm", row.better == "A"
        yield f"{side}: coverage of compare", covers(row.interval, -truth[key])


def simulate(images, runs, people, pairs, first_seed=10_000):
    index = IdIndex(images.ids)
    outcomes = defaultdict(list)
    for seed in progress(range(first_seed, first_seed + runs), "Simulating"):
        for name, outcome in one_run(images, index, people, pairs, seed):
            outcomes[name].append(outcome)
    return {name: float(np.mean(values)) for name, values in sorted(outcomes.items())}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=600)
    parser.add_argument("--people", type=int, default=850)
    parser.add_argument("--pairs", type=int, default=100_000)
    targets = Targets()
    targets.check_shares(simulate(real_annotations(), **vars(parser.parse_args())))
    targets.finish()


if __name__ == "__main__":
    main()
