import shutil

import pandas as pd
import pytest

import fairverify
from support import edit, put, run_cli, run_json


def test_import_lfw(shared, tmp_path):
    assert (
        run_json("import", "lfw", shared / "data/lfw", "--out", tmp_path / "lfw", "--race", "all")[
            "images"
        ]
        == 3318
    )
    made = (
        pd.read_csv(tmp_path / "lfw/annotations.csv").fillna("none").groupby("SUBJECT_ID").first()
    )
    people = pd.read_csv(shared / "data/lfw/people.csv", index_col=0).loc[made.index]
    assert "SKIN_COLOUR" not in made
    assert (people.gender == made.GENDER).all()
    assert (people.lfwa_majority == made.RACE)[
        people.photos < 10
    ].all()  # others have more in all of LFW


def test_import_trials(tmp_path):
    subjects = put(tmp_path / "s.tsv", "who\tsex\na\tf\nb\tf\nc\tm\nd\tm\n")
    trials = put(
        tmp_path / "t.csv",
        "ref_file,com_file,sc,lab\na/1,a/2,0.9,1\nc/1,c/2,0.3,1\na/1,b/1,0.5,0\nc/1,d/1,0.1,0\n",
    )
    command = ["import", "trials", trials, "--subjects", subjects, "--protected", "sex", "--out"]
    made = run_json(*command, tmp_path / "out")
    assert fairverify.score(made["predictions"], made["reference"]).scores == {
        "accuracy": 0.75,
        "bias_positive": 0.5,
        "bias_negative": 0.5,
    }
    edit(trials, "0.1,0", "0.1,1")
    assert "line 5" in run_cli(*command, tmp_path / "other", status=2).stderr
    typo = ["--columns", "ref_file,com_file,sc,lable"]
    assert "no column lable" in run_cli(*command, tmp_path / "other", *typo, status=2).stderr
    edit(trials, ",1\n", ",target\n")
    edit(trials, ",0\n", ",nontarget\n")
    assert "on 1 row: line 5" in run_cli(*command, tmp_path / "other", status=2).stderr


def test_a_gender_list_that_names_no_photo(shared, tmp_path):
    for name in ("male_names.txt", "lfw_att_73.mat"):
        shutil.copy(shared / "data/lfw" / name, tmp_path)
    put(tmp_path / "female_names.txt", "Ann_Veneman_0001")
    put(tmp_path / "Ann_Veneman/Ann_Veneman_0001.jpg", "")
    error = run_cli("import", "lfw", tmp_path, "--out", tmp_path / "o", status=2).stderr
    assert "female_names.txt names none" in error


@pytest.fixture
def from_folder(tmp_path):
    def run(photos, table, *options, **more):
        for name in photos:
            put(tmp_path / "photos" / name, "")
        labels = ["--labels", put(tmp_path / "labels.csv", table), "--protected", "sex,site"]
        command = ["import", "folder", tmp_path / "photos", *labels, "--out", tmp_path / "o"]
        return run_json(*command, *options, **more)

    return run


@pytest.mark.parametrize(("per", "expected"), [("image", "ffmm"), ("person", "ffff")])
def test_numbers_that_fit_people_and_images(per, expected, from_folder):
    photos, table = (
        ["1/1.jpg", "1/2.jpg", "2/3.jpg", "2/4.jpg"],
        "id,sex,site\n1,f,a\n2,f,a\n3,m,a\n4,m,a",
    )
    assert "--per" in from_folder(photos, table, status=2)["error"]
    made = from_folder(photos, table, "--per", per)
    assert "".join(pd.read_csv(made["annotations"]).sex) == expected


def test_a_folder_above_everyone_is_not_the_person(from_folder):
    made = from_folder(["batch/ann/a.jpg", "batch/bob/b.jpg"], "id,sex,site\na,f,x\nb,m,y")
    assert pd.read_csv(made["annotations"]).SUBJECT_ID.tolist() == ["ann", "bob"]


def test_a_misspelt_label_is_found_in_the_users_own_file(from_folder):
    table = "id,sex,site\na,male,x\nb,Male,x\nc,male,x"
    error = from_folder(["a/1.jpg", "b/2.jpg", "c/3.jpg"], table, status=2)["error"]
    assert "labels.csv" in error and "line 3" in error


