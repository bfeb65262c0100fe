"""How `evaluate` finds who is in each image, and its group. Every image is accounted for."""

import numpy as np
import pandas as pd
import pytest

from support import put, run_cli, run_json

TABLE = pd.DataFrame(
    [(f"p{n}", "ab"[n >= 4], f"p{n}_{photo}") for n in range(10) for photo in range(2 + n % 2)],
    columns=["person", "kind", "file"],
)
PATHS = TABLE.person + "/" + TABLE.file
PEOPLE = TABLE[["person", "kind"]].drop_duplicates()
# The true key has a row twice, and a counter beside it has not.
NUMBERED = (
    TABLE.assign(file=range(24, -1, -1), SUBJECT_ID=TABLE.person)
    .iloc[[*range(25), 0]]
    .assign(row=range(26))
)
WHOLE = [("a", 4, 10), ("b", 6, 15)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def go(ids, table, *options, refused=False):
        vectors = np.random.default_rng(0).normal(size=(len(ids), 4))
        np.savez("e.npz", ids=list(ids), embeddings=vectors)
        if table is not None:
            table.to_csv("labels.csv", index=False)
            options += ("--labels", "labels.csv")
        command = ["evaluate", "e.npz", "--by", "kind", *options]
        return run_cli(*command, status=2).stderr if refused else run_json(*command)

    return go


def sizes(found):
    return [(row["group"], row["people"], row["images"]) for row in found["groups"]]


@pytest.mark.parametrize(
    ("ids", "table", "options"),
    [
        (PATHS, PEOPLE, []),
        ("all/photos/" + PATHS + ".JPG", PEOPLE[::-1], []),
        (PATHS.str.replace("/", "\\"), PEOPLE.assign(person=PEOPLE.person + "/"), []),
        (PATHS, TABLE, ["--person", "person"]),
        (PATHS, TABLE.assign(file="C:\\data\\" + PATHS + ".png"), ["--person", "person"]),
        (TABLE.file + ".jpg", TABLE.rename(columns={"person": "subject_id"}), []),
        (range(25), TABLE.assign(file=np.arange(25.0)), ["--person", "person"]),
        (PATHS, PEOPLE.assign(twin=PEOPLE.person[::-1].values), ["--key", "person"]),
        (TABLE.kind + "/" + PATHS, None, []),
        ("root/" + TABLE.kind + "/day/" + PATHS, None, ["--given", "light"]),
    ],
)
def test_each_way_to_label_gives_the_same_people(ids, table, options, run):
    found = run(ids, table, *options)
    assert (sizes(found), found["positive_pairs"]) == (WHOLE, 20)
    assert found["systems"][0]["failures"]["images"] == 0


@pytest.mark.parametrize(
    ("ids", "table", "options", "message"),
    [
        (
            PATHS,
            PEOPLE.assign(twin=PEOPLE.person[::-1].values),
            [],
            "Name the right one with --key",
        ),
        (PATHS, PEOPLE.assign(person="x" + PEOPLE.person), [], "no column names the images"),
        (PATHS, PEOPLE.assign(n=range(10)), ["--key", "n"], "'n' does not name the images"),
        (range(25), NUMBERED, [], "the columns 'file', 'row' all fit"),
        (range(25), NUMBERED, ["--key", "file"], "line 27"),
        (PATHS, TABLE, [], "Name the column of people with --person"),
        (PATHS, pd.concat([PEOPLE, PEOPLE[:1]]), [], "line 12"),
        (PATHS, PEOPLE.rename(columns={"kind": "sort"}), [], "kind"),
        (PATHS, PEOPLE.assign(kind=["A", *PEOPLE.kind[1:]]), [], "'A'"),
        (PATHS, PEOPLE, ["--given", "kind"], "each only once"),
        (PATHS, PEOPLE, ["--mean", "127"], "--mean is for a model"),
        (PATHS, None, [], "is not like kind/person/image"),
        (PATHS, None, ["--key", "person"], "Give that too"),
        ([*PATHS, "p0/p0_0.png"], PEOPLE, [], "repeated, perhaps with another extension"),
        ([*("x/" + PATHS), "y/p0/1"], PEOPLE, [], "fits both 'x/p0' and 'y/p0'"),
        (PATHS[:15], TABLE, ["--person", "person"], "no vector for 10 of the 25 images"),
        (PATHS, PEOPLE, ["model.onnx"], "give its photos with --images"),
        (PATHS, PEOPLE, ["scores.csv"], "use `fairverify score`"),
    ],
)
def test_what_would_be_a_guess_is_refused(ids, table, options, message, run):
    assert message in run(ids, table, *options, refused=True)


@pytest.mark.parametrize(
    ("ids", "table", "images", "in_a", "warning"),
    [
        (PATHS, PEOPLE[1:], 25, 8, "no row for 1 folder, counted as people in no group: 'p0'"),
        (PATHS, PEOPLE.assign(kind=[None, *PEOPLE.kind[1:]]), 25, 8, "2 images in no group"),
        (PATHS[2:], PEOPLE, 23, 8, "no image was found for 1 row"),
        (PATHS, TABLE[1:], 24, 9, "no row for 1 image, left out since the person is unknown"),
        ("train/" + PATHS, TABLE.assign(file="val/" + PATHS), 25, 10, "lie in 'val/', and those"),
        (PATHS[1:], TABLE, 25, 10, "No face or no vector for 1 image"),
    ],
)
def test_what_does_not_match_is_accounted_for(ids, table, images, in_a, warning, run):
    found = run(ids, table.rename(columns={"person": "SUBJECT_ID"}))
    assert (found["images"], found["groups"][0]["images"]) == (images, in_a)
    assert any(warning in text for text in found["warnings"])


def test_two_folders_may_be_one_person(run):
    found = run(PATHS, PEOPLE.assign(SUBJECT_ID=[0, 0, *range(8, 16)]))
    assert (found["people"], found["positive_pairs"]) == (9, 26)


def test_one_folder_name_in_two_groups_is_two_people_with_a_warning(run):
    found = run((TABLE.kind + "/" + PATHS).str.replace("/p9/", "/p0/"), None)
    assert sizes(found) == WHOLE and "occur in several groups" in found["warnings"][0]


def test_a_list_that_does_not_know_its_people_is_refused(run, tmp_path):
    put(tmp_path / "protocol.json", '{"protected": ["kind"], "unknown": ["people"]}')
    assert "two strangers could be one person" in run(PATHS, PEOPLE, refused=True)


def test_an_image_that_one_system_lacks_fails_for_it_alone(run):
    np.savez("other.npz", ids=list("x/" + PATHS[1:]), embeddings=np.eye(24) + 1)
    whole, other = run(PATHS, PEOPLE, "other.npz", "--fmr", 0.1)["systems"]
    assert (whole["failures"]["ids"], other["failures"]["ids"]) == ([], ["p0/p0_0"])
    np.savez("other.npz", ids=list("x" + PATHS), embeddings=np.eye(25))
    assert "Embed the same photos" in run(PATHS, PEOPLE, "other.npz", refused=True)


@pytest.mark.parametrize("table", [PEOPLE, None])
def test_a_photo_that_a_pipeline_skipped_has_failed(table, run, tmp_path):
    paths = PATHS if table is not None else TABLE.kind + "/" + PATHS
    for path in paths:
        put(tmp_path / f"photos/{path}.jpg", b"")
    found = run("all/" + paths[3:], table, "--images", "photos")
    assert sizes(found) == WHOLE
    assert [row["images"] for row in found["systems"][0]["failures"]["groups"]] == [3, 0]
    assert "has none of the images" in run(paths + "x", table, "--images", "photos", refused=True)


def test_photos_with_neither_a_vector_nor_a_label_are_left_out(run, tmp_path):
    for path in PATHS:
        put(tmp_path / f"photos/{path}.jpg", b"")
    found = run(PATHS[:15], PEOPLE[:6], "--images", "photos")
    assert found["images"] == 15 and "no row for 10 images, left out" in found["warnings"][0]
