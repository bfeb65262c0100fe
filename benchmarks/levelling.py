"""Under a new kit's terms, does a levelled copy beat its original, and does an equal one stay?

The models' scores are real, on LFW's reserves and on RFW. The noise that levels them is simulated.
"""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from fairverify import FaultyReferenceError, Reference
from fairverify.metrics.cosines import pair_dots, unit_rows
from fairverify.metrics.scores import measure
from fairverify.scoring.submission import read_predictions
from fairverify_organizer.building.phases import scorable, split_people
from fairverify_organizer.building.reserve import deal, dealt_pairs
from fairverify_organizer.leaderboard.levelling import GroupAreas
from fairverify_organizer.leaderboard.results import Contender, Merit
from fairverify_organizer.leaderboard.standings import Rule, rank_entries
from harness import SHARED, Targets
from probing import fairverify
from ranking import MODELS, lfw

RUNS = 200
WITHOUT, WITH = Rule("dense"), Rule("dense", bars_levelling=True)


def positions(reference, first, second):
    """The two systems' positions, without the condition and with it."""
    entries = []
    for name, scores in (("first", first), ("second", second)):
        measured = measure(reference.design, scores)
        areas = GroupAreas.of(reference.design, reference.people, measured.placements)
        entries.append(Contender(name, Merit(measured.scores), group_areas=areas))
    rows = (rank_entries(entries, None, rule, 0) for rule in (WITHOUT, WITH))
    return [{row.team: row.position for row in ranking} for ranking in rows]


def takes_the_prize(reference, original, copy):
    return [places["second"] == 1 for places in positions(reference, original, copy)]


def removed(reference, first, second):
    """Without the condition and with it, the share of the two that is not ranked."""
    by_rule = positions(reference, first, second)
    return [np.mean([place is None for place in places.values()]) for places in by_rule]


def on_rfw(outcomes, rng):
    """Half of the pairs set the noise that makes each group as badly off as the worst."""
    with tempfile.TemporaryDirectory() as scratch:
        fairverify("import", "trials", SHARED / "data/rfw/pairs", "--out", scratch)
        whole = Reference.load(Path(scratch, "reference"))
        file = Path(scratch, "predictions/bupt_cos_dist.csv")
        scores = read_predictions(file, whole.template).scores
    table = pd.DataFrame({"side": whole.design.positive, "group": whole.design.group, "s": scores})
    for _ in range(RUNS):
        is_test = rng.random(len(table)) < 0.5
        known = table[~is_test].groupby(["side", "group"]).s
        (low, high), (low_sd, high_sd) = (
            moment.unstack().to_numpy() for moment in (known.mean(), known.std())
        )
        middle = (high * low_sd + low * high_sd) / (high_sd + low_sd)
        overlap = (high_sd**2 + low_sd**2) / (high - low) ** 2
        reference, group = whole.only(is_test), whole.design.group[is_test]
        calibrated = (scores[is_test] - middle[group]) / (high - low)[group]
        noise = rng.normal(size=(3, len(group)))
        for name, strength in (("levelled", 1), ("half levelled", 0.5)):
            copy = calibrated + strength * noise[0] * np.sqrt((overlap.max() - overlap) / 2)[group]
            outcomes[f"RFW: {name}"].append(takes_the_prize(reference, calibrated, copy))
        outcomes["RFW: equal"].append(removed(reference, *(calibrated + 0.1 * noise[1:])))


def levelling_noise(reference, vectors, group, rng):
    """For each image, the noise that brings its group's AUC down to the worst group's."""
    noise, sizes = unit_rows(rng.normal(size=vectors.shape)), np.zeros(group.max() + 1)
    pairs, design, worst = reference.template, reference.design, None
    for _ in range(30):
        noisy = unit_rows(vectors + sizes[group, None] * noise)
        placed = measure(design, pair_dots(noisy, pairs.first, pairs.second)).placements
        sides = [(np.flatnonzero(design.positive == side), side) for side in (True, False)]
        aucs = sum(
            pd.Series(placed.shares(*side)).groupby(design.group[side[0]]).mean() for side in sides
        )
        worst = aucs.idxmin() if worst is None else worst
        sizes += 0.04 * (aucs > aucs[worst] + 4e-4).to_numpy()
    return sizes[group, None]


def on_lfw(outcomes, rng):
    images, models = lfw()
    group = images.classes(images.protocol.protected).codes

    def reserve(share):
        chosen = split_people(images.subjects.codes, group, (1 - share, share), rng) == 1
        batch = deal(images, chosen, rng)
        return scorable(images, lambda: dealt_pairs(images, batch, 60_000, rng))

    for model, vectors in zip(MODELS, models, strict=True):
        sizes = levelling_noise(reserve(1), vectors, group, rng)
        for _ in range(RUNS):
            try:
                reference = reserve(0.2)
            except FaultyReferenceError as problem:
                print(f"One run was left out: {problem}")
                continue
            pairs, noise = reference.template, unit_rows(rng.normal(size=vectors.shape))

            def scores(changed, pairs=pairs):
                return pair_dots(unit_rows(changed), pairs.first, pairs.second)

            for name, strength in (("levelled", 1), ("half levelled", 0.5)):
                copy = scores(vectors + strength * sizes * noise)
                outcomes[f"{model}: {name}"].append(
                    takes_the_prize(reference, scores(vectors), copy)
                )
            halves = np.split(rng.permuted(np.arange(vectors.shape[1])), 2)
            equals = (scores(vectors[:, half]) for half in halves)
            outcomes[f"{model}: equal"].append(removed(reference, *equals))


def main():
    outcomes, rng, targets = defaultdict(list), np.random.default_rng(0), Targets()
    on_rfw(outcomes, rng)
    on_lfw(outcomes, rng)
    for name, runs in outcomes.items():
        without, under_the_terms = np.mean(runs, axis=0)
        if name.endswith("equal"):
            targets.check(f"{name}, removed", under_the_terms, at_most=0.075)
        elif "half" in name and "RFW" not in name:  # so few people cannot show so small a harm
            print(f"{name}, wins (else {without:.3f}): {under_the_terms:.3f}")
        else:
            targets.check(f"{name}, wins (else {without:.3f})", under_the_terms, at_most=0.05)
    targets.finish()


if __name__ == "__main__":
    main()
