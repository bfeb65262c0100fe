"""`audit train`: the paper's recipe, with early stopping."""

import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fairverify import FairverifyError
from fairverify.errors import Notice
from fairverify.io.documents import check_format, read_json
from fairverify.io.ids import SUFFIXES
from fairverify.io.local.unpacking import unpack
from fairverify.io.outputs import atomic_folder, write_csv, write_json
from fairverify.io.provenance import stored_warnings
from fairverify.io.tables import read_table
from fairverify.io.terminal import note
from fairverify.io.zips import open_archive
from fairverify.labels.photos import list_photos
from fairverify.report.document import Document, Paragraph, tight
from fairverify.report.result import Reported
from fairverify_baseline.runtime.checkpoints import BEST, claim_folder, save_checkpoint
from fairverify_baseline.runtime.devices import Device
from fairverify_baseline.training.curves import plot_history

from ..data.dataset import SPLITS, Dataset
from ..data.loading import Classification
from ..scoring.config import ClassifierRecipe
from .classifier import Classifier, TrainingSet, adam, fit_epoch, outputs

SETTINGS = "run.json"
_SPLIT_COLUMNS = ["file", "target", "sensitive", "split"]


@dataclass(frozen=True)
class Epoch:
    epoch: int
    loss: float
    validation_loss: float
    validation_accuracy: float
    seconds: float


@dataclass(frozen=True)
class TrainedClassifier(Reported):
    out: Path
    images: dict[str, int]  # in each split
    by_person: bool
    classes: list[str]
    groups: list[str]
    history: list[Epoch]
    test_accuracy: float
    warnings: list[Notice]

    def document(self) -> Document:
        outcome = f"Test accuracy {self.test_accuracy:.4f}, after {len(self.history)} epochs."
        step = Paragraph(f"Next: fairverify audit run {self.out}", wrap=False)
        return Document("A classifier to audit", [tight(outcome, step)])


def _holds_photos(path: Path) -> bool:
    with open_archive(path, str(path), many_files=True) as archive:
        return any(file.base_name.endswith(SUFFIXES) for file in archive.files)


def _unpacked(data: Path, out: Path) -> Path | None:
    """The run's own copy of the images, if they come zipped."""
    folder = data if data.is_dir() else data.parent
    if not (out / "images").exists():
        archives = [data] if data.suffix.lower() == ".zip" else []
        if not archives and not list_photos(folder):
            archives = list(filter(_holds_photos, sorted(folder.glob("*.zip"))))
        if not archives:
            return None
        with atomic_folder(out / "images") as draft:
            for archive in archives:
                unpack(archive, draft)
    return out / "images"


def _prepare(recipe: ClassifierRecipe, data: Path, out: Path) -> dict[str, Any]:
    """Fix the split on first use, so that a resumed run and every audit see the same one."""
    images = _unpacked(data, out)
    source = images if images and data.suffix.lower() == ".zip" else data
    task = Classification(
        recipe.dataset, source, images, recipe.target, recipe.sensitive, recipe.multi_valued
    )
    digest = task.digest()
    if not (out / "split.csv").exists():
        dataset = task.dataset(recipe.size, recipe.seed)
        facts = {
            "format": 1,
            "folder": "images" if images else str(task.root),
            "labels": digest,
            "by_person": task.labels.people is not None,
            "warnings": dataset.warnings,
        }
        write_json(out / "images.json", facts, force=True)
        assert not isinstance(dataset.source, torch.Tensor)
        files = (file.relative_to(task.root).as_posix() for file in dataset.source)
        classes = (dataset.class_names[code] for code in dataset.labels)
        groups = (dataset.group_names[code] for code in dataset.groups)
        rows = zip(files, classes, groups, dataset.split, strict=True)
        write_csv(out / "split.csv", _SPLIT_COLUMNS, rows, force=True)
    stored = read_json(out / "images.json")
    if stored["labels"] != digest:
        raise FairverifyError(
            f"The labels in {data} have changed since {out} was begun. Choose a new --out."
        )
    return stored


def open_run(run: Path, data: Path | None = None) -> Dataset:
    if not (run / "split.csv").exists():
        raise FairverifyError(f"{run} is not a run. Make one with `fairverify audit train`.")
    settings = read_json(run / SETTINGS)
    check_format(settings, run / SETTINGS)
    photos = data or run / read_json(run / "images.json")["folder"]
    table = read_table(run / "split.csv", _SPLIT_COLUMNS)
    files = [photos / name for name in table.unique("file")]
    if not files[0].exists():
        raise FairverifyError(f"{files[0]} is gone. Give the images' new folder with --data.")
    labels, groups, split = (table[name].tolist() for name in _SPLIT_COLUMNS[1:])
    return Dataset(files, labels, groups, split, size=settings["size"])


