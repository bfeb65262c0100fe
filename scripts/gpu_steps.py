"""The steps of `scripts/gpu-check`. Each returns what it measured, or raises."""

import contextlib
import copy
import io
import json
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from scipy.spatial.distance import pdist

import fairverify
from failures import FailedError, require
from fairverify.faces.cropping import DetectorChoice, Framing
from fairverify.faces.preprocessing import InputOptions
from fairverify.io.annotations import Annotations
from fairverify.io.paths import Kit
from fairverify.io.protocol import Protocol
from fairverify.io.rules import PhaseRules
from fairverify_baseline import pipeline
from fairverify_baseline.export import export_onnx
from fairverify_baseline.networks.model import Embedder
from fairverify_baseline.networks.running import embed_crops
from fairverify_baseline.recipe import Recipe
from fairverify_baseline.runtime.checkpoints import LAST, load_checkpoint
from fairverify_baseline.runtime.crops import Crops, crop_split
from fairverify_baseline.runtime.devices import Device
from fairverify_baseline.training import objectives
from fairverify_baseline.training.loop import Learner
from fairverify_baseline.training.objectives import pair_loss
from fairverify_organizer.building.kit import KitSettings, build_kit
from gpu_pairs import sweep_on
from gpu_speed import speed_table
from simulated_faces import draw_face, write_people

# How far a vector may lie from the CPU's, as a share of the distance between two photos.
FP32_ERROR, HALF_ERROR = 0.001, 0.2
GRADIENT_ERROR = 0.05  # rounding alone switches some ReLUs
LANDMARK_PIXELS = 0.5


@dataclass(frozen=True)
class Scale:
    people: int
    size: int
    steps: int
    batch_size: int  # for training, in images
    timed_batches: int
    must_learn: bool  # a few steps are too few to show it
    vectors: int  # for the sweep over every pair


FULL = Scale(
    people=160, size=112, steps=90, batch_size=32, timed_batches=20, must_learn=True, vectors=50_000
)
SMALL = Scale(
    people=48, size=32, steps=3, batch_size=8, timed_batches=1, must_learn=False, vectors=500
)


class SkippedError(Exception):
    pass


def needs(**packages: str) -> None:
    """Each module's name, and the package that has it."""
    if missing := [package for module, package in packages.items() if not find_spec(module)]:
        raise SkippedError(f"it needs {', '.join(missing)}")


def held_to(wanted: np.ndarray, given: np.ndarray, most: float) -> str:
    """A young network puts all photos close together, so a cosine near 1 would show nothing."""
    error = np.linalg.norm(given - wanted, axis=1).max() / np.median(pdist(wanted))
    text = f"differs from the CPU by {error:.1e} of the distance between photos (at most {most})"
    require(error <= most, text)
    return text


def last_model(run: Path) -> Embedder:
    """Not the best one, which may be the untrained start, whose residual blocks are all zero."""
    model, (state, _) = Embedder.load(run), load_checkpoint(run / LAST, "training state")
    model.load_state_dict({name: state[f"model/{name}"] for name in model.state_dict()})
    return model


