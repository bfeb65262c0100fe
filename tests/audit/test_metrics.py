"""Each metric against its library or a closed form, and in a controlled test."""

from dataclasses import replace

import fairlearn.metrics
import numpy as np
import pytest
import quantus
import torch
from art.estimators.classification import PyTorchClassifier
from art.metrics import loss_sensitivity
from skimage.metrics import structural_similarity
from sklearn.metrics import brier_score_loss, roc_auc_score
from torch import nn

from fairverify_audit import Dataset
from fairverify_audit.metrics import explainability, robustness
from fairverify_audit.metrics.fairness import fairness
from fairverify_audit.metrics.privacy import extraction, inference_auc, matched, membership
from fairverify_audit.scoring.config import Budgets
from fairverify_audit.targets.cases import UndefinedError
from fairverify_audit.targets.classifier_target import ClassifierTarget
from fairverify_audit.targets.verifier_target import even_rows
from fairverify_baseline.runtime.devices import Device

CPU = Device.pick("cpu", "fp32")
SMALL = Budgets(substitute="test_resnet", substitute_pretrained=False, substitute_epochs=12)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    np.random.seed(0)


def rng():
    return np.random.default_rng(0)


def cases_of(model, data, size=64):
    return ClassifierTarget(model, data, CPU).cases(size, rng())


def test_fairness_agrees_with_fairlearn_and_counting():
    labels, groups, flips = rng().integers(2, size=900), np.arange(900) % 3, np.random.random(900)
    predicted = labels ^ (flips < 0.1 + 0.3 * (groups == 2) * labels)
    values = fairness(labels, predicted, groups, 2)
    for name in ("equalized_odds_difference", "demographic_parity_difference"):
        assert values[name] == pytest.approx(
            getattr(fairlearn.metrics, name)(labels, predicted, sensitive_features=groups)
        )
    for name, hits, base in (
        ("accuracy", labels == predicted, labels >= 0),
        ("precision", labels, predicted == 1),
        ("tpr", predicted, labels == 1),
        ("fpr", predicted, labels == 0),
    ):
        assert values[f"{name}_difference"] == pytest.approx(
            np.ptp([hits[base & (groups == g)].mean() for g in range(3)])
        )
    assert (
        values["tpr_difference"]
        > 0.2
        > 0.1
        > fairness(labels, labels ^ (flips < 0.1), groups, 2)["tpr_difference"]
    )


def test_a_group_without_positives_is_undefined_not_unfair():
    labels = np.array([0, 1, 0, 0])
    values = fairness(labels, labels, np.array([0, 0, 1, 1]), 2)
    assert isinstance(values["equalized_odds_difference"], UndefinedError)
    assert values["fpr_difference"] == values["accuracy_difference"] == 0


def test_several_classes_are_taken_in_turn():
    gaps = fairness(np.array([0, 1, 2] * 2), np.array([0, 1, 2, 0, 1, 1]), np.repeat([0, 1], 3), 3)
    assert gaps["tpr_difference"] == pytest.approx(1 / 3)


@pytest.fixture
def linear(toy):
    """A linear model on the test images, with its margins and its margin's gradient."""
    model = nn.Sequential(nn.Flatten(), nn.Linear(768, 2, bias=False))
    slope = torch.ones(3, 16, 16) * torch.tensor([1.0] * 8 + [-1.0] * 8) * 0.2
    model[1].weight.data = torch.stack([torch.zeros(768), slope.flatten()])
    cases = cases_of(model, toy[1], 100)
    lead = (cases.images(np.arange(100)) / 255 * slope).sum((1, 2, 3)).double().numpy()
    return cases, lead * (2 * cases.labels - 1), slope


@pytest.mark.parametrize("steps", [None, 10])
def test_attacks_on_a_linear_model(steps, linear):
    cases, margins, slope = linear
    drops = []
    for epsilon in (1, 3, 6):
        drops.append(robustness.attacked_drop(cases, Budgets(epsilon=epsilon), steps))
        assert drops[-1] == pytest.approx(
            ((margins > 0) & (margins < epsilon / 255 * float(slope.abs().sum()))).mean(), abs=0.011
        )
    assert 0 < drops[0] < drops[1] < drops[2]


