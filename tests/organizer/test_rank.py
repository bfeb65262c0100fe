import json
import random

import numpy as np
import pandas as pd
import pytest

import fairverify
from fairverify_organizer.leaderboard.standings import order
from support import DEV, MARKUP, ROOT, SAMPLE, put, run_cli, run_json, zipped

HEADER = "team,accuracy,bias_positive,bias_negative,submitted_at\n"


@pytest.fixture
def rank(tmp_path):
    bar = put(
        tmp_path / "bar.json", '{"accuracy": 0.8, "bias_positive": 0.05, "bias_negative": 0.05}'
    )

    def run(content, *options, name="board.csv", **more):
        return run_json("rank", put(tmp_path / name, content), "--baseline", bar, *options, **more)

    return run


@pytest.mark.parametrize("ties", ["dense", "average"])
def test_order_against_counting(ties):
    rng = random.Random(0)
    for _ in range(50):
        table = [[rng.randint(1, 4) / 10 for _ in range(3)] for _ in range(rng.randint(1, 9))]
        totals = [0] * len(table)
        for column, sign in enumerate((-1, 1, 1)):
            values = [sign * row[column] for row in table]
            for team, value in enumerate(values):
                better = [other for other in values if other < value]
                totals[team] += (
                    len(set(better)) + 1
                    if ties == "dense"
                    else len(better) + (values.count(value) + 1) / 2
                )
        ranks, positions = order(np.array(table), ties)
        assert ranks.sum(axis=1).tolist() == totals
        assert positions.tolist() == [
            1 + sum(other < total for other in totals) for total in totals
        ]


def test_the_rules(rank):
    rows = (
        "a,0.99,0.01,0.01,2027-01-01T23:00:00-05:00\na,0.95,0.04,0.04,2027-01-02 "
        "03:00\na,,,,2027-01-03\n"
        "b,0.99,0.02,0.06,\nc,0.9,0.03,0.02,\nlevel,0.8,0,0,\nfailed,nan,0,0,\n"
    )
    teams = rank(HEADER + rows)["teams"]
    assert [(t["team"], t["position"], t["average_rank"]) for t in teams] == [
        ("a", 1, 1),
        ("b", 2, 2),
        ("c", 3, 7 / 3),
        ("level", None, None),
        ("failed", None, None),
    ]
    assert teams[1]["reasons"] == [
        "bias_negative is not below the baseline's",
        "no verification",
        "no fact sheet",
    ]
    assert teams[3]["reasons"] == ["accuracy is not above the baseline's"]
    assert [t["average_rank"] for t in rank(HEADER + rows, "--ties", "average")["teams"][:3]] == [
        3.5 / 3,
        6.5 / 3,
        8 / 3,
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,95,0,0,\n", "line 2: accuracy is '95'"),
        ("a,.9,0,0,01/02/2027\na,.9,0,0,02/01/2027\n", "unclear"),
    ],
)
def test_unclear_rows(row, message, rank):
    assert message in rank(HEADER + row, status=2)["error"]


TITLES = [
    f"Test accuracy(4)-{title}"
    for title in ("Accuracy (AUC-ROC)", "Bias (positive pairs)", "Bias (negative pairs)")
]
CODABENCH = (
    f"Username,fact_sheet_answers,{','.join(TITLES)}\na-b-12,,0.9,0.01,0.02\na-b-9,,0.99,0,0\n"
)
EXPORTS = {
    "results.csv": CODABENCH,
    "answers.csv": f"Username,fact_sheet_answers,fact_sheet_answers,{','.join(TITLES)}\n"
    f"a-b-12,{'x' * 900},x,0.9,0.01,0.02\n",
    "results.json": json.dumps(
        {
            "Results - Test(2)": {
                "a-b-12": dict(zip(TITLES, ("0.9", "0.01", "0.02"), strict=True))
            },
            "Results - Dev(1)": {},
        }
    ),
    "results.zip": zipped({"Results - Test(2).csv": CODABENCH, "Results - Dev(1).csv": ""}),
    "codalab.csv": "submission_pk,User,b'Accuracy (AUC-ROC)',b'Bias (positive pairs)',b'Bias "
    "(negative pairs)'\n5,a-b,0.9000 (1),0.0100 (1),0.0200 (1),\n",
    "complete.csv": "Results\n\nUser,Accuracy (AUC-ROC),Bias (positive pairs),Bias (negative "
    "pairs),Description,Date\n\"\"\nb'a-b',b'0.9 (2)',b'0.01 (2)',b'0.02 (2)',b'',b'2027-01-02 "
    "10:00:00+00:00'\nb'a-b',b'0.99 (1)',b'0 (1)',b'0 (1)',b'',b'2027-01-01 10:00:00+00:00'\n",
}


