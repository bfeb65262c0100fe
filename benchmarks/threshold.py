"""Does the recommended threshold hold on new people? Do the intervals and the gates?

Each run draws people from a population, and is judged on all of that population.
"""

import argparse
import warnings
from collections import Counter, defaultdict
from functools import cache
from unittest import mock

import numpy as np
import pandas as pd

import fairverify
from faces import DATA, MODELS, cosines, lfw, reference_of, vectors
from fairverify.evaluation.drawn_list import DrawnList
from fairverify.io.terminal import progress
from fairverify.scoring.assessment import assess_entry, with_rates
from fairverify.scoring.submission import Predictions
from harness import Targets, covers
from verdicts import voice_trials

FMR = 1e-3
# Groups, and how many people are drawn from each.
FACES = {
    "10 to 150": {"male White": 150, "female White": 60, "male Asian": 15, "male Black": 10},
    "one of 10": {"male White": 10},
    "two of 10": {"male": 10, "female": 10},
    "30 and 150": {"male": 150, "female": 30},
    "two of 30": {"male": 30, "female": 30},
    "30 to 150, by race": {"male White": 150, "female White": 60, "male Asian": 30},
}
VOICES = {
    "10 to 150": {"m USA": 150, "f USA": 60, "m UK": 30, "f UK": 10},
    "30 to 150": {"m USA": 150, "f USA": 60, "m UK": 30, "f UK": 30},
    "two of 150": {"m": 150, "f": 150},
}
GROUPINGS = ("gender and race", "gender and White or not")
SIMULATED = (150, 60, 30, 10)


def evaluated(systems, people, groups, **options):
    """The labels are taken as settled. The drawn list is slow, and nothing here reads it."""
    no_suspects = mock.patch("fairverify.evaluation.checking.find_suspects", return_value=[])
    no_list = mock.patch.object(DrawnList, "draw", return_value=DrawnList(None, [], []))
    with no_list, no_suspects, warnings.catch_warnings(action="ignore"):
        options = {"fmr": FMR} | options
        return fairverify.evaluate(systems, people=people, groups=groups, **options).to_dict()


def listed(subject, group, first, second, scores):
    reference = reference_of(subject, group, first, second, ids=list(map(str, range(len(group)))))
    assessed = with_rates(assess_entry(Predictions(scores, []), reference), FMR)
    return fairverify.encoding.to_json(assessed.assessment.worst_group)


def outcomes(system, true_fmr):
    """`true_fmr` gives a group's FMR in the whole population, at a threshold."""
    (advised,) = system["recommended"]
    covered = [row for row in advised["groups"] if row["basis"]]
    yield "share of groups covered", len(covered) / len(advised["groups"])
    if covered:
        rates = [true_fmr(row["group"], advised["threshold"]) for row in covered]
        yield "it holds", max(rates) <= FMR
        yield "median worst FMR, over the target", max(rates) / FMR
        yield "median FNMR there", advised["fnmr"]
        for row, rate in zip(covered, rates, strict=True):
            yield "coverage of fmr_upper", rate <= row["fmr_upper"]
        if (counted := system["every_group"][0]["fnmr"]) is not None:
            yield "median FNMR with no margin", counted


def share_above(ordered, threshold):
    return 1 - np.searchsorted(ordered, threshold) / len(ordered)


@cache
def lfw_groups():
    """For each image, its gender, and its gender and race."""
    table = pd.read_csv(DATA / "lfw/people.csv").set_index("person")
    table = table.loc[[name.split("/")[-2] for name in lfw().ids]]
    by_race = (table.gender + " " + table.lfwa_majority).where(table.lfwa_majority != "none", None)
    return table.gender.to_numpy(), by_race.to_numpy()


def members(name):
    return lfw_groups()[" " in name] == name


@cache
def non_mated(model, name):
    rows, person = np.flatnonzero(members(name)), lfw().subjects.codes
    return np.sort(cosines(model)[np.ix_(rows, rows)][person[rows, None] < person[rows]])


def draw(subject, is_member, sizes, rng):
    """For each image, the place of its group in `sizes`, or -1 if its person is not drawn."""
    group = np.full(len(subject), -1)
    for place, (name, size) in enumerate(sizes.items()):
        drawn = rng.choice(np.unique(subject[is_member(name)]), size, replace=False)
        group[np.isin(subject, drawn)] = place
    return group


def faces(model, design, rng):
    subject, names = lfw().subjects.codes, np.array(list(FACES[design]))
    group = draw(subject, members, FACES[design], rng)
    rows = group >= 0
    (system,) = evaluated(vectors(model)[rows], subject[rows], names[group[rows]])["systems"]
    return outcomes(system, lambda name, at: share_above(non_mated(model, name), at))


@cache
def speakers(name):
    """Which recordings are of this group, and all its non-mated scores."""
    subject, (first, second), scores, ids = voice_trials()
    table = pd.read_csv(DATA / "scores/vox1_meta.csv", sep="\t", index_col=0)
    table = table.loc[[name[:7] for name in ids]]
    is_member = (table.Gender + " " + table.Nationality).str.startswith(name).to_numpy()
    return is_member, np.sort(scores[is_member[first] & (subject[first] != subject[second])])


