"""Scores, speakers and people as other tools write them; and options that have no use."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from known_pairs import (
    PEOPLE,
    SAMPLES,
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

from support import put

ROWS = [
    t | {"c": int(t["s"] > 1.5), "k": number, "comma": str(t["s"]).replace(".", ",")}
    for number, t in enumerate(TRIALS)
]


def scores_in(made):
    return sorted(pd.read_csv(made["predictions"]).SCORE)


def right_scores(key="s"):
    return sorted(t[key] for t in TRIALS)


@pytest.mark.parametrize(
    ("row", "header", "column", "key"),
    [
        ("{s},{c}", "", "1", "s"),
        ("{n},{c}", "", "1", "n"),
        ("{k},{n}", "", "2", "n"),
        ("{k},{s}", ",0", "2", "s"),
        ("{comma};{c}", "", "1", "s"),
        ("{a} {b} {s}", "", "3", "s"),
        ("{n},{t}", "arcface,ms", "arcface", "n"),
    ],
)
def test_a_column_of_scores_is_asked_for_and_then_read(row, header, column, key):
    command = ["trials", write("{a};{b}"), *TABLE, "--scores", write(row, header, "r.txt", ROWS)]
    assert ["--score", column] in advice(refused(*command), "--score")
    made = imported(*command, "--score", column)
    assert scores_in(made) == right_scores(key) and agrees(made, key=key)


@pytest.mark.parametrize(
    ("row", "header", "column", "key"),
    [
        ("{s}", "", 1, "s"),
        ("{s}", "arcface", "arcface", "s"),
        ("{comma}", "", 1, "s"),
        ("{comma};{comma}", "", 2, "s"),
        ("{c},{n}", "", 2, "n"),
    ],
)
def test_the_column_that_is_named_is_the_one_that_is_read(row, header, column, key):
    command = ["trials", write("{a};{b}"), *TABLE, "--scores", write(row, header, "r.txt", ROWS)]
    assert scores_in(imported(*command, "--score", column)) == right_scores(key)


def test_beside_scores_alone_another_column_is_the_lists():
    command = ["trials", write("{a},{b},{n}", "a,b,ours"), *TABLE, "--score", "ours"]
    made = imported(*command, "--scores", write("{s}", "", "theirs.txt"))
    assert list(made["systems"]) == ["ours", "theirs"]


def test_real_scores_need_only_their_column(shared):
    stored = np.load(shared / "data/embeddings/mobilefacenet_casia.npz")
    photos = pd.DataFrame({"id": [name.partition("/")[2] for name in stored["ids"]]})
    photos["person"] = photos.id.str.partition("/")[0]
    photos = photos.groupby("person").filter(lambda rows: len(rows) > 3)
    photos = photos.groupby("person").head(4).head(80)
    vectors = stored["embeddings"][photos.index].astype(float)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    trials = [
        {"a": a, "b": b, "s": vectors[a] @ vectors[b], "l": a // 4 == b // 4, "g": a // 40}
        | {"p": a // 4, "q": b // 4, "x": a // 2, "y": b // 2}
        for a, b in zip(*np.triu_indices(len(photos), 1), strict=True)
    ]
    command = ["trials", "list.txt", "--scores", write("{s},1", "", "r.txt", trials), "--score", 1]
    write("{p}/{a}.jpg;{q}/{b}.jpg", trials=trials)
    assert scored(imported(*command))["accuracy"] == pytest.approx(literal(trials)["accuracy"])
    write("{x}/{a}.jpg;{y}/{b}.jpg", trials=trials)
    assert "nothing shows who" in refused(*command)


def pyeer_files(row):
    return [
        write(row, "", name, [t for t in ROWS if t["l"] == label])
        for name, label in (("genuine.txt", 1), ("impostor.txt", 0))
    ]


@pytest.mark.parametrize(
    "row",
    [
        "{a} {b} {s}",
        "{t} {s}",
        "{p} {i} {q} {j} {s}",
        "{p},{i} {q},{j} {s}",
        "Lee,A{p} Lee,B{q} {s}",
        "{a} {b} {comma}",
        "{a},{b},{s}",
        "{a}, {b}, {s}",
    ],
)
def test_pyeers_score_is_the_last_word(row):
    made = imported("trials", *pyeer_files(row))
    assert scores_in(made) == right_scores() and scored(made)["accuracy"] == literal()["accuracy"]


def test_pyeers_ids_can_be_used():
    command = ["trials", *pyeer_files("{t} {u} {s}"), *SAMPLES]
    assert "give --columns" in refused(*command)
    assert agrees(imported(*command, "--columns", "1,2,3"))


NAMES = ["Ann", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal", "Ida", "Jo", "Kim", "Lu"]


@pytest.mark.parametrize("key", [False, True])
@pytest.mark.parametrize(
    "row", ["{name} {sex}", "{name},{name}son,{sex}", "{name};{name}son;{name}ton;{sex}"]
)
def test_a_table_of_people_with_no_header_keeps_its_first_row(row, key):
    name_of = dict(zip(PEOPLE, NAMES, strict=True))
    people = [{"name": name, "sex": "fm"[person % 2]} for person, name in name_of.items()]
    trials = [t | {"x": name_of[t["p"]], "y": name_of[t["q"]]} for t in TRIALS]
    options = ["--subjects", write(row, "", "bare.csv", people), "--protected", row.count("{")]
    write("{x}/{i} {y}/{j} {s}", trials=trials)
    made = imported("trials", "list.txt", "--columns", "1,2,3", *options, *["--key", 1] * key)
    assert agrees(made) and list(made["people_by_group"].values()) == [6, 6]


def kaldi(speaker, utterance, ids):
    """Speaker 3 is enrolled, and has no utterance."""
    trials = [t for t in TRIALS if t["q"] != 3]
    write(ids + " {s}", "", "scores", trials), write(ids + " {w}", "", "trials", trials)
    spoken = [{"p": p, "q": p, "j": j, "u": 7 * p + j} for p in PEOPLE[1:] for j in (1, 2, 3)]
    write(f"{utterance} {speaker}", "", "utt2spk", spoken)
    write(speaker + " {g}", "", "spk2gender", [{"p": p, "g": "fm"[p % 2]} for p in PEOPLE])
    return trials


SCORES = ("trials", "scores", "--format", "kaldi")
GENDERS = ("--subjects", "spk2gender", "--protected", 2)


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    ("speaker", "utterance"),
    [("S{p}", "S{q}-{j}"), ("S{p}", "BAC{u}W"), ("{p}", "{q}/{j}.wav"), ("{p}", "{u}")],
)
def test_one_side_of_kaldis_trials_names_speakers(speaker, utterance, is_first):
    ids = f"{speaker} {utterance}" if is_first else f"{utterance} {speaker}"
    trials = kaldi(speaker, utterance, ids)
    beside = ("trials", "trials", "--scores", "scores", "--score", 3)
    for command in (SCORES, (*SCORES, "--labels", "trials"), beside):
        made = imported(*command, "--samples", "utt2spk", *GENDERS)
        assert agrees(made, trials) and made["people"] == 12


def test_speakers_with_no_table_of_utterances():
    trials = kaldi("S{p}", "BAC{u}W", "S{p} BAC{u}W")
    command = [*SCORES, "--labels", "trials"]
    assert scored(imported(*command))["accuracy"] == literal(trials)["accuracy"]
    assert "spk2gender has no row for" in refused(*command, *GENDERS)


@pytest.mark.parametrize(
    ("speaker", "more"), [("S{p}", "S4 S5\n"), ("model{p}", "")], ids=["an utterance", "nobody"]
)
def test_a_side_that_is_not_clearly_of_speakers_is_refused(speaker, more):
    kaldi("S{p}", "BAC{u}W", speaker + " BAC{u}W")
    put(table := Path("utt2spk"), table.read_text() + more)
    assert "utt2spk has no row for" in refused(*SCORES, "--samples", "utt2spk")


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        ("trials", ["--key", "person"], "--key, as it is about --subjects"),
        ("pairs", ["--per", "person"], "--per, as it is about --subjects"),
        ("pairs", ["--failed", "drop"], "--failed, as `import pairs` reads no scores"),
        ("pairs", ["--samples", "samples.txt", "--people", "x,y"], "--people, as --samples"),
        ("pairs", ["--samples", "samples.txt", "--person-depth", 1], "-depth, as --samples"),
        ("trials", ["--people", "x,y", "--person-depth", 1], "--people, as --person-depth"),
        ("trials", ["--person-depth", 3], "--person-depth, as no id of list.txt has 3 parts"),
    ],
)
def test_an_option_with_no_use_is_refused(command, options, cause):
    write("{a},{b},{l},{s},{p},{q}", "a,b,label,score,x,y")
    assert cause in refused(command, "list.txt", *options)


@pytest.mark.parametrize(
    "option",
    [
        ["--labels", "samples.txt"],
        ["--samples", "samples.txt"],
        ["--templates", "samples.txt"],
        ["--person-depth", 1],
        ["--images", "."],
        TABLE,
    ],
)
def test_options_about_samples_need_ids(option):
    for lists in (pyeer_files("{s}"), [write("{l},{s}", "label,score")]):
        error = refused("trials", *lists, *option)
        assert f"Leave out {option[0]}," in error and "reads no ids" in error


def test_scores_alone_have_no_column_to_name():
    assert "Leave out --score" in refused("trials", *pyeer_files("{s}"), "--score", "arcface")


def test_columns_of_people_need_no_ids():
    write("{p},{q},{l},{s}", "x,y,label,score")
    assert agrees(imported("trials", "list.txt", "--people", "x,y", *TABLE))