@pytest.mark.parametrize("name", EXPORTS)
def test_exports(name, rank):
    phase = [] if name.endswith(".csv") else ["--phase", "test"]
    (row,) = rank(EXPORTS[name], *phase, name=name)["teams"]
    assert [row[key] for key in ("team", "accuracy", "bias_positive", "bias_negative")] == [
        "a-b",
        0.9,
        0.01,
        0.02,
    ]
    assert ("no fact sheet" in row["reasons"]) == (name != "answers.csv")


def test_a_folder_of_submissions(tmp_path, monkeypatch):
    frame, rng, teams = pd.read_csv(SAMPLE), np.random.default_rng(0), tmp_path / "teams"
    design = fairverify.Reference.load(DEV).design
    mended = (
        frame.SCORE
        + 0.55 * (design.group == 3) * np.where(design.positive, 1, -1)
        + 0.3 * design.positive
    )
    files = {
        "fair/9.zip": frame.SCORE,
        "fair/10.zip": mended,
        "twin.zip": mended + rng.normal(0, 0.05, len(frame)),
        "7_biased_PhaseId2_x.zip": frame.SCORE,
        "constant - 1 submission.zip": 1,
        "random.zip": rng.random(len(frame)),
    }
    for name, scores in files.items():
        put(teams / name, zipped({"predictions.csv": frame.assign(SCORE=scores).to_csv()}))
    put(teams / "fair/11.zip", "broken")
    put(teams / "broken.zip", "broken")
    loads, load = [], fairverify.Reference.read
    monkeypatch.setattr(
        fairverify.Reference, "read", lambda folder: loads.append(folder) or load(folder)
    )
    rows = {row["team"]: row for row in run_json("rank", teams, "--reference", DEV)["teams"]}
    assert len(loads) == 1
    assert rows["fair"]["submission"] == "fair/10.zip"
    assert [rows[team]["position"] for team in ("biased", "constant", "random", "broken")] == [
        3,
        None,
        None,
        None,
    ]
    assert rows["fair"]["chance_first"] + rows["twin"]["chance_first"] == pytest.approx(1, abs=0.02)
    assert rows["twin"]["rank_interval"] == [1, 2]


def test_names_stay_text(tmp_path, browse):
    for name in ("=1+1", MARKUP.replace("/", "")):
        put(tmp_path / "teams" / f"{name}.zip", SAMPLE.read_bytes())
    run_cli(
        "rank",
        tmp_path / "teams",
        "--reference",
        DEV,
        "--csv",
        tmp_path / "r.csv",
        "--report",
        tmp_path / "r.html",
    )
    assert "' =1+1" in set(pd.read_csv(tmp_path / "r.csv").team)
    page = browse(tmp_path / "r.html")
    assert MARKUP.replace("/", "") in page.inner_text("table")
    assert page.locator("img").count() == 1


def test_an_exports_phase_is_never_guessed(rank):
    only_dev = zipped({"Results - Development(1).csv": CODABENCH})
    assert "--phase" in rank(only_dev, name="results.zip", status=2)["error"]


@pytest.mark.parametrize(("answer", "counts"), [("", False), ("CNN", True)])
def test_a_blank_fact_sheet_is_none(answer, counts, rank):
    (row,) = rank(CODABENCH.replace("12,,", f"12,{ {'method': answer} },"))["teams"]
    assert ("no fact sheet" not in row["reasons"]) == counts


def test_downloads_in_a_subfolder_keep_their_teams(tmp_path):
    for name in ("1_ann_PhaseId2_a.zip", "2_bob_PhaseId2_a.zip"):
        put(tmp_path / "bulk_submissions" / name, SAMPLE.read_bytes())
    assert [row["team"] for row in run_json("rank", tmp_path, "--reference", DEV)["teams"]] == [
        "ann",
        "bob",
    ]