def _claim(recipe: ClassifierRecipe, data: Path, out: Path) -> None:
    # When to stop changes no earlier epoch, so a finished run can be taken further.
    settings = {k: v for k, v in vars(recipe).items() if k not in ("epochs", "patience")}
    settings["data"] = str(data.resolve())
    if (out / SETTINGS).exists() and not (out / "split.csv").exists():
        # A first try that read no labels binds nothing but the images that it unpacked.
        tried, is_unpacked = read_json(out / SETTINGS), (out / "images").exists()
        is_ours = tried.keys() >= settings.keys()  # other programs write a run.json too
        if is_ours and (tried["data"] == settings["data"] or not is_unpacked):
            write_json(out / SETTINGS, {"format": 1, **settings}, force=True)
    claim_folder(out, SETTINGS, settings)


def _is_over(history: list[Epoch], recipe: ClassifierRecipe) -> bool:
    best = min(history, key=lambda row: row.validation_loss).epoch if history else 0
    return len(history) >= min(recipe.epochs, best + recipe.patience)


def _fit(recipe: ClassifierRecipe, dataset: Dataset, out: Path, device: Device) -> list[Epoch]:
    """Train, or go on training, and keep the checkpoint with the lowest validation loss."""
    torch.manual_seed(recipe.seed)
    classes, rows, held_out = dataset.class_names, *map(dataset.rows, ("train", "validation"))
    data = TrainingSet(dataset.images, rows, dataset.labels[rows], len(classes))
    truth = torch.from_numpy(dataset.labels[held_out])
    descent = adam(Classifier(recipe.model, data.width, recipe.pretrained), recipe.lr, device)
    history = [Epoch(**row) for row in descent.resume(out)]
    began = time.perf_counter() - (history[-1].seconds if history else 0)
    while not _is_over(history, recipe):
        epoch = len(history) + 1
        rng = np.random.default_rng([recipe.seed, epoch])
        loss = fit_epoch(descent, data, recipe.batch_size, device, rng)
        logits = torch.from_numpy(outputs(descent.model, dataset.images, held_out, device))
        validation_loss = float(data.loss(logits, truth))
        accuracy = float((logits.argmax(1) == truth).double().mean())
        if not math.isfinite(loss + validation_loss):
            raise FairverifyError(
                "Training diverged. Start again in a new folder, with a lower --lr."
            )
        row = Epoch(epoch, loss, validation_loss, accuracy, time.perf_counter() - began)
        if all(validation_loss < earlier.validation_loss for earlier in history):
            facts = {"model": recipe.model, "classes": classes, "validation": row}
            save_checkpoint(out / BEST, "classifier", descent.model.state_dict(), facts)
        history.append(row)
        descent.save(out, history)
        note(
            f"Epoch {epoch}: loss {loss:.4f}, validation loss {validation_loss:.4f} and "
            f"accuracy {accuracy:.4f}"
        )
    return history


def train(
    recipe: ClassifierRecipe, data: Path, out: Path, device_name: str, precision: str
) -> TrainedClassifier:
    device = Device.pick(device_name, precision)
    _claim(recipe, data, out)
    source = _prepare(recipe, data, out)
    dataset = open_run(out)
    sizes = {name: len(dataset.rows(name)) for name in SPLITS}
    note(
        f"Split by {'person' if source['by_person'] else 'image, as no person is named'}: "
        + ", ".join(f"{size:,} {name}" for name, size in sizes.items())
    )
    history, test = _fit(recipe, dataset, out, device), dataset.rows("test")
    panels = {"Loss": ("loss", "validation_loss"), "Validation accuracy": ("validation_accuracy",)}
    plot_history(list(map(vars, history)), "epoch", panels, out / "curves.png")
    predicted = outputs(Classifier.load(out), dataset.images, test, device).argmax(1)
    return TrainedClassifier(
        out=out,
        images=sizes,
        by_person=source["by_person"],
        classes=dataset.class_names,
        groups=dataset.group_names,
        history=history,
        test_accuracy=float((predicted == dataset.labels[test]).mean()),
        warnings=[*stored_warnings(source, "from-audit"), *dataset.cautions],
    )
