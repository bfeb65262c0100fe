"""Who is who: the table's key, and one rule for folders, lists and `evaluate`."""

from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from known_pairs import (
    PEOPLE,
    TABLE,
    TRIALS,
    advice,
    agrees,
    imported,
    literal,
    refused,
    scored,
    write,
)

from support import put, run_cli, run_json

SHUFFLED = pd.DataFrame({"person": np.random.default_rng(0).permutation(PEOPLE)})
SHUFFLED["sex"] = np.where(SHUFFLED.person % 2, "m", "f")


@pytest.mark.parametrize("title", ["", "index", "Unnamed: 0"])
def test_a_row_counter_is_not_the_key(title):
    SHUFFLED.to_csv("people.csv", index_label=title)
    made = imported("trials", write("{a} {b} {s}"), *TABLE)
    assert agrees(made) and made["read_as"]["key"] == "person of people.csv"
    for person in PEOPLE:
        put(Path(f"photos/{person}/a.jpg"), "")
    table = pd.read_csv(imported("folder", "photos", "--labels", *TABLE[1:])["annotations"])
    assert (table.sex == np.where(table.SUBJECT_ID % 2, "m", "f")).all()


def test_two_columns_that_fit_need_a_key():
    SHUFFLED.to_csv("people.csv", index_label="my id")
    wrong, right = advice(refused("trials", write("{a} {b} {s}"), *TABLE), "--key")
    assert wrong == ["--key", "my id"] and agrees(imported("trials", "list.txt", *TABLE, *right))


def test_a_counter_that_alone_fits_needs_a_key():
    people = SHUFFLED.sort_values("person").set_index("person")
    people.assign(name=[f"x{n}" for n in people.index]).to_csv("people.csv", index_label="index")
    (option,) = advice(refused("trials", write("{a} {b} {s}"), *TABLE), "--key")
    assert agrees(imported("trials", "list.txt", *TABLE, *option))
    ids = [f"{person}/{n}" for person in PEOPLE for n in "ab"]
    np.savez("e.npz", ids=ids, embeddings=np.random.default_rng(0).normal(size=(len(ids), 4)))
    command = ["evaluate", "e.npz", "--labels", "people.csv", "--by", "sex"]
    assert (
        run_json(*command, *advice(run_cli(*command, status=2).stderr, "--key")[0])["people"] == 12
    )


def test_an_index_with_no_title_may_hold_the_people():
    SHUFFLED.assign(person="P" + SHUFFLED.person.astype(str)).set_index("person").to_csv(
        "people.csv", index_label=""
    )
    assert agrees(imported("trials", write("P{a} P{b} {s}"), *TABLE))


def test_two_folders_that_could_be_the_person_need_a_depth():
    write(
        "{p}/{r}/{i}.jpg {q}/{v}/{j}.jpg {s}",
        trials=[
            t | {"r": 3 + (t["p"] + t["i"]) % 12, "v": 3 + (t["q"] + t["j"]) % 12} for t in TRIALS
        ],
    )
    first, _ = advice(refused("trials", "list.txt", *TABLE), "--person-depth")
    assert agrees(imported("trials", "list.txt", *TABLE, *first))


SHARP = [t | {"s": t["s"] + 3 * t["l"], "d": t["d"] - 3 * t["l"]} for t in TRIALS]


@pytest.mark.parametrize(("key", "title"), [("s", "score"), ("d", "distance")])
def test_clear_scores_show_that_the_folder_is_the_person(key, title):
    write(f"{{a}} {{b}} {{{key}}}", f"a b {title}", trials=SHARP)
    made = imported("trials", "list.txt")
    assert made["people"] == 12 and scored(made)["accuracy"] == literal(SHARP)["accuracy"]


