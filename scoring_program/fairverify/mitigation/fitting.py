"""The corrections that may be chosen, each fitted to training vectors. See docs/mitigate.md."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import FairverifyError
from ..io.documents import check_keys
from ..metrics.arrays import Array
from ..metrics.matcher import Matcher
from ..metrics.sampling import same_group_pairs
from .correction import Correction, memberships, nearest_mean

NO_CHANGE = "no change"
PARTS = ("centre", "whiten", "cohort", "clusters", "groups")
_COHORT, _COHORT_WEIGHTS = 3000, (0.25, 0.5)
_CLUSTERS, _CLUSTER_SHARPNESS = 8, 20
_RIDGE, _GROUP_SHARPNESS = 5, 8
# Groups are levelled where false matches happen. Clusters are smaller, and have no such tail.
_QUANTILES = {"groups": 0.99, "clusters": 0.9}
# A soft choice blurs the groups together, so their levels are spread a little wider.
_STRETCH = {"groups": 1.3, "clusters": 1.0}
_PAIRS, _LEAST_PAIRS = 120_000, 200
_WHITENING_FLOOR = 3  # times the typical variance; full whitening would blow up the noise


@dataclass(frozen=True)
class TrainingVectors:
    units: Array
    subject: Array
    group: Array  # -1 where it is not known

    def only(self, rows: Array) -> "TrainingVectors":
        return TrainingVectors(self.units[rows], self.subject[rows], self.group[rows])

    def cosines(self, first: Array, second: Array) -> Array:
        return Matcher.of(self.units, np.arange(len(self.units)), None, False).scores(first, second)


def parts_named(methods: str | Sequence[str] | None) -> set[str]:
    """From --methods, with commas or as a list. None is all of them."""
    names = methods.split(",") if isinstance(methods, str) else methods
    parts = set(PARTS) if names is None else {name.strip() for name in names}
    if not parts:
        raise FairverifyError(f"--methods is empty. Name some of: {', '.join(PARTS)}.")
    check_keys(parts, PARTS, "--methods")
    return parts


def _changes(units: Array, parts: set[str]) -> Iterator[Correction]:
    plain = Correction("", units.shape[1])
    yield plain
    if "centre" in parts:
        yield replace(plain, method="centre", mean=units.mean(axis=0))
    if "whiten" in parts:
        variances, axes = np.linalg.eigh(np.cov(units.T))
        floor = _WHITENING_FLOOR * (variances**2).sum() / variances.sum()
        matrix = axes / np.sqrt(variances + floor)
        yield replace(plain, method="whiten", mean=units.mean(axis=0), matrix=matrix)


def _clusters(data: TrainingVectors, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """After FairCal (Salvador et al., 2022): it needs no protected attribute."""
    from scipy.cluster.vq import kmeans2

    with warnings.catch_warnings(action="ignore"):  # of an empty cluster
        centres, home = kmeans2(
            data.units, min(_CLUSTERS, len(data.units)), minit="points", seed=rng
        )
    directions = centres / np.linalg.norm(centres, axis=1, keepdims=True)
    return _CLUSTER_SHARPNESS * directions.T, np.zeros(len(centres)), home


def _groups(data: TrainingVectors, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Ridge regression from a vector to its group. Small groups and rare people weigh more."""
    known = data.only(data.group >= 0)
    codes, group = np.unique(known.group, return_inverse=True)
    weight = (np.bincount(known.subject)[known.subject] * np.bincount(group)[group]) ** -0.5
    x = np.column_stack([known.units, np.ones(len(group))])
    weighted = x.T * (weight / weight.mean())
    solved = np.linalg.solve(
        weighted @ x + _RIDGE * np.eye(x.shape[1]), weighted @ np.eye(len(codes))[group]
    )
    home = np.where(data.group >= 0, np.searchsorted(codes, data.group), -1)
    return _GROUP_SHARPNESS * solved[:-1], _GROUP_SHARPNESS * solved[-1], home


def _nearness(data: TrainingVectors, cohort: Array) -> Array:
    """As for a new person: a training image's own person is left out of its cohort."""
    nearness = []
    for rows in np.array_split(np.arange(len(data.units)), len(data.units) // 1024 + 1):
        cosines = data.units[rows] @ data.units[cohort].T
        cosines[data.subject[rows, None] == data.subject[cohort]] = -1
        nearness.append(nearest_mean(cosines))
    return np.concatenate(nearness)


class _Leveller:
    """Evens out the non-mated scores within each cluster or group."""

    def __init__(self, kind: str, data: TrainingVectors, rng: np.random.Generator) -> None:
        self.kind = kind
        self.directions, self.biases, home = (_groups if kind == "groups" else _clusters)(data, rng)
        first, second = same_group_pairs(data.subject, home, _PAIRS, rng)
        apart = data.subject[first] != data.subject[second]
        self.first, self.second, self.home = first[apart], second[apart], home[first[apart]]
        self.cosines = data.cosines(self.first, self.second)
        self.shares = memberships(data.units, self.directions, self.biases).mean(axis=0)

    def levelled(self, before: Correction, offsets: Array) -> Correction:
        scores = self.cosines - offsets[self.first] - offsets[self.second]
        share = _QUANTILES[self.kind]
        overall = np.quantile(scores, share) if len(scores) else 0
        tails = np.full(len(self.biases), overall, float)
        for code in np.flatnonzero(np.bincount(self.home) >= _LEAST_PAIRS):
            tails[code] = np.quantile(scores[self.home == code], share)
        levels = _STRETCH[self.kind] * (tails - tails @ self.shares) / 2
        return replace(
            before,
            method=f"{before.method}+{self.kind}",
            directions=self.directions,
            biases=self.biases,
            levels=levels,
        )


def candidates(training: TrainingVectors, parts: set[str], seed: int) -> Iterator[Correction]:
    """Every mix of a change of vectors, a cohort and a levelling. The first changes nothing."""
    for change in _changes(training.units, parts):
        rng = np.random.default_rng(seed)
        data = replace(training, units=change.moved(training.units))
        steps = [(change, np.zeros(len(data.units)))]
        if "cohort" in parts:
            rows = rng.permutation(len(data.units))[:_COHORT]
            nearness, cohort = _nearness(data, rows), data.units[rows].astype(np.float32)
            for weight in _COHORT_WEIGHTS:
                method, shift = f"{change.method}+cohort {weight}", weight * float(nearness.mean())
                step = replace(
                    change, method=method, cohort=cohort, cohort_weight=weight, shift=shift
                )
                steps.append((step, weight * nearness))
        levellers = [_Leveller(kind, data, rng) for kind in _QUANTILES if kind in parts]
        for step, offsets in steps:
            for fitted in (step, *(leveller.levelled(step, offsets) for leveller in levellers)):
                yield replace(fitted, method=fitted.method.lstrip("+") or NO_CHANGE)
