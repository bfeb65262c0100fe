"""The membership attack, on either kind of model."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairverify.metrics.arrays import Array

from ..targets.cases import Membership


def inference_auc(known: Membership, unknown: Membership) -> float:
    """Fit an attack where membership is known, and score it where it is not."""

    def table(sample: Membership) -> tuple[Array, Array]:
        rows = np.concatenate([sample.members, sample.others])
        return rows, np.arange(len(rows)) < len(sample.members)

    attack = make_pipeline(StandardScaler(), LogisticRegression()).fit(*table(known))
    rows, is_member = table(unknown)
    return float(roc_auc_score(is_member, attack.decision_function(rows)))