@pytest.mark.parametrize(("within", "across"), [(20, 20), (40, 7), (7, 0)])
def test_sessions_are_not_people_though_the_scores_part_them(within, across):
    """Unless nothing compares one person's sessions, so that the labels are right."""
    trials = [
        t | {"x": t["i"] // 3, "y": t["j"] // 3, "s": t["s"] - 3 * t["l"]}
        for t in TRIALS
        if across or not t["l"] or 3 not in (t["i"], t["j"])
    ]
    for t in trials:
        t["s"] += t["l"] * (within if t["x"] == t["y"] else across)
    write("{p}v{x}/{t} {q}v{y}/{u} {s}", trials=trials)
    if across:
        assert "nothing shows who" in refused("trials", "list.txt")
    else:
        assert scored(imported("trials", "list.txt"))["accuracy"] == literal(trials)["accuracy"]


def test_one_person_in_two_folders_is_enough_to_ask():
    trials = [t | {"s": t["s"] + 30 * t["l"]} for t in TRIALS]
    again = trials[0] | {"a": "3/1.jpg", "b": "other/1.jpg", "s": 12}
    assert "--person-depth" in refused("trials", write("{a} {b} {s}", trials=[*trials, again]))


@pytest.mark.parametrize(
    "folder",
    [
        lambda person, photo, side: person % 2,
        lambda person, photo, side: person % 10,
        lambda person, photo, side: ("gallery", "probe")[side],
        lambda person, photo, side: (person + photo) % 12,
    ],
    ids=["two groups", "ten groups", "sides", "cameras"],
)
def test_other_folders_are_not_taken_for_people(folder):
    trials = [t | {"x": folder(t["p"], t["i"], 0), "y": folder(t["q"], t["j"], 1)} for t in SHARP]
    write("{x}/{t}.jpg {y}/{u}.jpg {s}", trials=trials)
    assert "nothing shows who" in refused("trials", "list.txt")
    assert "nothing shows who" in refused("pairs", "list.txt")


def test_weak_scores_or_none_leave_the_folder_to_the_user():
    write("{a} {b} {s}", trials=[t | {"s": t["s"] - 2 * t["l"]} for t in TRIALS])
    for command in ("trials", "pairs"):
        assert "--person-depth" in refused(command, "list.txt")
        assert imported(command, "list.txt", "--person-depth", 1)["people"] == 12


TREES = {
    "numbers in each group": ("{sex}/{number}/{light}{n}", []),
    "a folder for each condition": ("{sex}/{light}/{sex}{number}/{n}", ["light"]),
    "both": ("{sex}/{light}/{number}/{n}", ["light"]),
}


@pytest.mark.parametrize("has_table", [False, True])
@pytest.mark.parametrize("tree", TREES)
def test_folders_lists_and_evaluate_find_the_same_people(tree, has_table):
    form, conditions = TREES[tree]
    rows = pd.DataFrame(
        product("fm", range(101, 105), ("day", "night"), "ab"),
        columns=["sex", "number", "light", "n"],
    )
    rows["file"] = [form.format(**row) for row in rows.to_dict("records")]
    for name in rows.file:
        put(Path(f"photos/{name}.jpg"), "")
    folders = rows.assign(folder=rows.file.str.rpartition("/")[0])[["folder", "sex", *conditions]]
    folders.drop_duplicates().to_csv("people.csv", index=False)
    table = ["--labels", "people.csv"] * has_table
    roles = ["--protected", "sex", *["--legitimate", "light"] * len(conditions)]
    assert imported("folder", "photos", *table, *roles)["people"] == 8
    np.savez(
        "e.npz", ids=rows.file.tolist(), embeddings=np.random.default_rng(0).normal(size=(32, 4))
    )
    made = run_json(
        "evaluate", "e.npz", *table, "--by", "sex", *["--given", "light"] * len(conditions)
    )
    assert (made["people"], made["positive_pairs"]) == (8, 48)
    pairs = [
        {"a": a, "b": b, "l": int(a.number == b.number)}
        for a, b in combinations(rows.itertuples(), 2)
        if a.sex == b.sex
    ]
    write(
        "{a.file},{b.file},{l},{a.sex},{a.light},{b.light}",
        "a,b,label,sex,light1,light2",
        trials=pairs,
    )
    listed = imported(
        "pairs",
        "list.txt",
        "--columns",
        "a,b,label",
        *roles,
        *["--subjects", "people.csv"] * has_table,
    )
    assert listed["people_by_group"] == {"sex=f": 4, "sex=m": 4}


@pytest.mark.parametrize("options", [TABLE, ("--person-depth", 2)])
def test_one_name_in_the_gallery_and_among_the_probes_is_one_person(options):
    made = imported("trials", write("gallery/{a} probe/{b} {s}"), *options)
    assert made["people"] == 12 and made["warning_codes"][0] == "namesakes-joined"
    made = imported("trials", write("gallery/{a} probe/{b} {l} {s}"), *options)
    assert made["people"] == 12 and "namesakes-joined" not in made["warning_codes"]


def test_columns_of_people_that_each_group_numbers():
    trials = [t | {"p": t["p"] // 2, "q": t["q"] // 2} for t in TRIALS]
    command = ["trials", write("{t},{u},{s},{p},{q},{g}", "a,b,score,x,y,sex", trials=trials)]
    command += ["--columns", "a,b,score", "--protected", "sex"]
    (warning,) = imported(*command, "--people", "x,y")["warnings"]
    option = (
        advice(warning, "--people")[0][1]
        .replace("GROUP", "sex")
        .replace("A", "x")
        .replace("B", "y")
    )
    assert imported(*command, "--people", option)["people"] == 12


def photos(*names):
    for name in names:
        put(Path("photos", name), "")


def test_a_column_of_people_joins_folders_and_needs_none():
    photos("x/ann/1.jpg", "y/ann/2.jpg", "x/bob/3.jpg")
    command = ["folder", "photos", "--labels", "people.csv", "--protected", "sex"]
    put(Path("people.csv"), "name,sex\nann,f\nbob,m\n")
    assert "a column SUBJECT_ID" in refused(*command)
    put(Path("people.csv"), "name,sex,SUBJECT_ID\nx/ann,f,1\ny/ann,f,1\nx/bob,m,2\n")
    assert imported(*command)["people"] == 2
    photos("4.jpg", "5.jpg")
    put(Path("people.csv"), "file,sex,who\n1,f,a\n2,f,a\n3,m,b\n4,m,b\n")
    made = imported(*command, "--person", "who")
    assert (made["people"], made["used"], made["read"]) == (2, 4, 5)


def test_rows_of_images_do_not_make_a_mixed_folder_a_person():
    photos("x/ann/1.jpg", "x/bob/2.jpg", "y/cat/3.jpg", "y/dan/4.jpg")
    put(Path("people.csv"), "file,sex\n1,f\n2,m\n3,f\n4,m\n")
    command = ["folder", "photos", "--labels", "people.csv", "--protected", "sex"]
    assert imported(*command, *advice(refused(*command), "--person-depth")[1])["people"] == 4


def test_every_file_of_a_folder_is_accounted_for():
    photos(
        "f/a/1.jpg",
        "m/b/1.jpg",
        "f/a/2.jp2",
        "m/.thumbnails/1.jpg",
        "m/.thumbnails/db",
        "m/b/.2.jpg",
    )
    photos("loose.jpg", "Thumbs.db", "__MACOSX/f/._1.jpg", "f/.DS_Store")
    made = imported("folder", "photos")
    assert (made["read"], made["used"], sorted(made["left_out"].values())) == (
        10,
        2,
        [1, 1, 3, 3],
    )


def test_a_counter_under_any_title_does_not_stand_in_for_ids_in_another_spelling():
    photos(*(f"{n}/a.jpg" for n in range(1, 9)))
    command = ["folder", "photos", "--labels", "people.csv", "--protected", "sex"]
    put(
        Path("people.csv"),
        "serial,who,sex\n" + "".join(f"{n},{9 - n:03},{'fm'[n > 4]}\n" for n in range(1, 9)),
    )
    assert "may only count the rows" in refused(*command)
    put(
        Path("people.csv"),
        "serial,who,sex\n" + "".join(f"{n},{n:03},{'fm'[n > 4]}\n" for n in range(1, 9)),
    )
    assert imported(*command)["people"] == 8


def test_conditions_below_the_person():
    photos(*(f"{'fm'[n % 2]}/p{n}/{light}/1.jpg" for n in range(4) for light in ("day", "night")))
    command = ["folder", "photos", "--protected", "sex", "--legitimate", "light"]
    table = pd.read_csv(
        imported(*command, *advice(refused(*command), "--person-depth")[0])["annotations"]
    )
    assert table.iloc[1].tolist() == ["f/p0/night/1.jpg", "p0", "f", "night"]


def test_names_that_are_joined_across_conditions_are_pointed_out():
    photos(*(f"{sex}/{site}/{sex}{n}/1.jpg" for sex in "fm" for site in "xy" for n in range(2)))
    made = imported("folder", "photos", "--protected", "sex", "--legitimate", "site")
    assert made["warning_codes"] == ["namesakes-joined"]


def test_a_table_that_names_the_people_outranks_agedbs_names():
    photos(*(f"{n}_cam_20_f.jpg" for n in range(4)))
    put(
        Path("people.csv"),
        "file,SUBJECT_ID,sex\n" + "".join(f"{n}_cam_20_f,{n // 2},f\n" for n in range(4)),
    )
    assert (
        imported("folder", "photos", "--labels", "people.csv", "--protected", "sex")["people"] == 2
    )


def test_a_sample_with_two_people_is_refused():
    trials = [TRIALS[0] | {"p": 99, "l": 0}, *TRIALS[1:]]
    write("{t},{u},{s},{p},{q}", "img1,img2,score,person1,person2", trials=trials)
    assert "another person than elsewhere" in refused("trials", "list.txt")


def test_a_coarser_reading_that_fits_too_is_pointed_out():
    trials = [t | {"x": t["p"] % 2, "y": t["q"] % 2} for t in TRIALS if t["l"]]
    trials += [
        t | {"q": t["p"] + 1, "x": t["x"], "y": 1 - t["x"], "l": 0} for t in trials if t["p"] < 14
    ]
    made = imported("pairs", write("g{x}_s{p}_{i}.jpg g{y}_s{q}_{j}.jpg {l}", trials=trials))
    assert made["people"] == 12 and made["warning_codes"][0] == "person-could-be-coarser"


def test_a_name_under_other_folders_is_two_people_in_a_list_too():
    trials = [t | {"p": t["p"] // 2, "q": t["q"] // 2} for t in TRIALS]
    made = imported("pairs", write("site{g}/{p}/{i}.jpg site{g}/{q}/{j}.jpg {l}", trials=trials))
    assert made["people"] == 12 and made["warning_codes"][0] == "namesakes-parted"


def test_a_table_of_samples_in_other_words_and_odd_titles():
    put(
        Path("who.tsv"),
        "utt\tspk\n" + "".join(f"{7 * p + n}\tLee, {p}\n" for p in PEOPLE for n in (1, 2, 3)),
    )
    put(Path("people.csv"), "#,2020\n" + "".join(f'"Lee, {p}",{"fm"[p % 2]}\n' for p in PEOPLE))
    options = [
        "--samples",
        "who.tsv",
        "--subjects",
        "people.csv",
        "--key",
        "#",
        "--protected",
        "2020",
    ]
    assert agrees(imported("trials", write("{t} {u} {s}"), *options))


def images_table(trials, columns):
    rows = {(t[x], t[p]) for t in trials for x, p in (("x", "p"), ("y", "q"))}
    lines = [
        f"{image},{person % 2}" + f",P{person}" * ("SUBJ" in columns) for image, person in rows
    ]
    return [columns, *sorted(lines)]


def test_a_table_of_images_shows_no_people_that_it_does_not_name():
    """The folders are sessions, and each holds one person or one group."""
    trials = [
        t | {"x": f"s{t['p'] % 4}/{t['t']}.jpg", "y": f"s{t['q'] % 4}/{t['u']}.jpg"} for t in SHARP
    ]
    command = ["trials", write("{x},{y},{s}", "a,b,score", trials=trials)]
    command += ["--subjects", table := Path("images.csv"), "--protected", "sex"]
    put(table, "\n".join(images_table(trials, "file,sex")))
    assert "nothing shows who" in refused(*command)
    put(table, "\n".join(images_table(trials, "file,sex,SUBJECT_ID")[:-1]))
    assert "has no row for" in refused(*command)
    put(table, "\n".join(images_table(trials, "file,sex,SUBJECT_ID")))
    assert imported(*command)["people"] == 12


@pytest.mark.parametrize(
    ("within", "across", "is_taken"), [(6.5, 0, True), (5.2, 0, False), (6.5, 5, False)]
)
def test_folders_must_stand_well_clear_of_the_likest_two(within, across, is_taken):
    """The non-mated scores rise evenly from -1, so that the unit is 0.5, from -0.375."""
    steps = np.linspace(-1, 1.5, 66).clip(max=1)
    rows = [f"{p}/1 {q}/2 {s}" for (p, q), s in zip(combinations(PEOPLE, 2), steps, strict=True)]
    rows += [f"{p}/1 {p}/2 {within / 2 - 0.375}" for p in PEOPLE]
    rows += [f"3/1 other/1 {across / 2 - 0.375}"]
    command = ["trials", put(Path("list.txt"), "\n".join(["a b score", *rows]))]
    assert imported(*command)["people"] == 13 if is_taken else "nothing shows" in refused(*command)
