"""A resumable cache of aligned face crops."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fairverify import FairverifyError
from fairverify.faces.cropping import Detection, Framing, Status, crop_photo, detection_report
from fairverify.io.annotations import Annotations
from fairverify.io.outputs import sha256_of
from fairverify.io.paths import Kit
from fairverify.io.terminal import progress
from fairverify.labels.photos import find_photos
from fairverify.labels.pixels import open_photo

from .checkpoints import claim_folder
from .devices import Device


def as_tensor(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)


def load_crops(files: Sequence[Path], rows: Any) -> Tensor:
    return torch.stack([as_tensor(open_photo(files[row])) for row in rows])


def digest_of(files: Sequence[Path]) -> str:
    return hashlib.sha256("".join(file.name for file in files).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Crops:
    """One status for each id, and a file for each that is `usable`."""

    ids: list[str]
    status: list[Status]
    files: list[Path]

    @property
    def usable(self) -> Any:
        return np.isin(self.status, ("face", "no_face", "doubtful"))

    def load(self, rows: Any) -> Tensor:
        return load_crops(self.files, rows)

    def digest(self) -> str:
        return digest_of(self.files)

    def report(self, images: Annotations | None = None) -> Detection:
        """With the annotations of these ids, it is by group too."""
        groups = images.classes(images.protocol.protected) if images else None
        return detection_report(self.ids, self.status, groups)


def _key(path: Path | None) -> str:
    """Crops are named by the photo's content, so a changed or renamed photo is never mistaken."""
    try:
        return sha256_of(path)[:24] if path else ""
    except OSError:
        return ""


def _read_log(path: Path) -> dict[str, Status]:
    done = {}
    for line in path.read_text().splitlines() if path.exists() else ():
        try:
            key, status = json.loads(line)
        except ValueError:  # the line that a kill cut short
            continue
        if status == "unreadable" or path.with_name(f"{key}.png").exists():
            done[key] = status
    return done


def crop_faces(
    photos: Path, ids: list[str], cache: Path, framing: Framing, device: Device
) -> Crops:
    paths = find_photos(photos, ids)
    if not any(paths):
        raise FairverifyError(
            f"{photos}: none of the {len(ids):,} images is here. Give the folder that "
            "holds <id>.jpg."
        )
    settings = {"size": framing.size, "zoom": framing.zoom, "detector": framing.detector_name}
    claim_folder(cache, "crops.json", settings | {"alignment": framing.alignment})
    keys = [_key(path) for path in paths]
    done = _read_log(cache / "log.jsonl")
    photo_of = dict(zip(keys, paths, strict=True))
    waiting = [(key, path) for key, path in photo_of.items() if key and path and key not in done]
    if waiting:
        detector = framing.open_detector(str(device.device))
        with (cache / "log.jsonl").open("a") as log:
            for key, path in progress(waiting, "Cropping"):
                done[key], crop = crop_photo(path, detector, framing)
                if crop:
                    crop.save(cache / f"{key}.png", compress_level=1)
                # A crop counts only once it is logged, so a half-written file is made again.
                print("\n" + json.dumps([key, done[key]]), end="", file=log, flush=True)
    status = [
        done.get(key, "unreadable" if path else "missing")
        for key, path in zip(keys, paths, strict=True)
    ]
    return Crops(ids, status, [cache / f"{key}.png" for key in keys])


def require_images(kit: Kit) -> None:
    if not (kit.photos / "train").is_dir():
        raise FairverifyError(
            f"{kit.root} has no images/train. Make a kit with `fairverify build --images`."
        )


def crop_cache(kit: Kit, framing: Framing) -> Path:
    """Shared by all runs on this kit."""
    parts = ("crops", framing.size, framing.zoom, framing.detector_name, framing.alignment)
    return kit.private / "-".join(str(part) for part in parts if part)


def crop_split(
    kit: Kit, split: str, images: Annotations, framing: Framing, device: Device
) -> Crops:
    return crop_faces(kit.photos_of(split), images.ids, crop_cache(kit, framing), framing, device)
