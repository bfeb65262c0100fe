import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import fairverify
from support import DEV, draw_people, edit, put, run_cli, run_json

SOURCE = DEV / "images.csv"


def contents(kit):
    return {path.relative_to(kit): path.read_bytes() for path in kit.rglob("*") if path.is_file()}


def test_a_kit(tmp_path):
    report = run_json(
        "build",
        SOURCE,
        "--out",
        tmp_path / "kit",
        "--pairs",
        4000,
        "--seed",
        1,
        "--title",
        'A: "B"',
    )
    kit, original = tmp_path / "kit", pd.read_csv(SOURCE, index_col=0)
    key = pd.read_csv(kit / "private/key.csv", index_col=0)
    assert key.groupby("ORIGINAL_SUBJECT_ID").SPLIT.nunique().max() == 1
    people = key.join(
        original[["GENDER", "SKIN_COLOUR"]], on="ORIGINAL_TEMPLATE_ID"
    ).drop_duplicates("SUBJECT_ID")
    shares = pd.crosstab([people.GENDER, people.SKIN_COLOUR], people.SPLIT, normalize="index")
    assert np.allclose(shares[["train", "dev", "test", "reserve"]], [0.5, 0.1, 0.2, 0.2], atol=0.01)
    for phase in ("dev", "test"):
        images = pd.read_csv(kit / "reference_data" / phase / "images.csv", index_col=0)
        assert (key.SPLIT[images.index] == phase).all()
        assert np.array_equal(
            images.iloc[:, 1:],
            original.loc[key.ORIGINAL_TEMPLATE_ID[images.index], images.columns[1:]],
        )
        assert report["splits"][phase]["pairs"] >= 3000
        assert not run_json("check", kit / "reference_data" / phase)["leak"]
    sample, template = (
        kit / "starting_kit/sample_submission.zip",
        kit / "starting_kit/template_dev.csv",
    )
    assert fairverify.validate(sample, template) == report["splits"]["dev"]["pairs"]
    run_cli("bundle", kit, "--out", tmp_path / "bundle.zip")
    assert "not an empty folder" in run_cli("build", SOURCE, "--out", kit, status=2).stderr


def test_only_the_private_seed_repeats_a_build(tmp_path):
    for name in "ab":
        run_cli("build", SOURCE, "--out", tmp_path / name, "--pairs", 500)
    keys = [pd.read_csv(tmp_path / name / "private/key.csv").ORIGINAL_TEMPLATE_ID for name in "ab"]
    assert (keys[0] == keys[1]).mean() < 0.01
    seed = json.loads((tmp_path / "a/private/build.json").read_text())["seed"]
    run_cli("build", SOURCE, "--out", tmp_path / "c", "--pairs", 500, "--seed", seed)
    assert contents(tmp_path / "a") == contents(tmp_path / "c")


def test_images_keep_only_their_pixels(tmp_path):
    labels = draw_people(tmp_path / "photos", 20, 3)
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010E: "secret"})
    Image.new("RGB", (60, 40)).save(tmp_path / "photos/p0/0.jpg", exif=exif, comment="secret")
    run_cli(
        "import",
        "folder",
        tmp_path / "photos",
        "--labels",
        labels,
        "--protected",
        "kind",
        "--out",
        tmp_path / "labels",
    )
    command = [
        "build",
        tmp_path / "labels/annotations.csv",
        "--images",
        tmp_path / "photos",
        "--out",
    ]
    run_cli(*command, tmp_path / "kit")
    files = list((tmp_path / "kit").rglob("*.jpg"))
    assert len(files) == 60 and len({path.stat().st_mtime for path in files}) == 1
    assert not any(b"secret" in path.read_bytes() for path in files)
    assert {Image.open(path).size for path in files} == {(48, 48)}
    run_cli(*command, tmp_path / "kept", "--keep-sizes")
    assert {Image.open(p).size for p in tmp_path.glob("kept/**/*.jpg")} == {(48, 48), (40, 60)}
    put(tmp_path / "photos/p1/0.jpg", "not an image")
    assert "p1/0.jpg" in run_cli(*command, tmp_path / "broken", status=2).stderr
    assert not list(tmp_path.glob("*broken*"))


def test_check_finds_leaks_and_oddities(tmp_path):
    folder = shutil.copytree(DEV, tmp_path / "reference")
    images, pairs = pd.read_csv(folder / "images.csv"), pd.read_csv(folder / "pairs.csv")
    place = pd.Series(range(len(images)), images.TEMPLATE_ID)  # ids that run person by person
    pairs = pairs.apply(lambda side: side.map(place))
    pairs = pd.concat([pairs, pairs[:2], pd.DataFrame([[5, 5]], columns=pairs.columns)])
    images.loc[0, ["SKIN_COLOUR", "GLASSES"]] = 1 - images.SKIN_COLOUR[0], 2
    images.assign(TEMPLATE_ID=range(len(images))).to_csv(folder / "images.csv")
    pairs.to_csv(folder / "pairs.csv")
    checked = run_json("check", folder, status=1)
    a, b = pairs.to_numpy().T
    positive, occurs = (
        images.SUBJECT_ID.values[a] == images.SUBJECT_ID.values[b],
        np.bincount([*a, *b]),
    )
    for name, values in {
        "id_distance": -abs(a - b),
        "row_position": range(len(a)),
        "id_frequency": occurs[a] + occurs[b],
    }.items():
        assert checked["probes"][name] == {
            "auc": pytest.approx(roc_auc_score(positive, values)),
            "leak": name == "id_distance",
        }
    counts = {row["kind"]: row["count"] for row in checked["oddities"]}
    assert (
        counts.items() >= {"several_codes": 1, "rare_code": 1, "self_pair": 1, "repeat": 2}.items()
    )
    assert "both young" in run_cli("check", folder, "--strata", status=1).stdout


def test_check_catches_the_real_ids(shared):
    assert (
        run_json("check", shared / "cases/sparse/reference", status=1)["probes"]["id_distance"][
            "auc"
        ]
        > 0.98
    )


def test_check_explains_a_reference_that_cannot_be_scored(worked):
    edit(worked / "reference/protocol.json", "{", '{"min_cell": 9,')
    assert "No stratum" in run_json("check", worked / "reference", status=2)["fault"]
