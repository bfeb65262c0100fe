"""The baseline's steps, on a kit's files."""

import tempfile
from dataclasses import asdict, dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from fairverify import FairverifyError, Reference
from fairverify.encoding import IfAny, Inline, to_json
from fairverify.errors import Notice
from fairverify.faces.cropping import Detection, Framing
from fairverify.faces.hub import WEIGHTS, find_model
from fairverify.faces.opening import open_model
from fairverify.faces.preprocessing import InputOptions
from fairverify.io.annotations import Annotations
from fairverify.io.documents import read_json
from fairverify.io.embeddings import Embeddings
from fairverify.io.journal import settle
from fairverify.io.outputs import check_free, sha256_of, write_csv, write_json
from fairverify.io.paths import BASELINE, PHASES, RESERVE, Kit
from fairverify.io.template import Template, write_pairs
from fairverify.io.terminal import note
from fairverify.labels.photos import list_photos
from fairverify.metrics.scores import measure
from fairverify.metrics.shapes import SCORES, Scores
from fairverify.report.document import Document, Paragraph, Table
from fairverify.report.formats import TITLES, number, span
from fairverify.report.provenance import describe_input
from fairverify.report.result import Reported
from fairverify.scoring.assessment import assess_entry, with_intervals
from fairverify.scoring.results import Assessment
from fairverify.scoring.submission import Predictions

from .networks.backbones import EDGEFACE, FACE_INPUTS
from .networks.inference import pair_scores
from .networks.model import Embedder
from .networks.running import as_module, embed_crops
from .recipe import Recipe
from .runtime.checkpoints import claim_folder, load_checkpoint
from .runtime.crops import crop_cache, crop_faces, crop_split, digest_of, require_images
from .runtime.devices import Device, gathered, world_size
from .training.curves import plot_history
from .training.loop import Learner, Validation, fit, starting_model
from .training.objectives import MARGIN_LOSSES, on_centres, on_pairs, on_teacher
from .training.sampling import PairSampler

_WEAK_BAR = (
    "This baseline started from {}, not from face weights, so it is a weak bar: any published "
    "face model beats it easily. For a prize, use --weights or --teacher."
)
_PANELS = {
    "Training loss": ["loss"],
    "Dev accuracy": ["accuracy"],
    "Dev bias": ["bias_positive", "bias_negative"],
}


@dataclass(frozen=True)
class Training(Reported):
    history: list[Validation]
    best: Validation
    weights: list[str]  # each process's digest
    out: Path
    device: str
    detection: Detection
    warnings: list[Notice]
    phases: IfAny[dict[str, Assessment]] = None

    def document(self) -> Document:
        best = f"Best dev accuracy {self.best.scores.accuracy:.4f} at step {self.best.step}."
        rows = []
        for phase, scored in (self.phases or {}).items():
            for key in SCORES:
                interval = scored.uncertainty.intervals[key] if scored.uncertainty else None
                rows.append([phase, TITLES[key], number(scored.scores[key]), span(interval)])
        outcome = Paragraph(f"{best} Wrote {self.out}.", wrap=False)
        scores = Table(["Phase", "", "Score", "95% interval"], rows, labels=2)
        return Document("The baseline's training", [self.detection.section(), outcome, scores])


@dataclass(frozen=True)
class Prediction(Reported):
    out: Path
    pairs: int
    detection: Inline[Detection]

    def document(self) -> Document:
        written = f"Wrote {self.out}: {self.pairs:,} pairs."
        return Document("The baseline's predictions", [self.detection.section(written)])


def crop(
    images: Path, out: Path, annotations: Path | None, framing: Framing, device: str
) -> Detection:
    known = Annotations.load(annotations) if annotations else None
    ids = known.ids if known else list(list_photos(images))
    crops = crop_faces(images, ids, out, framing, Device.pick(device))
    names = np.where(crops.usable, [file.name for file in crops.files], "")
    rows = zip(ids, crops.status, names, strict=True)
    write_csv(out / "index.csv", ["TEMPLATE_ID", "STATUS", "CROP"], rows, force=True)
    return crops.report(known)


