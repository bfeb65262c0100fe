import json
import subprocess
import sys
import threading
import time
import warnings
import zipfile

import numpy as np
import pytest
from onnx import TensorProto
from PIL import Image

import fairverify
from fairverify.faces import api
from fairverify.labels.pixels import open_photo, photo_threads
from onnx_models import flattener, with_weights_apart
from support import put, run_cli, run_json

FACE_MODEL = ["--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375"]


@pytest.fixture
def pixels(tmp_path):
    values = np.random.default_rng(0).integers(0, 256, (5, 32, 32, 3), np.uint8)
    (tmp_path / "photos/a").mkdir(parents=True)
    for number, image in enumerate(values):
        Image.fromarray(image).save(tmp_path / f"photos/a/v1.{number}.png")
    return values


def embed(model, folder, *options, **more):
    command = ["embed", model, folder / "photos", "--out", folder / "e.npz", "--detector", "none"]
    return run_json(*command, *options, **more)


@pytest.mark.parametrize(
    ("shape", "kind", "options", "expected"),
    [
        ([1, 3, 32, 32], TensorProto.FLOAT, [], lambda x: (x - 127.5).transpose(2, 0, 1)),
        (
            ["n", 32, 32, 3],
            TensorProto.FLOAT,
            ["--mean", "1,2,3", "--std", "4,5,6", "--bgr"],
            lambda x: ((x - [1, 2, 3]) / [4, 5, 6])[..., ::-1],
        ),
        ([4, 32, 24, 3], TensorProto.UINT8, [], lambda x: x[:, 4:28]),
        (
            [1, 1, "h", "w"],
            TensorProto.FLOAT,
            ["--size", 32, "--mean", 0],
            lambda x: x @ [0.299, 0.587, 0.114],
        ),
    ],
)
def test_the_model_gets_what_it_asks_for(shape, kind, options, expected, pixels, tmp_path):
    report = embed(flattener(tmp_path / "m.onnx", shape, kind), tmp_path, *options)
    with np.load(tmp_path / "e.npz") as file:
        assert file["ids"].tolist() == [f"a/v1.{n}" for n in range(5)]
        wanted = expected(pixels[2].astype(float)).ravel()
        assert file["embeddings"][2] == pytest.approx(wanted / np.linalg.norm(wanted), abs=1e-6)
        assert json.loads(str(file["fairverify"]))["preprocessing"] == report["preprocessing"]
    assert ("mean" in report["preprocessing"]["assumed"]) == (
        not options and kind != TensorProto.UINT8
    )


def test_a_killed_run_resumes(pixels, tmp_path, monkeypatch):
    model, crop, calls = flattener(tmp_path / "m.onnx", [1, 3, 32, 32]), api.crop_photo, []
    put(tmp_path / "photos/broken.jpg", "no")
    assert embed(model, tmp_path)["unreadable"] == ["broken"]
    whole = (tmp_path / "e.npz").read_bytes()
    (tmp_path / "e.npz").unlink()

    def counted(path, *rest):
        calls.append(path.name)
        if len(calls) == 4:
            raise OSError("the disk is gone")
        return crop(path, *rest)

    monkeypatch.setattr(api, "crop_photo", counted)
    embed(model, tmp_path, "--workers", 1, status=2)
    embed(model, tmp_path)
    assert calls.count("v1.0.png") == 1 and (tmp_path / "e.npz").read_bytes() == whole
    assert not (tmp_path / "e.npz.partial").exists()


