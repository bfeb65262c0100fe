"""A resumable cache of aligned face crops."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fairverify import FairverifyError
from fairverify.errors import count, first_few, quote
from fairverify.inputs.annotations import Annotations
from fairverify.kit.outputs import sha256_of
from fairverify.kit.paths import Kit
from fairverify.kit.photos import UnreadablePhotoError, find_photos, open_photo
from fairverify.kit.terminal import progress
from fairverify.metric.design import Classes

from ..runtime.checkpoints import claim_folder
from ..runtime.devices import Device
from .alignment import align, centre_crop
from .detection import Detector

_BATCH = 16
_CROPPED, _LOST = ("face", "no_face"), ("unreadable", "missing")
STATUSES = (*_CROPPED, *_LOST)


def as_tensor(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)


@dataclass(frozen=True)
class Crops:
    """One status for each id, and a file for each that is `usable`."""

    ids: list[str]
    status: list[str]
    files: list[Path]

    @property
    def usable(self) -> Any:
        return np.isin(self.status, _CROPPED)

    def load(self, rows: Any) -> Tensor:
        return torch.stack([as_tensor(open_photo(self.files[row])) for row in rows])

    def digest(self) -> str:
        return hashlib.sha256("".join(file.name for file in self.files).encode()).hexdigest()[:16]

    def report(self, groups: Classes | None = None) -> dict[str, Any]:
        lost = {
            kind: [i for i, status in zip(self.ids, self.status, strict=True) if status == kind]
            for kind in _LOST
        }
        rows = []
        for code, name in enumerate(groups.labels if groups else ()):
            own = np.array(self.status)[groups.codes == code] if groups else np.array([])
            rows.append(
                {
                    "group": name,
                    "images": len(own),
                    "failures": int((own != "face").sum()),
                    "failure_rate": float((own != "face").mean()),
                }
            )
        return {
            "images": len(self.ids),
            "counts": dict.fromkeys(STATUSES, 0) | Counter(self.status),
            "groups": rows,
            **lost,
            "warnings": [
                f"{count(len(ids), 'image')} {kind}: {first_few(map(quote, ids), len(ids))}."
                for kind, ids in lost.items()
                if ids
            ],
        }


def _key(path: Path | None) -> str:
    """Crops are named by the photo's content, so a changed or renamed photo is never mistaken."""
    try:
        return sha256_of(path)[:24] if path else ""
    except OSError:
        return ""


def _read_log(path: Path) -> dict[str, str]:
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
    photos: Path, ids: list[str], cache: Path, size: int, zoom: float, device: Device
) -> Crops:
    paths = find_photos(photos, ids)
    if not any(paths):
        raise FairverifyError(
            f"{photos}: none of the {len(ids):,} images is here. Give the folder that "
            "holds <id>.jpg."
        )
    claim_folder(cache, "crops.json", {"size": size, "zoom": zoom})
    keys = [_key(path) for path in paths]
    done = _read_log(cache / "log.jsonl")
    waiting = list(
        {
            key: path
            for key, path in zip(keys, paths, strict=True)
            if key and path and key not in done
        }.items()
    )
    if waiting:
        detector = Detector(device)
        with (
            (cache / "log.jsonl").open("a") as log,
            progress(None, "Cropping", total=len(waiting)) as bar,
        ):
            for start in range(0, len(waiting), _BATCH):
                batch, opened = waiting[start : start + _BATCH], {}
                for key, path in batch:
                    try:
                        opened[key] = photo = open_photo(path)
                        photo.thumbnail((2048, 2048))
                    except UnreadablePhotoError:
                        done[key] = "unreadable"
                for (key, photo), points in zip(
                    opened.items(), detector.landmarks(list(opened.values())), strict=True
                ):
                    crop = (
                        centre_crop(photo, size)
                        if points is None
                        else align(photo, points, size, zoom)
                    )
                    crop.save(cache / f"{key}.png", compress_level=1)
                    done[key] = "no_face" if points is None else "face"
                # A crop counts only once it is logged, so a half-written file is made again.
                log.write("".join("\n" + json.dumps([key, done[key]]) for key, _ in batch))
                log.flush()
                bar.update(len(batch))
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


def crop_split(
    kit: Kit, split: str, images: Annotations, size: int, zoom: float, device: Device
) -> Crops:
    cache = kit.private / f"crops-{size}-{zoom}"  # shared by all runs on this kit
    return crop_faces(kit.photos / split, images.ids, cache, size, zoom, device)
