"""The trained baseline as an entry that `verify` and `run` can run, or as ONNX."""

import shutil
from importlib.metadata import distribution, version
from pathlib import Path

import yaml

from fairverify import FairverifyError
from fairverify.io.outputs import atomic_folder, write_text
from fairverify.io.paths import PACKAGE
from fairverify.mitigation.correction import Correction

from .networks.adapters import export_onnx
from .networks.model import Embedder
from .results import Export
from .runtime.checkpoints import BEST, load_checkpoint

_NEEDS = (
    *("torch", "torchvision", "timm", "safetensors", "facenet-pytorch"),
    *("numpy", "pandas", "pillow", "pillow-heif", "click", "tqdm", "matplotlib", "scipy", "PyYAML"),
)
_CORRECTION, _FAIRVERIFY = "correction.npz", "python -m fairverify"


def _command(embeds: bool, corrects: bool) -> dict[str, str]:
    if corrects:
        plain = '"$TMPDIR/plain.npz"'
        return {
            "embed": f"{_FAIRVERIFY} embed {BEST} {{images}} --out {plain} && "
            f"{_FAIRVERIFY} mitigate {plain} --correction {_CORRECTION} --out {{output}}"
        }
    if embeds:
        return {"embed": f"{_FAIRVERIFY} embed {BEST} {{images}} --out {{output}}"}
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


def export(model: Path, out: Path, embed: bool, correction: Path | None, force: bool) -> Export:
    if out.suffix.lower() != ".onnx":
        _export_entry(model, out, embed, correction)
    elif embed or correction:
        raise FairverifyError("An ONNX file holds the network alone. Give --out a folder.")
    else:
        export_onnx(Embedder.load(model), out, force)
    return Export(out)