class Check:
    def __init__(self, device: str, scale: Scale, folder: Path) -> None:
        self.device, self.scale, self.folder = device, scale, folder
        self.kit, self.run = Kit(folder / "kit"), folder / "whole"
        self.recipe = Recipe(
            weights="none",
            detector="none",
            size=scale.size,
            steps=scale.steps,
            batch_size=scale.batch_size,
            validate_every=scale.steps // 3,
            lr=3e-4,
        )
        annotations = write_people(folder, scale.people, photos=4)
        blind = PhaseRules(scores="blind")
        plan = KitSettings(5000, (0.5, 0.25, 0.25), 1, "Simulated", date.today(), blind, reserve=0)
        build_kit(annotations, Protocol.beside(annotations), folder / "photos", self.kit.root, plan)

    def _train(self, recipe: Recipe, out: Path) -> pipeline.Training:
        return pipeline.train(self.kit, recipe, InputOptions(), out, Device.pick(self.device))

    @cached_property
    def _model(self) -> Embedder:
        if not (self.run / "training.json").exists():
            raise SkippedError("training failed")
        return last_model(self.run)

    @cached_property
    def _crops(self) -> Crops:
        images = Annotations.load(self.kit.reference("test") / "images.csv")
        return crop_split(self.kit, "test", images, self._model.framing, Device.pick("cpu"))

    @cached_property
    def _plain_vectors(self) -> np.ndarray:
        """The checkpoint as it is, on the CPU, with none of our faster paths."""
        with torch.no_grad():
            return self._model(self._crops.load(range(len(self._crops.ids))) / 255).numpy()

    def _embed_command(self, model: Path) -> str:
        options = {"mirror": False, "workers": 4, "device": self.device}
        embedded = fairverify.embed(model, self.kit.photos / "test", **options)
        given = embedded.select(self._crops.ids).vectors
        runs_on = embedded.to_dict()["preprocessing"]["runs_on"]
        return f"on {runs_on}, {held_to(self._plain_vectors, given, FP32_ERROR)}"

    def train(self) -> str:
        report = self._train(self.recipe, self.run)
        start, first, *_, last = report.history
        text = (
            f"{last.step} steps on {report.device}: loss {first.loss:.2f} to "
            f"{last.loss:.2f}, dev AUC {start.scores.accuracy:.3f} to {last.scores.accuracy:.3f}"
        )
        has_learnt = last.scores.accuracy > start.scores.accuracy + 0.03
        require(has_learnt or not self.scale.must_learn, f"it did not learn. {text}")
        return text if self.scale.must_learn else f"{text}; too few to show learning"

    def gradients(self) -> str:
        """One step of ours in fp32, against autograd on the CPU. Neither augments its images."""
        images = self._crops.load(range(self.scale.batch_size))
        negatives, recipe = torch.arange(len(images)).view(2, -1), self.recipe
        plain, ours = (copy.deepcopy(self._model).train() for _ in range(2))
        pair_loss(plain(images / 255), negatives, recipe.loss, recipe.mining).backward()
        objective = objectives.on_pairs(recipe, None, [])
        with mock.patch.object(objectives, "augment", lambda pixels: pixels):
            Learner(ours, recipe, objective, Device.pick(self.device, "fp32")).step(
                0, images, negatives
            )
        wanted, given = (
            torch.cat([p.grad.cpu().flatten() for p in model.parameters() if p.grad is not None])
            for model in (plain, ours)
        )
        error = float((given - wanted).norm() / wanted.norm())
        text = f"differ from the CPU's by {error:.1e} of their length (at most {GRADIENT_ERROR})"
        require(error <= GRADIENT_ERROR, text)
        return text

    def resume(self) -> str:
        model, step = copy.deepcopy(self._model), Learner.step
        out, killed_at = self.folder / "killed", self.scale.steps // 2

        def dying(learner: Learner, number: int, *rest: object) -> torch.Tensor:
            if number == killed_at:
                raise InterruptedError
            return step(learner, number, *rest)

        with mock.patch.object(Learner, "step", dying), contextlib.suppress(InterruptedError):
            self._train(self.recipe, out)
        learner = Learner(model, self.recipe, None, Device.pick(self.device))
        learner.descent.save(self.folder, learner.descent.resume(out))
        saved, restored = (
            load_checkpoint(f / LAST, "training state")[0] for f in (out, self.folder)
        )
        is_same = all(torch.equal(saved[name], restored[name]) for name in saved)
        require(is_same, "the weights or the optimizer's moments changed as they were restored")
        resumed = self._train(self.recipe, out)
        if self.device == "mps":  # its sums come in no fixed order, so two runs drift apart
            return f"stopped at step {killed_at}, restored its state exactly, and finished"
        whole = json.loads((self.run / "training.json").read_text())
        require(resumed.weights == whole["weights"], "the weights differ from an unbroken run's")
        return f"stopped at step {killed_at}, and ended with an unbroken run's very weights"

    def margin_loss(self) -> str:
        recipe = replace(self.recipe, loss="arcface", mining="", steps=2, validate_every=2)
        last = self._train(recipe, self.folder / "margin").history[-1]
        require(last.loss > 0, "the loss is 0")
        return f"2 steps of ArcFace, loss {last.loss:.1f}"

    def predict_in_fp32(self) -> str:
        given = embed_crops(self._model, self._crops, Device.pick(self.device, "fp32"))
        return held_to(self._plain_vectors, given, FP32_ERROR)

    def predict_in_16_bits(self) -> str:
        if not (device := Device.pick(self.device)).half:
            raise SkippedError(f"this {self.device} is not run in 16 bits")
        return held_to(
            self._plain_vectors, embed_crops(self._model, self._crops, device), HALF_ERROR
        )

    def embed_a_checkpoint(self) -> str:
        self._model.save(self.folder / "trained.safetensors", {})
        return self._embed_command(self.folder / "trained.safetensors")

    def embed_with_onnx(self) -> str:
        needs(onnx="onnx", onnxruntime="onnxruntime")
        import onnxruntime

        if self.device == "mps":
            raise SkippedError("an ONNX model does not run on MPS")
        has_cuda = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
        if self.device == "cuda" and not has_cuda:
            raise SkippedError("it needs onnxruntime-gpu")
        export_onnx(self._model, self.folder / "exported.onnx", force=False)
        return self._embed_command(self.folder / "exported.onnx")

    def mtcnn(self) -> str:
        needs(facenet_pytorch="facenet-pytorch")
        if self.device == "mps":
            raise SkippedError("MTCNN does not run on MPS")
        photos = [draw_face(person, 0) for person in range(8)]
        framing = Framing(112, 1.0, DetectorChoice("mtcnn"))
        detectors = map(framing.open_detector, ("cpu", self.device))
        wanted, given = ([detector.find(photo) for photo in photos] for detector in detectors)
        require(all(wanted + given), "a face was not found")
        moved = max(
            abs(a.landmarks - b.landmarks).max() for a, b in zip(wanted, given, strict=True)
        )
        text = f"landmarks differ from the CPU's by {moved:.1e} px (at most {LANDMARK_PIXELS})"
        require(moved <= LANDMARK_PIXELS, text)
        return text

    def audit(self) -> str:
        needs(
            art="adversarial-robustness-toolbox",
            captum="captum",
            fairlearn="fairlearn",
            sklearn="scikit-learn",
        )
        if self.device == "mps":
            raise SkippedError("the audit does not run on MPS")
        from fairverify_audit.running import run_audit
        from fairverify_audit.scoring.config import AuditOptions
        from fairverify_audit.targets.verifier_target import VerifierTarget

        budgets = {"substitute_pretrained": False, "substitute_epochs": 1, "clever_images": 1}
        budgets |= dict.fromkeys(("robustness_images", "explained_images"), self.scale.batch_size)
        (config := self.folder / "audit.json").write_text(json.dumps({"budgets": budgets}))
        options = AuditOptions(quick=True, config=config, examples=False, device=self.device)
        target = partial(VerifierTarget, self._model, self.kit, self._model.framing, True)
        metrics = run_audit(target, self.folder / "audit", options).to_dict()["metrics"]
        undefined = [name for name, row in metrics.items() if row["raw"] is None]
        require(not undefined, f"no value for {', '.join(undefined)}")
        return f"all {len(metrics)} metrics have a value"

    def every_pair(self) -> str:
        if self.device == "mps":
            raise SkippedError("evaluate does not run on MPS")
        return sweep_on(self.device, self.scale.vectors)

    def speed(self) -> str:
        return speed_table(self.device, self.recipe, self.scale.timed_batches)


