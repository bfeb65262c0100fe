"""The trained baseline as an entry that `fairverify verify` can re-run."""

import shutil
from importlib.metadata import version
from pathlib import Path

from fairverify.kit.outputs import atomic_folder, write_text
from fairverify.kit.paths import PACKAGE

from .runtime.checkpoints import BEST, load_checkpoint

_NEEDS = (
    "torch",
    "torchvision",
    "timm",
    "safetensors",
    "facenet-pytorch",
    "numpy",
    "pandas",
    "pillow",
    "click",
    "tqdm",
    "matplotlib",
)
_ENTRY = f"""\
format: 1
predict: >-
  python -m fairverify baseline predict {BEST}
  --images {{images}} --template {{template}} --out {{output}}
requirements: requirements.txt
"""


def export_entry(model: Path, out: Path) -> None:
    load_checkpoint(model, "verifier")
    with atomic_folder(out) as entry:
        shutil.copyfile(model / BEST if model.is_dir() else model, entry / BEST)
        # The entry carries its own code, so that it does not depend on the organizer's release.
        for package in (PACKAGE, Path(__file__).parent):
            shutil.copytree(
                package, entry / package.name, ignore=shutil.ignore_patterns("_kit", "__pycache__")
            )
        write_text(
            entry / "requirements.txt",
            "".join(f"{name}=={version(name).partition('+')[0]}\n" for name in _NEEDS),
        )
        write_text(entry / "entry.yaml", _ENTRY)
