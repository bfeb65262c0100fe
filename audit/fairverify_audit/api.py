"""Auditing a model from Python."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import torch
from torch import nn

from fairverify import FairverifyError
from fairverify.faces.cropping import Framing
from fairverify.io.documents import check_keys
from fairverify.io.outputs import PathLike, write_json, write_text
from fairverify.io.paths import Kit
from fairverify.io.terminal import note
from fairverify_baseline.runtime.devices import Device

from .data.dataset import Dataset
from .report.page import audit_page
from .report.tables import write_audit_csv
from .running import run_audit
from .scoring.budgets import QUICK, Budgets
from .scoring.catalogue import DIMENSIONS, METRICS
from .scoring.results import EXAMPLES, aggregate
from .scoring.scores import Config
from .targets.cases import Target
from .targets.classifier_target import ClassifierTarget
from .targets.verifier_target import VerifierTarget


def _device(name: str) -> Device:
    """In full precision, because rounding would blunt the attacks. ART cannot drive MPS."""
    device = Device.pick(name, "fp32")
    return Device.pick("cpu", "fp32") if device.device.type == "mps" else device


@torch.inference_mode(False)  # which also undoes a caller's `no_grad`
def _audit(
    make: Callable[[Device], Target],
    out: Path,
    *,
    name: str = "model",
    runs: int | None = None,
    quick: bool = False,
    seed: int = 0,
    skip: Collection[str] = (),
    limits: str = "theoretical",
    config: PathLike | None = None,
    examples: bool = True,
    device: str = "auto",
) -> dict[str, Any]:
    skip = [skip] if isinstance(skip, str) else skip
    check_keys(skip, [*METRICS, *DIMENSIONS], "skip")
    runs = (1 if quick else 5) if runs is None else runs
    if runs < 1:
        raise FairverifyError("runs must be 1 or more.")
    budgets = (QUICK if quick else Budgets()).changed(
        Config.load(Path(config) if config else None, limits).budgets, config
    )
    if quick:
        note("Quick audit: fewer images and smaller attacks.")
    run_audit(
        make(_device(device)),
        out,
        name=name,
        budgets=budgets,
        quick=quick,
        runs=runs,
        seed=seed,
        skip=skip,
        examples=examples,
    )
    return write_scores(out, limits, config, out / EXAMPLES if examples else None)


def write_scores(
    out: Path, limits: str, config: PathLike | None, examples: Path | None
) -> dict[str, Any]:
    found = aggregate([out], limits=limits, config=config)
    # These three follow from results.json, so making them again loses nothing.
    write_json(out / "scores.json", found["audits"][0], force=True)
    write_audit_csv(found["audits"], out / "scores.csv", force=True)
    write_text(out / "report.html", audit_page(found, [examples]), force=True)
    return found["audits"][0]


def audit_classifier(
    model: nn.Module, dataset: Dataset, out: PathLike, **options: Any
) -> dict[str, Any]:
    """Audit a model that maps RGB pixels from 0 to 1, channels first, to logits.

    It must have been trained on the data set's `train` rows. It is copied, and not changed.
    Returns what `fairverify audit run --json` prints; docs/audit.md lists the options.
    """
    return _audit(lambda device: ClassifierTarget(model, dataset, device), Path(out), **options)


def audit_verifier(
    model: nn.Module,
    kit: PathLike,
    out: PathLike,
    *,
    size: int = 112,
    zoom: float = 1.0,
    members_known: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Audit a model that maps aligned crops, RGB from 0 to 1, to embeddings.

    Membership inference needs `members_known`: the model learnt its faces from the kit's training
    people. A pretrained model that never saw them would seem perfectly private.
    """
    return audit_faces(model, Framing(size, zoom), Path(kit), Path(out), members_known, **options)


def audit_faces(
    model: nn.Module,
    framing: Framing,
    kit: Path,
    out: Path,
    members_known: bool,
    digest: str = "",
    **options: Any,
) -> dict[str, Any]:
    return _audit(
        lambda device: VerifierTarget(model, Kit(kit), framing, device, members_known, digest),
        out,
        **options,
    )