STEPS: dict[str, Callable[[Check], str]] = {
    "train": Check.train,
    "gradients": Check.gradients,
    "resume": Check.resume,
    "margin loss": Check.margin_loss,
    "predict in fp32": Check.predict_in_fp32,
    "predict in 16 bits": Check.predict_in_16_bits,
    "embed a checkpoint": Check.embed_a_checkpoint,
    "embed with ONNX": Check.embed_with_onnx,
    "MTCNN": Check.mtcnn,
    "audit": Check.audit,
    "every pair": Check.every_pair,
    "speed": Check.speed,
}


def run_step(step: Callable[[Check], str], check: Check) -> tuple[str, str]:
    """The product's own messages are shown only if the step fails."""
    with contextlib.redirect_stderr(io.StringIO()) as messages:
        try:
            return "ok", step(check)
        except SkippedError as reason:
            return "skipped", str(reason)
        except FailedError as reason:
            return "FAILED", str(reason)
        except Exception:  # one broken step must not hide the others
            return "FAILED", f"\n{messages.getvalue()[-1500:]}{traceback.format_exc()}"


def run_steps(device: str, scale: Scale) -> int:
    began, outcomes = time.perf_counter(), {"ok": [], "skipped": [], "FAILED": []}
    name = torch.cuda.get_device_name() if device == "cuda" else device.upper()
    print(f"{name}, torch {torch.__version__}, Python {sys.version.split()[0]}, {sys.platform}")
    print(f"ResNet-50 at {scale.size} px, on simulated photos of {scale.people} people\n")
    with tempfile.TemporaryDirectory(prefix="fairverify-") as folder:
        check = Check(device, scale, Path(folder))
        for title, step in STEPS.items():
            print(f"{title:<20}", end="", flush=True)
            outcome, text = run_step(step, check)
            print(f"{outcome:<9}{text}", flush=True)
            outcomes[outcome].append(title)
    print(f"\n{len(outcomes['ok'])} steps passed, in {time.perf_counter() - began:.0f} s.")
    for outcome in ("skipped", "FAILED"):
        if outcomes[outcome]:
            print(f"{outcome.capitalize()}: {', '.join(outcomes[outcome])}.")
    return 1 if outcomes["FAILED"] else 0