def _extra_files(kit: Kit, folder: Path, framing: Framing, device: Device) -> list[Path]:
    """Crops of more faces for a teacher to show."""
    given, owned = folder.resolve(), (kit.photos.resolve(), kit.reserve.resolve())
    if any(given.is_relative_to(photos) or photos.is_relative_to(given) for photos in owned):
        raise FairverifyError(f"{folder} has the kit's own images. Give photos of other people.")
    crops = crop_faces(folder, list(list_photos(folder)), crop_cache(kit, framing), framing, device)
    return list(compress(crops.files, (status == "face" for status in crops.status)))


def _people(kit: Kit) -> tuple[Annotations, Reference]:
    """Those to train on, and the dev phase."""
    require_images(kit)
    settle(kit)
    images = Annotations.load(kit.training_annotations)
    dev = Reference.load_with_groups(kit.reference("dev"))
    if shared := set(images.subjects.words) & set(dev.images.subjects.words):
        raise FairverifyError(
            f"{kit.root}: {len(shared)} people are in both train and dev. Build the kit again."
        )
    return images, dev


def train(
    kit: Kit, recipe: Recipe, told: InputOptions, out: Path, device: Device, rank: int = 0
) -> Training | None:
    """`told` is about the teacher. Only rank 0 gets a result."""
    images, dev = _people(kit)
    if rank:  # rank 0 fills the caches first
        gathered(None)
    is_published = recipe.weights not in (None, "none")
    file = find_model(str(recipe.weights), suffixes=WEIGHTS) if is_published else None
    teacher = open_model(recipe.teacher, told, "cpu") if recipe.teacher else None
    model = starting_model(recipe, file, teacher)
    backbone, framing = model.architecture.backbone, model.framing
    # The contrastive loss pulls each person to one point, which undoes a margin-trained start.
    has_margin = file and backbone in dict(EDGEFACE.values())
    recipe = replace(recipe, loss=recipe.loss or ("arcface" if has_margin else "contrastive"))
    if recipe.loss in MARGIN_LOSSES and recipe.mining:
        raise FairverifyError(f"--mining does nothing with the loss {recipe.loss}. Give another.")
    recipe = replace(recipe, mining=recipe.mining or Recipe.mining)
    warnings: list[Notice] = []
    if teacher:
        note("The teacher is " + describe_input(teacher.file, teacher.fed, teacher.assumed))
    elif backbone not in FACE_INPUTS and not file:
        start = "random weights" if recipe.weights else "ImageNet's weights"
        warnings.append(Notice("weak-baseline", _WEAK_BAR.format(start)))
        note(warnings[0])
    crops = crop_split(kit, "train", images, framing, device)
    dev_crops = crop_split(kit, "dev", dev.images, framing, device)
    more = recipe.extra_images
    extra = _extra_files(kit, Path(more), framing, device) if more else []
    settings = asdict(recipe) | {
        "weights": sha256_of(file) if file else recipe.weights,
        "detector": framing.detector_name,
        "teacher": f"{teacher.file.sha256} {told.given}" if teacher else None,
        "extra_images": digest_of(extra) if extra else None,
        "processes": world_size(),
        "images": crops.digest(),
        "dev": dev.signature.partition("|")[2],
    }
    claim_folder(out, "recipe.json", settings)
    if not rank:
        gathered(None)
        note(f"Training on {device}.")

    def validate(model: Embedder) -> Scores:
        vectors = embed_crops(model, dev_crops, device)
        return measure(dev.design, pair_scores(vectors, dev.template)).scores

    if teacher:
        files = [*compress(crops.files, crops.usable), *extra]
        objective = on_teacher(recipe, files, as_module(teacher).to(device.device), teacher.size)
    else:
        sampler = PairSampler(images, crops.usable, recipe.batch_size // 2, recipe.seed)
        objective = on_pairs(recipe, sampler, crops.files)
        if recipe.loss in MARGIN_LOSSES:
            vectors = embed_crops(model, crops, device)
            objective = on_centres(recipe, sampler, crops.files, model, vectors)
    history, digests = fit(Learner(model, recipe, objective, device), validate, out, rank)
    if rank:
        return None
    best, faces = max(history, key=lambda row: row.scores.accuracy), crops.report(images)
    report = Training(history, best, digests, out, str(device), faces, warnings + faces.warnings)
    write_json(out / "training.json", {"format": 1, **to_json(report)}, force=True)
    plot_history(to_json(history), "step", _PANELS, out / "curves.png")
    return report


def predict(
    model: Path,
    images: Path,
    template: Path,
    out: Path,
    cache: Path | None,
    device: Device,
    force: bool,
) -> Prediction:
    check_free(out, force)
    network, pairs = Embedder.load(model), Template.load(template)
    if pairs.images_only:
        raise FairverifyError(f"{template} lists images, not pairs. Use `fairverify embed`.")
    with tempfile.TemporaryDirectory(prefix="fairverify-") as scratch:
        crops = crop_faces(images, list(pairs.ids), cache or Path(scratch), network.framing, device)
        vectors = embed_crops(network, crops, device, mirror=True)
        write_pairs(out, pairs, pair_scores(vectors, pairs), force=force)
    return Prediction(out, len(pairs), crops.report())


def _scored_splits(kit: Kit) -> list[str]:
    return [*PHASES, *[RESERVE] * kit.photos_of(RESERVE).is_dir()]


def check_bars(kit: Kit, out: Path, force: bool) -> None:
    """Before hours of training: may the kit's baseline.json files be written?"""
    for phase in _scored_splits(kit):
        bar, ours = kit.reference(phase) / BASELINE, out / f"scores_{phase}.json"
        if not (bar.exists() and ours.exists() and read_json(bar) == read_json(ours)):
            check_free(bar, force)


def set_bars(kit: Kit, report: Training, device_name: str, write: bool) -> Training:
    """Score the best checkpoint on each split and, if asked, make that the kit's baseline."""
    out, warnings = report.out, list(report.warnings)
    device = Device.pick(device_name, "fp32")  # so that another machine can reproduce the bar
    model, phases = Embedder.load(out), {}
    for phase in _scored_splits(kit):
        reference = Reference.load_with_groups(kit.reference(phase))
        crops = crop_split(kit, phase, reference.images, model.framing, device)
        vectors = embed_crops(model, crops, device, mirror=True)
        entry = out / kit.baseline_entry(phase).name
        scores = pair_scores(vectors, reference.template)
        if reference.rules.wants_embeddings:
            Embeddings(reference.images.ids, vectors).write(entry, force=True)
        else:
            write_pairs(entry, reference.template, scores, force=True)
        reference = replace(reference, baseline=None)
        result = assess_entry(Predictions(scores, crops.report().warnings), reference)
        phases[phase] = scored = with_intervals(result, 0).assessment
        warnings += [notice.about(phase) for notice in scored.warnings]
        write_json(out / f"scores_{phase}.json", scored, force=True)
        if write:
            write_json(kit.reference(phase) / BASELINE, scored, force=True)
    return replace(report, phases=phases, warnings=warnings)


def learnt_faces_from(model: Path, kit: Kit) -> bool:
    """Did this checkpoint get all that it knows of faces from the kit's training people?"""
    if not model.exists():
        return False
    _, facts = load_checkpoint(model, "verifier")
    recipe = facts.get("recipe", {})
    settings = (model if model.is_dir() else model.parent) / "recipe.json"
    is_fresh = recipe.get("weights") in (None, "none") and not recipe.get("teacher")
    is_fresh &= (
        recipe.get("weights") == "none" or facts["architecture"]["backbone"] not in FACE_INPUTS
    )
    if not (is_fresh and facts.get("validation", {}).get("step") and settings.exists()):
        return False
    settle(kit)
    images, framing = Annotations.load(kit.training_annotations), Embedder.load(model).framing
    crops = crop_split(kit, "train", images, framing, Device.pick("cpu"))
    return bool(read_json(settings).get("images") == crops.digest())
