"""Can a few wrong labels decide `evaluate`'s answer? They are planted among real models' vectors.

A run takes half of LFW's people or all of them, and one model or all three. The near copies are
simulated. A user who knows the truth rules on each label that `evaluate` asks about.
"""

import argparse
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import fairverify
from choosing import real_groups
from faces import MODELS, lfw, vectors
from harness import Targets
from verdicts import shares

KNOWN_WRONG = ("Michael_Schumacher_0008", "Jim_OBrien_0001")
MOST_ROUNDS = 5


@dataclass
class Sample:
    """A row of `table` has a photo's labels, and beside them the true ones."""

    table: pd.DataFrame
    systems: dict[str, np.ndarray]

    @classmethod
    def draw(cls, rng):
        ids, people = pd.Series(lfw().ids), lfw().subjects
        table = pd.DataFrame({"id": ids, "person": people.tolist(), "group": real_groups()})
        chosen = rng.permutation(people.words)[: len(people.words) // rng.choice([1, 2, 2])]
        rows = table.person.isin(chosen) & ~ids.str.endswith(KNOWN_WRONG)
        table = table[rows].assign(truth=table.person, home=table.group, fault="")
        models = [*zip(MODELS), MODELS][rng.integers(len(MODELS) + 1)]
        return cls(table.reset_index(drop=True), {m: vectors(m)[rows] for m in models})

    def evaluated(self, rulings=()):
        table = self.table
        systems = {m: fairverify.Embeddings(table.id, v) for m, v in self.systems.items()}
        with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
            path = Path(scratch, "corrections.csv")
            pd.DataFrame(rulings).to_csv(path, index=False)
            labels = {"people": table.person, "groups": table.group}
            given = path if rulings else None
            return fairverify.evaluate(systems, **labels, corrections=given).to_dict()

    def add_copies(self, rows, noise, rng):
        """A copy has the same labels. `noise` is its length, on a unit vector."""
        for model, units in self.systems.items():
            shifts = rng.normal(0, noise / np.sqrt(units.shape[1]), units[rows].shape)
            self.systems[model] = np.vstack([units, units[rows] + shifts])
        added = len(self.table) + np.arange(len(rows))
        copies = self.table.loc[rows].assign(id=[f"copy {n}" for n in added], fault="copy")
        self.table = pd.concat([self.table, copies], ignore_index=True)
        return added

    def sound_photo(self, rng, least=1):
        """Of a person with so many photos, none of which has a fault."""
        table = self.table
        is_sound = ~table.truth.isin(table.truth[table.fault != ""])
        return rng.choice(
            table.index[is_sound & (table.groupby("truth").id.transform("size") >= least)]
        )

    def misfile(self, row, rng):
        self.table.loc[row, ["person", "group"]] = self.table.loc[
            self.sound_photo(rng), ["person", "group"]
        ].tolist()


def one_person(sample, rng):
    table = sample.table
    name = table.truth[sample.sound_photo(rng, 2)]
    rows = rng.permutation(table.index[table.truth == name])
    table.loc[rows[: rng.integers(1, len(rows))], ["person", "fault"]] = f"{name} 2", "split"


def wrong_person(sample, rng):
    sample.table.loc[row := sample.sound_photo(rng), "fault"] = "misfiled"
    sample.misfile(row, rng)


def two_people(sample, rng):
    sample.misfile(sample.add_copies([sample.sound_photo(rng)], 0, rng)[0], rng)


def two_groups(sample, rng):
    table, row = sample.table, sample.sound_photo(rng, 3)
    others = table.group[table.group != table.group[row]].dropna().unique()
    table.loc[row, ["group", "fault"]] = rng.choice(others), "regrouped"


def copies(sample, rng):
    sample.add_copies([sample.sound_photo(rng)] * 2, 0.23, rng)


FAULTS = one_person, wrong_person, two_people, two_groups, copies


def shifted(rng):
    """In one group, up to a fifth of the photos each take the next one's name."""
    sample = Sample.draw(rng)
    table = sample.table
    rows = table.index[table.group == rng.choice(table.group.dropna().unique())]
    rows = rng.permutation(rows)[: 2 + int(rng.uniform(0.02, 0.2) * len(rows))]
    table.loc[rows, "person"] = np.roll(table.person[rows], 1)
    wrong = set(table.id[table.person != table.truth])
    named = [row["images"][0] for row in asked(sample.evaluated())]
    yield "power to notice many wrong photos", not wrong.isdisjoint(named)


def ruling(suspect, table):
    """What a user who knows the truth writes."""
    photos = table.set_index("id").loc[suspect["images"]]
    if suspect["kind"] == "one_person":
        first, second = (name.removesuffix(" 2") for name in suspect["people"])
        action = "merge" if first == second else "keep"
        return {"ACTION": action, "SUBJECT_ID": suspect["people"][0], "VALUE": suspect["people"][1]}
    photo = photos.iloc[-1]
    if suspect["kind"] == "two_groups" and photo.fault in ("", "regrouped"):
        home = photo.home if isinstance(photo.home, str) else "unknown"
        return {"ACTION": "set", "SUBJECT_ID": photo.person, "ATTRIBUTE": "group", "VALUE": home}
    if photo.fault == "misfiled" and photo.truth in set(table.person):
        return {"ACTION": "move", "TEMPLATE_ID": photo.name, "VALUE": photo.truth}
    action = "withdraw" if photo.fault in ("copy", "misfiled") else "keep"
    return {"ACTION": action, "TEMPLATE_ID": photo.name}


def asked(study):
    return [suspect for suspect in study["suspects"] if suspect["decisive"]]


def settled(sample, study, chosen=lambda study: study["suspects"]):
    """The study once it asks no more. Each round, the `chosen` suspects get a ruling."""
    rulings = []
    for _ in range(MOST_ROUNDS):
        if asked(study):
            rulings += [ruling(suspect, sample.table) for suspect in chosen(study)]
            study = sample.evaluated(rulings)
    return study


def worst_off(gaps):
    clear = [gaps[kind] for kind in ("fmr", "fnmr") if gaps[kind] and gaps[kind]["clear"]]
    surest = sorted(clear, key=lambda ratio: -ratio["interval"][0]) or gaps["scores"]
    return surest[0]["group"] if surest else None


def is_same(study, clean, mated):
    """The choice, each gap, and each threshold, to a quarter of its FNMR or to half a point."""
    if asked(study) or study.get("choice", {}).get("best") != clean.get("choice", {}).get("best"):
        return False
    for both in zip(study["systems"], clean["systems"], strict=True):
        thresholds = (system["recommended"][0]["threshold"] or np.inf for system in both)
        low, high = sorted(np.mean(mated[both[0]["name"]] < value) for value in thresholds)
        if high > max(1.25 * low, low + 0.005) or len({worst_off(s["gaps"]) for s in both}) > 1:
            return False
    return True


def planted(faults, rng):
    sample = Sample.draw(rng)
    person = pd.factorize(sample.table.person)[0]
    first, second = np.nonzero(np.triu(person[:, None] == person, 1))
    mated = {model: (v[first] * v[second]).sum(axis=1) for model, v in sample.systems.items()}
    clean = settled(sample, sample.evaluated(), asked)
    for fault in faults:
        for _ in range(rng.integers(1, 6)):
            fault(sample, rng)
    study = sample.evaluated()
    asks = any(ruling(suspect, sample.table)["ACTION"] != "keep" for suspect in asked(study))
    yield "asks about a planted label", asks
    yield "clean, or asks about a planted label", asks or is_same(study, clean, mated)
    if asks:
        yield "clean after rulings on every suspect", is_same(settled(sample, study), clean, mated)
        hasty = settled(sample, study, asked)  # less than the finding asks for
        yield "as clean after rulings on the decisive alone", is_same(hasty, clean, mated)


def sound(rng):
    yield "withholds an answer", bool(asked(Sample.draw(rng).evaluated()))


def frames(noise, rng):
    """300 people are dealt to two groups. In one, each person's first photo has two copies."""
    sample = Sample.draw(rng)
    people = rng.permutation(sample.table.person.unique())[:300]
    rows = sample.table.person.isin(people)
    model = MODELS[rng.integers(len(MODELS))]
    units = vectors(model)[pd.Index(lfw().ids).get_indexer(sample.table.id[rows])]
    table = sample.table[rows].reset_index(drop=True)
    sample = Sample(
        table.assign(group=np.where(table.person.isin(people[::2]), "A", "B")), {model: units}
    )
    firsts = sample.table.query("group == 'A'").drop_duplicates("person").index
    sample.add_copies([*firsts, *firsts], noise, rng)
    yield "false alarms of the finding", bool(sample.evaluated()["systems"][0]["gaps"]["found"])


def main():
    cases = {fault.__name__: (planted, [fault]) for fault in FAULTS}
    cases |= {"all": (planted, FAULTS), "shifted": (shifted,), "sound": (sound,)}
    cases |= {"near": (frames, 0.23), "exact": (frames, 0)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cases", nargs="+", default=list(cases), choices=cases)
    options, targets = parser.parse_args(), Targets()
    for name in options.cases:
        case, *arguments = cases[name]
        print(f"\n{name}", flush=True)
        targets.check_shares(shares(case, options.runs, *arguments, first_seed=options.first_seed))
    targets.finish()


if __name__ == "__main__":
    main()
