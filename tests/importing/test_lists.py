"""One simulated benchmark, written in each of the field's layouts; and the real files."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairverify
from support import literal_scores, put, run_cli, run_json

RACES = ("African", "Asian")
IMAGES = [
    (race, f"{race[:2]}_{person}x", n) for race in RACES for person in range(4) for n in (1, 2, 3)
]


def trials():
    rng = np.random.default_rng(0)
    for (race, p, i), (other, q, j) in combinations(IMAGES, 2):
        if race == other:
            yield {
                "r": race,
                "p": p,
                "i": i,
                "q": q,
                "j": j,
                "l": int(p == q),
                "s": round(rng.normal(p == q), 4),
            }


TRIALS = [
    t | {"d": -t["s"], "w": "target" if t["l"] else "nontarget", "y": "Yes" if t["l"] else "No"}
    for t in trials()
]
EXPECTED = literal_scores([(bool(t["l"]), t["s"], t["r"], 0) for t in TRIALS])
PEOPLE = "person,race\n" + "".join(f"{p},{race}\n" for race, p, n in IMAGES if n == 1)
TABLE = ["--subjects", "people.csv", "--protected", "race"]
LAYOUTS = {
    "bfw": (
        ",fold,p1,p2,label,id1,id2,att1,att2,g1,g2,senet50\n",
        "7,{i},{r}/{p}/{i}.jpg,{r}/{q}/{j}.jpg,{l},{p},{q},{r},{r},F,F,{s}",
        [],
    ),
    "rfw": (
        "Class_ID_s1,img_id_s1,Class_ID_s2,img_id_s2,issame,cos_dist\n",
        "{r}/{p},{i},{r}/{q},{j},{y},{d}",
        [],
    ),
    "bob": (
        "probe_template_id,probe_subject_id,probe_race,bio_ref_template_id,bio_ref_subject_id,bio_ref_race,score\n",
        "{i},{p},{r},{j},{q},{r},{s}",
        ["--protected", "race"],
    ),
    "bob 4": ("", "{p} {q} {q}/{j} {s}", [*TABLE, "--format", "bob"]),
    "bob 5": ("", "{p} m{i} {q} s{j} {s}", [*TABLE, "--format", "bob"]),
    "kaldi": ("", "{p}_{i} {q}_{j} {s}", [*TABLE, "--format", "kaldi"]),
    "kaldi with labels": ("", "{p}-{i} {q}-{j} {s} {w}", [*TABLE, "--format", "kaldi"]),
    "speechbrain": ("", "{p}/v/{i} {q}/v/{j} {l} {s}", [*TABLE, "--format", "speechbrain"]),
    "voxceleb": ("", "{l} {p}/v/{i}.wav {q}/v/{j}.wav {s}", [*TABLE, "--format", "voxceleb"]),
    "deepface": (
        "file_x,file_y,decision,VGG_cosine\n",
        "d/{p}/{i}.jpg,d/{q}/{j}.jpg,{y},{d}",
        TABLE,
    ),
    "windows paths": (
        "a;b;x\n",
        "C:\\f\\{p}\\{i};C:\\f\\{q}\\{j};{d}",
        [*TABLE, "--columns", "a,b,x", "--distances"],
    ),
    "positions": (
        "",
        "{s}\t{p}\t{i}\t{q}\t{j}\t{r}",
        ["--columns", "2+3,4+5,1", "--people", "2,4", "--protected", "6"],
    ),
    "positions under a header": (
        "one,two,value\n",
        "{r}/{p}/{i},{r}/{q}/{j},{s}",
        ["--columns", "1,2,3", "--person-depth", 2, "--protected", "folder"],
    ),
}


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(tmp_path / "people.csv", PEOPLE)


def write(name, row, header="", rows=TRIALS):
    return put(Path(name), header + "".join(row.format(**trial) + "\n" for trial in rows))


def scores_of(made):
    return pytest.approx(fairverify.score(made["predictions"], made["reference"]).scores, abs=1e-12)


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(name):
    header, row, options = LAYOUTS[name]
    made = run_json("import", "trials", write("list", row, header), *options, "--out", "o")
    assert (scores_of(made), made["people"], len(made["systems"])) == (EXPECTED, 8, 1)


def test_labels_and_people_in_other_files():
    write("scores", "{p}{i} {q}{j} {s}")
    write("trials", "{q}{j} {p}{i} {w}", rows=TRIALS[::-1])
    write("utt2spk", "{p}{n} {p}", rows=[{"p": p, "n": n} for _, p, n in IMAGES])
    command = ["import", "trials", "scores", *TABLE, "--format", "kaldi"]
    assert "nothing shows who" in run_cli(*command, "--out", "o", status=2).stderr
    assert (
        scores_of(run_json(*command, "--labels", "trials", "--samples", "utt2spk", "--out", "o"))
        == EXPECTED
    )
    write("trials", "{p}{i} {q}{j} {w}", rows=TRIALS[1:])
    assert "line 1 " in run_cli(*command, "--labels", "trials", "--out", "p", status=2).stderr


def test_several_files_and_several_scores():
    for race in RACES:
        write(
            f"lists/{race}.csv",
            "{p}/{i},{q}/{j},{l},{s},{d}",
            "a,b,same,up/1,down\n",
            [t for t in TRIALS if t["r"] == race],
        )
    options = ["--columns", "a,b,up/1,same", "--score", "down", "--protected", "file"]
    made = run_json("import", "trials", "lists", *options, "--similarities", "--out", "o")
    assert scores_of(made) == EXPECTED
    assert "'down' is lower for the same person" in made["warnings"][0]
    run_cli("import", "trials", "lists", "lists/Asian.csv", *options, "--out", "p", status=2)


def test_scores_in_an_array():
    np.save("ijbc.npy", [t["s"] for t in TRIALS])
    command = [
        "import",
        "trials",
        write("list", "{p}/{i} {q}/{j} {l}"),
        *TABLE,
        "--scores",
        "ijbc.npy",
    ]
    assert scores_of(run_json(*command, "--out", "o")) == EXPECTED
    np.save("ijbc.npy", [0.5, 0.1])
    assert "2 scores, for 132 pairs" in run_cli(*command, "--out", "p", status=2).stderr


def test_people_with_no_row_are_unknown(tmp_path):
    put(
        tmp_path / "people.csv",
        PEOPLE.replace("Af_0x,African\n", "").replace("As_0x,Asian", "As_0x,not stated"),
    )
    made = run_json(
        "import",
        "trials",
        write("list", "{p}/{i} {q}/{j} {l} {s}", "a b label score\n"),
        *TABLE,
        "--out",
        "o",
    )
    said = " ".join(made["warnings"])
    assert (
        "no row for 1 person" in said
        and "people.csv: race has the value 'not stated' (first on line 5)" in said
    )
    assert "No negative pairs within 'race=not stated'" in said and ".part" not in said
    assert "one_sided_group" in [
        row["kind"]
        for row in json.loads(run_cli("check", "o/reference", "--json", status=1).stdout)[
            "oddities"
        ]
    ]


def test_lfw_and_rfw_lists_with_absent_photos(tmp_path):
    def line(t):
        return "{p}\t{i}\t{j}" if t["l"] else "{p}\t{i}\t{q}\t{j}"

    for race in RACES:
        same, other = (
            [t for t in TRIALS if t["r"] == race and t["l"] == side][:12] for side in (1, 0)
        )
        text = "".join(line(t).format(**t) + "\r\n" for t in 2 * (same + other))
        put(tmp_path / f"txts/{race}/{race}_pairs.txt", text)
    for race, person, n in IMAGES[1:]:
        put(tmp_path / f"test/data/{race}/{person}/{person}_{n:04}.jpg", "")
    made = run_json("import", "pairs", "txts", "--images", "test", "--out", "o")
    assert (made["layout"], made["folds"], made["absent_pairs"]) == (
        "RFW",
        2,
        {"positive": 4, "negative": 18},
    )
    assert pd.read_csv("o/reference/pairs.csv").iloc[0].tolist() == [
        "data/African/Af_0x/Af_0x_0002",
        "data/African/Af_0x/Af_0x_0003",
        1,
    ]
    assert "4 positive and 18 negative pairs, of 96" in made["warnings"][0]


def test_scores_with_no_people_get_no_test():
    for kind, side in (("genuine", 1), ("impostor", 0)):
        write(f"{kind}.txt", "{s}", rows=[t for t in TRIALS if t["l"] == side])
    made = run_json("import", "trials", "genuine.txt", "impostor.txt", "--out", "o")
    command = ["score", made["predictions"], "--reference", made["reference"]]
    assert "lacks the people" in run_cli(*command, "--intervals", status=2).stderr
    scored = run_json(*command)
    assert (scored["accuracy"], scored["bias_negative"]) == (EXPECTED["accuracy"], None)
    assert "intervals" not in scored and scored["rates"]["groups"][0]["fmr"]["interval"] is None
    assert "nothing about bias" in " ".join(scored["warnings"])
    run_cli(*command, "--require", "bias_negative<1", status=1)
    run_cli(*command, "--report", "r.html", status=2)
    with pytest.warns(fairverify.FairverifyWarning):
        assert fairverify.score(made["predictions"], made["reference"]).to_dict() == scored


@pytest.mark.parametrize("rounded", ["1.70009E+11", "1,70009E+11", "1.23457e+06", "2E+11"])
def test_ids_that_have_lost_digits(rounded, tmp_path):
    put(tmp_path / "people.csv", PEOPLE.replace("Af_1x", f'"{rounded}"'))
    command = [
        "import",
        "trials",
        write("list", "{p}/{i} {q}/{j} {l} {s}", "a b label score\n"),
        *TABLE,
        "--out",
        "o",
    ]
    assert (
        "person has ids that have lost digits on 1 row: line 3"
        in run_cli(*command, status=2).stderr
    )
    put(tmp_path / "people.csv", PEOPLE + "1e+06,Asian\n12e34,Asian\n")  # R's million, and a hash
    run_cli(*command)


def test_the_real_rfw_files(shared):
    made = run_json("import", "trials", shared / "data/rfw/pairs", "--out", "pairs")
    published = {
        "bupt": [0.9744621528, 0.0216489861, 0.0399765278],
        "vgg": [0.9443018437, 0.0371291528, 0.0711260278],
    }
    for name, values in published.items():
        scores = fairverify.score(made["systems"][f"{name}_cos_dist"], made["reference"]).scores
        assert list(scores.values()) == pytest.approx(values, abs=1e-10)
    made = run_json("import", "trials", shared / "data/rfw/published", "--out", "published")
    scored = run_json(
        "score", made["predictions"], "--reference", made["reference"], "--fmr", 0.048834
    )
    rates, row = (
        scored["rates"],
        pd.read_csv(shared / "data/rfw/published/accuracies_and_fairness.csv").iloc[0],
    )
    ours = [
        *(100 * g["accuracy"] for g in rates["groups"]),
        100 * rates["std"],
        rates["ser"],
        rates["inequity_rate"],
        rates["garbe"],
    ]
    assert ours == pytest.approx(
        row[["African", "Asian", "Caucasian", "Indian", "STD", "SER", "IR", "GARBE"]].tolist()
    )
    assert (scored["folds"]["folds"], rates["p_value"]) == (10, {"fmr": None, "fnmr": None})


def test_the_real_lfw_list(shared):
    options = ["--subjects", shared / "data/lfw/people.csv", "--protected", "gender", "--out", "o"]
    made = run_json("import", "pairs", shared / "data/lfw/pairs.txt", *options)
    assert (made["pairs"], made["folds"], made["images"]) == (6000, 10, 7701)
