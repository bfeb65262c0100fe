"""Labels that cannot be meant, and options that cannot apply, are refused with a way on."""

import re
import shlex
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairverify
from all_pairs import evaluated
from fairverify import FairverifyError
from fairverify.io.annotations import Annotations, as_classes
from fairverify.io.columns import Column
from support import SHARED, put, run_cli, run_json

PEOPLE = pd.DataFrame(
    {
        "name": [f"p{n}" for n in range(30)],
        "sex": ["female"] * 12 + ["male"] * 18,
        "age": range(20, 80, 2),
    }
)
IMAGES = PEOPLE.loc[PEOPLE.index.repeat(2)].reset_index(drop=True)
IDS = [f"{name}/x{row}" for row, name in enumerate(IMAGES.name)]
VECTORS = np.random.default_rng(0).normal(size=(60, 4))
BANDS = {"under 36": 8, "36 to under 65": 15, "65+": 7}
SUBJECTS = ["import", "trials", "list.txt", "--columns", "1,2,3", "--subjects", "t.csv"]
COMMANDS = {
    "evaluate": ["evaluate", "e.npz", "--labels", "t.csv", "--by"],
    "folder": ["import", "folder", "photos", "--labels", "t.csv", "--out", "o", "--protected"],
    "list": [*SUBJECTS, "--out", "o", "--protected"],
}
each_command = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)


def save(ids):
    np.savez("e.npz", ids=ids, embeddings=VECTORS[: len(ids)])
    for name in ids:
        put(Path(f"photos/{name}.jpg"), "")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PEOPLE.to_csv("t.csv", index=False)
    pairs = enumerate(combinations(IDS, 2))
    put(Path("list.txt"), "".join(f"{a} {b} 0.{n}\n" for n, (a, b) in pairs))


def refused(*command):
    return run_cli(*command, status=2).stderr


def sizes(*command):
    """The people of each group."""
    report = run_json(*command)
    if command[0] == "evaluate":
        return {row["group"].rpartition("=")[2]: row["people"] for row in report["groups"]}
    return {name.rpartition("=")[2]: size for name, size in report["people_by_group"].items()}


@pytest.mark.parametrize("name", ["embeddings", "people", "groups", "given"])
@pytest.mark.parametrize("form", ["frame", "dict"])
def test_indexes_that_differ_are_refused_and_the_fix_gives_the_clean_result(name, form):
    clean = {
        "embeddings": pd.Series(list(VECTORS)),
        "people": IMAGES.name,
        "groups": IMAGES.sex,
        "given": IMAGES.age > 40,
    }

    def result(column):
        part = {"system": column} if form == "dict" else column
        if (name, form) == ("embeddings", "frame"):
            part = pd.DataFrame(column.tolist(), column.index)
        *first, given = (clean | {name: part}).values()
        return evaluated(*first, given=given).error_rates

    shuffled = clean[name].sample(frac=1, random_state=0)
    with pytest.raises(FairverifyError, match=rf"indexes of .*{name}.* differ.*\.loc\["):
        result(shuffled)
    assert result(shuffled.loc[IMAGES.index]).equals(result(clean[name]))


def test_a_repeated_id_does_not_hide_another_order():
    ids = [IDS[1], *IDS[1:]]
    table = IMAGES.set_axis(ids)[::-1]
    with pytest.raises(FairverifyError, match=r"another order.*reset_index"):
        evaluated(fairverify.Embeddings(ids, VECTORS), table.name, table.sex)


def test_one_index_of_any_kind_goes_by_place():
    expected = evaluated(VECTORS, IMAGES.name.tolist(), IMAGES.sex.tolist()).error_rates
    for index in (IMAGES.index[::-1], IMAGES.index * 3, IMAGES.name, IDS):
        table = IMAGES.set_axis(index)
        assert evaluated(VECTORS, table.name, table[["sex"]]).error_rates.equals(expected)
        assert evaluated(VECTORS, table.name, table.sex.values).error_rates.equals(expected)


@pytest.mark.parametrize("ids", [IDS, list(range(1000, 1060))])
def test_an_index_of_the_vectors_ids_must_be_in_their_order(ids):
    vectors, table = fairverify.Embeddings(ids, VECTORS), IMAGES.set_axis(ids)[::-1]
    with pytest.raises(FairverifyError, match="ids in another order"):
        fairverify.Embeddings(ids, pd.DataFrame(VECTORS, ids)[::-1])
    with pytest.raises(FairverifyError, match="ids in another order"):
        evaluated(vectors, table.name, table.sex)
    table = table.loc[ids]
    assert evaluated(vectors, table.name, table.sex).groups.people.tolist() == [12, 18]