def test_an_overconfident_model_is_no_more_robust(toy):
    class Sure(nn.Module):
        def __init__(self):
            super().__init__()
            self.model = toy[0]

        def forward(self, x):
            return 8 * self.model(x)

    both = [cases_of(model, toy[1]) for model in (toy[0], Sure())]
    drops = [robustness.attacked_drop(cases, Budgets(), None) for cases in both]
    assert drops[0] == drops[1] > 0


def test_clever_and_loss_sensitivity_on_a_linear_model(linear):
    cases, margins, slope = linear
    expected = np.minimum(255 * np.abs(margins[:6]) / float(slope.abs().sum()), 8).mean()
    assert robustness.clever(replace(cases, labels=cases.labels[:6]), Budgets()) == pytest.approx(
        expected, rel=0.02
    )
    assert robustness.loss_sensitivity(cases) == pytest.approx(
        (float(slope.norm()) / (1 + np.exp(margins))).mean(), rel=1e-4
    )


def test_loss_sensitivity_is_arts_for_a_batch_of_one(toy):
    cases = cases_of(*toy, 40)
    art, x = (
        PyTorchClassifier(toy[0], nn.CrossEntropyLoss(), (3, 16, 16), 2, device_type="cpu"),
        (cases.images(np.arange(40)) / 255).numpy(),
    )
    each = [loss_sensitivity(art, x[[i]], np.eye(2)[cases.labels[[i]]]) for i in range(40)]
    assert robustness.loss_sensitivity(cases) == pytest.approx(np.mean(each), rel=1e-3)


def test_shift_agrees_with_scikit_learn(toy):
    cases, budgets = cases_of(*toy, 100), Budgets(augmix_severity=10)
    clean = cases.clean
    torch.manual_seed(1)
    shifted = cases.probabilities("", robustness.augmix(budgets))
    torch.manual_seed(1)
    values, y = robustness.shift(cases, budgets), cases.labels
    assert values["shift_auc_drop"] == pytest.approx(
        roc_auc_score(y, clean[:, 1]) - roc_auc_score(y, shifted[:, 1])
    )
    assert values["shift_brier_increase"] == pytest.approx(
        brier_score_loss(y, shifted[:, 1]) - brier_score_loss(y, clean[:, 1])
    )
    assert min(values.values()) > 0


def test_membership_auc_has_its_closed_form():
    is_member = np.arange(8000) < 4000
    known, unknown = ((np.random.normal(is_member, 1)[:, None], is_member) for _ in range(2))
    assert inference_auc(known, unknown) == pytest.approx(0.76025, abs=0.015)  # Phi(1 / sqrt 2)


def test_members_and_others_are_alike():
    cells = np.r_[[0] * 80, [1] * 20, [0] * 10, [1] * 30, [2] * 5]
    first, second = matched(np.arange(100), np.arange(100, 145), cells, 1000, rng())
    assert np.bincount(cells[first]).tolist() == np.bincount(cells[second]).tolist() == [10, 20]


@pytest.mark.parametrize("attacker", ["shadow", "partial"])
def test_an_overfitted_model_leaks_more(attacker, toy):
    model, data = toy

    class Memoriser(nn.Module):
        def __init__(self):
            super().__init__()
            self.model, rows = model, data.rows("train")
            self.seen, self.labels = (
                data.images(rows).flatten(1) / 255,
                torch.eye(2)[data.labels[rows]],
            )

        def forward(self, x):
            return (
                self.model(x)
                + 10 * (torch.cdist(x.flatten(1), self.seen) < 0.5).float() @ self.labels
            )

    plain, overfitted = (
        membership(ClassifierTarget(m, data, CPU), attacker, SMALL, rng())
        for m in (model, Memoriser())
    )
    assert abs(plain - 0.5) < 0.12 and overfitted > 0.85


