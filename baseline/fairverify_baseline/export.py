"""The trained baseline as an entry that `verify` and `run` can run, or as ONNX."""

import json
import shutil
import warnings
from dataclasses import dataclass
from importlib.metadata import distribution, version
from pathlib import Path

import torch
import yaml

from fairverify import FairverifyError
from fairverify.faces.opening import open_model
from fairverify.faces.preprocessing import InputOptions
from fairverify.io.outputs import atomic_file, atomic_folder, write_text
from fairverify.io.paths import PACKAGE
from fairverify.mitigation.correction import Correction
from fairverify.report.document import Document, Paragraph
from fairverify.report.result import Reported

from .networks.model import Embedder
from .networks.running import as_module
from .runtime.checkpoints import BEST, load_checkpoint

_NEEDS = (
    *("torch", "torchvision", "timm", "safetensors", "facenet-pytorch"),
    *("numpy", "pandas", "pillow", "pillow-heif", "click", "tqdm", "matplotlib", "scipy", "PyYAML"),
)
_CORRECTION, _FAIRVERIFY = "correction.npz", "python -m fairverify"
_LEAST_COSINE = 0.9999


@dataclass(frozen=True)
class Export(Reported):
    out: Path

    def document(self) -> Document:
        return Document("The exported baseline", [Paragraph(f"Wrote {self.out}.", wrap=False)])


def _command(embeds: bool, corrects: bool) -> dict[str, str]:
    embed, plain = f"{_FAIRVERIFY} embed {BEST} {{images}} --out", '"$TMPDIR/plain.npz"'
    if corrects:
        mitigate = f"{_FAIRVERIFY} mitigate {plain} --correction {_CORRECTION} --out"
        return {"embed": f"{embed} {plain} && {mitigate} {{output}}"}
    if embeds:
        return {"embed": f"{embed} {{output}}"}
    options = "--images {images} --template {template} --out {output}"
    return {"predict": f"{_FAIRVERIFY} baseline predict {BEST} {options}"}


def _export_entry(model: Path, out: Path, embeds: bool, correction: Path | None) -> None:
    _, facts = load_checkpoint(model, "verifier")
    needs = [*_NEEDS, *(["opencv-python-headless"] if facts.get("detector") == "yunet" else [])]
    with atomic_folder(out) as entry:
        shutil.copyfile(model / BEST if model.is_dir() else model, entry / BEST)
        if correction:
            Correction.load(correction).save(entry / _CORRECTION)
        # The entry carries its own code, so that it does not depend on the organizer's release.
        for package in (PACKAGE, Path(__file__).parent):
            shutil.copytree(
                package, entry / package.name, ignore=shutil.ignore_patterns("_kit", "__pycache__")
            )
        # With the entry points by which that code finds the baseline.
        installed = distribution("fairverify")
        record = entry / f"fairverify-{installed.version}.dist-info"
        for name in ("METADATA", "entry_points.txt"):
            write_text(record / name, installed.read_text(name) or "")
        pins = "".join(f"{name}=={version(name).partition('+')[0]}\n" for name in needs)
        write_text(entry / "requirements.txt", pins)
        settings = {
            "format": 1,
            **_command(embeds, bool(correction)),
            "requirements": "requirements.txt",
        }
        write_text(entry / "entry.yaml", yaml.safe_dump(settings, sort_keys=False, width=200))


def export_onnx(model: Embedder, out: Path, force: bool) -> None:
    """The file says what it takes, and is held to the checkpoint before it is kept."""
    import onnx

    sample = torch.rand(2, 3, model.size, model.size, generator=torch.Generator().manual_seed(0))
    described = {
        "format": 1,
        "zoom": model.zoom,
        "mean": [0, 0, 0],
        "std": [255, 255, 255],
        "bgr": False,
        "mirror": True,
        "detector": model.detector.kind,
        "detector_model": model.detector.model.hex(),
    }
    with atomic_file(out, force=force) as draft, torch.no_grad():
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                model.eval(),
                (sample[:1],),
                draft,
                input_names=["pixels"],
                output_names=["embedding"],
                dynamic_axes={"pixels": {0: "batch"}, "embedding": {0: "batch"}},
                dynamo=False,
            )
        graph = onnx.load(draft)
        onnx.helper.set_model_props(graph, {"fairverify": json.dumps(described)})
        onnx.save(graph, draft)
        copy = as_module(open_model(str(draft), InputOptions(), "cpu"))
        if (cosine := float((copy(sample) * model(sample)).sum(1).min())) < _LEAST_COSINE:
            raise FairverifyError(
                f"The ONNX copy differs from the checkpoint (cosine {cosine:.5f}), so it was not "
                "kept. Give `embed` the checkpoint itself."
            )


def export(model: Path, out: Path, embed: bool, correction: Path | None, force: bool) -> Export:
    if out.suffix.lower() != ".onnx":
        _export_entry(model, out, embed, correction)
    else:
        export_onnx(Embedder.load(model), out, force)
    return Export(out)
