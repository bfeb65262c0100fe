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


def sizes(report):
    return [(row["group"], row["people"], row["images"]) for row in report["groups"]]


@pytest.mark.parametrize(
    ("ids", "table", "options"),
    [
        (PATHS, PEOPLE, []),
        ("all/photos/" + PATHS + ".JPG", PEOPLE[::-1], []),
        (PATHS.str.replace("/", "\\"), PEOPLE.assign(person=PEOPLE.person + "/"), []),
        (PATHS, TABLE, ["--person", "person"]),
        (PATHS, TABLE, []),
        (PATHS, TABLE.assign(file="C:\\data\\" + PATHS + ".png"), ["--person", "person"]),
        (TABLE.file + ".jpg", TABLE.rename(columns={"person": "subject_id"}), []),
        (range(25), TABLE.assign(file=np.arange(25.0)), ["--person", "person"]),
        (PATHS, PEOPLE.assign(twin=PEOPLE.person[::-1].values), ["--key", "person"]),
        (TABLE.kind + "/" + PATHS, None, []),
        ("root/" + TABLE.kind + "/day/" + PATHS, None, ["--given", "light"]),
    ],
)
def test_each_way_to_label_gives_the_same_people(ids, table, options, run):
    report = run(ids, table, *options)
    assert (sizes(report), report["positive_pairs"]) == (WHOLE, 20)
    assert report["systems"][0]["failures"]["images"] == 0