def voices(design, rng):
    subject, (first, second), scores, _ = voice_trials()
    group = draw(subject, lambda name: speakers(name)[0], VOICES[design], rng)
    kept, (rows,) = (group[first] >= 0) & (group[second] >= 0), np.nonzero(group >= 0)
    ends = (np.searchsorted(rows, end[kept]) for end in (first, second))
    system = listed(pd.factorize(subject[rows])[0], group[rows], *ends, scores[kept])
    truths = {f"GROUP={place}": speakers(name)[1] for place, name in enumerate(VOICES[design])}
    return outcomes(system, lambda name, at: share_above(truths[name], at))


def crowd(people, tail, rng):
    """SIMULATED unit vectors, and their people. All groups are alike but for the `tail`."""
    person = np.repeat(np.arange(people), rng.integers(2, 7, people))
    centres = rng.normal(size=(people, 128))
    if tail == "lookalikes":  # one of 100 families each
        centres += np.random.default_rng(0).normal(size=(100, 128))[rng.integers(100, size=people)]
    elif tail == "hubs":  # a few people resemble each other greatly
        centres[:, 0] += 3 * np.abs(rng.standard_t(3, people))
    photos = centres[person] + 0.7 * rng.normal(size=(len(person), 128))
    if tail == "poor photos":  # which resemble each other, whoever is in them
        photos[:, 1] += 4 * np.abs(rng.standard_t(3, len(person)))
    return photos / np.linalg.norm(photos, axis=1, keepdims=True), person


@cache
def endless(tail):
    """The non-mated scores of 10 million pairs, of 20,000 people."""
    rng = np.random.default_rng(12345)
    blocks = (crowd(250, tail, rng)[0] @ crowd(250, tail, rng)[0].T for _ in range(40))
    return np.sort(np.concatenate([block.ravel()[::4] for block in blocks]))


def simulated(tail, heavy, rng):
    tails = {str(size): tail if size == heavy else None for size in SIMULATED}
    drawn = [crowd(int(size), tails[size], rng) for size in tails]
    group = np.repeat(list(tails), [len(person) for _, person in drawn])
    people = np.concatenate([person + 1000 * n for n, (_, person) in enumerate(drawn)])
    (system,) = evaluated(np.vstack([units for units, _ in drawn]), people, group)["systems"]
    return outcomes(system, lambda name, at: share_above(endless(tails[name]), at))


def with_noise(model, length, rng):
    units = vectors(model)
    return units + rng.normal(0, length / np.sqrt(units.shape[1]), units.shape)


def grouped(by):
    if by == GROUPINGS[0]:
        return lfw_groups()[1]
    groups = lfw().classes(lfw().protocol.protected)
    return np.array([*groups.labels, None])[groups.codes]


@cache
def releases(model, by=GROUPINGS[0]):
    """Two releases, the deployed threshold, and their figures on all the people."""
    systems = {"old": vectors(model), "new": with_noise(model, 0.5, np.random.default_rng(0))}
    labels = lfw().subjects.codes, grouped(by)
    threshold = evaluated(systems["old"], *labels)["systems"][0]["points"][0]["threshold"]
    return systems, threshold, evaluated(systems, *labels, threshold=threshold, against="old")


@cache
def mated(model, by, name):
    rows, person = np.flatnonzero(grouped(by) == name), lfw().subjects.codes
    is_mated = np.triu(person[rows, None] == person[rows], 1)
    return np.sort(cosines(model)[np.ix_(rows, rows)][is_mated])


def intervals(model, by, rng):
    """A third of the people."""
    (systems, threshold, whole), subject = releases(model, by), lfw().subjects.codes
    rows = (rng.random(subject.max() + 1) < 1 / 3)[subject]
    part = {name: units[rows] for name, units in systems.items()}
    options = {"threshold": threshold, "against": "old"}
    study = evaluated(part, subject[rows], grouped(by)[rows], **options)
    system, truth = study["systems"][0], whole["systems"][0]
    ends = system["every_group"][0]["worst_fnmr_interval"]
    yield "coverage of the worst-group FNMR", covers(ends, truth["worst_fnmr"])
    point, true_point = system["points"][-1], truth["points"][-1]
    true_groups = {row["group"]: row for row in true_point["groups"]}
    for kind in ("fmr", "fnmr"):
        yield f"coverage of the overall {kind}", covers(point[f"{kind}_interval"], true_point[kind])
        for row in point["groups"]:
            if ends := row[f"{kind}_interval"]:
                yield f"coverage of a group's {kind}", covers(ends, true_groups[row["group"]][kind])
    true_searches = {row["group"]: row for row in truth["identification"][-1]["groups"]}
    for row in system["identification"][-1]["groups"]:
        if ends := row["fnir_interval"]:
            yield "coverage of a group's FNIR", covers(ends, true_searches[row["group"]]["fnir"])
    (advised,) = system["recommended"]
    for row in advised["groups"]:
        if ends := row["fnmr_interval"]:
            rate = 1 - share_above(mated(model, by, row["group"]), advised["threshold"])
            yield "coverage of the FNMR at the recommended threshold", covers(ends, rate)
    changes = {(r["group"], r["error"]): r["after"] - r["before"] for r in whole["changes"]}
    for row in study["changes"]:
        if ends := row["interval"]:
            name = f"coverage of a change in {row['error']}, {'a group' if row['group'] else 'all'}"
            yield name, covers(ends, changes[row["group"], row["error"]])
    worst = {system["name"]: system["worst_fnmr"] for system in whole["systems"]}
    for name, choice, rates in (
        ("worst-group", study["choice"], worst),
        ("overall", study["choice"]["overall"], whole["choice"]["overall"]["fnmr"]),
    ):
        (rival,) = choice["against"]
        margin = rates[rival["name"]] - rates[choice["best"]]
        yield f"coverage of a difference in {name} FNMR", covers(rival["interval"], margin)


