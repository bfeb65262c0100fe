"""`audit train`: the paper's recipe, with early stopping."""

import math
import time
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from fairverify import FairverifyError
from fairverify.io.documents import check_format, read_json
from fairverify.io.outputs import atomic_folder, write_json
from fairverify.io.photos import SUFFIXES, list_photos
from fairverify.io.terminal import note
from fairverify.io.zips import ZIP_FAULTS, unpack
from fairverify_baseline.runtime.checkpoints import (
    BEST,
    claim_folder,
    load_progress,
    save_checkpoint,
    save_progress,
)
from fairverify_baseline.runtime.devices import Device
from fairverify_baseline.training.curves import plot_history

from ..data.dataset import Dataset
from ..data.loading import Task
from ..data.splitting import SPLITS
from .classifier import Classifier, fit_epoch, outputs

SETTINGS = "run.json"


@dataclass(frozen=True)
class Recipe:
    dataset: str
    target: str
    sensitive: str | None
    multi_valued: bool
    model: str
    pretrained: bool
    size: int
    batch_size: int
    lr: float
    patience: int
    epochs: int
    seed: int


def _holds_photos(archive: Path) -> bool:
    try:
        with zipfile.ZipFile(archive) as source:
            return any(name.lower().endswith(SUFFIXES) for name in source.namelist())
    except ZIP_FAULTS:
        return True  # so that unpacking it says what is wrong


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


def _prepare(recipe: Recipe, data: Path, out: Path) -> dict[str, Any]:
    """Fix the split on first use, so that a resumed run and every audit see the same one."""
    images = _unpacked(data, out)
    source = images if images and data.suffix.lower() == ".zip" else data
    task = Task.read(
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
        dataset.save(out / "split.csv", task.root)
    stored = read_json(out / "images.json")
    if stored["labels"] != digest:
        raise FairverifyError(
            f"The labels in {data} have changed since {out} was begun. Choose a new --out."
        )
    return stored


def open_run(run: Path, data: Path | None = None) -> tuple[Dataset, dict[str, Any]]:
    if not (run / "split.csv").exists():
        raise FairverifyError(f"{run} is not a run. Make one with `fairverify audit train`.")
    settings = read_json(run / SETTINGS)
    check_format(settings, run / SETTINGS)
    return Dataset.load(
        run / "split.csv", data or run / read_json(run / "images.json")["folder"], settings["size"]
    ), settings


def _is_over(history: list[dict[str, Any]], recipe: Recipe) -> bool:
    best = min(history, key=lambda row: row["validation_loss"], default={"epoch": 0})
    return len(history) >= min(recipe.epochs, best["epoch"] + recipe.patience)


def train(recipe: Recipe, data: Path, out: Path, device: Device) -> dict[str, Any]:
    # When to stop changes no earlier epoch, so a finished run can be taken further.
    settings = {k: v for k, v in asdict(recipe).items() if k not in ("epochs", "patience")}
    settings["data"] = str(data.resolve())
    if (out / SETTINGS).exists() and not (out / "split.csv").exists():
        # A first try that read no labels binds nothing but the images that it unpacked.
        if not (out / "images").exists():
            (out / SETTINGS).unlink()
        elif read_json(out / SETTINGS).get("data") == settings["data"]:
            write_json(out / SETTINGS, {"format": 1, **settings}, force=True)
    claim_folder(out, SETTINGS, settings)
    source = _prepare(recipe, data, out)
    dataset, _ = open_run(out)
    sizes = {name: len(dataset.rows(name)) for name in SPLITS}
    note(
        f"Split by {'person' if source['by_person'] else 'image, as no person is named'}: "
        + ", ".join(f"{size:,} {name}" for name, size in sizes.items())
    )
    torch.manual_seed(recipe.seed)
    model = device.place(Classifier(recipe.model, len(dataset.class_names), recipe.pretrained))
    optimizer = torch.optim.Adam(model.parameters(), recipe.lr, fused=True)
    stored, scaler = load_progress(out, model, optimizer), device.scaler()
    history: list[dict[str, Any]] = stored.get("history", [])
    if stored.get("scaler"):
        scaler.load_state_dict(stored["scaler"])
    began = time.perf_counter() - (history[-1]["seconds"] if history else 0)
    labels = torch.from_numpy(dataset.labels)
    rows, held_out, test = map(dataset.rows, SPLITS)
    while not _is_over(history, recipe):
        epoch = len(history) + 1
        rng = np.random.default_rng([recipe.seed, epoch])
        loss = fit_epoch(
            model,
            optimizer,
            scaler,
            dataset.images,
            rows,
            labels[rows],
            device,
            rng,
            recipe.batch_size,
        )
        logits = torch.from_numpy(outputs(model, dataset.images, held_out, device))
        row = {
            "epoch": epoch,
            "loss": loss,
            "validation_loss": float(nn.functional.cross_entropy(logits, labels[held_out])),
            "validation_accuracy": float((logits.argmax(1) == labels[held_out]).double().mean()),
            "seconds": time.perf_counter() - began,
        }
        if not math.isfinite(loss + row["validation_loss"]):
            raise FairverifyError(
                "Training diverged. Start again in a new folder, with a lower --lr."
            )
        if all(row["validation_loss"] < earlier["validation_loss"] for earlier in history):
            save_checkpoint(
                out / BEST,
                "classifier",
                model.state_dict(),
                {"model": recipe.model, "classes": dataset.class_names, "validation": row},
            )
        history.append(row)
        save_progress(out, model, optimizer, {"history": history, "scaler": scaler.state_dict()})
        note(
            f"Epoch {epoch}: loss {loss:.4f}, validation loss {row['validation_loss']:.4f} and "
            f"accuracy {row['validation_accuracy']:.4f}"
        )
    panels = {"Loss": ("loss", "validation_loss"), "Validation accuracy": ("validation_accuracy",)}
    plot_history(history, "epoch", panels, out / "curves.png")
    predicted = outputs(Classifier.load(out), dataset.images, test, device).argmax(1)
    return {
        "out": str(out),
        "images": sizes,
        "by_person": source["by_person"],
        "classes": dataset.class_names,
        "groups": dataset.group_names,
        "history": history,
        "test_accuracy": float((predicted == dataset.labels[test]).mean()),
        "warnings": source["warnings"] + dataset.cautions,
    }