@pytest.mark.parametrize(
    ("ids", "table", "options", "message"),
    [
        (
            PATHS,
            PEOPLE.assign(twin=PEOPLE.person[::-1].values),
            [],
            "Name the right one with --key",
        ),
        (PATHS, PEOPLE.assign(person="x" + PEOPLE.person), [], "'person' does not name most"),
        (PATHS, PEOPLE.assign(person="x" + PEOPLE.person, n=1), [], "does not name most"),
        (PATHS, PEOPLE.assign(n=range(10)), ["--key", "n"], "'n' does not name most"),
        (range(25), NUMBERED, [], "line 27"),
        (range(25), NUMBERED.rename(columns={"row": "n"}), [], "the columns 'file', 'n' all fit"),
        (range(25), NUMBERED, ["--key", "file"], "line 27"),
        (TABLE.file, TABLE, [], "Name the column of people with --person"),
        ("all/" + TABLE.file, TABLE, [], "Name the column of people with --person"),
        (
            TABLE.file.str.replace("_", "/"),
            TABLE.assign(file=TABLE.file.str[3:])[:2],
            ["--key", "file"],
            "line 2 fits both 'p0/0' and 'p1/0'",
        ),
        (
            TABLE.file,
            pd.concat([TABLE.assign(file=top + TABLE.file) for top in ("x/", "y/")]),
            [],
            "line 2 ('x/p0_0'), line 27 ('y/p0_0')",
        ),
        (PATHS, pd.concat([PEOPLE, PEOPLE[:1]]), [], "line 12"),
        (PATHS, PEOPLE.rename(columns={"kind": "sort"}), [], "kind"),
        (PATHS, PEOPLE.assign(kind=["A", *PEOPLE.kind[1:]]), [], "'A'"),
        (PATHS, PEOPLE, ["--given", "kind"], "each only once"),
        (PATHS, PEOPLE, ["--mean", "127"], "--mean is for a model"),
        (PATHS, None, [], "is not like kind/person/image"),
        (PATHS, None, ["--key", "person"], "Give that too"),
        (PATHS, None, ["--per", "person"], "Give that too"),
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
    ("ids", "table", "images", "in_a", "code"),
    [
        (PATHS, PEOPLE[1:], 25, 8, "no-row"),
        (PATHS, PEOPLE.assign(kind=[None, *PEOPLE.kind[1:]]), 25, 8, "images-in-no-group"),
        (PATHS[2:], PEOPLE, 23, 8, "unused-rows"),
        (PATHS, TABLE[1:], 24, 9, "person-unknown"),
        ("train/" + PATHS, TABLE.assign(file="val/" + PATHS), 25, 10, "other-top-folder"),
        (PATHS[1:], TABLE, 25, 10, "failures-to-acquire"),
    ],
)
def test_what_does_not_match_is_accounted_for(ids, table, images, in_a, code, run):
    report = run(ids, table.rename(columns={"person": "SUBJECT_ID"}))
    assert (report["images"], report["groups"][0]["images"]) == (images, in_a)
    assert code in report["warning_codes"]


def test_two_folders_may_be_one_person(run):
    report = run(PATHS, PEOPLE.assign(SUBJECT_ID=[0, 0, *range(8, 16)]))
    assert (report["people"], report["positive_pairs"]) == (9, 26)


def test_one_folder_name_in_two_groups_is_two_people_with_a_warning(run):
    report = run((TABLE.kind + "/" + PATHS).str.replace("/p9/", "/p0/"), None)
    assert sizes(report) == WHOLE and report["warning_codes"][0] == "namesakes-parted"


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
    report = run("all/" + paths[3:], table, "--images", "photos")
    assert sizes(report) == WHOLE
    assert [row["images"] for row in report["systems"][0]["failures"]["groups"]] == [3, 0]
    assert "has none of the images" in run(paths + "x", table, "--images", "photos", refused=True)


def test_photos_with_neither_a_vector_nor_a_label_are_left_out(run, tmp_path):
    for path in PATHS:
        put(tmp_path / f"photos/{path}.jpg", b"")
    report = run(PATHS[:15], PEOPLE[:6], "--images", "photos")
    assert report["images"] == 15 and report["warning_codes"][0] == "person-unknown"
    assert "10 images left out" in report["warnings"][0]


def test_copies_of_the_photos_take_no_vector_of_the_originals(run, tmp_path):
    for path in (*PATHS, *("old/" + PATHS), *("older/" + PATHS)):
        put(tmp_path / f"photos/{path}.jpg", b"")
    table = TABLE.assign(file=PATHS, SUBJECT_ID=TABLE.person)
    assert "fits both" in run(PATHS, table, "--images", "photos", refused=True)
    for path in "old/" + PATHS:
        (tmp_path / f"photos/{path}.jpg").unlink()
    assert sizes(run(PATHS, table, "--images", "photos")) == WHOLE


def test_a_row_with_no_vector_has_failed_and_its_folder_is_its_person(run):
    report = run("all/" + PATHS[1:], TABLE.assign(file=PATHS)[["file", "kind"]])
    assert sizes(report) == WHOLE and report["systems"][0]["failures"]["ids"] == ["p0/p0_0"]


@pytest.mark.parametrize(
    "ids",
    [
        [f"{'ab'[n % 2]}/{path}" for n, path in enumerate(PATHS)],  # named as the groups are
        [f"{top}/{person}/1" for top in "xy" for person in PEOPLE.person],  # the same files
    ],
)
def test_one_row_for_folders_that_may_be_namesakes_needs_the_column_of_people(ids, run):
    assert "give --person person" in run(ids, PEOPLE, refused=True)
    assert run(ids, PEOPLE, "--person", "person")["people"] == 10


def test_folders_that_spell_a_group_in_two_ways_are_refused(run):
    ids = (TABLE.kind + "/" + PATHS).str.replace("a/p0", "A/p0")
    assert "Use one spelling" in run(ids, None, refused=True)


def test_numbers_that_fit_in_two_ways_are_refused_with_the_option(run):
    people = pd.DataFrame({"n": range(12), "kind": list("ab" * 6)})
    ids = [f"{n // 2}/{n}" for n in range(20)]
    assert "--per person or --per image" in run(ids, people, refused=True)
    assert run(ids, people, "--per", "person")["people"] == 10
    ids = [f"{n // 2}/{(n // 2 + 1) % 10}/x{n}" for n in range(20)]
    assert "--person-depth 1 or --person-depth 2" in run(ids, people, refused=True)
    assert run(ids, people, "--person-depth", 2)["people"] == 10


def test_a_key_that_fits_few_rows_is_refused_with_the_option(run):
    table = PEOPLE.assign(person=[f"{'px'[n > 3]}{n}" for n in range(10)], n=1, kind=list("ab" * 5))
    assert "with --key person." in run(PATHS, table, refused=True)
    assert "no-row" in run(PATHS, table, "--key", "person")["warning_codes"]


@pytest.mark.parametrize(("top", "order"), [("val/", ["10", "9"]), ("crops/", ["9", "10"])])
def test_the_order_of_ids_stays_since_it_decides_who_is_enrolled(top, order, run):
    table = TABLE.assign(file=[f"val/{n}" for n in range(25)], SUBJECT_ID=TABLE.person)
    report = run([f"{top}{n}" for n in range(25) if n not in (9, 10)], table)
    assert report["systems"][0]["failures"]["ids"] == [f"val/{n}" for n in order]
