"""What `scripts/check-installs` gives the jobs: a few photos, a face model and a detector."""

import csv
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from simulated_faces import write_annotations, write_people

PEOPLE, PHOTOS = 48, 4


@dataclass(frozen=True)
class Samples:
    description: str
    annotations: Path  # the photos are beside it
    model: list[object]  # an ONNX file, and the options that describe its input
    detector: Path
    least_auc: float
    weights: Path | None = None  # a published torch file

    @property
    def is_real(self) -> bool:
        return self.weights is not None

    @property
    def photos(self) -> Path:
        return self.annotations.with_name("photos")


def real(data: Path, folder: Path) -> Samples:
    with (data / "lfw/people.csv").open(encoding="utf-8") as file:
        gender = {row["person"]: row["gender"] for row in csv.DictReader(file)}
    (folder / "photos").mkdir(parents=True)
    rows, files = [], defaultdict(list)
    with zipfile.ZipFile(data / "lfw/lfw-deepfunneled.zip") as archive:
        for name in sorted(name for name in archive.namelist() if name.endswith(".jpg")):
            files[Path(name).parent.name].append(Path(name))
        for group in ("female", "male"):
            people = [
                p
                for p, photos_of_one in files.items()
                if gender[p] == group and len(photos_of_one) >= PHOTOS
            ]
            for person in people[: PEOPLE // 2]:
                for path in files[person][:PHOTOS]:
                    (folder / "photos" / path.name).write_bytes(archive.read(path.as_posix()))
                    rows.append((path.stem, person, group))
    models = data / "models"
    scaling = ["--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375"]
    return Samples(
        f"{len(rows)} LFW photos, MobileFaceNet, EdgeFace and YuNet",
        write_annotations(folder, rows),
        [models / "MobileFaceNet.onnx", *scaling],
        models / "face_detection_yunet_2023mar.onnx",
        least_auc=0.99,
        weights=models / "edgeface_xs_q.pt",
    )


def _save(path: Path, side: int, nodes: list, outputs: dict, weights: dict) -> Path:
    graph = helper.make_graph(
        nodes,
        path.stem,
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 3, side, side])],
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in outputs.items()],
        [numpy_helper.from_array(values, name) for name, values in weights.items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=7), path
    )
    return path


def _blind_detector(path: Path) -> Path:
    """It has YuNet's outputs, so OpenCV runs it; all are zero, so it finds no face."""
    nodes, outputs, weights = [], {}, {}
    for stride in (8, 16, 32):
        for kind, width in {"cls": 1, "obj": 1, "bbox": 4, "kps": 10}.items():
            name = f"{kind}_{stride}"
            weights[f"{name}_kernel"] = np.zeros((width, 3, 1, 1), np.float32)
            inputs = ["input", f"{name}_kernel"]
            nodes.append(
                helper.make_node("Conv", inputs, [name], kernel_shape=[1, 1], strides=[stride] * 2)
            )
            outputs[name] = [1, width, 640 // stride, 640 // stride]
    return _save(path, 640, nodes, outputs, weights)


def _thumbnail_model(path: Path) -> Path:
    nodes = [
        helper.make_node(
            "AveragePool", ["input"], ["small"], kernel_shape=[28, 28], strides=[28, 28]
        ),
        helper.make_node("Flatten", ["small"], ["vector"]),
    ]
    return _save(path, 112, nodes, {"vector": [1, 48]}, {})


def simulated(folder: Path) -> Samples:
    return Samples(
        f"{PEOPLE * PHOTOS} simulated photos, with stand-ins for a face model and for YuNet",
        write_people(folder, PEOPLE, PHOTOS),
        [_thumbnail_model(folder / "thumbnail.onnx")],
        _blind_detector(folder / "blind.onnx"),
        least_auc=0.6,
    )
