"""`scripts/gpu-check` on the CPU, and what it and `scripts/check-installs` decide."""

import os
import re
import subprocess
import sys
import venv
from importlib import metadata
from unittest import mock

import numpy as np
import pillow_heif
import pytest
from packaging.requirements import Requirement

import check_installs
import gpu_steps
from failures import FailedError
from fairverify.metrics.sweep import gpu as gpu_sweep
from fairverify.metrics.sweep.tiles import Hits
from fairverify_baseline.runtime.devices import Device
from fairverify_baseline.training import loop
from install_jobs import Outcome, run
from support import ROOT, put

NO_NETWORK = """
import socket, sys
socket.socket.connect = lambda *_: sys.exit("The network was used.")
"""
GPU_CHECK = [ROOT / "scripts/gpu-check", "--device", "cpu"]


def listed_packages():
    page = (ROOT / "docs/installing.md").read_text()
    return re.split(r", | and ", re.search(r"It needs (torch, .*), but no network", page)[1])


def with_requirements(packages):
    """All that pip would install for them. An extra counts only where a requirement asks for it."""
    needed, waiting = set(), [(name, "") for name in packages]
    while waiting:
        if (wanted := waiting.pop()) not in needed:
            needed.add(wanted)
            name, extra = wanted
            for need in map(Requirement, metadata.requires(name) or ()):
                if not need.marker or need.marker.evaluate({"extra": extra}):
                    waiting += [(need.name, wanted_extra) for wanted_extra in ("", *need.extras)]
    return {name for name, _ in needed}


def machine_with(packages, folder):
    """Runs a Python that has those packages and what they require, and no other, nor a network."""
    venv.create(folder / "python", symlinks=True)
    site = put(folder / "site/sitecustomize.py", NO_NETWORK).parent
    for package in map(metadata.distribution, with_requirements(packages)):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / top).is_symlink():
                (site / top).symlink_to(package.locate_file(top))
    return lambda *words: subprocess.run(
        [folder / "python/bin/python", *words],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )


def test_gpu_check_asks_for_just_what_its_docs_list(tmp_path):
    done = machine_with([], tmp_path)(*GPU_CHECK)
    assert done.returncode == 2
    assert done.stderr.partition("pip install")[2].split() == listed_packages()


def test_a_heic_photo_is_not_called_unreadable_for_want_of_its_decoder(tmp_path):
    photo = tmp_path / "renamed.jpg"
    pillow_heif.from_bytes("RGB", (64, 64), bytes(3 * 64 * 64)).save(photo)
    code = (
        "import sys; sys.path.append(sys.argv[1]);"
        "from fairverify.faces.cropping import open_photo; open_photo(sys.argv[2])"
    )
    done = machine_with(listed_packages(), tmp_path)("-c", code, ROOT / "scoring_program", photo)
    error = done.stderr.splitlines()[-1]
    assert error.startswith(f"fairverify.errors.FairverifyError: {photo}")
    assert error.endswith("pip install pillow-heif")


def test_gpu_check_on_a_bare_machine(tmp_path):
    done = machine_with(listed_packages(), tmp_path)(*GPU_CHECK)
    assert done.returncode == 0, done.stdout + done.stderr
    steps = ("train", "gradients", "resume", "predict in fp32", "embed a checkpoint", "every pair")
    for step in (*steps, "speed"):
        assert re.search(rf"(?m)^{step} +ok", done.stdout), step
    for step, package in (("ONNX", "onnx"), ("MTCNN", "facenet-pytorch"), ("audit", "captum")):
        assert re.search(rf"{step} +skipped +it needs .*{package}", done.stdout), step
    assert "Images/s" in done.stdout and "peak memory" in done.stdout


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    """With a tiny network in place of the ResNet-50."""
    check = gpu_steps.Check("cpu", gpu_steps.SMALL, tmp_path_factory.mktemp("check"))
    check.recipe = gpu_steps.replace(check.recipe, backbone="timm/test_resnet")
    assert gpu_steps.run_step(gpu_steps.Check.train, check)[0] == "ok"
    return check


@pytest.mark.parametrize("step", ["embed with ONNX", "MTCNN"])
def test_gpu_checks_other_steps(step, check):
    assert gpu_steps.run_step(gpu_steps.STEPS[step], check)[0] == "ok"


@pytest.mark.parametrize("step", ["gradients", "predict in fp32", "embed a checkpoint"])
def test_gpu_check_sees_a_device_that_computes_wrongly(step, check, monkeypatch):
    pixels = Device.pixels
    monkeypatch.setattr(Device, "pixels", lambda self, images: pixels(self, images) ** 1.2)
    outcome, text = gpu_steps.run_step(gpu_steps.STEPS[step], check)
    assert outcome == "FAILED" and "from the CPU" in text


def test_gpu_check_sees_a_sweep_that_loses_pairs(check, monkeypatch):
    def leaky(*arguments):
        for first, second, products, share in sweep(*arguments):
            kept = first % 20 != 7
            yield Hits(first[kept], second[kept], products[kept], share)

    sweep = gpu_sweep.sweep_in_torch
    monkeypatch.setattr(gpu_sweep, "sweep_in_torch", leaky)
    outcome, text = gpu_steps.run_step(gpu_steps.Check.every_pair, check)
    assert outcome == "FAILED" and "from the CPU" in text


def test_gpu_check_sees_a_resume_that_forgets(check, monkeypatch):
    def without_moments(learner, validate, out, rank):
        def resume(folder):
            history = descent.resume(folder)
            descent.optimizer.state.clear()
            return history

        descent = learner.descent
        learner.descent = mock.Mock(wraps=descent, optimizer=descent.optimizer, resume=resume)
        return loop.fit(learner, validate, out, rank)

    monkeypatch.setattr(gpu_steps.pipeline, "fit", without_moments)
    assert gpu_steps.run_step(gpu_steps.Check.resume, check) == (
        "FAILED",
        "the weights differ from an unbroken run's",
    )


def test_a_broken_step_fails_the_check_and_hides_no_other(monkeypatch, capsys):
    monkeypatch.setattr(gpu_steps, "Check", lambda *_: None)
    monkeypatch.setattr(gpu_steps, "STEPS", {"first": lambda _: 1 / 0, "second": lambda _: "fine"})
    assert gpu_steps.run_steps("cpu", gpu_steps.SMALL) == 1
    said = capsys.readouterr().out
    assert "ZeroDivisionError" in said and "fine" in said and "Failed: first." in said


def test_every_dependency_has_a_lower_bound():
    core, audit = (check_installs.lower_bounds(extra) for extra in ("core", "audit"))
    assert "numpy" in core and "torch" not in core
    assert {*core, "onnxruntime", "torch", "captum"} <= set(audit)


def test_the_two_ends_must_agree():
    rows = np.eye(3)
    for other, agrees in ((rows + 0.001, True), (rows[::-1], False), (rows[:2], False)):
        assert check_installs.agree(Outcome(1, rows, 0.01), Outcome(1, other, 0.01)) == agrees
    for exceptions in (1, 2):
        ends = (Outcome(1, ordered, 0.01, exceptions) for ordered in (rows, rows[::-1]))
        assert check_installs.agree(*ends) == (exceptions == 2)


def test_a_job_fails_with_its_command(tmp_path):
    with pytest.raises(FailedError, match="AttributeError"):
        run(sys.executable, "-c", "import os; os.logging", folder=tmp_path)
