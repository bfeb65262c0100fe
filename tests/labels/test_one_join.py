"""The same photos and table give every command the same people and groups."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fairverify import Embeddings, FairverifyError, SubmissionError
from fairverify.io.ids import best_match, strict_matches
from fairverify.labels.image_ids import as_known
from fairverify.labels.labelling import label_images
from fairverify.labels.photos import find_photos
from fairverify.labels.table import Labelling
from fairverify_audit.data.loading import Classification
from onnx_models import flattener
from support import put, run_cli, run_json

IMAGES = pd.DataFrame(
    [(f"p{n}", "fm"[n >= 3], n % 2, f"p{n}_{k}", k) for n in range(8) for k in range(3)],
    columns=["name", "sex", "smile", "stem", "number"],
).assign(half=lambda rows: np.where(rows.number == 2, "val", "train"))
TRUTH = sorted((tuple(rows.stem), sex) for (_, sex), rows in IMAGES.groupby(["name", "sex"]))
PEOPLE = IMAGES[["name", "sex", "smile"]].drop_duplicates()


def spelled(form):
    return [form.format(**row) for row in IMAGES.to_dict("records")]


def by_image(form, **more):
    return pd.DataFrame({"id": spelled(form), "sex": IMAGES.sex, "smile": IMAGES.smile, **more})


CASES = {
    "people": ("{name}/{stem}", PEOPLE),
    "visits": ("{name}/visit{number}/{stem}", PEOPLE),
    "halves": ("{half}/{name}/{stem}", PEOPLE),
    "people with paths": (
        "all/{sex}/{name}/{stem}",
        PEOPLE.assign(name=PEOPLE.sex + "/" + PEOPLE.name),
    ),
    "images": ("{name}/{stem}", by_image("{name}/{stem}")),
    "files' names": ("all/{name}/{stem}", by_image("{stem}.jpg")),
    "longer paths": ("{name}/{stem}", by_image("C:\\data\\{name}\\{stem}.JPG")),
    "a column of people": ("{half}/{stem}", by_image("{stem}", SUBJECT_ID=IMAGES.name)),
}


def grouped(ids, people, groups):
    rows = pd.DataFrame({"stem": [Path(name).stem for name in ids], "who": people, "sex": groups})
    return sorted(
        (tuple(sorted(part.stem)), sex) for (_, sex), part in rows.groupby(["who", "sex"])
    )


def imported(path):
    table = pd.read_csv(path)
    return grouped(table.TEMPLATE_ID, table.SUBJECT_ID, table.iloc[:, 2])


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("case", CASES)
def test_every_command_finds_the_same_people_and_groups(case):
    form, table = CASES[case]
    ids, rng = spelled(form), np.random.default_rng(0)
    for name in ids:
        put(path := Path(f"photos/{name}.png"), "")
        Image.fromarray(rng.integers(0, 256, (8, 8, 3), np.uint8)).save(path)
    table.sample(frac=1, random_state=0).to_csv("labels.csv", index=False)

    run_json(
        "import", "folder", "photos", "--labels", "labels.csv", "--protected", "sex", "--out", "a"
    )
    assert imported("a/annotations.csv") == TRUTH

    pairs = combinations(enumerate(ids), 2)
    lines = (f"{a} {b} {rng.random()} {i // 3 == j // 3:d}\n" for (i, a), (j, b) in pairs)
    put(Path("list.txt"), "".join(lines))
    subjects = ["--subjects", "labels.csv", "--protected", "sex", "--columns", "1,2,3,4"]
    run_json("import", "trials", "list.txt", *subjects, "--out", "b")
    assert imported("b/reference/images.csv") == TRUTH

    audited = Classification("csv", Path("labels.csv"), Path("photos"), "smile", "sex", True)
    assert grouped(audited.labels.files, audited.labels.people, audited.groups) == TRUTH

    options = ["--annotations", "b/reference/images.csv", "--detector", "none", "--out", "e.npz"]
    run_json("embed", flattener(Path("m.onnx"), [1, 3, 32, 32]), "photos", *options)
    assert sorted(Embeddings.load("e.npz").ids) == sorted(ids)

    # Only the true people give these vectors no error.
    Embeddings(ids, np.eye(8)[IMAGES.index // 3] + 0.01).write("e.npz", force=True)
    for labels in ("labels.csv", "a/annotations.csv"):
        report = run_json(
            "evaluate", "e.npz", "--labels", labels, "--by", "sex", "--threshold", 0.5
        )
        sizes = [(row["group"], row["people"], row["images"]) for row in report["groups"]]
        deployed = report["systems"][0]["points"][-1]
        assert sizes == [("f", 3, 9), ("m", 5, 15)]
        assert (deployed["false_matches"], deployed["false_non_matches"]) == (0, 0)


def test_numbers_name_the_columns_of_a_table_with_no_header():
    ids = spelled("{name}/{stem}")
    PEOPLE.to_csv("bare.csv", header=False, index=False)
    for name in ids:
        put(Path(f"photos/{name}.jpg"), "")
    put(
        Path("list.txt"),
        "".join(f"{a} {b} 0.{n}\n" for n, (a, b) in enumerate(combinations(ids, 2))),
    )
    columns = ["bare.csv", "--key", 1, "--protected", 2]
    run_json(
        "import", "trials", "list.txt", "--columns", "1,2,3", "--subjects", *columns, "--out", "b"
    )
    run_json("import", "folder", "photos", "--labels", *columns, "--out", "a")
    assert imported("a/annotations.csv") == imported("b/reference/images.csv") == TRUTH
    Embeddings(ids, np.random.default_rng(0).normal(size=(24, 4))).write("e.npz")
    for labels in ("bare.csv", "a/annotations.csv"):  # in the second, 2 is a title
        report = run_json("evaluate", "e.npz", "--labels", labels, "--by", 2)
        assert [row["people"] for row in report["groups"]] == [3, 5]


def test_photos_are_found_from_any_folder_above_but_never_by_a_guess():
    for name in ("lfw/a/1.jpg", "lfw/b/1.jpg", "lfw/.trash/c/1.jpg", "copy/b/1.jpg"):
        put(Path("data", name), "")
    lfw = Path("data/lfw")
    assert find_photos(lfw, ["x/lfw/a/1.png", "x/lfw/c/1"]) == [lfw / "a/1.jpg", None]
    assert find_photos(Path("data"), ["a/1", "c/1"]) == [lfw / "a/1.jpg", None]
    assert find_photos(lfw, ["val/1"]) == find_photos(lfw / "a", ["b/1"]) == [None]
    with pytest.raises(FairverifyError, match="each of the ids"):
        find_photos(lfw / "a", ["x/a/1", "y/a/1"])
    put(Path("protocol.json"), '{"protected": ["sex"], "legitimate": []}')
    put(Path("a.csv"), "TEMPLATE_ID,SUBJECT_ID,sex\na/1,a,f\nb/1,b,m\n")
    for folder, message in (("data", "both claim the id 'b/1'"), (lfw / "a", "no image for 1")):
        error = run_cli("build", "a.csv", "--images", folder, "--out", "kit", status=2).stderr
        assert message in error


def test_a_photo_that_was_moved_aside_does_not_stand_in_for_a_missing_one():
    kept = [put(Path("data", name), "") for name in ("a/1.jpg", "a/2.jpg")]
    put(Path("data/rejected/a/3.jpg"), "")
    assert find_photos(Path("data"), ["a/1", "a/2", "a/3"]) == [*kept, None]


def test_rows_for_another_folder_than_the_one_given_draw_a_warning():
    for top in ("train", "val"):
        by_image(top + "/{stem}", SUBJECT_ID=IMAGES.name).to_csv("labels.csv", index=False)
        labelling = Labelling(Path("labels.csv"), ["sex"], root=Path("data/val"))
        codes = [text.code for text in label_images(spelled("{stem}.jpg"), labelling).warnings]
        assert ("other-top-folder" in codes) == (top == "train")


@pytest.mark.parametrize(
    ("wanted", "known", "rows"),
    [
        (["a", "b"], ["b.jpg", "a.PNG"], [1, 0]),
        (["a.jpg", "a.png"], ["a.png", "a.jpg"], [1, 0]),
        (["a.jpg.png"], ["a", "a.jpg"], [1]),
        (["7", "10"], ["1e1", "7.0"], [1, 0]),
        (["7"], ["007"], [-1]),
        (["x/1", "x/2"], ["1", "2"], [-1, -1]),
    ],
)
def test_the_spellings_that_scoring_takes(wanted, known, rows):
    assert best_match(strict_matches(wanted, known)).rows.tolist() == rows


@pytest.mark.parametrize(
    ("ids", "wanted", "message"),
    [
        (["a"], ["a.jpg", "a.png"], "no row for 2 ids"),
        (["a.jpg", "a.png"], ["a"], "repeated in another spelling"),
        (["x/1", "y/2"], ["1", "2"], "no row for 1 id"),
        (["x/1", "y/1"], ["1"], "no row for 1 id"),
    ],
)
def test_scoring_takes_no_vector_that_may_be_anothers(ids, wanted, message):
    with pytest.raises(SubmissionError, match=message):
        Embeddings(ids, np.ones((len(ids), 2))).select(wanted)


@pytest.mark.parametrize("form", ["{stem}.jpg", "data/{name}/{stem}"])
def test_mitigate_matches_ids_as_evaluate_does(form):
    assert as_known(spelled(form), ids := spelled("{name}/{stem}")) == ids
    assert as_known(["1"], ["a/1", "b/1"]) == ["1"]