def test_unclear_folders_are_named(tmp_path):
    for name in ("ann.zip", "bob.zip", "template_test.csv"):
        put(tmp_path / "final" / name, SAMPLE.read_bytes())
    command = ["rank", tmp_path, "--reference", DEV]
    assert "would be one team" in run_json(*command, status=2)["error"]
    put(tmp_path / "other.zip", SAMPLE.read_bytes())
    put(tmp_path / "carol.txt", "")
    put(tmp_path / "template_matchers.zip", SAMPLE.read_bytes())
    put(tmp_path / "other (1).zip", SAMPLE.read_bytes())
    ranking = run_json(*command)
    assert "template_matchers" in [row["team"] for row in ranking["teams"]]
    for text in (
        "2 files are not a numbered series. final/bob.zip",
        "Passed over 'carol.txt'",
        "Passed over 'final/template_test.csv'",
        "'other', 'other (1)' count as different teams",
    ):
        assert text in " ".join(ranking["warnings"])


@pytest.mark.parametrize(
    ("names", "is_clear"),
    [
        (["v2_run9.zip", "v2_run10.zip"], True),
        (["2027-04-30.zip", "2027-05-01.zip"], True),
        (["9_a_PhaseId2_x7.zip", "10_a_PhaseId2_y.zip"], True),
        (["20270430_1200.zip", "20270501_0900.zip"], True),
        (["01052027.zip", "30042027.zip"], False),
        (["entry1.zip", "entry2_with_fact_sheet.zip"], False),
        (["entry.zip", "entry2.zip"], False),
        (["entry.zip", "entry (1).zip"], False),
        (["01-05-2027.zip", "30-04-2027.zip"], False),
        (["predictions.csv", "predictions.zip"], False),
    ],
)
def test_which_file_is_last(names, is_clear, tmp_path):
    for name in (*(f"a/{name}" for name in names), "b.zip"):
        put(tmp_path / name, SAMPLE.read_bytes())
    row = run_json("rank", tmp_path, "--reference", DEV)["teams"][0]
    assert (row["submission"], not row["notes"]) == (f"a/{names[-1]}", is_clear)


def test_fact_sheets_by_name(rank, tmp_path):
    for name in ("Ann.pdf", "bob_fact_sheet.pdf", "nobody.pdf"):
        put(tmp_path / "sheets" / name, "Our method")
    put(tmp_path / "sheets/cy.md", (ROOT / "starting_kit/fact_sheet.md").read_text())
    rows = "".join(f"{team},.9,0,0,\n" for team in ("ann", "bob", "cy"))
    ranking = rank(HEADER + rows, "--fact-sheets", tmp_path / "sheets")
    assert [r["team"] for r in ranking["teams"] if "no fact sheet" in r["reasons"]] == ["cy"]
    assert "cy.md is not filled" in str(ranking["warnings"]) and "nobody.pdf" in str(
        ranking["warnings"]
    )


def test_unclear_tables_are_named(rank):
    header = HEADER.replace("submitted_at", "fact_sheet")
    ranking = rank(header + "a,.9,0,0,0.0\na,.95,0,0,\n")
    assert "no fact sheet" in ranking["teams"][0]["reasons"]
    assert ranking["warning_codes"][0] == "last-unclear"
    assert "yes or no" in rank(header + "a,.9,0,0,missing\n", status=2)["error"]
    assert len(rank(CODABENCH.replace("-12,", "-12_gpu,"))["teams"]) == 1


def test_a_no_break_space_makes_no_new_team(rank):
    assert len(rank(HEADER + "a b,.9,0,0,\na\u00a0b,.9,0,0,\n")["teams"]) == 1


def test_an_export_in_a_zip_is_read_as_it_is_alone(rank, tmp_path):
    name, board = "Results - Test(2).csv", CODABENCH + "a-b-13,,,,\n"
    alone = rank(board, name=name)
    inside = rank(zipped({name: board}), "--phase", "test", name="results.zip")
    assert inside["warning_codes"] == ["row-lacks-score"]
    assert str(inside).replace("results.zip/", "") == str(alone)


def test_every_form_has_the_same_standings(tmp_path):
    """One team alone shows no range."""
    for teams in ("a", "ab"):
        source, out = tmp_path / teams, tmp_path / f"out-{teams}"
        for team in teams:
            put(source / f"{team}.zip", SAMPLE.read_bytes())
        outputs = ["--report", out / "page.html", "--paper", out / "paper"]
        text = run_cli("rank", source, "--reference", DEV, *outputs).stdout
        for form in (text, *((out / n).read_text() for n in ("page.html", "paper/ranking.tex"))):
            assert ("Chance of first" in form) == (len(teams) > 1)
        assert (out / "paper/ranges.pdf").exists() == (len(teams) > 1)
