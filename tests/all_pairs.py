"""Every pair, slowly and plainly: the whole matrix in double precision, with nothing of ours."""

import warnings
from fractions import Fraction

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import fairverify


def crowd(seed, people=90, numbers=8, noise=0.6, shares=(0.45, 0.35, 0.2)):
    """Simulated vectors, people and groups. Strangers of the last group are the most alike."""
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), rng.choice([1, 2, 3, 4, 9], people))
    home = rng.choice(len(shares), people, p=shares)
    centres = rng.normal(size=(people, numbers))
    centres[home == len(shares) - 1, 0] += 3
    vectors = centres[person] + noise * rng.normal(size=(len(person), numbers))
    order = rng.permutation(len(person))
    group = np.array(list("abcdefgh"), object)[home[person]]
    return vectors[order], person[order], group[order]


def evaluated(vectors, people, groups, **options):
    with warnings.catch_warnings(action="ignore"):
        return fairverify.evaluate(vectors, people=people, groups=groups, **options)


def rate(errors, pairs):
    return errors.sum() / pairs.sum() if pairs.any() else None


class AllPairs:
    """Higher is more alike, so a distance is negated. A row of NaN matches nothing."""

    def __init__(self, vectors, people, groups, metric="cosine", offsets=0):
        vectors, self.sign = np.asarray(vectors, float), -1 if metric == "euclidean" else 1
        if metric == "euclidean":
            matrix = -cdist(vectors, vectors)
        else:
            units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
            offsets = offsets + np.zeros(len(units))
            matrix = (units @ units.T - offsets - offsets[:, None]).round(12)
        self.matrix = np.nan_to_num(matrix, nan=-np.inf)
        self.failed = np.isnan(vectors).all(axis=1)
        self.people, self.groups = np.asarray(people), np.asarray(groups, object)
        self.names = sorted({name for name in self.groups if name is not None})
        self.first, self.second = np.triu_indices(len(vectors), 1)
        self.scores = self.matrix[self.first, self.second]
        self.same = self.people[self.first] == self.people[self.second]
        self.others = ~self.same & np.isfinite(self.scores)  # a failure is in no FMR

    def between(self, one, other):
        a, b = self.groups == one, self.groups == other
        return (a[self.first] & b[self.second]) | (b[self.first] & a[self.second])

    def cut(self, strangers, fmr):
        """The highest score that must be rejected."""
        allowed = int(Fraction(str(fmr)) * int(strangers.sum()))
        return np.sort(self.scores[strangers])[::-1][allowed]

    def accepted(self, threshold):
        return self.scores >= self.sign * threshold

    def check_threshold(self, threshold, cut):
        assert (self.accepted(threshold) == (self.scores > cut)).all()
        assert cut == -np.inf or self.sign * threshold == pytest.approx(cut, 1e-11, 1e-11)

    def check_point(self, point):
        if point["target"]:
            self.check_threshold(point["threshold"], self.cut(self.others, point["target"]))
        wrong = self.accepted(point["threshold"]) != self.same
        assert [row["group"] for row in point["groups"]] == list(point["cross"])
        assert sorted(point["cross"]) == self.names
        for row in [point, *point["groups"]]:
            own = self.between(row["group"], row["group"]) if "group" in row else True
            strangers, same = own & self.others, own & self.same
            assert row["false_matches"] == (wrong & strangers).sum()
            assert row["false_non_matches"] == (wrong & same).sum()
            assert row["fmr"] == rate(wrong & strangers, strangers)
            assert row["fnmr"] == rate(wrong & same, same)
            if np.isfinite(self.scores).all():
                assert "far" not in row
                continue
            images = self.groups == row["group"] if "group" in row else np.ones_like(self.failed)
            assert row["failure_to_acquire_rate"] == rate(self.failed & images, images)
            assert row["far"] == rate(wrong & strangers, own & ~self.same)
            assert row["frr"] == row["fnmr"]
        for one, cells in point["cross"].items():
            pairs = {other: self.between(one, other) & self.others for other in self.names}
            assert cells == {other: rate(wrong & own, own) for other, own in pairs.items()}

    def check_every_group(self, row):
        groups, target = {name: self.between(name, name) for name in self.names}, row["target"]
        assert sorted(row["left_out"]) == [n for n, g in groups.items() if not self.same[g].any()]
        sizes = (min((g & ~self.same).sum(), 2 * (g & self.others).sum()) for g in groups.values())
        if Fraction(str(target)) * int(max(sizes)) < 3:
            assert row["worst_fnmr"] is row["threshold"] is None
            return
        scored = [own & self.others for own in groups.values()]
        cut = max(self.cut(pairs, target) for pairs in scored if pairs.any())
        self.check_threshold(row["threshold"], cut)
        missed = self.same & (self.scores <= cut)
        rates = {name: rate(missed & own, self.same & own) for name, own in groups.items()}
        assert (
            row["worst_fnmr"]
            == max(filter(None, rates.values()), default=0)
            == rates.get(row["worst_group"], 0)
        )
        assert row["fnmr"] == rate(missed, self.same)

    def check_recommended(self, advised):
        assert advised["not_covered"] == [r["group"] for r in advised["groups"] if not r["basis"]]
        if advised["threshold"] is None:
            return
        wrong = self.accepted(advised["threshold"]) != self.same
        assert advised["fnmr"] == rate(wrong & self.same, self.same)
        for row in advised["groups"]:
            own = self.between(row["group"], row["group"])
            assert row["fmr"] == rate(wrong & own & self.others, own & self.others)
            assert row["fnmr"] == rate(wrong & own & self.same, own & self.same)
            assert (row["fmr"] or 0) <= (row["fmr_upper"] or advised["target"])

    def check_search(self, found):
        enrolled = np.sort(np.unique(self.people, return_index=True)[1])
        searchers = np.setdiff1d(np.arange(len(self.people)), enrolled)
        accepted = self.matrix[np.ix_(searchers, enrolled)] >= self.sign * found["threshold"]
        is_own = self.people[searchers, None] == self.people[enrolled]
        for row in [found, *found["groups"]]:
            own = self.groups[searchers] == row["group"] if "group" in row else searchers >= 0
            assert row["searches"] == own.sum()
            searched = own & ~self.failed[searchers]
            assert row["fpir"] == rate((accepted & ~is_own).any(axis=1) & own, searched)
            assert row["fnir"] == rate(~(accepted & is_own).any(axis=1) & own, own)

    def check(self, system):
        for point, found in zip(system["points"], system["identification"], strict=True):
            self.check_point(point)
            self.check_search(found)
        for row in system["every_group"]:
            self.check_every_group(row)
        for row in system["recommended"]:
            self.check_recommended(row)
