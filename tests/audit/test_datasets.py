import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fairverify import FairverifyError
from fairverify_audit import Dataset, load_dataset
from fairverify_audit.data import layouts
from fairverify_audit.data.dataset import split_rows
from support import edit, put, run_cli


def test_utkface_names(shared, tmp_path):
    for name in (shared / "data/formats/utkface_malformed_names.txt").read_text().splitlines():
        put(tmp_path / name, "")
    labels = layouts.utkface(tmp_path)
    assert labels.columns["race"] == ["White", "Black", "Asian", "Black", "White"]
    assert labels.column("age", "", False) == ["young"] * 4 + ["not young"]
    assert "4 files" in labels.warnings[0]


def test_fairface_after_a_spreadsheet(shared):
    clean, damaged = (
        layouts.fairface(shared / f"data/formats/fairface_label_val{end}.csv")
        for end in ("", "_spreadsheet")
    )
    assert clean == damaged
    assert {"3-9", "10-19"} <= set(clean.columns["age"])
    assert clean.column("race", "", False)[:3] == ["non-White", "non-White", "White"]


def test_celeba_in_both_forms(shared, tmp_path):
    text = shutil.copy(shared / "data/formats/list_attr_celeba.txt", tmp_path)
    put(tmp_path / "identity_CelebA.txt", "000001.jpg 7\n000002.jpg 7\n")
    original, kaggle = (
        layouts.celeba(tmp_path),
        layouts.celeba(shared / "data/formats/list_attr_celeba.csv"),
    )
    assert (original.files, original.columns) == (kaggle.files, kaggle.columns)
    assert original.columns["gender"][:3] == ["female", "female", "male"]
    assert all(read() == kaggle.unread[name]() for name, read in original.unread.items())
    assert max(original.column("smiling", "", False)) == "Smiling: yes"  # the positive class
    assert "names nobody for 28 images" in original.warnings[1]
    assert original.people[:3] == ["7", "7", "000003.jpg"]
    assert f"{text} says that it has 202,599 rows" in original.warnings[0]


