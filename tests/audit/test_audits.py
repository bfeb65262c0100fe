"""Whole audits, with tiny models and budgets."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from fairverify import FairverifyError
from fairverify_audit import audit_classifier, running
from fairverify_audit.scoring.catalogue import METRICS
from fairverify_audit.scoring.config import ClassifierRecipe
from fairverify_audit.targets import training
from fairverify_baseline.runtime.checkpoints import load_checkpoint
from support import put, run_cli, run_json

BUDGETS = {
    "substitute": "test_resnet",
    "substitute_pretrained": False,
    "substitute_epochs": 1,
    "clever_images": 1,
    "robustness_images": 16,
    "explained_images": 4,
    "pgd_steps": 2,
}


@pytest.fixture
def config(tmp_path):
    return put(tmp_path / "config.json", json.dumps({"budgets": BUDGETS}))


def kill_at(monkeypatch, module, name, call):
    real, calls = getattr(module, name), []

    def dying(*args):
        calls.append(1)
        if len(calls) == call:
            raise KeyboardInterrupt
        return real(*args)

    monkeypatch.setattr(module, name, dying)
    return calls


def test_a_killed_audit_resumes_to_the_same_numbers(toy, config, tmp_path, monkeypatch):
    options = {"config": config, "quick": True, "runs": 2, "examples": False}
    whole = audit_classifier(*toy, tmp_path / "whole", **options)
    assert whole["complete"] and whole["metrics"]["max_sensitivity"]["raw_sd"] > 0
    calls = kill_at(monkeypatch, running, "membership", 3)
    with pytest.raises(KeyboardInterrupt):
        audit_classifier(*toy, tmp_path / "cut", **options)
    assert audit_classifier(*toy, tmp_path / "cut", **options)["metrics"] == whole["metrics"]
    assert len(calls) == 5
    assert whole == json.loads((tmp_path / "whole/scores.json").read_text())
    assert all(parameter.requires_grad for parameter in toy[0].parameters())
    with pytest.raises(FairverifyError, match="other outputs"):
        audit_classifier(
            torch.nn.Sequential(toy[0], torch.nn.Tanh()), toy[1], tmp_path / "cut", **options
        )
    with pytest.raises(FairverifyError, match="holds 2 runs already"):
        audit_classifier(*toy, tmp_path / "cut", **options | {"runs": 1})
    with pytest.raises(FairverifyError, match="another budgets"):
        audit_classifier(*toy, tmp_path / "cut", **options | {"quick": False})


def test_train_and_run(config, tmp_path, monkeypatch, browse):
    rng = np.random.default_rng(0)
    (tmp_path / "data").mkdir()
    for i in range(200):
        pixels = rng.normal(90 + 70 * (i % 2), 20, (32, 32, 3)).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(tmp_path / f"data/30_{i % 2}_{i // 2 % 2}_{i}.jpg.chip.jpg")
    command = [
        "audit",
        "train",
        "--dataset",
        "utkface",
        "--model",
        "test_resnet",
        "--no-pretrained",
    ]
    recipe = [*command, "--size", 32, "--batch-size", 8, "--device", "cpu"]
    shorter, command = (
        [*recipe, "--data", tmp_path / "data", "--epochs", n, "--out"] for n in (3, 4)
    )
    assert run_json(*command, tmp_path / "run")["test_accuracy"] > 0.9
    kill_at(monkeypatch, training, "fit_epoch", 2)
    run_cli(*command, tmp_path / "cut", status=130)
    run_cli(*shorter, tmp_path / "cut")
    run_cli(*command, tmp_path / "cut")
    whole, cut = (
        load_checkpoint(tmp_path / name / "last.safetensors", "training state")[0]
        for name in ("run", "cut")
    )
    assert all(torch.equal(whole[name], cut[name]) for name in whole)

    audit = run_json(
        "audit", "run", tmp_path / "run", "--quick", "--config", config, "--skip", "privacy"
    )
    assert audit["quick"] and audit["dimensions"]["privacy"] is None
    assert sum(row["raw"] is not None for row in audit["metrics"].values()) == 17
    assert (
        browse(tmp_path / "run/audit-quick/report.html")
        .locator("img[src^='data:image/jpeg']")
        .count()
        == 1
    )
    run_cli(
        "audit",
        "aggregate",
        tmp_path / "run",
        tmp_path / "run/audit-quick",
        "--no-examples",
        "--report",
        tmp_path / "both.html",
        "--csv",
        tmp_path / "both.csv",
    )
    assert "image/jpeg" not in (tmp_path / "both.html").read_text()
    assert (tmp_path / "both.csv").read_text().count("sparseness") == 2

    archive = shutil.make_archive(tmp_path / "faces", "zip", tmp_path / "data")
    zipped = [*recipe, "--out", tmp_path / "zipped", "--data", archive, "--epochs", 1]
    run_cli(*zipped, "--target", "smile", status=2)
    assert run_json(*zipped)["images"] == {"train": 160, "validation": 20, "test": 20}
    next((tmp_path / "data").iterdir()).unlink()
    assert "have changed" in run_cli(*command, tmp_path / "run", status=2).stderr


def test_each_seed_has_a_model_of_its_own(config, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    rng = np.random.default_rng(0)
    for i in range(200):
        pixels = rng.normal(120 + 4 * (i % 2), 40, (32, 32, 3)).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(tmp_path / f"data/30_{i % 2}_{i // 2 % 2}_{i}.jpg.chip.jpg")
    command = [
        "audit",
        "repeat",
        "--dataset",
        "utkface",
        "--data",
        tmp_path / "data",
    ]
    command += [
        "--model",
        "test_resnet",
        "--no-pretrained",
        "--size",
        32,
        "--batch-size",
        8,
        "--epochs",
        2,
    ]
    command += ["--quick", "--config", config, "--out", tmp_path / "out"]
    command += [
        word for part in ("robustness", "privacy", "explainability") for word in ("--skip", part)
    ]
    run_cli(*command, "--seeds", 1, "--no-examples")
    epochs = kill_at(monkeypatch, training, "fit_epoch", 0)
    audit = run_json(*command, "--seeds", 3, "--no-examples")
    assert (len(audit["runs"]), len(epochs)) == (3, 4)  # the first model is not trained again
    assert audit["deviations"]["fairness"] > 0
    # Faces that an earlier try drew stay out of the report too.
    Image.new("RGB", (8, 8)).save(tmp_path / "out/seed-0/audit/examples.jpg")
    for option, is_shown in (("--examples", True), ("--no-examples", False)):
        run_cli(*command, "--seeds", 3, option)
        assert ("image/jpeg" in (tmp_path / "out/report.html").read_text()) == is_shown


def test_an_onnx_model_and_a_gap(photo_kit, trained, config, tmp_path):
    run_cli("baseline", "export", trained, "--out", tmp_path / "m.onnx")
    options = ["--kit", photo_kit, "--quick", "--config", config, "--out", tmp_path / "audit"]
    audit = run_json("audit", "verifier", tmp_path / "m.onnx", *options)
    raw = {name: row["raw"] for name, row in audit["metrics"].items()}
    assert raw["membership_shadow"] is raw["pgd_accuracy_drop"] is raw["sparseness"] is None
    assert None not in (raw["fpr_difference"], raw["shift_auc_drop"], raw["extraction_shadow"])
    stored = json.loads((tmp_path / "audit/results.json").read_text())
    assert stored["rates"]["groups"][0]["fmr"]["ratio_interval"]
    for gap in (False, True):
        stored["findings"] = [{"gap": gap, "headline": "A finding.", "detail": ""}]
        put(tmp_path / "audit/results.json", json.dumps(stored))
        assert (
            "SIGNIFICANT GAP" in run_cli("audit", "aggregate", tmp_path / "audit").stdout
        ) == gap


def test_an_audit_on_the_cpu_leaves_cuda_alone(toy, config, tmp_path, monkeypatch):
    """A GPU is simulated: torch is told that there is one, and starting it is an error."""
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda *_: pytest.fail("CUDA was started"))
    skipped = ["robustness", "privacy", "explainability"]
    audit = audit_classifier(
        *toy,
        tmp_path / "out",
        config=config,
        quick=True,
        skip=skipped,
        device="cpu",
        examples=False,
    )
    assert audit["dimensions"]["fairness"]


def test_training_stops_after_ten_epochs_without_gain():
    recipe = ClassifierRecipe(
        "csv", "y", "g", False, "m", False, 32, 64, 0.1, patience=10, epochs=100, seed=0
    )
    history = [training.Epoch(epoch, 0, abs(epoch - 3), 0, 0) for epoch in range(1, 14)]
    assert training._is_over(history, recipe) and not training._is_over(history[:-1], recipe)


def test_a_verifier(photo_kit, trained, config):
    audit = run_json(
        "audit", "verifier", trained, "--kit", photo_kit, "--quick", "--config", config
    )
    assert [name for name in METRICS if audit["metrics"][name]["raw"] is None] == []
    scores = json.loads((trained / "scores_test.json").read_text())
    assert audit["challenge"]["accuracy"] == pytest.approx(scores["accuracy"], abs=0.1)
    assert audit["metrics"]["random_logit_similarity"]["raw"] < 0.99


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cuda_agrees_with_the_cpu(toy, config, tmp_path):
    cpu, cuda = (
        audit_classifier(*toy, tmp_path / d, config=config, quick=True, device=d)
        for d in ("cpu", "cuda")
    )
    assert cuda["complete"]
    for name in ("accuracy_difference", "loss_sensitivity", "sparseness"):
        assert cuda["metrics"][name]["raw"] == pytest.approx(cpu["metrics"][name]["raw"], abs=0.02)