@pytest.mark.parametrize(
    "values",
    [
        "F,female,male",
        "M,Male,Female",
        "man,male",
        "M,man,F",
        "Women,FEMALE",
        "A,a",
        "W,White,Black",
        "East Asian,east_asian",
        "0,1,female,male",
        "-1,1,F,M",
        "0,1,male",
        "1,2,White,Black",
        "True,yes",
        "N,no",
    ],
)
def test_two_spellings_are_refused(values):
    with pytest.raises(FairverifyError, match="Use one spelling"):
        evaluated(VECTORS, IMAGES.name, np.resize(values.split(","), 60))


@pytest.mark.parametrize(
    "values",
    [
        "Asian,Asian Indian,East Asian",
        "1,10,-1",
        "S,M,L,XL",
        "White,B,other",
        "I,II,III,IV,V,VI",
        "A,AB,B",
        "F,M,N,missing",
        "female,male,non-binary",
        "man,boy,woman,girl",
        "0,1,2,3+",
        "0,1,other,unknown,not_stated",
        "1,2,3,4,5,6,7,8,9,10,11,12",
        "0.5,1.5",
        "1-2,12",
    ],
)
def test_values_that_differ_are_kept(values):
    words = values.split(",")
    assert as_classes("x", Column.coded(words), "--by", ()).tolist() == words


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("lfw/people.csv", ["gender", "lfwa_majority", "usc_race"]),
        ("utkface/labels.csv", ["gender", "race"]),
        ("formats/fairface_label_val.csv", ["age", "gender", "race", "service_test"]),
        ("scores/vox1_meta.csv", ["Gender", "Nationality", "Set"]),
        ("fairfacerec/train_annotations.csv", ["AGE", "GENDER", "SKIN_COLOUR", "GLASSES"]),
    ],
)
def test_real_labels_are_kept(path, names):
    if not (file := SHARED / "data" / path).exists():
        pytest.skip("needs ../shared/data")
    table = pd.read_csv(file, sep="\t" if "vox" in path else ",", dtype=str, na_filter=False)
    for name in names:
        words = table[name].tolist()
        assert as_classes(name, Column.coded(words), "--by", ()).tolist() == words


@each_command
def test_a_second_spelling_is_refused_with_its_line(command):
    save(IDS)
    PEOPLE.assign(sex=PEOPLE.sex.mask(PEOPLE.index == 3, "F")).to_csv("t.csv", index=False)
    assert "t.csv: sex has the value 'F' (first on line 5) and 'female'" in refused(*command, "sex")


def test_a_stored_reference_keeps_its_values():
    put(Path("protocol.json"), '{"protected": ["sex", "age"], "legitimate": []}')
    table = IMAGES.assign(TEMPLATE_ID=IDS, SUBJECT_ID=IMAGES.name, sex=["F", *IMAGES.sex[1:]])
    table.to_csv("images.csv", index=False)
    attributes = Annotations.load(Path("images.csv")).attributes
    assert (attributes["sex"].words, len(attributes["age"].words)) == (["F", "female", "male"], 30)


@each_command
@pytest.mark.parametrize("ages", [PEOPLE.age, PEOPLE.age / 7 - 5])
def test_measurements_are_refused_with_bands_that_can_be_pasted(command, ages):
    save(IDS)
    PEOPLE.assign(**{"in years": ages}).to_csv("t.csv", index=False)
    message = refused(*command, "in years")
    flag, bands = shlex.split(re.search("as with (.*) or, in Python", message)[1])
    assert "30 numbers" in message and flag == command[-1]
    assert all(9 <= size <= 11 for size in sizes(*command, bands).values())


@each_command
@pytest.mark.parametrize("bands", ["age:36:65", "Age:65:36", "3:36:65"])
def test_a_band_holds_its_lower_end(command, bands):
    save(IDS)
    assert sizes(*command, bands) == BANDS


