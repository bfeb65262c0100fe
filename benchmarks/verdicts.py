"""False alarms, power and coverage on real face models, whose people are dealt to groups by lot.

A lot cannot be biased, so any gap that is found is a false alarm unless it was planted.
"""

import argparse
from collections import defaultdict
from functools import cache

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from faces import DATA, MODELS, column, cosines, lfw, reference_of, same_group_pairs
from fairverify.io.terminal import progress
from fairverify.metrics.shapes import ERROR_OF
from fairverify.scoring.assessment import assess_entry, with_intervals, with_rates
from fairverify.scoring.submission import Predictions
from fairverify_organizer.leaderboard.results import Contender, Merit, Sensitivity
from fairverify_organizer.leaderboard.standings import Rule, order, rank_entries
from harness import Targets, covers, differences

SHARES = (0.45, 0.30, 0.15, 0.10)
HARMED = 2
NEGATIVES = 30_000


def deal(subject, rng):
    people = subject.max() + 1
    return np.searchsorted(np.cumsum(SHARES), (rng.permutation(people) + 0.5) / people)[subject]


class Population:
    """One model on all pairs of all people: the truth that each run samples."""

    def __init__(self, model):
        subject, pairs = lfw().subjects.codes, np.triu_indices(len(lfw().ids), 1)
        scores, same = cosines(model)[pairs], subject[pairs[0]] == subject[pairs[1]]
        self.scores = {"positive": np.sort(scores[same]), "negative": np.sort(scores[~same])[::5]}
        self.harm = {"positive": -0.3 * scores[same].mean(), "negative": 0.45 * scores[~same].std()}

    @cache  # noqa: B019 (populations live as long as the process)
    def auc(self, positive=0.0, negative=0.0):
        same, others = self.scores["positive"] + positive, self.scores["negative"] + negative
        return roc_auc_score(
            np.arange(len(same) + len(others)) < len(same), np.append(same, others)
        )

    def bias(self, side, strength=1.0):
        return self.auc() - self.auc(**{side: strength * self.harm[side]})

    def rate(self, side, threshold, shift=0.0):
        below = np.searchsorted(self.scores[side], threshold - shift) / len(self.scores[side])
        return below if side == "positive" else 1 - below


population = cache(Population)


def judge(reference, scores):
    return with_rates(
        with_intervals(assess_entry(Predictions(scores, []), reference), 0)
    ).assessment


def false_alarms(found):
    yield "false alarms of the whole finding", found.gaps.found
    for side, rate in ERROR_OF.items():
        yield f"false alarms, {side}", found.uncertainty.p_value[side] <= 0.05
        yield f"false alarms, {rate}", found.rates.p_value[rate] <= 0.05
        yield (
            f"coverage of a bias of 0, {side}",
            found.uncertainty.intervals[f"bias_{side}"].low <= 0,
        )


def rate_coverage(found, truth, side, harm, label):
    threshold = found.rates.shared_threshold.threshold
    rows = [group.errors[ERROR_OF[side]] for group in found.rates.groups]
    rates = [truth.rate(side, threshold, harm * (place == HARMED)) for place in range(len(rows))]
    overall = np.average(rates, weights=[row.pairs for row in rows])
    for row, rate in zip(rows, rates, strict=True):
        yield f"coverage of {ERROR_OF[side]}, {label}", covers(row.interval, rate)
        if row.ratio is not None:
            yield (
                f"coverage of its ratio, {ERROR_OF[side]}, {label}",
                covers(row.ratio_interval, rate / overall),
            )


def dealt(rng, conditions=None, subject=None):
    subject = lfw().subjects.codes if subject is None else subject
    group = deal(subject, rng)
    pairs = same_group_pairs(subject, group, NEGATIVES, rng)
    return reference_of(subject, group, *pairs, conditions), pairs


def harmed(reference, side):
    return (reference.design.group == HARMED) & (reference.design.positive == (side == "positive"))


def names_the_harmed(gaps, side):
    ratio = gaps.ratios[ERROR_OF[side]]
    named = [ratio.group] if ratio and ratio.clear else []
    named += [own.group for own in gaps.scores if own.worse and own.side == side]
    return f"GROUP={HARMED}" in named


def plain(model, rng):
    (reference, pairs), truth = dealt(rng), population(model)
    scores = cosines(model)[pairs]
    fair = judge(reference, scores)
    yield from false_alarms(fair)
    yield "coverage of accuracy", covers(fair.uncertainty.intervals.accuracy, truth.auc())
    for side, harm in truth.harm.items():
        key, worse = f"bias_{side}", scores + harm * harmed(reference, side)
        biased = judge(reference, worse)
        yield f"power, {side}", biased.uncertainty.p_value[side] <= 0.05
        yield f"power of the whole finding, {side}", names_the_harmed(biased.gaps, side)
        yield (
            f"the gap shows in the rates too, {side}",
            biased.rates.p_value[ERROR_OF[side]] <= 0.05,
        )
        yield (
            f"coverage of the planted bias, {side}",
            covers(biased.uncertainty.intervals[key], truth.bias(side)),
        )
        yield from rate_coverage(fair, truth, side, 0, "fair")
        yield from rate_coverage(biased, truth, side, harm, "biased")
        row = differences(Predictions(scores, []), Predictions(worse, []), reference)[key]
        yield f"compare finds the harm, {side}", row.better == "A"
        yield f"coverage of compare, {side}", covers(row.interval, -truth.bias(side))