@pytest.mark.parametrize(
    "change", [["--mean", 0], ["--bgr"], ["--mirror"], "model", "weights", "photo"]
)
def test_a_run_resumes_only_what_is_the_same(change, pixels, tmp_path, monkeypatch):
    model, options = with_weights_apart(tmp_path / "m.onnx", seed=0), []
    crop = api.crop_photo

    def dying(path, *rest):
        if path.name == "v1.4.png":
            raise OSError("the disk is gone")
        return crop(path, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(api, "crop_photo", dying)
        embed(model, tmp_path, status=2)
    assert any((tmp_path / "e.npz.partial").iterdir())
    if change == "model":
        flattener(model, [1, 32, 32, 3])
    elif change == "weights":
        graph = model.read_bytes()
        assert with_weights_apart(model, seed=1).read_bytes() == graph
    elif change == "photo":
        Image.fromarray(pixels[3]).save(tmp_path / "photos/a/v1.0.png")
    else:
        options = change
    embed(model, tmp_path, *options)
    resumed = (tmp_path / "e.npz").read_bytes()
    embed(model, tmp_path, *options, "--force")
    assert resumed == (tmp_path / "e.npz").read_bytes()


def test_by_default_pixels_run_from_minus_one_to_one(pixels, tmp_path):
    """A unit vector hides its scale, so this model bends its input first."""
    model = flattener(tmp_path / "m.onnx", [1, 32, 32, 3], through="Tanh")
    with pytest.warns(fairverify.FairverifyWarning, match="too few photos"):
        embedded = fairverify.embed(model, tmp_path / "photos", detector="none")
    wanted = np.tanh(pixels[0].ravel() / 127.5 - 1)
    assert embedded.vectors[0] == pytest.approx(wanted / np.linalg.norm(wanted), abs=1e-6)


def test_the_library_is_the_command(pixels, tmp_path):
    model = flattener(tmp_path / "m.onnx", [1, 3, 32, 32])
    put(tmp_path / "photos/broken.jpg", "no")
    expected = embed(model, tmp_path, "--mean", "1,2,3", "--std", 60, "--size", 32, "--mirror")
    options = {"mean": np.array([1, 2, 3]), "std": 60, "size": 32, "mirror": True}
    before = sorted(tmp_path.iterdir())
    with pytest.warns(fairverify.FairverifyWarning, match="1 image unreadable"):
        embedded = fairverify.embed(str(model), tmp_path / "photos", detector="none", **options)
    assert embedded.to_dict() == expected | {"out": None} and sorted(tmp_path.iterdir()) == before
    assert embedded.to_bytes() == (tmp_path / "e.npz").read_bytes()
    for wrong in (
        {"std": 0.5},
        {"mean": (1, 2)},
        {"zoom": 9},
        {"size": 3},
        {"device": "gpu"},
        {"bgr": "no"},
    ):
        with pytest.raises(fairverify.FairverifyError, match=next(iter(wrong))):
            fairverify.embed(model, tmp_path / "photos", detector="none", **wrong)


def test_threads_that_open_photos_leave_warnings_on(pixels, tmp_path, monkeypatch):
    """The second photo is opened while the first is, and is closed after it."""
    opening, is_open = Image.open, threading.Event()

    def slowly(path, **options):
        if path.name == "v1.0.png":
            is_open.set()
        time.sleep(0.1 if path.name == "v1.0.png" else 0.3)
        return opening(path, **options)

    monkeypatch.setattr(Image, "open", slowly)
    before = list(warnings.filters)
    with photo_threads(2) as pool:
        pool.submit(open_photo, tmp_path / "photos/a/v1.0.png")
        is_open.wait()
        pool.submit(open_photo, tmp_path / "photos/a/v1.1.png")
    assert warnings.filters == before


def test_mistakes(pixels, tmp_path):
    model = flattener(tmp_path / "m.onnx", [1, 3, 32, 32])
    for name, message in (
        (flattener(tmp_path / "text.onnx", [1, 128]), "one batch of images"),
        (put(tmp_path / "page.onnx", "<html>"), "cannot load it"),
        ("models/typo.onnx", "no such file"),
    ):
        assert message in embed(name, tmp_path, status=2)["error"]
    command = ["embed", model, tmp_path / "photos", "--out", tmp_path / "e.npz"]
    assert "Try 127.5" in run_cli(*command, "--std", 0.5, status=2).stderr
    assert "not a YuNet" in run_cli(*command, "--detector", model, status=2).stderr


def test_weights_that_are_not_beside_the_model(pixels, tmp_path):
    model = with_weights_apart(tmp_path / "m.onnx", seed=0)
    (tmp_path / "weights/all.bin").unlink()
    assert "'weights/all.bin', which is not beside it" in embed(model, tmp_path, status=2)["error"]
    put(model, model.read_bytes().replace(b"weights/", b"../abcd/"))
    assert "outside its own folder" in embed(model, tmp_path, status=2)["error"]


def test_it_needs_no_torch(pixels, tmp_path):
    program = "import sys; sys.modules['torch'] = None; from fairverify.cli import main; main()"
    model = flattener(tmp_path / "m.onnx", [1, 3, 32, 32])
    command = [
        sys.executable,
        "-c",
        program,
        "embed",
        model,
        tmp_path / "photos",
        "--out",
        tmp_path / "e.npz",
    ]
    refused = subprocess.run([*command, "--detector", "mtcnn"], capture_output=True, text=True)
    assert '".[baseline]"' in refused.stderr
    subprocess.run([*command, "--detector", "none"], check=True)
    subprocess.run([*command[:3], "mitigate", "--help"], check=True)


def test_a_checkpoint_and_its_onnx_copy_agree(trained, photo_kit, tmp_path):
    run_cli("baseline", "export", trained, "--out", tmp_path / "m.onnx")
    vectors = []
    for model in (trained, tmp_path / "m.onnx"):
        out = tmp_path / f"{len(vectors)}.npz"
        assert not run_json("embed", model, photo_kit / "images/dev", "--out", out)[
            "preprocessing"
        ]["assumed"]
        vectors.append(np.load(out)["embeddings"])
        scored = run_json("score", out, "--reference", photo_kit / "reference_data/dev")
        assert scored["accuracy"] == pytest.approx(
            json.loads((trained / "scores_dev.json").read_text())["accuracy"], abs=1e-3
        )
    assert vectors[0] == pytest.approx(vectors[1], abs=1e-4)


@pytest.fixture
def faces(shared):
    with zipfile.ZipFile(shared / "data/lfw/lfw-deepfunneled.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".jpg"))[::330]
        return [Image.open(archive.open(name)).convert("RGB") for name in names]


def test_real_faces_however_they_are_framed(faces, shared, tmp_path):
    def far(photo):
        scene = Image.new("RGB", (1500, 900), "grey")
        scene.paste(photo, (700, 300))
        return scene

    forms = {
        "plain": lambda photo: photo,
        "large": lambda photo: photo.resize((1800, 1800)),
        "tight": lambda photo: photo.crop((75, 65, 175, 190)),
        "far": far,
        "left": lambda photo: photo.crop((0, 20, 250, 230)).rotate(90, expand=True),
        "right": lambda photo: photo.rotate(270),
    }
    for name, form in forms.items():
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number, photo in enumerate(faces):
            form(photo).save(tmp_path / f"photos/{name}/{number}.jpg", quality=95)
    models = shared / "data/models"
    options = [*FACE_MODEL, "--detector", models / "yunet_n_640_640.onnx", "--out"]
    report = run_json(
        "embed", models / "MobileFaceNet.onnx", tmp_path / "photos", *options, tmp_path / "e.npz"
    )
    assert sorted(report["doubtful"]) == sorted(
        f"{n}/{i}" for n in ("left", "right") for i in range(len(faces))
    )
    vectors = dict(
        zip(*(np.load(tmp_path / "e.npz")[key] for key in ("ids", "embeddings")), strict=True)
    )
    cosines = {name: v @ vectors["plain/" + name.split("/")[1]] for name, v in vectors.items()}
    assert not {name: cosine for name, cosine in cosines.items() if cosine < 0.6}
    run_json(
        "embed",
        models / "MobileFaceNet.onnx",
        tmp_path / "photos/far",
        "--workers",
        1,
        *options,
        tmp_path / "far.npz",
    )
    assert np.array_equal(np.load(tmp_path / "far.npz")["embeddings"][0], vectors["far/0"])


def test_edgeface_gives_the_stored_vectors(faces, shared, tmp_path):
    """The stored ones are the authors' network on MTCNN's crops."""
    (tmp_path / "photos").mkdir()
    for number, photo in enumerate(faces):
        photo.save(tmp_path / f"photos/{number:02}.png")
    model = shared / "data/models/edgeface_xs_q.pt"
    run_json(
        "embed", model, tmp_path / "photos", "--detector", "mtcnn", "--out", tmp_path / "e.npz"
    )
    stored = np.load(shared / "data/embeddings/edgeface_xs.npz")
    wanted = stored["embeddings"][np.argsort(np.char.add(stored["ids"], ".jpg"))[::330]]
    assert (np.load(tmp_path / "e.npz")["embeddings"] * wanted).sum(axis=1).min() > 0.99
