"""The training loop."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from fairverify import FairverifyError
from fairverify.encoding import Inline
from fairverify.faces.cropping import DetectorChoice
from fairverify.faces.models import FaceModel
from fairverify.io.terminal import note, progress
from fairverify.metrics.shapes import PerScore, Scores

from ..networks.backbones import FACE_INPUTS, IMAGENET
from ..networks.model import Architecture, Embedder
from ..networks.weights import inception_weights, read_weights
from ..recipe import Recipe
from ..runtime.checkpoints import BEST, Descent, load_into, weights_digest
from ..runtime.devices import Device, gathered, world_size
from .objectives import Objective

_STEM = ("conv1.", "bn1.", "prelu.", "stem.")
_PLACES_BOOST = 30  # those weights start at 1, far above a convolution's


@dataclass(frozen=True)
class Validation:
    """The dev phase's scores at one checkpoint."""

    step: int
    loss: float | None  # the mean since the checkpoint before
    scores: Inline[Scores]
    seconds: float


def starting_model(
    recipe: Recipe, weights: Path | None = None, teacher: FaceModel | None = None
) -> Embedder:
    torch.manual_seed(recipe.seed)
    backbone, tensors = recipe.backbone or IMAGENET, None
    if backbone == "inception" and recipe.weights is None:
        weights = inception_weights()
    if weights:
        backbone, tensors = read_weights(weights, recipe.backbone)
    # An untrained head would only blur the features of a frozen network.
    has_head = backbone not in FACE_INPUTS and recipe.steps > 0
    architecture = Architecture(backbone, recipe.size, has_head)
    if teacher:
        if not has_head:
            raise FairverifyError("--teacher trains a timm backbone, for 1 or more --steps.")
        _, dimensions = teacher.run(np.zeros((1, teacher.size, teacher.size, 3), np.uint8)).shape
        teacher.close()
        architecture = replace(
            architecture, dimensions=dimensions, places=True, zoom=teacher.fed.zoom
        )
    model = Embedder(architecture, pretrained=recipe.weights is None and not weights)
    model.detector = DetectorChoice.of(recipe.detector or "mtcnn")
    if tensors is not None:
        load_into(model.backbone, tensors, recipe.weights or weights)
    return model


class Learner:
    """A model with its optimizer and schedule."""

    def __init__(
        self, model: Embedder, recipe: Recipe, objective: Objective, device: Device
    ) -> None:
        self.model, self.recipe, self.objective, self.device = model, recipe, objective, device
        stages = [name for n in range(recipe.freeze) for name in (f"layer{n + 1}.", f"stages.{n}.")]
        if stages and not any(key.startswith(tuple(stages)) for key in model.backbone.state_dict()):
            raise FairverifyError("This backbone has no ResNet's stages. Leave out --freeze.")
        frozen = (*_STEM, *stages) if stages else ()
        for name, parameter in model.backbone.named_parameters():
            parameter.requires_grad_(not name.startswith(frozen))
        device.place(model)
        # Face weights need only a nudge; ImageNet's have far to go.
        usual = 1e-5 if model.architecture.backbone in FACE_INPUTS else 1e-4
        self.lr = recipe.lr or (1e-3 if recipe.teacher else usual)
        named = model.named_parameters()
        learning = [p for name, p in named if p.requires_grad and not name.startswith("places.")]
        groups: list[dict[str, object]] = [{"params": learning, "boost": 1}]
        if len(model.places):
            groups.append({"params": list(model.places), "boost": _PLACES_BOOST, "weight_decay": 0})
        optimizer = torch.optim.AdamW(groups, self.lr, weight_decay=0.05, fused=True)
        self.descent = Descent(model, optimizer, device.scaler())
        self.network: nn.Module = model

    def distribute(self) -> None:
        """Layers past the head's last stage are frozen, or the processes would await them."""
        model = self.model.eval()
        learning = [p for p in model.backbone.parameters() if p.requires_grad]
        total = model(self.device.pixels(torch.zeros(2, 3, model.size, model.size))).sum()
        gradients = torch.autograd.grad(total, learning, allow_unused=True) if learning else ()
        for parameter, gradient in zip(learning, gradients, strict=True):
            parameter.requires_grad_(gradient is not None)
        self.network = nn.parallel.DistributedDataParallel(model)

    def step(self, number: int, images: Tensor, known: Tensor, rank: int = 0) -> Tensor:
        recipe, device = self.recipe, self.device
        (seed,) = np.random.SeedSequence([recipe.seed, number, rank]).generate_state(1)
        torch.manual_seed(int(seed))
        self.model.train()
        # Batches this small give noisy statistics, so a pretrained backbone keeps its own. A
        # student moves too far for that.
        self.model.backbone.train(recipe.weights == "none" or bool(recipe.teacher))
        warm_up = min(1, (number + 1) / (0.03 * recipe.steps))
        rate = self.lr * warm_up * (1 + math.cos(math.pi * number / recipe.steps)) / 2
        for group in self.descent.optimizer.param_groups:
            group["lr"] = rate * group["boost"]

        def network(pixels: Tensor) -> Tensor:
            with device.autocast():
                return self.network(device.pixels(pixels))

        loss = self.objective.loss(network, device.pixels(images), known.to(device.device))
        self.descent.step(loss)
        return loss.detach()


def _validation(stored: Mapping[str, float]) -> Validation:
    """From a checkpoint's JSON."""
    scores = PerScore.of(stored.__getitem__)
    return Validation(int(stored["step"]), stored["loss"], scores, stored["seconds"])


def fit(
    learner: Learner, validate: Callable[[Embedder], Scores], out: Path, rank: int
) -> tuple[list[Validation], list[str]]:
    """Train, or go on training, and keep the checkpoint with the best validation accuracy.

    Gives the history, which only rank 0 adds to, and each process's digest of its weights.
    """
    model, recipe = learner.model, learner.recipe
    history = list(map(_validation, learner.descent.resume(out)))
    start = history[-1].step if history else 0
    began = time.perf_counter() - (history[-1].seconds if history else 0)

    def checkpoint(step: int, losses: list[Tensor]) -> None:
        loss = float(torch.stack(losses).mean()) if losses else None
        if loss is not None and not math.isfinite(loss):
            raise FairverifyError(
                f"Training diverged before step {step}. Start again with a lower --lr."
            )
        if rank == 0:
            row = Validation(step, loss, validate(model), time.perf_counter() - began)
            if all(row.scores.accuracy > earlier.scores.accuracy for earlier in history):
                model.save(out / BEST, {"recipe": asdict(recipe), "validation": row})
            history.append(row)
            learner.descent.save(out, history)
            mean_loss = f", loss {loss:.4f}" if loss else ""
            note(f"Step {step}: dev accuracy {row.scores.accuracy:.4f}{mean_loss}")
        gathered(None)

    if history:
        note(f"Resuming {out} at step {start}.")
    gathered(None)  # every process has read the old state before rank 0 writes a new one
    if not history:
        checkpoint(0, [])
    if world_size() > 1:
        learner.distribute()
    steps, losses = range(start, recipe.steps), []
    batches = learner.device.loader(partial(learner.objective.batch, rank), steps)
    for number, batch in enumerate(progress(batches, "Training", disable=rank > 0), start):
        images, known = batch
        losses.append(learner.step(number, images, known, rank))
        if (number + 1) % recipe.validate_every == 0 or number + 1 == recipe.steps:
            checkpoint(number + 1, losses)
            losses = []
    digests = gathered(weights_digest(model))
    if len(set(digests)) > 1:
        raise FairverifyError(
            "The processes ended with different weights. Give them all the same options and data."
        )
    return history, digests