def like_people(photos, rng):
    person = np.repeat(np.arange(len(photos)), photos)
    centres = rng.normal(size=(len(photos), 32))
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    spread = 0.62 * np.exp(0.2 * rng.normal(size=len(photos))) / 32**0.5
    return centres[person] + spread[person, None] * rng.normal(size=(len(person), 32)), person


@cache
def like_people_rates():
    units, person = like_people([4] * 20_000, np.random.default_rng(12345))
    return evaluated(units, person, person % 2, threshold=0.52)["systems"][0]["points"][-1]


def dominated(rng):
    """SIMULATED: 120 like people with three photos each, but for one who has 500."""
    units, person = like_people([500] + [3] * 119, rng)
    (system,) = evaluated(units, person, person % 2, threshold=0.52)["systems"]
    point, truth = system["points"][-1], like_people_rates()
    for kind in ("fmr", "fnmr"):
        for name, row in (("that group's", point["groups"][0]), ("the overall", point)):
            yield f"coverage of {name} {kind}", covers(row[f"{kind}_interval"], truth[kind])
    yield "false alarms in the rates", system["gaps"]["found"]


def equal_releases(model, rng):
    labels, threshold = (lfw().subjects.codes, lfw_groups()[1]), releases(model)[1]
    pairs = {
        "a slightly noisy copy": (vectors(model), with_noise(model, 0.05, rng)),
        "two noisy copies": (with_noise(model, 0.3, rng), with_noise(model, 0.3, rng)),
    }
    for name, (old, new) in pairs.items():
        for where, at in (("deployed", threshold), ("tuned", None)):
            study = evaluated({"old": old, "new": new}, *labels, threshold=at, against="old")
            yield f"false alarms, {name}, {where}", study["regressions"] > 0


def halves(by, rng):
    subject, group = lfw().subjects.codes, grouped(by)
    half, best = (rng.permutation(subject.max() + 1) % 2 == 0)[subject], Counter()
    for rows in (half, ~half):
        systems = {model: vectors(model)[rows] for model in MODELS}
        best[evaluated(systems, subject[rows], group[rows])["choice"]["best"]] += 1
    yield "the halves agree", len(best) == 1
    yield "share of halves that choose EdgeFace", best["edgeface_xs"] / 2


def report(targets, case, arguments, seeds):
    print(f"\n{case.__name__}", *arguments, sep="; ", flush=True)
    figures = defaultdict(list)
    for seed in progress(seeds, case.__name__):
        for name, value in case(*arguments, np.random.default_rng(seed)):
            figures[name].append(value)
    for name, values in figures.items():
        value = float((np.median if name.startswith("median") else np.mean)(values))
        if name.startswith(("coverage", "it holds", "the halves")):
            targets.check(name, value, at_least=0.93)
        elif (
            name.startswith("median worst") and case is not simulated and "10" not in arguments[-1]
        ):
            targets.check(name, value, at_least=0.1)
        else:
            targets.check_shares({name: value})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--models", nargs="+", default=MODELS, help="names, or .npz files")
    parser.add_argument("--cases", nargs="+", help="functions of this file  [default: all]")
    options, targets = parser.parse_args(), Targets()
    tails, models = ("poor photos", "lookalikes", "hubs"), options.models
    cases = {
        faces: [(model, design) for model in models for design in FACES],
        voices: [(design,) for design in VOICES],
        simulated: [(tail, heavy) for tail in tails for heavy in SIMULATED],
        intervals: [(model, by) for model in models for by in GROUPINGS],
        dominated: [()],
        equal_releases: [(model,) for model in models],
        halves: [(by,) for by in GROUPINGS],
    }
    seeds = range(options.first_seed, options.first_seed + options.runs)
    for case, every in cases.items():
        for arguments in every if case.__name__ in (options.cases or [case.__name__]) else ():
            report(targets, case, arguments, seeds)
    targets.finish()


if __name__ == "__main__":
    main()