def strata(model, rng):
    reference, pairs = dealt(rng, {name: lfw().attributes[name] for name in ("GLASSES", "AGE")})
    scores = cosines(model)[pairs]
    yield from false_alarms(judge(reference, scores))
    for side, harm in population(model).harm.items():
        biased = judge(reference, scores + harm * harmed(reference, side))
        yield f"power, {side}", biased.uncertainty.p_value[side] <= 0.05


def longer_tail(model, rng):
    """Real gaps look like this: a group's negatives spread 25% wider, about the same mean."""
    reference, pairs = dealt(rng)
    scores, mean = cosines(model)[pairs], population(model).scores["negative"].mean()
    wider = scores + 0.25 * (scores - mean) * harmed(reference, "negative")
    found = judge(reference, wider).uncertainty
    yield "the longer tail is found", found.p_value.bias_negative <= 0.05


def wrong_photos(model, rng):
    subject = lfw().subjects.codes.copy()
    moved = rng.choice(len(subject), 5, replace=False)
    subject[moved] = (subject[moved] + rng.integers(1, subject.max(), 5)) % (subject.max() + 1)
    reference, pairs = dealt(rng, subject=subject)
    yield from false_alarms(judge(reference, cosines(model)[pairs]))


def one_person_cells(model, rng, places=100):
    """Two groups. Each condition holds one person of each, so a negative cell holds one couple."""
    subject = lfw().subjects.codes
    place, group = np.divmod(rng.permutation(subject.max() + 1)[subject], 2)
    pairs = same_group_pairs(subject, np.where(place < places, group, -1), NEGATIVES, rng)
    reference = reference_of(subject, group, *pairs, {"PLACE": column(place)})
    yield from false_alarms(judge(reference, cosines(model)[pairs]))


@cache
def voice_trials():
    trials = pd.read_csv(DATA / "scores/resnetse34v2_H-eval_scores.csv.xz")
    ends, ids = pd.factorize(pd.concat([trials.ref_file, trials.com_file]))
    return pd.factorize(ids.str[:7])[0], np.split(ends, 2), trials.sc.to_numpy(), ids.tolist()


def voices(rng):
    subject, pairs, scores, ids = voice_trials()
    yield from false_alarms(
        judge(reference_of(subject, deal(subject, rng), *pairs, ids=ids), scores)
    )


def ranking(models, rng):
    """A field of each model as it is, with its negatives harmed, and with its positives harmed."""
    reference, pairs = dealt(rng)
    teams, truths, fair = [], [], []
    for model in models:
        truth, scores = population(model), cosines(model)[pairs]
        fair.append(Predictions(scores, []))
        for side, strength in (("negative", 0), ("negative", 1), ("positive", 0.5)):
            hit = harmed(reference, side)
            found = assess_entry(
                Predictions(scores + strength * truth.harm[side] * hit, []), reference
            )
            merit, moves = (
                Merit(found.measured.scores),
                Sensitivity.of(found.measured, found.inference),
            )
            teams.append(Contender(str(len(teams)), merit, sensitivity=moves))
            share = (
                SHARES[HARMED]
                if side == "positive"
                else SHARES[HARMED] ** 2 / np.square(SHARES).sum()
            )
            bias = truth.bias(side, strength)
            truths.append(
                [
                    truth.auc() - share * bias,
                    bias * (side == "positive"),
                    bias * (side == "negative"),
                ]
            )
    _, positions = order(np.array(truths), "average")
    for row in rank_entries(teams, None, Rule("average"), 0):
        low, high = row.rank_interval
        yield (
            f"coverage of team {row.team}'s position",
            low <= positions[int(row.team)] <= high,
        )
        yield f"share of the {len(teams)} positions in a range", (high - low + 1) / len(teams)
    for other in fair[1:]:
        apart = differences(fair[0], other, reference)
        for side in ERROR_OF:
            yield (
                f"false alarms of compare, {side}",
                apart[f"bias_{side}"].better is not None,
            )


def shares(case, runs, *arguments, first_seed=0):
    outcomes = defaultdict(list)
    for seed in progress(range(first_seed, first_seed + runs), case.__name__):
        for name, outcome in case(*arguments, np.random.default_rng(seed)):
            outcomes[name].append(outcome)
    return {name: float(np.mean(values)) for name, values in sorted(outcomes.items())}


def main():
    by_model = {
        case.__name__: case for case in (plain, strata, longer_tail, wrong_photos, one_person_cells)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--models", nargs="+", default=MODELS, help="names, or .npz files")
    parser.add_argument("--cases", nargs="+", default=[*by_model, "voices", "ranking"])
    options, targets = parser.parse_args(), Targets()
    jobs = [(case, [model]) for case in by_model.values() for model in options.models]
    for case, arguments in [*jobs, (voices, []), (ranking, [options.models])]:
        if case.__name__ in options.cases:
            print(f"\n{case.__name__}", *arguments)
            targets.check_shares(
                shares(case, options.runs, *arguments, first_seed=options.first_seed)
            )
    targets.finish()


if __name__ == "__main__":
    main()