GROUPED = [
    f"{group}/{person}/{n}.jpg" for group, person in ("na", "nb", "sc", "sd") for n in (0, 1)
]


@pytest.mark.parametrize("key", ["{1}", "{0}/{1}", "{0}/{1}/{2}"])
def test_group_person_image(key, from_folder):
    rows = {f"{key.format(*name.split('/'))},{name[0]},x" for name in GROUPED}
    made = from_folder(GROUPED, "id,sex,site\n" + "\n".join(rows))
    assert (made["people"], list(made["people_by_group"].values())) == (4, [2, 2])


def test_folders_alone_give_the_groups(tmp_path):
    for name in (*GROUPED, "s/a/0.jpg"):  # two people are named a
        put(tmp_path / "photos" / name, "")
    made = run_json("import", "folder", tmp_path / "photos", "--out", tmp_path / "o")
    assert made["people_by_group"] == {"group=n": 2, "group=s": 3}


def test_links_are_followed_once_and_dead_ones_are_named(from_folder, tmp_path):
    put(tmp_path / "elsewhere/0.jpg", "")
    for link, target in {
        "a/up": "..",
        "b/up": "../..",
        "a/next": "../b",
        "c": "../elsewhere",
        "d": "gone",
    }.items():
        (tmp_path / "photos" / link).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "photos" / link).symlink_to(target)
    made = from_folder(["a/0.jpg", "b/0.jpg"], "id,sex,site\na,f,x\nb,m,x\nc,m,x\nd,f,x")
    assert pd.read_csv(made["annotations"]).TEMPLATE_ID.tolist() == [
        "a/0.jpg",
        "b/0.jpg",
        "c/0.jpg",
    ]
    assert made["warning_codes"] == ["dead-link", *["link-loop"] * 3]


def test_split_keeps_the_ids_and_holds_people_out(photo_kit, tmp_path):
    source = photo_kit / "starting_kit/train_annotations.csv"
    given = pd.read_csv(source).set_index("TEMPLATE_ID")
    held = []
    for row in run_json("split", source, "--folds", 3, "--out", tmp_path / "folds")["references"]:
        images, rest = (
            pd.read_csv(f"{row['reference']}/{name}.csv")
            for name in ("images", "train_annotations")
        )
        assert images.set_index("TEMPLATE_ID").equals(given.loc[images.TEMPLATE_ID])
        assert not set(images.SUBJECT_ID) & set(rest.SUBJECT_ID)
        sizes = images.groupby("kind").size()
        assert len(fairverify.Reference.load(row["reference"])) == (sizes * (sizes - 1) // 2).sum()
        held += images.TEMPLATE_ID.tolist()
    assert sorted(held) == sorted(given.index)
    run_json("split", source, "--share", 1, "--pairs", 300, "--out", tmp_path / "few")
    pairs = pd.read_csv(tmp_path / "few/pairs.csv")
    first, second = (given.loc[pairs[side]].to_numpy() for side in pairs)
    assert len({frozenset(pair) for pair in pairs.to_numpy()}) == 300
    assert (first[:, 1] == second[:, 1]).all() and (first[:, 0] == second[:, 0]).sum() == 150


def test_a_deeper_folder_is_not_taken_for_the_person(tmp_path):
    for name in ("f/old/ann", "f/old/bea", "m/young/cy"):
        put(tmp_path / "p" / name / "1.jpg", "")
    command = ["import", "folder", tmp_path / "p", "--out", tmp_path / "out"]
    assert "--person-depth" in run_cli(*command, status=2).stderr
    assert run_json(*command, "--protected", "sex", "--legitimate", "age")["people"] == 3


def test_an_error_names_the_users_table_and_not_a_draft(tmp_path):
    for name in "ab":
        put(tmp_path / "p" / name / "1.jpg", "")
    labels = put(tmp_path / "t.csv", "id,kind\na,\nb,\n")
    words = [tmp_path / "p", "--labels", labels, "--protected", "kind", "--out", tmp_path / "out"]
    error = run_json("import", "folder", *words, status=2)["error"]
    assert error.startswith(f"{labels}: kind is blank on 2 rows. Fill")


def test_a_depth_for_images_in_no_folder_is_refused(from_folder):
    table = "id,sex,site\na,f,x\nb,m,y"
    error = from_folder(["a.jpg", "b.jpg"], table, "--person-depth", 1, status=2)["error"]
    assert "Leave out --person-depth" in error
