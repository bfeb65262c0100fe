"""Several --labels give what one whole table does, whether they add rows or columns."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import put, run_cli, run_json

IMAGES = pd.DataFrame(
    [(f"p{n}", f"p{n}/x{n}_{k}", "fm"[n >= 4], "ab"[n % 2]) for n in range(12) for k in range(3)],
    columns=["name", "file", "sex", "race"],
)
PEOPLE = IMAGES.drop(columns="file").drop_duplicates()
BY_IMAGE = IMAGES.drop(columns="name")
NAMED = IMAGES.rename(columns={"name": "SUBJECT_ID"})
SEX, RACE = PEOPLE[["name", "sex"]], PEOPLE[["name", "race"]]
FLAT = NAMED.assign(file=NAMED.file.str.split("/").str[1])
NUMBERED = NAMED.assign(file=range(36), SUBJECT_ID=np.arange(36) // 3)
WHOLE = [("f, a", 2, 6), ("f, b", 2, 6), ("m, a", 4, 12), ("m, b", 4, 12)]
CASES = {
    "rows of people": (IMAGES.file, [PEOPLE[:9], PEOPLE[9:][["race", "sex", "name"]]]),
    "rows that overlap": (IMAGES.file, [PEOPLE[:9], PEOPLE[5:].rename(columns={"name": "who"})]),
    "rows of images": (IMAGES.file, [BY_IMAGE[:20], BY_IMAGE[20:]]),
    "rows with people": (FLAT.file, [FLAT[:20], FLAT[20:]]),
    "columns of people": (IMAGES.file, [SEX, RACE[::-1]]),
    "columns of images": (IMAGES.file, [IMAGES[["file", "sex"]], IMAGES[["file", "race"]][::-1]]),
    "people and images": (IMAGES.file, [SEX, IMAGES[["file", "race"]]]),
    "rows and columns": (IMAGES.file, [SEX[:5], RACE, SEX[5:]]),
    "a blank filled in": (IMAGES.file, [PEOPLE.assign(sex=[None, *PEOPLE.sex[1:]]), SEX[:1]]),
    "people named by images": (FLAT.file, [PEOPLE, FLAT[["file", "SUBJECT_ID"]]]),
    "numbered people named by images": (
        NUMBERED.file,
        [NUMBERED.drop(columns="file").drop_duplicates(), NUMBERED[["file", "SUBJECT_ID"]]],
    ),
}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def labels(tables):
    for number, table in enumerate(tables):
        table.to_csv(f"t{number}.csv", index=False)
    return [word for number in range(len(tables)) for word in ("--labels", f"t{number}.csv")]


def evaluate(ids, tables, *options):
    vectors = np.random.default_rng(0).normal(size=(len(ids), 4))
    np.savez("e.npz", ids=list(map(str, ids)), embeddings=vectors)
    return ["evaluate", "e.npz", "--by", "sex,race", *labels(tables), *options]


def sizes(report):
    return [(row["group"], row["people"], row["images"]) for row in report["groups"]]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("step", [1, -1])
def test_tables_in_any_order_give_the_whole(case, step):
    ids, tables = CASES[case]
    report = run_json(*evaluate(ids, tables[::step]))
    assert (sizes(report), report["people"], report["positive_pairs"]) == (WHOLE, 12, 36)
    assert not {"no-row", "unused-rows"} & set(report["warning_codes"])
    for name in ids:
        put(Path(f"photos/{name}.jpg"), "")
    run_json(
        "import",
        "folder",
        "photos",
        *labels(tables[::step]),
        "--protected",
        "sex,race",
        "--out",
        "o",
    )
    written = (
        pd.read_csv("o/annotations.csv")
        .set_index("TEMPLATE_ID")
        .rename(index=lambda name: str(name).removesuffix(".jpg"))
    )
    written = written.loc[list(map(str, ids))]
    assert written[["sex", "race"]].values.tolist() == IMAGES[["sex", "race"]].values.tolist()
    assert written.SUBJECT_ID.factorize()[0].tolist() == IMAGES.name.factorize()[0].tolist()


@pytest.mark.parametrize("case", [case for case in CASES if "images" in case])
@pytest.mark.parametrize("step", [1, -1])
def test_an_image_with_no_vector_fails_once_and_has_every_label(case, step):
    ids, tables = CASES[case]
    report = run_json(*evaluate(ids[1:], tables[::step]))
    failures = report["systems"][0]["failures"]["groups"]
    assert sizes(report) == WHOLE and [row["images"] for row in failures] == [1, 0, 0, 0]


def test_a_person_whom_one_column_lacks_is_named():
    report = run_json(*evaluate(IMAGES.file, [SEX, RACE[1:]]))
    assert sizes(report) == [("f, a", 1, 3), *WHOLE[1:]]
    assert "'p0'" in report["warnings"][report["warning_codes"].index("no-row")]


def test_the_key_and_the_person_are_for_the_tables_that_have_them():
    tables = [SEX.rename(columns={"name": "who"}), IMAGES[["file", "name", "race"]]]
    report = run_json(*evaluate(IMAGES.file, tables, "--key", "who", "--person", "name"))
    assert sizes(report) == WHOLE


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        (
            [PEOPLE, SEX[2:3].assign(sex="m")],
            [],
            "'f' on line 4 of t0.csv, but 'm' on line 2 of t1",
        ),
        ([PEOPLE, BY_IMAGE[:5].assign(race="a")], [], "line 3 of t0.csv, but 'a' on line 5 of t1"),
        ([NAMED, NAMED.assign(SUBJECT_ID=NAMED.sex)], [], "SUBJECT_ID is 'p0' on line 2 of t0"),
        ([PEOPLE[:6], PEOPLE[6:].assign(sex="male")], [], "t0.csv + t1.csv: sex has the value"),
        ([PEOPLE, SEX.rename(columns={"sex": "hair"})], [], "t1.csv gives none of"),
        ([PEOPLE, SEX.assign(sex=None, hair="long")], [], "t1.csv gives none of"),
        ([PEOPLE, PEOPLE.assign(name="z" + PEOPLE.name)], [], "t1.csv: the column 'name' does not"),
        ([PEOPLE, PEOPLE[:0]], [], "t1.csv"),
        ([SEX[:6], SEX[6:]], [], "no column race"),
        ([SEX, RACE], ["--key", "id"], "no column id"),
        ([SEX, RACE], ["--person", "id"], "no column id"),
    ],
)
def test_tables_that_do_not_go_together_are_refused(tables, options, message):
    assert message in run_cli(*evaluate(IMAGES.file, tables, *options), status=2).stderr


def test_tables_whose_codes_have_other_names_are_refused():
    words = evaluate(IMAGES.file, [RACE])
    for folder, rows, names in (("x", SEX[:6], ["f", "m"]), ("y", SEX[6:], ["m", "f"])):
        put(Path(folder, "protocol.json"), json.dumps({"names": {"sex": dict(enumerate(names))}}))
        rows.assign(sex=rows.sex.map(names.index)).to_csv(f"{folder}/t.csv", index=False)
        words += ["--labels", f"{folder}/t.csv"]
    assert "other names to the codes of sex" in run_cli(*words, status=2).stderr


def test_tables_for_folders_at_two_depths_are_refused():
    tables = [pd.DataFrame({"folder": ["x", "y"], "sex": ["f", "m"]}), RACE]
    ids = IMAGES.sex.map({"f": "x/", "m": "y/"}) + IMAGES.file
    assert "two depths" in run_cli(*evaluate(ids, tables), status=2).stderr
