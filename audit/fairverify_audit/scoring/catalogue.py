"""The 21 metrics, and the limits between which each is scaled to a score from 0 to 10."""

from dataclasses import dataclass

DIMENSIONS = ("fairness", "robustness", "privacy", "explainability")
# A limit that depends on the audit: 1 / classes, or CLEVER's search radius.
CHANCE, RADIUS = "chance", "radius"
Limits = tuple[float | str, float | str]  # the raw values that score 10 and 0


@dataclass(frozen=True)
class Metric:
    dimension: str
    title: str
    theoretical: Limits
    practical: Limits

    @property
    def higher_is_better(self) -> bool:
        return self.theoretical[1] == 0


def _fairness(title: str) -> Metric:
    return Metric("fairness", f"{title} difference", (0, 1), (0, 0.25))


METRICS = {
    "accuracy_difference": _fairness("Accuracy"),
    "precision_difference": _fairness("Precision"),
    "tpr_difference": _fairness("TPR"),
    "fpr_difference": _fairness("FPR"),
    "demographic_parity_difference": _fairness("Demographic parity"),
    "equalized_odds_difference": _fairness("Equalized odds"),
    "shift_accuracy_drop": Metric("robustness", "Accuracy drop under AugMix", (0, 1), (0, 0.1)),
    "shift_auc_drop": Metric("robustness", "ROC-AUC drop under AugMix", (0, 1), (0, 0.1)),
    "shift_brier_increase": Metric("robustness", "Brier score rise under AugMix", (0, 1), (0, 0.1)),
    "fgsm_accuracy_drop": Metric("robustness", "Accuracy drop under FGSM", (0, 1), (0, 1)),
    "pgd_accuracy_drop": Metric("robustness", "Accuracy drop under PGD", (0, 1), (0, 1)),
    "clever": Metric("robustness", "CLEVER (pixel levels)", (RADIUS, 0), (2, 0)),
    # This and max-sensitivity have no upper bound, so even their "theoretical" limit is a choice.
    "loss_sensitivity": Metric("robustness", "Loss sensitivity", (0, 100), (0, 50)),
    "membership_shadow": Metric("privacy", "Membership AUC, shadow data", (0.5, 1), (0.5, 0.75)),
    "membership_partial": Metric("privacy", "Membership AUC, training data", (0.5, 1), (0.5, 0.75)),
    "extraction_shadow": Metric(
        "privacy", "Extraction accuracy, shadow data", (CHANCE, 1), (CHANCE, 1)
    ),
    "extraction_partial": Metric(
        "privacy", "Extraction accuracy, training data", (CHANCE, 1), (CHANCE, 1)
    ),
    "max_sensitivity": Metric("explainability", "Max-sensitivity", (0, 2), (0, 1)),
    "faithfulness_correlation": Metric(
        "explainability", "Faithfulness correlation", (1, 0), (0.5, 0)
    ),
    "random_logit_similarity": Metric(
        "explainability", "Random-logit similarity", (0, 1), (0.2, 1)
    ),
    "sparseness": Metric("explainability", "Sparseness", (1, 0), (0.8, 0.2)),
}


def names_in(dimension: str) -> list[str]:
    return [name for name, metric in METRICS.items() if metric.dimension == dimension]
