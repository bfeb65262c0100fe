"""A published model gets the pixels that its makers would give it. A checkpoint keeps its own."""

import json

import cv2
import numpy as np
import onnx
import pytest
from PIL import Image

import fairverify
from fairverify.faces import cropping
from fairverify.faces.alignment import LANDMARKS, align
from fairverify.faces.detection import Face
from onnx_models import flattener

pytestmark = pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")
RNG = np.random.default_rng(0)


def given_pixels(model, photo, folder, **options):
    """What a grey flattener was given for this photo, but for its scale."""
    (folder / "photos").mkdir(exist_ok=True)
    Image.fromarray(photo).save(folder / "photos/a.png", compress_level=0)
    return fairverify.embed(model, folder / "photos", **options).vectors[0].astype(float)


def grey_levels_apart(vector, crop):
    wanted = np.ravel(np.asarray(crop) @ [0.299, 0.587, 0.114])
    return np.abs(vector * np.linalg.norm(wanted) - wanted).mean()


@pytest.fixture
def landmarks(monkeypatch):
    """No real face has the layout's shape. Any detector finds this one, at the photo's scale."""
    points = (LANDMARKS + RNG.normal(0, 4, (5, 2))) @ [[1.2, 0.3], [-0.3, 1.2]] + (70, 30)

    class Finder:
        def find(self, photo):
            return Face(points * photo.width / 250, 1)

        def close(self):
            pass

    monkeypatch.setattr(cropping.Framing, "open_detector", lambda *_: Finder())
    return points


@pytest.mark.parametrize("side", [250, 1000, 2500])
def test_the_crop_is_opencvs(side, landmarks, tmp_path):
    model = flattener(tmp_path / "m.onnx", [1, 112, 112, 1])
    photo = RNG.integers(0, 256, (side, side, 3), np.uint8)
    row = np.r_[0, 0, 0, 0, landmarks.ravel() * side / 250, 1].astype(np.float32)
    wanted = cv2.FaceRecognizerSF.create(str(model), "").alignCrop(photo, row[None])
    given = given_pixels(model, photo, tmp_path, detector=model, mean=0, std=1)
    assert grey_levels_apart(given, wanted) < 1  # even on noise, where every rounding shows


@pytest.mark.parametrize("kind", ["an exported checkpoint", "with MTCNN"])
def test_the_baselines_alignment_is_kept(kind, landmarks, tmp_path):
    model, options = flattener(tmp_path / "m.onnx", [1, 112, 112, 1]), {"detector": "mtcnn"}
    if kind == "an exported checkpoint":
        notes, graph, options = {"detector": "yunet", "detector_model": "00"}, onnx.load(model), {}
        onnx.helper.set_model_props(graph, {"fairverify": json.dumps(notes)})
        onnx.save(graph, model)
    photo = RNG.integers(0, 256, (250, 250, 3), np.uint8)
    given = given_pixels(model, photo, tmp_path, mean=0, std=1, **options)
    assert grey_levels_apart(given, align(Image.fromarray(photo), landmarks, 112, 1)) < 1e-3


@pytest.mark.parametrize(
    ("photo_shape", "model_shape", "expected"),
    [
        ((112, 96), (112, 96), lambda x: x),
        ((96, 112), (96, 112), lambda x: x),
        ((128, 128), (128, 128), lambda x: x),
        ((112, 112), (112, 96), lambda x: x[:, 8:104]),
        ((112, 96), (112, 112), lambda x: np.pad(x, [(0, 0), (8, 8), (0, 0)])),
    ],
)
def test_aligned_crops_are_not_resampled(photo_shape, model_shape, expected, tmp_path):
    model = flattener(tmp_path / "m.onnx", [1, *model_shape, 1])
    photo = RNG.integers(0, 256, (*photo_shape, 3), np.uint8)
    given = given_pixels(model, photo, tmp_path, detector="none", mean=0, std=1)
    assert grey_levels_apart(given, expected(photo)) < 1e-3


def test_a_grey_model_has_no_order_of_colours(tmp_path):
    flattener(model := tmp_path / "grey.onnx", [1, 1, 112, 112])
    Image.new("RGB", (112, 112)).save(tmp_path / "a.png")
    with pytest.raises(fairverify.FairverifyError, match="Leave out --bgr"):
        fairverify.embed(model, tmp_path, detector="none", bgr=True)
