"""The baseline's steps, on a kit's files."""

import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fairverify import FairverifyError, Reference
from fairverify.inputs.annotations import Annotations
from fairverify.inputs.documents import read_json
from fairverify.inputs.submission import Predictions
from fairverify.inputs.template import Template
from fairverify.kit.outputs import check_free, sha256_of, write_json
from fairverify.kit.pair_files import write_pairs
from fairverify.kit.paths import BASELINE, PHASES, Kit
from fairverify.kit.terminal import note
from fairverify.metric.scores import measure
from fairverify.statistics.evaluation import evaluate, with_intervals

from .faces.crops import crop_faces, crop_split, require_images
from .networks.embedding import embed
from .networks.model import Embedder
from .networks.pairs import pair_scores
from .runtime.checkpoints import claim_folder
from .runtime.devices import Device, gathered, world_size
from .training.curves import plot_history
from .training.loop import Learner, Recipe, fit, starting_model
from .training.sampling import PairSampler


def train(kit: Kit, recipe: Recipe, out: Path, device: Device, rank: int) -> dict[str, Any]:
    require_images(kit)
    images, dev = Annotations.load(kit.training_annotations), Reference.load(kit.reference("dev"))
    if shared := set(images.subjects.words) & set(dev.images.subjects.words):
        raise FairverifyError(
            f"{kit.root}: {len(shared)} people are in both train and dev. Build the kit again."
        )
    if rank:  # rank 0 fills the caches first
        gathered(None)
    model = starting_model(recipe)
    crops, dev_crops = (
        crop_split(kit, split, own, model.framing, device)
        for split, own in (("train", images), ("dev", dev.images))
    )
    weights = (
        recipe.weights if recipe.weights in (None, "none") else sha256_of(Path(str(recipe.weights)))
    )
    claim_folder(
        out,
        "recipe.json",
        asdict(replace(recipe, weights=weights, detector=model.framing.detector_name))
        | {
            "processes": world_size(),
            "images": crops.digest(),
            "dev": dev.signature.partition("|")[2],
        },
    )
    if not rank:
        gathered(None)
        note(f"Training on {device}.")

    def validate(model: Embedder) -> dict[str, float]:
        return measure(
            dev.design, pair_scores(embed(model, dev_crops, device), dev.template)
        ).scores

    sampler = PairSampler(images, crops.usable, recipe.batch_size // 2, recipe.seed)
    report = fit(Learner(model, recipe, device), sampler, crops, validate, out, rank)
    detection = crops.report(images.classes(images.protocol.protected))
    report |= {
        "out": str(out),
        "device": str(device),
        "detection": detection,
        "warnings": detection["warnings"],
    }
    if not rank:
        write_json(out / "training.json", {"format": 1, **report}, force=True)
        panels = {
            "Training loss": ["loss"],
            "Dev accuracy": ["accuracy"],
            "Dev bias": ["bias_positive", "bias_negative"],
        }
        plot_history(report["history"], "step", panels, out / "curves.png")
    return report


def predict(
    model: Path,
    photos: Path,
    template: Path,
    out: Path,
    cache: Path | None,
    device: Device,
    force: bool,
) -> dict[str, Any]:
    check_free(out, force)
    network, pairs = Embedder.load(model), Template.load(template)
    with tempfile.TemporaryDirectory(prefix="fairverify-") as scratch:
        crops = crop_faces(
            photos,
            list(pairs.ids),
            cache or Path(scratch),
            network.framing,
            device,
        )
        write_pairs(
            out, pairs, pair_scores(embed(network, crops, device, flip=True), pairs), force=force
        )
    return {"out": str(out), "pairs": len(pairs), **crops.report()}


def check_bars(kit: Kit, out: Path, force: bool) -> None:
    """Before hours of training: may the kit's baseline.json files be written?"""
    for phase in PHASES:
        bar, own = (
            kit.reference(phase) / BASELINE,
            out / f"scores_{phase}.json",
        )
        if not (bar.exists() and own.exists() and read_json(bar) == read_json(own)):
            check_free(bar, force)


def set_bars(kit: Kit, out: Path, device: Device, write: bool) -> dict[str, Any]:
    """Score the best checkpoint on both phases and, if asked, make that the kit's baseline."""
    model, found = Embedder.load(out), {}
    for phase in PHASES:
        reference = Reference.load(kit.reference(phase))
        crops = crop_split(kit, phase, reference.images, model.framing, device)
        scores = pair_scores(embed(model, crops, device, flip=True), reference.template)
        write_pairs(out / f"submission_{phase}.zip", reference.template, scores, force=True)
        reference = replace(reference, baseline=None)
        result = evaluate(Predictions(scores, crops.report()["warnings"]), reference)
        found[phase] = with_intervals(result, 0).facts
        write_json(out / f"scores_{phase}.json", found[phase], force=True)
        if write:
            write_json(kit.reference(phase) / BASELINE, found[phase], force=True)
    return found
