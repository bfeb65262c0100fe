"""The layouts of the benchmarks that papers report, in small simulated copies."""

import io
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from known_pairs import TRIALS, advice, imported, refused, scored, write
from PIL import Image

import fairverify
from onnx_models import flattener
from support import edit, literal_auc, put, run_json

SAME, OTHER = ([t for t in TRIALS if t["l"] == side][:20] for side in (1, 0))


def listed():
    return pd.read_csv("o/reference/pairs.csv", dtype=str).values.tolist()


@pytest.mark.parametrize("numbers_folds", [True, False], ids=["CALFW", "CPLFW"])
def test_calfw(numbers_folds):
    same = [t | {"l": 1 + n // 2 * numbers_folds} for n, t in enumerate(SAME)]
    path = write("A_{p}_000{i}.jpg {l}\nA_{q}_000{j}.jpg {l}", trials=same + OTHER)
    made = imported("pairs", path)
    assert (made["read"], made["pairs"]) == (80, 40)
    assert listed() == [
        [*"A_{p}_000{i}.jpg A_{q}_000{j}.jpg".format(**t).split(), str(n % 20 // 2 + 1)]
        for n, t in enumerate(SAME + OTHER)
    ]
    lines = path.read_text().splitlines(keepends=True)
    assert "a pair takes two" in refused("pairs", put(path, "".join(lines[:-1])))
    assert "line 40 " in refused(
        "pairs", put(path, "".join(lines[:39] + lines[40:-1])), "--format", "calfw"
    )


@pytest.mark.parametrize("protocol", ["FP", "FF"])
def test_cfp(protocol):
    for pose, each in (("frontal", 2), ("profile", 1)):
        rows = (
            f"{n + 1} ../Data/Images/{n // each:03}/{pose}/0{n % each}.jpg\n"
            for n in range(4 * each)
        )
        put(Path(f"cfp/Protocol/Pair_list_{pose[0].upper()}.txt"), "".join(rows))
    for name, rows in {
        "FP": ("3,2", "1,3", "7,4", "4,4"),
        "FF": ("3,4", "1,5", "7,8", "4,7"),
    }.items():
        for file, row in zip(("01/same", "01/diff", "02/same", "02/diff"), rows, strict=True):
            put(Path(f"cfp/Protocol/Split/{name}/{file}.txt"), row)
    assert f"cfp/Protocol/Split/{protocol}" in refused("pairs", "cfp")
    made = imported("pairs", f"cfp/Protocol/Split/{protocol}")
    second = "001/profile/00.jpg" if protocol == "FP" else "001/frontal/01.jpg"
    assert (made["people"], made["folds"], listed()[1]) == (
        4,
        2,
        ["001/frontal/00.jpg", second, "01"],
    )
    Path("cfp/Protocol/Pair_list_F.txt").unlink()
    assert "Pair_list_F.txt" in refused("pairs", f"cfp/Protocol/Split/{protocol}")


def test_agedb():
    for name in ("0_WillS_30_m.jpg", "1_WillS _66_m.jpg", "2_Zoé_35_f.jpg", "3_Zoé_34_f.jpg"):
        put(Path("photos", name), "")
    table = pd.read_csv(imported("folder", "photos")["annotations"]).drop(columns="TEMPLATE_ID")
    assert table.values.tolist() == [
        ["WillS", "m", 30, "0-34"],
        ["WillS", "m", 66, "65+"],
        ["Zoé", "f", 35, "35-64"],
        ["Zoé", "f", 34, "0-34"],
    ]
    put(Path("people.csv"), "name,site\nWillS,x\nZoé,y\n")
    made = imported("folder", "photos", "--labels", "people.csv", "--protected", "site,Gender")
    assert made["people_by_group"] == {"site=x, Gender=m": 1, "site=y, Gender=f": 1}
    put(Path("photos/other.jpg"), "")
    refused("folder", "photos")
    assert sum(imported("folder", "photos", "--format", "agedb")["left_out"].values()) == 1


def test_kaggles_lfw():
    write("P{p},{i},{j}", "name,imagenum1,imagenum2", "match.csv", SAME)
    write("P{p},{i},P{q},{j}", "name,imagenum1,name,imagenum2", "mismatch.csv", OTHER)
    imported("pairs", "match.csv", "mismatch.csv")
    right = ["P{p}/P{p}_000{i} P{q}/P{q}_000{j}".format(**t).split() for t in SAME + OTHER]
    assert listed() == right
    rows = ["P{p},{i},{j},".format(**t) for t in SAME] + [
        "P{p},{i},P{q},{j}".format(**t) for t in OTHER
    ]
    imported("pairs", put(Path("pairs.csv"), "\n".join(["name,imagenum1,imagenum2,", *rows])))
    assert listed() == right


def test_an_lfw_row_that_lost_a_name_is_shown_by_the_count():
    rows = ["P{p} {i} {j}".format(**t) for t in SAME] + [
        "P{p} {i} P{q} {j}".format(**t) for t in OTHER
    ]
    imported("pairs", path := put(Path("pairs.txt"), "\n".join(["20", *rows, ""])))
    assert "announces 20" in refused(
        "pairs", edit(path, rows[-1], "P{p} {i} {j}".format(**OTHER[-1]))
    )


def test_pyeers_histogram():
    rng = np.random.default_rng(0)
    genuine, impostor = rng.poisson(20, 30), rng.poisson(12, 900)
    (
        np.savetxt("exp_true.txt", genuine, "%d"),
        np.savetxt("exp_false.txt", np.bincount(impostor), "%d"),
    )
    histogram, plain = advice(refused("trials", "exp_true.txt", "exp_false.txt"), "--format")
    right = float(literal_auc(genuine.tolist(), impostor.tolist()))
    made = imported("trials", "exp_true.txt", "exp_false.txt", *histogram)
    assert (made["pairs"], scored(made)["accuracy"]) == (930, right)
    assert made["read"] == imported("trials", "exp_true.txt", "exp_false.txt", *plain)["pairs"]
    np.savetxt("exp_false.txt", impostor, "%d")
    assert advice(refused("trials", "exp_true.txt", "exp_false.txt"), "--format")[1] == plain
    assert scored(imported("trials", "exp_true.txt", "exp_false.txt", *plain))["accuracy"] == right
    put(Path("exp_false.txt"), "4\n1e12\n")
    assert "may have 1 to" in refused("trials", "exp_true.txt", "exp_false.txt", *histogram)


@pytest.mark.parametrize("pooling", ["unit", "raw"])
def test_ijb_pooling(pooling, monkeypatch):
    monkeypatch.setattr("fairverify.metrics.cosines._BLOCK_TEMPLATES", 5)
    rng, templates = np.random.default_rng(0), sorted({t[side] for t in TRIALS for side in "tu"})
    put(
        Path("mid.txt"),
        "".join(f"{t}_{n}.jpg {t} {2 * t + n // 2}\n" for t in templates for n in range(3)),
    )
    vectors = rng.normal(size=(len(templates), 3, 4)) * rng.uniform(1, 9, (len(templates), 3, 1))
    ids = [f"{t}_{n}" for t in templates for n in range(3)]
    np.savez("e.npz", ids=ids, embeddings=vectors.reshape(-1, 4))
    units = vectors / np.linalg.norm(vectors, axis=2, keepdims=True)
    pooled = vectors if pooling == "raw" else units
    sums = dict(zip(templates, pooled[:, :2].mean(axis=1) + pooled[:, 2], strict=True))
    cosines = [
        [
            sums[t["t"]]
            @ sums[t["u"]]
            / np.linalg.norm(sums[t["t"]])
            / np.linalg.norm(sums[t["u"]])
            for t in TRIALS
            if t["l"] == side
        ]
        for side in (1, 0)
    ]
    command = [
        "pairs",
        write("{t} {u} {l}", name="ijbc_template_pair_label.txt"),
        "--templates",
        "mid.txt",
    ]
    made = imported(*command, "--pooling", pooling)
    result = scored(made, entry="e.npz")
    assert result["accuracy"] == float(literal_auc(*cosines))
    assert ("--pooling raw" in result["warnings"][0]) == (pooling == "unit")
    np.savez("e.npz", ids=ids, embeddings=units.reshape(-1, 4))
    assert ("one length" in scored(made, entry="e.npz")["warnings"][0]) == (pooling == "raw")
    assert (scored(imported(*command), entry="e.npz")["signature"] == result["signature"]) == (
        pooling == "unit"
    )


def test_a_long_list_gives_tar_at_one_in_a_million():
    labels = np.arange(3_000_010) < 10
    scores = np.zeros(len(labels))
    scores[:15] = [*range(1, 11), 9.5, 8.5, 7.5, 4.5, 2.5]
    result = fairverify.score_arrays(
        labels=labels, scores=scores, groups=np.arange(len(labels)) % 2
    )
    point = result._detailed.assessment.rates.tar_at_fmr[-1]
    assert (point.target, point.threshold, point.tar) == (1e-6, 5, pytest.approx(0.6))


def encoded(number):
    buffer = io.BytesIO()
    Image.new("RGB", (32, 32), (9 * number, 99, 0)).save(buffer, "PNG" if number % 2 else "JPEG")
    return buffer.getvalue()


IMAGES, FLAGS = list(map(encoded, range(24))), [n % 3 == 0 for n in range(12)]
ARRAYS = [np.frombuffer(image, np.uint8).copy()[:, None] for image in IMAGES]
PYTHON_2 = b"\x80\x02](%be](%be\x86." % (
    b"".join(b"T" + len(image).to_bytes(4, "little") + image for image in IMAGES),
    bytes(0x89 - flag for flag in FLAGS),
)


@pytest.mark.parametrize(
    "data",
    [
        PYTHON_2,
        *(
            pickle.dumps((images, FLAGS), protocol)
            for images in (IMAGES, ARRAYS)
            for protocol in (2, 3, 4, 5)
        ),
        pickle.dumps([list(map(bytearray, IMAGES)), np.array(FLAGS)], 4),
        pickle.dumps((IMAGES, list(np.array(FLAGS))), 4),
    ],
    ids=lambda data: str(len(data)),
)
def test_insightface_bin(data):
    made = imported("pairs", put(Path("set.bin"), data))
    assert [path.read_bytes() for path in sorted(Path("o/images/set").iterdir())] == IMAGES
    assert fairverify.Reference.load(made["reference"]).design.positive.tolist() == FLAGS
    assert [row[2] for row in listed()] == [*"1122", *map(str, range(3, 11))]


def test_the_images_of_a_bin_can_be_embedded_and_scored():
    for name in ("African", "Asian"):
        put(Path(f"{name}.bin"), PYTHON_2)
    made = imported("pairs", "African.bin", "Asian.bin", "--protected", "file")
    model = flattener(Path("m.onnx"), [1, 3, 32, 32])
    run_json("embed", model, made["image_folder"], "--detector", "none", "--out", "e.npz")
    assert len(scored(made, entry="e.npz")["folds"]["groups"]) == 2


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (([Trap(), Trap()], [True]), "mkdir"),
        (({"a": 1}, [True]), "no list or image"),
        (([np.zeros(3)] * 2, [True]), "not of bytes"),
        ((IMAGES[:3], [True, False]), "3 images for 2 flags"),
        (([b"text"] * 2, [True]), "no JPEG"),
        ((IMAGES[:2], [7]), "something else"),
        (([b"\xff\xd8\xff" * 99_999] * 4000, [True] * 2000), "holds over"),
    ],
)
def test_a_bin_with_anything_else_is_refused_and_never_run(content, message):
    for protocol in (2, 5):
        assert message in refused("pairs", put(Path("set.bin"), pickle.dumps(content, protocol)))
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    "data",
    [
        b"\x80\x04)" + b"q\x00h\x00\x86" * 40 + b"X\x01\0\0\0x\x93.",
        b"\x80\x04)" + b"\x85" * 5000 + b"X\x01\0\0\0x\x93.",
        b"\x80\x02c_codecs\nencode\nq\x00X\xff\xff\0\0%bX\x06\0\0\0latin1\x86q\x01%b."
        % (b"a" * 65535, b"h\x00h\x01R" * 1000),
    ],
    ids=["doubling", "deep", "repeated"],
)
def test_a_bin_cannot_grow_in_memory(data):
    error = refused("pairs", put(Path("set.bin"), data))
    assert "damaged" in error or "more bytes than it holds" in error


def test_a_published_model_is_chosen_by_name_or_by_position():
    put(Path("rfw/African/cos_sim.json"), '{"old": [0.9, 0.1], "new": [0.8, 0.2]}')
    np.save("rfw/African/matches.npy", [1, 0])
    shutil.copytree("rfw/African", "rfw/Asian")
    for wanted in ("NEW", "2"):
        assert list(imported("trials", "rfw", "--score", wanted)["systems"]) == ["new"]
    for wanted in ("0", "1,3", "other"):
        assert "no model" in refused("trials", "rfw", "--score", wanted)