@pytest.mark.parametrize("attacker", ["shadow", "partial"])
def test_a_copy_learns_from_the_model_and_not_from_labels(attacker):
    labels = np.arange(800) % 2
    images = (rng().normal(100, 20, (800, 3, 32, 32)) + 50 * labels[:, None, None, None]).astype(
        np.uint8
    )
    data = Dataset.from_arrays(images, labels=labels, groups=np.arange(800) // 2 % 2)
    for sign in (1, -1):
        model = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 1))
        model[2].weight.data.fill_(sign * 20)
        model[2].bias.data.fill_(-sign * 60 * 125 / 255)
        accuracy = extraction(ClassifierTarget(model, data, CPU), attacker, SMALL, rng())
        assert accuracy == pytest.approx((sign + 1) / 2, abs=0.1)


@pytest.fixture
def explained(toy):
    cases = cases_of(*toy, 8)
    x = CPU.pixels(cases.images(np.arange(8)))
    logits = toy[0](x).detach()
    inputs = {
        "model": toy[0],
        "x_batch": x.contiguous().numpy(),
        "y_batch": logits.argmax(1).numpy(),
        "a_batch": None,
        "device": "cpu",
        "softmax": False,
        "channel_first": True,
        "explain_func": quantus.explain,
        "explain_func_kwargs": {"method": "Saliency"},
    }
    return cases, x, logits, lambda metric: np.array(metric(**inputs))


def test_explainability_agrees_with_quantus(explained):
    cases, _, _, oracle = explained
    budgets = Budgets(sensitivity_samples=60, faithfulness_subsets=600, faithfulness_subset_size=30)
    values = explainability.explainability(cases, budgets, rng())
    quiet = {"disable_warnings": True, "return_aggregate": False}

    def ssim(a, b, **_):  # Quantus would slide its window along the flattened map
        pairs = (
            (p.reshape(16, 16) / p.max(), q.reshape(16, 16) / q.max())
            for p, q in zip(a, b, strict=True)
        )
        return [structural_similarity(p, q, data_range=1 - min(p.min(), q.min())) for p, q in pairs]

    assert values["sparseness"] == pytest.approx(
        oracle(quantus.Sparseness(**quiet)).mean(), abs=1e-5
    )
    assert values["random_logit_similarity"] == pytest.approx(
        oracle(quantus.RandomLogit(ssim, num_classes=2, **quiet)).mean(), abs=1e-4
    )
    assert values["max_sensitivity"] == pytest.approx(
        oracle(quantus.MaxSensitivity(nr_samples=60, lower_bound=2 / 255, **quiet)).mean(), rel=0.06
    )
    assert values["faithfulness_correlation"] == pytest.approx(
        oracle(quantus.FaithfulnessCorrelation(nr_runs=600, subset_size=30, **quiet)).mean(),
        abs=0.05,
    )


def test_shuffled_saliency_is_less_faithful():
    """A linear model with positive weights, on a white image with one black value."""
    model = nn.Sequential(nn.Flatten(), nn.Linear(768, 2))
    model[1].weight.data = torch.rand(2, 256).pow(4).repeat(1, 3)
    x, target = torch.ones(4, 3, 16, 16), torch.zeros(4, dtype=torch.long)
    x[:, 0, 0, 0] = 0
    maps = explainability.saliency(model, x, target)
    shuffled = maps.flatten(1)[:, torch.randperm(256)].view_as(maps)
    budgets = Budgets(faithfulness_subsets=100, faithfulness_subset_size=20)
    true, false = (
        explainability.faithfulness(model, x, target, m, model(x), budgets, rng()).mean()
        for m in (maps, shuffled)
    )
    assert true > 0.98 and abs(false) < 0.25
    assert explainability.max_sensitivity(model, x, target, maps, budgets).max() == 0
    assert explainability.sparseness(torch.eye(4)[:1].view(1, 1, 2, 2)).item() == 0.75


def test_a_verifier_is_audited_on_as_many_pairs_of_each_kind():
    group = np.repeat([0, 1], 1000)
    positive = np.arange(2000) % 1000 < np.where(group, 50, 300)
    rows = even_rows(positive, group)
    assert np.bincount(2 * group[rows] + positive[rows]).tolist() == [300, 300, 50, 50]
    assert len(even_rows(np.arange(2000) % 1000 < np.where(group, 450, 550), group)) == 2000
