"""The membership and extraction attacks, on either kind of model."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from fairverify.metrics.arrays import Array, rank_within
from fairverify.metrics.placements import Placements

from ..scoring.config import Budgets
from ..targets.cases import Target, UndefinedError
from ..targets.classifier import fit_substitute

Observed = tuple[Array, Array]  # a row of features for each candidate, and whether it is a member


def _halves(rows: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    rows = rng.permutation(rows)
    return rows[::2], rows[1::2]


def matched(
    first: Array, second: Array, cells: Array, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Two samples of the same size and make-up, so that only membership tells them apart."""
    first, second = rng.permutation(first), rng.permutation(second)
    top = int(cells.max()) + 1
    # Equal keys mean the same cell and the same turn within it.
    keys = [rank_within(cells[rows]) * top + cells[rows] for rows in (first, second)]
    _, a, b = np.intersect1d(*keys, return_indices=True)
    if len(a) < 2:
        raise UndefinedError("too few members and non-members are alike")
    return first[a[:size]], second[b[:size]]


def inference_auc(known: Observed, unknown: Observed) -> float:
    """Fit an attack where membership is known, and score it where it is not."""
    attack = make_pipeline(StandardScaler(), LogisticRegression()).fit(*known)
    features, is_member = unknown
    return Placements.of(is_member, attack.decision_function(features)).auc()


def membership(target: Target, attacker: str, budgets: Budgets, rng: np.random.Generator) -> float:
    """The attacker learns from a shadow model, or else from half of the true members."""
    candidates = target.candidates(rng)
    (train, validation, test), cells = candidates.splits, candidates.cells
    size = max(budgets.privacy_images // candidates.images_each, 2)

    def observed(model: nn.Module, members: Array, others: Array) -> Observed:
        features = np.concatenate([candidates.observe(model, rows) for rows in (members, others)])
        return features, np.arange(len(features)) < len(members)

    leaked, hidden = _halves(train, rng)
    unknown = observed(target.model, *matched(hidden, test, cells, size, rng))
    if attacker == "partial":
        known = observed(target.model, *matched(leaked, validation, cells, size, rng))
    else:
        members, others = matched(*_halves(validation, rng), cells, size, rng)
        shadow = fit_substitute(candidates.labelled(members), budgets, target.device, rng)
        known = observed(shadow, members, others)
    return inference_auc(known, unknown)


def extraction(target: Target, attacker: str, budgets: Budgets, rng: np.random.Generator) -> float:
    """The test accuracy of a copy that was trained on the model's outputs alone."""
    # Both attackers get as many queries, so that only the source of their images differs.
    queries = min(budgets.privacy_images, len(target.attackers_rows["shadow"]))
    answers = target.answers(attacker, rng.permutation(target.attackers_rows[attacker])[:queries])
    return target.accuracy_of(fit_substitute(answers, budgets, target.device, rng))
