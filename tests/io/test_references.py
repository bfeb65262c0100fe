import json
import zipfile

import pandas as pd
import pytest

import fairverify
from fairverify.demo.generate import write_demo
from support import DEV, ROOT, SAMPLE, WORKED, edit, put


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("images.csv", "ann2,ann", "ann1,ann", "TEMPLATE_ID is repeated on 2 rows: line 2"),
        ("images.csv", "ann2,ann", "ann2,", "SUBJECT_ID is blank on 1 row: line 3"),
        ("images.csv", "GLASSES", "SPECS", "no column GLASSES"),
        ("images.csv", "ann2,ann,F", "ann2,ann,f", "another spelling of 'F' on 1 row: line 3"),
        ("images.csv", "ann2,ann,F,0", 'ann2,ann,F,"0', "quote on line 3"),
        ("images.csv", ",M,", ",F,", "1 protected group"),
        ("pairs.csv", "ann1,ann2", "ann1,zoe", "not in images.csv on 1 row: line 2 ('zoe')"),
        ("pairs.csv", "TEMPLATE_ID1,TEMPLATE_ID2", "ann1,zoe", "starts with 'ann1,zoe'"),
        ("protocol.json", "legitimate", "legitimat", "Did you mean 'legitimate'"),
        ("protocol.json", "{", '{"min_cell": 5,', "No stratum has 5 positive pairs"),
        ("protocol.json", "{", '{"min_cell": true,', "whole number"),
        ("protocol.json", "{", '{"format": 2,', "format 2"),
        ("protocol.json", "{", '{"protected": [],', "occurs twice"),
        ("protocol.json", "{", "{,", "line 1 is not valid JSON"),
        ("protocol.json", "GLASSES", "GENDER", "used twice"),
    ],
)
def test_faulty_references(file, old, new, message, worked, cli):
    edit(worked / "reference" / file, old, new)
    result = cli("score", worked / "predictions.csv", "--reference", worked / "reference", status=2)
    assert message in result.stderr


def test_the_signature_follows_content_not_form(worked):
    folder = worked / "reference"
    before = fairverify.Reference.load(folder).signature
    # Stored baselines and verification records hold signatures, so this one must never change.
    assert before.endswith("|ties:half|background:all|strata:complete|min_cell:1|ref:b0b9fcab7c6f")
    images = pd.read_csv(folder / "images.csv")
    put(
        folder / "images.csv",
        images.astype({"GLASSES": float}).iloc[::-1, ::-1].to_csv(sep=";").encode("utf-16"),
    )
    put(
        folder / "pairs.csv",
        pd.read_csv(folder / "pairs.csv").iloc[::-1, ::-1].to_csv(header=False, index=False),
    )
    result = fairverify.score(worked / "predictions.csv", folder)
    assert (result.signature, result.scores) == (before, WORKED)
    for column, value in (("SUBJECT_ID", "bea"), ("GLASSES", 1)):
        changed = images.copy()
        changed.loc[1, column] = value
        put(folder / "images.csv", changed.to_csv())
        assert fairverify.Reference.load(folder).signature != before


def test_standing_against_the_baseline(worked, cli):
    command = ["score", worked / "predictions.csv", "--reference", worked / "reference"]
    scores = json.loads(cli(*command, "--json").stdout)
    put(
        worked / "reference/baseline.json",
        json.dumps(scores | {"accuracy": 0.8, "bias_positive": 0.1}),
    )
    standing = json.loads(cli(*command, "--json").stdout)["baseline"]
    assert standing["beaten"] == {"accuracy": True, "bias_positive": False, "bias_negative": False}
    assert "not better" in cli(*command).stdout
    edit(worked / "reference/baseline.json", "ref:", "ref:0")
    assert "stale-baseline" in json.loads(cli(*command, "--json").stdout)["warning_codes"]


def test_na_is_a_value_with_a_warning(worked):
    edit(worked / "reference/images.csv", ",M,", ",NA,")
    with pytest.warns(fairverify.FairverifyWarning, match="'NA'"):
        assert fairverify.score(worked / "predictions.csv", worked / "reference").scores == WORKED


def test_the_committed_demo_is_what_the_generator_makes(tmp_path):
    write_demo(tmp_path)
    made = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(made) == 11
    for path in made:
        kept = ROOT / path.relative_to(tmp_path)
        if path.suffix == ".zip":
            assert zipfile.ZipFile(path).read("predictions.csv") == zipfile.ZipFile(kept).read(
                "predictions.csv"
            )
        else:
            assert path.read_bytes() == kept.read_bytes(), path
    files = [*DEV.parent.rglob("*"), *SAMPLE.parent.rglob("*")]
    assert sum(path.stat().st_size for path in files) < 3_000_000


@pytest.mark.parametrize("new", ["\uff41nn", "ANN", "ann."])
def test_a_person_spelled_twice_gets_a_warning(new, worked):
    edit(worked / "reference/images.csv", "ann2,ann", f"ann2,{new}")
    assert "count as two values" in fairverify.Reference.load(worked / "reference").warnings[0]


def test_a_stray_word_among_codes_gets_a_warning(worked):
    edit(worked / "reference/images.csv", "dan2,dan,M,0", "dan2,dan,M,#DIV/0!")
    assert (
        "'#DIV/0!' (first on line 12)"
        in fairverify.Reference.load(worked / "reference").warnings[0]
    )
