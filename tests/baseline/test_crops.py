import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from fairverify.faces.alignment import LANDMARKS, align, align_as_published
from fairverify.faces.cropping import Framing
from fairverify.labels.pixels import open_photo
from fairverify_baseline.networks.mtcnn import Mtcnn
from support import put, run_json


@pytest.mark.parametrize("aligner", [align, align_as_published])
@pytest.mark.parametrize(("scale", "angle"), [(1, 0), (0.8, -0.3), (5, 0.5)])
def test_landmarks_land_on_the_layout(scale, angle, aligner):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    points = ((LANDMARKS - 56) @ turn + 100) * scale
    photo = Image.new("L", (int(200 * scale),) * 2)
    for x, y in points:
        ImageDraw.Draw(photo).ellipse(
            (x - 3 * scale, y - 3 * scale, x + 3 * scale, y + 3 * scale), 255
        )
    crop = np.array(aligner(photo, points, 112, 1.0))
    assert all(crop[round(y), round(x)] > 200 for x, y in LANDMARKS)
    assert (crop > 128).sum() < 250
    crop = np.array(aligner(photo, points, 224, 0.5))
    assert all(crop[round(y), round(x)] > 200 for x, y in LANDMARKS + 56)


def test_awkward_images_and_resuming(tmp_path, monkeypatch):
    folder = tmp_path / "photos"
    put(folder / "broken.jpg", b"\xff\xd8\xff")
    for name, mode, size in (
        ("a.png", "RGBA", (3, 3)),
        ("b.jpg", "CMYK", (900, 2)),
        ("c.png", "I;16", (19, 64)),
        ("d.gif", "P", (1, 1)),
    ):
        Image.new(mode, size).save(folder / name)
    table = put(
        tmp_path / "a.csv",
        "TEMPLATE_ID,SUBJECT_ID,G\n"
        + "".join(f"{n},1,x\n" for n in ("a", "b", "c", "d", "broken", "gone")),
    )
    put(tmp_path / "protocol.json", '{"protected": ["G"], "legitimate": []}')
    command = ["baseline", "crop", folder, "--annotations", table, "--out", tmp_path / "crops"]
    report = run_json(*command)
    assert report["counts"] == {
        "face": 0,
        "no_face": 4,
        "doubtful": 0,
        "unreadable": 1,
        "missing": 1,
    }
    assert report["groups"] == [
        {"group": "G=x", "images": 6, "failures": 6, "failure_rate": 1, "doubtful": 0}
    ]
    with (tmp_path / "crops/log.jsonl").open("a") as log:
        log.write('\n["cut sho')
    monkeypatch.setattr(Framing, "open_detector", None)  # all is cached, so none may be made
    assert run_json(*command) == report


def test_real_faces(shared, tmp_path):
    with zipfile.ZipFile(shared / "data/lfw/lfw-deepfunneled.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".jpg"))
        face, other = (
            Image.open(archive.open(name)).convert("RGB") for name in (names[0], names[100])
        )
    crowd = Image.new("RGB", (750, 300))
    crowd.paste(other.resize((280, 280)), (-30, 0))
    crowd.paste(face, (250, 25))
    sideways = Image.Exif()
    sideways[0x0112] = 6
    (folder := tmp_path / "photos").mkdir()
    face.rotate(90).save(folder / "exif.jpg", exif=sideways)
    variants = {
        "plain.png": face,
        "grey.jpg": face.convert("L"),
        "alpha.png": face.convert("RGBA"),
        "print.jpg": face.convert("CMYK"),
        "large.jpg": face.resize((2500, 2500)),
        "crowd.png": crowd,
        "blank.png": Image.new("RGB", (250, 250)),
    }
    for name, image in variants.items():
        image.save(folder / name)
    run_json("baseline", "crop", folder, "--out", tmp_path / "crops")
    index = pd.read_csv(tmp_path / "crops/index.csv", index_col=0)
    assert index.query("STATUS != 'face'").index.tolist() == ["blank.png"]
    grey = {
        name: np.ravel(Image.open(tmp_path / "crops" / file).convert("L"))
        for name, file in index.CROP.drop("blank.png").items()
    }
    assert all(np.corrcoef(grey["plain.png"], pixels)[0, 1] > 0.85 for pixels in grey.values())


def test_a_tight_crop_gets_the_same_landmarks(shared):
    with zipfile.ZipFile(shared / "data/lfw/lfw-deepfunneled.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".jpg"))[:1600:200]
        photos = [Image.open(archive.open(name)).convert("RGB") for name in names]
    detector = Mtcnn("cpu")
    whole = np.array([detector.find(photo).landmarks for photo in photos])
    tight = np.array([detector.find(p.crop((80, 75, 170, 185))).landmarks for p in photos])
    assert np.median(np.linalg.norm(tight + np.array([80, 75]) - whole, axis=2)) < 2.5


@pytest.mark.parametrize(
    ("name", "kind", "white"),
    [("a.png", "u2", 65535), ("a.png", "u2", 4095), ("a.tif", "i4", 255), ("a.tif", "f4", 1)],
)
def test_deep_grey_keeps_its_shades(name, kind, white, tmp_path):
    Image.fromarray((np.array([[0, 0.2, 0.8]]) * white).astype(kind)).save(tmp_path / name)
    assert np.array(open_photo(tmp_path / name))[0, :, 0].tolist() == [0, 51, 204]