def test_lfwa_in_three_forms(shared, tmp_path):
    names, flags = layouts.read_lfwa(shared / "data/formats/lfw_att_73.mat")
    with h5py.File(
        tmp_path / "lfw_att_73.mat", "w", userblock_size=512
    ) as file:  # as MATLAB 7.3 stores cell arrays

        def cells(key, texts):
            refs = [
                file.create_dataset(f"#refs#/{key}{i}", data=np.uint16([[ord(c)] for c in t])).ref
                for i, t in enumerate(texts)
            ]
            file.create_dataset(key, data=np.array([refs], h5py.ref_dtype))

        cells("name", [name.replace("/", "\\") for name in names])
        cells("AttrName", [title.replace("_", " ") for title in flags])
        file["label"] = np.array(list(flags.values()), float)
    assert layouts.lfwa(tmp_path) == layouts.lfwa(shared / "data/formats/lfw_att_73.mat")
    assert layouts.lfwa(shared / "data/lfw/lfw_att_73.csv") == layouts.lfwa(
        shared / "data/lfw/lfw_att_73.mat"
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_split(seed):
    rng = np.random.default_rng(seed)
    person = np.unique(rng.integers(600 if seed % 2 else 10**9, size=2000), return_inverse=True)[1]
    cell = rng.choice(4, person.max() + 1, p=[0.5, 0.25, 0.15, 0.1])[person]
    split = split_rows(cell, person, seed)
    assert np.bincount(cell[split == "test"]).tolist() == [50] * 4
    assert 200 <= (split == "validation").sum() < 215 and (split == "train").sum() > 1560
    assert all(len(set(split[person == p]) - {""}) <= 1 for p in range(person.max() + 1))


def test_a_csv_of_your_own(tmp_path):
    rows = ["File;Smile;Site"]
    for i in range(90):
        Image.new("L", (9, 7), i).save(tmp_path / f"{i}.png")
        rows.append(f"{i}.png;{i % 2};{'abc'[i % 3]}")
    put(tmp_path / "0.png", "broken")
    data = load_dataset(
        "csv",
        put(tmp_path / "mine.csv", "\n".join(rows).replace("File", "file")),
        target="smile",
        sensitive="site",
        size=8,
    )
    assert (len(data.labels), data.group_names, data.images([0]).shape) == (
        89,
        ["a", "b", "c"],
        (1, 3, 8, 8),
    )
    assert data.warnings[0].code == "audit-people-unknown" and "'0.png'" in data.warnings[1]
    with pytest.raises(FairverifyError, match="from: Smile, Site"):
        load_dataset("csv", tmp_path / "mine.csv", target="smile")


@pytest.fixture
def table(tmp_path):
    """40 people with three images each."""
    rows = ["file,SUBJECT_ID,gender,race,age,notes"]
    for i in range(120):
        Image.new("L", (4, 4), i).save(tmp_path / f"{i}.png")
        who, race = i // 3, ("white", "Asian", "Black", "white")[i // 6 % 4]
        rows.append(f"{i}.png,p{who},{'fm'[who % 2]},{race},{20 + who},{'Odd' if i else 'odd'}")
    return put(tmp_path / "labels.csv", "\n".join(rows))


def test_people_stay_in_one_split_and_copies_go(table):
    shutil.copy(table.with_name("0.png"), table.with_name("119.png"))
    data = load_dataset("csv", table, sensitive="race")
    assert data.group_names == ["White", "non-White"]
    assert "copy of an earlier one: '119.png'" in data.warnings[0]
    assert all(len(set(data.split[i : i + 3]) - {""}) == 1 for i in range(0, 119, 3))
    assert data.cautions[0].code == "audit-small-test-set"
    assert load_dataset("csv", table, sensitive="age").group_names == ["not young", "young"]


@pytest.mark.parametrize(
    ("old", "new", "sensitive", "message"),
    [
        ("1.png,p0,f", "1.png,p0,NA", "race", "gender is unclear on 1 row: line 3"),
        ("1.png,p0,", "1.png,P0,", "race", "another spelling of 'p0'"),
        (
            "1.png,p0,f,white,20",
            "1.png,p0,f,white,about 20",
            "age",
            "not a number on 1 row: line 3",
        ),
        ("", "", "notes", "another spelling of 'Odd'"),
        ("1.png,p0,f,white", "1.png,p0,x,white", "race", "rarest kind is 'x'"),
    ],
)
def test_unclear_labels(old, new, sensitive, message, table):
    edit(table, "\n" + old, "\n" + new)
    with pytest.raises(FairverifyError, match=message):
        load_dataset("csv", table, sensitive=sensitive)


def test_a_mistyped_path_is_not_its_parent(table):
    with pytest.raises(FairverifyError, match="does not exist"):
        load_dataset("utkface", table.with_name("UTKFce"))


def test_fairface_spellings(tmp_path):
    path = put(tmp_path / "a.csv", "file,age,gender,race\na,03-09,Female.,white\nb,9-3,Male,Indian")
    labels = layouts.fairface(path)
    assert [labels.columns[name][0] for name in ("age", "gender", "race")] == [
        "3-9",
        "female",
        "White",
    ]
    with pytest.raises(FairverifyError, match="race is unknown on 1 row: line 3"):
        layouts.fairface(edit(path, "Indian", "Indan"))


def test_arrays_as_people_give_them():
    images, codes = np.zeros((24, 3, 2, 2), np.uint8), np.arange(24)
    given = {
        "labels": codes[:, None] % 2,
        "groups": codes // 2 % 2,
        "split": ["Train", "val", "TEST"] * 8,
    }
    data = Dataset.from_arrays(images, **given)
    assert (data.labels.shape, len(data.rows("validation")), len(data.rows("test"))) == (
        (24,),
        8,
        8,
    )
    for change, message in (
        ({"groups": ["a", "b"] * 11 + ["a", np.nan]}, "groups has no value in 1 row: 23"),
        ({"labels": np.eye(2)[codes % 2]}, "one value for each"),
        ({"split": ["holdout"] * 24}, "'holdout'"),
        ({"people": codes // 2}, "in two splits"),
    ):
        with pytest.raises(FairverifyError, match=message):
            Dataset.from_arrays(images, **given | change)


def test_which_column_is_the_person(table):
    with pytest.raises(FairverifyError, match="SUBJECT_ID and identity could each"):
        layouts.csv(edit(table, ",age,", ",identity,"))
    assert layouts.csv(edit(table, ",identity,", ",person,")).people[0] == "20"


def test_a_row_may_name_a_file_with_no_extension(table):
    table.with_name("7.png").rename(table.with_name("seven"))
    data = load_dataset("csv", edit(table, "\n7.png", "\nseven"), sensitive="race")
    assert (len(data.labels), data.warnings) == (120, [])


def test_a_row_gets_its_own_photo_and_not_a_namesake(table):
    """The photos lie in a folder that the rows do not name, beside masks of another type."""
    for name in ("more", "masks"):
        table.with_name(name).mkdir()
    for number in range(120):
        table.with_name(f"{number}.png").rename(table.parent / f"more/{number}.png")
        Image.new("L", (4, 4)).save(table.parent / f"masks/{number}.bmp")
    data = load_dataset("csv", table, sensitive="race")
    assert (len(data.labels), data.warnings) == (120, [])


def test_a_missing_photo_is_not_replaced_by_one_from_elsewhere(table):
    table.with_name("masks").mkdir()
    table.with_name("7.png").rename(table.parent / "masks/7.png")
    assert len(load_dataset("csv", table, sensitive="race").labels) == 119


def test_the_target_may_vary_within_a_persons_folder(tmp_path):
    rows = ["id,smile,sex"]
    for i in range(120):
        Image.new("L", (4, 4), i).save(put(tmp_path / f"p{i // 4}/{i}.png", ""))
        rows.append(f"p{i // 4}/{i},{i % 2},{'fm'[i // 4 % 2]}")
    path = put(tmp_path / "labels.csv", "\n".join(rows))
    assert len(set(layouts.csv(path, None, "smile", "sex").people)) == 30
    with pytest.raises(FairverifyError, match="`audit` has no such option"):
        layouts.csv(path, None, "sex", "smile")


def test_series_whose_indexes_differ_are_refused():
    images, table = np.zeros((200, 3, 2, 2), np.uint8), pd.DataFrame({"n": range(200)})
    labels, groups = table.n % 2, table.n // 2 % 2
    assert Dataset.from_arrays(images, labels=labels, groups=groups).group_names == ["0", "1"]
    with pytest.raises(FairverifyError, match="indexes of labels and groups differ"):
        Dataset.from_arrays(images, labels=labels, groups=groups.sort_values())


def test_a_failed_try_binds_nothing_and_anothers_settings_are_kept(table, tmp_path):
    command = ["audit", "train", "--dataset", "csv", "--data", table, "--out"]
    for target in ("smile", "frown"):
        refused = run_cli(*command, tmp_path / "run", "--target", target, status=2)
        assert "Choose the target" in refused.stderr
    theirs = put(tmp_path / "other/run.json", '{"notes": "mine"}')
    run_cli(*command, theirs.parent, status=2)
    assert theirs.read_text() == '{"notes": "mine"}'