@each_command
def test_many_codes_can_be_groups(command):
    save(IDS)
    PEOPLE.assign(site=PEOPLE.index // 2).to_csv("t.csv", index=False)
    assert f"{command[-1]} site:each" in refused(*command, "site")
    assert sizes(*command, "site:each") == {str(site): 2 for site in range(15)}


@pytest.mark.parametrize("cell", ["old", "1,200"])
def test_bands_need_numbers(cell):
    save(IDS)
    PEOPLE.assign(age=[None, cell, *PEOPLE.age[2:]]).to_csv("t.csv", index=False)
    assert f"{cell!r} (first on line 3)" in refused(*COMMANDS["evaluate"], "age:36")
    PEOPLE.assign(age=[None, *PEOPLE.age[1:]]).to_csv("t.csv", index=False)
    assert sizes(*COMMANDS["evaluate"], "age:36") == {"under 36": 7, "36+": 22}


def test_conditions_may_be_measurements_or_bands_and_the_import_can_be_evaluated():
    save(IDS)
    assert sizes(*COMMANDS["evaluate"], "sex", "--given", "age") == {"female": 12, "male": 18}
    run_json(*COMMANDS["folder"], "sex", "--legitimate", "age:36:65")
    written = pd.read_csv("o/annotations.csv").drop_duplicates("SUBJECT_ID")
    assert written["age:36:65"].value_counts().to_dict() == BANDS
    assert sizes("evaluate", "e.npz", "--labels", "o/annotations.csv", "--by", "age:36:65") == BANDS


def test_folders_follow_the_same_rules():
    save([f"{age}/{name}" for age, name in zip(IMAGES.age, IDS, strict=True)])
    for command in (
        ["evaluate", "e.npz", "--by"],
        ["import", "folder", "photos", "--out", "o", "--protected"],
    ):
        assert "Make bands" in refused(*command, "age")
        assert sizes(*command, "age:36:65") == BANDS
    save([f"{sex}/{name}" for sex, name in zip(["F", "F", *IMAGES.sex[2:]], IDS, strict=True)])
    assert "'F' and 'female'" in refused("evaluate", "e.npz", "--by", "sex")


def test_python_follows_the_same_rules():
    with pytest.raises(FairverifyError, match=r"pandas\.cut"):
        evaluated(VECTORS, IMAGES.name, IMAGES.age)
    for groups in (pd.cut(IMAGES.age, [0, 35, 64, 99]), {"age:36:65": IMAGES.age}):
        assert sorted(evaluated(VECTORS, IMAGES.name, groups).groups.people) == [7, 8, 15]
    assert len(evaluated(VECTORS, IMAGES.name, {"age:each": IMAGES.age}).groups) == 30


def test_agedbs_names_follow_the_same_rules_and_take_no_idle_option():
    save([f"{n}_{row.name}_{row.age}_{row.sex[0]}" for n, row in enumerate(IMAGES.itertuples())])
    command = ["import", "folder", "photos", "--out", "o"]
    assert "Make bands" in refused(*command, "--protected", "age")
    assert "Give no --person" in refused(*command, "--format", "agedb", "--person-depth", 1)
    assert "no folder of images" in refused(*command, "--person-depth", 1)
    assert "gives no column" in refused(*command, "--labels", "t.csv", "--protected", "gender")
    assert sizes(*command, "--protected", "age:36:65") == BANDS


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--no-photos"], "--no-photos does nothing"),
        (["--no-photos", "--report", "r.html"], "--no-photos does nothing"),
        (["--no-photos", "--images", "photos"], "--no-photos does nothing"),
        (["--per", "person"], "--per person: nothing shows"),
        (["--person-depth", 1], "both say who"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(options, message):
    save(ids := [f"photo{n}" for n in range(60)])
    IMAGES.assign(file=ids).to_csv("t.csv", index=False)
    assert message in refused(*COMMANDS["evaluate"], "sex", "--person", "name", *options)


def test_a_lists_own_columns_follow_the_same_rules():
    first, second = np.triu_indices(len(IDS), 1)
    pairs = pd.DataFrame(
        {"TEMPLATE_ID1": np.take(IDS, first), "TEMPLATE_ID2": np.take(IDS, second)}
    )
    people = IMAGES.assign(sex=IMAGES.sex.mask(IMAGES.name == "p0", "F"))
    for name in ("sex", "age"):
        pairs[f"{name}1"], pairs[f"{name}2"] = people[name].to_numpy()[np.array([first, second])]
    pairs["label"] = (first // 2 == second // 2) * 1
    pairs.to_csv("own.csv", index=False)
    command = ["import", "pairs", "own.csv", "--out", "o", "--protected"]
    assert "may mean the same" in run_cli(*command, "sex", status=2).stderr
    assert "--protected age:" in run_cli(*command, "age", status=2).stderr
    assert sorted(run_json(*command, "age:36:65")["people_by_group"].values()) == [7, 8, 15]


def test_pairs_in_memory_have_the_same_rule_for_spellings():
    pairs = {"labels": [0, 1] * 3, "scores": [0.1, 0.9, 0.2, 0.8, 0.3, 0.7]}
    with pytest.raises(FairverifyError, match="may mean the same"):
        fairverify.score_arrays(**pairs, groups=np.repeat(["F", "female", "male"], 2))
    assert fairverify.score_arrays(**pairs, groups=np.repeat(["F", "X", "M"], 2)).accuracy == 1


def test_a_title_that_ends_as_bands_do():
    save(IDS)
    PEOPLE.assign(**{"ratio 16:9": PEOPLE.index % 2}).to_csv("t.csv", index=False)
    assert sizes(*COMMANDS["evaluate"], "ratio 16:9") == {"0": 15, "1": 15}


def test_such_a_title_is_held_to_the_other_rules():
    save(IDS)
    columns = {"age:36:65": PEOPLE.age, "wave 1:2": ["F", *PEOPLE.sex[1:]]}
    PEOPLE.assign(**columns).to_csv("t.csv", index=False)
    assert sizes(*COMMANDS["evaluate"], "age:36:65") == BANDS
    assert "may mean the same" in run_cli(*COMMANDS["evaluate"], "wave 1:2", status=2).stderr
