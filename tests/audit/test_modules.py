"""Users' own modules: each is audited as it was given, or refused with the cause."""

import copy
import warnings

import pytest
import torch
from torch import nn

from fairverify import FairverifyError
from fairverify_audit import audit_classifier
from fairverify_audit.scoring.catalogue import METRICS
from fairverify_baseline.networks.inference import for_inference
from fairverify_baseline.runtime.devices import Device

CHEAP = ("accuracy_difference", "fgsm_accuracy_drop", "loss_sensitivity")


class Around(nn.Module):
    def __init__(self, inner, call):
        super().__init__()
        self.inner, self.call = inner, call

    def forward(self, x, mask=None):
        return self.call(self.inner, x if mask is None else x * mask)


class Twice(nn.Sequential):
    def forward(self, x):
        return super().forward(x) + super().forward(x.flip(3))


def hooked(model):
    model.register_forward_pre_hook(lambda _, inputs: inputs[0] - 0.5)
    return model


def scripted(model):
    if not hasattr(torch.jit, "script"):
        pytest.skip("this torch has no TorchScript")
    with warnings.catch_warnings(action="ignore"):
        return torch.jit.script(model)


ODD = {
    "run twice": lambda m: Twice(*m),
    "hook": hooked,
    "view": lambda m: Around(m, lambda m, x: m[4](m[:3](x).view(len(x), -1))),
    "in place": lambda m: Around(m, lambda m, x: m(x.sub_(0.1))),
    "spare axes": lambda m: Around(m, lambda m, x: m(x)[..., None, None]),
    "float64": lambda m: m.double(),
    "scripted": scripted,
}


@pytest.mark.parametrize("name", ODD)
def test_the_copy_computes_what_the_module_does(name, toy):
    model, images = ODD[name](copy.deepcopy(toy[0])).eval(), toy[1].images(range(9))
    device = Device.pick("cpu")
    x, y = device.pixels(images).requires_grad_(), (images / 255).requires_grad_()
    given = for_inference(model, device, images)(x)
    wanted = model(y.clone().to(next(model.parameters()).dtype)).flatten(1).float()
    assert torch.allclose(given, wanted, atol=1e-3)
    gradients = torch.autograd.grad(given[:, 0].sum() + wanted[:, 0].sum(), (x, y))
    assert torch.allclose(*gradients, atol=1e-3)


def audit(model, toy, folder):
    skip = set(METRICS) - set(CHEAP)
    return audit_classifier(model, toy[1], folder, quick=True, skip=skip, examples=False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, x: m(x).softmax(1).half(), "probabilities"),
        (lambda m, x: m(x)[:, 1].sigmoid(), "probabilities"),
        (lambda m, x: (m(x), x), "returns a tuple"),
        (lambda m, x: m(x).sum(), "a row for each"),
        (lambda m, x: m(x[:, :1]), "fails on float32 RGB"),
    ],
)
def test_unfit_outputs_are_refused(call, message, toy, tmp_path):
    with pytest.raises(FairverifyError, match=message):
        audit(Around(toy[0], call), toy, tmp_path)


@pytest.mark.parametrize(
    "call", [lambda m, x: m((x * 255).round() / 255), lambda m, x: m(x).detach()]
)
def test_a_cut_gradient_is_not_robustness(call, toy, tmp_path):
    metrics = audit(Around(toy[0], call), toy, tmp_path)["metrics"]
    assert [metrics[name]["status"] for name in CHEAP] == ["measured", "undefined", "undefined"]


def test_one_logit_under_no_grad(toy, tmp_path):
    with torch.no_grad():
        scored = audit(Around(toy[0], lambda m, x: m(x).diff()[:, 0]), toy, tmp_path / "one")
    wanted = audit(toy[0], toy, tmp_path / "two")
    for name in CHEAP:
        assert scored["metrics"][name]["raw"] == pytest.approx(wanted["metrics"][name]["raw"], 1e-3)


def test_one_answer_for_all_draws_a_warning(toy, tmp_path):
    scored = audit(Around(toy[0], lambda m, x: m(x) + torch.tensor([99, 0])), toy, tmp_path)
    assert "audit-one-answer" in scored["warning_codes"]
