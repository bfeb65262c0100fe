"""How often `evaluate` is wrong, on real face models whose people are dealt to groups by lot.

A lot cannot be biased, so any gap that the finding claims is a false alarm unless it was planted.
"""

import argparse
import warnings
from dataclasses import dataclass
from functools import cache
from unittest import mock

import numpy as np

import fairverify
from faces import MODELS, cosines, lfw, vectors
from fairverify.evaluation.drawn_list import DrawnList
from fairverify.metrics.matcher import Matcher
from harness import Targets, covers
from verdicts import HARMED, deal, population, shares

FMR = 1e-3
NOISE = 0.5  # the length of the noise on a unit vector


def evaluated(systems, group, rows=slice(None), **options):
    people = lfw().subjects.codes[rows]
    with warnings.catch_warnings(action="ignore"):
        options = options or {"fmr": FMR}
        return fairverify.evaluate(systems, people=people, groups=group, **options).to_dict()


def with_gap(model, group, side=None):
    """The gaps of `verdicts.py`, or none. No vectors could lower one person's pairs alone."""
    person, is_harmed = lfw().subjects.codes, group == HARMED
    harm = population(model).harm[side] if side else 0
    # Offsets raise the negative pairs. What they do to the positive ones is undone.
    raised, change = (harm, -harm) if side == "negative" else (0, harm)
    offsets = -raised / 2 * is_harmed

    @dataclass(frozen=True, eq=False)
    class Planted(Matcher):
        def scores(self, first, second):  # looked up, to save a third of the time
            first, second = self.rows[first], self.rows[second]
            is_hit = (person[first] == person[second]) & is_harmed[first]
            return (
                cosines(model)[first, second] - offsets[first] - offsets[second] + change * is_hit
            )

        def scores_among(self, images):
            return self.scores(*images[np.array(np.triu_indices(len(images), 1))])

    with mock.patch("fairverify.evaluation.entrants.Matcher", Planted):
        embeddings = fairverify.Embeddings(lfw().ids, vectors(model).astype(np.float32), offsets)
        return evaluated(embeddings, group)["systems"][0]


def names_the_harmed(gaps, kind, side):
    named = [gaps[kind]["group"]] if gaps[kind] and gaps[kind]["clear"] else []
    named += [own["group"] for own in gaps["scores"] if own["worse"] and own["side"] == side]
    return bool(gaps["found"]) and str(HARMED) in named


def gaps_of(model, group):
    fair = with_gap(model, group)
    yield "false alarms of the whole finding", bool(fair["gaps"]["found"])
    (point,) = fair["points"]
    for kind in ("fmr", "fnmr"):
        for row in point["groups"]:
            yield f"coverage of a group's {kind}", covers(row[f"{kind}_interval"], point[kind])
    for side, kind in (("positive", "fnmr"), ("negative", "fmr")):
        found = with_gap(model, group, side)["gaps"]
        yield f"power, {side}", names_the_harmed(found, kind, side)
        yield f"the errors alone show it, {side}", bool(found[kind] and found[kind]["clear"])


def gaps(models, rng):
    group = deal(lfw().subjects.codes, rng)
    for model in models:
        yield from ((f"{model}: {name}", value) for name, value in gaps_of(model, group))


def small_groups(model, rng):
    """Ten groups, as unequal as LFW's by gender and race: from 2 people to 337."""
    sizes = [337, 212, 123, 59, 49, 32, 22, 14, 11, 2]
    group = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))[lfw().subjects.codes]
    (found,) = evaluated(vectors(model), group)["systems"]
    yield "false alarms of the whole finding", bool(found["gaps"]["found"])
    yield "of them, in the errors", any(found["gaps"][kind]["clear"] for kind in ("fmr", "fnmr"))


def equals(model, rng):
    """Two copies of a model, each with noise of its own, on the real groups."""
    units, group = vectors(model), real_groups()
    noise = rng.normal(0, NOISE / np.sqrt(units.shape[1]), (2, *units.shape))
    with mock.patch.object(DrawnList, "draw", return_value=DrawnList(None, [], [])):  # unused here
        choice = evaluated({"a": units + noise[0], "b": units + noise[1]}, group)["choice"]
    by_worst, overall = (own["against"][0]["clear"] for own in (choice, choice["overall"]))
    yield "false alarms of the choice, by either measure", by_worst or overall


def real_groups():
    groups = lfw().classes(lfw().protocol.protected)
    return np.array([*groups.labels, None])[groups.codes]


@cache
def whole(model, **options):
    return evaluated(vectors(model), real_groups(), **options)["systems"][0]


def subsample(model, rng):
    """The real groups and their gaps, in a third of the people. The truth is all of them."""
    subject = lfw().subjects.codes
    rows = np.flatnonzero((rng.random(subject.max() + 1) < 1 / 3)[subject])
    options = {"fmr": 1e-2, "threshold": whole(model, fmr=FMR)["points"][0]["threshold"]}
    truth = whole(model, **options)
    (found,) = evaluated(vectors(model)[rows], real_groups()[rows], rows, **options)["systems"]
    rates = {row["group"]: row for row in truth["points"][-1]["groups"]}
    for kind in ("fmr", "fnmr"):
        for row in found["points"][-1]["groups"]:
            if interval := row[f"{kind}_interval"]:
                yield (
                    f"coverage of a real group's {kind}",
                    covers(interval, rates[row["group"]][kind]),
                )
        if (gap := found["gaps"][kind]) and (lower := rates[gap["against"]][kind]):
            low, high = gap["interval"]
            ratio = rates[gap["group"]][kind] / lower
            yield f"coverage of the finding's ratio, {kind}", covers((low, high or np.inf), ratio)
    interval = found["every_group"][0]["worst_fnmr_interval"]
    yield "coverage of the worst-group FNMR", covers(interval, truth["worst_fnmr"])


def main():
    cases = {case.__name__: case for case in (gaps, small_groups, equals, subsample)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--models", nargs="+", default=MODELS, help="names, or .npz files")
    parser.add_argument("--cases", nargs="+", default=list(cases), choices=list(cases))
    options, targets = parser.parse_args(), Targets()
    for name in options.cases:
        for models in [options.models] if name == "gaps" else options.models:
            print(f"\n{name} {models}", flush=True)
            found = shares(cases[name], options.runs, models, first_seed=options.first_seed)
            targets.check_shares(found)
    targets.finish()


if __name__ == "__main__":
    main()
